//! Ranges of integers, and what each operator does to them.

use granum_ir::{BinaryOp, Scalar};

/// The integers from `low` to `high`, both included. Booleans are 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub low: i128,
    pub high: i128,
}

/// An end beyond this says nothing useful.
const FAR: i128 = 1 << 62;

impl Interval {
    /// Holds every value of every type. Loaded data gets this whatever its type, so that a bound
    /// always comes from the launch and never from the width of an integer.
    pub const ANY: Self = Self::new(-(1 << 64), 1 << 64);
    pub const TRUTH: Self = Self::new(0, 1);

    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub const fn exactly(value: i128) -> Self {
        Self::new(value, value)
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn is_bounded(self) -> bool {
        -FAR < self.low && self.high < FAR
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn fits(self, ty: Scalar) -> bool {
        !ty.is_float() && ty.range().0 <= self.low && self.high <= ty.range().1
    }

    /// What is known of a mathematical result after it has wrapped to `ty`.
    pub fn wrapped(self, ty: Scalar) -> Self {
        if self.fits(ty) { self } else { Self::ANY }
    }

    pub fn negated(self) -> Self {
        Self::new(-self.high, -self.low)
    }

    pub fn absolute(self) -> Self {
        Self::new(0, self.high.max(-self.low))
    }

    pub fn plus(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }

    fn corners(self, other: Self, op: impl Fn(i128, i128) -> i128) -> Self {
        let corner = |a, b| Self::exactly(op(a, b));
        (corner(self.low, other.low).hull(corner(self.low, other.high)))
            .hull(corner(self.high, other.low).hull(corner(self.high, other.high)))
    }

    /// `self op other` for integer or boolean operands of type `ty`.
    pub fn binary(self, op: BinaryOp, other: Self, ty: Scalar) -> Self {
        use BinaryOp::*;
        let (a, b) = (self, other);
        let truth = |always: bool, never: bool| Self::new(always.into(), (!never).into());
        let is_shift_count = b.low >= 0 && b.high < 63;
        match op {
            Add => a.plus(b).wrapped(ty),
            Sub => a.plus(b.negated()).wrapped(ty),
            Mul => a.corners(b, i128::saturating_mul).wrapped(ty),
            FloorDiv if b.low > 0 && a.is_bounded() => a.corners(b, i128::div_euclid),
            Mod if a.low >= 0 && a.high < b.low => a,
            Mod => Self::new((b.low + 1).min(0), (b.high - 1).max(0)),
            Min => a.corners(b, i128::min),
            Max => a.corners(b, i128::max),
            And if ty == Scalar::Bool => a.corners(b, i128::min),
            Or if ty == Scalar::Bool => a.corners(b, i128::max),
            And if a.low >= 0 && b.low >= 0 => Self::new(0, a.high.min(b.high)),
            And if a.low >= 0 || b.low >= 0 => {
                Self::new(0, if a.low >= 0 { a.high } else { b.high })
            }
            Or | Xor if a.low >= 0 && b.low >= 0 => {
                Self::new(0, ((a.high.max(b.high) as u128 + 1).next_power_of_two() - 1) as i128)
            }
            Shl if is_shift_count => {
                a.corners(b, |a, count| a.saturating_mul(1 << count)).wrapped(ty)
            }
            Shr if is_shift_count && a.is_bounded() => a.corners(b, |a, count| a >> count),
            Lt => truth(a.high < b.low, a.low >= b.high),
            Le => truth(a.high <= b.low, a.low > b.high),
            Eq => truth(a == b && a.low == a.high, a.meet(b).is_empty()),
            Ne => truth(a.meet(b).is_empty(), a == b && a.low == a.high),
            Div | FloorDiv | Pow | And | Or | Xor | Shl | Shr => Self::ANY,
        }
    }
}
