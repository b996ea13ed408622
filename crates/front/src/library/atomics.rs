//! Atomic updates: the `atomic_*` functions, and `op=` on a view with the `Atomic` trait.

use granum_ir::{AtomicOp, BinaryOp, ExprId, Scalar, StmtKind};
use rustpython_parser::ast::{CmpOp, Operator};

use super::{Operation, taken};
use crate::eval::call::Arguments;
use crate::fault::{Code, Outcome, count};
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Num, Value, View};

/// Each update by its name in a function's, with its operator if it has one.
const UPDATES: &[(&str, Option<Operator>, BinaryOp)] = &[
    ("add", Some(Operator::Add), BinaryOp::Add),
    ("sub", Some(Operator::Sub), BinaryOp::Sub),
    ("mul", Some(Operator::Mult), BinaryOp::Mul),
    ("div", Some(Operator::Div), BinaryOp::Div),
    ("floordiv", Some(Operator::FloorDiv), BinaryOp::FloorDiv),
    ("mod", Some(Operator::Mod), BinaryOp::Mod),
    ("pow", Some(Operator::Pow), BinaryOp::Pow),
    ("and", Some(Operator::BitAnd), BinaryOp::And),
    ("or", Some(Operator::BitOr), BinaryOp::Or),
    ("xor", Some(Operator::BitXor), BinaryOp::Xor),
    ("lshift", Some(Operator::LShift), BinaryOp::Shl),
    ("rshift", Some(Operator::RShift), BinaryOp::Shr),
    ("min", None, BinaryOp::Min),
    ("max", None, BinaryOp::Max),
];

impl Translator<'_, '_> {
    pub(super) fn atomics(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        let Some(own) = name.strip_prefix("granum.atomic_") else { return Ok(None) };
        let fetched = own.strip_prefix("fetch_");
        let update =
            UPDATES.iter().find(|(name, ..)| *name == fetched.unwrap_or(own)).map(|(.., op)| *op);
        let parameters: &[&str] = match own {
            "increment" | "decrement" => &["view", "indices"],
            "compare_exchange" => &["view", "indices", "expected", "desired"],
            _ if update.is_some() || own == "exchange" => &["view", "indices", "value"],
            _ => return Ok(None),
        };
        let values: Vec<_> = taken(arguments)
            .bind_all(name, parameters, parameters.len())?
            .into_iter()
            .flatten()
            .collect();
        let indices =
            if values[1].rank() > 0 { self.items(&values[1])? } else { vec![values[1].clone()] };
        let given = count(indices.len(), "index", "indices");
        let view = self.locate(&values[0], &Value::group(Kind::Tuple, indices))?;
        if !view.axes.is_empty() {
            let axes = count(values[0].rank(), "axis", "axes");
            return Err(Code::BadIndex
                .says(format!(
                    "an atomic changes one element, but `{}` has {axes} and this gives {given}",
                    view.name
                ))
                .help("give one integer for each axis"));
        }
        let one = Value::weak(self.ir.int(1));
        let old = match (own, update) {
            ("increment", _) => self.atomic_binary(&view, BinaryOp::Add, &one, false),
            ("decrement", _) => self.atomic_binary(&view, BinaryOp::Sub, &one, false),
            (_, Some(op)) => self.atomic_binary(&view, op, &values[2], fetched.is_some()),
            ("exchange", _) => self.atomic(&view, AtomicOp::Exchange, &values[2], true),
            _ => {
                let expected = self.as_element(&view, &values[2])?;
                let desired = self.desired(&view, &values[2], &values[3])?;
                self.atomic(&view, AtomicOp::CompareExchange { expected }, &desired, true)
            }
        };
        old.map(Some)
    }

    /// `element op= operand` as one step. Gives the old value if `is_fetch`.
    pub fn atomic_update(
        &mut self,
        view: &View,
        op: Operator,
        operand: &Value,
        is_fetch: bool,
    ) -> Outcome<Value> {
        match UPDATES.iter().find(|(_, own, _)| *own == Some(op)) {
            Some(_) if op == Operator::Div && self.atomic_scalar(view)?.is_integer() => {
                self.update_by_exchanges(view, BinaryOp::Div, operand)
            }
            Some((.., op)) => self.atomic_binary(view, *op, operand, is_fetch),
            None => Err(self.mismatch(operand, "an array")),
        }
    }

    fn atomic_scalar(&mut self, view: &View) -> Outcome<Scalar> {
        let value = Value::from(view.clone());
        let ty = self.element_type(&value).filter(|_| !self.holds_complex(&value));
        ty.map(|ty| ty.scalar).ok_or_else(|| self.mismatch(&value, "an array of real numbers"))
    }

    fn as_element(&mut self, view: &View, value: &Value) -> Outcome<ExprId> {
        let (scalar, value) = (self.atomic_scalar(view)?, self.number(value)?.expr);
        Ok(self.cast(value, scalar))
    }

