//! Calls into CUDA's driver, in a GPU's primary context.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUevent, CUresult, CUstreamCaptureMode};
use parking_lot::Mutex;

use crate::backend::Result;
use crate::error::Error;
use crate::process;

/// Calls a function of the driver, and turns its status into a result.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::backends::cuda::context::check(
            cudarc::driver::sys::$function($($argument),*),
            stringify!($function),
        )
    };
}
pub(super) use call;

pub(super) fn check(status: CUresult, call: &str) -> Result {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut name = null();
    // SAFETY: the driver gives a static string, or leaves the pointer null.
    let name = unsafe {
        sys::cuGetErrorName(status, &mut name);
        if name.is_null() { c"an unknown error" } else { CStr::from_ptr(name) }
    };
    let text = format!("{call} failed with {}", name.to_string_lossy());
    Err(match status {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            Error::OutOfMemory(format!("the device is out of memory: {text}"))
        }
        _ => Error::Device(format!("the driver failed: {text}")),
    })
}

/// One of the driver's objects.
#[derive(Clone, Copy)]
pub(super) struct Raw<T>(pub T);

// SAFETY: the driver's functions may be called on its objects from any thread.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Raw<T> {}

/// It is never released.
pub(super) struct Context {
    raw: Raw<CUcontext>,
    pub multiprocessors: usize,
    /// Events with no timing that are free to use again. Making one costs as much as recording it.
    pub spare_events: Mutex<Vec<Raw<CUevent>>>,
}

/// While it lives, this thread's calls go to the context, and leave alone a graph that any stream
/// is capturing. Afterwards the thread's GPU is again the one that other libraries chose.
pub(super) struct Entered {
    was_pushed: bool,
    capture_mode: CUstreamCaptureMode,
}

impl Context {
    pub fn retain(device: CUdevice, multiprocessors: usize) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the argument is a place for the answer.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, device)) }?;
        Ok(Self { raw: Raw(raw), multiprocessors, spare_events: Mutex::default() })
    }

    pub fn enter(&self) -> Result<Entered> {
        process::refuse_if_forked()?;
        let mut current = null_mut();
        let mut capture_mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the context is live, and the other arguments are places for answers.
        unsafe {
            call!(cuCtxGetCurrent(&mut current))?;
            if current != self.raw.0 {
                call!(cuCtxPushCurrent_v2(self.raw.0))?;
            }
            sys::cuThreadExchangeStreamCaptureMode(&mut capture_mode);
        }
        Ok(Entered { was_pushed: current != self.raw.0, capture_mode })
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: these undo what `enter` did on this thread.
        unsafe {
            sys::cuThreadExchangeStreamCaptureMode(&mut self.capture_mode);
            if self.was_pushed {
                sys::cuCtxPopCurrent_v2(&mut null_mut());
            }
        }
    }
}

/// The number of the GPU that has this address, if the CUDA back end is in use.
pub fn gpu_holding(address: usize) -> Option<u32> {
    super::devices().first()?;
    let (name, mut ordinal) = (sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 0u32);
    // SAFETY: the answer is four bytes, and the address is only looked up.
    let found =
        unsafe { call!(cuPointerGetAttribute((&raw mut ordinal).cast(), name, address as u64)) };
    found.ok().map(|()| ordinal)
}
