//! Calls of derivatives. Each is compiled and run as a whole function is, with its tangents or
//! cotangents as further objects after those that its trace reaches.

use std::sync::Arc;

use granum_autodiff::{Request, float_type};
use granum_front::{Host, HostId, Resolver, Structure, Translation, Type};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::arguments::Memory;
use super::compiled::{Compiled, Known, Where};
use super::{JitBase, describe, execute, flatten};
use crate::call::Arguments;
use crate::errors::{self, guarded};
use crate::number::Number;
use crate::objects::{Objects, helper, objects};
use crate::policy::Policy;
use crate::resolver::Recorder;
use crate::trace::{Reached, Slot};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Tangent,
    Gradient,
    Pullback,
}

/// Which derivative is taken.
pub struct Derivation {
    mode: Mode,
    /// Of the positional arguments that it is taken with respect to.
    positions: Vec<usize>,
}

/// The function itself is the first object of a trace, and its arguments follow.
fn argument(position: usize) -> HostId {
    HostId(position as u32 + 1)
}

impl Derivation {
    /// The program that a call runs, and for a pullback the one that runs later.
    pub fn apply(
        &self,
        py: Python<'_>,
        function: Translation,
        recorder: &mut Recorder,
        is_on_gpu: bool,
    ) -> PyResult<(Translation, Option<Translation>)> {
        let mut arguments = Vec::new();
        for &position in &self.positions {
            let object = argument(position);
            let structure = match recorder.describe(object) {
                Host::Number { ty, weak, .. } => Structure::Number(Type { scalar: ty, weak }),
                Host::Array { element, rank, .. } => Structure::Array { element, rank },
                _ => Structure::Unknown,
            };
            if float_type(&structure).is_none() {
                return Err(PyTypeError::new_err(format!(
                    "argument {position} of `{}` must be a float, or an array of float32 or float64, \
                     to have a derivative",
                    function.kernel.name
                )));
            }
            arguments.push((object, structure));
        }
        let request =
            Request { arguments, first_extra: HostId(recorder.steps.len() as u32), is_on_gpu };
        let derived = py.detach(|| match self.mode {
            Mode::Tangent => granum_autodiff::tangent(function, &request).map(|it| (it, None)),
            Mode::Gradient => granum_autodiff::gradient(function, &request).map(|it| (it, None)),
            Mode::Pullback => {
                granum_autodiff::pullback(function, &request).map(|[now, later]| (now, Some(later)))
            }
        });
        derived.map_err(errors::refused)
    }
}

/// One derivative of a `pk.jit` function.
#[pyclass(frozen, module = "granum._native")]
pub struct Derivative {
    known: Known,
}

#[pymethods]
impl Derivative {
    /// `mode` is `"tangent"`, `"gradient"` or `"pullback"`.
    #[new]
    fn new(mode: &str, positions: Vec<usize>) -> PyResult<Self> {
        let mode = match mode {
            "tangent" => Mode::Tangent,
            "gradient" => Mode::Gradient,
            "pullback" => Mode::Pullback,
            _ => return Err(PyValueError::new_err(format!("{mode:?} is no kind of derivative"))),
        };
        Ok(Self { known: Known::of_derivative(Derivation { mode, positions }) })
    }

    /// What `pk.source` and `pk.explain` give.
    fn describe<'py>(
        &self,
        function: &Bound<'py, JitBase>,
        positional: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<(String, String)> {
        describe(function, &self.known, positional, keywords)
    }

