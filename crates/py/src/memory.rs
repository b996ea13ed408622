//! The memory behind views: NumPy's on the host, with perhaps a copy on a device.
//!
//! NumPy points every array derived from another at the one that owns the memory. So the owner's
//! reference count tells whether anything but windows can reach it, and only if nothing can may
//! the data stay on a device.

use std::mem::MaybeUninit;
use std::slice;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use granum_front::RealType;
use granum_runtime::{Access, Array, Device, Export, Storage};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::{ffi, intern};

use crate::devices;
use crate::gpu::SharedMemory;
use crate::host::blocking;
use crate::objects::helper;

struct Memory {
    storage: Arc<Storage>,
    /// The array that owns the memory, if NumPy allocated it.
    owner: Option<Py<PyAny>>,
    /// Each window holds one reference to the owner.
    windows: AtomicIsize,
    /// Whether an array expression that is not evaluated yet may read the memory.
    is_watched: AtomicBool,
    /// The size of the owner, if it is a block of bytes that may be used again.
    spare_bytes: Option<usize>,
    /// Shares the GPU's copy for as long as the memory lives.
    lasting_export: OnceLock<Arc<Export>>,
    /// The lasting exports of the memories that a resized view had before this one.
    inherited_exports: OnceLock<Vec<Arc<Export>>>,
}

impl Memory {
    fn new(
        storage: Arc<Storage>,
        owner: Option<Py<PyAny>>,
        spare_bytes: Option<usize>,
    ) -> Arc<Self> {
        let (windows, is_watched, lasting_export, inherited_exports) = Default::default();
        Arc::new(Self {
            storage,
            owner,
            windows,
            is_watched,
            spare_bytes,
            lasting_export,
            inherited_exports,
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some((bytes, owner)) = self.spare_bytes.zip(self.owner.take())
            // SAFETY: the object is live, and windows are only dropped by attached threads.
            && unsafe { ffi::Py_REFCNT(owner.as_ptr()) } == 1
        {
            crate::spares::keep(bytes, owner);
        }
    }
}

/// Some of the elements of a memory, as an array.
#[pyclass(frozen, module = "granum._native")]
pub struct Window {
    /// Never handed out. Its elements may be stale.
    pub array: Py<PyAny>,
    /// `None` if kernels have no such type.
    pub element: Option<RealType>,
    layout: Array,
    memory: Arc<Memory>,
}

impl Window {
    fn over(
        memory: Arc<Memory>,
        array: Bound<PyAny>,
        layout: Array,
        element: Option<RealType>,
    ) -> Self {
        memory.windows.fetch_add(1, Relaxed);
        Self { array: array.unbind(), element, layout, memory }
    }

    /// A window on `array`, a fresh NumPy view of this one's.
    pub fn rearranged(&self, array: Bound<PyAny>) -> PyResult<Self> {
        let py = array.py();
        let layout = layout_of(&array)?;
        if !self.layout.surrounds(&layout) {
            return Err(PyValueError::new_err("the elements cannot be arranged so without a copy"));
        }
        let dtype = array.getattr(intern!(py, "dtype"))?;
        let element = match dtype.is(self.dtype(py)?) {
            true => self.element,
            false => {
                let kind = match dtype.getattr(intern!(py, "kind"))?.extract()? {
                    'u' => "uint",
                    'i' => "int",
                    'f' => "float",
                    _ => {
                        return Err(PyValueError::new_err("a window can only become real numbers"));
                    }
                };
                RealType::from_name(&format!("{kind}{}", 8 * layout.element_bytes))
            }
        };
        Ok(Self::over(self.memory.clone(), array, layout, element))
    }

    /// A window on all of `bytes`, an array that nothing else refers to. `storage` tracks its memory.
    pub fn adopt(bytes: Bound<PyAny>, storage: Option<Arc<Storage>>) -> PyResult<Self> {
        let (array, layout) = (bytes.get_item(bytes.py().Ellipsis())?, layout_of(&bytes)?);
        let storage = storage.unwrap_or_else(|| Arc::new(Storage::new(layout.span(), false)));
        Ok(Self::over(Memory::new(storage, Some(bytes.unbind()), None), array, layout, None))
    }

    /// A window on `array`, a fresh NumPy view of this one's memory with any type.
    pub fn retyped(&self, array: Bound<PyAny>, element: Option<RealType>) -> PyResult<Self> {
        let layout = layout_of(&array)?;
        Ok(Self::over(self.memory.clone(), array, layout, element))
    }

    pub fn rank(&self) -> usize {
        self.layout.extents.len()
    }

    /// Evaluates the expressions that read this memory. It must precede every write.
    #[inline]
    pub fn settle(&self, py: Python) -> PyResult<()> {
        if self.memory.is_watched.load(Relaxed) { self.settle_readers(py) } else { Ok(()) }
    }

    #[cold]
    fn settle_readers(&self, py: Python) -> PyResult<()> {
        if helper(py, "array_api._graph", "settle")?.call1((self.memory(),))?.is_truthy()? {
            self.memory.is_watched.store(false, Relaxed);
        }
        Ok(())
    }

    /// Brings the host's copy up to date, which may wait for a device.
    #[inline]
    pub fn prepare(&self, py: Python, access: Access) -> PyResult<()> {
        if access != Access::Read {
            self.settle(py)?;
        }
        let storage = &self.memory.storage;
        if storage.try_access(access) {
            return Ok(());
        }
        // SAFETY: `self.array` keeps the memory alive.
        blocking(py, |host| unsafe { storage.access(access, host) })
    }

    /// The window as a launch takes it.
    pub fn argument(&self, py: Python) -> Array {
        let Memory { storage, owner, windows, .. } = &*self.memory;
        // SAFETY: the object is live, and the thread attached.
        let references = |owner: &Py<PyAny>| unsafe { ffi::Py_REFCNT(owner.bind(py).as_ptr()) };
        let is_private = |owner| references(owner) == 1 + windows.load(Relaxed);
        Array {
            storage: Some(storage.clone()),
            is_exclusive: owner.as_ref().is_some_and(is_private) && !storage.is_exported(),
            ..self.layout.clone()
        }
    }

    /// Follows a write to `self.array`, so that a library that shares the GPU's copy sees it.
    #[inline]
    pub fn publish(&self, py: Python) -> PyResult<()> {
        let storage = &self.memory.storage;
        if storage.is_exported() {
            // SAFETY: `self.array` keeps the memory alive.
            blocking(py, |host| unsafe { storage.publish(host) })
        } else {
            Ok(())
        }
    }

    /// Makes a new array over the memory read-only, if writes to it would never reach the GPU.
    pub fn protect<'py>(&self, array: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if self.memory.storage.is_exported() {
            array.call_method1("setflags", (false,))?;
        }
        Ok(array)
    }

