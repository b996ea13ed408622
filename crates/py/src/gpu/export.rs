//! A view's memory on a GPU, offered to other libraries.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use granum_runtime::{Array, Export};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use super::dlpack::{self, DataType, Managed, Tensor, Versioned};

/// The memory stays on the GPU while this lives, or any capsule made from it.
#[pyclass(frozen, module = "granum._native")]
pub struct SharedMemory {
    export: Arc<Export>,
    layout: Array,
}

/// One allocation for a capsule's tensor and all that it points to. `header` comes first.
#[repr(C)]
struct ManagedTensor<Header> {
    header: Header,
    axes: Vec<i64>,
    export: Arc<Export>,
}

impl SharedMemory {
    /// `layout` has addresses on the GPU.
    pub fn new(export: Arc<Export>, layout: Array) -> Self {
        Self { export, layout }
    }

    /// # Safety
    /// `name` is DLPack's for a capsule of `Header`, whose deleter is [`delete`].
    unsafe fn wrap<'py, Header>(
        &self,
        py: Python<'py>,
        element: DataType,
        name: &'static CStr,
        header: impl FnOnce(Tensor) -> Header,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Array { address, extents, strides, gpu, .. } = &self.layout;
        let strides = strides.iter().map(|stride| stride / element.bytes() as i64);
        let axes: Vec<_> = extents.iter().copied().chain(strides).collect();
        let header = header(Tensor {
            data: *address as *mut c_void,
            device_type: dlpack::CUDA,
            device_id: gpu.unwrap_or_default() as i32,
            rank: extents.len() as i32,
            element,
            shape: axes.as_ptr(),
            strides: axes[extents.len()..].as_ptr(),
            byte_offset: 0,
        });
        let managed =
            Box::into_raw(Box::new(ManagedTensor { header, axes, export: self.export.clone() }));
        // SAFETY: the name is static, and the capsule or its consumer frees the tensor.
        unsafe {
            let capsule =
                ffi::PyCapsule_New(managed.cast(), name.as_ptr(), Some(discard::<Header>));
            Bound::from_owned_ptr_or_err(py, capsule)
        }
    }
}

unsafe extern "C" fn delete<Header>(header: *mut Header) {
    // SAFETY: DLPack calls this once, with the header that starts a `ManagedTensor`.
    drop(unsafe { Box::from_raw(header.cast::<ManagedTensor<Header>>()) });
}

/// A consumer renames the capsule, and from then on owns the tensor.
unsafe extern "C" fn discard<Header>(capsule: *mut ffi::PyObject) {
    for name in [dlpack::CAPSULE, dlpack::VERSIONED_CAPSULE] {
        // SAFETY: the capsule is live, and under its first name still holds the tensor.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0 {
                delete::<Header>(ffi::PyCapsule_GetPointer(capsule, name.as_ptr()).cast());
            }
        }
    }
}

#[pymethods]
impl SharedMemory {
    #[getter]
    fn address(&self) -> usize {
        self.layout.address
    }

    /// What `__dlpack__` gives. `element` is NumPy's name for the type.
    fn capsule<'py>(
        &self,
        py: Python<'py>,
        element: &str,
        is_versioned: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let unknown = || PyBufferError::new_err(format!("DLPack has no {element}"));
        let (element, manager) =
            (DataType::named(element).ok_or_else(unknown)?, std::ptr::null_mut());
        let flags = if self.layout.is_read_only { dlpack::READ_ONLY } else { 0 };
        // SAFETY: each name goes with its structure.
        unsafe {
            match is_versioned {
                true => self.wrap(py, element, dlpack::VERSIONED_CAPSULE, |tensor| Versioned {
                    version: [1, 0],
                    manager,
                    deleter: Some(delete),
                    flags,
                    tensor,
                }),
                false => self.wrap(py, element, dlpack::CAPSULE, |tensor| Managed {
                    tensor,
                    manager,
                    deleter: Some(delete),
                }),
            }
        }
    }
}
