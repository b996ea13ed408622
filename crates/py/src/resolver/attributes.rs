//! Attributes of instances, classes, modules and arrays.

use granum_front::{ElementType, Host};
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::Recorder;
use crate::number::Number;
use crate::objects::helper;
use crate::trace::{Guard, Path, Slot};

impl Recorder {
    pub(super) fn member(
        &mut self,
        py: Python<'_>,
        slot: Slot,
        name: &str,
    ) -> PyResult<Option<Slot>> {
        match self.description(py, slot)? {
            Host::Array { element, .. } => self.array_part(py, slot, &element, name),
            Host::Instance { class } => {
                self.instance_member(py, self.plain(slot), class.0 as Slot, name)
            }
            Host::Complex { .. } | Host::Range => self.reach_attribute(py, slot, name),
            Host::Number { .. } if name == "value" => self.enum_value(py, slot),
            _ => {
                let found = self.reach_attribute(py, slot, name)?;
                Ok(self.mark_outer(found))
            }
        }
    }

    /// Guards an extent of at most `limit` by its value, and a longer one only as being longer.
    pub(super) fn short_extent(
        &mut self,
        py: Python<'_>,
        array: Slot,
        axis: usize,
        limit: usize,
    ) -> PyResult<Option<usize>> {
        let shape = self.reach_own(py, self.plain(array), "shape")?;
        let Some(mut slot) = self.reach(py, Path::Item(shape, axis))? else { return Ok(None) };
        let extent: usize = self.object(py, slot).extract()?;
        if extent > limit {
            let least = py.import("builtins")?.getattr("min")?;
            let capped = py.import("functools")?.call_method1("partial", (least, limit + 1))?;
            slot = self.reach(py, Path::Converted(slot, capped.unbind()))?.unwrap_or(slot);
        }
        let Some(number) = Number::read(&self.object(py, slot), self.objects) else {
            return Ok(None);
        };
        self.steps[slot].guard = Guard::Constant(number);
        Ok((extent <= limit).then_some(extent))
    }

    /// A member of an `IntEnum` is a number, and its own value.
    fn enum_value(&self, py: Python<'_>, slot: Slot) -> PyResult<Option<Slot>> {
        Ok(self.object(py, slot).hasattr("_value_")?.then_some(slot))
    }

    fn array_part(
        &mut self,
        py: Python<'_>,
        slot: Slot,
        element: &ElementType,
        name: &str,
    ) -> PyResult<Option<Slot>> {
        let array = self.plain(slot);
        match element {
            ElementType::Record(fields) if fields.iter().any(|(field, _)| field == name) => {
                self.reach(py, Path::Field(array, PyString::intern(py, name).unbind()))
            }
            ElementType::Complex(_) if matches!(name, "real" | "imag") => {
                if let Guard::View(_) = self.steps[array].guard {
                    return self.reach_attribute(py, array, &format!("_{name}"));
                }
                self.reach_attribute(py, array, name)
            }
            _ => Ok(None),
        }
    }

    fn instance_member(
        &mut self,
        py: Python<'_>,
        slot: Slot,
        class: Slot,
        name: &str,
    ) -> PyResult<Option<Slot>> {
        let (place, stored, is_atomic): (String, String, bool) =
            helper(py, "_reflection._inspect", "member_place")?
                .call1((self.object(py, slot), name))?
                .extract()?;
        let found = match place.as_str() {
            "field" => self.reach(py, Path::Field(slot, PyString::intern(py, &stored).unbind()))?,
            "property" => self.reach_attribute(py, class, &stored)?,
            // Missing an entry is much cheaper than the exception of a missing attribute.
            "absent" => {
                let attributes = self.reach_own(py, slot, "__dict__")?;
                self.reach_entry(py, attributes, &stored)?
            }
            _ => self.reach_attribute(py, slot, &stored)?,
        };
        let Some(found) = found else { return Ok(None) };
        let is_listed = self.notes[slot].atomic_members.iter().any(|member| member == name);
        let note = &mut self.notes[found];
        note.is_atomic |= is_atomic || is_listed;
        match place.as_str() {
            "class" => note.is_outer = true,
            "pool" => note.is_outer = false,
            _ => {}
        }
        Ok(Some(found))
    }
}
