//! Waits for a device, in a way that Ctrl-C can end. A driver's own wait cannot be interrupted.

use std::time::{Duration, Instant};

use crate::backend::Event;
use crate::caller::{Caller, POLL_INTERVAL, spin_until};
use crate::error::Error;

pub(super) fn wait(event: &dyn Event, caller: &mut dyn Caller) -> Result<(), Error> {
    let start = Instant::now();
    while !poll(event, start)? {
        if caller.is_interrupted() {
            return Err(Error::Interrupted);
        }
    }
    Ok(())
}

/// Watches `event` for one interval. It spins at first, and sleeps only once a sleep adds little to
/// the time waited since `since`.
fn poll(event: &dyn Event, since: Instant) -> Result<bool, Error> {
    const AWAKE: Duration = Duration::from_millis(20);
    let start = Instant::now();
    let is_over = || !matches!(event.is_done(), Ok(false));
    while !is_over() && start.elapsed() < POLL_INTERVAL {
        match since.elapsed() {
            waited if waited < AWAKE => _ = spin_until(is_over),
            waited => std::thread::sleep((waited / 200).min(POLL_INTERVAL)),
        }
    }
    event.is_done()
}
