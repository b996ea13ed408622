//! The command queue and the buffers of a device with memory of its own.
//!
//! One lock guards the queue, so commands from all threads run in one order. This layer knows
//! buffers and addresses but no arrays, so that both `storage` and `discrete` can build on it.

mod buffers;
mod events;
mod foreign;
mod graphs;
mod mapped_results;
mod stream;
mod transfer;

use std::cell::Cell;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Acquire;

use parking_lot::{Mutex, MutexGuard};

use self::buffers::Allocator;
pub(crate) use self::buffers::Lease;
pub use self::foreign::Completion;
pub(crate) use self::foreign::ForeignStreams;
pub(crate) use self::graphs::Graphs;
use self::stream::Stream;
pub(crate) use self::stream::Wanted;
pub(crate) use self::transfer::Direction;
use self::transfer::{Staging, Transfer};
use crate::backend::{Backend, Buffer, Interop, Memory};
use crate::caller::POLL_INTERVAL;
use crate::{Caller, Error, process};

pub(crate) struct DeviceQueue {
    pub allocator: Allocator,
    pub interop: Option<&'static dyn Interop>,
    state: Mutex<State>,
    /// Whether an export has ended since the last wait for other libraries' kernels.
    pub must_synchronise: AtomicBool,
}

pub(crate) struct State {
    pub stream: Stream,
    staging: Staging,
    pub graphs: Option<Graphs>,
}

thread_local! {
    /// A wait runs signal handlers, which must not wait for the lock that their thread holds.
    static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Locked<'a>(MutexGuard<'a, State>);

impl DeviceQueue {
    pub fn new(
        backend: &'static dyn Backend,
        memory: &'static dyn Memory,
        threads: usize,
    ) -> Result<Self, Error> {
        // NVIDIA's driver starts a kernel unasked, and a flush would add a tenth to the launch.
        let stream = Stream::new(memory, backend.target().cuda_capability.is_none())?;
        let interop = memory.interop();
        let graphs = interop.map(|it| Graphs::new(memory, it, &*stream.queue)).transpose()?;
        let state = Mutex::new(State { stream, staging: Staging::new(memory, threads), graphs });
        let allocator = Allocator::new(&backend.description().name, memory);
        let must_synchronise = AtomicBool::new(false);
        Ok(Self { allocator, interop, state, must_synchronise })
    }

    /// Afterwards only granum uses the buffers that are not exported.
    pub fn lock(&self, caller: &mut dyn Caller) -> Result<Locked<'_>, Error> {
        let state = self.lock_in_capture(caller)?;
        if let Some(interop) = self.interop
            && self.must_synchronise.swap(false, Acquire)
        {
            interop.synchronise()?;
        }
        Ok(state)
    }

    /// Does not synchronise the device, which would invalidate a graph capture.
    pub fn lock_in_capture(&self, caller: &mut dyn Caller) -> Result<Locked<'_>, Error> {
        process::refuse_if_forked()?;
        if HOLDS_LOCK.get() {
            let message = "a signal handler cannot use the device while a launch is waiting for it";
            return Err(Error::Device(message.to_owned()));
        }
        loop {
            if let Some(state) = self.state.try_lock_for(POLL_INTERVAL) {
                HOLDS_LOCK.set(true);
                return Ok(Locked(state));
            }
            if caller.is_interrupted() {
                return Err(Error::Interrupted);
            }
        }
    }

    pub fn fence(&self, is_exit: bool, caller: &mut dyn Caller) -> Result<(), Error> {
        let State { stream, graphs, .. } = &mut *self.lock(caller)?;
        if is_exit && stream.was_interrupted {
            return Ok(());
        }
        stream.wait(Wanted::default(), caller)?;
        graphs.as_ref().map_or(Ok(()), |graphs| graphs.fence(&*stream.queue))
    }
}

impl State {
    /// Returns when the transfer has ended.
    ///
    /// # Safety
    /// The host memory is live.
    pub unsafe fn copy(
        &mut self,
        direction: Direction,
        buffer: &dyn Buffer,
        offset: usize,
        memory: Range<usize>,
        kernel: Option<&str>,
    ) -> Result<(), Error> {
        let transfer = Transfer { direction, buffer, offset, memory, kernel };
        // SAFETY: passed on to the caller.
        unsafe { self.staging.copy(&*self.stream.queue, &transfer) }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        HOLDS_LOCK.set(false);
    }
}
