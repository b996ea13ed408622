//! Finds a graph capture that none of a launch's arguments knows of.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

use crate::objects::helper;

/// Torch's or CuPy's current stream, if it is being captured. Without them, no Python runs.
pub fn capturing_stream(py: Python<'_>) -> PyResult<Option<usize>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    static ASK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let modules = MODULES.import(py, "sys", "modules")?;
    if !modules.contains(intern!(py, "torch"))? && !modules.contains(intern!(py, "cupy"))? {
        return Ok(None);
    }
    let find = || helper(py, "_interop._gpu_arrays", "capturing_stream").map(Bound::unbind);
    ASK.get_or_try_init(py, find)?.call0(py)?.extract(py)
}
