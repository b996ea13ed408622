//! Numbers, between Python and the IR.

use granum_front::Half;
use granum_ir::{Const, Scalar};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};

use crate::objects::{Objects, has_type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Number {
    pub value: Const,
    /// A Python number, as opposed to a NumPy scalar.
    pub weak: bool,
}

impl Number {
    /// `None` for anything but a real number of at most 64 bits.
    pub fn read(object: &Bound<'_, PyAny>, objects: &Objects) -> Option<Self> {
        if !object.is_exact_instance_of::<PyFloat>() && !object.is_exact_instance_of::<PyInt>() {
            let mut classes = objects.numpy_scalars.iter();
            if let Some(&(_, ty)) = classes.find(|(class, _)| has_type(object, class)) {
                return Some(Self { value: read_as(object, ty)?, weak: false });
            }
        }
        let value = if object.is_instance_of::<PyBool>() {
            read_as(object, Scalar::Bool)
        } else if object.is_instance_of::<PyInt>() {
            read_as(object, Scalar::I64).or_else(|| read_as(object, Scalar::U64))
        } else if object.is_instance_of::<PyFloat>() {
            read_as(object, Scalar::F64)
        } else {
            // By name, since the class of bfloat16 belongs to a library that may not be imported.
            Half::from_name(object.get_type().name().ok()?.to_str().ok()?)?;
            return Some(Self { value: read_as(object, Scalar::F32)?, weak: false });
        };
        Some(Self { value: value?, weak: true })
    }
}

fn read_as(object: &Bound<'_, PyAny>, ty: Scalar) -> Option<Const> {
    Some(match ty {
        Scalar::Bool => Const::bool(object.is_truthy().ok()?),
        Scalar::F32 | Scalar::F64 => Const::float(ty, object.extract().ok()?),
        Scalar::U64 => Const::from_bits(ty, object.extract().ok()?),
        _ => Const::int(ty, object.extract::<i64>().ok()?.into()),
    })
}

/// A Python `bool`, `int` or `float`.
pub fn to_python(py: Python<'_>, value: Const) -> PyResult<Bound<'_, PyAny>> {
    match (value.ty(), value.as_int()) {
        (Scalar::Bool, _) => value.is_true().into_bound_py_any(py),
        (Scalar::U64, _) => value.bits().into_bound_py_any(py),
        (_, Some(integer)) => (integer as i64).into_bound_py_any(py),
        (_, None) => value.as_f64().into_bound_py_any(py),
    }
}
