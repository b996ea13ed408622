//! What a loop does to memory, in terms of symbols.

use granum_ir::{ArrayId, Const, Expr, ExprId, Span, TeamQuery};
use smallvec::SmallVec;

use super::{Arguments, Axes, Symbols};
use crate::analysis::Affine;

/// A steeper line could overflow within one loop.
const STEEPEST_SLOPE: u64 = 1 << 16;

pub(super) type Subscripts = SmallVec<[ExprId; 3]>;

/// One statement that uses memory. Its expressions belong to [`Accesses::symbols`].
#[derive(Debug)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Subscripts,
    pub kind: AccessKind,
    pub span: Span,
    /// Holds whenever the access happens.
    pub guard: ExprId,
    /// With the guard, this makes sure that the access happens and counts: each loop that may end
    /// early is in its first trip, and a store does not copy an element onto itself.
    pub(super) witness: ExprId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    /// With the value stored.
    Store(ExprId),
    Atomic {
        writes: bool,
    },
}

impl Access {
    pub fn is_write(&self) -> bool {
        matches!(self.kind, AccessKind::Store(_) | AccessKind::Atomic { writes: true })
    }
}

/// The accesses of a loop. Arrays that each iteration has to itself are left out.
#[derive(Debug)]
pub struct Accesses {
    /// In program order.
    pub list: Vec<Access>,
    pub symbols: Symbols,
    /// The index on each axis of the loop.
    pub counters: Vec<ExprId>,
    pub(super) is_range: bool,
    /// By array, its position in `Launch::arrays`.
    pub(super) positions: Vec<Option<usize>>,
}

impl Accesses {
    pub fn all_axes(&self) -> Axes {
        (1 << self.counters.len()) - 1
    }

    /// The axis whose counter an index is a multiple of, apart from values from before the loop.
    pub(super) fn axis_of_line(&self, index: ExprId) -> Option<usize> {
        let mut terms = Affine::of(&self.symbols.exprs, index).terms;
        terms.retain(|term| {
            let origin = self.symbols.origin(term.0);
            origin.varies || origin.is_data
        });
        let [(term, slope)] = terms[..] else { return None };
        let axis = self.counters.iter().position(|&counter| counter == term);
        axis.filter(|_| slope.unsigned_abs() <= STEEPEST_SLOPE)
    }

    pub(super) fn position(&self, array: ArrayId) -> Option<usize> {
        self.positions[array.index()]
    }

    /// The value of each expression that the arguments settle. Float arguments settle nothing, so
    /// that an answer holds for all their values.
    pub(super) fn constants(&self, arguments: Option<Arguments>) -> Vec<Option<Const>> {
        let exprs = &self.symbols.exprs;
        let mut all: Vec<Option<Const>> = Vec::with_capacity(exprs.count());
        for id in (0..exprs.count()).map(ExprId::new) {
            let (ty, of) = (exprs.ty(id), |operand: ExprId| all[operand.index()]);
            let int = |value: i128| Some(Const::int(ty, value));
            let evaluate = || match exprs[id] {
                Expr::Const(value) => Some(value),
                Expr::Input(input) if !ty.is_float() => Some(arguments?.inputs[input.index()]),
                Expr::Extent(array, axis) => {
                    int(arguments?.arrays[self.position(array)?].extents[axis].into())
                }
                Expr::Team(TeamQuery::LeagueSize) => int(arguments?.space.extent(0).into()),
                Expr::Team(TeamQuery::TeamSize) => int(arguments?.space.team?.threads?.into()),
                Expr::Cast(a) => Some(of(a)?.cast(ty)),
                Expr::Unary(op, a) => Some(of(a)?.unary(op)),
                Expr::Binary(op, a, b) => Some(of(a)?.binary(op, of(b)?)),
                Expr::Select(condition, a, b) => of(if of(condition)?.is_true() { a } else { b }),
                Expr::Local(_) | Expr::Input(_) | Expr::Team(_) | Expr::Call(..) => None,
            };
            all.push(evaluate());
        }
        all
    }
}