    /// Whether every value that `operand` may have is a value of an integer type.
    fn always_fits(&self, operand: Num, scalar: Scalar) -> bool {
        let (own, (least, greatest)) = (self.type_of(operand).scalar, scalar.range());
        match self.ir.kernel.exprs.as_const(operand.expr) {
            Some(constant) => {
                let converted = constant.cast(scalar);
                converted.as_f64() == constant.as_f64() && converted.cast(own) == constant
            }
            None => !own.is_float() && least <= own.range().0 && own.range().1 <= greatest,
        }
    }

    /// What a compare-and-exchange stores. No element equals an integer beyond its type's range, so
    /// the element that matches the wrapped integer gets its own value back.
    fn desired(&mut self, view: &View, expected: &Value, desired: &Value) -> Outcome<Value> {
        let (scalar, expected) = (self.atomic_scalar(view)?, self.number(expected)?);
        if !scalar.is_integer() || self.always_fits(expected, scalar) {
            return Ok(desired.clone());
        }
        let wrapped = self.retyped(expected, Type::strong(scalar));
        let fits = self.compare_numbers(CmpOp::Eq, wrapped, expected).expr;
        let desired = Num::new(self.as_element(view, desired)?, false);
        Ok(self.select(fits, desired, wrapped).into())
    }

    /// An integer, held to the range of another integer type.
    fn saturated(&mut self, integer: Num, scalar: Scalar) -> Num {
        let integer = self.retyped(integer, self.type_of(integer).widened());
        let (own, wanted) = (self.type_of(integer).scalar.range(), scalar.range());
        let raised = self.ir.op_with(BinaryOp::Max, integer.expr, wanted.0.max(own.0));
        Num::new(self.ir.op_with(BinaryOp::Min, raised, wanted.1.min(own.1)), false)
    }

    /// Updates an integer element by an operand that is not converted first. Gives the old value.
    fn update_by_exchanges(
        &mut self,
        view: &View,
        op: BinaryOp,
        operand: &Value,
    ) -> Outcome<Value> {
        let operator = UPDATES.iter().find(|update| update.2 == op).and_then(|update| update.1);
        let combine = operator.and_then(|operator| Operation::Binary(operator).function());
        let extreme =
            Value::known(if op == BinaryOp::Min { "builtins.min" } else { "builtins.max" });
        let arguments = [view.clone().into(), combine.unwrap_or(extreme), operand.clone()];
        self.call_prelude("update_atomically", arguments)
    }

    fn atomic_binary(
        &mut self,
        view: &View,
        mut op: BinaryOp,
        operand: &Value,
        is_fetch: bool,
    ) -> Outcome<Value> {
        if let Some(parts) = self
            .complex_views(view)
            .filter(|_| !is_fetch && matches!(op, BinaryOp::Add | BinaryOp::Sub))
        {
            for (part, operand) in parts.iter().zip(self.complex_parts(operand)?) {
                self.atomic_binary(part, op, &operand.into(), false)?;
            }
            return Ok(Value::None);
        }
        let scalar = self.atomic_scalar(view)?;
        let mut operand = self.number(operand)?;
        if scalar.is_integer() && op == BinaryOp::Div {
            op = BinaryOp::FloorDiv;
        }
        if scalar.is_integer() && !self.always_fits(operand, scalar) {
            use BinaryOp::*;
            match (op, self.type_of(operand).scalar.is_float()) {
                // These wrap alike, whether the operand or the result is converted.
                (Add | Sub | Mul, false) | (And | Or | Xor, _) | (Shl | Shr, true) => {}
                (Min | Max, false) => operand = self.saturated(operand, scalar),
                _ => return self.update_by_exchanges(view, op, &operand.into()),
            }
        }
        let mut operand = self.retyped(operand, Type::strong(scalar));
        if scalar.is_integer() {
            self.require_integer_operand(op, &mut operand);
        }
        if !op.accepts(scalar) {
            let needed = if scalar.is_float() { "integers" } else { "numbers" };
            return Err(Code::TypeMismatch.says(format!(
                "this atomic needs an array of {needed}, but `{}` holds {scalar}",
                view.name
            )));
        }
        self.atomic(view, AtomicOp::Update(op), &operand.into(), is_fetch)
    }

    /// Gives the old value if `is_fetch`.
    fn atomic(
        &mut self,
        view: &View,
        op: AtomicOp,
        value: &Value,
        is_fetch: bool,
    ) -> Outcome<Value> {
        let (scalar, value) = (self.atomic_scalar(view)?, self.as_element(view, value)?);
        self.require_writable(view)?;
        if self.is_private(view.arrays()[0]) {
            return Err(Code::TypeMismatch
                .says(format!("`{}` belongs to one iteration, so it needs no atomic", view.name))
                .help("use an ordinary assignment"));
        }
        if self.half_in(view.arrays()[0]).is_some() {
            let old = self.atomic_on_half(view, op, value)?;
            return Ok(if is_fetch { old } else { Value::None });
        }
        self.access(view, &mut |this, element| {
            let old = is_fetch.then(|| this.ir.kernel.add_local("old", scalar));
            this.ir.emit(StmtKind::Atomic { op, element, value, old });
            Ok(old.map_or(Value::None, |old| Num::new(this.ir.kernel.read(old), false).into()))
        })
    }
}
