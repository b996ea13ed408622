//! What `@workunit` returns. It is native so that `instance.kernel` and `kernel[n]` run no Python.

use granum_ir::Options;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

#[pyclass(frozen, mapping, subclass, name = "WorkunitBase", module = "granum._native")]
pub struct Workunit {
    pub function: Py<PyAny>,
    pub options: Options,
    /// The parameters that the decorator gave the `Atomic` trait.
    #[pyo3(get, name = "_atomic")]
    pub atomic: Vec<String>,
}

#[pymethods]
impl Workunit {
    #[new]
    fn new(
        function: Py<PyAny>,
        check_bounds: bool,
        fastmath: bool,
        contract: bool,
        atomic: Vec<String>,
    ) -> Self {
        Self { function, options: Options { check_bounds, fastmath, contract }, atomic }
    }

    #[getter]
    fn _check_bounds(&self) -> bool {
        self.options.check_bounds
    }

    #[getter]
    fn _options(&self) -> (bool, bool, bool) {
        (self.options.check_bounds, self.options.fastmath, self.options.contract)
    }

    fn __get__<'py>(
        this: Bound<'py, Self>,
        instance: Bound<'py, PyAny>,
        _owner: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if instance.is_none() {
            return Ok(this.into_any());
        }
        let py = this.py();
        let bound = BoundWorkunit { workunit: this.unbind(), receiver: instance.unbind() };
        Ok(Bound::new(py, bound)?.into_any())
    }

    fn __getitem__(this: Bound<'_, Self>, policy: Py<PyAny>) -> ShortLaunch {
        ShortLaunch { workunit: this.into_any().unbind(), policy }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}

/// A workunit of a functor, with its instance. It behaves as a bound method does.
#[pyclass(frozen, mapping, module = "granum._native")]
pub struct BoundWorkunit {
    #[pyo3(get, name = "__func__")]
    pub workunit: Py<Workunit>,
    #[pyo3(get, name = "__self__")]
    pub receiver: Py<PyAny>,
}

#[pymethods]
impl BoundWorkunit {
    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        let mut all = vec![self.receiver.bind(py).clone()];
        all.extend(arguments);
        self.workunit.get().function.bind(py).call(PyTuple::new(py, all)?, keywords)
    }

    fn __getattr__<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        self.workunit.bind(name.py()).getattr(name)
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.workunit.is(&other.workunit) && self.receiver.is(&other.receiver)
    }

    fn __hash__(&self) -> usize {
        self.workunit.as_ptr().addr() ^ self.receiver.as_ptr().addr()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let name = self.workunit.getattr(py, intern!(py, "__name__"))?;
        (py.import("builtins")?.getattr("getattr")?, (&self.receiver, name)).into_pyobject(py)
    }

    fn __getitem__(this: Bound<'_, Self>, policy: Py<PyAny>) -> ShortLaunch {
        ShortLaunch { workunit: this.into_any().unbind(), policy }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.workunit)?;
        visit.call(&self.receiver)
    }
}

/// A workunit with a policy: `kernel[policy]`. Calling it with the kernel's arguments launches it.
// Its methods are in `dispatch`, since they launch.
#[pyclass(frozen, module = "granum._native")]
pub struct ShortLaunch {
    pub workunit: Py<PyAny>,
    pub policy: Py<PyAny>,
}
