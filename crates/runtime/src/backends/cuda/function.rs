//! Loaded modules and their kernel functions.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction, CUmodule, CUstream};
use granum_launch::Step;
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::context::{Context, Raw, call};
use crate::backend::{self, Argument, Result, own};

pub(super) struct Binary(Arc<Loaded>);

struct Loaded {
    context: &'static Context,
    raw: Raw<CUmodule>,
}

pub(super) struct Function {
    raw: Raw<CUfunction>,
    module: Arc<Loaded>,
    /// The value of each parameter.
    arguments: Vec<SmallVec<[u64; 1]>>,
    local_bytes: usize,
}

impl Binary {
    pub fn load(context: &'static Context, code: &[u8]) -> Result<Self> {
        let (_entered, mut raw) = (context.enter()?, null_mut());
        // SAFETY: the code is NVRTC's, whole by the cache's checksum, and PTX ends with its NUL.
        unsafe { call!(cuModuleLoadData(&mut raw, code.as_ptr().cast())) }?;
        Ok(Self(Arc::new(Loaded { context, raw: Raw(raw) })))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Ok(_entered) = self.context.enter() {
            // SAFETY: whoever queues a kernel keeps its build until the kernel has ended.
            unsafe { sys::cuModuleUnload(self.raw.0) };
        }
    }
}

impl backend::Binary for Binary {
    fn function(&self, entry: &str) -> Result<Box<dyn backend::Function>> {
        // Generated names hold no NUL.
        let name = CString::new(entry).unwrap_or_default();
        let (_entered, mut raw) = (self.0.context.enter()?, null_mut());
        // SAFETY: the module is live, and the first argument is a place for the answer.
        unsafe { call!(cuModuleGetFunction(&mut raw, self.0.raw.0, name.as_ptr())) }?;
        let module = self.0.clone();
        Ok(Box::new(Function { raw: Raw(raw), module, arguments: Vec::new(), local_bytes: 0 }))
    }
}

impl backend::Function for Function {
    fn set_argument(&mut self, index: u32, argument: Argument) -> Result {
        let index = index as usize;
        self.arguments.resize_with(self.arguments.len().max(index + 1), SmallVec::new);
        let value = &mut self.arguments[index];
        value.clear();
        match argument {
            Argument::Words(words) => value.extend_from_slice(words),
            Argument::Buffer(buffer) => value.push(own::<Buffer>(buffer)?.address),
            Argument::Local(bytes) => {
                self.local_bytes = bytes;
                value.push(0);
            }
        }
        Ok(())
    }
}

impl Function {
    /// How many work-groups the GPU can run at once, given the registers that each needs.
    ///
    /// # Safety
    /// The context is current.
    unsafe fn resident_groups(&self, step: &Step) -> Result<u32> {
        let (mut each, size) = (0, step.local[0] as i32);
        // SAFETY: the function is live, and the first argument is a place for the answer.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut each,
                self.raw.0,
                size,
                self.local_bytes
            ))
        }?;
        Ok(each.max(1) as u32 * self.module.context.multiprocessors as u32)
    }

    /// # Safety
    /// The context is current, and the arguments describe live memory.
    pub unsafe fn launch(&self, stream: CUstream, step: &Step) -> Result {
        let mut values: SmallVec<[*mut c_void; 16]> =
            self.arguments.iter().map(|value| value.as_ptr().cast_mut().cast()).collect();
        let [x, y, z] = [0, 1, 2].map(|axis| (step.global[axis] / step.local[axis]) as u32);
        // SAFETY: passed on to the caller.
        let x = if step.is_one_wave { x.min(unsafe { self.resident_groups(step) }?) } else { x };
        let [width, height, depth] = step.local.map(|size| size as u32);
        let (shared, values) = (self.local_bytes as u32, values.as_mut_ptr());
        // SAFETY: there is a value for each parameter, which the driver only reads.
        unsafe {
            call!(cuLaunchKernel(
                self.raw.0,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared,
                stream,
                values,
                null_mut()
            ))
        }
    }
}
