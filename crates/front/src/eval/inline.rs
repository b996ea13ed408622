//! Inlines the call of a Python function: its frame, its parameters, its body and its result.

use std::mem::{Discriminant, discriminant};

use granum_ir::Span;
use rustpython_parser::ast::{self, Ranged};

use crate::control::flow::{Flow, Role};
use crate::control::state::{CellId, Slot};
use crate::eval::call::Arguments;
use crate::eval::functions::Function;
use crate::eval::names::{Frame, FrameId};
use crate::fault::{Code, Outcome, Stop};
use crate::source::annotation::Annotation;
use crate::source::bindings::Bindings;
use crate::source::syntax::{Body, Definition};
use crate::translator::Translator;
use crate::value::{Kind, Path, Value};

/// How often one call may be in progress at once, whatever its arguments.
const MAX_REENTRIES: usize = 16;

/// A call in progress.
pub struct Activation {
    pub function: usize,
    pub span: Span,
    /// For each argument, its variant and, for a function or record, which one or which class.
    signature: Vec<(Discriminant<Value>, u64)>,
}

impl<'a> Translator<'a, '_> {
    /// A frame for a call of the function, with no variables yet.
    pub fn new_frame(&mut self, function: usize, receiver: Option<&Value>) -> FrameId {
        let Function { definition, placement, host, parent, .. } = self.functions[function];
        let functor = match parent {
            Some(parent) => self.frames[parent].functor,
            None => self.functor_of(receiver),
        };
        self.frames.push(Frame {
            parent,
            key: definition.key(),
            placement,
            host,
            functor,
            ..Frame::default()
        });
        self.frames.len() - 1
    }

    pub fn inline(&mut self, function: usize, arguments: Arguments) -> Outcome<Value> {
        let definition = self.functions[function].definition;
        let given =
            arguments.positional.iter().chain(arguments.keywords.iter().map(|(_, value)| value));
        // The prelude recurses on the ranks of its arguments, which would not end on an unknown one.
        if self.functions[function].placement.is_none()
            && given.clone().any(|value| *value == Value::Unknown)
        {
            return Err(Stop::Silent);
        }
        let signature = given.map(|value| (discriminant(value), self.identity(value))).collect();
        let call = Activation { function, span: self.span, signature };
        self.refuse_recursion(&call)?;
        let frame = self.new_frame(function, arguments.positional.first());
        let values = self.bind(function, arguments).map_err(|stop| {
            match self.functions[function].placement {
                Some(_) => stop.also(self.heading(function), "defined here"),
                None => stop,
            }
        })?;
        let result = self.state.add(definition.name);
        self.calls.push(call);
        self.in_frame(frame, |this| {
            this.add_variables(definition);
            for (parameter, value) in values {
                this.pass(parameter, value);
            }
            let returns = definition
                .returns
                .map(|returns| (this.annotation(returns), this.span_of(returns.range())));
            this.state.cells[result].declared = returns;
            this.scope(Role::Return(result), |this, _| {
                this.function_body(definition.body, result);
                if !this.frames[frame].is_captured {
                    for &cell in this.frames[frame].variables.values() {
                        this.state.cells[cell].is_dead = true;
                    }
                }
            });
        });
        self.calls.pop();
        self.reached()?;
        self.state.cells[result].is_dead = true;
        self.get(result, || format!("the result of `{}`", definition.name))
    }

    fn identity(&mut self, value: &Value) -> u64 {
        match *value {
            Value::Function(function) => self.functions[function].definition.key() as u64,
            _ => self.class_of(value).map_or(value.rank() as u64, |class| class.identity()),
        }
    }

    /// A helper that takes a function, or an operator that hands over to itself with other types,
    /// is entered again without being recursive. The same call with the same kinds of arguments is.
    fn refuse_recursion(&self, call: &Activation) -> Outcome<()> {
        let definition = self.functions[call.function].definition;
        let is_same = |other: &&Activation| {
            self.functions[other.function].definition.key() == definition.key()
                && other.span == call.span
        };
        let mut earlier = self.calls.iter().filter(is_same);
        let is_prelude = self.functions[call.function].placement.is_none();
        if earlier.clone().count() < MAX_REENTRIES
            && (is_prelude || !earlier.any(|other| other.signature == call.signature))
        {
            return Ok(());
        }
        Err(Code::Recursion
            .says(format!("`{}` calls itself, and a kernel has no call stack", definition.name))
            .label("recursive call")
            .help("write it as a loop, with a local list as the stack if it needs one"))
    }

    fn add_variables(&mut self, definition: Definition<'a>) {
        if let Body::Block(body) = definition.body {
            let mut bindings = Bindings::of(body);
            self.imply_nonlocal(&mut bindings);
            for name in bindings.assigned.into_iter().filter(|name| !bindings.outer.contains(name))
            {
                self.add_variable(name);
            }
        }
        let doubtful = self.session.lessons.doubtful.get(&definition.key()).cloned();
        for name in doubtful.unwrap_or_default() {
            let (cell, flag) = (self.add_variable(name), self.state.add(&format!("has_{name}")));
            let no = self.boolean(false);
            self.put(flag, &no);
            self.state.cells[cell].is_assigned = Some(flag);
        }
    }

    fn pass(&mut self, parameter: &'a ast::Arg, value: Value) {
        let cell = self.add_variable(&parameter.arg);
        let annotation = self.parameter_annotation(parameter);
        let declared = Some((annotation, self.span_of(parameter.range)));
        // Outside the kernel's own parameters, an annotation that does not fit is only a comment.
        self.state.cells[cell].declared =
            declared.filter(|_| self.is_convertible(&value, annotation));
        let is_launched = self.team.launched == Some(self.calls.len());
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
        if self.flow == Flow::Live
            && let Ok(value) = self.returned(last, result)
        {
            let outer = self.span;
            self.span = last.map_or(outer, |last| self.span_of(last.range()));
            if self.targets.last().is_some_and(|target| target.jumps.is_empty()) {
                // The only result needs no local, which keeps small helpers out of the IR. As in a
                // local, it is no longer a literal.
                let value = value.map_leaves(Path::default(), &mut |_, leaf| leaf);
                self.state.set(result, Slot::Assigned(value, self.span));
            } else {
                let forced = self.force(&value);
                let value = self.recover(forced).unwrap_or(Value::Unknown);
                self.put(result, &value);
            }
            self.span = outer;
        }
    }

    /// For an `__iter__` that consists of `yield` statements, a tuple of what they give.
    fn yielded(&mut self, body: Body<'a>) -> Option<Outcome<Value>> {
        let running = self.functions[self.calls.last()?.function].definition;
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
            match self.state.cells[result].declared {
                Some((annotation, _)) if self.is_convertible(&value, annotation) => {
                    self.convert(&value, annotation)
                }
                _ => Ok(value),
            }
        });
        self.recover(outcome)
    }
}
