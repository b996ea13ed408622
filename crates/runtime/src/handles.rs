//! Owners of OpenCL objects. Dropping one never panics, and does nothing in a forked child.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::time::Duration;

use granum_codegen::Step;
use opencl_sys::{
    CL_BLOCKING, CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_MAP_READ, CL_MAP_WRITE,
    CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, CL_NON_BLOCKING, CL_PROFILING_COMMAND_END,
    CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START, CL_PROGRAM_BINARIES,
    CL_PROGRAM_BINARY_SIZES, CL_QUEUE_PROFILING_ENABLE,
};

use crate::driver::{Api, CallError, Found, KeepSignals, check};
use crate::process;

type Result<T = ()> = std::result::Result<T, CallError>;

/// Calls a function that returns a status.
macro_rules! call {
    ($owner:expr, $function:ident($($argument:expr),*)) => {
        check(($owner.api.$function)($($argument),*), stringify!($function))
    };
}

/// Calls a function that returns a pointer, and takes a place for its status last.
macro_rules! create {
    ($owner:expr, $function:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let raw = ($owner.api.$function)($($argument),*, &mut status);
        check(status, stringify!($function)).map(|()| raw)
    }};
}

macro_rules! owners {
    ($($name:ident: $release:ident),*) => {$(
        pub(crate) struct $name {
            api: &'static Api,
            raw: *mut c_void,
        }

        // SAFETY: every OpenCL call is thread-safe except setting arguments, which takes `&mut`.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                if !process::is_forked() {
                    // SAFETY: this is the one reference that creating the object gave.
                    unsafe { (self.api.$release)(self.raw) };
                }
            }
        }
    )*};
}

owners! {
    Context: clReleaseContext,
    Queue: clReleaseCommandQueue,
    Buffer: clReleaseMemObject,
    Binary: clReleaseProgram,
    Function: clReleaseKernel,
    Event: clReleaseEvent
}

impl Context {
    pub fn new(device: &Found) -> Result<Self> {
        let _signals = KeepSignals::new();
        // SAFETY: one live device, and no callback.
        let raw =
            unsafe { create!(device, clCreateContext(null(), 1, &device.id, None, null_mut())) }?;
        Ok(Self { api: device.api, raw })
    }

    /// A queue that runs its commands in order.
    pub fn queue(&self, device: &Found, is_timed: bool) -> Result<Queue> {
        self.queue_with(device, if is_timed { CL_QUEUE_PROFILING_ENABLE } else { 0 })
    }

    /// A queue that runs each kernel on the thread that enqueues it, if the driver has such.
    pub fn inline_queue(&self, device: &Found) -> Option<Queue> {
        // From the extension `cl_intel_exec_by_local_thread`.
        const THREAD_LOCAL_EXEC: u64 = 1 << 31;
        if device.runs_on_caller {
            return self.queue(device, false).ok();
        }
        (device.driver == "Intel").then(|| self.queue_with(device, THREAD_LOCAL_EXEC).ok())?
    }

