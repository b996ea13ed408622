//! Answers the front end's questions from live Python objects, and records each answer as a step
//! of a trace. A [`HostId`] is a step's slot.
//!
//! The front end calls from a thread of its own, so each question attaches to the interpreter.

mod attributes;
mod describe;
mod functions;
mod history;

use granum_front::{Host, HostId, Refusal, Resolver};
use granum_ir::{Const, Options};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use rustc_hash::FxHashMap;

pub use self::history::History;
use crate::gpu::GpuArray;
use crate::ndarray::Ndarray;
use crate::number::Number;
use crate::objects::{Objects, helper};
use crate::trace::{Guard, Path, Slot, Step};
use crate::view::ViewBase;
use granum_front::{ArrayFacts, Decoration};

pub struct Recorder {
    objects: &'static Objects,
    pub steps: Vec<Step>,
    notes: Vec<Note>,
    /// Each step by its parent and the last part of its route.
    children: FxHashMap<(Slot, String), Slot>,
    /// The first step for each dict of globals, by its address.
    by_address: FxHashMap<usize, Slot>,
    pub history: History,
    /// Whether to offer outer numbers as constants even if they have changed before.
    folds_all: bool,
    /// Whether other libraries' GPU arrays may be used where they are.
    pub uses_gpu_arrays: bool,
    /// Whether an outer number was made an input because it has changed before.
    pub withheld_constant: bool,
    /// Each array that kernels cannot use: the phrase that described it, and what to do instead.
    obstacles: Vec<(String, String)>,
    /// The first exception that a question raised. The answers after it mean nothing.
    pub failure: Option<PyErr>,
}

/// What the recorder knows of a step, beyond what a launch needs.
#[derive(Default)]
struct Note {
    object: Option<Py<PyAny>>,
    /// The path as text, which names the same place in every translation at one site.
    route: String,
    /// Whether the path goes through a global, a closure, a default or a class.
    is_outer: bool,
    /// Whether a decorator gave the `Atomic` trait to the array here.
    is_atomic: bool,
    /// The attributes of the object here that a decorator gave the `Atomic` trait.
    atomic_members: Vec<String>,
    /// The step that has this object in a form that kernels take: a plain function or an array.
    plain: Option<Slot>,
    /// The step of the NumPy form of another library's array that this array is part of.
    copy: Option<Slot>,
    description: Option<Host>,
}

