//! OpenCL's command queues and events.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::time::Duration;

use granum_launch::Step;
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END,
    CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START,
};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};

use super::api::{CallError, Handle, call, check, create};
use super::device::Device;
use super::handles::{Buffer, Context, Function};
use crate::backend::{self, Position, Result, own};

pub(super) struct Queue {
    handle: Handle,
    is_timed: bool,
}

struct Event(Handle);

/// Calls a `clEnqueue` function with no events to wait for. `$event` receives the new one.
macro_rules! enqueue {
    ($queue:expr, $function:ident($($argument:expr),*), $event:expr) => {
        call!($queue.handle, $function($queue.handle.raw, $($argument,)* 0, null(), $event))
    };
}

impl Context {
    pub fn queue(&self, device: &Device, is_timed: bool) -> Result<Queue> {
        self.queue_with(device, if is_timed { CL_QUEUE_PROFILING_ENABLE } else { 0 })
    }

    /// A queue that runs each kernel on the thread that enqueues it, if the driver has such.
    pub fn inline_queue(&self, device: &Device) -> Option<Queue> {
        // From the extension `cl_intel_exec_by_local_thread`.
        const THREAD_LOCAL_EXEC: u64 = 1 << 31;
        if device.runs_on_caller {
            return self.queue(device, false).ok();
        }
        let is_intel = device.description.driver == "Intel";
        is_intel.then(|| self.queue_with(device, THREAD_LOCAL_EXEC).ok())?
    }

    fn queue_with(&self, device: &Device, properties: u64) -> Result<Queue> {
        // SAFETY: both objects are live.
        let raw =
            unsafe { create!(self.0, clCreateCommandQueue(self.0.raw, device.id, properties)) }?;
        let handle = self.0.sibling(raw, self.0.api.clReleaseCommandQueue);
        Ok(Queue { handle, is_timed: properties & CL_QUEUE_PROFILING_ENABLE != 0 })
    }
}

fn raw(buffer: &dyn backend::Buffer) -> Result<*mut c_void> {
    Ok(own::<Buffer>(buffer)?.0.raw)
}

impl Queue {
    fn event(
        &self,
        enqueue: impl FnOnce(*mut *mut c_void) -> std::result::Result<(), CallError>,
    ) -> Result<Box<dyn backend::Event>> {
        let mut raw = null_mut();
        enqueue(&mut raw)?;
        Ok(Box::new(Event(self.handle.sibling(raw, self.handle.api.clReleaseEvent))))
    }

    /// The host address of a whole buffer, which stays mapped.
    pub fn map(&self, buffer: &Buffer, bytes: usize) -> Result<usize> {
        let (queue, buffer, flags) = (self.handle.raw, buffer.0.raw, CL_MAP_READ | CL_MAP_WRITE);
        let event = null_mut();
        // SAFETY: the whole of a live buffer is mapped.
        let address = unsafe {
            create!(
                self.handle,
                clEnqueueMapBuffer(queue, buffer, CL_BLOCKING, flags, 0, bytes, 0, null(), event)
            )
        }?;
        Ok(address as usize)
    }
}

impl backend::Queue for Queue {
    unsafe fn run(
        &self,
        function: &dyn backend::Function,
        step: &Step,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        let function = own::<Function>(function)?;
        let _signals = function.guard_first_run();
        let (raw, global, local) = (function.handle.raw, step.global.as_ptr(), step.local.as_ptr());
        let axes = step.global.iter().rposition(|&size| size > 1).map_or(1, |axis| axis as u32 + 1);
        // SAFETY: passed on to the caller.
        let enqueue = |event| unsafe {
            enqueue!(self, clEnqueueNDRangeKernel(raw, axes, null(), global, local), event)
        };
        if self.is_timed {
            self.event(enqueue).map(Some)
        } else {
            Ok(enqueue(null_mut()).and(Ok(None))?)
        }
    }

    unsafe fn write(
        &self,
        (to, offset): Position,
        address: usize,
        bytes: usize,
    ) -> Result<Box<dyn backend::Event>> {
        let (to, from) = (raw(to)?, address as *const c_void);
        // SAFETY: the driver checks the buffer's bounds.
        self.event(|event| unsafe {
            enqueue!(self, clEnqueueWriteBuffer(to, CL_NON_BLOCKING, offset, bytes, from), event)
        })
    }

    unsafe fn read(
        &self,
        (from, offset): Position,
        address: usize,
        bytes: usize,
    ) -> Result<Box<dyn backend::Event>> {
        let (from, to) = (raw(from)?, address as *mut c_void);
        // SAFETY: the driver checks the buffer's bounds.
        self.event(|event| unsafe {
            enqueue!(self, clEnqueueReadBuffer(from, CL_NON_BLOCKING, offset, bytes, to), event)
        })
    }

    fn fill(&self, (to, offset): Position, pattern: &[u8], bytes: usize) -> Result {
        let (to, start, size) = (raw(to)?, pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the driver copies the pattern and checks the buffer's bounds.
        Ok(unsafe {
            enqueue!(self, clEnqueueFillBuffer(to, start, size, offset, bytes), null_mut())
        }?)
    }

    fn copy(&self, from: Position, to: Position, bytes: usize) -> Result {
        let (source, target) = (raw(from.0)?, raw(to.0)?);
        // SAFETY: the driver checks the buffers' bounds.
        Ok(unsafe {
            enqueue!(self, clEnqueueCopyBuffer(source, target, from.1, to.1, bytes), null_mut())
        }?)
    }

    fn mark(&self) -> Result<Box<dyn backend::Event>> {
        // SAFETY: the queue is live.
        self.event(|event| unsafe { enqueue!(self, clEnqueueMarkerWithWaitList(), event) })
    }

    fn flush(&self) -> Result {
        // SAFETY: the queue is live.
        Ok(unsafe { call!(self.handle, clFlush(self.handle.raw)) }?)
    }

    fn finish(&self) -> Result {
        // SAFETY: the queue is live.
        Ok(unsafe { call!(self.handle, clFinish(self.handle.raw)) }?)
    }
}

impl backend::Event for Event {
    fn wait(&self) -> Result {
        // SAFETY: one live event.
        Ok(unsafe { call!(self.0, clWaitForEvents(1, &self.0.raw)) }?)
    }

    fn is_done(&self) -> Result<bool> {
        let (name, mut status) = (CL_EVENT_COMMAND_EXECUTION_STATUS, 0i32);
        let answer = (&raw mut status).cast();
        // SAFETY: the answer is four bytes.
        unsafe { call!(self.0, clGetEventInfo(self.0.raw, name, 4, answer, null_mut())) }?;
        check(status.min(0), "a queued command")?;
        Ok(status == CL_COMPLETE)
    }

    fn times(&self) -> Result<[Duration; 3]> {
        let time = |name| {
            let mut time = 0u64;
            let answer = (&raw mut time).cast();
            // SAFETY: the answer is eight bytes.
            unsafe {
                call!(self.0, clGetEventProfilingInfo(self.0.raw, name, 8, answer, null_mut()))
            }
            .map(|()| Duration::from_nanos(time))
        };
        let (queued, began) =
            (time(CL_PROFILING_COMMAND_QUEUED)?, time(CL_PROFILING_COMMAND_START)?);
        Ok([queued, began, time(CL_PROFILING_COMMAND_END)?])
    }
}
