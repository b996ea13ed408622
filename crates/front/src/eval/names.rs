//! What a name means: a variable, something outside the function, or a built-in.

use rustc_hash::FxHashMap;
use rustpython_parser::ast;

use crate::control::state::{CellId, Slot};
use crate::eval::functions::Placement;
use crate::fault::{Code, Outcome, Stop};
use crate::library::names;
use crate::source::bindings::Bindings;
use crate::translator::Translator;
use crate::value::Value;
use crate::{HostId, prelude, pykokkos};

/// A position in `Translator::frames`.
pub type FrameId = usize;

/// The variables of one call or comprehension.
#[derive(Default)]
pub struct Frame<'a> {
    pub variables: FxHashMap<&'a str, CellId>,
    /// The frame in which the code was written.
    pub parent: Option<FrameId>,
    /// The `Definition::key` of the function.
    pub key: usize,
    /// `None` in the prelude.
    pub placement: Option<Placement>,
    /// The function of the running program that the code is part of.
    pub host: Option<HostId>,
    /// The functor whose members the code may name without `self.`.
    pub functor: Option<HostId>,
    /// Whether a function or generator that was written here may outlive the call.
    pub is_captured: bool,
}

impl<'a> Translator<'a, '_> {
    pub fn in_frame<T>(&mut self, frame: FrameId, translate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = translate(self);
        self.frame = outer;
        result
    }

    /// Translates in a new frame that has the variables of a comprehension.
    pub fn in_comprehension<T>(
        &mut self,
        parent: FrameId,
        clauses: &'a [ast::Comprehension],
        translate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let variables = FxHashMap::default();
        self.frames.push(Frame {
            variables,
            parent: Some(parent),
            is_captured: false,
            ..self.frames[parent]
        });
        self.in_frame(self.frames.len() - 1, |this| {
            let mut bindings = Bindings::default();
            clauses.iter().for_each(|clause| bindings.add_target(&clause.target));
            for name in bindings.assigned {
                this.add_variable(name);
            }
            let result = translate(this);
            this.end_variables();
            result
        })
    }

    /// Lets joins ignore the variables of the current frame, unless something may still read them.
    pub fn end_variables(&mut self) {
        let frame = &self.frames[self.frame];
        if !frame.is_captured {
            frame.variables.values().for_each(|&cell| self.state.cells[cell].is_dead = true);
        }
    }

    /// Keeps the variables in reach alive, for a function or generator that is written here.
    pub fn capture_frames(&mut self) {
        let mut frame = Some(self.frame);
        while let Some(at) = frame {
            self.frames[at].is_captured = true;
            frame = self.frames[at].parent;
        }
    }

    /// The variable of this name in the current frame, which is made if it is new.
    pub fn add_variable(&mut self, name: &'a str) -> CellId {
        let variables = &mut self.frames[self.frame].variables;
        *variables.entry(name).or_insert_with(|| self.state.add(name))
    }

    fn enclosing(&self) -> impl Iterator<Item = &Frame<'a>> {
        let first = Some(&self.frames[self.frame]);
        std::iter::successors(first, |frame| frame.parent.map(|parent| &self.frames[parent]))
    }

    pub fn variable(&self, name: &str) -> Option<CellId> {
        self.enclosing().find_map(|frame| frame.variables.get(name).copied())
    }

    pub fn cells_of(&self, bindings: &Bindings) -> Vec<CellId> {
        bindings.assigned.iter().filter_map(|name| self.variable(name)).collect()
    }

    pub fn name(&mut self, name: &'a str) -> Outcome<Value> {
        if let Some(cell) = self.variable(name) {
            let member = self.member_behind_local(name, cell);
            return member.unwrap_or_else(|| self.read_variable(name, cell));
        }
        self.outer_name(name)?.ok_or_else(|| self.unknown_name(name))
    }

    /// What a name that is no variable means.
    pub fn outer_name(&mut self, name: &str) -> Outcome<Option<Value>> {
        let Frame { host: Some(function), functor, .. } = self.frames[self.frame] else {
            return Ok(self.prelude_name(name));
        };
        if let Some(member) = functor.and_then(|functor| self.bare_member(functor, name)) {
            return member.map(Some);
        }
        let Some(object) = self.host_outer(function, name) else {
            let known = names::builtin(name).or_else(|| pykokkos::bare_name(name));
            return known.map(Ok).or_else(|| self.bare_method(functor?, name)).transpose();
        };
        let value = self.import(object, name)?;
        Ok(Some(self.math_name_over_workunit(name, &value).unwrap_or(value)))
    }

    fn prelude_name(&mut self, name: &str) -> Option<Value> {
        let module = prelude::module(name).map(Value::known);
        module.or_else(|| names::builtin(name)).or_else(|| self.prelude_item(name))
    }

    fn read_variable(&mut self, name: &'a str, cell: CellId) -> Outcome<Value> {
        let text = || {
            format!("cannot access local variable '{name}' where it is not associated with a value")
        };
        let variable = &self.state.cells[cell];
        let (flag, is_excused) = (variable.is_assigned, variable.is_excused);
        match variable.slot {
            Slot::Doubtful if flag.is_none() => {
                let owner = self.enclosing().find(|frame| frame.variables.contains_key(name));
                let key = owner.map_or(0, |frame| frame.key);
                let doubtful = self.session.lessons.doubtful.entry(key).or_default();
                if !doubtful.contains(&name) {
                    doubtful.push(name);
                }
                self.is_incomplete = true;
                Err(Stop::Silent)
            }
            Slot::Unassigned if flag.is_none() && !is_excused => Err(self.unassigned(name)),
            Slot::Unassigned | Slot::Doubtful => {
                if !is_excused {
                    let fault = self.unassigned(name);
                    self.record(fault);
                }
                let never = self.exprs().bool(false);
                self.require(never, "UnboundLocalError", &text(), &[]);
                Err(self.diverge())
            }
            _ => {
                if let Some(flag) = flag
                    && let Some(Value::Num(is_assigned)) = self.state.cells[flag].slot.value()
                {
                    self.require(is_assigned.expr, "UnboundLocalError", &text(), &[]);
                }
                self.get(cell, || format!("`{name}`"))
            }
        }
    }

    fn unassigned(&mut self, name: &str) -> Stop {
        let frame = &self.frames[self.frame];
        let is_outer =
            frame.parent.is_some_and(|parent| self.frames[parent].variables.contains_key(name));
        let is_global = frame.host.and_then(|function| self.host_outer(function, name)).is_some();
        let help = if is_outer {
            format!("to change the enclosing function's variable, declare `nonlocal {name}`")
        } else if is_global {
            format!(
                "assigning `{name}` makes it local to the whole function; give the local another name"
            )
        } else {
            format!("give `{name}` a value before this line")
        };
        Code::Unassigned.says(format!("`{name}` is read before it is assigned")).help(help)
    }

    fn unknown_name(&mut self, name: &str) -> Stop {
        let mut names: Vec<String> = self
            .enclosing()
            .flat_map(|frame| frame.variables.keys().map(|&name| name.into()))
            .collect();
        names.sort();
        let Frame { host, functor, .. } = self.frames[self.frame];
        names.extend(
            functor.into_iter().flat_map(|functor| self.field_names(&Value::Host(functor))),
        );
        names.extend(
            host.into_iter().flat_map(|function| self.session.resolver.outer_names(function)),
        );
        names.extend(names::builtin_names().map(String::from));
        Code::UnknownName
            .says(format!("the name `{name}` is not defined"))
            .label("not a variable, a global or a built-in")
            .help("assign it, import it, or make it a parameter")
            .suggest(name, names)
    }
}
