//! The order in which a block walks a range of several axes: which axis is the fastest, and whether
//! rows go in strips of columns, so that neighbouring rows reuse what is in cache.

use granum_ir::{LocalId, Stmt, StmtKind};
use granum_passes::{Definitions, Place};

use super::choice::is_ordered;
use super::tuning::{PRODUCT_COLUMNS, TRANSPOSE_COLUMNS};
use crate::c::Printer;

/// The axes of the range from the slowest to the fastest.
pub(super) fn axes(p: &Printer, inner_axis: usize) -> Vec<usize> {
    let mut axes: Vec<_> = (0..p.kernel.indices.len()).filter(|&axis| axis != inner_axis).collect();
    if inner_axis == 0 {
        axes.reverse();
    }
    axes.push(inner_axis);
    axes
}

/// The axis of the range along which most accesses are contiguous.
pub(super) fn inner_axis(p: &mut Printer, body: &[Stmt]) -> usize {
    let last = p.kernel.indices.len().saturating_sub(1);
    if last == 0 || is_ordered(p) {
        return last;
    }
    let definitions = Definitions::of(body, &[]);
    let mut votes = vec![0; last + 1];
    granum_ir::walk(body, &mut |stmt| {
        let Some(element) = stmt.element() else { return };
        let Some(axis) = p.variant.unit_axis(&p.kernel, element.array) else { return };
        let place = Place::of(&mut p.kernel.exprs, &definitions, element);
        let weight = if stmt.written().is_some() { 3 } else { 2 };
        for (votes, &local) in votes.iter_mut().zip(&p.kernel.indices) {
            *votes += match place.slope(&p.kernel.exprs, axis, local) {
                Some(1) => 2 * weight,
                Some(0) => 0,
                _ => weight,
            };
        }
    });
    (0..=last).max_by_key(|&axis| votes[axis]).unwrap_or(last)
}

/// Strips pay if some access moves to a new cache line with each column but hardly with each row, as in
/// a transpose; or an inner loop reads what depends on the column alone, as in a matrix product.
pub(super) fn strip_width(
    p: &mut Printer,
    body: &[Stmt],
    row: LocalId,
    column: LocalId,
) -> Option<u64> {
    let definitions = Definitions::of(body, &[]);
    let mut counters = Vec::new();
    let (mut transposes, mut multiplies) = (false, false);
    granum_ir::walk(body, &mut |stmt| {
        if let StmtKind::For { counter, .. } = stmt.kind {
            counters.push(counter);
        }
        let Some(element) = stmt.element() else { return };
        let Some(unit_axis) = p.variant.unit_axis(&p.kernel, element.array) else { return };
        let place = Place::of(&mut p.kernel.exprs, &definitions, element);
        let exprs = &p.kernel.exprs;
        let moves = |local| place.moves_with(exprs, local);
        let is_adjacent = |local| place.slope(exprs, unit_axis, local) == Some(1);
        transposes |= is_adjacent(row) && moves(column) && !is_adjacent(column);
        multiplies |= moves(column)
            && !moves(row)
            && counters.iter().any(|&counter| moves(counter))
            && element.indices.len() > 1;
    });
    multiplies.then_some(PRODUCT_COLUMNS).or(transposes.then_some(TRANSPOSE_COLUMNS))
}
