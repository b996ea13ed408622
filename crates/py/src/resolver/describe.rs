//! Says what an object is, and guards its step so that the description stays true.

use granum_front::{Class, ClassKind, ElementType, Field, Host, RealType};
use granum_ir::Scalar;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};

use super::{Recorder, id};
use crate::gpu::GpuArray;
use crate::ndarray::Ndarray;
use crate::number::Number;
use crate::objects::helper;
use crate::trace::{Guard, Path, Slot, ViewKind};

impl Recorder {
    pub(super) fn description(&mut self, py: Python<'_>, slot: Slot) -> PyResult<Host> {
        if let Some(description) = &self.notes[slot].description {
            return Ok(description.clone());
        }
        let object = self.object(py, slot);
        let (guard, description) = self.classify(slot, &object)?;
        self.steps[slot].guard = guard;
        self.notes[slot].description = Some(description.clone());
        Ok(description)
    }

    fn classify(&mut self, slot: Slot, object: &Bound<'_, PyAny>) -> PyResult<(Guard, Host)> {
        let py = object.py();
        let class = object.get_type().unbind();
        let itself = Guard::Is(object.clone().unbind());
        if object.is_none() {
            return Ok((itself, Host::None));
        }
        if let Some(number) = Number::read(object, self.objects) {
            return Ok(self.number(slot, number));
        }
        if let Some(view) = ViewKind::of(object)? {
            let part = if view.element_bytes == 8 { Scalar::F32 } else { Scalar::F64 };
            let element = view.element.map_or(ElementType::Complex(part), ElementType::from);
            let atomic = view.is_atomic || self.notes[slot].is_atomic;
            return Ok((Guard::View(view), Host::Array { element, rank: view.rank, atomic }));
        }
        if let Ok(array) = object.cast_exact::<GpuArray>() {
            let kind = array.get().kind;
            let part = if kind.element() == "complex64" { Scalar::F32 } else { Scalar::F64 };
            let element = RealType::from_name(kind.element())
                .map_or(ElementType::Complex(part), ElementType::from);
            let atomic = self.notes[slot].is_atomic;
            return Ok((Guard::Gpu(kind), Host::Array { element, rank: kind.rank, atomic }));
        }
        if let Some(array) = Ndarray::new(object, self.objects) {
            if !helper(py, "_interop._obstacles", "is_plain")?.call1((&class,))?.is_truthy()? {
                return Ok((Guard::Type(class), self.converted(py, slot, "foreign")?));
            }
            let (dtype, rank) = (array.dtype().unbind(), array.rank());
            return Ok((Guard::Ndarray { class, dtype, rank }, self.array(slot, object, rank)?));
        }
        let (kind, name): (String, String) =
            helper(py, "_reflection._inspect", "classify")?.call1((object,))?.extract()?;
        Ok(match kind.as_str() {
            "text" => {
                let text = object.cast::<PyString>()?;
                (
                    Guard::Text(text.clone().unbind()),
                    Host::Text(text.to_string_lossy().into_owned()),
                )
            }
            "sequence" => {
                let length = object.len()?;
                (Guard::Sequence(class, length), Host::Sequence { length })
            }
            "complex" => (Guard::Type(class), Host::Complex { weak: name == "complex" }),
            "known" => (itself, Host::Known(name)),
            "module" => (itself, Host::Module { name }),
            "generic" => (Guard::Type(class), self.generic(py, slot)?),
            "alias" => {
                let unaliased = helper(py, "_annotations", "unaliased")?.unbind();
                let plain = self.reach(py, Path::Converted(slot, unaliased))?;
                (Guard::Type(class), self.description(py, plain.unwrap_or(slot))?)
            }
            "class" => (itself, Host::Class(self.class(slot, object, name)?)),
            "instance" | "record" => {
                let class_of = if kind == "record" { "dtype" } else { "__class__" };
                let class_slot = self.reach_own(py, slot, class_of)?;
                let obstacle = helper(py, "_interop._obstacles", "of_record")?.call1((object,))?;
                self.obstacles.extend(obstacle.extract::<Option<_>>()?);
                (Guard::Type(class), Host::Instance { class: id(class_slot) })
            }
            "property" => (
                Guard::Type(class),
                Host::Property { getter: id(self.reach_own(py, slot, "fget")?) },
            ),
            "range" => (Guard::Type(class), Host::Range),
            "partial" => (Guard::Type(class), self.partial(py, slot)?),
            "method" => (Guard::Type(class), self.method(py, slot)?),
            "buffer" | "foreign" | "time" => (Guard::Type(class), self.converted(py, slot, &kind)?),
            "time function" => (itself, self.converted(py, slot, "time")?),
            "function" | "workunit" | "jit" | "forwarder" | "njit" | "wrapper" => {
                self.function(py, slot, &kind)?
            }
            "obstacle" => (Guard::Type(class), self.obstacle(object)?),
            // Another number of this type may be one that kernels can take.
            _ if object.is_instance_of::<PyInt>() => (itself, Host::Opaque(name)),
            _ => (Guard::Type(class), Host::Opaque(name)),
        })
    }

    fn number(&mut self, slot: Slot, number: Number) -> (Guard, Host) {
        let note = &self.notes[slot];
        let (ty, weak) = (number.value.ty(), number.weak);
        let is_steady = note.is_outer && self.history.is_steady(&note.route, number.value);
        if is_steady || (note.is_outer && self.folds_all) {
            return (
                Guard::Constant(number),
                Host::Number { ty, weak, constant: Some(number.value) },
            );
        }
        self.withheld_constant |= note.is_outer;
        (Guard::Number { ty, weak }, Host::Number { ty, weak, constant: None })
    }

