//! What a translation asked of the Python program, in a form that a later launch can ask again.
//!
//! A trace is a list of steps. Each reaches one object, from a launch's arguments or from the object
//! of an earlier step, and checks what the translation assumed of it. If every check holds, the
//! front end would get the same answers, and so its kernel is still right. A trace holds no array
//! and no instance, so it keeps none alive.

use granum_front::RealType;
use granum_ir::{Options, Scalar};
use pyo3::exceptions::{PyAttributeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple, PyType, PyWeakrefReference};
use smallvec::SmallVec;

use crate::decorated::Function;
use crate::gpu::{GpuArray, GpuKind, TensorReader};
use crate::ndarray::Ndarray;
use crate::number::Number;
use crate::objects::{Objects, has_type};
use crate::view::ViewBase;
use crate::workunit::{BoundWorkunit, Workunit};
use granum_front::Decoration;
use std::sync::Arc;

/// A position in a trace, and in the objects that it reaches.
pub type Slot = usize;

/// The object of each step. `None` is a name that is not defined.
pub type Reached<'py> = SmallVec<[Option<Bound<'py, PyAny>>; 32]>;

pub enum Path {
    Argument(usize),
    Attribute(Slot, Py<PyString>),
    /// An entry of a `dict`.
    Entry(Slot, Py<PyString>),
    /// A field of a structured array or scalar.
    Field(Slot, Py<PyString>),
    /// An item of a tuple or list.
    Item(Slot, usize),
    /// The function of a [`Workunit`] or a [`Function`], or the workunit of a [`BoundWorkunit`].
    Body(Slot),
    /// What this function makes of the object.
    Converted(Slot, Py<PyAny>),
}

pub enum Guard {
    Missing,
    Present,
    Is(Py<PyAny>),
    /// As `Is`, for a function's code, which must be free to go when the function does.
    Code(Py<PyWeakrefReference>),
    /// The same object as an earlier step's.
    SameAs(Slot),
    Type(Py<PyType>),
    Text(Py<PyString>),
    Sequence(Py<PyType>, usize),
    Number {
        ty: Scalar,
        weak: bool,
    },
    /// A number that meets a float32 where paths join, and whether it is beyond that type's range.
    Ranged {
        ty: Scalar,
        weak: bool,
        exceeds_float32: bool,
    },
    Constant(Number),
    Ndarray {
        class: Py<PyType>,
        dtype: Py<PyAny>,
        rank: usize,
    },
    View(ViewKind),
    Gpu(GpuKind),
    Workunit {
        options: Options,
        atomic: Vec<String>,
    },
    Decorated(Arc<Decoration>),
}

/// All that a translation knows of a view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ViewKind {
    /// `None` for complex numbers.
    pub element: Option<RealType>,
    pub element_bytes: usize,
    pub rank: usize,
    pub is_atomic: bool,
}

impl ViewKind {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        let Ok(view) = object.cast::<ViewBase>() else { return Ok(None) };
        let argument = view.get().argument(object.py())?;
        Ok(Some(Self {
            element: argument.element,
            element_bytes: argument.array.element_bytes,
            rank: argument.array.extents.len(),
            is_atomic: argument.is_atomic,
        }))
    }
}

pub struct Step {
    pub path: Path,
    pub guard: Guard,
}

/// The objects that the steps reach from `arguments`, unless a guard fails.
pub fn replay<'py>(
    steps: &[Step],
    arguments: &[Bound<'py, PyAny>],
    objects: &Objects,
    reached: &mut Reached<'py>,
) -> PyResult<bool> {
    reached.clear();
    for step in steps {
        let object = match step.path.parent() {
            Ok(parent) => match &reached[parent] {
                Some(parent) => step.path.follow(parent)?,
                None => return Ok(false),
            },
            Err(argument) => Some(arguments[argument].clone()),
        };
        let holds = match &object {
            Some(object) => step.guard.holds(object, reached, objects)?,
            None => matches!(step.guard, Guard::Missing),
        };
        if !holds {
            return Ok(false);
        }
        reached.push(object);
    }
    Ok(true)
}

/// Whether a function of the trace is gone, so that no launch can match it again.
pub fn is_dead(py: Python<'_>, steps: &[Step]) -> bool {
    steps
        .iter()
        .any(|step| matches!(&step.guard, Guard::Code(code) if code.bind(py).upgrade().is_none()))
}

