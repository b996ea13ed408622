//! Puts together the text of a kernel's `print` or failure, with Python's own formatting.

use granum_ir::{Const, Format, Kernel, MessageId, Piece, Scalar};
use granum_launch::status::Record;
use granum_runtime::Printed;
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::number;

/// Writes what a launch printed to `sys.stdout`.
pub fn print(py: Python<'_>, kernel: &Kernel, printed: &Printed) -> PyResult<()> {
    let texts = printed.records.iter().map(|record| text(py, kernel, record));
    let text: String = texts.collect::<PyResult<_>>()?;
    let stdout = py.import("sys")?.getattr("stdout")?;
    if !stdout.is_none() {
        stdout.call_method1("write", (text,))?;
    }
    if printed.is_cut {
        warn(
            py,
            &format!("`{}` printed more than one launch can hold; some is lost", kernel.name),
        )?;
    }
    Ok(())
}

pub fn warn(py: Python<'_>, message: &str) -> PyResult<()> {
    let category = py.get_type::<PyRuntimeWarning>();
    py.import("warnings")?.call_method1("warn", (message, category)).map(drop)
}

pub fn text(py: Python<'_>, kernel: &Kernel, record: &Record) -> PyResult<String> {
    let mut text = String::new();
    for piece in &kernel.messages[MessageId::new(record.message)].pieces {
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
