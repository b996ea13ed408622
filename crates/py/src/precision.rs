//! What Python sees of a device without float64.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use granum_schedule::Plan;
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;

use crate::devices;
use crate::objects::Place;

static HAS_WARNED: AtomicBool = AtomicBool::new(false);

/// Whether the device that serves a kind of space has float64. The interpreter has.
#[pyfunction]
pub fn has_float64(py: Python<'_>, wants_gpu: bool) -> PyResult<bool> {
    let device = devices::serving(py, if wants_gpu { Place::Gpu } else { Place::Cpu })?;
    Ok(device.is_none_or(|device| device.target().has_float64))
}

/// Warns at the first kernel of the process that computes Python's floats in float32.
pub fn warn_once(py: Python<'_>, plan: &Plan) -> PyResult<()> {
    let Some(span) = plan.loses_precision_at().filter(|_| !HAS_WARNED.load(Relaxed)) else {
        return Ok(());
    };
    let (kernel, category) = (plan.kernel(), py.get_type::<PyRuntimeWarning>());
    let message = format!(
        "the device has no float64, so `{}` and later kernels compute Python floats and \
         accumulators in float32",
        kernel.name
    );
    let source = &kernel.sources[span.source];
    let warning = (message, category, &source.filename, source.line_of(span.start));
    py.import("warnings")?.call_method1("warn_explicit", warning)?;
    // A warning that a filter has made an error must stop the next launch too.
    HAS_WARNED.store(true, Relaxed);
    Ok(())
}
