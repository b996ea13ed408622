//! Expressions, evaluated in Python's order.

use granum_ir::{BinaryOp, Const, ExprId, Scalar};
use rustpython_parser::ast::{self, BoolOp, Constant, Expr, Ranged};

use crate::data::sequences::{MAX_WEIGHT, too_many_items};
use crate::eval::unsupported;
use crate::fault::{Code, Outcome, Stop};
use crate::source::syntax::Definition;
use crate::translator::Translator;
use crate::value::{Kind, Num, Value};

/// A subexpression goes into a local at each multiple of this depth, so that IR trees stay shallow.
const SPILL_DEPTH: usize = 48;

impl<'a> Translator<'a, '_> {
    /// The value of an expression that is about to be used.
    pub fn expr(&mut self, expr: &'a Expr) -> Outcome<Value> {
        match self.raw(expr)? {
            value @ (Value::Accumulator(_) | Value::Group(Kind::Optional, _)) => {
                self.at(expr.range(), |this| this.plain(value))
            }
            value => Ok(value),
        }
    }

    /// The value of an expression that may only be passed on: perhaps an accumulator, or `None`.
    pub fn raw(&mut self, expr: &'a Expr) -> Outcome<Value> {
        self.at(expr.range(), |this| {
            let outer = std::mem::take(&mut this.origins);
            let held = this.held.len();
            let mut outcome = this.evaluate(expr);
            this.held.truncate(held);
            if let Ok(value) = &outcome {
                // A call such as `zip(z, z)` doubles a value at no cost, and later walks would not end.
                if expr.is_call_expr() && value.weight(MAX_WEIGHT) >= MAX_WEIGHT {
                    return Err(too_many_items());
                }
                this.hold(value);
            }
            let inner = std::mem::replace(&mut this.origins, outer);
            if let Ok(Value::Num(num)) = &mut outcome {
                if this.ir.kernel.exprs.as_const(num.expr).is_some() {
                    num.origins |= inner;
                    this.origins |= num.origins;
                } else if this.session.budget.depth() % SPILL_DEPTH == 0 {
                    num.expr = this.ir.share(num.expr);
                }
            }
            outcome.and_then(
                |value| if value == Value::Unknown { Err(Stop::Silent) } else { Ok(value) },
            )
        })
    }

    /// Reads an accumulator, and makes sure that what may be `None` is not.
    pub fn plain(&mut self, value: Value) -> Outcome<Value> {
        match value {
            Value::Unknown => Err(Stop::Silent),
            Value::Accumulator(accumulator) => Ok(self.accumulated(accumulator).into()),
            Value::Group(Kind::Optional, parts) => {
                let is_present = self.truth(&parts[0])?;
                self.require(is_present, "TypeError", "this value is None", &[]);
                self.plain(parts[1].clone())
            }
            _ => Ok(value),
        }
    }

    /// Evaluates something after `earlier`, which keep their values even if it assigns variables.
    pub fn after<T>(&mut self, earlier: &mut [Value], evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let (position, mark, time) = (self.ir.position(), self.variables.mark(), self.naming.now());
        let result = evaluate(self);
        let length = self.ir.position();
        self.force_before_writes(earlier, position, time);
        let position = position + self.ir.position() - length;
        if !earlier.is_empty() && self.variables.has_changed(mark) {
            let later = self.ir.split_off(position);
            earlier.iter_mut().for_each(|value| *value = self.ir.keep_value(value));
            self.ir.append(later);
        }
        result
    }

    /// Appends the value of an expression, or those of a starred one. A fault gives an unknown value.
    pub fn push_operand(&mut self, values: &mut Vec<Value>, expr: &'a Expr) -> Outcome<()> {
        if let Expr::Starred(starred) = expr {
            let iterable = self.after(values, |this| this.expr(&starred.value))?;
            let items = self.at(starred.range, |this| this.items(&iterable))?;
            items.iter().for_each(|item| self.hold(item));
            values.extend(items);
        } else {
            let value = self.after(values, |this| this.raw(expr));
            values.push(self.recover(value)?);
        }
        Ok(())
    }

    /// The values of expressions that are about to be used. Each reports its own faults.
    pub fn operands(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Outcome<Vec<Value>> {
        let mut values = Vec::new();
        exprs.into_iter().try_for_each(|expr| self.push_operand(&mut values, expr))?;
        values.into_iter().map(|value| self.plain(value)).collect()
    }

    fn display(&mut self, kind: Kind, exprs: &'a [Expr]) -> Outcome<Value> {
        let mut items = Vec::new();
        exprs.iter().try_for_each(|expr| self.push_operand(&mut items, expr))?;
        if items.contains(&Value::Unknown) {
            return Err(Stop::Silent);
        }
        let items = items.into_iter().map(|item| self.unless_sum(item)).collect();
        self.sequence(kind, items)
    }

    /// A tuple, list or array, unless it is too large.
    pub fn sequence(&mut self, kind: Kind, items: Vec<Value>) -> Outcome<Value> {
        let sequence = Value::group(kind, items);
        match sequence.weight(MAX_WEIGHT) {
            weight if weight >= MAX_WEIGHT => Err(too_many_items()),
            weight => self.spend(weight / 4).map(|()| sequence),
        }
    }

    fn evaluate(&mut self, expr: &'a Expr) -> Outcome<Value> {
        match expr {
            Expr::Constant(constant) => {
                self.literal(&constant.value).ok_or_else(|| unsupported::expression(expr))
            }
            Expr::Name(name) => self.name(&name.id),
            Expr::Attribute(attribute) => {
                let base = self.raw(&attribute.value)?;
                self.attribute(&base, &attribute.attr)
            }
            Expr::Subscript(subscript) => {
                let (base, key) = self.base_and_key(subscript)?;
                self.subscript(&base, &key)
            }
            Expr::Slice(slice) => {
                let bounds = [&slice.lower, &slice.upper, &slice.step];
                let mut given =
                    self.operands(bounds.into_iter().filter_map(Option::as_deref))?.into_iter();
                let parts = bounds.map(|bound| bound.as_ref().and_then(|_| given.next()));
                Ok(Value::group(Kind::Slice, parts.map(|part| part.unwrap_or(Value::None))))
            }
            Expr::BinOp(operation) => {
                let operands = self.operands([&*operation.left, &*operation.right])?;
                self.written_binary(operation.op, &operands[0], &operands[1])
            }
            Expr::UnaryOp(operation) if operation.op.is_not() => {
                self.condition(expr).map(Value::weak)
            }
            Expr::UnaryOp(operation) => {
                let operand = self.expr(&operation.operand)?;
                self.unary(operation.op, &operand)
            }
            Expr::BoolOp(operation) => self.short_circuit(operation.op, &operation.values),
            Expr::Compare(comparison) => {
                let left = self.raw(&comparison.left);
                let left = self.recover(left)?;
                self.chain(left, &comparison.ops, &comparison.comparators)
            }
            Expr::IfExp(choice) => {
                let condition = self.condition_or_unknown(&choice.test)?;
                self.branch(condition, &mut |this, taken| {
                    let mut value = this.raw(if taken { &choice.body } else { &choice.orelse })?;
                    if this.ir.kernel.exprs.as_const(condition).is_none() {
                        value = this.force(&value)?;
                        let items = value.parts(Kind::List).unwrap_or_default();
                        value = this.list_of_pooled("list", items)?.unwrap_or(value);
                    }
                    Ok(this.unless_sum(value))
                })
            }
            Expr::NamedExpr(named) => {
                let (value, name) = (self.raw(&named.value), named.target.as_name_expr());
                let name = &name.ok_or(Stop::Silent)?.id;
                let (value, cell) =
                    (self.recover(value)?, self.frames.add_variable(name, &mut self.variables));
                self.assign_cell(cell, &value)?;
                self.name(name)
            }
            Expr::Call(call) => self.call_expression(call),
            Expr::Lambda(lambda) => self.closure(Definition::of_lambda(lambda)),
            Expr::Tuple(tuple) => self.display(Kind::Tuple, &tuple.elts),
            Expr::List(list) => self.display(Kind::List, &list.elts),
            Expr::ListComp(list) => self.list_comprehension(list),
            Expr::GeneratorExp(generator) => self.generator(generator),
            Expr::JoinedStr(text) => {
                self.operands(&text.values).map(crate::eval::text::concatenation)
            }
            Expr::FormattedValue(field) => self.formatted_value(field),
            _ => Err(unsupported::expression(expr)),
        }
    }

    fn literal(&mut self, constant: &Constant) -> Option<Value> {
        let mut number = |constant| Value::weak(self.ir.exprs().constant(constant));
        Some(match constant {
            Constant::None => Value::None,
            Constant::Ellipsis => Value::known("builtins.Ellipsis"),
            Constant::Str(text) => Value::Text(text.as_str().into()),
            Constant::Bool(value) => number(Const::bool(*value)),
            Constant::Float(value) => number(Const::float(Scalar::F64, *value)),
            Constant::Complex { real, imag } => Value::group(
                Kind::Complex,
                [real, imag].map(|part| number(Const::float(Scalar::F64, *part))),
            ),
            Constant::Int(value) => self.integer_literal(value.try_into().ok()?).into(),
            Constant::Bytes(_) | Constant::Tuple(_) => return None,
        })
    }

    pub fn base_and_key(&mut self, subscript: &'a ast::ExprSubscript) -> Outcome<(Value, Value)> {
        let operands = self.operands([&*subscript.value, &*subscript.slice])?;
        match <[Value; 2]>::try_from(operands) {
            // A tuple that was picked from a table is a view, but means one index per axis.
            Ok([base, key @ Value::View(_)])
                if key.sequence_kind() == Some(Kind::Tuple) && base.rank() > 1 =>
            {
                Ok((base, Value::group(Kind::Tuple, self.items(&key)?)))
            }
            Ok([base, key]) => Ok((base, key)),
            Err(_) => Err(Code::BadIndex.says("a starred index needs a comma after it")),
        }
    }

    /// Whether an expression is true, without the value that `and` and `or` would give.
    pub fn condition(&mut self, expr: &'a Expr) -> Outcome<ExprId> {
        self.at(expr.range(), |this| match expr {
            Expr::BoolOp(operation) => this.all_hold(&operation.values, operation.op.is_and()),
            Expr::UnaryOp(operation) if operation.op.is_not() => {
                let holds = this.condition(&operation.operand)?;
                Ok(this.ir.exprs().not(holds))
            }
            _ => {
                let value = this.raw(expr)?;
                this.truth(&value)
            }
        })
    }

    /// As [`Self::condition`], going on after a fault.
    pub fn condition_or_unknown(&mut self, expr: &'a Expr) -> Outcome<ExprId> {
        match self.condition(expr) {
            Err(Stop::Silent) => Ok(self.unknown_condition()),
            other => other,
        }
    }

    /// The `and` of conditions, or with `is_and` false their `or`.
    pub fn all_hold(&mut self, conditions: &'a [Expr], is_and: bool) -> Outcome<ExprId> {
        let mut so_far = self.ir.exprs().bool(is_and);
        for (position, condition) in conditions.iter().enumerate() {
            if position % SPILL_DEPTH == SPILL_DEPTH - 1 {
                so_far = self.ir.share(so_far);
            }
            let joined = self.branch(so_far, &mut |this, holds| match holds == is_and {
                true => this.condition_or_unknown(condition).map(Value::weak),
                false => Ok(this.ir.boolean(holds)),
            })?;
            so_far = self.truth(&joined)?;
        }
        Ok(so_far)
    }

    fn short_circuit(&mut self, op: BoolOp, operands: &'a [Expr]) -> Outcome<Value> {
        let [first, rest @ ..] = operands else { return Err(Stop::Silent) };
        if rest.is_empty() {
            return self.raw(first);
        }
        self.at(first.range(), |this| {
            let mut left = this.raw(first).map(|left| this.unless_sum(left));
            if let Ok(value) = &mut left
                && !matches!(value, Value::Num(num) if this.type_of(*num).scalar == Scalar::Bool)
            {
                *value = this.ir.share_value(value);
            }
            let left = this.recover(left)?;
            let holds =
                if left == Value::Unknown { this.unknown_condition() } else { this.truth(&left)? };
            this.branch(holds, &mut |this, holds| match &left {
                _ if holds == op.is_and() => this.short_circuit(op, rest),
                Value::Num(num) if this.type_of(*num).scalar == Scalar::Bool => {
                    Ok(Num::new(this.ir.exprs().bool(holds), num.weak).into())
                }
                Value::Group(Kind::Optional, parts) if holds => Ok(parts[1].clone()),
                _ => Ok(left.clone()),
            })
        })
    }

    /// The rest of a chain of comparisons.
    fn chain(&mut self, left: Value, ops: &[ast::CmpOp], operands: &'a [Expr]) -> Outcome<Value> {
        let mut earlier = [left];
        let mut right = self.after(&mut earlier, |this| match &operands[0] {
            Expr::Set(set) if matches!(ops[0], ast::CmpOp::In | ast::CmpOp::NotIn) => {
                this.display(Kind::Tuple, &set.elts)
            }
            operand => this.raw(operand),
        })?;
        if ops.len() > 1 {
            right = self.ir.share_value(&right);
        }
        let [left] = earlier;
        let result = self.compare(ops[0], left, right.clone())?;
        if ops.len() == 1 {
            return Ok(result);
        }
        let holds = self.truth(&result)?;
        self.branch(holds, &mut |this, holds| match holds {
            true => this.at(operands[1].range(), |this| {
                this.chain(right.clone(), &ops[1..], &operands[1..])
            }),
            false => Ok(this.ir.boolean(false)),
        })
    }

    /// `bool(value)`.
    pub fn truth(&mut self, value: &Value) -> Outcome<ExprId> {
        if let Some(method) =
            ["__bool__", "__len__"].iter().find_map(|name| self.special_method(value, name))
        {
            let result = self.call_with(&method, [])?;
            return self.nested_in(|this| this.truth(&result));
        }
        match value {
            Value::Unknown => Err(Stop::Silent),
            Value::None => Ok(self.ir.exprs().bool(false)),
            Value::Text(text) => Ok(self.ir.exprs().bool(!text.is_empty())),
            Value::Group(Kind::Complex, parts) => {
                let (real, imag) = (self.truth(&parts[0])?, self.truth(&parts[1])?);
                Ok(self.ir.op(BinaryOp::Or, real, imag))
            }
            Value::Group(Kind::Optional, parts) => {
                let is_present = self.truth(&parts[0])?;
                let result = self.branch(is_present, &mut |this, is_present| match is_present {
                    true => this.truth(&parts[1]).map(Value::weak),
                    false => Ok(this.ir.boolean(false)),
                })?;
                self.truth(&result)
            }
            _ if value.sequence_kind() == Some(Kind::Array) => Err(Code::TypeMismatch
                .says("an array is neither true nor false")
                .help("test one element, or use `any(...)` or `all(...)`")),
            _ if value.sequence_kind().is_some() || value.is_range() => {
                let length = self.length(value)?;
                Ok(self.ir.op_with(BinaryOp::Ne, length, 0))
            }
            Value::Object(_)
            | Value::Function(_)
            | Value::Known(_)
            | Value::Group(Kind::Method | Kind::Partial, _) => Ok(self.ir.exprs().bool(true)),
            Value::Host(_) if self.class_of(value).is_some() => Ok(self.ir.exprs().bool(true)),
            _ => {
                let number = self.number(value)?.expr;
                let is_bool = self.ir.ty(number) == Scalar::Bool;
                Ok(if is_bool { number } else { self.ir.op_with(BinaryOp::Ne, number, 0) })
            }
        }
    }
}
