//! Operators under their names in NumPy and in the `operator` module.

use rustpython_parser::ast::{CmpOp, Operator, UnaryOp};

use super::taken;
use crate::call::Arguments;
use crate::fault::Outcome;
use crate::translator::Translator;
use crate::value::Value;

#[derive(Clone, Copy)]
enum Operation {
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

/// The operator as a function of the `operator` module.
pub fn operator_function(op: Operator) -> Option<Value> {
    let row = OPERATIONS.iter().find(|row| matches!(row.2, Binary(own) if own == op))?;
    Some(Value::known(&format!("operator.{}", row.1)))
}

impl Translator<'_, '_> {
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
        let mut apply = |this: &mut Self, values: &[Value]| match operation {
            Unary(op) => this.unary(op, &values[0]),
            Binary(op) => this.binary(op, &values[0], &values[1]),
            Comparison(op) => this.compare(op, values[0].clone(), values[1].clone()),
        };
        if module == "operator" {
            return apply(self, &values).map(Some);
        }
        let result = self.broadcast(&values, &mut apply)?;
        self.array(&result, &Value::None).map(Some)
    }
}
