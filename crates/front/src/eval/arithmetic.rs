//! Operations on single real numbers: their types, their IR and the failures that they imply.

use granum_ir::{BinaryOp, BuiltinId, Const, Expr, ExprId, Scalar, UnaryOp};
use rustpython_parser::ast::{self, CmpOp, Operator};

use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Num, Value};

/// Higher constant powers of a float go to `pow`, which rounds once.
const MAX_MULTIPLIED_POWER: i128 = 16;

impl Translator<'_, '_> {
    pub fn type_of(&self, num: Num) -> Type {
        Type { scalar: self.ir.ty(num.expr), weak: num.weak }
    }

    /// An integer made of literals. Above int64 it is a uint64, and beyond that a float.
    pub fn integer_literal(&mut self, value: i128) -> Num {
        let fits = |scalar: &Scalar| (scalar.range().0..=scalar.range().1).contains(&value);
        let scalar = [Scalar::I64, Scalar::U64].into_iter().find(fits).unwrap_or(Scalar::F64);
        Num {
            literal: Some(value),
            ..Num::new(self.ir.constant(scalar, value), scalar != Scalar::U64)
        }
    }

    pub fn number(&mut self, value: &Value) -> Outcome<Num> {
        match value {
            Value::Num(num) => Ok(*num),
            Value::Accumulator(accumulator) => Ok(self.accumulated(*accumulator)),
            Value::Group(crate::value::Kind::Optional, _) => {
                let value = self.plain(value.clone())?;
                self.number(&value)
            }
            Value::View(view) if view.axes.is_empty() && !view.arrays().is_empty() => {
                let element = self.read((**view).clone())?;
                self.number(&element)
            }
            _ if self.enum_value(value).is_some() => Err(self
                .mismatch(value, "a number")
                .help("take its `.value`, or derive the class from `IntEnum`")),
            _ if value.is_complex() => Err(self
                .mismatch(value, "a real number")
                .help("take `.real`, `.imag` or `abs(...)` of it")),
            _ => Err(self.mismatch(value, "a number")),
        }
    }

    /// A value that must be an integer, as an int64.
    pub fn integer(&mut self, value: &Value) -> Outcome<ExprId> {
        let num = self.number(value)?;
        if self.type_of(num).scalar.is_float() {
            let help = "convert it with `int(...)`, or divide with `//` rather than `/`";
            return Err(self.mismatch(value, "an integer").help(help));
        }
        Ok(self.cast(num.expr, Scalar::I64))
    }

    /// An integer that shapes the kernel, such as a length. `what` names it in a report.
    pub fn constant_integer(&mut self, value: &Value, what: &str) -> Outcome<i64> {
        let expr = self.integer(value)?;
        let Some(constant) = self.ir.as_int(expr) else {
            self.fix_extents(&[expr], crate::data::extents::MAX_FIXED_EXTENT)?;
            return Err(Code::NotConstant
                .says(format!("{what} must be known before the kernel runs"))
                .help("use a literal or a global number, not an argument or something computed from one"));
        };
        self.inputs.pin(value);
        Ok(constant as i64)
    }

    pub fn cast(&mut self, expr: ExprId, scalar: Scalar) -> ExprId {
        let exprs = self.ir.exprs();
        // `math.floor(x)` on its way to a float skips the integer, so that infinities and NaN survive.
        if let Expr::Cast(inner) = exprs[expr]
            && let Expr::Call(builtin, _) = exprs[inner]
            && scalar.is_float()
            && exprs.ty(expr) == Scalar::I64
            && ["floor", "ceil", "trunc", "rint"].contains(&builtin.row().name)
        {
            // An integer has no negative zero, and adding zero removes it.
            let (whole, zero) = (exprs.cast(inner, scalar), exprs.constant(Const::int(scalar, 0)));
            return exprs.binary(BinaryOp::Add, whole, zero);
        }
        exprs.cast(expr, scalar)
    }

    pub fn retyped(&mut self, num: Num, ty: Type) -> Num {
        Num { origins: num.origins, ..Num::new(self.cast(num.expr, ty.scalar), ty.weak) }
    }

    /// The type of `num` next to `other`: a literal that fits takes an integer's type.
    fn beside(&self, num: Num, other: Type) -> Type {
        let fits = |value| (other.scalar.range().0..=other.scalar.range().1).contains(&value);
        let adapts = num.weak && other.scalar.is_integer() && num.literal.is_some_and(fits);
        if adapts { other } else { self.type_of(num) }
    }

    pub fn common_type(&self, a: Num, b: Num) -> Type {
        self.beside(a, self.type_of(b)).join(self.beside(b, self.type_of(a)))
    }

