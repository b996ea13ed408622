//! Operators under their names in NumPy and in the `operator` module.

use rustpython_parser::ast::{CmpOp, Operator, UnaryOp};

use super::taken;
use crate::eval::call::Arguments;
use crate::fault::Outcome;
use crate::translator::Translator;
use crate::value::Value;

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
        if let Some(function) = operation.function()
            && let Some(deferred) = self.defer(&function, values)?
        {
            return Ok(deferred);
        }
        self.broadcast(values, &mut |this, items| this.operate(operation, items))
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
        if let Some(deferred) = self.defer(&Value::known(name), &values)? {
            return Ok(Some(deferred));
        }
        let result = self.broadcast(&values, &mut |this, items| this.operate(operation, items))?;
        self.array(&result, &Value::None).map(Some)
    }
}
