//! Keeps the runtime safe when the host process forks, calls from a small stack, or exits.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use corosensei::stack::DefaultStack;

use crate::caller::{Caller, sleep_until};
use crate::error::Error;

const FORKED: &str = "this process was forked after its parent started an OpenCL or CUDA \
    driver, which does not survive a fork; start workers with \
    multiprocessing.get_context(\"spawn\"), or fork before the first launch";

/// Private arrays, and on some drivers whole work-groups, live on the stack.
pub(crate) const STACK_BYTES: usize = 64 << 20;

static GENERATION: AtomicUsize = AtomicUsize::new(1);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static FORK_HAZARDS: AtomicUsize = AtomicUsize::new(0);
static BUSY: AtomicUsize = AtomicUsize::new(0);

fn watch_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            GENERATION.fetch_add(1, Relaxed);
            IS_FORKED.fetch_or(FORK_HAZARDS.load(Relaxed) > 0, Relaxed);
        }
        static REGISTER: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only touches atomics.
        REGISTER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

/// A positive number that grows in a forked child, where no other thread of the parent exists.
pub(crate) fn generation() -> usize {
    watch_forks();
    GENERATION.load(Relaxed)
}

/// A lock that is held for long. Waiting for it can be interrupted, and a forked child finds it free.
#[derive(Default)]
pub(crate) struct InterruptibleLock {
    /// The generation of the holder's process, or zero.
    holder: AtomicUsize,
}

pub(crate) struct LockGuard<'a>(&'a InterruptibleLock);

impl InterruptibleLock {
    pub fn lock(&self, caller: &mut dyn Caller) -> Result<LockGuard<'_>, Error> {
        let claim = |holder| (holder != generation()).then(generation);
        sleep_until(caller, || self.holder.fetch_update(AcqRel, Acquire, claim).ok())?;
        Ok(LockGuard(self))
    }
}

impl Drop for LockGuard<'_> {
    fn drop(&mut self) {
        self.0.holder.store(0, Release);
    }
}

/// A large stack, for work that could overflow the calling thread's own. Unused pages cost nothing.
pub(crate) struct Stack(DefaultStack);

impl Stack {
    pub fn new() -> Result<Self, Error> {
        let failure = |error| Error::OutOfMemory(format!("cannot allocate a stack: {error}"));
        DefaultStack::new(STACK_BYTES).map(Self).map_err(failure)
    }

    /// `body` must not call Python, which checks the bounds of the thread's own stack.
    pub fn run<T>(&mut self, body: impl FnOnce() -> T) -> T {
        corosensei::on_stack(&mut self.0, body)
    }
}

/// Marks the children that are forked while it lives. They inherit the state and locks of a driver,
/// or of the search for one, but not the threads that would release them.
pub(crate) struct ForkHazard(());

impl ForkHazard {
    pub fn new() -> Self {
        watch_forks();
        FORK_HAZARDS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for ForkHazard {
    fn drop(&mut self) {
        FORK_HAZARDS.fetch_sub(1, Relaxed);
    }
}

/// Whether the drivers that this process has loaded were started by its parent.
pub(crate) fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

pub(crate) fn refuse_if_forked() -> Result<(), Error> {
    if is_forked() { Err(Error::Device(FORKED.to_owned())) } else { Ok(()) }
}

/// Counts a thread that may be inside a driver. It is leaked if a kernel will not stop.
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
