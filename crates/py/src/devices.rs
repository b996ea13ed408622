//! Which device serves a space, and the process-wide calls of the runtime.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use granum_runtime::driver::{self, Choice, Kind};
use granum_runtime::{Device, Error};
use granum_schedule::Target;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::objects::Place;
use crate::policy::{Policy, Request};
use crate::{gpu, host};

/// Whether the device for the CPU spaces, and for the GPU spaces, has been chosen.
static IS_CHOSEN: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// The GPU that `set_device_id` chose.
static SELECTED: Mutex<Option<&'static Device>> = Mutex::new(None);

/// The device that stands in for all others while `USES_OPENCL` is set.
static OPENCL: OnceLock<&'static Device> = OnceLock::new();
static USES_OPENCL: AtomicBool = AtomicBool::new(false);
static USES_LANES: AtomicBool = AtomicBool::new(true);

/// `None` means that the interpreter runs the kernel.
pub fn serving(py: Python<'_>, place: Place) -> PyResult<Option<&'static Device>> {
    if place == Place::Debug {
        return Ok(None);
    }
    if USES_OPENCL.load(Relaxed) {
        return Ok(OPENCL.get().copied());
    }
    let wants_gpu = place == Place::Gpu;
    if wants_gpu && let Some(device) = *SELECTED.lock().unwrap_or_else(PoisonError::into_inner) {
        return Ok(Some(device));
    }
    let is_chosen = &IS_CHOSEN[usize::from(wants_gpu)];
    if is_chosen.load(Relaxed) {
        return host::detached(None, |host| granum_runtime::device(wants_gpu, host));
    }
    let device = host::blocking(py, |host| granum_runtime::device(wants_gpu, host))?;
    is_chosen.store(true, Relaxed);
    Ok(device)
}

/// Whether `GRANUM_DEVICE` decides where every launch runs. Like the devices, it is read once.
pub static IS_FORCED: LazyLock<bool> = LazyLock::new(driver::is_forced);

/// Whether other libraries' GPU arrays are used in place, and so choose the device.
pub fn uses_gpu_arrays(policy: &Policy, device: &Device) -> bool {
    let may_move = (policy.place, policy.request) == (Place::Cpu, Request::AnySpace) && !*IS_FORCED;
    may_move || device.ordinal().is_some()
}

/// The GPU that CUDA knows by this number, if that back end is in use.
pub fn by_ordinal(py: Python<'_>, ordinal: u32) -> PyResult<Option<&'static Device>> {
    host::blocking(py, |_| granum_runtime::cuda_device(ordinal))
}

/// The device of the GPU spaces, if the CUDA back end serves them.
pub fn cuda(py: Python<'_>) -> PyResult<Option<&'static Device>> {
    let device = if has_cuda() { serving(py, Place::Gpu)? } else { None };
    Ok(device.filter(|device| device.ordinal().is_some()))
}

/// Whether there are an NVIDIA GPU and NVRTC.
#[pyfunction]
pub fn has_cuda() -> bool {
    driver::cuda(0).is_some()
}

/// Waits for all launches, and raises the error of the first one that failed.
#[pyfunction]
pub fn fence(py: Python<'_>) -> PyResult<()> {
    gpu::wait_for_all(py)?;
    host::blocking(py, granum_runtime::fence)
}

#[pyfunction]
pub fn fence_at_exit(py: Python<'_>) -> PyResult<()> {
    host::blocking(py, granum_runtime::fence_at_exit)
}

/// The name, kind and driver of each usable device, starting with the one for a kind of space.
#[pyfunction]
pub fn devices(py: Python<'_>, wants_gpu: bool) -> PyResult<Vec<(String, String, String)>> {
    let usable = host::blocking(py, |caller| {
        let mut usable = driver::usable(caller)?;
        let choice = driver::choose(if wants_gpu { Kind::Gpu } else { Kind::Cpu }, caller);
        if let Ok(Choice::Device(first) | Choice::Fallback(first)) = choice {
            usable.sort_by_key(|found| *found != first);
            first.start();
        }
        Ok(usable)
    })?;
    Ok(usable.iter().map(|it| (it.name.clone(), it.kind.to_string(), it.driver.clone())).collect())
}

/// Makes the GPU spaces use this one of their driver's GPUs. With no GPU, 0 is whatever serves them.
#[pyfunction]
pub fn select_gpu(py: Python<'_>, number: i64) -> PyResult<()> {
    let selected = host::blocking(py, |caller| {
        let mut gpus = Vec::new();
        if let Choice::Device(first) = driver::choose(Kind::Gpu, caller)? {
            gpus = driver::usable(caller)?;
            gpus.retain(|it| it.kind == Kind::Gpu);
            gpus.retain(|it| it.driver == first.driver);
        }
        match usize::try_from(number).ok().and_then(|number| gpus.get(number)) {
            Some(&found) => Device::open(found).map(Some),
            None if number == 0 => Ok(None),
            None => Err(Error::Device(format!("there is no GPU {number}: {} found", gpus.len()))),
        }
    })?;
    *SELECTED.lock().unwrap_or_else(PoisonError::into_inner) = selected;
    Ok(())
}

/// Sends all launches through OpenCL, or stops doing so. The benchmarks compare back ends with it.
#[pyfunction]
pub fn use_opencl(py: Python<'_>, is_used: bool, wants_gpu: bool) -> PyResult<()> {
    if is_used && OPENCL.get().is_none() {
        let device = host::blocking(py, |_| {
            let found = driver::opencl(if wants_gpu { Kind::Gpu } else { Kind::Cpu })?;
            Device::open(found.ok_or_else(|| Error::Device("no OpenCL driver works".to_owned()))?)
        })?;
        _ = OPENCL.set(device);
    }
    USES_OPENCL.store(is_used, Relaxed);
    Ok(())
}

/// Gives the workunits that are launched from now on vector lanes, or none. The benchmarks measure
/// what lanes gain with it.
#[pyfunction]
pub fn use_lanes(is_used: bool) {
    USES_LANES.store(is_used, Relaxed);
}

pub fn uses_lanes() -> bool {
    USES_LANES.load(Relaxed)
}

/// What a device's kernels are compiled for.
pub fn target_of(device: &Device) -> Target {
    let own = device.target().clone();
    if uses_lanes() { own } else { Target { vector_bytes: 0, ..own } }
}

/// Says which Python this is, and where it may have drivers and a compiler.
#[pyfunction]
pub fn set_host(
    python: Option<PathBuf>,
    extension: PathBuf,
    prefixes: Vec<PathBuf>,
    ziglang: Option<PathBuf>,
    nvidia_packages: Vec<PathBuf>,
) {
    driver::set_installation(driver::Installation {
        python,
        extension,
        prefixes,
        ziglang,
        nvidia_packages,
    });
}

/// Counts for this process: `compiles`, `disk_hits`, `launches`, `bytes_to_device` and
/// `bytes_to_host`.
#[pyfunction]
pub fn stats(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let stats = granum_runtime::stats();
    [
        ("compiles", stats.compiles),
        ("disk_hits", stats.disk_hits),
        ("launches", stats.launches),
        ("bytes_to_device", stats.bytes_to_device),
        ("bytes_to_host", stats.bytes_to_host),
    ]
    .into_py_dict(py)
}
