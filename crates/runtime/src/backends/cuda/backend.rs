//! One GPU as a back end.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute::*, CUstreamCaptureStatus};
use granum_launch::{Module, Schedule, Target};
use granum_store::Key;

use super::buffer::Buffer;
use super::context::{Context, call};
use super::function::Binary;
use super::nvrtc::Nvrtc;
use super::queue::{Clock, Queue};
use crate::backend::{self, Backend, Description, Interop, Kind, Memory, Result, own};
use crate::caller::Caller;
use crate::error::Error;
use crate::process::{self, Stack};

const PRELUDE: &str = include_str!("prelude.cuh");

pub(crate) struct Cuda {
    device: CUdevice,
    ordinal: u32,
    pub(super) nvrtc: &'static Nvrtc,
    /// For every module. The last defines a macro that nothing reads, to put the prelude in the key.
    options: Vec<String>,
    description: Description,
    target: Target,
    memory_bytes: usize,
    context: OnceLock<&'static Context>,
    clock: Clock,
}

impl Cuda {
    pub(super) fn new(ordinal: i32, nvrtc: &'static Nvrtc, driver: i32) -> Result<Self> {
        let (mut device, mut name, mut memory_bytes) = (0, [0u8; 256], 0);
        // SAFETY: each argument is a place for its answer, and the name's has a byte to spare.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(cuDeviceTotalMem_v2(&mut memory_bytes, device))?;
        }
        let attribute = |name| {
            let mut value = 0;
            // SAFETY: the first argument is a place for the answer.
            unsafe { call!(cuDeviceGetAttribute(&mut value, name, device)) }.map(|()| value)
        };
        let name =
            CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let architecture = nvrtc.architecture_for(capability).ok_or_else(|| {
            Error::Device(format!("{} is too new for {name}", nvrtc.file.display()))
        })?;
        let target = Target {
            schedule: Schedule::Gpu,
            vector_bytes: 16,
            compute_units: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            max_group_size: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as usize,
            local_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)? as usize,
            parameter_bytes: 4096,
            has_float64: true,
            has_exact_float32: true,
            has_int64_atomics: true,
            has_vector_math: true,
            has_ptx: true,
            cuda_capability: Some(capability as u32),
            shares_memory: false,
        };
        let (major, minor) = nvrtc.version;
        let driver_version =
            format!("{}.{}, NVRTC {major}.{minor}", driver / 1000, driver % 1000 / 10);
        let description = Description {
            name,
            kind: Kind::Gpu,
            driver: "CUDA".to_owned(),
            driver_version,
            has_float64: true,
        };
        let options = vec![
            format!("--gpu-architecture={architecture}"),
            "--std=c++17".to_owned(),
            "--device-as-default-execution-space".to_owned(),
            "--disable-warnings".to_owned(),
            format!("-DPRELUDE={:.16}", Key::of_note(PRELUDE.as_bytes()).to_string()),
        ];
        let (ordinal, context, clock) = (ordinal as u32, OnceLock::new(), Clock::default());
        Ok(Self {
            device,
            ordinal,
            nvrtc,
            options,
            description,
            target,
            memory_bytes,
            context,
            clock,
        })
    }

    fn context(&self) -> Result<&'static Context> {
        process::refuse_if_forked()?;
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let context = Context::retain(self.device, self.target.compute_units)?;
        Ok(self.context.get_or_init(|| Box::leak(Box::new(context))))
    }

    fn arguments(&self, module: &Module) -> Vec<String> {
        let fast =
            module.build_options.contains("-cl-fast-relaxed-math").then_some("--use_fast_math");
        let apart = module.source.contains("FP_CONTRACT OFF").then_some("--fmad=false");
        self.options
            .iter()
            .cloned()
            .chain(fast.into_iter().chain(apart).map(str::to_owned))
            .collect()
    }

    /// Pinned memory, which has one address for the host and the GPU.
    fn host_memory(&self, bytes: usize) -> Result<usize> {
        let (_entered, mut address) = (self.context()?.enter()?, null_mut());
        // SAFETY: the first argument is a place for the answer.
        unsafe { call!(cuMemHostAlloc(&mut address, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP)) }?;
        Ok(address.expose_provenance())
    }
}

impl Backend for Cuda {
    fn description(&self) -> &Description {
        &self.description
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn start(&self) -> Result {
        self.context().map(drop)
    }

    fn survives_fork(&self) -> bool {
        false
    }

    fn options(&self, module: &Module) -> String {
        self.arguments(module).join(" ")
    }

    fn build(&self, module: &Module, _: &mut dyn Caller) -> Result<backend::Built> {
        // CUDA has no parameter for local memory. With its name gone, the prelude's array is found.
        let source = module.source.replace(", __local ulong *local_memory)", ", void *)");
        let source = source.replace(", __local ulong *local_memory,", ", void *,");
        let source = format!("{PRELUDE}#line 1 \"kernel\"\n{source}");
        let code = Stack::new()?.run(|| self.nvrtc.compile(&source, &self.arguments(module)))?;
        Ok((self.load(module, &code)?, Some(code)))
    }

    fn load(&self, _: &Module, bytes: &[u8]) -> Result<Box<dyn backend::Binary>> {
        Ok(Box::new(Binary::load(self.context()?, bytes)?))
    }

    fn worker(&self) -> Result<Box<dyn backend::Worker>> {
        Err(Error::Device("a GPU does not run on the host's threads".to_owned()))
    }

    fn memory(&self) -> Option<&dyn Memory> {
        Some(self)
    }
}

impl Memory for Cuda {
    fn total_bytes(&self) -> u64 {
        self.memory_bytes as u64
    }

    fn most_threads(&self) -> usize {
        usize::MAX
    }

    fn queue(&self, is_timed: bool) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(self.context()?, is_timed.then_some(&self.clock))?))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn backend::Buffer>> {
        Ok(Box::new(Buffer::allocate(self.context()?, bytes)?))
    }

    fn pin(&self, _: &dyn backend::Queue, bytes: usize) -> Result<usize> {
        self.host_memory(bytes)
    }

    fn map(
        &self,
        _: &dyn backend::Queue,
        bytes: usize,
    ) -> Option<(Box<dyn backend::Buffer>, usize)> {
        let address = self.host_memory(bytes).ok()?;
        Some((Box::new(Buffer::at(address)), address))
    }

    fn interop(&self) -> Option<&dyn Interop> {
        Some(self)
    }
}

impl Interop for Cuda {
    fn ordinal(&self) -> u32 {
        self.ordinal
    }

    fn address(&self, buffer: &dyn backend::Buffer) -> Result<usize> {
        Ok(own::<Buffer>(buffer)?.address as usize)
    }

    fn borrow(&self, stream: usize, is_timed: bool) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::borrowed(self.context()?, stream, is_timed.then_some(&self.clock))))
    }

    fn order(&self, first: &dyn backend::Queue, then: &dyn backend::Queue) -> Result {
        own::<Queue>(then)?.follow(own(first)?)
    }

    fn is_capturing(&self, stream: usize) -> Result<bool> {
        let _entered = self.context()?.enter()?;
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is live. The default stream gives an error while another is captured.
        unsafe { sys::cuStreamIsCapturing(stream as _, &mut status) };
        Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    fn graph_memory(&self, stream: usize, bytes: usize) -> Result<Box<dyn backend::Buffer>> {
        Ok(Box::new(Buffer::in_stream(self.context()?, stream, bytes)?))
    }

    fn synchronise(&self) -> Result {
        let _entered = self.context()?.enter()?;
        // SAFETY: the context is current.
        unsafe { call!(cuCtxSynchronize()) }
    }
}
