//! Assignments to names, fields, elements and accumulators.

use granum_ir::Scalar;
use rustpython_parser::ast::{self, Expr, Operator, Ranged};

use crate::data::advanced::is_advanced;
use crate::fault::{Code, Outcome, Stop};
use crate::source::annotation::Annotation;
use crate::source::bindings::Bindings;
use crate::state::variables::CellId;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Value};

impl<'a> Translator<'a, '_> {
    pub fn assignment(&mut self, stmt: &'a ast::StmtAssign) -> Outcome<()> {
        if self.assign_atomically(stmt)? {
            return self.paths.reached();
        }
        let value = self.raw(&stmt.value);
        let mut value = self.recover(value)?;
        if let [Expr::Name(name)] = &stmt.targets[..] {
            self.refuse_other_reduction(&name.id, &stmt.value)?;
        }
        if stmt.targets.len() > 1 {
            // The targets share one list or array.
            value = self.settle(&value, "list")?;
            value = self.ir.keep_value(&value);
            self.hold(&value);
        }
        stmt.targets.iter().for_each(|target| self.assign_or_forget(target, value.clone()));
        self.paths.reached()
    }

    pub fn annotated_assignment(&mut self, stmt: &'a ast::StmtAnnAssign) -> Outcome<()> {
        let annotation = match self.annotation(&stmt.annotation) {
            _ if self.is_numbas() => Annotation::Unknown,
            // Whoever declares a variable `float` wants its sums in double precision.
            Annotation::Number(Type::FLOAT) => Annotation::Number(Type::strong(Scalar::F64)),
            other => other,
        };
        let outer = std::mem::replace(&mut self.team.declared, annotation);
        let value = stmt.value.as_deref().map(|value| self.raw(value));
        self.team.declared = outer;
        let value = value.map(|value| self.recover(value)).transpose()?;
        let cell = match &*stmt.target {
            Expr::Name(name) => self.frames.variable(&name.id),
            Expr::Attribute(field) => match self.expr(&field.value)? {
                Value::Object(object) => {
                    let is_field = self.property(&Value::Object(object), &field.attr).is_none();
                    is_field.then(|| self.field_cell(object, &field.attr))
                }
                _ => None,
            },
            _ => None,
        };
        if let Some(cell) = cell {
            self.variables.declare(cell, Some((annotation, self.span_of(stmt.annotation.range()))));
        }
        if let Some(value) = value {
            self.assign_or_forget(&stmt.target, value);
        }
        self.paths.reached()
    }

    pub fn augmented_assignment(&mut self, stmt: &'a ast::StmtAugAssign) -> Outcome<()> {
        let (op, target) = (stmt.op, &*stmt.target);
        let mut held = match target {
            Expr::Subscript(subscript) => {
                let place = self.at(target.range(), |this| {
                    let (base, key) = this.base_and_key(subscript)?;
                    let base = if base.is_array() { this.in_memory(&base)? } else { base };
                    Ok(Value::group(
                        Kind::Tuple,
                        [this.ir.share_value(&base), this.ir.share_value(&key)],
                    ))
                });
                self.recover(place)?
            }
            Expr::Attribute(field) => {
                let base = self.owner(&field.value);
                self.recover(base)?
            }
            _ => Value::None,
        };
        if let Some([base, key]) = held.parts(Kind::Tuple).filter(|_| target.is_subscript_expr())
            && !is_advanced(base, key)
            && matches!(base, Value::View(view) if view.kind == Kind::Array || view.axes.len() == 1 || key.parts(Kind::Tuple).is_some())
        {
            return self.update_element(base, key, stmt);
        }
        let old = self.at(target.range(), |this| match (target, &held) {
            (Expr::Subscript(_), Value::Group(_, parts)) => this.subscript(&parts[0], &parts[1]),
            (Expr::Attribute(field), _) => this.attribute(&held, &field.attr),
            (Expr::Name(name), _) => this.name(&name.id),
            (Expr::Subscript(_), _) => Err(Stop::Silent),
            _ => Err(Code::Syntax.says("this cannot be assigned to")),
        });
        let mut earlier = [self.recover(old)?, held];
        let references = self.held.len();
        self.hold(&earlier[0]);
        let operand = self.after(&mut earlier, |this| this.expr(&stmt.value))?;
        let old;
        [old, held] = earlier;
        if let Value::Accumulator(accumulator) = old {
            self.check_accumulator_operator(accumulator, op)?;
        }
        let old = self.plain(old)?;
        if let Value::View(view) = &old
            && view.root.is_some()
            && target.is_name_expr()
            && self.is_shared_by_trips(&old)
        {
            return self.update_atomically(view, op, &operand);
        }
        // What an array of indices selects is a copy, which is then stored back.
        let is_copy = target.is_subscript_expr()
            && held.parts(Kind::Tuple).is_some_and(|it| is_advanced(&it[0], &it[1]));
        let new = if is_copy {
            Some(self.binary(op, &old, &operand)?)
        } else {
            self.in_place(op, &old, &operand)?
        };
        let Some(mut new) = new else { return Ok(()) };
        if [&old, &new].iter().all(|list| list.sequence_kind() == Some(Kind::List)) {
            if self.known_length(&old) == self.known_length(&new) {
                return Ok(());
            }
            self.held.truncate(references);
            new = self.resize_list(&old, &new, target.is_subscript_expr())?;
        }
        match (target, &held) {
            (Expr::Subscript(_), Value::Group(_, parts)) => {
                self.store_item(&parts[0], &parts[1], &new)
            }
            (Expr::Attribute(field), _) => self.set_attribute(&held, &field.attr, &new),
            _ => self.assign(target, &new),
        }
    }

    /// `base[key] op= value` on a view, which finds the element once.
    fn update_element(
        &mut self,
        base: &Value,
        key: &Value,
        stmt: &'a ast::StmtAugAssign,
    ) -> Outcome<()> {
        let part = self.at(stmt.target.range(), |this| this.locate(base, key).map(Value::from));
        let part = self.recover(part)?;
        let old = match &part {
            Value::View(view) if !(view.atomic && view.axes.is_empty()) => {
                self.read((**view).clone())?
            }
            _ => Value::None,
        };
        let mut earlier = [part, old];
        let operand = self.after(&mut earlier, |this| this.expr(&stmt.value))?;
        let [part @ Value::View(view), old] = &earlier else { return Err(Stop::Silent) };
        if *old == Value::None {
            return self.atomic_update(view, stmt.op, &operand, false).map(drop);
        }
        if let Some(updated) = self.update_each(stmt.op, old, &operand) {
            return updated;
        }
        let new = self.written_binary(stmt.op, old, &operand)?;
        self.refuse_truncation(old, &new)?;
        self.at(stmt.target.range(), |this| this.store(part, &new))
    }

    /// `array op= number` as a loop, if the array's shape is known only when the kernel runs.
    fn update_each(&mut self, op: Operator, array: &Value, number: &Value) -> Option<Outcome<()>> {
        let (Value::View(view), Value::Num(_)) = (array, number) else { return None };
        let combine = crate::library::Operation::Binary(op).function()?;
        (!view.atomic && view.root.is_none() && self.fixed_shape(array).is_none()).then(|| {
            self.call_prelude("update_each", [array.clone(), combine, number.clone()]).map(drop)
        })
    }

    /// The result of `old op= operand`, or `None` if `old` itself was changed.
    fn in_place(&mut self, op: Operator, old: &Value, operand: &Value) -> Outcome<Option<Value>> {
        if let Some(method) =
            self.special_method(old, &format!("__i{}__", crate::eval::operators::spelling(op).1))
        {
            return self.call_with(&method, [operand.clone()]).map(Some);
        }
        if old.is_list_argument() {
            return Err(crate::data::growing::argument_changed());
        }
        if op == Operator::Add && (old.is_growing() || self.is_serial() && self.learn_to_grow(old))
        {
            return self.call_prelude("list_extend", [old.clone(), operand.clone()]).map(|_| None);
        }
        if old.is_growing() && op == Operator::Mult {
            return self.call_prelude("list_repeat", [old.clone(), operand.clone()]).map(|_| None);
        }
        let old =
            &if self.is_whole() && old.is_array() { self.in_memory(old)? } else { old.clone() };
        if let Some(updated) = self.update_each(op, old, operand) {
            return updated.map(|()| None);
        }
        let new = self.written_binary(op, old, operand)?;
        self.refuse_truncation(old, &new)?;
        match old {
            Value::View(view) if view.kind == Kind::Array => self.store(old, &new).map(|()| None),
            _ => Ok(Some(new)),
        }
    }

    /// As NumPy does, in a whole function.
    pub fn refuse_truncation(&mut self, array: &Value, new: &Value) -> Outcome<()> {
        let is_float = |value| self.element_type(value).is_some_and(|ty| ty.scalar.is_float());
        if self.is_whole() && array.is_array() && is_float(new) && !is_float(array) {
            return Err(Code::TypeMismatch
                .says("this would put floats into an array of integers")
                .help("make it an array of floats, or convert the other side with `astype`"));
        }
        Ok(())
    }

    /// Assigns, or records the fault and leaves the target's names unknown.
    pub fn assign_or_forget(&mut self, target: &'a Expr, value: Value) {
        if self.at(target.range(), |this| this.assign(target, &value)).is_err() {
            let mut bindings = Bindings::default();
            bindings.add_target(target);
            self.forget(&bindings);
        }
    }

    fn assign(&mut self, target: &'a Expr, value: &Value) -> Outcome<()> {
        let mut earlier = [value.clone()];
        match target {
            Expr::Name(name) => self.assign_name(&name.id, value),
            Expr::Attribute(field) => {
                let base = self.after(&mut earlier, |this| this.owner(&field.value))?;
                self.set_attribute(&base, &field.attr, &earlier[0])
            }
            Expr::Subscript(subscript) => {
                let (base, key) = self.after(&mut earlier, |this| this.base_and_key(subscript))?;
                // The target may have a fault even if the value is unknown.
                let value = self.plain(earlier[0].clone());
                let value = self.recover(value)?;
                self.store_item(&base, &key, &value)
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                let value = self.plain(value.clone());
                let items = match self.recover(value)? {
                    Value::Unknown => vec![Value::Unknown; elts.len()],
                    value => self.unpack(&value, elts)?,
                };
                let items: Vec<_> = items.iter().map(|item| self.ir.keep_value(item)).collect();
                items.iter().for_each(|item| self.hold(item));
                elts.iter()
                    .zip(items)
                    .for_each(|(target, item)| self.assign_or_forget(target, item));
                Ok(())
            }
            Expr::Starred(starred) => self.assign(&starred.value, value),
            _ => Err(Code::Syntax.says("this cannot be assigned to")),
        }
    }

    /// The `x` of a target `x.name`. An accumulator stays one, since it may have members.
    fn owner(&mut self, expr: &'a Expr) -> Outcome<Value> {
        match self.raw(expr)? {
            accumulator @ Value::Accumulator(_) => Ok(accumulator),
            value => self.at(expr.range(), |this| this.plain(value)),
        }
    }

    /// One value for each target.
    fn unpack(&mut self, value: &Value, targets: &[Expr]) -> Outcome<Vec<Value>> {
        let value = &self.own_items(value)?.map_or_else(|| self.force_for_user(value), Ok)?;
        let star = targets.iter().position(Expr::is_starred_expr);
        if star.is_none()
            && !matches!(value, Value::Generator(_))
            && self.known_length(value).is_none()
        {
            self.expect_length(value, targets.len())?;
            return self.first_items(value, targets.len());
        }
        let mut items = self.items(value)?;
        if let Some(star) = star.filter(|_| items.len() + 1 >= targets.len()) {
            let end = star + items.len() + 1 - targets.len();
            let rest = Value::group(Kind::List, items.drain(star..end));
            items.insert(star, rest);
        }
        if items.len() != targets.len() {
            let (found, expected) = (items.len(), targets.len());
            return Err(Code::Shape
                .says(format!("there are {expected} targets, but {found} values to unpack")));
        }
        Ok(items.into_iter().map(|item| self.unless_sum(item)).collect())
    }

    pub fn assign_name(&mut self, name: &str, value: &Value) -> Outcome<()> {
        let Some(cell) = self.frames.variable(name) else {
            return Err(Code::ReadOnly
                .says(format!(
                    "a kernel cannot assign `{name}`, which belongs to the code around it"
                ))
                .help("store the value in an array, or use `pk.parallel_reduce` for a total"));
        };
        match self.variables[cell].slot.value() {
            Some(&Value::Accumulator(accumulator)) => self.set_accumulator(accumulator, value),
            _ => self.assign_cell(cell, value),
        }
    }

    /// Converts a value as the cell's annotation says, and makes the cell hold it.
    pub fn assign_cell(&mut self, cell: CellId, value: &Value) -> Outcome<()> {
        let mut value = self.unless_sum(value.clone());
        let name = self.variables[cell].name.clone();
        let mut element = None;
        if let Some((annotation, span)) =
            self.variables[cell].declared.filter(|_| value != Value::Unknown)
        {
            let fixed = |stop: Stop| stop.also(span, format!("the type of `{name}` is fixed here"));
            value = self.convert(&value, annotation).map_err(fixed)?;
            if let Annotation::List(ty) = annotation {
                element = ty;
            }
        }
        let value = self.settle_as(&value, &name, element)?;
        self.release(&value);
        self.put(cell, &value);
        Ok(())
    }

    /// An accumulator that is a number is read when it is copied. The others are references.
    pub fn unless_sum(&mut self, value: Value) -> Value {
        match value {
            Value::Accumulator(at) if self.accumulators[at].is_number() => {
                self.accumulated(at).into()
            }
            _ => value,
        }
    }
}
