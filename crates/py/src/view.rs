//! The base class of views: what must be fast, or cannot be written in Python.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use granum_front::RealType;
use granum_runtime::{Access, Array};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyString, PyTuple};
use pyo3::{ffi, intern};

use crate::memory::Window;
use crate::objects::{has_type, helper, objects};

#[pyclass(frozen, subclass, module = "granum._native")]
#[derive(Default)]
pub struct ViewBase {
    /// Resizing replaces it.
    window: Mutex<Option<Py<Window>>>,
    /// The array expression whose `window()` gives the window, when that is first needed.
    deferred: Mutex<Option<Py<PyAny>>>,
    is_atomic: AtomicBool,
    /// A kernel's failure that came up while exporting a buffer. NumPy ignores such errors and
    /// tries `__array__`, which must then raise it.
    export_error: Mutex<Option<PyErr>>,
}

/// A view as a launch takes it.
pub struct Argument {
    pub array: Array,
    /// `None` if kernels have no such type.
    pub element: Option<RealType>,
    pub is_atomic: bool,
    /// Keeps the memory alive.
    pub owner: Py<PyAny>,
}

impl ViewBase {
    #[cold]
    fn evaluate<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Window>> {
        let missing = || PyTypeError::new_err("this view's constructor never called View.__init__");
        let deferred = self.deferred(py).ok_or_else(missing)?;
        let evaluated = deferred.call_method0(intern!(py, "window"))?.cast_into::<Window>()?;
        let mut window = self.window.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(window.get_or_insert_with(|| evaluated.clone().unbind()).bind(py).clone())
    }

    /// The real or imaginary parts of complex elements, wherever those are.
    fn part(&self, name: &Bound<PyString>) -> PyResult<Self> {
        let py = name.py();
        let window = self.window(py)?;
        let part = window.get().rearranged(window.get().array.bind(py).getattr(name)?)?;
        Ok(Self {
            window: Mutex::new(Some(Py::new(py, part)?)),
            is_atomic: self.is_atomic.load(Relaxed).into(),
            ..Self::default()
        })
    }

    /// To be called before a kernel writes the view.
    pub fn settle(&self, py: Python) -> PyResult<()> {
        self.window(py)?.get().settle(py)
    }

    /// Moves no data and runs no Python, unless the view is deferred.
    pub fn argument(&self, py: Python) -> PyResult<Argument> {
        let window = self.window(py)?;
        Ok(Argument {
            array: window.get().argument(py),
            element: window.get().element,
            is_atomic: self.is_atomic.load(Relaxed),
            owner: window.into_any().unbind(),
        })
    }
}

#[pymethods]
impl ViewBase {
    /// Subclasses have constructors of any signature.
    #[new]
    #[pyo3(signature = (*_positional, **_keywords), text_signature = "(*args, **kwargs)")]
    fn new(_positional: &Bound<PyTuple>, _keywords: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    #[getter(_window)]
    fn window<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Window>> {
        let window = self.window.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(window) = &*window {
            return Ok(window.bind(py).clone());
        }
        drop(window);
        self.evaluate(py)
    }

    #[setter(_window)]
    fn set_window(&self, window: Py<Window>) {
        // Freeing the old one can run any code, so it outlives the lock.
        let _old = self.window.lock().unwrap_or_else(PoisonError::into_inner).replace(window);
        self.set_deferred(None);
    }

    #[getter(_deferred)]
    fn deferred<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        let deferred = self.deferred.lock().unwrap_or_else(PoisonError::into_inner);
        deferred.as_ref().map(|deferred| deferred.bind(py).clone())
    }

    #[setter(_deferred)]
    fn set_deferred(&self, deferred: Option<Py<PyAny>>) {
        let slot = &self.deferred;
        let _old =
            std::mem::replace(&mut *slot.lock().unwrap_or_else(PoisonError::into_inner), deferred);
    }

    #[getter(_real)]
    fn real(&self, py: Python) -> PyResult<Self> {
        self.part(intern!(py, "real"))
    }

    #[getter(_imag)]
    fn imag(&self, py: Python) -> PyResult<Self> {
        self.part(intern!(py, "imag"))
    }

    #[setter(_is_atomic)]
    fn set_is_atomic(&self, is_atomic: bool) {
        self.is_atomic.store(is_atomic, Relaxed);
    }

    fn __getitem__<'py>(
        this: &Bound<'py, Self>,
        key: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let Some(indices) = count_integers(key) else {
            return this.call_method1(intern!(py, "_select"), (key,));
        };
        let window = this.get().window(py)?;
        let window = window.get();
        let is_element = indices >= window.rank();
        window.prepare(py, if is_element { Access::Read } else { Access::Write })?;
        let found = window.array.bind(py).get_item(key)?;
        if is_element { Ok(found) } else { window.protect(found) }
    }

    fn __setitem__(&self, key: &Bound<PyAny>, value: &Bound<PyAny>) -> PyResult<()> {
        if has_length(value) && !has_type(value, &objects(key.py())?.ndarray) {
            helper(key.py(), "_interop._obstacles", "refuse")?.call1((value,))?;
        }
        let window = self.window(key.py())?;
        window.get().prepare(key.py(), Access::Write)?;
        window.get().array.bind(key.py()).set_item(key, value)?;
        window.get().publish(key.py())
    }

    fn _raise_export_error(&self) -> PyResult<()> {
        self.export_error.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }

    /// The buffer belongs to an alias, so the view counts as borrowed until it is released.
    unsafe fn __getbuffer__(
        this: Bound<Self>,
        buffer: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let py = this.py();
        let alias = this.get().window(py)?.get().alias(py);
        let error = alias.as_ref().err().map(|error| error.clone_ref(py));
        let slot = &this.get().export_error;
        let _old =
            std::mem::replace(&mut *slot.lock().unwrap_or_else(PoisonError::into_inner), error);
        // SAFETY: `buffer` is the caller's, to be filled in.
        match unsafe { ffi::PyObject_GetBuffer(alias?.as_ptr(), buffer, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// How many indices the key has, if all are integers.
#[inline]
fn count_integers(key: &Bound<PyAny>) -> Option<usize> {
    if is_integer(key) {
        return Some(1);
    }
    let parts = key.cast_exact::<PyTuple>().ok()?;
    parts.iter_borrowed().all(|part| is_integer(&part)).then(|| parts.len())
}

#[inline]
fn has_slot(object: &Bound<PyAny>, slot: c_int) -> bool {
    // SAFETY: the type is that of a live object. (pyo3's `PyIndex_Check` does not link in abi3.)
    unsafe { !ffi::PyType_GetSlot(object.get_type_ptr(), slot).is_null() }
}

#[inline]
fn has_length(object: &Bound<PyAny>) -> bool {
    has_slot(object, ffi::Py_mp_length)
}

#[inline]
fn is_integer(key: &Bound<PyAny>) -> bool {
    // Arrays have `__index__` too.
    let is_index = || has_slot(key, ffi::Py_nb_index) && !has_length(key);
    key.is_exact_instance_of::<PyInt>() || is_index() && !key.is_exact_instance_of::<PyBool>()
}
