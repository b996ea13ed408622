//! Sends the `log` records that `GRANUM_LOG` asks for to standard error.

use std::io::Write;

use log::{LevelFilter, Log, Metadata, Record};

struct Stderr;

impl Log for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("granum")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            // One write per line keeps threads apart. A closed stream is not worth failing for.
            let line = format!("granum: {}\n", record.args());
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    fn flush(&self) {}
}

pub fn start() {
    let level = std::env::var("GRANUM_LOG").ok().and_then(|name| name.parse::<LevelFilter>().ok());
    if let Some(level) = level
        && log::set_logger(&Stderr).is_ok()
    {
        log::set_max_level(level);
    }
}