    fn queue_with(&self, device: &Found, properties: u64) -> Result<Queue> {
        // SAFETY: both objects are live.
        let raw = unsafe { create!(self, clCreateCommandQueue(self.raw, device.id, properties)) }?;
        Ok(Queue { api: self.api, raw })
    }

    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        self.buffer_with(CL_MEM_READ_WRITE, bytes)
    }

    fn buffer_with(&self, flags: u64, bytes: usize) -> Result<Buffer> {
        // SAFETY: no host memory is involved.
        let raw = unsafe { create!(self, clCreateBuffer(self.raw, flags, bytes, null_mut())) }?;
        Ok(Buffer { api: self.api, raw })
    }

    /// The address of host memory that the device reaches at full speed. It is never freed.
    pub fn pin(&self, queue: &Queue, bytes: usize) -> Result<usize> {
        let buffer = self.buffer_with(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes)?;
        let address = self.map(queue, &buffer, bytes)?;
        std::mem::forget(buffer);
        Ok(address)
    }

    /// A buffer in host memory that running kernels write to, and its address, if the driver has
    /// the extension `cl_nv_create_buffer`.
    pub fn host_buffer(
        &self,
        queue: &Queue,
        device: &Found,
        bytes: usize,
    ) -> Option<(Buffer, usize)> {
        type Create = unsafe extern "C" fn(
            *mut c_void,
            u64,
            u64,
            usize,
            *mut c_void,
            *mut i32,
        ) -> *mut c_void;
        const LOCATION_HOST: u64 = 1;
        if !device.target.has_ptx {
            return None;
        }
        // SAFETY: NVIDIA's objects start with a pointer to the driver's function table, the
        // platform is one word, and the extension fixes the signature.
        let raw = unsafe {
            let table = *device.id.cast::<*const opencl_sys::cl_icd::_cl_icd_dispatch>();
            let (name, mut platform) = (opencl_sys::CL_DEVICE_PLATFORM, null_mut::<c_void>());
            let answer = (&raw mut platform).cast();
            call!(self, clGetDeviceInfo(device.id, name, size_of::<usize>(), answer, null_mut()))
                .ok()?;
            let find = (*table).clGetExtensionFunctionAddressForPlatform?;
            let create = find(platform, c"clCreateBufferNV".as_ptr());
            let create = std::mem::transmute::<*mut c_void, Option<Create>>(create)?;
            create(self.raw, CL_MEM_READ_WRITE, LOCATION_HOST, bytes, null_mut(), &mut 0)
        };
        let buffer = (!raw.is_null()).then(|| Buffer { api: self.api, raw })?;
        self.map(queue, &buffer, bytes).ok().map(|address| (buffer, address))
    }

    fn map(&self, queue: &Queue, buffer: &Buffer, bytes: usize) -> Result<usize> {
        let flags = CL_MAP_READ | CL_MAP_WRITE;
        // SAFETY: the whole of a live buffer is mapped.
        let address = unsafe {
            create!(
                self,
                clEnqueueMapBuffer(
                    queue.raw,
                    buffer.raw,
                    CL_BLOCKING,
                    flags,
                    0,
                    bytes,
                    0,
                    null(),
                    null_mut()
                )
            )
        }?;
        Ok(address as usize)
    }

    pub fn binary_from_source(&self, source: &str) -> Result<Binary> {
        let (mut text, length) = (source.as_ptr().cast(), source.len());
        // SAFETY: one string with its length, which the driver copies.
        let raw =
            unsafe { create!(self, clCreateProgramWithSource(self.raw, 1, &mut text, &length)) }?;
        Ok(Binary { api: self.api, raw })
    }

    pub fn binary_from_bytes(&self, device: &Found, bytes: &[u8]) -> Result<Binary> {
        let (mut start, length) = (bytes.as_ptr(), bytes.len());
        // SAFETY: one binary with its length, which the driver copies.
        let raw = unsafe {
            create!(
                self,
                clCreateProgramWithBinary(self.raw, 1, &device.id, &length, &mut start, null_mut())
            )
        }?;
        Ok(Binary { api: self.api, raw })
    }
}

impl Binary {
    pub fn build(&self, device: &Found, options: &CStr) -> Result {
        // SAFETY: live objects, and no callback.
        unsafe {
            call!(self, clBuildProgram(self.raw, 1, &device.id, options.as_ptr(), None, null_mut()))
        }
    }

    pub fn log(&self, device: &Found) -> String {
        // SAFETY: both objects are live.
        unsafe { self.api.build_log(self.raw, device.id) }
    }

    pub fn export(&self) -> Result<Vec<u8>> {
        let query = |name, answer: *mut c_void| {
            // SAFETY: for one device, each answer is one word.
            unsafe {
                call!(
                    self,
                    clGetProgramInfo(self.raw, name, size_of::<usize>(), answer, null_mut())
                )
            }
        };
        let mut length = 0usize;
        query(CL_PROGRAM_BINARY_SIZES, (&raw mut length).cast())?;
        let mut bytes = vec![0u8; length];
        let mut start = bytes.as_mut_ptr();
        query(CL_PROGRAM_BINARIES, (&raw mut start).cast())?;
        Ok(bytes)
    }

    pub fn function(&self, name: &CStr) -> Result<Function> {
        // SAFETY: the program is live.
        let raw = unsafe { create!(self, clCreateKernel(self.raw, name.as_ptr())) }?;
        Ok(Function { api: self.api, raw })
    }
}

impl Function {
    pub fn set_words(&mut self, words: &[u64]) -> Result {
        // SAFETY: the driver copies the words.
        unsafe {
            call!(self, clSetKernelArg(self.raw, 0, size_of_val(words), words.as_ptr().cast()))
        }
    }

    pub fn set_buffer(&mut self, index: u32, buffer: &Buffer) -> Result {
        let handle = (&raw const buffer.raw).cast();
        // SAFETY: the driver copies the handle.
        unsafe { call!(self, clSetKernelArg(self.raw, index, size_of::<usize>(), handle)) }
    }

    pub fn set_local_memory(&mut self, index: u32, bytes: usize) -> Result {
        // SAFETY: local memory is given by its size alone, which may not be zero.
        unsafe { call!(self, clSetKernelArg(self.raw, index, bytes.max(8), null())) }
    }
}

impl Queue {
    fn event(&self, enqueue: impl FnOnce(*mut *mut c_void) -> Result) -> Result<Event> {
        let mut raw = null_mut();
        enqueue(&mut raw)?;
        Ok(Event { api: self.api, raw })
    }

    unsafe fn enqueue(&self, function: &Function, step: &Step, event: *mut *mut c_void) -> Result {
        let (global, local) = (step.global.as_ptr(), step.local.as_ptr());
        let axes = step.global.iter().rposition(|&size| size > 1).map_or(1, |axis| axis as u32 + 1);
        // SAFETY: see `run`.
        unsafe {
            call!(
                self,
                clEnqueueNDRangeKernel(
                    self.raw,
                    function.raw,
                    axes,
                    null(),
                    global,
                    local,
                    0,
                    null(),
                    event
                )
            )
        }
    }

