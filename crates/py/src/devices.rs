//! Which device serves a space, and the process-wide calls of the runtime.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use granum_runtime::Device;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::host;
use crate::objects::Place;

/// Whether the device for the CPU spaces, and for the GPU spaces, has been chosen.
static IS_CHOSEN: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// `None` means that the interpreter runs the kernel.
pub fn serving(py: Python<'_>, place: Place) -> PyResult<Option<&'static Device>> {
    if place == Place::Debug {
        return Ok(None);
    }
    let wants_gpu = place == Place::Gpu;
    let is_chosen = &IS_CHOSEN[usize::from(wants_gpu)];
    if is_chosen.load(Relaxed) {
        return host::at_once(py, |host| granum_runtime::device(wants_gpu, host));
    }
    let device = host::blocking(py, |host| granum_runtime::device(wants_gpu, host))?;
    is_chosen.store(true, Relaxed);
    Ok(device)
}

/// Waits for all launches, and raises the error of the first one that failed.
#[pyfunction]
pub fn fence(py: Python<'_>) -> PyResult<()> {
    host::blocking(py, granum_runtime::fence)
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
