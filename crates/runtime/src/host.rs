//! What the runtime asks of the program that calls it, and how long it waits in between.

use std::time::{Duration, Instant};

use granum_codegen::status::Record;
use granum_ir::Kernel;

/// Methods are called on the calling thread, and may call back into the runtime.
pub trait Host {
    /// Whether to give up. A long wait asks every few tens of milliseconds, and a short one never.
    fn is_interrupted(&mut self) -> bool;

    /// Takes what the launch printed, before it returns or fails. `is_cut` means some was lost.
    fn print(&mut self, kernel: &Kernel, records: Vec<Record>, is_cut: bool);

    /// Takes a warning for the user. Each comes once in a process.
    fn warn(&mut self, message: &str);
}

/// How often a wait asks [`Host::is_interrupted`].
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Waits without sleeping for up to a millisecond, since waking a thread costs tens of
/// microseconds. All but the start of that time is offered to other threads.
pub(crate) fn spin_until(mut is_ready: impl FnMut() -> bool) -> bool {
    const BUSY: Duration = Duration::from_micros(20);
    const LIMIT: Duration = Duration::from_millis(1);
    if is_ready() {
        return true;
    }
    let start = Instant::now();
    while !is_ready() {
        match start.elapsed() {
            waited if waited < BUSY => std::hint::spin_loop(),
            waited if waited < LIMIT => std::thread::yield_now(),
            _ => return false,
        }
    }
    true
}
