//! Puts together the text of a kernel's `print` or failure, with Python's own formatting.

use granum_ir::{Compound, Const, Kernel, MessageId, Piece, Scalar};
use granum_launch::status::Record;
use granum_runtime::Printed;
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyList, PyString, PyTuple};

use crate::number;
use crate::objects::helper;

/// Writes what a launch printed to `sys.stdout`.
pub fn print(py: Python<'_>, kernel: &Kernel, printed: &Printed) -> PyResult<()> {
    let texts = printed.records.iter().map(|record| text(py, kernel, record));
    let text: String = texts.collect::<PyResult<_>>()?;
    write(py, &text)?;
    if printed.is_cut {
        warn(
            py,
            &format!("`{}` printed more than one launch can hold; some is lost", kernel.name),
        )?;
    }
    Ok(())
}

pub fn write(py: Python<'_>, text: &str) -> PyResult<()> {
    let stdout = py.import("sys")?.getattr("stdout")?;
    if !stdout.is_none() {
        stdout.call_method1("write", (text,))?;
    }
    Ok(())
}

pub fn warn(py: Python<'_>, message: &str) -> PyResult<()> {
    let category = py.get_type::<PyRuntimeWarning>();
    py.import("warnings")?.call_method1("warn", (message, category)).map(drop)
}

/// The number at a position, given its type.
type Numbers<'n> = &'n dyn Fn(usize, Scalar) -> Const;

pub fn text(py: Python<'_>, kernel: &Kernel, record: &Record) -> PyResult<String> {
    let bits = |position| record.values.get(position).copied().unwrap_or_default();
    let numbers = |position: usize, ty| Const::from_bits(ty, bits(position));
    concatenation(py, &kernel.messages[MessageId::new(record.message)].pieces, &numbers)
}

/// Why Python cannot make a piece, with 1 for each of its numbers.
pub fn objection(piece: &Piece) -> Option<String> {
    Python::attach(|py| {
        object(py, piece, &|_, ty| Const::int(ty, 1)).err().map(|error| error.to_string())
    })
}

fn concatenation(py: Python<'_>, pieces: &[Piece], numbers: Numbers) -> PyResult<String> {
    pieces.iter().map(|piece| object(py, piece, numbers)?.str()?.extract::<String>()).collect()
}

fn object<'py>(py: Python<'py>, piece: &Piece, numbers: Numbers) -> PyResult<Bound<'py, PyAny>> {
    let (compound, pieces) = match piece {
        Piece::Text(text) => return Ok(PyString::new(py, text).into_any()),
        Piece::None => return Ok(py.None().into_bound(py)),
        Piece::Value { position, ty } => {
            let value = number::to_python(py, numbers(*position, *ty))?;
            // A float32 prints with the fewest digits that tell it from other float32s.
            return match ty {
                Scalar::F32 => py.import("numpy")?.call_method1("float32", (value,)),
                _ => Ok(value),
            };
        }
        Piece::Compound(compound, pieces) => (compound, pieces),
    };
    let parts = || pieces.iter().map(|it| object(py, it, numbers)).collect::<PyResult<Vec<_>>>();
    match compound {
        Compound::Concatenation => {
            Ok(PyString::new(py, &concatenation(py, pieces, numbers)?).into_any())
        }
        Compound::Tuple => Ok(PyTuple::new(py, parts()?)?.into_any()),
        Compound::List => Ok(PyList::new(py, parts()?)?.into_any()),
        Compound::Array => py.import("numpy")?.call_method1("array", (parts()?,)),
        Compound::Complex => {
            let (module, class) = match pieces[0] {
                Piece::Value { ty: Scalar::F32, .. } => ("numpy", "complex64"),
                _ => ("builtins", "complex"),
            };
            py.import(module)?.call_method1(class, PyTuple::new(py, parts()?)?)
        }
        Compound::Percent => {
            let parts = parts()?;
            helper(py, "_language._intrinsics", "without_length_modifiers")?
                .call1((&parts[0],))?
                .rem(&parts[1])
        }
        Compound::Format(keywords) => {
            let parts = parts()?;
            let (positional, named) = parts[1..].split_at(parts.len() - 1 - keywords.len());
            let named = keywords.iter().zip(named).into_py_dict(py)?;
            parts[0].call_method("format", PyTuple::new(py, positional)?, Some(&named))
        }
    }
}
