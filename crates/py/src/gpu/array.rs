//! Another library's array on a GPU, as a launch takes it.

use std::slice;

use granum_runtime::{Array, driver};
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use smallvec::SmallVec;

use super::dlpack::{self, DataType, Tensor};

/// CUDA's handle for the default stream. Libraries also write it as 0.
pub const DEFAULT_STREAM: usize = 1;

#[pyclass(frozen, module = "granum._native")]
pub struct GpuArray {
    pub layout: Array,
    pub kind: GpuKind,
    /// The stream on which its library is working.
    pub stream: usize,
    /// Keeps the memory allocated.
    pub owner: Py<PyAny>,
}

/// All that a translation knows of a [`GpuArray`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct GpuKind {
    element: DataType,
    pub rank: usize,
    pub ordinal: u32,
}

impl GpuKind {
    /// NumPy's name for the type of the elements.
    pub fn element(self) -> &'static str {
        self.element.name().unwrap_or_default()
    }
}

impl GpuArray {
    /// `None` if kernels have no such elements, or the CUDA back end does not serve that GPU.
    fn new(
        owner: Py<PyAny>,
        mut layout: Array,
        element: DataType,
        ordinal: u32,
        stream: usize,
    ) -> Option<Self> {
        element.name().and(driver::cuda(ordinal))?;
        (layout.element_bytes, layout.gpu) = (element.bytes(), Some(ordinal));
        if layout.strides.len() != layout.extents.len() {
            layout.strides = layout.extents.clone();
            layout.strides.iter_mut().rfold(element.bytes() as i64, |size, extent| {
                size * std::mem::replace(extent, size)
            });
        }
        let kind = GpuKind { element, rank: layout.extents.len(), ordinal };
        Some(Self { layout, kind, stream: stream.max(DEFAULT_STREAM), owner })
    }

    /// # Safety
    /// The tensor's shape and strides have an entry for each axis.
    pub(super) unsafe fn of_tensor(
        owner: Py<PyAny>,
        tensor: &Tensor,
        stream: usize,
        is_read_only: bool,
    ) -> Option<Self> {
        if !matches!(tensor.device_type, dlpack::CUDA | dlpack::CUDA_MANAGED) {
            return None;
        }
        let axes = |values: *const i64| match values.is_null() {
            true => &[][..],
            // SAFETY: as required above.
            false => unsafe { slice::from_raw_parts(values, tensor.rank as usize) },
        };
        let layout = Array {
            address: tensor.data.addr() + tensor.byte_offset as usize,
            extents: SmallVec::from_slice(axes(tensor.shape)),
            strides: axes(tensor.strides)
                .iter()
                .map(|it| it * tensor.element.bytes() as i64)
                .collect(),
            is_read_only,
            ..Array::default()
        };
        Self::new(owner, layout, tensor.element, tensor.device_id.try_into().ok()?, stream)
    }

    /// The real or the imaginary parts of complex elements.
    fn part(&self, py: Python<'_>, position: usize) -> PyResult<Self> {
        let name = match self.kind.element() {
            "complex64" => "float32",
            "complex128" => "float64",
            _ => "",
        };
        let element =
            DataType::named(name).ok_or_else(|| PyAttributeError::new_err("not complex"))?;
        let address = self.layout.address + position * element.bytes();
        Ok(Self {
            layout: Array { address, element_bytes: element.bytes(), ..self.layout.clone() },
            kind: GpuKind { element, ..self.kind },
            stream: self.stream,
            owner: self.owner.clone_ref(py),
        })
    }
}

#[pymethods]
impl GpuArray {
    /// Describes memory that `owner` keeps: its address and whether it is read-only, and its shape
    /// and strides in bytes. No strides mean C's order, and with no device the driver is asked.
    /// `None` if kernels cannot use it in place.
    #[staticmethod]
    fn at(
        owner: Py<PyAny>,
        data: (usize, bool),
        layout: (Vec<i64>, Option<Vec<i64>>),
        element: &str,
        device: Option<u32>,
        stream: usize,
    ) -> Option<Self> {
        let ((address, is_read_only), (shape, strides)) = (data, layout);
        let ordinal =
            device.or_else(|| if address == 0 { Some(0) } else { driver::gpu_holding(address) })?;
        let (extents, strides) = (shape.into(), strides.unwrap_or_default().into());
        let layout = Array { address, extents, strides, is_read_only, ..Array::default() };
        Self::new(owner, layout, DataType::named(element)?, ordinal, stream)
    }

    /// As `at`, for what `__dlpack__` gave. The capsule stays the owner.
    #[staticmethod]
    fn of_capsule(
        capsule: Bound<'_, PyCapsule>,
        stream: usize,
        is_read_only: bool,
    ) -> PyResult<Option<Self>> {
        let owner = capsule.clone().into_any().unbind();
        // SAFETY: DLPack fixes the structure that goes with each name.
        unsafe {
            let Ok(versioned) = capsule.pointer_checked(Some(dlpack::VERSIONED_CAPSULE)) else {
                let managed =
                    capsule.pointer_checked(Some(dlpack::CAPSULE))?.cast::<dlpack::Managed>();
                return Ok(Self::of_tensor(owner, &managed.as_ref().tensor, stream, is_read_only));
            };
            let versioned = versioned.cast::<dlpack::Versioned>().as_ref();
            let is_read_only = is_read_only || versioned.flags & dlpack::READ_ONLY != 0;
            Ok((versioned.version[0] == 1)
                .then(|| Self::of_tensor(owner, &versioned.tensor, stream, is_read_only))
                .flatten())
        }
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.layout.extents)
    }

    #[getter]
    fn real(&self, py: Python<'_>) -> PyResult<Self> {
        self.part(py, 0)
    }

    #[getter]
    fn imag(&self, py: Python<'_>) -> PyResult<Self> {
        self.part(py, 1)
    }
}
