//! One driver's OpenCL 1.2 functions.

use std::ffi::c_void;
use std::ptr;

use opencl_sys::cl_function_types as signatures;
use opencl_sys::cl_icd::_cl_icd_dispatch;
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_SUCCESS,
    error_text,
};
use opencl3::program::CL_PROGRAM_BUILD_LOG;
use opencl3::types::{cl_device_id, cl_int, cl_platform_id, cl_program};

use crate::error::Error;
use crate::process;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{call} failed with {} ({code})", error_text(*code))]
pub(super) struct CallError {
    pub call: &'static str,
    pub code: cl_int,
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error.code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
                Self::OutOfMemory(format!("the device is out of memory: {error}"))
            }
            _ => Self::Device(format!("the driver failed: {error}")),
        }
    }
}

pub(super) fn check(code: cl_int, call: &'static str) -> Result<(), CallError> {
    if code == CL_SUCCESS { Ok(()) } else { Err(CallError { call, code }) }
}

/// Calls a function that returns a status.
macro_rules! call {
    ($owner:expr, $function:ident($($argument:expr),*)) => {
        super::api::check(($owner.api.$function)($($argument),*), stringify!($function))
    };
}

/// Calls a function that returns a pointer, and takes a place for its status last.
macro_rules! create {
    ($owner:expr, $function:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let raw = ($owner.api.$function)($($argument),*, &mut status);
        super::api::check(status, stringify!($function)).map(|()| raw)
    }};
}
pub(super) use {call, create};

type Release = unsafe extern "C" fn(*mut c_void) -> cl_int;

/// One reference to a driver's object. Dropping it never panics, and does nothing in a forked child.
pub(super) struct Handle {
    pub api: &'static Api,
    pub raw: *mut c_void,
    release: Release,
}

// SAFETY: every OpenCL call is thread-safe except setting arguments, which takes `&mut`.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    pub fn new(api: &'static Api, raw: *mut c_void, release: Release) -> Self {
        Self { api, raw, release }
    }

    /// Owns another object of the same driver.
    pub fn sibling(&self, raw: *mut c_void, release: Release) -> Self {
        Self::new(self.api, raw, release)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !process::is_forked() {
            // SAFETY: this is the one reference that creating the object gave.
            unsafe { (self.release)(self.raw) };
        }
    }
}

macro_rules! api {
    ($($name:ident: $signature:ident,)*) => {
        /// Every function is present. Objects must go back to the driver that made them.
        #[allow(non_snake_case)]
        pub(super) struct Api {
            // A signature is an `Option` of a function pointer, and this is the pointer.
            $(pub $name: <signatures::$signature as IntoIterator>::Item,)*
        }

        impl Api {
            /// Fails with the name of a missing function.
            ///
            /// # Safety
            /// `platform` comes from `clIcdGetPlatformIDsKHR`, so it starts with a pointer to its
            /// driver's function table.
            pub(super) unsafe fn of_platform(platform: cl_platform_id) -> Result<Self, &'static str> {
                // SAFETY: as required above. Only fields of OpenCL 1.2 are read.
                unsafe {
                    let table = *platform.cast::<*const _cl_icd_dispatch>();
                    Ok(Self { $($name: (*table).$name.ok_or(stringify!($name))?,)* })
                }
            }

            /// For a library that exports OpenCL itself, and is never unloaded.
            pub(super) fn of_exports(library: &'static libloading::Library) -> Result<Self, &'static str> {
                Ok(Self { $($name: {
                    // SAFETY: the standard fixes the signature that goes with this name.
                    let symbol = unsafe { library.get(stringify!($name).as_bytes()) };
                    *symbol.map_err(|_| stringify!($name))?
                },)* })
            }
        }
    };
}

api! {
    clGetPlatformInfo: clGetPlatformInfo_t,
    clGetDeviceIDs: clGetDeviceIDs_t,
    clGetDeviceInfo: clGetDeviceInfo_t,
    clCreateContext: clCreateContext_t,
    clReleaseContext: clReleaseContext_t,
    clCreateCommandQueue: clCreateCommandQueue_t,
    clReleaseCommandQueue: clReleaseCommandQueue_t,
    clFlush: clFlush_t,
    clFinish: clFinish_t,
    clCreateBuffer: clCreateBuffer_t,
    clReleaseMemObject: clReleaseMemObject_t,
    clEnqueueReadBuffer: clEnqueueReadBuffer_t,
    clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
    clEnqueueCopyBuffer: clEnqueueCopyBuffer_t,
    clEnqueueFillBuffer: clEnqueueFillBuffer_t,
    clEnqueueMapBuffer: clEnqueueMapBuffer_t,
    clCreateProgramWithSource: clCreateProgramWithSource_t,
    clCreateProgramWithBinary: clCreateProgramWithBinary_t,
    clBuildProgram: clBuildProgram_t,
    clGetProgramInfo: clGetProgramInfo_t,
    clGetProgramBuildInfo: clGetProgramBuildInfo_t,
    clReleaseProgram: clReleaseProgram_t,
    clCreateKernel: clCreateKernel_t,
    clSetKernelArg: clSetKernelArg_t,
    clReleaseKernel: clReleaseKernel_t,
    clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
    clEnqueueMarkerWithWaitList: clEnqueueMarkerWithWaitList_t,
    clWaitForEvents: clWaitForEvents_t,
    clGetEventInfo: clGetEventInfo_t,
    clGetEventProfilingInfo: clGetEventProfilingInfo_t,
    clReleaseEvent: clReleaseEvent_t,
}

impl Api {
    /// What the compiler said; empty if the driver does not tell.
    ///
    /// # Safety
    /// `program` and `device` are live objects of this driver.
    pub unsafe fn build_log(&self, program: cl_program, device: cl_device_id) -> String {
        // SAFETY: the objects are live, and `query_text` passes a buffer of `size` bytes.
        query_text(|size, text, needed| unsafe {
            (self.clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG, size, text, needed)
        })
        .unwrap_or_default()
    }
}

/// Asks one of the `clGet*Info` functions for a string's size, and then for the string.
pub(super) fn query_text(
    query: impl Fn(usize, *mut c_void, *mut usize) -> cl_int,
) -> Option<String> {
    let mut size = 0;
    (query(0, ptr::null_mut(), &mut size) == CL_SUCCESS).then_some(())?;
    let mut bytes = vec![0u8; size];
    (query(size, bytes.as_mut_ptr().cast(), ptr::null_mut()) == CL_SUCCESS).then_some(())?;
    Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').trim().to_owned())
}
