//! Gives the command line what it needs of Python.

use std::ffi::OsString;

use granum_cli::{Next, Program};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors;

/// Runs the command line. Gives its exit status, or the fields of a `_run.Program` to run.
#[pyfunction]
pub fn run_cli(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<Py<PyAny>> {
    errors::guarded(|| match py.detach(|| granum_cli::run(arguments, &decode_source)) {
        Next::Exit(status) => status.into_py_any(py),
        Next::Run { program: Program { arguments, is_module, profile, numba }, is_explained } => {
            (&arguments[0], is_module, &arguments[1..], profile, is_explained, numba)
                .into_py_any(py)
        }
    })
}

fn decode_source(bytes: &[u8]) -> Result<String, String> {
    Python::attach(|py| {
        let decode = || -> PyResult<String> {
            let bytes = PyBytes::new(py, bytes);
            py.import("importlib.util")?.call_method1("decode_source", (bytes,))?.extract()
        };
        decode().map_err(|error| {
            format!("{}; save it as UTF-8, or add a `coding` line", error.value(py))
        })
    })
}