    /// The GPU on which the memory could be shared.
    fn sharing_device(&self, py: Python) -> PyResult<Option<&'static Device>> {
        let array = self.argument(py);
        match array.on_gpu().and_then(|there| there.gpu) {
            Some(ordinal) => devices::by_ordinal(py, ordinal),
            None if array.is_exclusive && !array.extents.contains(&0) => devices::cuda(py),
            None => Ok(None),
        }
    }

    fn share<'py>(&self, py: Python<'py>, access: Access) -> PyResult<Bound<'py, PyAny>> {
        if access != Access::Read {
            // While the memory is still private, and so may be on a device.
            self.settle(py)?;
        }
        // Made first, so that a launch on another thread finds the memory borrowed.
        let shared = self.array.bind(py).get_item(py.Ellipsis())?;
        self.prepare(py, access)?;
        Ok(shared)
    }
}

#[pymethods]
impl Window {
    /// Takes over `array`, a fresh NumPy view that the caller must not keep.
    #[new]
    #[pyo3(signature = (array, element, is_zero, spare_bytes=None))]
    fn new(
        array: Bound<PyAny>,
        element: &str,
        is_zero: bool,
        spare_bytes: Option<usize>,
    ) -> PyResult<Self> {
        let py = array.py();
        let layout = layout_of(&array)?;
        let base = array.getattr(intern!(py, "base"))?;
        let is_owner = base.get_type().is(array.get_type())
            && base.getattr(intern!(py, "flags"))?.getattr(intern!(py, "owndata"))?.is_truthy()?;
        let storage = Arc::new(Storage::new(layout.span(), is_zero));
        let memory = Memory::new(storage, is_owner.then(|| base.unbind()), spare_bytes);
        Ok(Self::over(memory, array, layout, RealType::from_name(element)))
    }

    /// The part that a key of integers, slices and an ellipsis picks. Moves no data.
    fn select(&self, key: &Bound<PyAny>) -> PyResult<Self> {
        let array = self.array.bind(key.py()).get_item(key)?;
        let layout = layout_of(&array)?;
        Ok(Self::over(self.memory.clone(), array, layout, self.element))
    }

    /// What `rearrange` makes of the array, which must be a view of the same memory. Moves no data.
    fn derive(&self, rearrange: &Bound<PyAny>) -> PyResult<Self> {
        let py = rearrange.py();
        let own = self.array.bind(py);
        // Each window needs an array of its own, and `rearrange` may return its argument.
        self.rearranged(rearrange.call1((own.get_item(py.Ellipsis())?,))?)
    }

