//! All pairs of two sets, on a range of one axis.
//!
//! A few iterations side by side share the loads of each trip, as in [`super::patches`], and lanes
//! share the trips, as in [`super::rows`].

use granum_ir::{BinaryOp, Block, Scalar, Stmt, StmtKind};
use granum_passes::Definitions;

use super::axes::{Motion, accesses, motion};
use super::cells::Cell;
use super::early::{Kind, Run};
use super::geometry::Geometry;
use super::interior::Interior;
use super::patches::{gains, interleave};
use super::rows;
use super::shared::{self, Sharing};
use super::tuning::PATCH_SIDE;
use crate::c::{Printer, Word};
use crate::parameters::Param;

/// Gives `None`, having printed nothing, for a kernel that would not gain.
pub(super) fn generate(p: &mut Printer, body: &Block) -> Option<Geometry> {
    let (definitions, index) = (Definitions::of(body, &[]), p.kernel.indices[0]);
    let is_wide = p.kernel.arrays.iter().any(|(_, array)| array.element.bytes() == 8);
    let count = if is_wide { PATCH_SIDE / 2 } else { PATCH_SIDE };
    if !gains(p, &definitions, body, &[0], count) || has_own_loads(p, &definitions, body) {
        return None;
    }
    let [gap, end] = ["gap", "end"].map(|name| p.kernel.add_local(name, Scalar::I64));
    let [first, spacing, limit] = [index, gap, end].map(|local| p.kernel.read(local));
    let (mut together, mut cells) = (Block::new(), Vec::new());
    for step in 0..count {
        let exprs = &mut p.kernel.exprs;
        let times = exprs.int(step as i64);
        let offset = exprs.binary(BinaryOp::Mul, spacing, times);
        let (left, wanted) =
            (exprs.binary(BinaryOp::Sub, limit, first), exprs.binary(BinaryOp::Add, first, offset));
        let exists = exprs.binary(BinaryOp::Lt, offset, left);
        let value = exprs.select(exists, wanted, first);
        let cell = Cell::new(p, body, vec![index], exists, [step, 0]);
        together.push(Stmt {
            kind: StmtKind::Assign { local: cell.own(index), value },
            span: p.kernel.span,
        });
        cells.push(cell);
    }
    together.extend(interleave(p, body, &cells, &[], &|stmt| stmt.written().is_some()));
    let (shared, _) = rows::share_inner_loops(p, &together)?;
    let (size, [begin, length]) =
        (p.param(Param::Size), [Word::Begin(0), Word::Count(0)].map(|it| p.word(it)));
    p.set(gap, &size);
    p.set(end, &format!("{begin} + {length}"));
    Some(shared::generate_side_by_side(p, &shared, Sharing::Columns, count))
}

/// Whether a loop has an access that iterations side by side cannot share: one under a branch, or
/// one that moves with both its trips and the range's only index.
fn has_own_loads(p: &mut Printer, definitions: &Definitions, body: &[Stmt]) -> bool {
    body.iter().any(|stmt| {
        let StmtKind::For { counter, body, .. } = &stmt.kind else { return false };
        let run = Run { counters: &[*counter], carried: &[], kind: Kind::Concurrent };
        let body = &Interior::of(&mut p.kernel.exprs, body, run).body;
        let (all, counters) = (accesses(p, body), [*counter, p.kernel.indices[0]]);
        all.len() > body.iter().filter_map(Stmt::element).count()
            || all.into_iter().any(|(_, element)| {
                counters.iter().all(|&it| motion(p, definitions, element, it) != Motion::Still)
            })
    })
}
