//! Tests an index that moves in step with a loop's counter at the loop's two ends, instead of in
//! each trip. That serves loops whose bounds come from data, which no launch can prove in range.
//!
//! ```text
//!                                if 0 <= a and b - 1 < len(x):
//! for k in range(a, b):              for k in range(a, b): s += x[k]        with no check
//!     s += x[index(k)]     =>    else:
//!                                    the loop as it was
//! ```

use granum_ir::{Block, ExprId, Exprs, Kernel, Scalar, Stmt, StmtKind};

use crate::analysis::{Affine, Definitions, Mentions, assigned_locals, code_size};
use crate::edit;

/// Versions the innermost loops, until their copies have `budget` statements. The fast version keeps
/// the loop's name and its locals.
pub fn version_ranges(kernel: &mut Kernel, body: &mut Block, mut budget: usize) {
    let (mentions, totals) = (Mentions::of(kernel, body), kernel.accumulator_locals());
    edit::replace_each(body, &mut |stmt, out| {
        let is_innermost = matches!(&stmt.kind, StmtKind::For { body, .. } if !granum_ir::contains(body, &Stmt::is_loop));
        let size =
            if is_innermost { code_size(&kernel.exprs, stmt.alone(), 4) } else { usize::MAX };
        if size > budget {
            return out.push(stmt);
        }
        let (mut fast, mut premises) = (stmt.clone(), Vec::new());
        assume_in_range(kernel, &mut fast, &mut premises);
        let condition = kernel.exprs.all(premises);
        if kernel.exprs.as_const(condition).is_some() {
            return out.push(stmt);
        }
        budget -= size;
        let escaping = mentions.escaping(kernel, stmt.alone(), &[]);
        let (mut slow, mut own) =
            (edit::with_fresh_exits(kernel, stmt.alone()), assigned_locals(stmt.alone()));
        own.retain(|local| !escaping.contains(local) && !totals.contains(local));
        edit::rename(kernel, &mut slow, &own);
        kernel.applied(stmt.span, "checked at its ends", "its trips need no checks of their own");
        out.push(StmtKind::If { condition, then: vec![fast], otherwise: slow }.at(stmt.span));
    });
    edit::validate_after("version ranges", kernel, body, &[]);
}

/// Supposes that each index that moves in step with the counter is in range at both ends.
pub(crate) fn assume_in_range(kernel: &mut Kernel, fast: &mut Stmt, premises: &mut Vec<ExprId>) {
    let inside = Definitions::of(&kernel.exprs, fast.alone(), &[]);
    let StmtKind::For { counter, start, stop, ref mut body, .. } = fast.kind else { return };
    let exprs = &mut kernel.exprs;
    let (zero, last) = (exprs.int(0), exprs.plus(stop, -1));
    let mut pending: Vec<_> = body.iter_mut().rev().collect();
    while let Some(stmt) = pending.pop() {
        // A branch on the counter is often there to keep an index in range, and one on data seldom is.
        if let StmtKind::If { condition, .. } = stmt.kind {
            let condition = inside.expand(exprs, condition);
            if !exprs.reads(condition, counter) && !inside.is_outer(exprs, condition) {
                pending.extend(stmt.blocks_mut().into_iter().flatten().rev());
            }
            continue;
        }
        let StmtKind::Index { local, index, extent, .. } = stmt.kind else { continue };
        let (whole, extent) =
            (inside.expand_exactly(exprs, index), inside.expand_exactly(exprs, extent));
        let ends =
            [start, last].map(|end| exprs.substitute(whole, &|it| (it == counter).then_some(end)));
        let is_known = |id| !exprs.reads_any(id, |it| it != counter && inside.is_assigned(it));
        let is_fit = is_known(whole) && inside.is_outer(exprs, extent);
        // Below this slope and the trips tested next, no product overflows.
        let slope = Affine::of(exprs, whole).slope(exprs, counter);
        let Some(slope) = slope.filter(|slope| is_fit && slope.unsigned_abs() < 1 << 20) else {
            continue;
        };
        let is_from_end = exprs.as_int(whole).is_some_and(|index| index < 0);
        let [first, last] = ends.map(|end| if is_from_end { exprs.add(end, extent) } else { end });
        // A rising index is in range if it starts at zero or above and ends in range. Several arrays
        // can share the first of those tests.
        let opening =
            if slope > 0 { exprs.le(zero, first) } else { is_below(exprs, first, extent) };
        let mut tests = vec![opening, is_below(exprs, last, extent)];
        if slope.unsigned_abs() > 1 {
            let (trips, most) = (exprs.sub(stop, start), exprs.int(1 << 40));
            tests.push(exprs.lt(trips, most));
        }
        for test in tests {
            premises.extend(Some(test).filter(|it| !premises.contains(it)));
        }
        stmt.kind = StmtKind::Assign {
            local,
            value: if is_from_end { exprs.add(whole, extent) } else { index },
        };
    }
}

/// As a uint64, an index that is negative or has overflowed is too large.
fn is_below(exprs: &mut Exprs, index: ExprId, extent: ExprId) -> ExprId {
    let [index, extent] = [index, extent].map(|it| exprs.cast(it, Scalar::U64));
    exprs.lt(index, extent)
}
