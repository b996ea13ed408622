//! What a name means: a variable, something outside the function, or a built-in.

use rustpython_parser::ast;

use crate::fault::{Code, Outcome, Stop};
use crate::library::names;
use crate::source::bindings::Bindings;
use crate::state::frames::{Frame, FrameId};
use crate::state::variables::{CellId, Slot};
use crate::translator::Translator;
use crate::value::Value;
use crate::{prelude, pykokkos};

impl<'a> Translator<'a, '_> {
    pub fn in_frame<T>(&mut self, frame: FrameId, translate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frames.switch_to(frame);
        let result = translate(self);
        self.frames.switch_to(outer);
        result
    }

    /// Translates in a new frame that has the variables of a comprehension.
    pub fn in_comprehension<T>(
        &mut self,
        parent: FrameId,
        clauses: &'a [ast::Comprehension],
        translate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let frame = self.frames.add_comprehension(parent);
        self.in_frame(frame, |this| {
            let mut bindings = Bindings::default();
            clauses.iter().for_each(|clause| bindings.add_target(&clause.target));
            for name in bindings.assigned {
                this.frames.add_variable(name, &mut this.variables);
            }
            let result = translate(this);
            this.frames.end_variables(&mut this.variables);
            result
        })
    }

    pub fn name(&mut self, name: &'a str) -> Outcome<Value> {
        if let Some(cell) = self.frames.variable(name) {
            let member = self.member_behind_local(name, cell);
            return member.unwrap_or_else(|| self.read_variable(name, cell));
        }
        self.outer_name(name)?.ok_or_else(|| self.unknown_name(name))
    }

    /// What a name that is no variable means.
    pub fn outer_name(&mut self, name: &str) -> Outcome<Option<Value>> {
        let Frame { host: Some(function), functor, .. } = *self.frames.current() else {
            return Ok(self.prelude_name(name));
        };
        if let Some(member) = functor.and_then(|functor| self.bare_member(functor, name)) {
            return member.map(Some);
        }
        let Some(object) = self.host.outer(function, name) else {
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
        let variable = &self.variables[cell];
        let (flag, is_excused) = (variable.is_assigned, variable.is_excused);
        match variable.slot {
            Slot::Doubtful if flag.is_none() => {
                let key = self.frames.owner(name).unwrap_or(0);
                let doubtful = self.session.lessons.doubtful.entry(key).or_default();
                if !doubtful.contains(&name) {
                    doubtful.push(name);
                }
                Err(self.diagnostics.postpone())
            }
            Slot::Private(span) if self.is_numbas() => {
                self.keep_serial(span, format!("`{name}` is read after it"));
                Err(self.diagnostics.postpone())
            }
            Slot::Unassigned if flag.is_none() && !is_excused => Err(self.unassigned(name)),
            Slot::Unassigned | Slot::Doubtful => {
                if !is_excused {
                    let fault = self.unassigned(name);
                    self.record(fault);
                }
                let never = self.ir.exprs().bool(false);
                self.require(never, "UnboundLocalError", &text(), &[]);
                Err(self.paths.diverge())
            }
            _ => {
                if let Some(Value::Num(is_assigned)) = self.variables.flag(cell) {
                    self.require(is_assigned.expr, "UnboundLocalError", &text(), &[]);
                }
                self.variables.get(cell, || format!("`{name}`"))
            }
        }
    }

    fn unassigned(&mut self, name: &str) -> Stop {
        let host = self.frames.current().host;
        let is_global = host.and_then(|function| self.host.outer(function, name)).is_some();
        let help = if self.frames.is_in_parent(name) {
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
        let mut names = self.frames.names();
        let Frame { host, functor, .. } = *self.frames.current();
        names.extend(
            functor.into_iter().flat_map(|functor| self.field_names(&Value::Host(functor))),
        );
        names.extend(
            host.into_iter().flat_map(|function| self.host.resolver().outer_names(function)),
        );
        names.extend(names::builtin_names().map(String::from));
        Code::UnknownName
            .says(format!("the name `{name}` is not defined"))
            .label("not a variable, a global or a built-in")
            .help("assign it, import it, or make it a parameter")
            .suggest(name, names)
    }
}