    /// # Safety
    /// The function's arguments describe memory that stays live until it has run.
    pub unsafe fn run(&self, function: &Function, step: &Step) -> Result {
        // SAFETY: passed on to the caller.
        unsafe { self.enqueue(function, step, null_mut()) }
    }

    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn run_timed(&self, function: &Function, step: &Step) -> Result<Event> {
        // SAFETY: passed on to the caller.
        self.event(|event| unsafe { self.enqueue(function, step, event) })
    }

    /// # Safety
    /// The `bytes` at `address` stay readable until the event.
    pub unsafe fn write(
        &self,
        to: &Buffer,
        offset: usize,
        address: usize,
        bytes: usize,
    ) -> Result<Event> {
        let from = address as *const c_void;
        // SAFETY: the driver checks the buffer's bounds.
        self.event(|event| unsafe {
            call!(
                self,
                clEnqueueWriteBuffer(
                    self.raw,
                    to.raw,
                    CL_NON_BLOCKING,
                    offset,
                    bytes,
                    from,
                    0,
                    null(),
                    event
                )
            )
        })
    }

    /// # Safety
    /// The `bytes` at `address` stay writable until the event.
    pub unsafe fn read(
        &self,
        from: &Buffer,
        offset: usize,
        address: usize,
        bytes: usize,
    ) -> Result<Event> {
        let to = address as *mut c_void;
        // SAFETY: the driver checks the buffer's bounds.
        self.event(|event| unsafe {
            call!(
                self,
                clEnqueueReadBuffer(
                    self.raw,
                    from.raw,
                    CL_NON_BLOCKING,
                    offset,
                    bytes,
                    to,
                    0,
                    null(),
                    event
                )
            )
        })
    }

    /// Zeroes whole words, given in bytes.
    pub fn clear(&self, buffer: &Buffer, offset: usize, bytes: usize) -> Result {
        self.fill(buffer, &[0; 8], offset, bytes)
    }

    pub fn fill(&self, to: &Buffer, pattern: &[u8], offset: usize, bytes: usize) -> Result {
        let (start, size) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the driver copies the pattern and checks the buffer's bounds.
        unsafe {
            call!(
                self,
                clEnqueueFillBuffer(
                    self.raw,
                    to.raw,
                    start,
                    size,
                    offset,
                    bytes,
                    0,
                    null(),
                    null_mut()
                )
            )
        }
    }

    /// Each buffer comes with an offset.
    pub fn copy(&self, from: (&Buffer, usize), to: (&Buffer, usize), bytes: usize) -> Result {
        // SAFETY: the driver checks the buffers' bounds.
        unsafe {
            call!(
                self,
                clEnqueueCopyBuffer(
                    self.raw,
                    from.0.raw,
                    to.0.raw,
                    from.1,
                    to.1,
                    bytes,
                    0,
                    null(),
                    null_mut()
                )
            )
        }
    }

    /// An event that follows everything queued so far.
    pub fn mark(&self) -> Result<Event> {
        // SAFETY: the queue is live.
        self.event(|event| unsafe {
            call!(self, clEnqueueMarkerWithWaitList(self.raw, 0, null(), event))
        })
    }

    pub fn flush(&self) -> Result {
        // SAFETY: the queue is live.
        unsafe { call!(self, clFlush(self.raw)) }
    }

    pub fn finish(&self) -> Result {
        // SAFETY: the queue is live.
        unsafe { call!(self, clFinish(self.raw)) }
    }
}

impl Event {
    pub fn wait(&self) -> Result {
        // SAFETY: one live event.
        unsafe { call!(self, clWaitForEvents(1, &self.raw)) }
    }

    pub fn is_done(&self) -> Result<bool> {
        let (name, mut status) = (CL_EVENT_COMMAND_EXECUTION_STATUS, 0i32);
        // SAFETY: the answer is four bytes.
        unsafe {
            call!(self, clGetEventInfo(self.raw, name, 4, (&raw mut status).cast(), null_mut()))
        }?;
        check(status.min(0), "a queued command").map(|()| status == CL_COMPLETE)
    }

    /// When the command was queued, began and ended, by the device's clock.
    pub fn times(&self) -> Result<[Duration; 3]> {
        let time = |name| {
            let mut time = 0u64;
            // SAFETY: the answer is eight bytes.
            unsafe {
                call!(
                    self,
                    clGetEventProfilingInfo(self.raw, name, 8, (&raw mut time).cast(), null_mut())
                )
            }
            .map(|()| Duration::from_nanos(time))
        };
        let (queued, began) =
            (time(CL_PROFILING_COMMAND_QUEUED)?, time(CL_PROFILING_COMMAND_START)?);
        Ok([queued, began, time(CL_PROFILING_COMMAND_END)?])
    }
}