    fn arithmetic_type(&self, a: Num, b: Num) -> Type {
        let (x, y) = (self.type_of(a), self.type_of(b));
        if x.scalar.is_float() || y.scalar.is_float() {
            return x.join(y);
        }
        match self.common_type(a, b) {
            ty if ty.scalar == Scalar::U64
                || x.scalar.bytes().min(y.scalar.bytes()) >= 4 && ty.scalar.bytes() >= 4 =>
            {
                ty
            }
            ty => Type { scalar: x.widened().join(y.widened()).scalar, weak: ty.weak },
        }
    }

    pub fn select(&mut self, condition: ExprId, a: Num, b: Num) -> Num {
        let ty = self.type_of(a).join(self.type_of(b));
        let ty = self.holding(ty, &[&a.into(), &b.into()]);
        let otherwise = self.ir.exprs().not(condition);
        let a = self.cast_for_join(a.expr, ty.scalar, condition);
        let b = self.cast_for_join(b.expr, ty.scalar, otherwise);
        Num::new(self.ir.exprs().select(condition, a, b), ty.weak)
    }

    /// The exact `Min` or `Max` of a uint64 and an `int` that may be negative, if that is what they are.
    pub fn unsigned_extreme(&mut self, op: BinaryOp, a: Num, b: Num) -> Option<Num> {
        let (unsigned, int) = if self.type_of(a) == Type::INT { (b, a) } else { (a, b) };
        if self.type_of(unsigned).scalar != Scalar::U64
            || self.type_of(int) != Type::INT
            || int.literal.is_some_and(|literal| literal >= 0)
        {
            return None;
        }
        Some(if op == BinaryOp::Max {
            let raised = self.ir.op_with(op, int.expr, 0);
            let raised = self.cast(raised, Scalar::U64);
            Num::new(self.ir.op(op, unsigned.expr, raised), false)
        } else {
            let lowered = self.ir.op_with(op, unsigned.expr, i64::MAX.into());
            let lowered = self.cast(lowered, Scalar::I64);
            Num::new(self.ir.op(op, lowered, int.expr), true)
        })
    }

    /// Raises what NumPy does if a negative literal is to become a uint64. The operations that
    /// wrap, such as `+` and `&`, can take one.
    pub fn require_fitting_literals(&mut self, ty: Type, operands: &[Num]) {
        let is_negative = |num: &&Num| num.literal.is_some_and(|literal| literal < 0);
        if let Some(negative) =
            operands.iter().find(is_negative).filter(|_| ty.scalar == Scalar::U64)
        {
            let (never, value) =
                (self.ir.exprs().bool(false), self.cast(negative.expr, Scalar::I64));
            self.require(
                never,
                "OverflowError",
                "the integer {} is out of bounds for uint64",
                &[value],
            );
        }
    }

    /// Calls a row of the table of built-ins on arguments of one type.
    pub fn builtin(&mut self, name: &str, arguments: &[ExprId]) -> Outcome<ExprId> {
        let missing = || Code::Internal.says(format!("granum has no built-in `{name}`"));
        Ok(self.ir.kernel.exprs.call(BuiltinId::named(name).ok_or_else(missing)?, arguments))
    }

    pub fn arithmetic(&mut self, op: Operator, a: Num, b: Num) -> Outcome<Num> {
        use Operator::*;
        let (left, right) = (self.type_of(a), self.type_of(b));
        if let Some(exact) = a.literal.zip(b.literal).and_then(|(a, b)| self.exact(op, a, b)) {
            return Ok(exact);
        }
        if op == Mod && b.literal == Some(1 << 64) && !left.scalar.is_float() {
            return Ok(self.retyped(a, Type::strong(Scalar::U64)));
        }
        let mut ty = self.arithmetic_type(a, b);
        let are_integers = !left.scalar.is_float() && !right.scalar.is_float();
        if matches!(op, BitAnd | BitOr | BitXor | LShift | RShift) {
            if !are_integers {
                let float = if left.scalar.is_float() { a } else { b };
                let help = match self.plain_accumulator_name(float.expr) {
                    Some(name) => format!(
                        "to make the accumulator `{name}` an integer, annotate it `pk.Acc[int]`, or \
                         leave it unannotated and pass `reducer=pk.BAnd` or `reducer=pk.BOr`"
                    ),
                    None => "bitwise operators take integers; a power is written `**`".to_owned(),
                };
                return Err(self.mismatch(&float.into(), "an integer").help(help));
            } else if ty.scalar.is_float() {
                // No integer type holds both int64 and uint64, but their bits fit.
                ty = if matches!(op, LShift | RShift) {
                    left.widened()
                } else {
                    Type::strong(Scalar::U64)
                };
            } else if !matches!(op, LShift | RShift) {
                // These cannot overflow, so nothing widens.
                ty = self.common_type(a, b);
            }
        }
        if matches!(op, FloorDiv | Mod | RShift) {
            self.require_fitting_literals(ty, &[a, b]);
        }
        let mut b = b;
        let ir_op = match op {
            Add => BinaryOp::Add,
            Sub => BinaryOp::Sub,
            Mult => BinaryOp::Mul,
            BitAnd => BinaryOp::And,
            BitOr => BinaryOp::Or,
            BitXor => BinaryOp::Xor,
            Div => {
                if are_integers && ty.weak {
                    self.require_divisor(&mut b, "division by zero");
                }
                ty = ty.floating();
                BinaryOp::Div
            }
            FloorDiv | Mod => {
                if are_integers {
                    self.require_integer_operand(BinaryOp::Mod, &mut b);
                }
                if op == Mod { BinaryOp::Mod } else { BinaryOp::FloorDiv }
            }
            LShift | RShift => {
                self.require_integer_operand(BinaryOp::Shl, &mut b);
                if op == LShift { BinaryOp::Shl } else { BinaryOp::Shr }
            }
            Pow => return self.power(a, b, ty),
            MatMult => {
                return Err(self.mismatch(&a.into(), "an array").help("numbers multiply with `*`"));
            }
        };
        let (x, y) = (self.cast(a.expr, ty.scalar), self.cast(b.expr, ty.scalar));
        Ok(Num::new(self.ir.op(ir_op, x, y), ty.weak))
    }

