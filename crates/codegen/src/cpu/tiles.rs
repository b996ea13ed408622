//! Decides when a block's rows are walked in strips of columns, so that neighbouring rows reuse
//! what is in cache.

use granum_ir::{LocalId, Stmt, StmtKind};
use granum_passes::{Affine, Definitions};

use crate::c::Printer;

/// The columns of a strip: as many cache lines as stay near the core for a transpose, and fewer for
/// a product, which keeps a whole column for each.
const TRANSPOSE_COLUMNS: u64 = 256;
const PRODUCT_COLUMNS: u64 = 64;
/// The rows that a block should have for strips to pay.
pub(super) const STRIP_ROWS: u64 = 64;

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
        let indices: Vec<_> = element
            .indices
            .iter()
            .map(|&index| definitions.expand(&mut p.kernel.exprs, index))
            .collect();
        let exprs = &p.kernel.exprs;
        let moves = |local| indices.iter().any(|&index| exprs.reads(index, local));
        let is_adjacent =
            |local| Affine::of(exprs, indices[unit_axis]).slope(exprs, local) == Some(1);
        transposes |= is_adjacent(row) && moves(column) && !is_adjacent(column);
        multiplies |= moves(column)
            && !moves(row)
            && counters.iter().any(|&counter| moves(counter))
            && indices.len() > 1;
    });
    multiplies.then_some(PRODUCT_COLUMNS).or(transposes.then_some(TRANSPOSE_COLUMNS))
}
