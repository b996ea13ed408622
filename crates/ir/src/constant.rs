//! Typed numbers, and the reference meaning of every operator on them.

use std::fmt;

use crate::{BinaryOp, Scalar, UnaryOp};

/// A number of a known type. Equality is of bits, so NaN equals itself and -0.0 is not 0.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Const {
    ty: Scalar,
    bits: u64,
}

impl Const {
    /// The value whose representation is the low `ty.bytes()` bytes of `bits`.
    pub fn from_bits(ty: Scalar, bits: u64) -> Self {
        let bits = bits & (u64::MAX >> (64 - ty.bits()));
        let bits = if ty == Scalar::Bool { u64::from(bits != 0) } else { bits };
        Self { ty, bits }
    }

    /// Converts an integer to `ty`, wrapping or rounding.
    pub fn int(ty: Scalar, value: i128) -> Self {
        match ty {
            Scalar::Bool => Self::bool(value != 0),
            Scalar::F32 => Self::from_bits(ty, (value as f32).to_bits().into()),
            Scalar::F64 => Self::from_bits(ty, (value as f64).to_bits()),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// Converts a float to `ty`. For an integer type it is truncated, held to 64 bits (NaN
    /// gives 0), and then wrapped.
    pub fn float(ty: Scalar, value: f64) -> Self {
        match ty {
            Scalar::Bool => Self::bool(value != 0.0),
            Scalar::F32 => Self::from_bits(ty, (value as f32).to_bits().into()),
            Scalar::F64 => Self::from_bits(ty, value.to_bits()),
            Scalar::U64 if value > 0.0 => Self::from_bits(ty, value as u64),
            _ => Self::from_bits(ty, value as i64 as u64),
        }
    }

    pub fn bool(value: bool) -> Self {
        Self::from_bits(Scalar::Bool, value.into())
    }

    pub fn ty(self) -> Scalar {
        self.ty
    }

    /// The representation in memory, zero-extended.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer or boolean.
    pub fn as_int(self) -> Option<i128> {
        let spare = 64 - self.ty.bits();
        match self.ty {
            Scalar::F32 | Scalar::F64 => None,
            ty if ty.is_signed() => Some((((self.bits << spare) as i64) >> spare).into()),
            _ => Some(self.bits.into()),
        }
    }

    pub fn as_f64(self) -> f64 {
        match (self.as_int(), self.ty) {
            (Some(value), _) => value as f64,
            (None, Scalar::F32) => f32::from_bits(self.bits as u32).into(),
            (None, _) => f64::from_bits(self.bits),
        }
    }

    /// Whether a float32 would turn this number into an infinity, or lose its digits to underflow.
    pub fn exceeds_float32(self) -> bool {
        let value = self.as_f64();
        value.is_finite() && f64::from(value as f32) != value && !(value as f32).is_normal()
    }

    pub fn is_true(self) -> bool {
        self.as_f64() != 0.0
    }

    pub fn cast(self, ty: Scalar) -> Self {
        match self.as_int() {
            Some(value) => Self::int(ty, value),
            None => Self::float(ty, self.as_f64()),
        }
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        match (op, self.as_int()) {
            (UnaryOp::Neg, Some(value)) => Self::int(self.ty, -value),
            (UnaryOp::Neg, None) => Self::float(self.ty, -self.as_f64()),
            (UnaryOp::Not, _) if self.ty == Scalar::Bool => Self::bool(!self.is_true()),
            (UnaryOp::Not, _) => Self::from_bits(self.ty, !self.bits),
        }
    }

    pub fn binary(self, op: BinaryOp, other: Self) -> Self {
        let result = if op.is_comparison() { Scalar::Bool } else { self.ty };
        match (self.as_int(), other.as_int()) {
            (Some(a), Some(b)) => Self::int(result, integer_op(op, a, b, self.ty.bits())),
            _ => Self::float(result, float_op(op, self.as_f64(), other.as_f64())),
        }
    }
}

fn integer_op(op: BinaryOp, a: i128, b: i128, bits: u32) -> i128 {
    let shift = if (0..bits.into()).contains(&b) { b as u32 } else { bits };
    let floor_div = || a / b - i128::from(a % b != 0 && (a < 0) != (b < 0));
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div | BinaryOp::FloorDiv | BinaryOp::Mod if b == 0 => 0,
        BinaryOp::Div | BinaryOp::FloorDiv => floor_div(),
        BinaryOp::Mod => a - floor_div() * b,
        BinaryOp::Pow => (0..64).rev().fold(1_i128, |power, bit| {
            let factor = if b > 0 && (b >> bit) & 1 == 1 { a } else { 1 };
            power.wrapping_mul(power).wrapping_mul(factor)
        }),
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << shift,
        BinaryOp::Shr => a >> shift,
        BinaryOp::Eq => (a == b).into(),
        BinaryOp::Ne => (a != b).into(),
        BinaryOp::Lt => (a < b).into(),
        BinaryOp::Le => (a <= b).into(),
    }
}

fn float_op(op: BinaryOp, a: f64, b: f64) -> f64 {
    let rest = a % b;
    let overshoots = rest != 0.0 && (rest < 0.0) != (b < 0.0);
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::FloorDiv if b == 0.0 => a / b,
        BinaryOp::FloorDiv => match ((a - rest) / b - f64::from(overshoots)).round() {
            0.0 => 0.0_f64.copysign(a / b),
            quotient => quotient,
        },
        BinaryOp::Mod if rest == 0.0 => 0.0_f64.copysign(b),
        BinaryOp::Mod if overshoots => rest + b,
        BinaryOp::Mod => rest,
        BinaryOp::Pow => a.powf(b),
        BinaryOp::Min if b < a => b,
        BinaryOp::Max if b > a => b,
        BinaryOp::Min | BinaryOp::Max => a,
        BinaryOp::Eq => (a == b).into(),
        BinaryOp::Ne => (a != b).into(),
        BinaryOp::Lt => (a < b).into(),
        BinaryOp::Le => (a <= b).into(),
        // The validator rejects these on floats.
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shl | BinaryOp::Shr => f64::NAN,
    }
}

impl fmt::Display for Const {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_int(), self.ty) {
            (_, Scalar::Bool) => write!(f, "{}", self.is_true()),
            (Some(value), _) => write!(f, "{value}"),
            (None, Scalar::F32) => write!(f, "{:?}f", self.as_f64() as f32),
            (None, _) => write!(f, "{:?}", self.as_f64()),
        }
    }
}
