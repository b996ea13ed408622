//! Sends the `log` records that `GRANUM_LOG` asks for to standard error.

use std::io::Write;

pub fn start() {
    let Some(level) = std::env::var("GRANUM_LOG").ok().and_then(|name| name.parse().ok()) else {
        return;
    };
    // This fails only if the module is loaded again, and then the first logger still serves.
    let _ = env_logger::Builder::new()
        .filter_module("granum", level)
        .format(|out, record| writeln!(out, "granum: {}", record.args()))
        .try_init();
}
