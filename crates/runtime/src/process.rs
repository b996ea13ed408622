//! Facts about the process: how many threads it may use, and whether drivers still work in it.

use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::Error;

const MAX_THREADS: usize = 1024;
pub(crate) const FORKED: &str = "this process was forked after its parent started an OpenCL \
    driver, which does not survive a fork; start workers with \
    multiprocessing.get_context(\"spawn\"), or fork before the first launch";

static IS_FORKED: AtomicBool = AtomicBool::new(false);
static FORK_HAZARDS: AtomicUsize = AtomicUsize::new(0);
static BUSY: AtomicUsize = AtomicUsize::new(0);

/// The threads that a launch on the CPU uses: `GRANUM_THREADS`, else `OMP_NUM_THREADS`, else the
/// CPUs that affinity and the control group allow.
pub(crate) fn threads() -> Result<usize, Error> {
    static THREADS: OnceLock<usize> = OnceLock::new();
    if let Some(&threads) = THREADS.get() {
        return Ok(threads);
    }
    let variable = |name| std::env::var(name).ok().filter(|text| !text.trim().is_empty());
    let parse = |text: &str| text.trim().parse::<NonZero<usize>>().ok();
    let threads = match variable("GRANUM_THREADS") {
        Some(text) => Some(parse(&text).ok_or_else(|| {
            Error::Device(format!("GRANUM_THREADS must be a positive integer, not {text:?}"))
        })?),
        // OpenMP allows a list, with a count for each level of nesting.
        None => variable("OMP_NUM_THREADS").and_then(|text| parse(text.split(',').next()?)),
    };
    let threads = threads.or_else(|| std::thread::available_parallelism().ok());
    Ok(*THREADS.get_or_init(|| threads.map_or(1, NonZero::get).min(MAX_THREADS)))
}

/// Marks the children that are forked while it lives. They inherit the state and locks of a driver,
/// or of the search for one, but not the threads that would release them.
pub(crate) struct ForkHazard(());

impl ForkHazard {
    pub fn new() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn in_child() {
                IS_FORKED.fetch_or(FORK_HAZARDS.load(Relaxed) > 0, Relaxed);
            }
            static REGISTER: std::sync::Once = std::sync::Once::new();
            // SAFETY: the handler only touches atomics.
            REGISTER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
        }
        FORK_HAZARDS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for ForkHazard {
    fn drop(&mut self) {
        FORK_HAZARDS.fetch_sub(1, Relaxed);
    }
}

pub(crate) fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

pub(crate) fn refuse_if_forked() -> Result<(), Error> {
    if is_forked() { Err(Error::Device(FORKED.to_owned())) } else { Ok(()) }
}

/// Stands for a thread that may be inside a driver. It is leaked with a kernel that will not stop.
pub(crate) struct Busy(());

impl Busy {
    pub fn new() -> Self {
        BUSY.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Relaxed);
    }
}

/// A driver's exit handlers wait for ever for a running kernel, or free what it uses. So if one
/// is still running when they are due, the process ends there, with its status.
pub(crate) fn guard_exit() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::{c_int, c_void};
        use std::ptr::null_mut;

        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
        }
        extern "C" fn leave(status: c_int, _: *mut c_void) {
            if BUSY.load(Relaxed) > 0 {
                // SAFETY: neither call has a precondition; null means all streams.
                unsafe {
                    libc::fflush(null_mut());
                    libc::_exit(status);
                }
            }
        }
        // SAFETY: the handler is never unloaded. Being the last registered, it runs first.
        unsafe { on_exit(leave, null_mut()) };
    }
}
