//! Keeps the process's signal handlers as they were.
//!
//! The LLVM inside a CPU driver takes over SIGINT, SIGTERM and others when it starts or first
//! compiles, and PoCL takes SIGFPE. Ctrl-C would then reach Python late or never.

/// Puts back, when dropped, each handler that a library has replaced since it was made.
#[must_use]
pub(super) struct KeepSignals {
    #[cfg(unix)]
    saved: std::sync::Arc<unix::Saved>,
}

impl KeepSignals {
    pub fn new() -> Self {
        Self {
            #[cfg(unix)]
            saved: unix::Saved::shared(),
        }
    }
}

#[cfg(unix)]
mod unix {
    use std::sync::{Arc, Mutex, PoisonError, Weak};
    use std::{mem, ptr};

    use libc::{c_int, sigaction};

    use crate::backends::opencl::symbols::file_holding;

    /// The classic signals; drivers leave the real-time ones alone.
    const SIGNALS: std::ops::Range<c_int> = 1..32;

    pub struct Saved(Vec<(c_int, sigaction)>);

    impl Saved {
        /// Guards that overlap share the first one's record: a later one could see a driver's
        /// handlers, and would put those back.
        pub fn shared() -> Arc<Self> {
            static CURRENT: Mutex<Weak<Saved>> = Mutex::new(Weak::new());
            let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
            let saved = current.upgrade().unwrap_or_else(|| {
                Arc::new(Self(SIGNALS.filter_map(|it| Some((it, action(it)?))).collect()))
            });
            *current = Arc::downgrade(&saved);
            saved
        }
    }

    impl Drop for super::KeepSignals {
        fn drop(&mut self) {
            for (signal, saved) in &self.saved.0 {
                let handler = action(*signal).map(|now| now.sa_sigaction);
                if handler.is_some_and(|now| now != saved.sa_sigaction && !is_programs_own(now)) {
                    // SAFETY: `saved` is an action that the system reported for this signal.
                    unsafe { sigaction(*signal, saved, ptr::null_mut()) };
                }
            }
        }
    }

    /// Whether `signal.signal` sets such a handler, as another thread may have done meanwhile.
    fn is_programs_own(handler: libc::sighandler_t) -> bool {
        // SAFETY: the name is a C string, and the address is only compared.
        let interpreter = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"Py_IsInitialized".as_ptr()) };
        matches!(handler, libc::SIG_DFL | libc::SIG_IGN)
            || file_holding(handler as *const _)
                .is_some_and(|file| file_holding(interpreter) == Some(file))
    }

    fn action(signal: c_int) -> Option<sigaction> {
        // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads.
        unsafe {
            let mut action = mem::zeroed();
            (sigaction(signal, ptr::null(), &mut action) == 0).then_some(action)
        }
    }
}
