//! The CUDA back end: NVIDIA's GPUs, in the context that CuPy, Torch, JAX and Numba use.
//!
//! NVIDIA's OpenCL cannot reach those libraries' memory or streams. Here NVRTC compiles the same
//! OpenCL C as CUDA C++, after `prelude.cuh`, and the driver launches it in the GPU's primary
//! context. Both libraries are loaded at run time, and without either OpenCL serves the GPU.

mod backend;
mod buffer;
mod context;
mod function;
mod nvrtc;
mod queue;

use std::sync::OnceLock;

use cudarc::driver::sys;
use granum_launch::{Module, Step};

use self::backend::Cuda;
use self::context::call;
pub use self::context::gpu_holding;
use self::nvrtc::Nvrtc;
use super::Finding;
use crate::backend::{Argument, Backend, Memory};
use crate::caller::Caller;
use crate::error::Error;
use crate::installation::pip;
use crate::process::{self, ForkHazard};

/// In the driver's form, 1000 times the major version. Older ones lack functions that are used.
const OLDEST_DRIVER: i32 = 12_000;

pub(crate) enum Search {
    /// In the order of CUDA's device numbers.
    Found(Vec<Cuda>),
    /// There is no NVIDIA GPU or no NVRTC, or the user turned the back end off.
    Absent,
    Broken(Box<Finding>),
}

/// The GPUs that the back end serves.
pub(crate) fn devices() -> &'static [Cuda] {
    if let Search::Found(devices) = find() { devices } else { &[] }
}

fn find() -> &'static Search {
    static KNOWN: OnceLock<Search> = OnceLock::new();
    // A child could wait for ever for a search that its parent had begun.
    if process::is_forked() {
        return KNOWN.get().unwrap_or(&Search::Absent);
    }
    KNOWN.get_or_init(|| {
        let _hazard = ForkHazard::new();
        search().unwrap_or_else(|error| {
            log::info!("passing over CUDA: {error}");
            Search::Broken(Box::new(Finding {
                library: "NVRTC".to_owned(),
                origin: "the CUDA back end".to_owned(),
                device: None,
                problem: Some(error.to_string()),
                fix: Some(format!("Run {}, or update NVIDIA's driver.", pip("\"granum[cuda]\""))),
            }))
        })
    })
}

fn search() -> Result<Search, Error> {
    // The prelude needs a 64-bit `long`, which NVRTC lacks on Windows.
    // SAFETY: loading NVIDIA's driver has no precondition.
    if !cfg!(target_os = "linux") || nvrtc::is_off() || !unsafe { sys::is_culib_present() } {
        return Ok(Search::Absent);
    }
    let (mut version, mut count) = (0, 0);
    // SAFETY: the argument is a place for the answer.
    unsafe { call!(cuDriverGetVersion(&mut version)) }?;
    let compilers = if version < OLDEST_DRIVER { Vec::new() } else { nvrtc::candidates() };
    let Some(nvrtc) = Nvrtc::first_for(compilers, version / 1000)? else {
        log::info!("CUDA is not used, for want of NVRTC or of a driver for CUDA 12");
        return Ok(Search::Absent);
    };
    std::mem::forget(ForkHazard::new());
    // SAFETY: as above.
    if unsafe { call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count))) }.is_err() {
        return Ok(Search::Absent);
    }
    let nvrtc = Box::leak(Box::new(nvrtc));
    (0..count).map(|it| Cuda::new(it, nvrtc, version)).collect::<Result<_, _>>().map(Search::Found)
}

/// Builds and runs a trivial kernel on each GPU, for `granum doctor`.
pub(crate) fn examine(caller: &mut dyn Caller) -> Vec<Finding> {
    let finding = |device: &Cuda| {
        let problem = trial(device, caller).err().map(|error| error.to_string());
        let fix = "Check that `nvidia-smi` works, or set GRANUM_NVRTC=none to use OpenCL.";
        Finding {
            library: device.nvrtc.file.display().to_string(),
            origin: "the CUDA back end".to_owned(),
            device: Some(device.description().clone()),
            fix: problem.as_ref().map(|_| fix.to_owned()),
            problem,
        }
    };
    match find() {
        Search::Found(devices) => devices.iter().map(finding).collect(),
        Search::Absent => Vec::new(),
        Search::Broken(finding) => vec![Finding::clone(finding)],
    }
}

fn trial(device: &Cuda, caller: &mut dyn Caller) -> Result<(), Error> {
    let source = "__kernel void answer(ulong value, __global ulong *out) { *out = value + 1; }";
    let module = Module { source: source.to_owned(), ..Module::default() };
    let mut function = device.build(&module, caller)?.0.function("answer")?;
    let (queue, out, mut result) = (device.queue(false)?, device.allocate(8)?, 0u64);
    function.set_argument(0, Argument::Words(&[41]))?;
    function.set_argument(1, Argument::Buffer(&*out))?;
    // SAFETY: the kernel writes one word, and a copy to ordinary memory has ended on return.
    unsafe {
        queue.run(&*function, &Step::ONE_ITEM)?;
        queue.read((&*out, 0), (&raw mut result).expose_provenance(), 8)?.wait()?;
    }
    let wrong = || Error::Device("a trivial kernel gave a wrong result".to_owned());
    (result == 42).then_some(()).ok_or_else(wrong)
}
