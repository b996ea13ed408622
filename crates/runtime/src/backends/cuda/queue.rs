//! CUDA's streams and events.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUdeviceptr, CUevent, CUevent_flags, CUresult, CUstream};
use granum_launch::Step;
use parking_lot::Mutex;

use super::buffer::Buffer;
use super::context::{Context, Raw, call, check};
use super::function::Function;
use crate::backend::{self, Position, Result, own};
use crate::error::Error;

fn address((buffer, offset): Position) -> Result<CUdeviceptr> {
    Ok(own::<Buffer>(buffer)?.address + offset as u64)
}

/// One moment as the host and the GPU saw it, from which timed events count.
struct Epoch {
    instant: Instant,
    event: Event,
}

/// The epoch of the latest timed queue.
#[derive(Default)]
pub(super) struct Clock(Mutex<Option<Arc<Epoch>>>);

pub(super) struct Queue {
    context: &'static Context,
    raw: Raw<CUstream>,
    is_own: bool,
    epoch: Option<Arc<Epoch>>,
}

impl Queue {
    pub fn new(context: &'static Context, clock: Option<&Clock>) -> Result<Self> {
        let (_entered, mut raw) = (context.enter()?, null_mut());
        // Otherwise every command of the default stream would wait for this one.
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the first argument is a place for the answer.
        unsafe { call!(cuStreamCreate(&mut raw, flags)) }?;
        let mut queue = Self { context, raw: Raw(raw), is_own: true, epoch: None };
        if let Some(clock) = clock {
            queue.epoch =
                Some(Arc::new(Epoch { event: queue.record(true)?, instant: Instant::now() }));
            clock.0.lock().clone_from(&queue.epoch);
        }
        Ok(queue)
    }

    pub fn borrowed(context: &'static Context, stream: usize, clock: Option<&Clock>) -> Self {
        let epoch = clock.and_then(|clock| clock.0.lock().clone());
        Self { context, raw: Raw(stream as CUstream), is_own: false, epoch }
    }

    /// Makes later commands wait for those that `other` has now.
    pub fn follow(&self, other: &Self) -> Result {
        let _entered = self.context.enter()?;
        let event = other.record(false)?;
        // SAFETY: both are live. The wait is for this recording, whatever the event does later.
        unsafe { call!(cuStreamWaitEvent(self.raw.0, event.raw.0, 0)) }
    }

    /// The context must be current.
    fn record(&self, is_timed: bool) -> Result<Event> {
        let spare = if is_timed { None } else { self.context.spare_events.lock().pop() };
        let mut raw = spare.map_or(null_mut(), |spare| spare.0);
        let flags = if is_timed { 0 } else { CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        if raw.is_null() {
            // SAFETY: the first argument is a place for the answer.
            unsafe { call!(cuEventCreate(&mut raw, flags)) }?;
        }
        let event = Event { context: self.context, raw: Raw(raw), is_timed, start: None };
        // SAFETY: both are live.
        unsafe { call!(cuEventRecord(raw, self.raw.0)) }.map(|()| event)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.is_own
            && let Ok(_entered) = self.context.enter()
        {
            // SAFETY: the driver lets the stream's commands end first.
            unsafe { sys::cuStreamDestroy_v2(self.raw.0) };
        }
    }
}

impl backend::Queue for Queue {
    unsafe fn run(
        &self,
        function: &dyn backend::Function,
        step: &Step,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        let _entered = self.context.enter()?;
        let start = |epoch: &Arc<Epoch>| {
            let queued = epoch.instant.elapsed();
            self.record(true).map(|event| Box::new(Start { epoch: epoch.clone(), queued, event }))
        };
        let start = self.epoch.as_ref().map(start).transpose()?;
        // SAFETY: passed on to the caller.
        unsafe { own::<Function>(function)?.launch(self.raw.0, step) }?;
        if start.is_none() {
            return Ok(None);
        }
        let mut end = self.record(true)?;
        end.start = start;
        Ok(Some(Box::new(end)))
    }

    unsafe fn write(
        &self,
        to: Position,
        from: usize,
        bytes: usize,
    ) -> Result<Box<dyn backend::Event>> {
        let _entered = self.context.enter()?;
        // SAFETY: the caller vouches for the host's memory, and the runtime for its buffers' sizes.
        unsafe {
            call!(cuMemcpyHtoDAsync_v2(address(to)?, from as *const c_void, bytes, self.raw.0))
        }?;
        self.mark()
    }

