//! Puts together the text of a kernel's `print` or failure, with Python's own formatting.

use granum_codegen::status::Record;
use granum_ir::{Const, Format, Kernel, Piece, Scalar};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::number;

pub fn text(py: Python<'_>, kernel: &Kernel, record: &Record) -> PyResult<String> {
    let mut text = String::new();
    for piece in &kernel.messages[record.message].pieces {
        match piece {
            Piece::Text(literal) => text.push_str(literal),
            Piece::Value { position, ty, format } => {
                let bits = record.values.get(*position).copied().unwrap_or_default();
                text.push_str(&formatted(py, Const::from_bits(*ty, bits), format)?);
            }
        }
    }
    Ok(text)
}

fn formatted(py: Python<'_>, number: Const, format: &Format) -> PyResult<String> {
    let mut value = number::to_python(py, number)?;
    if number.ty() == Scalar::F32 {
        // A float32 prints with the fewest digits that tell it from other float32s.
        value = py.import("numpy")?.call_method1("float32", (value,))?;
    }
    match format {
        Format::Str => value.str()?.extract(),
        Format::Spec(spec) => value.call_method1("__format__", (spec,))?.extract(),
        Format::Percent(conversion) => PyString::new(py, conversion).rem((value,))?.extract(),
    }
}
