//! Keeps the process's signal handlers as they were.
//!
//! The LLVM inside a CPU driver takes over SIGINT, SIGTERM and others when it starts or first
//! compiles, and PoCL takes SIGFPE. Ctrl-C would then reach Python late or never.

/// Puts back, when dropped, each handler that changed since it was made.
#[must_use]
pub struct KeepSignals {
    #[cfg(unix)]
    saved: Vec<(libc::c_int, libc::sigaction)>,
}

#[cfg(unix)]
mod unix {
    use std::{mem, ptr};

    use libc::{c_int, sigaction};

    /// The classic signals; drivers leave the real-time ones alone.
    const SIGNALS: std::ops::Range<c_int> = 1..32;

    fn action(signal: c_int) -> Option<sigaction> {
        // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads.
        unsafe {
            let mut action = mem::zeroed();
            (sigaction(signal, ptr::null(), &mut action) == 0).then_some(action)
        }
    }

    impl super::KeepSignals {
        pub fn new() -> Self {
            Self { saved: SIGNALS.filter_map(|signal| Some((signal, action(signal)?))).collect() }
        }
    }

    impl Drop for super::KeepSignals {
        fn drop(&mut self) {
            for (signal, saved) in &self.saved {
                if action(*signal).is_some_and(|now| now.sa_sigaction != saved.sa_sigaction) {
                    // SAFETY: `saved` is an action that the system reported for this signal.
                    unsafe { sigaction(*signal, saved, ptr::null_mut()) };
                }
            }
        }
    }
}

#[cfg(not(unix))]
impl KeepSignals {
    pub fn new() -> Self {
        Self {}
    }
}

impl Default for KeepSignals {
    fn default() -> Self {
        Self::new()
    }
}
