//! Makes the inner loops of a plain kernel patterns that lanes share.
//!
//! That pays where a loop runs along the rows of an array, since with a row per work-item
//! neighbours read memory far apart, and where the range is too short to fill the device. A loop
//! qualifies if its trips are independent but for sums, minima and maxima. All outermost loops must
//! qualify, since every lane would have to repeat one that does not.

use granum_ir::{
    Accumulator, BinaryOp, Block, Expr, ExprId, Exprs, Level, LocalId, Nested, NestedAxis, Reducer,
    Stmt, StmtKind,
};
use granum_passes::{Affine, Definitions, InnerLoop, Mentions, Reduction, inner_reductions};

use super::axes::{Motion, accesses, motion};
use super::shared::Sharing;
use super::{accumulator_locals, has_loop, prints};
use crate::c::Printer;

/// The body with its loops as patterns, and the way to share them that suits its memory.
pub(super) fn share_inner_loops(p: &mut Printer, body: &Block) -> Option<(Block, Sharing)> {
    if !p.kernel.options.contract || !has_loop(body) {
        return None;
    }
    let open = accumulator_locals(&p.kernel.accumulators);
    let mut shared = body.clone();
    granum_ir::walk_mut(&mut shared, &mut |stmt| spell_as_extremum(&mut p.kernel.exprs, stmt));
    let mut pass = Rows {
        mentions: Mentions::of(&p.kernel, &shared),
        definitions: Definitions::of(&shared, &open),
        open,
        gain: 0,
    };
    pass.block(p, &mut shared)?;
    Some((shared, if pass.gain > 0 { Sharing::Rows } else { Sharing::Columns }))
}

struct Rows {
    mentions: Mentions,
    definitions: Definitions,
    open: Vec<LocalId>,
    /// The accesses that become contiguous, less those that no longer are.
    gain: isize,
}

impl Rows {
    fn block(&mut self, p: &mut Printer, block: &mut Block) -> Option<()> {
        for mut stmt in std::mem::take(block) {
            match stmt.kind {
                StmtKind::Loop { .. } => return None,
                StmtKind::For { counter, start, stop, ref body, .. } => {
                    let axis = NestedAxis { index: counter, begin: start, end: stop };
                    let (kinds, premise) = self.share(p, axis, body.clone())?;
                    let span = stmt.span;
                    let then = kinds.into_iter().map(|kind| Stmt { kind, span }).collect();
                    block.extend(match premise {
                        Some(condition) => {
                            let kind = StmtKind::If { condition, then, otherwise: vec![stmt] };
                            vec![Stmt { kind, span }]
                        }
                        None => then,
                    });
                }
                _ => {
                    stmt.blocks_mut().into_iter().try_for_each(|inner| self.block(p, inner))?;
                    block.push(stmt);
                }
            }
        }
        Some(())
    }

    /// The pattern, which starts each total afresh, and then the statements that add those on. With
    /// them comes the condition under which they equal the loop, if there is one.
    fn share(
        &mut self,
        p: &mut Printer,
        axis: NestedAxis,
        mut body: Block,
    ) -> Option<(Vec<StmtKind>, Option<ExprId>)> {
        let overlapping = p.variant.overlapping;
        let mut independent = |keeps_signs| {
            let inner = InnerLoop { axis, body: &body, overlapping, keeps_signs };
            inner_reductions(&mut p.kernel, inner, &self.mentions).ok().filter(|_| !prints(&body))
        };
        let (reductions, premise) = match independent(false) {
            Some(reductions) => (reductions, None),
            None => (independent(true)?, Some(keeps_signs(&mut p.kernel.exprs, axis, &body)?)),
        };
        self.weigh(p, &body, axis);
        let (mut accumulators, mut kinds) = (Vec::new(), Vec::new());
        for reduction in reductions {
            let (local, op) = match reduction {
                // Every lane's part of the kernel's own accumulators counts as it is.
                Reduction::Joined(total) if self.open.contains(&total.value) => continue,
                Reduction::Joined(sum) => (sum.value, BinaryOp::Add),
                Reduction::Extreme(local, op) => (local, op),
            };
            let part = p.kernel.locals.push(p.kernel.locals[local].clone());
            let (held, new) = (p.kernel.read(local), p.kernel.read(part));
            granum_passes::rewrite(&mut p.kernel, &mut body, &mut |_, id| {
                if id == held { new } else { id }
            });
            granum_ir::walk_mut(&mut body, &mut |stmt| {
                stmt.assigned_mut()
                    .into_iter()
                    .filter(|it| **it == local)
                    .for_each(|it| *it = part);
            });
            let reducer = match op {
                BinaryOp::Min => Reducer::Min,
                BinaryOp::Max => Reducer::Max,
                _ => Reducer::Sum,
            };
            accumulators.push(Accumulator { reducer, value: part, location: None });
            kinds.push(StmtKind::Assign { local, value: p.kernel.exprs.binary(op, held, new) });
        }
        let nested =
            Nested { level: Level::Lane, axes: vec![axis], accumulators, final_pass: None, body };
        kinds.insert(0, StmtKind::Nested(nested));
        Some((kinds, premise))
    }