impl Path {
    /// The step that it starts from, or else the launch's argument that it is.
    pub fn parent(&self) -> Result<Slot, usize> {
        match *self {
            Self::Argument(position) => Err(position),
            Self::Attribute(parent, _)
            | Self::Entry(parent, _)
            | Self::Field(parent, _)
            | Self::Item(parent, _)
            | Self::Body(parent)
            | Self::Converted(parent, _) => Ok(parent),
        }
    }

    pub fn follow<'py>(&self, parent: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = parent.py();
        match self {
            Self::Argument(_) => Ok(None),
            Self::Attribute(_, name) => match parent.getattr(name) {
                Ok(value) => Ok(Some(value)),
                Err(error) if error.is_instance_of::<PyAttributeError>(py) => Ok(None),
                // An empty closure cell raises `ValueError`.
                Err(_) if name.bind(py) == "cell_contents" => Ok(None),
                Err(error) => Err(error),
            },
            Self::Entry(_, key) => parent.cast::<PyDict>().map_or(Ok(None), |it| it.get_item(key)),
            Self::Field(_, name) => parent.get_item(name).map(Some),
            Self::Item(_, position) => Ok(match parent.cast::<PyTuple>() {
                Ok(tuple) => tuple.get_item(*position).ok(),
                Err(_) => parent.cast::<PyList>().ok().and_then(|it| it.get_item(*position).ok()),
            }),
            Self::Body(_) => Ok(match parent.cast_exact::<BoundWorkunit>() {
                Ok(bound) => Some(bound.get().workunit.bind(py).clone().into_any()),
                Err(_) => match parent.cast::<Function>() {
                    Ok(decorated) => Some(decorated.get().function.bind(py).clone()),
                    Err(_) => {
                        parent.cast::<Workunit>().ok().map(|it| it.get().function.bind(py).clone())
                    }
                },
            }),
            Self::Converted(_, convert) => match convert.bind(py).cast_exact::<TensorReader>() {
                Ok(reader) => reader.get().read(parent).map(Some),
                Err(_) => convert.bind(py).call1((parent,)).map(Some),
            },
        }
    }
}

impl Guard {
    fn holds(
        &self,
        object: &Bound<'_, PyAny>,
        reached: &Reached<'_>,
        objects: &Objects,
    ) -> PyResult<bool> {
        Ok(match self {
            Self::Missing => false,
            Self::Present => true,
            Self::Is(expected) => object.is(expected),
            Self::Code(code) => code.bind(object.py()).upgrade().is_some_and(|it| object.is(it)),
            Self::SameAs(slot) => reached[*slot].as_ref().is_some_and(|other| object.is(other)),
            Self::Type(class) => has_type(object, class),
            Self::Text(text) => {
                object.is(text) || (object.is_instance_of::<PyString>() && object.eq(text)?)
            }
            Self::Sequence(class, length) => has_type(object, class) && object.len()? == *length,
            Self::Number { ty, weak } => Number::read(object, objects)
                .is_some_and(|number| number.value.ty() == *ty && number.weak == *weak),
            Self::Ranged { ty, weak, exceeds_float32 } => Number::read(object, objects)
                .is_some_and(|Number { value, weak: own }| {
                    (value.ty(), own, value.exceeds_float32()) == (*ty, *weak, *exceeds_float32)
                }),
            Self::Constant(number) => Number::read(object, objects) == Some(*number),
            Self::Ndarray { class, dtype, rank } => match Ndarray::new(object, objects) {
                Some(array) if has_type(object, class) && array.rank() == *rank => {
                    let found = array.dtype();
                    found.is(dtype) || found.eq(dtype)?
                }
                _ => false,
            },
            Self::Gpu(kind) => {
                object.cast_exact::<GpuArray>().is_ok_and(|it| it.get().kind == *kind)
            }
            Self::Decorated(own) => object.cast::<Function>().is_ok_and(|it| {
                Arc::ptr_eq(&it.get().decoration, own) || it.get().decoration == *own
            }),
            Self::View(kind) => ViewKind::of(object)? == Some(*kind),
            Self::Workunit { options, atomic } => object
                .cast::<Workunit>()
                .is_ok_and(|it| it.get().options == *options && it.get().atomic == *atomic),
        })
    }
}

/// The object of a step that the translation found present.
pub fn at<'a, 'py>(reached: &'a Reached<'py>, slot: Slot) -> PyResult<&'a Bound<'py, PyAny>> {
    reached[slot].as_ref().ok_or_else(changed)
}

pub fn changed() -> PyErr {
    PyTypeError::new_err("an argument changed while the launch was being prepared")
}
