//! The ways in which iterations combine their values.

use smallvec::{SmallVec, smallvec};

use crate::{BinaryOp, Const, ExprId, Exprs, LocalId, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Sum,
    Prod,
    /// NaN wins, here and below.
    Min,
    Max,
    /// The lowest location wins a tie.
    MinLoc,
    MaxLoc,
    /// Bitwise, on integers.
    And,
    Or,
    Xor,
    /// It has this value until an iteration changes it, and all that do so give it one value.
    Flag(Const),
}

/// A running result. The body updates it with ordinary assignments to its locals.
#[derive(Clone, Copy, Debug)]
pub struct Accumulator {
    pub reducer: Reducer,
    /// A number, never a boolean.
    pub value: LocalId,
    /// An int64, for `MinLoc` and `MaxLoc`.
    pub location: Option<LocalId>,
}

impl Accumulator {
    pub fn sum(value: LocalId) -> Self {
        Self { reducer: Reducer::Sum, value, location: None }
    }

    /// The value, then the location if there is one. Other lists of parts have this order.
    pub fn locals(&self) -> SmallVec<[LocalId; 2]> {
        [self.value].into_iter().chain(self.location).collect()
    }
}

/// The locals of each accumulator in turn.
pub fn accumulator_locals(accumulators: &[Accumulator]) -> Vec<LocalId> {
    accumulators.iter().flat_map(Accumulator::locals).collect()
}

impl Reducer {
    /// The one that `Min` or `Max` stands for, and otherwise the sum.
    pub fn for_operator(op: BinaryOp) -> Self {
        match op {
            BinaryOp::Min => Self::Min,
            BinaryOp::Max => Self::Max,
            _ => Self::Sum,
        }
    }

    /// The parts of the result of an empty range.
    pub fn identity(self, ty: Scalar) -> SmallVec<[Const; 2]> {
        let (least, greatest) = match ty.is_float() {
            true => (Const::float(ty, f64::NEG_INFINITY), Const::float(ty, f64::INFINITY)),
            false => (Const::int(ty, ty.range().0), Const::int(ty, ty.range().1)),
        };
        let nowhere = Const::int(Scalar::I64, i64::MAX.into());
        match self {
            Self::Sum | Self::Or | Self::Xor => smallvec![Const::int(ty, 0)],
            Self::And => smallvec![Const::int(ty, -1)],
            Self::Flag(unset) => smallvec![unset],
            Self::Prod => smallvec![Const::int(ty, 1)],
            Self::Min => smallvec![greatest],
            Self::Max => smallvec![least],
            Self::MinLoc => smallvec![greatest, nowhere],
            Self::MaxLoc => smallvec![least, nowhere],
        }
    }

    /// The parts of `held` joined with `new`. Each result reads all the old parts, so compute
    /// them all before assigning any. Constants fold, which is how the host joins results.
    pub fn join(self, exprs: &mut Exprs, held: &[ExprId], new: &[ExprId]) -> SmallVec<[ExprId; 2]> {
        use BinaryOp::*;
        let (low, high) = match self {
            Self::Sum => return smallvec![exprs.binary(Add, held[0], new[0])],
            Self::Prod => return smallvec![exprs.binary(Mul, held[0], new[0])],
            Self::And => return smallvec![exprs.binary(And, held[0], new[0])],
            Self::Or => return smallvec![exprs.binary(Or, held[0], new[0])],
            Self::Xor => return smallvec![exprs.binary(Xor, held[0], new[0])],
            Self::Flag(unset) => {
                let unset = exprs.constant(unset);
                let is_set = exprs.binary(Ne, new[0], unset);
                return smallvec![exprs.select(is_set, new[0], held[0])];
            }
            Self::Min | Self::MinLoc => (new[0], held[0]),
            Self::Max | Self::MaxLoc => (held[0], new[0]),
        };
        let mut is_nan = |value| match exprs.ty(value).is_float() {
            true => exprs.binary(Ne, value, value),
            false => exprs.bool(false),
        };
        let (held_nan, new_nan) = (is_nan(held[0]), is_nan(new[0]));
        let mut wins = exprs.binary(Lt, low, high);
        if held.len() == 1 {
            wins = exprs.binary(Or, wins, new_nan);
        } else {
            let earlier = exprs.binary(Lt, new[1], held[1]);
            let equal = exprs.binary(Eq, low, high);
            let tied = exprs.binary(Or, equal, new_nan);
            let wins_tie = exprs.binary(And, tied, earlier);
            let held_number = exprs.not(held_nan);
            let first_nan = exprs.binary(And, new_nan, held_number);
            wins = exprs.binary(Or, wins, wins_tie);
            wins = exprs.binary(Or, wins, first_nan);
        }
        held.iter().zip(new).map(|(&held, &new)| exprs.select(wins, new, held)).collect()
    }
}
