//! What the runtime asks of the program that calls it, and how long it waits in between.

use std::time::{Duration, Instant};

use crate::error::Error;

/// Methods are called on the calling thread, and may call back into the runtime.
pub trait Caller {
    /// Whether to give up. A long wait asks every few tens of milliseconds, and a short one never.
    fn is_interrupted(&mut self) -> bool;

    /// Takes a warning for the user. Each comes once in a process.
    fn warn(&mut self, message: &str);
}

/// A caller that never gives up, and has nobody to warn.
pub struct Unattended;

impl Caller for Unattended {
    fn is_interrupted(&mut self) -> bool {
        false
    }

    fn warn(&mut self, _: &str) {}
}

/// How often a wait asks [`Caller::is_interrupted`].
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Sleeps until `poll` gives something, for waits of milliseconds or more.
pub(crate) fn sleep_until<T>(
    caller: &mut dyn Caller,
    mut poll: impl FnMut() -> Option<T>,
) -> Result<T, Error> {
    let mut asked = Instant::now();
    loop {
        if let Some(outcome) = poll() {
            return Ok(outcome);
        }
        if asked.elapsed() > POLL_INTERVAL {
            if caller.is_interrupted() {
                return Err(Error::Interrupted);
            }
            asked = Instant::now();
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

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
