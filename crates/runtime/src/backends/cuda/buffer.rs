//! GPU memory. A buffer frees what it allocated, after the commands that use it.

use cudarc::driver::sys::{self, CUdeviceptr, CUstream};

use super::context::{Context, call};
use crate::backend::{self, Result};

pub(super) struct Buffer {
    pub address: CUdeviceptr,
    /// If it is to be freed: the context, and the stream in whose order it was allocated.
    owner: Option<(&'static Context, Option<usize>)>,
}

impl Buffer {
    pub fn allocate(context: &'static Context, bytes: usize) -> Result<Self> {
        let (_entered, mut address) = (context.enter()?, 0);
        // SAFETY: the first argument is a place for the answer.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes)) }?;
        Ok(Self { address, owner: Some((context, None)) })
    }

    /// Memory for the commands that a stream is given until this is dropped.
    pub fn in_stream(context: &'static Context, stream: usize, bytes: usize) -> Result<Self> {
        let (_entered, mut address) = (context.enter()?, 0);
        // SAFETY: the stream is live, and the first argument is a place for the answer.
        unsafe { call!(cuMemAllocAsync(&mut address, bytes, stream as CUstream)) }?;
        Ok(Self { address, owner: Some((context, Some(stream))) })
    }

    pub fn at(address: usize) -> Self {
        Self { address: address as CUdeviceptr, owner: None }
    }
}

impl backend::Buffer for Buffer {}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some((context, stream)) = self.owner else { return };
        let Ok(_entered) = context.enter() else { return };
        // SAFETY: either call frees the memory only after the commands that use it.
        unsafe {
            match stream {
                Some(stream) => sys::cuMemFreeAsync(self.address, stream as CUstream),
                None => sys::cuMemFree_v2(self.address),
            }
        };
    }
}
