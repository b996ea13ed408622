//! Values of one iteration, as expressions in which a "local" is a symbol with one value.

use granum_ir::{BinaryOp, Expr, ExprId, Exprs, LocalId, Scalar, TeamQuery};
use rustc_hash::FxHashMap;

/// A set of the loop's axes, one bit each. An inner loop has one axis.
pub type Axes = u32;

/// Larger values become unknown, which bounds every recursion over them.
const LARGEST_VALUE: u32 = 512;

#[derive(Clone, Copy, Debug)]
pub enum Symbol {
    /// Takes every value that the guards allow: an index of the loop, a trip of a loop inside it,
    /// or a local from before it.
    Free,
    /// `index`, plus `extent` if that is negative.
    Position {
        index: ExprId,
        extent: ExprId,
    },
    /// What the access with this number loaded.
    Loaded(usize),
    /// A local that an inner loop changes, at the top of a trip. It is `entry` where `is_first`.
    Carried {
        entry: ExprId,
        is_first: ExprId,
    },
    Unknown,
}

/// What a value is computed from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// It may differ from one iteration to another.
    pub varies: bool,
    /// A launch's integers and the counters do not settle it.
    pub is_data: bool,
    /// It is computed from a counter, other than by a load.
    pub has_counter: bool,
    /// It holds a product or a power of counters.
    pub is_curved: bool,
    /// The axes that have any influence on it.
    pub influences: Axes,
    /// The axes along which it may well be different in every iteration. That goes for an index, a
    /// running count, a ticket from an atomic and a place in a sparse row, but not for other data.
    pub distinguishes: Axes,
}

impl Origin {
    pub(super) const DATA: Self = Self {
        varies: true,
        is_data: true,
        has_counter: false,
        is_curved: false,
        influences: 0,
        distinguishes: 0,
    };

    pub(super) fn counter(axes: Axes) -> Self {
        Self { is_data: false, has_counter: true, ..Self::ticket(axes) }
    }

    pub(super) fn running(axes: Axes) -> Self {
        Self { distinguishes: axes, ..Self::DATA }
    }

    pub(super) fn ticket(axes: Axes) -> Self {
        Self { influences: axes, distinguishes: axes, ..Self::DATA }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            varies: self.varies | other.varies,
            is_data: self.is_data | other.is_data,
            has_counter: self.has_counter | other.has_counter,
            is_curved: self.is_curved | other.is_curved,
            influences: self.influences | other.influences,
            distinguishes: self.distinguishes | other.distinguishes,
        }
    }
}

#[derive(Debug, Default)]
pub struct Symbols {
    pub exprs: Exprs,
    symbols: Vec<(Symbol, Origin)>,
    /// By expression, up to the last that [`Self::update_origins`] saw.
    origins: Vec<Origin>,
    positions: FxHashMap<(ExprId, ExprId), ExprId>,
}

impl Symbols {
    pub fn symbol(&self, id: ExprId) -> Option<Symbol> {
        self.exprs.as_local(id).map(|local| self.symbols[local.index()].0)
    }

    pub fn origin(&self, id: ExprId) -> Origin {
        self.origins[id.index()]
    }

    pub fn joint_origin(&self, ids: &[ExprId]) -> Origin {
        ids.iter().fold(Origin::default(), |all, &id| all.and(self.origin(id)))
    }

    /// A subscript as it was written, before a negative one was counted from the end.
    pub fn index_of(&self, subscript: ExprId) -> ExprId {
        match self.symbol(subscript) {
            Some(Symbol::Position { index, .. }) => index,
            _ => subscript,
        }
    }

    pub(super) fn is_true(&self, condition: ExprId) -> bool {
        self.exprs.as_int(condition) == Some(1)
    }

    pub(super) fn add(&mut self, symbol: Symbol, ty: Scalar, origin: Origin) -> ExprId {
        let local = LocalId::new(self.symbols.len());
        self.symbols.push((symbol, origin));
        self.build(|exprs| exprs.intern(Expr::Local(local), ty))
    }

    /// Every expression is made through this, so that each has its origin.
    pub(super) fn build(&mut self, build: impl FnOnce(&mut Exprs) -> ExprId) -> ExprId {
        let id = build(&mut self.exprs);
        self.update_origins();
        id
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        self.build(|exprs| exprs.binary(op, a, b))
    }

    pub(super) fn position(&mut self, index: ExprId, extent: ExprId) -> ExprId {
        if self.exprs.as_int(index).is_some_and(|index| index >= 0) {
            return index;
        }
        if let Some(&known) = self.positions.get(&(index, extent)) {
            return known;
        }
        let origin = self.joint_origin(&[index, extent]);
        let position = self.add(Symbol::Position { index, extent }, self.exprs.ty(index), origin);
        self.positions.insert((index, extent), position);
        position
    }

    /// The value itself, or an unknown one in the place of one that has grown too large.
    pub(super) fn bounded(&mut self, id: ExprId) -> ExprId {
        if self.exprs.size(id) <= LARGEST_VALUE {
            return id;
        }
        self.add(Symbol::Unknown, self.exprs.ty(id), self.origin(id))
    }

    fn update_origins(&mut self) {
        for id in (self.origins.len()..self.exprs.count()).map(ExprId::new) {
            let node = &self.exprs[id];
            let mut origin = self.joint_origin(&node.operands());
            match *node {
                Expr::Local(local) => origin = self.symbols[local.index()].1,
                Expr::Input(_) => origin.is_data = self.exprs.ty(id).is_float(),
                Expr::Team(TeamQuery::TeamRank) => origin = Origin::counter(1),
                Expr::Binary(BinaryOp::Mul, a, b) => {
                    origin.is_curved |= self.origin(a).has_counter && self.origin(b).has_counter
                }
                Expr::Binary(BinaryOp::Pow, base, _) => {
                    origin.is_curved |= self.origin(base).has_counter
                }
                _ => {}
            }
            self.origins.push(origin);
        }
    }
}
