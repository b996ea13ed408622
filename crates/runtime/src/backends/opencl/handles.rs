//! Owners of OpenCL's contexts, programs, kernels and buffers.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opencl3::device::CL_DEVICE_PLATFORM;
use opencl3::memory::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use opencl3::program::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES};

use super::api::{CallError, Handle, call, create};
use super::device::Device;
use super::signals::KeepSignals;
use crate::backend::{self, Argument, own};

type Result<T = ()> = std::result::Result<T, CallError>;

pub(super) struct Context(pub Handle);
pub(super) struct Program(Handle);
pub(super) struct Buffer(pub Handle);

pub(super) struct Function {
    pub handle: Handle,
    has_run: AtomicBool,
}

impl Context {
    pub fn new(device: &Device) -> Result<Self> {
        let _signals = KeepSignals::new();
        // SAFETY: one live device, and no callback.
        let raw =
            unsafe { create!(device, clCreateContext(null(), 1, &device.id, None, null_mut())) }?;
        Ok(Self(Handle::new(device.api, raw, device.api.clReleaseContext)))
    }

    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        self.buffer_with(CL_MEM_READ_WRITE, bytes)
    }

    pub fn pinned_buffer(&self, bytes: usize) -> Result<Buffer> {
        self.buffer_with(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes)
    }

    fn buffer_with(&self, flags: u64, bytes: usize) -> Result<Buffer> {
        // SAFETY: no host memory is involved.
        let raw = unsafe { create!(self.0, clCreateBuffer(self.0.raw, flags, bytes, null_mut())) }?;
        Ok(Buffer(self.0.sibling(raw, self.0.api.clReleaseMemObject)))
    }

    /// A buffer in host memory that running kernels write to, if the driver has the extension
    /// `cl_nv_create_buffer`.
    pub fn host_buffer(&self, device: &Device, bytes: usize) -> Option<Buffer> {
        type Create = unsafe extern "C" fn(
            *mut c_void,
            u64,
            u64,
            usize,
            *mut c_void,
            *mut i32,
        ) -> *mut c_void;
        const LOCATION_HOST: u64 = 1;
        device.target.cuda_capability?;
        // SAFETY: NVIDIA's objects start with a pointer to the driver's function table, the
        // platform is one word, and the extension fixes the signature.
        let raw = unsafe {
            let table = *device.id.cast::<*const opencl_sys::cl_icd::_cl_icd_dispatch>();
            let (name, mut platform) = (CL_DEVICE_PLATFORM, null_mut::<c_void>());
            let answer = (&raw mut platform).cast();
            call!(self.0, clGetDeviceInfo(device.id, name, size_of::<usize>(), answer, null_mut()))
                .ok()?;
            let find = (*table).clGetExtensionFunctionAddressForPlatform?;
            let create = find(platform, c"clCreateBufferNV".as_ptr());
            let create = std::mem::transmute::<*mut c_void, Option<Create>>(create)?;
            create(self.0.raw, CL_MEM_READ_WRITE, LOCATION_HOST, bytes, null_mut(), &mut 0)
        };
        (!raw.is_null()).then(|| Buffer(self.0.sibling(raw, self.0.api.clReleaseMemObject)))
    }

    pub fn program_from_source(&self, source: &str) -> Result<Program> {
        let (mut text, length) = (source.as_ptr().cast(), source.len());
        // SAFETY: one string with its length, which the driver copies.
        let raw = unsafe {
            create!(self.0, clCreateProgramWithSource(self.0.raw, 1, &mut text, &length))
        }?;
        Ok(Program(self.0.sibling(raw, self.0.api.clReleaseProgram)))
    }

    pub fn program_from_bytes(&self, device: &Device, bytes: &[u8]) -> Result<Program> {
        let (context, mut start, length) = (self.0.raw, bytes.as_ptr(), bytes.len());
        // SAFETY: one binary with its length, which the driver copies.
        let raw = unsafe {
            create!(
                self.0,
                clCreateProgramWithBinary(context, 1, &device.id, &length, &mut start, null_mut())
            )
        }?;
        Ok(Program(self.0.sibling(raw, self.0.api.clReleaseProgram)))
    }
}

impl backend::Buffer for Buffer {}

impl Program {
    pub fn build(&self, device: &Device, options: &CStr) -> Result {
        let options = options.as_ptr();
        // SAFETY: live objects, and no callback.
        unsafe {
            call!(self.0, clBuildProgram(self.0.raw, 1, &device.id, options, None, null_mut()))
        }
    }

    pub fn log(&self, device: &Device) -> String {
        // SAFETY: both objects are live.
        unsafe { self.0.api.build_log(self.0.raw, device.id) }
    }

    pub fn export(&self) -> Result<Vec<u8>> {
        let query = |name, answer: *mut c_void| {
            let size = size_of::<usize>();
            // SAFETY: for one device, each answer is one word.
            unsafe { call!(self.0, clGetProgramInfo(self.0.raw, name, size, answer, null_mut())) }
        };
        let mut length = 0usize;
        query(CL_PROGRAM_BINARY_SIZES, (&raw mut length).cast())?;
        let mut bytes = vec![0u8; length];
        let mut start = bytes.as_mut_ptr();
        query(CL_PROGRAM_BINARIES, (&raw mut start).cast())?;
        Ok(bytes)
    }
}

impl backend::Binary for Program {
    fn function(&self, entry: &str) -> backend::Result<Box<dyn backend::Function>> {
        // Generated names hold no NUL.
        let name = CString::new(entry).unwrap_or_default();
        // SAFETY: the program is live.
        let raw = unsafe { create!(self.0, clCreateKernel(self.0.raw, name.as_ptr())) }?;
        let handle = self.0.sibling(raw, self.0.api.clReleaseKernel);
        Ok(Box::new(Function { handle, has_run: false.into() }))
    }
}

impl Function {
    /// A driver may leave some compiling to the first launch, and take over signals then.
    pub fn guard_first_run(&self) -> Option<KeepSignals> {
        (!self.has_run.load(Relaxed) && !self.has_run.swap(true, Relaxed)).then(KeepSignals::new)
    }
}

impl backend::Function for Function {
    fn set_argument(&mut self, index: u32, argument: Argument) -> backend::Result {
        let (size, value) = match argument {
            Argument::Words(words) => (size_of_val(words), words.as_ptr().cast()),
            Argument::Buffer(buffer) => {
                (size_of::<usize>(), (&raw const own::<Buffer>(buffer)?.0.raw).cast())
            }
            // Local memory is given by its size alone, which may not be zero.
            Argument::Local(bytes) => (bytes.max(8), null()),
        };
        // SAFETY: the driver copies `size` bytes of a live value.
        Ok(unsafe { call!(self.handle, clSetKernelArg(self.handle.raw, index, size, value)) }?)
    }
}