    fn array(&mut self, slot: Slot, array: &Bound<'_, PyAny>, rank: usize) -> PyResult<Host> {
        let (kind, name, fields): (String, String, Vec<(String, Vec<usize>)>) =
            helper(array.py(), "_reflection._inspect", "element_type")?
                .call1((array,))?
                .extract()?;
        let element = match (kind.as_str(), RealType::from_name(&name)) {
            ("real", Some(ty)) => ty.into(),
            ("complex", Some(RealType::Scalar(ty))) => ElementType::Complex(ty),
            ("record", _) => ElementType::Record(fields),
            ("time", _) => return self.converted(array.py(), slot, "time"),
            _ => {
                let obstacle = helper(array.py(), "_interop._obstacles", "of_element_type")?;
                return self.obstacle(&obstacle.call1((array.getattr("dtype")?,))?);
            }
        };
        Ok(Host::Array { element, rank, atomic: self.notes[slot].is_atomic })
    }

    /// An array that kernels cannot use. That is an error only if this one tries to.
    fn obstacle(&mut self, obstacle: &Bound<'_, PyAny>) -> PyResult<Host> {
        let (noun, remedy): (String, String) = obstacle.extract()?;
        self.obstacles.push((noun.clone(), remedy));
        Ok(Host::Opaque(noun))
    }

    /// Something that each launch first converts: another library's array to NumPy's or a `GpuArray`,
    /// or times to records of integers.
    fn converted(&mut self, py: Python<'_>, slot: Slot, kind: &str) -> PyResult<Host> {
        let converters = match kind {
            "buffer" => vec![
                py.import("builtins")?.getattr("memoryview")?,
                py.import("numpy")?.getattr("asarray")?,
            ],
            "time" => vec![helper(py, "_language._times", "stand_in")?],
            _ => {
                let choose = helper(py, "_interop._foreign", "converter")?;
                vec![choose.call1((self.object(py, slot), self.uses_gpu_arrays))?]
            }
        };
        let mut array = slot;
        for convert in converters {
            let converted = self.reach(py, Path::Converted(array, convert.unbind()))?;
            array = converted.ok_or_else(|| PyTypeError::new_err("not an array"))?;
        }
        if kind == "foreign" {
            self.notes[array].copy = Some(array);
        }
        let description = self.description(py, array)?;
        self.notes[slot].plain = Some(self.plain(array));
        Ok(description)
    }

    fn generic(&mut self, py: Python<'_>, slot: Slot) -> PyResult<Host> {
        let origin = id(self.reach_own(py, slot, "__origin__")?);
        let tuple = self.reach_own(py, slot, "__args__")?;
        self.description(py, tuple)?;
        let mut arguments = Vec::new();
        for position in 0..self.object(py, tuple).len()? {
            arguments.extend(self.reach(py, Path::Item(tuple, position))?.map(id));
        }
        Ok(Host::Generic { origin, arguments })
    }

    fn class(&mut self, slot: Slot, class: &Bound<'_, PyAny>, name: String) -> PyResult<Class> {
        let py = class.py();
        type Listed = (String, Option<(String, bool)>, bool, (bool, bool, bool));
        let (kind, listed): (String, Vec<Listed>) =
            helper(py, "_reflection._inspect", "class_fields")?.call1((class,))?.extract()?;
        let kind = match kind.as_str() {
            "dataclass" => ClassKind::Dataclass,
            "namedtuple" => ClassKind::NamedTuple,
            "enum" => ClassKind::Enum,
            _ => ClassKind::Plain,
        };
        let mut fields = Vec::new();
        for (name, declared, has_default, (is_parameter, is_keyword_only, is_compared)) in listed {
            let is_real = declared.as_ref().is_some_and(|(ty, _)| ty == "real");
            let declared = declared.and_then(|(ty, weak)| Some((Scalar::from_name(&ty)?, weak)));
            let default =
                if has_default { self.field_default(py, slot, kind, &name)? } else { None };
            fields.push(Field {
                name,
                declared,
                is_real,
                is_parameter,
                is_keyword_only,
                is_compared,
                default: default.map(id),
            });
        }
        Ok(Class { identity: class.as_ptr().addr() as u64, name, kind, fields })
    }

    fn field_default(
        &mut self,
        py: Python<'_>,
        class: Slot,
        kind: ClassKind,
        name: &str,
    ) -> PyResult<Option<Slot>> {
        let is_tuple = kind == ClassKind::NamedTuple;
        let table = if is_tuple { "_field_defaults" } else { "__dataclass_fields__" };
        let table = self.reach_own(py, class, table)?;
        let default = match self.reach_entry(py, table, name)? {
            Some(field) if !is_tuple => self.reach_attribute(py, field, "default")?,
            default => default,
        };
        Ok(self.mark_outer(default))
    }

    pub(super) fn field_factory(
        &mut self,
        py: Python<'_>,
        class: Slot,
        name: &str,
    ) -> PyResult<Option<Slot>> {
        if !self.ask_of_class(py, "has_factory", class, name)? {
            return Ok(None);
        }
        let fields = self.reach_own(py, class, "__dataclass_fields__")?;
        let Some(field) = self.reach_entry(py, fields, name)? else { return Ok(None) };
        let factory = self.reach_attribute(py, field, "default_factory")?;
        Ok(self.mark_outer(factory))
    }

    pub(super) fn ask_of_class(
        &self,
        py: Python<'_>,
        question: &str,
        class: Slot,
        name: &str,
    ) -> PyResult<bool> {
        helper(py, "_reflection._inspect", question)?
            .call1((self.object(py, class), name))?
            .extract()
    }
}
