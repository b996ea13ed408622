//! Reads a NumPy array's header directly, which costs a tenth of the buffer protocol.

use std::ffi::c_int;

use granum_runtime::Array;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::objects::{Objects, derives_from};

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

    pub fn rank(&self) -> usize {
        self.header().rank as usize
    }

    pub fn dtype(&self) -> Bound<'py, PyAny> {
        // SAFETY: an array always holds a reference to its dtype.
        unsafe { Bound::from_borrowed_ptr(self.0.py(), self.header().dtype) }
    }

    pub fn memory(&self, element_bytes: usize) -> Array {
        let header = self.header();
        let axes = |values: *const isize| {
            // SAFETY: the extents and the strides have one entry per axis.
            (0..self.rank()).map(|axis| unsafe { *values.add(axis) } as i64).collect()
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