    /// Has `settle` called before the next write and returns true, unless outside code can write.
    fn watch(&self, py: Python) -> bool {
        let is_private = self.argument(py).is_exclusive;
        self.memory.is_watched.fetch_or(is_private, Relaxed);
        is_private
    }

    /// An up-to-date array over the same memory, for any use.
    pub fn alias<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.protect(self.share(py, Access::Write)?)
    }

    /// As `alias`, but never to be written through, so that a device's copy stays good.
    fn peek<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.share(py, Access::Read)
    }

    /// Sets every element on the host, as NumPy's assignment would.
    fn overwrite(&self, py: Python, values: &Bound<PyAny>) -> PyResult<()> {
        let is_all = !self.layout.is_read_only && self.layout.covers(&self.memory.storage);
        let blank = self.share(py, if is_all { Access::Overwrite } else { Access::Write })?;
        blank.set_item(py.Ellipsis(), values)?;
        self.publish(py)
    }

    /// CUDA's number for the GPU that `export` would use, if it would succeed.
    fn gpu_for_export(&self, py: Python) -> PyResult<Option<u32>> {
        Ok(self.sharing_device(py)?.and_then(Device::ordinal))
    }

    /// Puts the memory on a GPU for another library, unless a NumPy array shares it.
    #[pyo3(signature = (for_good=false))]
    fn export(&self, py: Python, for_good: bool) -> PyResult<Option<SharedMemory>> {
        self.settle(py)?;
        let (Some(device), array) = (self.sharing_device(py)?, self.argument(py)) else {
            return Ok(None);
        };
        // SAFETY: `self.array` keeps the memory alive.
        let export = blocking(py, |host| unsafe { device.export(&array, host) })?.map(Arc::new);
        let Some((export, there)) = export.zip(array.on_gpu()) else { return Ok(None) };
        if for_good {
            _ = self.memory.lasting_export.set(export.clone());
        }
        Ok(Some(SharedMemory::new(export, there)))
    }

    /// Takes the place of `old` in a view. A library that shares the old memory holds only the view.
    fn inherit_exports(&self, old: &Self) {
        let Memory { lasting_export, inherited_exports, .. } = &*old.memory;
        let all = inherited_exports.get().into_iter().flatten().chain(lasting_export.get());
        _ = self.memory.inherited_exports.set(all.cloned().collect());
    }

    /// Sets all elements to these bytes and returns true, if a device can do it where they are.
    fn fill_on_device(&self, py: Python, element: &[u8]) -> PyResult<bool> {
        self.settle(py)?;
        let array = self.argument(py);
        blocking(py, |host| array.fill_on_device(element, host))
    }

    /// Copies a window of the same shape and type and returns true, if a device has both.
    fn copy_on_device(&self, py: Python, source: &Self) -> PyResult<bool> {
        self.settle(py)?;
        let (array, source) = (self.argument(py), source.argument(py));
        blocking(py, |host| array.copy_on_device(&source, host))
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.array.bind(py).getattr(intern!(py, "shape"))
    }

    /// In bytes.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.array.bind(py).getattr(intern!(py, "strides"))
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.array.bind(py).getattr(intern!(py, "dtype"))
    }

    #[getter]
    fn address(&self) -> usize {
        self.layout.address
    }

    #[getter]
    fn is_read_only(&self) -> bool {
        self.layout.is_read_only
    }

    /// Whether a device has the current contents.
    #[getter]
    fn is_on_device(&self) -> bool {
        self.memory.storage.is_on_device()
    }

    /// A number that the windows of one memory have in common.
    #[getter]
    fn memory(&self) -> usize {
        Arc::as_ptr(&self.memory).addr()
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.memory.windows.fetch_sub(1, Relaxed);
    }
}

fn layout_of(array: &Bound<PyAny>) -> PyResult<Array> {
    let mut buffer = MaybeUninit::<ffi::Py_buffer>::uninit();
    // SAFETY: a successful request fills in the buffer, with `ndim` extents and strides.
    unsafe {
        if ffi::PyObject_GetBuffer(array.as_ptr(), buffer.as_mut_ptr(), ffi::PyBUF_STRIDES) != 0 {
            return Err(PyErr::fetch(array.py()));
        }
        let buffer = buffer.assume_init_mut();
        let per_axis = |values: *mut isize| match buffer.ndim as usize {
            0 => Default::default(),
            rank => slice::from_raw_parts(values, rank).iter().map(|&value| value as i64).collect(),
        };
        let layout = Array {
            address: buffer.buf as usize,
            element_bytes: buffer.itemsize as usize,
            extents: per_axis(buffer.shape),
            strides: per_axis(buffer.strides),
            is_read_only: buffer.readonly != 0,
            ..Array::default()
        };
        ffi::PyBuffer_Release(buffer);
        Ok(layout)
    }
}