impl Recorder {
    pub fn new(
        objects: &'static Objects,
        arguments: &[Bound<'_, PyAny>],
        history: History,
        folds_all: bool,
    ) -> Self {
        let step = |position| Step { path: Path::Argument(position), guard: Guard::Present };
        let note = |(position, object): (usize, &Bound<'_, PyAny>)| Note {
            object: Some(object.clone().unbind()),
            route: position.to_string(),
            ..Note::default()
        };
        Self {
            objects,
            steps: (0..arguments.len()).map(step).collect(),
            notes: arguments.iter().enumerate().map(note).collect(),
            children: FxHashMap::default(),
            by_address: FxHashMap::default(),
            history,
            folds_all,
            uses_gpu_arrays: false,
            withheld_constant: false,
            obstacles: Vec::new(),
            failure: None,
        }
    }

    pub fn object<'py>(&self, py: Python<'py>, slot: Slot) -> Bound<'py, PyAny> {
        self.notes[slot]
            .object
            .as_ref()
            .map_or_else(|| py.None().into_bound(py), |it| it.bind(py).clone())
    }

    /// The step that holds the plain function or array for this one.
    pub fn plain(&self, slot: Slot) -> Slot {
        self.notes[slot].plain.unwrap_or(slot)
    }

    pub fn copy_behind(&self, slot: Slot) -> Option<Slot> {
        self.notes[self.plain(slot)].copy
    }

    /// Adds the remedy to a refusal that is about an array that kernels cannot use.
    pub fn with_remedy(&self, mut refusal: Refusal) -> Refusal {
        let remedy_for = |message: &str| {
            let mut obstacles = self.obstacles.iter();
            obstacles.rfind(|(noun, _)| message.contains(noun)).map(|(_, remedy)| remedy)
        };
        match &mut refusal {
            Refusal::Argument(message) => {
                if let Some(remedy) = remedy_for(message) {
                    *message += &format!("; {remedy}");
                }
            }
            Refusal::Invalid { diagnostics, .. } => {
                for diagnostic in diagnostics {
                    if let Some(remedy) = remedy_for(&diagnostic.message) {
                        diagnostic.help = Some(remedy.clone());
                    }
                }
            }
            Refusal::NoSource(_) => {}
        }
        refusal
    }

    pub fn pin(&mut self, slot: Slot) {
        self.history.pin(&self.notes[slot].route);
    }

    pub fn make_atomic(&mut self, slot: Slot) {
        self.notes[slot].is_atomic = true;
    }

    /// The options and atomic names of the workunit at a step, which also apply to its receiver.
    pub fn workunit_options(
        &mut self,
        py: Python<'_>,
        slot: Slot,
    ) -> PyResult<(Options, Vec<String>)> {
        let (function, receiver) = match self.description(py, slot)? {
            Host::Method { function, receiver } => (function.0 as Slot, Some(receiver.0 as Slot)),
            _ => (slot, None),
        };
        self.description(py, function)?;
        let mut step = self.plain(function);
        let mut found = (Options::default(), Vec::new());
        loop {
            if let Guard::Workunit { options, atomic } = &self.steps[step].guard {
                found = (*options, atomic.clone());
            }
            match self.steps[step].path.parent() {
                Ok(parent) if step != function => step = parent,
                _ => break,
            }
        }
        if let Some(receiver) = receiver {
            self.notes[receiver].atomic_members.clone_from(&found.1);
        }
        Ok(found)
    }

    /// Follows `path`, unless that was done before. `None` if nothing is there.
    fn reach(&mut self, py: Python<'_>, path: Path) -> PyResult<Option<Slot>> {
        let Ok(parent) = path.parent() else { return Ok(None) };
        let part = match &path {
            Path::Attribute(_, name) => format!(".{name}"),
            Path::Entry(_, key) | Path::Field(_, key) => format!("[{key}]"),
            Path::Item(_, position) => format!("[{position}]"),
            Path::Converted(_, convert) => format!("({convert})"),
            Path::Argument(_) | Path::Body(_) => "()".to_owned(),
        };
        let key = (parent, part);
        let slot = match self.children.get(&key) {
            Some(&slot) => slot,
            None => {
                let object = path.follow(&self.object(py, parent))?;
                let guard = if object.is_some() { Guard::Present } else { Guard::Missing };
                let from = &self.notes[parent];
                self.notes.push(Note {
                    object: object.map(Bound::unbind),
                    route: format!("{}{}", from.route, key.1),
                    is_outer: from.is_outer,
                    is_atomic: from.is_atomic,
                    copy: from.copy,
                    ..Note::default()
                });
                self.steps.push(Step { path, guard });
                self.children.insert(key, self.steps.len() - 1);
                self.steps.len() - 1
            }
        };
        Ok(self.notes[slot].object.is_some().then(|| self.original(slot)))
    }

    fn reach_attribute(
        &mut self,
        py: Python<'_>,
        slot: Slot,
        name: &str,
    ) -> PyResult<Option<Slot>> {
        self.reach(py, Path::Attribute(slot, PyString::intern(py, name).unbind()))
    }

    fn reach_entry(&mut self, py: Python<'_>, slot: Slot, key: &str) -> PyResult<Option<Slot>> {
        self.reach(py, Path::Entry(slot, PyString::intern(py, key).unbind()))
    }

    /// An attribute that every object of this kind has.
    fn reach_own(&mut self, py: Python<'_>, slot: Slot, name: &str) -> PyResult<Slot> {
        let missing = || pyo3::exceptions::PyAttributeError::new_err(name.to_owned());
        self.reach_attribute(py, slot, name)?.ok_or_else(missing)
    }

    fn original(&self, slot: Slot) -> Slot {
        match self.steps[slot].guard {
            Guard::SameAs(earlier) => earlier,
            _ => slot,
        }
    }

    /// Merges a step with an earlier one for the same object. Otherwise an array that a kernel and
    /// its helper both name would be two arguments that overlap.
    fn merge(&mut self, py: Python<'_>, slot: Slot) -> Slot {
        let address = self.object(py, slot).as_ptr().addr();
        let first = *self.by_address.entry(address).or_insert(slot);
        if first == slot {
            return slot;
        }
        self.steps[slot].guard = Guard::SameAs(first);
        first
    }

    fn mark_outer(&mut self, slot: Option<Slot>) -> Option<Slot> {
        slot.inspect(|&slot| self.notes[slot].is_outer = true)
    }

    fn answer<T>(&mut self, ask: impl FnOnce(&mut Self, Python<'_>) -> PyResult<T>) -> Option<T> {
        Python::attach(|py| match ask(self, py) {
            Ok(answer) => Some(answer),
            Err(error) => {
                self.failure.get_or_insert(error);
                None
            }
        })
    }

    fn names(&mut self, lister: &str, object: HostId) -> Vec<String> {
        self.answer(|this, py| {
            let object = this.object(py, this.plain(object.0 as Slot));
            helper(py, "_reflection._inspect", lister)?.call1((object,))?.extract()
        })
        .unwrap_or_default()
    }
}

/// No step guards these. Each call of a whole function compares them itself, which is quicker.
pub fn facts_of(array: &granum_runtime::Array) -> ArrayFacts {
    let last = array.extents.last().zip(array.strides.last());
    ArrayFacts {
        is_read_only: array.is_read_only,
        has_unit_stride: last
            .is_none_or(|(&extent, &stride)| extent <= 1 || stride == array.element_bytes as i64),
        short_rows: last
            .map(|it| *it.0 as usize)
            .filter(|length| array.extents.len() > 1 && (2..=4).contains(length)),
    }
}

fn id(slot: Slot) -> HostId {
    HostId(slot as u32)
}

impl Resolver for Recorder {
    fn describe(&mut self, object: HostId) -> Host {
        self.answer(|this, py| this.description(py, object.0 as Slot))
            .unwrap_or_else(|| Host::Opaque("object that could not be read".to_owned()))
    }

