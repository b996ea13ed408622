//! From a place in the range to the kernel's indices.

use granum_ir::Scalar;
use granum_ir::low::{Expr, Operand, Query, Unroll, Value, Var};

use crate::gpu::axes::{Grid, Side};
use crate::lower::{Builder, mul_hi};
use crate::parameters::{Divisor, Param, Word};

/// The type of a place in the range.
pub(super) fn place_type(b: &Builder) -> Scalar {
    if b.kernel.layout.is_narrow { Scalar::U32 } else { Scalar::U64 }
}

/// One of the launch's numbers, in that type.
pub(super) fn place_param(b: &mut Builder, param: Param) -> Expr {
    b.param(param).to(place_type(b))
}

/// The loop over this work-group's tiles, which is every so-manyth.
pub(super) fn each_tile(b: &mut Builder, build: impl FnOnce(&mut Builder, Var)) {
    let [first, step] = [Query::GroupId, Query::GroupCount].map(|it| it.to(place_type(b)));
    let tiles = place_param(b, Param::Tiles);
    b.count("tile", (first, tiles, step), Unroll::Freely, build);
}

/// The quotient and the remainder of a place.
pub(super) fn divide(b: &mut Builder, value: impl Value, divisor: Divisor) -> (Expr, Expr) {
    let ([divisor, multiplier, shift], value) =
        (divisor.params().map(|it| b.param(it)), b.keep("rest", value.expr()));
    let quotient =
        b.declare("quotient", (mul_hi(value.expr(), multiplier.to(value.ty)) + value) >> shift);
    (quotient.expr(), value - quotient * divisor.to(value.ty))
}

/// Declares the index on an axis, which is `place` and then `further` from the range's first.
pub(super) fn set_index(b: &mut Builder, axis: usize, place: impl Value, further: impl Operand) {
    let index = b.word(Word::Begin(axis)) + place.to(Scalar::I64) + further;
    b.redeclare(b.kernel.indices[axis], index);
}

/// Declares the indices on `axes`, given a place that counts through them, the first fastest.
pub(super) fn set_indices(b: &mut Builder, axes: &[usize], place: impl Value) {
    let Some((&slowest, faster)) = axes.split_last() else { return };
    let mut rest = place.expr();
    for &axis in faster {
        let (quotient, remainder) = divide(b, rest, Divisor::Axis(axis));
        set_index(b, axis, remainder, 0);
        rest = quotient;
    }
    set_index(b, slowest, rest, 0);
}

/// Where a tile of fixed size lies along one of its sides.
#[derive(Clone, Copy)]
pub(super) struct Along {
    pub side: Side,
    /// The places of the tile's first iteration and of the range's last.
    pub start: Var,
    pub last: Var,
    /// How far into the tile the work-item's first iteration is.
    pub own: Var,
}

impl Along {
    /// Finds a tile's place along each side, and declares the indices on the range's other axes.
    pub fn all(b: &mut Builder, tile: Var, Grid { axes, sides }: &Grid, id: Var) -> Vec<Self> {
        let (mut down, across) = match sides[..] {
            [_] => (tile.expr(), tile.expr()),
            _ => divide(b, tile, Divisor::TilesAcross),
        };
        if let [_, second, outer @ ..] = &axes.order[..]
            && !outer.is_empty()
        {
            let (plane, rest) = divide(b, down, Divisor::Axis(*second));
            set_indices(b, outer, plane);
            down = rest;
        }
        let places = [(across, id % sides[0].work_items), (down, id / sides[0].work_items)];
        let along = |(&side, (number, work_item)): (&Side, (Expr, Expr))| {
            let last = (b.word(Word::Count(side.axis)) - 1).to(tile.ty);
            let (start, last) =
                (b.declare("start", number * side.length()), b.declare("last", last));
            Self { side, start, last, own: b.declare("own", work_item * side.run) }
        };
        sides.iter().zip(places).map(along).collect()
    }

    /// How far one of the work-item's iterations is from its first.
    pub fn offset(&self, number: impl Operand) -> Expr {
        let (number, Side { run, work_items, .. }) = (Expr::uint(number), self.side);
        &number / run * (run * work_items) + number % run
    }

    /// The place in the range of one of the work-item's iterations.
    pub fn place(&self, number: impl Operand) -> Expr {
        self.start + self.own.to(self.start.ty) + self.offset(number).to(self.start.ty)
    }
}
