//! Inlines the call of a Python function: its frame, its parameters, its body and its result.

use std::mem::discriminant;

use rustpython_parser::ast::{self, Ranged};

use crate::eval::call::Arguments;
use crate::eval::functions::Function;
use crate::fault::{Outcome, Stop};
use crate::source::annotation::Annotation;
use crate::source::bindings::Bindings;
use crate::source::syntax::{Body, Definition};
use crate::state::calls::Activation;
use crate::state::frames::FrameId;
use crate::state::paths::Role;
use crate::state::variables::{CellId, Slot};
use crate::translator::Translator;
use crate::value::{Kind, Path, Value};

impl<'a> Translator<'a, '_> {
    /// A frame for a call of the function, with no variables yet.
    pub fn new_frame(&mut self, function: usize, receiver: Option<&Value>) -> FrameId {
        let Function { definition, placement, host, parent, .. } = self.functions[function];
        let functor = if parent.is_none() { self.functor_of(receiver) } else { None };
        self.frames.add_call(definition.key(), parent, placement, host, functor)
    }

    pub fn inline(&mut self, function: usize, mut arguments: Arguments) -> Outcome<Value> {
        let Function { definition, placement, .. } = self.functions[function];
        let is_prelude = placement.is_none();
        if self.is_elementwise(function)
            && let Some(array) = self.call_elementwise(function, &mut arguments)?
        {
            return Ok(array);
        }
        let decoration = self.decoration_of(function);
        let own = decoration
            .clone()
            .filter(|_| self.functions[function].parent.is_none())
            .unwrap_or_default();
        let given =
            arguments.positional.iter().chain(arguments.keywords.iter().map(|(_, value)| value));
        // The prelude recurses on the ranks of its arguments, which would not end on an unknown one.
        if is_prelude && given.clone().any(|value| *value == Value::Unknown) {
            return Err(Stop::Silent);
        }
        let signature = given.map(|value| (discriminant(value), self.identity(value))).collect();
        let call = Activation { definition, is_prelude, decoration, span: self.ir.span, signature };
        self.calls.refuse_recursion(&call)?;
        let frame = self.new_frame(function, arguments.positional.first());
        let mut values = self.bind(function, arguments).map_err(|stop| {
            if is_prelude { stop } else { stop.also(self.heading(function), "defined here") }
        })?;
        let declared = self.apply_signature(
            &own,
            &mut Vec::from_iter(values.iter_mut().map(|(_, value)| value)),
        )?;
        let result = self.variables.add(definition.name);
        self.calls.push(call);
        self.in_frame(frame, |this| {
            this.add_variables(definition);
            for (parameter, value) in values {
                this.pass(parameter, value);
            }
            let returns = definition
                .returns
                .map(|returns| (this.annotation(returns), this.span_of(returns.range())));
            let returns = if declared == Annotation::Unknown {
                returns.filter(|_| !this.is_numbas())
            } else {
                Some((declared, this.ir.span))
            };
            this.variables.declare_initially(result, returns);
            this.declare_locals(&own);
            this.scope(Role::Return(result), |this, _| {
                this.function_body(definition.body, result);
                this.refuse_generator(definition);
                this.frames.end_variables(&mut this.variables);
            });
        });
        self.calls.pop();
        self.paths.reached()?;
        self.variables.kill(result);
        self.variables.get(result, || format!("the result of `{}`", definition.name))
    }

    /// Even a `yield` that is never reached makes a function a generator.
    fn refuse_generator(&mut self, definition: Definition<'a>) {
        if let Body::Block(body) = definition.body
            && definition.name != "__iter__"
            && self.frames.is_user_code()
            && let Some(found) = Bindings::of(body).first_yield
        {
            _ = self.at::<()>(found.range(), |_| Err(super::unsupported::expression(found)));
        }
    }

    fn identity(&mut self, value: &Value) -> u64 {
        match *value {
            Value::Function(function) => self.functions[function].definition.key() as u64,
            _ => self.class_of(value).map_or(value.rank() as u64, |class| class.identity()),
        }
    }

    fn add_variables(&mut self, definition: Definition<'a>) {
        if let Body::Block(body) = definition.body {
            let mut bindings = Bindings::of(body);
            self.imply_nonlocal(&mut bindings);
            for name in bindings.assigned.into_iter().filter(|name| !bindings.outer.contains(name))
            {
                self.frames.add_variable(name, &mut self.variables);
            }
        }
        let doubtful = self.session.lessons.doubtful.get(&definition.key()).cloned();
        for name in doubtful.unwrap_or_default() {
            let cell = self.frames.add_variable(name, &mut self.variables);
            let flag = self.variables.add_flag(cell);
            let no = self.ir.boolean(false);
            self.put(flag, &no);
        }
    }

    fn pass(&mut self, parameter: &'a ast::Arg, value: Value) {
        let cell = self.frames.add_variable(&parameter.arg, &mut self.variables);
        let annotation = if self.is_numbas() {
            Annotation::Unknown
        } else {
            self.parameter_annotation(parameter)
        };
        let declared = Some((annotation, self.span_of(parameter.range)));
        // Outside the kernel's own parameters, an annotation that does not fit is ignored.
        let fits = self.is_convertible(&value, annotation);
        self.variables.declare_initially(cell, declared.filter(|_| fits));
        let is_launched = self.team.launched == Some(self.calls.depth());
        let outcome = match value {
            Value::Accumulator(_)
                if is_launched || matches!(annotation, Annotation::Accumulator(..)) =>
            {
                self.put(cell, &value);
                Ok(())
            }
            _ => self.assign_cell(cell, &value),
        };
        if let Err(stop) = outcome {
            self.record(stop);
            self.put(cell, &Value::Unknown);
        }
    }

    fn function_body(&mut self, body: Body<'a>, result: CellId) {
        if let Some(yielded) = self.yielded(body) {
            if let Ok(items) = self.recover(yielded) {
                self.put(result, &items);
            }
            return;
        }
        let last = match body {
            Body::Lambda(value) => Some(value),
            Body::Block([before @ .., ast::Stmt::Return(last)]) => {
                self.statements(before);
                last.value.as_deref()
            }
            Body::Block(block) => {
                self.statements(block);
                None
            }
        };
        if self.paths.reached().is_ok()
            && let Ok(value) = self.returned(last, result)
        {
            let outer = self.ir.span;
            self.ir.span = last.map_or(outer, |last| self.span_of(last.range()));
            if self.paths.has_no_jumps() {
                // The only result needs no local, which keeps small helpers out of the IR. As in a
                // local, it is no longer a literal.
                let value = value.map_leaves(Path::default(), &mut |_, leaf| leaf);
                self.variables.set(result, Slot::Assigned(value, self.ir.span));
            } else {
                let forced = self.force(&value);
                let value = self.recover(forced).unwrap_or(Value::Unknown);
                self.put(result, &value);
            }
            self.ir.span = outer;
        }
    }

    /// For an `__iter__` that consists of `yield` statements, a tuple of what they give.
    fn yielded(&mut self, body: Body<'a>) -> Option<Outcome<Value>> {
        let running = self.calls.running()?;
        let (Body::Block(block), "__iter__") = (body, running.name) else { return None };
        let mut items = Vec::new();
        for stmt in block {
            match &*stmt.as_expr_stmt()?.value {
                ast::Expr::Constant(_) => {}
                ast::Expr::Yield(item) => items.push(item.value.as_deref()?),
                ast::Expr::YieldFrom(all) if block.len() == 1 => {
                    return Some(self.expr(&all.value));
                }
                _ => return None,
            }
        }
        Some(self.operands(items).map(|items| Value::group(Kind::Tuple, items)))
    }

    /// The value of a `return`, converted as the function's annotation says.
    pub fn returned(&mut self, value: Option<&'a ast::Expr>, result: CellId) -> Outcome<Value> {
        let Some(value) = value else { return Ok(Value::None) };
        let outcome = self.raw(value).and_then(|value| {
            let value = self.unless_sum(value);
            match self.variables[result].declared {
                Some((annotation, _)) if self.is_convertible(&value, annotation) => {
                    self.convert(&value, annotation)
                }
                _ => Ok(value),
            }
        });
        self.recover(outcome)
    }
}
