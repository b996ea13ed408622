//! Builds and runs a trivial kernel on a device. Either step may crash the process.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use opencl_sys as cl;
use opencl3::types::cl_int;

use super::{CallError, Found, KeepSignals, check};

const SOURCE: &CStr = c"
kernel void answer(global ulong *out, ulong value) { *out = value + 1; }
kernel void peek(global ulong *out, ulong address) { *out = *(global ulong *)address; }
";
const SAMPLE: u64 = 0x0123_4567_89ab_cdef;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("it cannot build a trivial kernel: {0}\n{1}")]
    Build(CallError, String),
    #[error("it cannot run a trivial kernel: {0}")]
    Run(#[from] CallError),
    #[error("a trivial kernel gave a wrong result")]
    WrongResult,
}

/// An OpenCL object, released when dropped.
struct Owned(*mut c_void, unsafe extern "C" fn(*mut c_void) -> cl_int);

impl Owned {
    fn create(
        call: &'static str,
        create: impl FnOnce(*mut cl_int) -> *mut c_void,
        release: unsafe extern "C" fn(*mut c_void) -> cl_int,
    ) -> Result<Self, CallError> {
        let mut code = cl::CL_SUCCESS;
        let object = create(&mut code);
        check(code, call).map(|()| Self(object, release))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this is the object's only reference, and its own release function.
        unsafe { (self.1)(self.0) };
    }
}

/// A device that has passed.
pub(super) struct Trial<'a> {
    device: &'a Found,
    program: Owned,
    queue: Owned,
    context: Owned,
    _signals: KeepSignals,
}

impl<'a> Trial<'a> {
    pub(super) fn pass(device: &'a Found) -> Result<Self, Failure> {
        let Found { api, id, .. } = device;
        let _signals = KeepSignals::new();
        // SAFETY: each call gets live objects of this driver, and arrays of the stated length.
        let trial = unsafe {
            let context = Owned::create(
                "clCreateContext",
                |code| (api.clCreateContext)(null(), 1, id, None, null_mut(), code),
                api.clReleaseContext,
            )?;
            let queue = Owned::create(
                "clCreateCommandQueue",
                |code| (api.clCreateCommandQueue)(context.0, *id, 0, code),
                api.clReleaseCommandQueue,
            )?;
            let program = Owned::create(
                "clCreateProgramWithSource",
                |code| {
                    (api.clCreateProgramWithSource)(
                        context.0,
                        1,
                        &mut SOURCE.as_ptr(),
                        null(),
                        code,
                    )
                },
                api.clReleaseProgram,
            )?;
            let code = (api.clBuildProgram)(program.0, 1, id, c"".as_ptr(), None, null_mut());
            check(code, "clBuildProgram")
                .map_err(|error| Failure::Build(error, api.build_log(program.0, *id)))?;
            Self { device, program, queue, context, _signals }
        };
        if trial.run(c"answer", SAMPLE)? != SAMPLE + 1 {
            return Err(Failure::WrongResult);
        }
        Ok(trial)
    }

    /// Whether a kernel can follow a pointer into this process. If not, it may well crash.
    pub(super) fn reads_host_memory(&self) -> bool {
        let cell = Box::new(SAMPLE);
        self.run(c"peek", (&raw const *cell).expose_provenance() as u64) == Ok(SAMPLE)
    }

    fn run(&self, name: &CStr, argument: u64) -> Result<u64, CallError> {
        let api = self.device.api;
        let size = size_of::<u64>();
        let mut result = 0u64;
        // SAFETY: each call gets live objects of this driver and values of the stated size, and
        // the read blocks, so `result` outlives it.
        unsafe {
            let kernel = Owned::create(
                "clCreateKernel",
                |code| (api.clCreateKernel)(self.program.0, name.as_ptr(), code),
                api.clReleaseKernel,
            )?;
            let flags = cl::CL_MEM_READ_WRITE;
            let out = Owned::create(
                "clCreateBuffer",
                |code| (api.clCreateBuffer)(self.context.0, flags, size, null_mut(), code),
                api.clReleaseMemObject,
            )?;
            let set = |index, size, value| {
                check((api.clSetKernelArg)(kernel.0, index, size, value), "clSetKernelArg")
            };
            set(0, size_of_val(&out.0), (&raw const out.0).cast())?;
            set(1, size, (&raw const argument).cast())?;
            let (queue, launch, read) =
                (self.queue.0, api.clEnqueueNDRangeKernel, api.clEnqueueReadBuffer);
            let code = launch(queue, kernel.0, 1, null(), &1, &1, 0, null(), null_mut());
            check(code, "clEnqueueNDRangeKernel")?;
            let place = (&raw mut result).cast();
            let code = read(queue, out.0, cl::CL_TRUE, 0, size, place, 0, null(), null_mut());
            check(code, "clEnqueueReadBuffer")?;
        }
        Ok(result)
    }
}
