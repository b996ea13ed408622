//! Reads Torch's tensors at each launch, without running Python.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyTuple};

use super::array::GpuArray;
use super::dlpack::{self, Exchange};
use crate::objects::helper;

/// Makes a [`GpuArray`] of a tensor, through DLPack's exchange functions.
#[pyclass(frozen, module = "granum._native")]
pub struct TensorReader {
    /// The address of the functions, which last as long as Torch is loaded.
    exchange: usize,
    /// Takes the tensors that these cannot describe, or that are not on a GPU.
    otherwise: Py<PyAny>,
}

#[pymethods]
impl TensorReader {
    #[new]
    fn new(exchange: Bound<'_, PyCapsule>, otherwise: Py<PyAny>) -> PyResult<Self> {
        let exchange = exchange.pointer_checked(Some(c"dlpack_exchange_api"))?;
        Ok(Self { exchange: exchange.as_ptr().expose_provenance(), otherwise })
    }

    fn __call__<'py>(&self, tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.read(tensor)
    }
}

impl TensorReader {
    pub fn read<'py>(&self, tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = tensor.py();
        let is_pending = |sign| tensor.call_method0(sign)?.is_truthy();
        // Torch negates and conjugates lazily, and DLPack would describe the memory without that.
        if let Some(array) = self.describe(tensor)
            && !is_pending(intern!(py, "is_neg"))?
            && !(array.kind.element().starts_with("complex") && is_pending(intern!(py, "is_conj"))?)
        {
            return Ok(Bound::new(py, array)?.into_any());
        }
        self.otherwise.bind(py).call1((tensor,))
    }

    fn describe(&self, object: &Bound<'_, PyAny>) -> Option<GpuArray> {
        let (mut tensor, mut stream) = (MaybeUninit::<dlpack::Tensor>::uninit(), null_mut());
        // SAFETY: the capsule's name vouches for the structure, whose version is checked. The
        // object is of the class that offered it, and stays unchanged while no Python runs.
        unsafe {
            let exchange = &*(self.exchange as *const Exchange);
            let (describe, current_stream) = (exchange.version[0] == 1)
                .then(|| exchange.describe.zip(exchange.current_stream))??;
            if describe(object.as_ptr().cast(), tensor.as_mut_ptr()) == 0
                && let tensor = tensor.assume_init_ref()
                && tensor.device_type == dlpack::CUDA
                && current_stream(tensor.device_type, tensor.device_id, &mut stream) == 0
            {
                return GpuArray::of_tensor(object.clone().unbind(), tensor, stream.addr(), false);
            }
        }
        // The fallback gives a better error.
        PyErr::take(object.py());
        None
    }
}

/// The tensors on a GPU that a launch writes. Autograd must hear of them, as in `before_stores`.
#[derive(Default)]
pub struct Writes<'py>(Vec<Bound<'py, PyAny>>);

impl<'py> Writes<'py> {
    /// Gives false for a tensor that is part of a gradient's graph, which needs more care.
    pub fn add(&mut self, tensor: &Bound<'py, PyAny>) -> PyResult<bool> {
        let is_plain = tensor.getattr(intern!(tensor.py(), "grad_fn"))?.is_none();
        self.0.extend(is_plain.then(|| tensor.clone()));
        Ok(is_plain)
    }

    pub fn announce(self, py: Python<'py>) -> PyResult<()> {
        static ANNOUNCE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if !self.0.is_empty() {
            let find = || {
                helper(py, "_interop._gpu_arrays", "version_counter")?.call0().map(Bound::unbind)
            };
            ANNOUNCE.get_or_try_init(py, find)?.call1(py, (PyTuple::new(py, self.0)?,))?;
        }
        Ok(())
    }
}
