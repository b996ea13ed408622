//! A function with the options that `pk.jit` or one of its kin gave it. `function` makes it callable.

use std::sync::Arc;

use granum_front::Decoration;
use granum_ir::Options;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

#[pyclass(frozen, subclass, name = "Decorated", module = "granum._native")]
pub struct Function {
    #[pyo3(get, name = "py_func")]
    pub function: Py<PyAny>,
    pub options: Options,
    pub decoration: Arc<Decoration>,
}

#[pymethods]
impl Function {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}
