//! The Python objects that the extension compares with or calls, looked up on first use.

use granum_ir::Scalar;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

/// What an `ExecutionSpace` means for a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Cpu,
    Serial,
    Gpu,
    Debug,
}

pub struct Objects {
    pub function_type: Py<PyType>,
    pub method_type: Py<PyType>,
    pub numpy: Py<PyAny>,
    pub ndarray: Py<PyType>,
    /// In the order of `Scalar::ALL`, and then complex64 and complex128.
    pub dtypes: Vec<Py<PyAny>>,
    pub complex_dtypes: [Py<PyAny>; 2],
    pub numpy_scalars: Vec<(Py<PyType>, Scalar)>,
    pub range_policy: Py<PyType>,
    pub box_policy: Py<PyType>,
    pub team_policy: Py<PyType>,
    pub places: Vec<(Py<PyAny>, Place)>,
    /// Its attribute `space` is the default space of the calling thread.
    pub defaults: Py<PyAny>,
    pub default_space: Py<PyAny>,
}

static OBJECTS: PyOnceLock<Objects> = PyOnceLock::new();

pub fn objects(py: Python<'_>) -> PyResult<&'static Objects> {
    OBJECTS.get_or_try_init(py, || {
        let class = |module: &str, name: &str| -> PyResult<Py<PyType>> {
            Ok(py.import(module)?.getattr(name)?.cast_into()?.unbind())
        };
        let mut numpy_scalars = Vec::new();
        let aliases = [("longlong", Scalar::I64), ("ulonglong", Scalar::U64)];
        for (name, ty) in Scalar::ALL.map(|ty| (ty.name(), ty)).into_iter().rev().chain(aliases) {
            numpy_scalars.push((class("numpy", name)?, ty));
        }
        let spaces = py.import("granum._spaces")?;
        let mut places = Vec::new();
        for (name, place) in [
            ("OpenMP", Place::Cpu),
            ("Cuda", Place::Gpu),
            ("Serial", Place::Serial),
            ("Threads", Place::Cpu),
            ("HIP", Place::Gpu),
            ("SYCL", Place::Gpu),
            ("Debug", Place::Debug),
        ] {
            places.push((spaces.getattr("ExecutionSpace")?.getattr(name)?.unbind(), place));
        }
        let numpy = py.import("numpy")?.into_any();
        let dtype = |name: &str| Ok(numpy.call_method1("dtype", (name,))?.unbind());
        Ok(Objects {
            dtypes: Scalar::ALL.iter().map(|ty| dtype(ty.name())).collect::<PyResult<_>>()?,
            complex_dtypes: [dtype("complex64")?, dtype("complex128")?],
            numpy: numpy.clone().unbind(),
            function_type: class("types", "FunctionType")?,
            method_type: class("types", "MethodType")?,
            ndarray: class("numpy", "ndarray")?,
            numpy_scalars,
            range_policy: class("granum._policies", "RangePolicy")?,
            box_policy: class("granum._policies", "MDRangePolicy")?,
            team_policy: class("granum._policies", "TeamPolicy")?,
            places,
            defaults: spaces.getattr("defaults")?.unbind(),
            default_space: spaces.getattr("ExecutionSpace")?.getattr("Default")?.unbind(),
        })
    })
}

/// Whether the object is of this very class, and not of a subclass.
pub fn has_type(object: &Bound<'_, PyAny>, class: &Py<PyType>) -> bool {
    object.get_type_ptr() == class.as_ptr().cast()
}

/// Whether the object is of this class or a subclass. Unlike `isinstance`, it runs no Python.
pub fn derives_from(object: &Bound<'_, PyAny>, class: &Py<PyType>) -> bool {
    // SAFETY: both pointers are live type objects, and the thread is attached.
    unsafe { pyo3::ffi::PyType_IsSubtype(object.get_type_ptr(), class.as_ptr().cast()) != 0 }
}

/// A function of one of the package's private modules. Only slow paths use these.
pub fn helper<'py>(py: Python<'py>, module: &str, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import(format!("granum.{module}"))?.getattr(name)
}
