//! The workunits and arguments of one launch, flattened into the objects that a trace starts from.

use granum_front::Pattern;
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use smallvec::SmallVec;

use crate::objects::{Objects, has_type, helper};
use crate::workunit::{BoundWorkunit, Workunit};

/// A launch as the user wrote it, without its label and policy.
pub struct Call<'a, 'py> {
    pub pattern: Pattern,
    /// One workunit, or a list of them.
    pub workunit: &'a Bound<'py, PyAny>,
    pub positional: Option<&'a Bound<'py, PyTuple>>,
    pub keywords: Option<&'a Bound<'py, PyDict>>,
    pub output: Option<&'a Bound<'py, PyAny>>,
    pub initial: Option<&'a Bound<'py, PyAny>>,
    /// See [`granum_front::Call::carry`].
    pub carry: Option<&'a Bound<'py, PyAny>>,
    /// Whether to return a `_reductions.Partial`, for joining with the results of other ranks.
    pub is_partial: bool,
}

impl<'a, 'py> Call<'a, 'py> {
    pub fn new(
        pattern: Pattern,
        workunit: &'a Bound<'py, PyAny>,
        keywords: Option<&'a Bound<'py, PyDict>>,
    ) -> Self {
        let (positional, output, initial, carry, is_partial) = Default::default();
        Self { pattern, workunit, positional, keywords, output, initial, carry, is_partial }
    }

    pub fn is_fused(&self) -> bool {
        self.workunit.is_instance_of::<PyList>() || self.workunit.is_instance_of::<PyTuple>()
    }
}

/// The names by which granum's Python code speaks of patterns.
pub const PATTERNS: [(&str, Pattern); 5] = [
    ("for", Pattern::For),
    ("reduce", Pattern::Reduce),
    ("scan", Pattern::Scan),
    ("scan_total", Pattern::ScanTotal),
    ("auto", Pattern::ForOrReduce),
];

/// What an object is to its launch. Arguments belong to the last workunit before them.
pub enum Role<Name> {
    Workunit,
    Positional,
    Keyword(Name),
    Output,
    Initial,
    Carry,
}

#[derive(Default)]
pub struct Arguments<'py> {
    pub roles: SmallVec<[Role<Bound<'py, PyAny>>; 12]>,
    pub objects: SmallVec<[Bound<'py, PyAny>; 12]>,
}

impl<'py> Arguments<'py> {
    fn push(&mut self, role: Role<Bound<'py, PyAny>>, object: Bound<'py, PyAny>) {
        self.roles.push(role);
        self.objects.push(object);
    }

    fn push_keywords(&mut self, keywords: &Bound<'py, PyDict>) {
        for (name, value) in keywords {
            self.push(Role::Keyword(name), value);
        }
    }

    pub fn fill(&mut self, call: &Call<'_, 'py>) -> PyResult<()> {
        if call.is_fused() {
            self.fill_fused(call)?;
        } else {
            self.fill_single(call);
        }
        for (role, object) in
            [(Role::Output, call.output), (Role::Initial, call.initial), (Role::Carry, call.carry)]
        {
            if let Some(object) = object {
                self.push(role, object.clone());
            }
        }
        Ok(())
    }

    pub fn fill_single(&mut self, call: &Call<'_, 'py>) {
        self.push(Role::Workunit, call.workunit.clone());
        for argument in call.positional.into_iter().flatten() {
            self.push(Role::Positional, argument);
        }
        if let Some(keywords) = call.keywords {
            self.push_keywords(keywords);
        }
    }

    fn fill_fused(&mut self, call: &Call<'_, 'py>) -> PyResult<()> {
        if matches!(call.pattern, Pattern::Scan | Pattern::ScanTotal) {
            return Err(PyRuntimeError::new_err("a scan takes one workunit, not a list of them"));
        }
        let count = call.workunit.len()?;
        if count == 0 || call.output.is_some() {
            return Err(PyTypeError::new_err(
                "a list of workunits needs at least one, and takes no output",
            ));
        }
        for (position, workunit) in call.workunit.try_iter()?.enumerate() {
            let name = format!("args_{position}");
            let found = call.keywords.map(|keywords| keywords.get_item(&name)).transpose()?;
            let Some(keywords) = found.flatten() else {
                let message = format!("workunit {position} of the list needs `{name}={{...}}`");
                return Err(PyRuntimeError::new_err(message));
            };
            let not_dict =
                |_| PyTypeError::new_err(format!("`{name}` must be a dict of arguments"));
            self.push(Role::Workunit, workunit?);
            self.push_keywords(keywords.cast().map_err(not_dict)?);
        }
        for (name, value) in call.keywords.into_iter().filter(|all| all.len() > count).flatten() {
            if call.pattern == Pattern::Reduce && name.eq("reducer")? {
                self.push(Role::Keyword(name), value);
            } else if !(0..count).any(|position| name.to_string() == format!("args_{position}")) {
                let message =
                    format!("`{name}` belongs in the `args_` dict of one of the workunits");
                return Err(PyTypeError::new_err(message));
            }
        }
        Ok(())
    }

    /// The roles, in a form that can be kept.
    pub fn own_roles(&self) -> PyResult<Vec<Role<Py<PyString>>>> {
        let own = |role: &Role<Bound<'py, PyAny>>| {
            Ok(match role {
                Role::Workunit => Role::Workunit,
                Role::Positional => Role::Positional,
                Role::Keyword(name) => Role::Keyword(name.cast::<PyString>()?.clone().unbind()),
                Role::Output => Role::Output,
                Role::Initial => Role::Initial,
                Role::Carry => Role::Carry,
            })
        };
        self.roles.iter().map(own).collect()
    }

    pub fn has_roles(&self, roles: &[Role<Py<PyString>>]) -> bool {
        self.roles.len() == roles.len()
            && self.roles.iter().zip(roles).all(|pair| match pair {
                (Role::Keyword(given), Role::Keyword(name)) => {
                    given.is(name) || given.eq(name).unwrap_or(false)
                }
                (Role::Workunit, Role::Workunit)
                | (Role::Positional, Role::Positional)
                | (Role::Output, Role::Output)
                | (Role::Initial, Role::Initial)
                | (Role::Carry, Role::Carry) => true,
                _ => false,
            })
    }

    /// The address of the first workunit's code, which all launches of it have in common.
    pub fn site(&self, objects: &Objects) -> PyResult<usize> {
        let py = self.objects[0].py();
        let mut body = self.objects[0].clone();
        while !has_type(&body, &objects.function_type) {
            body = if let Ok(bound) = body.cast_exact::<BoundWorkunit>() {
                bound.get().workunit.get().function.bind(py).clone()
            } else if let Ok(workunit) = body.cast::<Workunit>() {
                workunit.get().function.bind(py).clone()
            } else if has_type(&body, &objects.method_type) {
                body.getattr(intern!(py, "__func__"))?
            } else {
                helper(py, "_launching._launch", "function_of")?.call1((body,))?
            };
        }
        Ok(body.getattr(intern!(py, "__code__"))?.as_ptr().addr())
    }
}