    /// Gives the function's result, and then its tangent, its gradients or its pullback. `function`
    /// must be the same in each call. Unless `may_store`, it must leave the differentiated arguments alone.
    fn __call__<'py>(
        &self,
        function: &Bound<'py, JitBase>,
        positional: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
        tangents: Vec<Bound<'py, PyAny>>,
        may_store: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        guarded(|| {
            let (py, objects) = (function.py(), objects(function.py())?);
            let policy = Policy::of_default_space(py, objects)?;
            let place = Where::for_code(py, &policy)?;
            let wanted = self.known.derivation().map_or(&[][..], |it| &it.positions);
            let (mut arguments, mut reached, mut memory) =
                (Arguments::default(), Reached::new(), Memory::default());
            flatten(function, positional, Some(keywords), &mut arguments);
            let compiled =
                self.known.find(place, &arguments, objects, &mut reached, &mut memory)?;
            let mut written =
                compiled.interface.arrays.iter().filter(|it| it.may_be_written && !may_store);
            if let Some(array) =
                written.find(|it| wanted.iter().any(|&at| argument(at) == it.object))
            {
                return Err(PyValueError::new_err(format!(
                    "the function may store in `{}`, which requires a gradient; let it change a copy, \
                     and return that",
                    array.name
                )));
            }
            add_extras(&compiled, tangents, objects, &mut reached, &mut memory)?;
            let pair = execute(py, &compiled, &policy, &mut reached, &mut memory)?;
            if compiled.pullback.is_none() {
                return Ok(pair);
            }
            let saved = pair.get_item(1)?.cast_into::<PyTuple>()?.unbind();
            (pair.get_item(0)?, Pullback { first: compiled, saved })
                .into_pyobject(py)
                .map(Bound::into_any)
        })
    }
}

/// The second half of a `pk.vjp`.
#[pyclass(frozen, module = "granum._native")]
pub struct Pullback {
    first: Arc<Compiled>,
    /// All that the function read, as it was.
    saved: Py<PyTuple>,
}

#[pymethods]
impl Pullback {
    fn __call__<'py>(&self, cotangent: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        guarded(|| {
            let (py, objects) = (cotangent.py(), objects(cotangent.py())?);
            let (Some(compiled), Structure::Tuple(pair)) =
                (&self.first.pullback, &self.first.interface.result)
            else {
                return Err(crate::trace::changed());
            };
            let mut extras = Vec::from_iter(self.saved.bind(py));
            take_floats(&pair[0], cotangent, &mut extras)?;
            let (mut reached, mut memory) = (Reached::new(), Memory::default());
            add_extras(compiled, extras, objects, &mut reached, &mut memory)?;
            execute(
                py,
                compiled,
                &Policy::of_default_space(py, objects)?,
                &mut reached,
                &mut memory,
            )?
            .get_item(1)
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.saved)
    }
}

/// Adds the parts of a cotangent that belong to the floats of a result.
fn take_floats<'py>(
    result: &Structure,
    cotangent: &Bound<'py, PyAny>,
    out: &mut Vec<Bound<'py, PyAny>>,
) -> PyResult<()> {
    let (Structure::Tuple(items) | Structure::FixedList(items)) = result else {
        out.extend(float_type(result).map(|_| cotangent.clone()));
        return Ok(());
    };
    let is_sequence = cotangent.is_instance_of::<PyTuple>() || cotangent.is_instance_of::<PyList>();
    if !is_sequence || cotangent.len()? != items.len() {
        let message =
            format!("the cotangent must be a tuple of {} items, as the result is", items.len());
        return Err(PyTypeError::new_err(message));
    }
    items
        .iter()
        .enumerate()
        .try_for_each(|(at, item)| take_floats(item, &cotangent.get_item(at)?, out))
}

/// Adds the objects that a derivative takes beyond its trace, each in the form that it expects.
fn add_extras<'py>(
    compiled: &Compiled,
    extras: Vec<Bound<'py, PyAny>>,
    objects: &Objects,
    reached: &mut Reached<'py>,
    memory: &mut Memory,
) -> PyResult<()> {
    let first = reached.len();
    for extra in extras {
        let (py, slot) = (extra.py(), reached.len());
        let array = compiled.interface.arrays.iter().find(|it| it.object.0 as Slot == slot);
        reached.push(Some(match array {
            Some(array) => {
                let element = match array.element_bytes {
                    1 => "uint8",
                    4 => "float32",
                    _ => "float64",
                };
                let arguments = (extra, element, compiled.device.ordinal().is_some());
                helper(py, "_gradients._operands", "as_array")?.call1(arguments)?
            }
            None if Number::read(&extra, objects).is_some() => extra,
            None => helper(py, "_gradients._operands", "as_number")?.call1((extra,))?,
        }));
    }
    memory.add_extras(compiled, first, reached, objects)
}
