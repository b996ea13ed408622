//! Loop interchange: a strip of iterations makes a few trips of its inner loop together, and then
//! the next few.
//!
//! A loop down the columns of a large array then reads along the rows. The values that an iteration
//! carries are kept in arrays. Each iteration still makes its trips in order, so no bit changes.
//!
//! ```text
//! for j in strip:                     for j in strip: kept[j] = 0
//!     s = 0                           for first in range(0, n, 4):
//!     for i in range(n):       =>         for j in strip:
//!         s += a[i, j]                        for i in range(first, first + 4): kept[j] += a[i, j]
//!     y[j] = s                        for j in strip: y[j] = kept[j]
//! ```
//!
//! The pass gives the three bodies. The schedule puts the loops over the strip around them.

use granum_ir::{
    ArrayId, BinaryOp, Block, Element, ExprId, Exprs, Kernel, LocalId, Scalar, Stmt, StmtKind,
};

use crate::analysis::{Definitions, Mentions, outer_exits};
use crate::edit;

pub struct Interchange {
    /// The schedule sets these to the strip's first iteration and to the first of the next trips.
    pub strip: LocalId,
    pub trip: LocalId,
    /// Those of the inner loop.
    pub bounds: [ExprId; 2],
    /// One for each value that an iteration carries.
    pub arrays: Vec<ArrayId>,
    /// What comes before the loop, a few of its trips, and what comes after.
    pub parts: [Block; 3],
}

impl Interchange {
    /// Interchanges the loop over `index` with the `For` at `position` in its body, in strips of at
    /// most `width` iterations that make `trips` trips at a time.
    pub fn of(
        kernel: &mut Kernel,
        (body, position): (&[Stmt], usize),
        index: LocalId,
        (width, trips): (usize, i64),
    ) -> Result<Self, String> {
        let is_tied = |stmt: &Stmt| {
            stmt.can_fail()
                || stmt.is_print()
                || stmt.array().is_some_and(|it| kernel.is_private(it))
        };
        if !kernel.accumulators.is_empty() || granum_ir::contains(body, &is_tied) {
            return Err("it has an accumulator, a check, a print or a local array".to_owned());
        }
        let (definitions, mut inner) =
            (Definitions::of(&kernel.exprs, body, &[]), body[position].clone());
        let StmtKind::For { start, stop, body: trip_body, .. } = &mut inner.kind else {
            return Err("it is a `while` loop".to_owned());
        };
        let bounds = [*start, *stop].map(|it| definitions.expand_exactly(&mut kernel.exprs, it));
        let is_fixed = |&it: &ExprId| {
            definitions.is_outer(&kernel.exprs, it) && !kernel.exprs.reads(it, index)
        };
        if !bounds.iter().all(is_fixed) || !outer_exits(trip_body).is_empty() {
            return Err("its length differs among iterations".to_owned());
        }

        let [strip, trip] = ["strip", "trip"].map(|name| kernel.add_local(name, Scalar::I64));
        let [base, first, column] = [strip, trip, index].map(|local| kernel.read(local));
        let exprs = &mut kernel.exprs;
        let (left, most) = (exprs.sub(bounds[1], first), exprs.int(trips));
        let count = exprs.binary(BinaryOp::Min, left, most);
        (*start, *stop) = (first, exprs.add(first, count));
        let place = exprs.sub(column, base);

        let (pure, before) = split_pure(exprs, &definitions, &body[..position]);
        let mut parts = [before, vec![inner], body[position + 1..].to_vec()];
        let arrays = expand_scalars(kernel, &mut parts, place, width);
        for part in &mut parts {
            part.splice(..0, pure.clone());
            edit::validate_after("interchange", kernel, part, &[]);
        }
        Ok(Self { strip, trip, bounds, arrays, parts })
    }
}

/// Parts the assignments that need no memory from the rest. Computing them again keeps indices
/// plain.
fn split_pure(exprs: &Exprs, definitions: &Definitions, block: &[Stmt]) -> (Block, Block) {
    let mut known = Vec::new();
    block.iter().cloned().partition(|stmt| {
        let StmtKind::Assign { local, value } = stmt.kind else { return false };
        let is_unknown = |read| definitions.is_assigned(read) && !known.contains(&read);
        let is_pure = definitions.is_stable(local) && !exprs.reads_any(value, is_unknown);
        known.extend(is_pure.then_some(local));
        is_pure
    })
}

/// Keeps each local that a later part needs at `place` in an array, and gives those arrays.
fn expand_scalars(
    kernel: &mut Kernel,
    parts: &mut [Block; 3],
    place: ExprId,
    width: usize,
) -> Vec<ArrayId> {
    let [before, inner] = [0, 1].map(|part| Definitions::of(&kernel.exprs, &parts[part], &[]));
    let mut carried = Mentions::of(kernel, &parts[1..].concat()).locals();
    carried.retain(|&local| before.is_assigned(local));
    let span = parts[1][0].span;
    let expand = |local: LocalId| {
        let granum_ir::Local { name, ty } = kernel.locals[local].clone();
        let array = kernel.add_temporary(&name, ty, width);
        let element = Element::at(array, place);
        let save = StmtKind::Store { element: element.clone(), value: kernel.read(local) }.at(span);
        let restore = StmtKind::Load { local, element }.at(span);
        parts[1].extend(inner.is_assigned(local).then(|| save.clone()));
        parts[0].push(save);
        parts[1..].iter_mut().for_each(|part| part.insert(0, restore.clone()));
        array
    };
    carried.into_iter().map(expand).collect()
}
