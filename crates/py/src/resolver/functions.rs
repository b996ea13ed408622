//! Functions, and the names that they see.
//!
//! A function is guarded by its code object. So a lambda or nested `def` that is made anew for each
//! launch keeps its translation, and its globals and closure are read from the one at hand.

use granum_front::{FunctionSource, Host, NoSource};
use granum_ir::Source;
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;

use super::{Recorder, id};
use crate::decorated::Function;
use crate::objects::helper;
use crate::trace::{Guard, Path, Slot};
use crate::workunit::Workunit;

impl Recorder {
    pub(super) fn function(
        &mut self,
        py: Python<'_>,
        slot: Slot,
        kind: &str,
    ) -> PyResult<(Guard, Host)> {
        let object = self.object(py, slot);
        let mut guard = Guard::Type(object.get_type().unbind());
        let inner = match kind {
            "workunit" => {
                let Workunit { options, atomic, .. } = object.cast::<Workunit>()?.get();
                guard = Guard::Workunit { options: *options, atomic: atomic.clone() };
                self.reach(py, Path::Body(slot))?
            }
            "jit" => {
                guard = Guard::Decorated(object.cast::<Function>()?.get().decoration.clone());
                self.reach(py, Path::Body(slot))?
            }
            "njit" => self.reach_attribute(py, slot, "py_func")?,
            "wrapper" => self.reach_attribute(py, slot, "__wrapped__")?,
            _ => {
                let code = self.reach_own(py, slot, "__code__")?;
                self.steps[code].guard =
                    Guard::Code(PyWeakrefReference::new(&self.object(py, code))?.unbind());
                if kind == "forwarder" { self.cell(py, slot, 0)? } else { None }
            }
        };
        let Some(inner) = inner else { return Ok((guard, Host::Function(source_of(&object)?))) };
        let description = self.description(py, inner)?;
        self.notes[slot].plain = Some(self.plain(inner));
        Ok((guard, description))
    }

    pub(super) fn method(&mut self, py: Python<'_>, slot: Slot) -> PyResult<Host> {
        let function = match self.reach(py, Path::Body(slot))? {
            Some(workunit) => workunit,
            None => self.reach_own(py, slot, "__func__")?,
        };
        let mut receiver = self.reach_own(py, slot, "__self__")?;
        if let Ok(owner) = self.steps[slot].path.parent()
            && self.object(py, owner).is(self.object(py, receiver))
            && owner != receiver
        {
            self.steps[receiver].guard = Guard::SameAs(owner);
            receiver = owner;
        }
        Ok(Host::Method { function: id(function), receiver: id(receiver) })
    }

    pub(super) fn partial(&mut self, py: Python<'_>, slot: Slot) -> PyResult<Host> {
        let function = id(self.reach_own(py, slot, "func")?);
        let positional = id(self.reach_own(py, slot, "args")?);
        let named = self.reach_own(py, slot, "keywords")?;
        let given = self.object(py, named);
        self.steps[named].guard = Guard::Sequence(given.get_type().unbind(), given.len()?);
        let mut keywords = Vec::new();
        for name in given.try_iter()? {
            let name: String = name?.extract()?;
            keywords.extend(self.reach_entry(py, named, &name)?.map(|value| (name, id(value))));
        }
        Ok(Host::Partial { function, positional, keywords })
    }

    fn cell(&mut self, py: Python<'_>, function: Slot, position: usize) -> PyResult<Option<Slot>> {
        let closure = self.reach_own(py, function, "__closure__")?;
        match self.reach(py, Path::Item(closure, position))? {
            Some(cell) => self.reach_attribute(py, cell, "cell_contents"),
            None => Ok(None),
        }
    }

    pub(super) fn outer_name(
        &mut self,
        py: Python<'_>,
        slot: Slot,
        name: &str,
    ) -> PyResult<Option<Slot>> {
        self.description(py, slot)?;
        let function = self.plain(slot);
        let (name, cell): (String, Option<usize>) =
            helper(py, "_reflection._inspect", "outer_place")?
                .call1((self.object(py, function), name))?
                .extract()?;
        let found = match cell {
            Some(position) => self.cell(py, function, position)?,
            None => {
                let globals = self.reach_own(py, function, "__globals__")?;
                let globals = self.merge(py, globals);
                self.reach_entry(py, globals, &name)?
            }
        };
        // The attributes of a captured `self` are members, as they are in the method around it.
        Ok(if name == "self" { found } else { self.mark_outer(found) })
    }

    pub(super) fn default_value(
        &mut self,
        py: Python<'_>,
        slot: Slot,
        name: &str,
    ) -> PyResult<Option<Slot>> {
        self.description(py, slot)?;
        let function = self.plain(slot);
        let from_end: Option<usize> = helper(py, "_reflection._inspect", "position_from_end")?
            .call1((self.object(py, function), name))?
            .extract()?;
        let found = match from_end {
            Some(from_end) => {
                let defaults = self.reach_own(py, function, "__defaults__")?;
                match self.description(py, defaults)? {
                    Host::Sequence { length } if from_end <= length => {
                        self.reach(py, Path::Item(defaults, length - from_end))?
                    }
                    _ => None,
                }
            }
            None => {
                let defaults = self.reach_own(py, function, "__kwdefaults__")?;
                self.reach_entry(py, defaults, name)?
            }
        };
        Ok(self.mark_outer(found))
    }
}

fn source_of(function: &Bound<'_, PyAny>) -> PyResult<Result<FunctionSource, NoSource>> {
    let py = function.py();
    let code = function.getattr("__code__")?;
    let filename = code.getattr("co_filename")?.str()?.to_string_lossy().into_owned();
    match helper(py, "_reflection._source", "find")?.call1((function,)) {
        Ok(found) => Ok(Ok(FunctionSource {
            identity: function.as_ptr().addr() as u64,
            source: Source {
                filename,
                first_line: found.getattr("first_line")?.extract()?,
                text: found.getattr("text")?.extract()?,
            },
            start: found.getattr("start")?.extract()?,
            end: found.getattr("end")?.extract()?,
        })),
        Err(error) if error.is_instance(py, &helper(py, "_reflection._source", "NoSource")?) => {
            Ok(Err(NoSource {
                name: code.getattr("co_name")?.extract()?,
                filename,
                line: code.getattr("co_firstlineno")?.extract()?,
                reason: error.value(py).to_string(),
            }))
        }
        Err(error) => Err(error),
    }
}
