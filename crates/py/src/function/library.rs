//! Calls of NumPy's own functions from serial code, on arrays over the function's memory.

use granum_front::{LibraryCall, Structure};
use granum_ir::Contents;
use granum_runtime::Access;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyTuple};

use super::results::{self, Arrays};
use super::services::{Call, Words, described};
use crate::ndarray::{self, Ndarray};
use crate::number::Number;
use crate::objects::{helper, objects};
use crate::{errors, trace};

/// `name` is within NumPy, such as `linalg.solve`.
pub fn find(py: Python<'_>, name: &str) -> PyResult<Py<PyAny>> {
    let numpy = objects(py)?.numpy.bind(py).clone();
    name.split('.').try_fold(numpy, |it, part| it.getattr(part)).map(Bound::unbind)
}

/// Takes the arguments from `words`, and leaves the result there.
pub fn call(py: Python<'_>, call: &mut Call, position: usize, words: &mut [u64]) -> PyResult<()> {
    let LibraryCall { name, span, arguments, keywords, result } =
        &call.compiled.interface.library[position];
    py.check_signals()?;
    // A function that gives nothing is called for its stores.
    let access = if *result == Structure::None { Access::Write } else { Access::Read };
    let (mut rest, mut values) = (&words[..], Vec::new());
    let mut lent = Lent { call, access, span: *span };
    for argument in arguments {
        values.push(results::to_python(py, argument, &mut rest, &mut lent)?);
    }
    let named = keywords.iter().zip(values.split_off(values.len() - keywords.len()));
    let named = (!keywords.is_empty()).then(|| named.into_py_dict(py)).transpose()?;
    let function = call.compiled.functions[position].bind(py);
    let mut left = Words::new();
    let outcome = function.call(PyTuple::new(py, values)?, named.as_ref());
    outcome.and_then(|value| adopt(call, result, &value, &mut left)).inspect_err(|error| {
        // NumPy's frames hold arrays whose memory is about to be freed.
        error.set_traceback(py, None);
        error.set_cause(py, None);
        _ = error.value(py).setattr("__context__", py.None());
        _ = error.value(py).call_method1(
            "add_note",
            (errors::called_from(&call.compiled.serial.main, name, *span),),
        );
    })?;
    // The code reads only the words that it needs, and has room for no others.
    words.iter_mut().zip(left).for_each(|(word, left)| *word = left);
    Ok(())
}

struct Lent<'c, 'a> {
    call: &'c mut Call<'a>,
    access: Access,
    span: granum_ir::Span,
}

impl<'py> Arrays<'py> for Lent<'_, '_> {
    fn array(
        &mut self,
        dtype: Bound<'py, PyAny>,
        descriptor: &[u64],
        element_bytes: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.fetch(descriptor[0] as usize)?;
        // SAFETY: the memory outlives the call of NumPy, which keeps no argument.
        unsafe { ndarray::over(&dtype, &described(descriptor, element_bytes), None) }
    }

    fn fetch(&mut self, memory: usize) -> PyResult<()> {
        self.call.fetch(memory, self.access, self.span)
    }

    fn host(&self, _: granum_front::HostId) -> PyResult<Bound<'py, PyAny>> {
        Err(trace::changed())
    }
}

/// Copies a result into the heap, and adds its words.
fn adopt(
    call: &mut Call,
    structure: &Structure,
    value: &Bound<'_, PyAny>,
    words: &mut Words,
) -> PyResult<()> {
    let (py, objects) = (value.py(), objects(value.py())?);
    let converted = |rank: usize| {
        let dtype = results::dtype_of(py, structure)?;
        let is_as_declared =
            |it: Ndarray| it.rank() == rank && it.dtype().is(&dtype) && it.is_row_major();
        if Ndarray::new(value, objects).is_some_and(is_as_declared) {
            return Ok((value.clone(), dtype));
        }
        Ok::<_, PyErr>((
            helper(py, "_functions._results", "as_declared")?.call1((value, &dtype, rank))?,
            dtype,
        ))
    };
    match structure {
        Structure::Tuple(items) => {
            for (position, item) in items.iter().enumerate() {
                adopt(call, item, &value.get_item(position)?, words)?;
            }
        }
        Structure::Number(_) | Structure::Complex(_) => {
            let number = converted(0)?.0.get_item(())?;
            for part in ["real", "imag"].into_iter().take(structure.word_count()) {
                words.push(
                    Number::read(&number.getattr(part)?, objects)
                        .ok_or_else(trace::changed)?
                        .value
                        .bits(),
                );
            }
        }
        Structure::Array { rank, .. } => {
            let (source, dtype) = converted(*rank)?;
            let mut array = Ndarray::new(&source, objects)
                .ok_or_else(trace::changed)?
                .memory(structure.element_bytes());
            let no_room =
                || PyMemoryError::new_err("cannot allocate the result of a NumPy function");
            array.address =
                call.allocate(array.bytes(), Contents::Anything)?.ok_or_else(no_room)?;
            call.fetch(array.address, Access::Write, call.compiled.serial.main.span)?;
            array.is_read_only = false;
            // SAFETY: the source is row-major, so the new block has room for its layout.
            unsafe { ndarray::over(&dtype, &array, None) }?.set_item(py.Ellipsis(), source)?;
            words.extend([array.address as u64, 0]);
            words.extend(array.extents.iter().chain(&array.strides).map(|&word| word as u64));
        }
        _ => {}
    }
    Ok(())
}