    /// An operation on literals that does not wrap, so that `2**64 - 1` means what it says.
    fn exact(&mut self, op: Operator, a: i128, b: i128) -> Option<Num> {
        let floor = || Some(a.checked_div(b)? - i128::from(a % b != 0 && (a < 0) != (b < 0)));
        let count = u32::try_from(b).ok();
        let value = match op {
            Operator::Add => a.checked_add(b),
            Operator::Sub => a.checked_sub(b),
            Operator::Mult => a.checked_mul(b),
            Operator::FloorDiv => floor(),
            Operator::Mod => a.checked_sub(floor()?.checked_mul(b)?),
            Operator::Pow => a.checked_pow(count?),
            Operator::LShift => 2_i128.checked_pow(count?).and_then(|power| a.checked_mul(power)),
            Operator::RShift => a.checked_shr(count?),
            Operator::BitAnd => Some(a & b),
            Operator::BitOr => Some(a | b),
            Operator::BitXor => Some(a ^ b),
            Operator::Div | Operator::MatMult => None,
        };
        let float = match (value, op) {
            (Some(value), _) => return Some(self.integer_literal(value)),
            (None, Operator::Pow) => (a as f64).powf(b as f64),
            (None, Operator::LShift) if a != 0 && b > 0 => a as f64 * (b as f64).exp2(),
            (None, Operator::Mult) => a as f64 * b as f64,
            _ => return None,
        };
        Some(Num::new(self.ir.exprs().constant(Const::float(Scalar::F64, float)), true))
    }

    /// Raises what Python does for a right operand that an operator on integers cannot take.
    pub fn require_integer_operand(&mut self, op: BinaryOp, operand: &mut Num) {
        use BinaryOp::*;
        match op {
            Div | FloorDiv | Mod => {
                self.require_divisor(operand, "integer division or modulo by zero")
            }
            Shl | Shr => self.require_not_negative(operand, "negative shift count"),
            Pow => self.require_not_negative(
                operand,
                "integers to negative integer powers are not allowed",
            ),
            _ => {}
        }
    }

    fn require_divisor(&mut self, divisor: &mut Num, text: &str) {
        divisor.expr = self.ir.share(divisor.expr);
        let holds = self.ir.op_with(BinaryOp::Ne, divisor.expr, 0);
        self.require(holds, "ZeroDivisionError", text, &[]);
    }

    pub fn require_not_negative(&mut self, num: &mut Num, text: &str) {
        let scalar = self.type_of(*num).scalar;
        if scalar.is_signed() {
            num.expr = self.ir.share(num.expr);
            let zero = self.ir.constant(scalar, 0);
            let holds = self.ir.op(BinaryOp::Le, zero, num.expr);
            self.require(holds, "ValueError", text, &[]);
        }
    }

