//! The command line.

use std::ffi::OsString;

use granum_runtime::driver;

/// Runs one command and returns its exit status. `arguments` leaves out the program's name.
pub fn run(arguments: Vec<OsString>) -> u8 {
    match arguments.as_slice() {
        [command, library, first] if command == driver::PROBE_COMMAND => {
            driver::serve_probe(library, first.to_string_lossy().parse().unwrap_or(0));
            0
        }
        _ => 2,
    }
}