    fn outer(&mut self, function: HostId, name: &str) -> Option<HostId> {
        self.answer(|this, py| this.outer_name(py, function.0 as Slot, name))?.map(id)
    }

    fn outer_names(&mut self, function: HostId) -> Vec<String> {
        self.names("outer_names", function)
    }

    fn attribute(&mut self, object: HostId, name: &str) -> Option<HostId> {
        self.answer(|this, py| this.member(py, object.0 as Slot, name))?.map(id)
    }

    fn attribute_names(&mut self, object: HostId) -> Vec<String> {
        self.names("attribute_names", object)
    }

    fn item(&mut self, sequence: HostId, position: usize) -> HostId {
        let path = Path::Item(sequence.0 as Slot, position);
        self.answer(|this, py| this.reach(py, path)).flatten().map_or(sequence, id)
    }

    fn default(&mut self, function: HostId, parameter: &str) -> Option<HostId> {
        self.answer(|this, py| this.default_value(py, function.0 as Slot, parameter))?.map(id)
    }

    fn annotation(&mut self, function: HostId, parameter: &str) -> Option<HostId> {
        let function = self.plain(function.0 as Slot);
        let found = self.answer(|this, py| {
            // From Python 3.14 on, reading them evaluates them, and that may fail.
            let annotations = match this.reach_own(py, function, "__annotations__") {
                Ok(annotations) => Some(annotations),
                Err(_) => {
                    let read = helper(py, "_reflection._closures", "annotations_of")?;
                    this.reach(py, Path::Converted(function, read.unbind()))?
                }
            };
            let Some(annotations) = annotations else { return Ok(None) };
            this.reach_entry(py, annotations, parameter)
        })?;
        found.map(id)
    }

    fn number(&mut self, object: HostId) -> Option<Const> {
        let slot = object.0 as Slot;
        self.answer(|this, py| {
            this.description(py, slot)?;
            let number = Number::read(&this.object(py, slot), this.objects);
            Ok(number.inspect(|&number| this.steps[slot].guard = Guard::Constant(number)))
        })?
        .map(|number| number.value)
    }

    fn extent(&mut self, array: HostId, axis: usize, limit: usize) -> Option<usize> {
        self.answer(|this, py| this.short_extent(py, array.0 as Slot, axis, limit))?
    }

    fn exceeds_float32(&mut self, number: HostId) -> bool {
        let slot = number.0 as Slot;
        let found = self.answer(|this, py| Ok(Number::read(&this.object(py, slot), this.objects)));
        let exceeds_float32 = found.flatten().is_some_and(|it| it.value.exceeds_float32());
        if let Guard::Number { ty, weak } = self.steps[slot].guard {
            self.steps[slot].guard = Guard::Ranged { ty, weak, exceeds_float32 };
        }
        exceeds_float32
    }

    fn is_workunit(&mut self, function: HostId) -> bool {
        matches!(self.steps[function.0 as Slot].guard, Guard::Workunit { .. })
    }

    fn decoration(&mut self, function: HostId) -> Option<Decoration> {
        let slot = function.0 as Slot;
        match &self.steps[slot].guard {
            Guard::Decorated(decoration) => Some(Decoration::clone(decoration)),
            // A dispatcher of Numba's own.
            _ if matches!(&self.steps[self.plain(slot)].path, Path::Attribute(_, name) if name.to_string() == "py_func") => {
                Some(Decoration::default())
            }
            _ => None,
        }
    }

    fn facts(&mut self, array: HostId) -> ArrayFacts {
        let facts = self.answer(|this, py| {
            let object = this.object(py, this.plain(array.0 as Slot));
            Ok(facts_of(&if let Some(array) = Ndarray::new(&object, this.objects) {
                array.memory(object.getattr("itemsize")?.extract()?)
            } else if let Ok(array) = object.cast_exact::<GpuArray>() {
                array.get().layout.clone()
            } else {
                object.cast::<ViewBase>()?.get().argument(py)?.array
            }))
        });
        facts.unwrap_or_default()
    }

    fn list_as_array(&mut self, object: HostId) -> Option<HostId> {
        let slot = object.0 as Slot;
        let found = self.answer(|this, py| {
            if !this.object(py, slot).is_exact_instance_of::<PyList>() {
                return Ok(None);
            }
            let convert = helper(py, "_functions._lists", "as_array")?.unbind();
            let Some(array) = this.reach(py, Path::Converted(slot, convert))? else {
                return Ok(None);
            };
            // This guards the step, for a list that gives `None` too.
            Ok((this.description(py, array)? != Host::None).then_some(array))
        });
        found?.map(id)
    }

    fn is_static(&mut self, class: HostId, name: &str) -> bool {
        self.answer(|this, py| this.ask_of_class(py, "is_static", class.0 as Slot, name))
            == Some(true)
    }

    fn default_factory(&mut self, class: HostId, field: &str) -> Option<HostId> {
        self.answer(|this, py| this.field_factory(py, class.0 as Slot, field))?.map(id)
    }
}