    fn power(&mut self, base: Num, mut exponent: Num, mut ty: Type) -> Outcome<Num> {
        let constant = self.ir.kernel.exprs.as_const(exponent.expr).map(Const::as_f64);
        if constant.is_some_and(|constant| constant < 0.0) {
            ty = ty.floating();
        } else if !ty.scalar.is_float() {
            self.require_integer_operand(BinaryOp::Pow, &mut exponent);
        }
        let x = self.cast(base.expr, ty.scalar);
        let is_folded = self.ir.kernel.exprs.as_const(x).is_some();
        let expr = match constant {
            Some(0.5) if !is_folded => self.builtin("sqrt", &[x])?,
            Some(k) if !is_folded && k.fract() == 0.0 && k.abs() <= MAX_MULTIPLIED_POWER as f64 => {
                let (x, one) = (self.ir.share(x), self.ir.constant(ty.scalar, 1));
                let product = if k == 0.0 { one } else { self.multiplied(x, k.abs() as u32) };
                if k < 0.0 { self.ir.op(BinaryOp::Div, one, product) } else { product }
            }
            _ => {
                let y = self.cast(exponent.expr, ty.scalar);
                self.ir.op(BinaryOp::Pow, x, y)
            }
        };
        Ok(Num::new(expr, ty.weak))
    }

    fn multiplied(&mut self, base: ExprId, times: u32) -> ExprId {
        if times == 1 {
            return base;
        }
        let half = self.multiplied(base, times / 2);
        let half = self.ir.share(half);
        let square = self.ir.op(BinaryOp::Mul, half, half);
        if times % 2 == 1 { self.ir.op(BinaryOp::Mul, square, base) } else { square }
    }

    pub fn negate_or_invert(&mut self, op: ast::UnaryOp, num: Num) -> Outcome<Num> {
        let mut ty = self.type_of(num);
        if op.is_invert() && ty.scalar.is_float() {
            return Err(self
                .mismatch(&num.into(), "an integer")
                .help("for a condition, write `not`"));
        }
        match (op, num.literal) {
            (ast::UnaryOp::USub, Some(value)) => {
                return Ok(self.integer_literal(value.saturating_neg()));
            }
            (ast::UnaryOp::Invert, Some(value)) => return Ok(self.integer_literal(!value)),
            _ => {}
        }
        // NumPy's `~` cannot overflow, and on a boolean is `not`.
        if !op.is_invert() || ty.weak {
            ty = ty.widened();
        }
        let operand = self.cast(num.expr, ty.scalar);
        let expr = match op {
            ast::UnaryOp::USub => self.ir.exprs().unary(UnaryOp::Neg, operand),
            ast::UnaryOp::UAdd => operand,
            ast::UnaryOp::Invert | ast::UnaryOp::Not => self.ir.exprs().not(operand),
        };
        Ok(Num { expr, ..num })
    }

    /// One of the six comparisons. It is exact for any two integers.
    pub fn compare_numbers(&mut self, op: CmpOp, a: Num, b: Num) -> Num {
        let (op, mut a, mut b) = match op {
            CmpOp::Lt => (BinaryOp::Lt, a, b),
            CmpOp::LtE => (BinaryOp::Le, a, b),
            CmpOp::Gt => (BinaryOp::Lt, b, a),
            CmpOp::GtE => (BinaryOp::Le, b, a),
            CmpOp::NotEq => (BinaryOp::Ne, a, b),
            _ => (BinaryOp::Eq, a, b),
        };
        let (left, right) = (self.type_of(a).scalar, self.type_of(b).scalar);
        // A literal beyond 64 bits is held as a float, but lies beyond every other integer.
        let is_beyond = |num: Num, scalar: Scalar| num.literal.is_some() && scalar.is_float();
        let exact = |num: Num, scalar: Scalar| num.literal.or((!scalar.is_float()).then_some(0));
        if let (Some(x), Some(y)) = (exact(a, left), exact(b, right))
            && (is_beyond(a, left) || is_beyond(b, right))
        {
            let order = Const::int(Scalar::I64, x.cmp(&y) as i128);
            let holds = order.binary(op, Const::int(Scalar::I64, 0));
            return Num::new(self.ir.exprs().constant(holds), a.weak && b.weak);
        }
        let mut scalar = self.common_type(a, b).scalar;
        // A negative number is less than any uint64, and otherwise is one itself.
        let mut negative = None;
        if (left == Scalar::U64 && right.is_signed()) || (right == Scalar::U64 && left.is_signed())
        {
            let signed = if left.is_signed() { &mut a } else { &mut b };
            signed.expr = self.ir.share(signed.expr);
            negative = Some(self.ir.op_with(BinaryOp::Lt, signed.expr, 0));
            scalar = Scalar::U64;
        } else if !op.accepts(scalar) {
            scalar = Scalar::I32;
        }
        let (x, y) = (self.cast(a.expr, scalar), self.cast(b.expr, scalar));
        let mut holds = self.ir.op(op, x, y);
        if let Some(negative) = negative {
            let answer = self
                .ir
                .exprs()
                .bool(op == BinaryOp::Ne || (op != BinaryOp::Eq && left.is_signed()));
            holds = self.ir.exprs().select(negative, answer, holds);
        }
        Num::new(holds, a.weak && b.weak)
    }
}