    unsafe fn read(
        &self,
        from: Position,
        to: usize,
        bytes: usize,
    ) -> Result<Box<dyn backend::Event>> {
        let _entered = self.context.enter()?;
        // SAFETY: as for `write`.
        unsafe {
            call!(cuMemcpyDtoHAsync_v2(to as *mut c_void, address(from)?, bytes, self.raw.0))
        }?;
        self.mark()
    }

    fn fill(&self, (buffer, offset): Position, pattern: &[u8], bytes: usize) -> Result {
        let (_entered, start, stream) =
            (self.context.enter()?, address((buffer, offset))?, self.raw.0);
        let words: Vec<_> =
            pattern.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        // SAFETY: the runtime keeps within its buffers, whose elements are aligned.
        unsafe {
            match (pattern, &words[..]) {
                (&[byte], _) => return call!(cuMemsetD8Async(start, byte, bytes, stream)),
                (&[low, high], _) => {
                    return call!(cuMemsetD16Async(
                        start,
                        u16::from_le_bytes([low, high]),
                        bytes / 2,
                        stream
                    ));
                }
                (_, &[first, ..]) if words.iter().all(|&word| word == first) => {
                    return call!(cuMemsetD32Async(start, first, bytes / 4, stream));
                }
                _ => (0..).zip(&words).try_for_each(|(at, &word)| {
                    call!(cuMemsetD32Async(start + 4 * at, word, 1, stream))
                })?,
            }
        }
        // CUDA fills with 32 bits at most, so a wider element is doubled until it fills the room.
        let mut sizes = std::iter::successors(Some(pattern.len()), |size| Some(2 * size))
            .take_while(|&size| size < bytes);
        sizes.try_for_each(|size| {
            self.copy((buffer, offset), (buffer, offset + size), size.min(bytes - size))
        })
    }

    fn copy(&self, from: Position, to: Position, bytes: usize) -> Result {
        let _entered = self.context.enter()?;
        // SAFETY: the runtime keeps within its buffers.
        unsafe { call!(cuMemcpyDtoDAsync_v2(address(to)?, address(from)?, bytes, self.raw.0)) }
    }

    fn mark(&self) -> Result<Box<dyn backend::Event>> {
        let _entered = self.context.enter()?;
        Ok(Box::new(self.record(false)?))
    }

    fn flush(&self) -> Result {
        Ok(())
    }

    fn finish(&self) -> Result {
        let _entered = self.context.enter()?;
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamSynchronize(self.raw.0)) }
    }
}

struct Event {
    context: &'static Context,
    raw: Raw<CUevent>,
    is_timed: bool,
    /// If this event ends a timed command.
    start: Option<Box<Start>>,
}

struct Start {
    epoch: Arc<Epoch>,
    queued: Duration,
    event: Event,
}

impl Event {
    fn since(&self, earlier: &Self) -> Result<Duration> {
        let (_entered, mut milliseconds) = (self.context.enter()?, 0.0);
        // SAFETY: both are live, and the first argument is a place for the answer.
        unsafe { call!(cuEventElapsedTime(&mut milliseconds, earlier.raw.0, self.raw.0)) }?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl backend::Event for Event {
    fn wait(&self) -> Result {
        let _entered = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.raw.0)) }
    }

    fn is_done(&self) -> Result<bool> {
        let _entered = self.context.enter()?;
        // SAFETY: the event is live.
        match unsafe { sys::cuEventQuery(self.raw.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check(status, "a queued command").map(|()| true),
        }
    }

    fn times(&self) -> Result<[Duration; 3]> {
        let untimed = || Error::Device("the command was not timed".to_owned());
        let Start { epoch, queued, event } = &**self.start.as_ref().ok_or_else(untimed)?;
        let began = event.since(&epoch.event)?;
        Ok([*queued, began, began + self.since(event)?])
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if crate::process::is_forked() {
            return;
        }
        if !self.is_timed {
            self.context.spare_events.lock().push(self.raw);
        } else if let Ok(_entered) = self.context.enter() {
            // SAFETY: the driver keeps an event until its recording has ended.
            unsafe { sys::cuEventDestroy_v2(self.raw.0) };
        }
    }
}
