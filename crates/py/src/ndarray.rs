//! Reads a NumPy array's header directly, which costs a tenth of the buffer protocol, and makes
//! arrays through NumPy's C interface.

use std::ffi::c_int;

use granum_runtime::Array;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::objects::objects;
use crate::objects::{Objects, derives_from};
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;
use smallvec::SmallVec;

/// The start of `PyArrayObject_fields`, which is part of NumPy's stable ABI.
#[repr(C)]
struct Header {
    object: ffi::PyObject,
    data: *mut u8,
    rank: c_int,
    extents: *const isize,
    strides: *const isize,
    base: *mut ffi::PyObject,
    dtype: *mut ffi::PyObject,
    flags: c_int,
}

const C_CONTIGUOUS: c_int = 0x1;
const WRITEABLE: c_int = 0x400;

pub struct Ndarray<'a, 'py>(&'a Bound<'py, PyAny>);

impl<'a, 'py> Ndarray<'a, 'py> {
    pub fn new(object: &'a Bound<'py, PyAny>, objects: &Objects) -> Option<Self> {
        derives_from(object, &objects.ndarray).then_some(Self(object))
    }

    fn header(&self) -> &Header {
        // SAFETY: `new` checked the type, and no Python runs while a caller reads the fields.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub fn is_row_major(&self) -> bool {
        self.header().flags & C_CONTIGUOUS != 0
    }

    pub fn rank(&self) -> usize {
        self.header().rank as usize
    }

    pub fn dtype(&self) -> Bound<'py, PyAny> {
        // SAFETY: an array always holds a reference to its dtype.
        unsafe { Bound::from_borrowed_ptr(self.0.py(), self.header().dtype) }
    }

    #[inline]
    pub fn memory(&self, element_bytes: usize) -> Array {
        let header = self.header();
        let axes = |values: *const isize| {
            let mut all = smallvec::SmallVec::new();
            // SAFETY: the extents and the strides have one entry per axis.
            (0..self.rank()).for_each(|axis| all.push(unsafe { *values.add(axis) } as i64));
            all
        };
        Array {
            address: header.data.expose_provenance(),
            element_bytes,
            extents: axes(header.extents),
            strides: axes(header.strides),
            is_read_only: header.flags & WRITEABLE == 0,
            ..Array::default()
        }
    }
}

/// The entries of NumPy's table of C functions that granum uses. Their positions are part of its ABI.
struct Api {
    new_from_descr: unsafe extern "C" fn(
        *mut ffi::PyTypeObject,
        *mut ffi::PyObject,
        c_int,
        *const isize,
        *const isize,
        *mut u8,
        c_int,
        *mut ffi::PyObject,
    ) -> *mut ffi::PyObject,
    set_base_object: unsafe extern "C" fn(*mut ffi::PyObject, *mut ffi::PyObject) -> c_int,
    scalar: unsafe extern "C" fn(
        *const u64,
        *mut ffi::PyObject,
        *mut ffi::PyObject,
    ) -> *mut ffi::PyObject,
}

fn api(py: Python<'_>) -> PyResult<&'static Api> {
    static API: PyOnceLock<Api> = PyOnceLock::new();
    API.get_or_try_init(py, || {
        let capsule = py.import("numpy._core._multiarray_umath")?.getattr("_ARRAY_API")?;
        let table = capsule.cast::<PyCapsule>()?.pointer_checked(None)?.cast::<usize>();
        // SAFETY: NumPy's ABI fixes these positions and signatures, and NumPy is never unloaded.
        Ok(unsafe {
            Api {
                new_from_descr: table.add(94).cast().read(),
                set_base_object: table.add(282).cast().read(),
                scalar: table.add(60).cast().read(),
            }
        })
    })
}

/// A NumPy array over some memory, which holds a reference to `owner`.
///
/// # Safety
/// The memory outlives the array, and `dtype` has the size of the elements.
pub unsafe fn over<'py>(
    dtype: &Bound<'py, PyAny>,
    array: &Array,
    owner: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, api) = (dtype.py(), api(dtype.py())?);
    let [extents, strides] = [&array.extents, &array.strides]
        .map(|all| SmallVec::<[isize; 4]>::from_iter(all.iter().map(|&it| it as isize)));
    let (class, flags) =
        (objects(py)?.ndarray.as_ptr().cast(), if array.is_read_only { 0 } else { WRITEABLE });
    // SAFETY: the first call takes the reference to the dtype, and the second that to the owner.
    unsafe {
        let (dtype, rank, data) =
            (dtype.clone().into_ptr(), extents.len() as c_int, array.address as *mut u8);
        let made = (api.new_from_descr)(
            class,
            dtype,
            rank,
            extents.as_ptr(),
            strides.as_ptr(),
            data,
            flags,
            std::ptr::null_mut(),
        );
        let made = Bound::from_owned_ptr_or_err(py, made)?;
        if owner.is_some_and(|owner| {
            (api.set_base_object)(made.as_ptr(), owner.clone().into_ptr()) != 0
        }) {
            return Err(PyErr::fetch(py));
        }
        Ok(made)
    }
}

/// The NumPy scalar of a real type whose bits start a word.
pub fn scalar<'py>(dtype: &Bound<'py, PyAny>, bits: u64) -> PyResult<Bound<'py, PyAny>> {
    let (py, api) = (dtype.py(), api(dtype.py())?);
    // SAFETY: no such type is longer than a word, and the call copies the bits.
    unsafe {
        Bound::from_owned_ptr_or_err(py, (api.scalar)(&bits, dtype.as_ptr(), std::ptr::null_mut()))
    }
}
