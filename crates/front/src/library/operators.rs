//! Operators under their names in NumPy and in the `operator` module.

use rustpython_parser::ast::{CmpOp, Operator, UnaryOp};

use super::taken;
use crate::eval::call::Arguments;
use crate::fault::Outcome;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::Value;
use granum_ir::{BinaryOp, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Unary(UnaryOp),
    Binary(Operator),
    Comparison(CmpOp),
}

use Operation::*;

/// NumPy's name, the `operator` module's name, and the operator.
const OPERATIONS: &[(&str, &str, Operation)] = &[
    ("negative", "neg", Unary(UnaryOp::USub)),
    ("positive", "pos", Unary(UnaryOp::UAdd)),
    ("invert", "invert", Unary(UnaryOp::Invert)),
    ("add", "add", Binary(Operator::Add)),
    ("subtract", "sub", Binary(Operator::Sub)),
    ("multiply", "mul", Binary(Operator::Mult)),
    ("divide", "truediv", Binary(Operator::Div)),
    ("floor_divide", "floordiv", Binary(Operator::FloorDiv)),
    ("remainder", "mod", Binary(Operator::Mod)),
    ("power", "pow", Binary(Operator::Pow)),
    ("bitwise_and", "and_", Binary(Operator::BitAnd)),
    ("bitwise_or", "or_", Binary(Operator::BitOr)),
    ("bitwise_xor", "xor", Binary(Operator::BitXor)),
    ("left_shift", "lshift", Binary(Operator::LShift)),
    ("right_shift", "rshift", Binary(Operator::RShift)),
    ("equal", "eq", Comparison(CmpOp::Eq)),
    ("not_equal", "ne", Comparison(CmpOp::NotEq)),
    ("less", "lt", Comparison(CmpOp::Lt)),
    ("less_equal", "le", Comparison(CmpOp::LtE)),
    ("greater", "gt", Comparison(CmpOp::Gt)),
    ("greater_equal", "ge", Comparison(CmpOp::GtE)),
];

pub(super) fn arity(name: &str) -> Option<usize> {
    let row = OPERATIONS.iter().find(|row| name.strip_prefix("numpy.") == Some(row.0))?;
    Some(if matches!(row.2, Unary(_)) { 1 } else { 2 })
}

impl Operation {
    /// The operator as a function of the `operator` module.
    pub fn function(self) -> Option<Value> {
        let row = OPERATIONS.iter().find(|row| row.2 == self)?;
        Some(Value::known(&format!("operator.{}", row.1)))
    }
}

impl Translator<'_, '_> {
    fn operate(&mut self, operation: Operation, values: &[Value]) -> Outcome<Value> {
        match operation {
            Unary(op) => self.unary(op, &values[0]),
            Binary(op) => self.binary(op, &values[0], &values[1]),
            Comparison(op) => self.compare(op, values[0].clone(), values[1].clone()),
        }
    }

    /// An operator on arrays, element by element.
    pub fn operate_on_each(&mut self, operation: Operation, values: &[Value]) -> Outcome<Value> {
        let deferred =
            operation.function().map(|function| self.defer(&function, values)).transpose()?;
        let result = match deferred.flatten() {
            Some(deferred) => deferred,
            None => self.broadcast(values, &mut |this, items| this.operate(operation, items))?,
        };
        if matches!(operation, Comparison(_)) {
            Ok(result)
        } else {
            self.with_numpys_type(result, values)
        }
    }

    /// Arithmetic on numbers widens narrow integers. In a whole function, that on arrays does not.
    pub(super) fn with_numpys_type(&mut self, result: Value, operands: &[Value]) -> Outcome<Value> {
        let is_integer = self
            .element_type(&result)
            .filter(|ty| self.is_whole() && result.rank() > 0 && ty.scalar.is_integer());
        let types = |weak: bool| {
            let is_weak = |operand: &&Value| {
                (operand.rank() == 0 && self.element_type(operand).is_some_and(|ty| ty.weak))
                    == weak
            };
            let types =
                operands.iter().filter(is_weak).filter_map(|operand| self.element_type(operand));
            types.map(|ty| Type::strong(ty.scalar)).reduce(Type::join)
        };
        let wanted = match (types(false), types(true)) {
            (Some(strong), Some(weak)) if strong.scalar == Scalar::Bool => Some(weak),
            (strong, _) => strong,
        };
        match is_integer.zip(wanted) {
            Some((own, wanted)) if own.scalar != wanted.scalar => {
                operands.iter().for_each(|operand| self.require_in_range(operand, wanted.scalar));
                let class = self.class_named(wanted, false);
                self.call_with(&Value::known("numpy.astype"), [result, class])
            }
            _ => Ok(result),
        }
    }

    /// NumPy refuses a Python `int` that the type of the array beside it cannot hold.
    fn require_in_range(&mut self, operand: &Value, scalar: Scalar) {
        let &Value::Num(num) = operand else { return };
        if self.type_of(num) == Type::INT && scalar.is_integer() && scalar.bytes() < 8 {
            let narrow = self.cast(num.expr, scalar);
            let again = self.cast(narrow, Scalar::I64);
            let fits = self.ir.op(BinaryOp::Eq, again, num.expr);
            let text = format!("the integer {{}} is out of bounds for {scalar}");
            self.require(fits, "OverflowError", &text, &[num.expr]);
        }
    }

    pub(super) fn operators(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        let (module, own) = name.split_once('.').unwrap_or_default();
        let is_named = |row: &&(&str, &str, Operation)| {
            [("numpy", row.0), ("operator", row.1)].contains(&(module, own))
        };
        let Some(&(.., operation)) = OPERATIONS.iter().find(is_named) else { return Ok(None) };
        let arity = if matches!(operation, Unary(_)) { 1 } else { 2 };
        let values: Vec<_> = taken(arguments)
            .bind_all(name, &["x1", "x2"][..arity], arity)?
            .into_iter()
            .flatten()
            .collect();
        if module == "operator" {
            return self.operate(operation, &values).map(Some);
        }
        if self.is_whole() && values.iter().any(|value| value.rank() > 0) {
            return self.operate_on_each(operation, &values).map(Some);
        }
        if let Some(deferred) = self.defer(&Value::known(name), &values)? {
            return Ok(Some(deferred));
        }
        let result = self.broadcast(&values, &mut |this, items| this.operate(operation, items))?;
        self.array(&result, &Value::None).map(Some)
    }
}