    fn weigh(&mut self, p: &mut Printer, body: &[Stmt], axis: NestedAxis) {
        let begin = self.definitions.expand(&mut p.kernel.exprs, axis.begin);
        let is_ragged = !self.definitions.is_outer(&p.kernel.exprs, begin);
        for (_, element) in accesses(p, body) {
            let indices = p.kernel.indices.clone().into_iter();
            let outer: Vec<_> =
                indices.map(|index| motion(p, &self.definitions, element, index)).collect();
            let is_along = outer.contains(&Motion::Along);
            self.gain += match motion(p, &self.definitions, element, axis.index) {
                Motion::Along if !is_along && (is_ragged || outer.contains(&Motion::Across)) => 1,
                Motion::Across if is_along => -2,
                _ => 0,
            };
        }
    }
}

/// The condition that each index into a written array has one sign in all trips, if all those
/// indices are linear in the counter.
fn keeps_signs(exprs: &mut Exprs, axis: NestedAxis, body: &[Stmt]) -> Option<ExprId> {
    let (definitions, mut indices) = (Definitions::of(body, &[]), Vec::new());
    let subscripts = stored_subscripts(exprs, body);
    granum_ir::walk(body, &mut |stmt| match stmt.kind {
        StmtKind::Index { local, index, .. } if subscripts.contains(&local) => indices.push(index),
        _ => {}
    });
    let (zero, one, mut all) = (exprs.int(0), exprs.int(1), exprs.bool(true));
    let ends = [axis.begin, exprs.binary(BinaryOp::Sub, axis.end, one)];
    for index in indices {
        let index = definitions.expand_exactly(exprs, index);
        let slope = Affine::of(exprs, index).slope(exprs, axis.index);
        if slope.filter(|_| definitions.is_outer(exprs, index))? != 0 {
            let [first, last] = ends.map(|trip| {
                let value = exprs.rewrite(index, &mut |exprs, id| {
                    if exprs.as_local(id) == Some(axis.index) { trip } else { id }
                });
                exprs.binary(BinaryOp::Lt, value, zero)
            });
            let same = exprs.binary(BinaryOp::Eq, first, last);
            all = exprs.binary(BinaryOp::And, all, same);
        }
    }
    Some(all)
}

/// The locals in the subscripts of the arrays that a block writes.
fn stored_subscripts(exprs: &Exprs, block: &[Stmt]) -> Vec<LocalId> {
    let (written, mut locals) = (granum_passes::written_arrays(block), Vec::new());
    granum_ir::walk(block, &mut |stmt| {
        let element = stmt.element().filter(|element| written.contains(&element.array));
        for &index in element.iter().flat_map(|element| &element.indices) {
            exprs.locals(index, &mut |local| locals.push(local));
        }
    });
    locals
}

/// Rewrites `if x > m: m = x` as `m = max(m, x)`, and likewise for a minimum.
fn spell_as_extremum(exprs: &mut Exprs, stmt: &mut Stmt) {
    if let StmtKind::If { condition, then, otherwise } = &stmt.kind
        && let ([Stmt { kind: StmtKind::Assign { local, value }, .. }], []) =
            (&then[..], &otherwise[..])
        && let Expr::Binary(BinaryOp::Lt, low, high) = exprs[*condition]
    {
        let (op, held) = match (low, high) {
            _ if exprs.as_local(low) == Some(*local) && high == *value => (BinaryOp::Max, low),
            _ if exprs.as_local(high) == Some(*local) && low == *value => (BinaryOp::Min, high),
            _ => return,
        };
        stmt.kind = StmtKind::Assign { local: *local, value: exprs.binary(op, held, *value) };
    }
}
