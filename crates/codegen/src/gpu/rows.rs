//! Finds inner loops that run along the rows of an array, and makes them patterns that lanes share.
//!
//! With a row per work-item, neighbours read memory far apart. A loop qualifies if its trips are
//! independent but for sums, minima and maxima. All outermost loops must qualify, since every lane
//! would have to repeat one that does not.

use granum_ir::{
    Accumulator, BinaryOp, Block, Expr, ExprId, Exprs, Level, LocalId, Nested, NestedAxis, Reducer,
    Stmt, StmtKind,
};
use granum_passes::{Affine, Definitions};

use super::axes::{Motion, accesses, motion};
use super::mentions::{Mentions, outer_exits};
use super::{accumulator_locals, prints};
use crate::c::Printer;

/// Returns whether it changed the body.
pub(super) fn share_inner_loops(p: &mut Printer, body: &mut Block) -> bool {
    let open = accumulator_locals(&p.kernel.accumulators);
    let mut shared = body.clone();
    granum_ir::walk_mut(&mut shared, &mut |stmt| spell_as_extremum(&mut p.kernel.exprs, stmt));
    let mut pass = Rows {
        mentions: Mentions::of(&p.kernel, &shared),
        definitions: Definitions::of(&shared, &open),
        open,
        gain: 0,
    };
    let is_better = pass.block(p, &mut shared).is_some() && pass.gain > 0;
    if is_better {
        *body = shared;
    }
    is_better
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
                StmtKind::For { counter, start, stop, body, .. } => {
                    let axis = NestedAxis { index: counter, begin: start, end: stop };
                    let kinds = self.share(p, axis, body)?;
                    block.extend(kinds.into_iter().map(|kind| Stmt { kind, span: stmt.span }));
                }
                _ => {
                    stmt.blocks_mut().into_iter().try_for_each(|inner| self.block(p, inner))?;
                    block.push(stmt);
                }
            }
        }
        Some(())
    }

    /// The pattern, which starts each total afresh, and then the statements that add those on.
    fn share(&mut self, p: &mut Printer, axis: NestedAxis, mut body: Block) -> Option<Vec<StmtKind>> {
        if prints(&body)
            || !outer_exits(&body).is_empty()
            || self.mentions.shares_private_array(&p.kernel, &body)
            || !self.has_independent_stores(p, &body, axis.index)
        {
            return None;
        }
        self.weigh(p, &body, axis);
        let (mut accumulators, mut kinds) = (Vec::new(), Vec::new());
        for local in self.mentions.escaping(&p.kernel, &body, &self.open) {
            let op = only_update(p, &body, local)?;
            let part = p.kernel.locals.push(p.kernel.locals[local].clone());
            let (held, new) = (p.kernel.read(local), p.kernel.read(part));
            granum_passes::rewrite(&mut p.kernel, &mut body, &mut |_, id| if id == held { new } else { id });
            granum_ir::walk_mut(&mut body, &mut |stmt| {
                stmt.assigned_mut().into_iter().filter(|it| **it == local).for_each(|it| *it = part);
            });
            let reducer = match op {
                BinaryOp::Min => Reducer::Min,
                BinaryOp::Max => Reducer::Max,
                _ => Reducer::Sum,
            };
            accumulators.push(Accumulator { reducer, value: part, location: None });
            kinds.push(StmtKind::Assign { local, value: p.kernel.exprs.binary(op, held, new) });
        }
        let nested = Nested { level: Level::Lane, axes: vec![axis], accumulators, final_pass: None, body };
        kinds.insert(0, StmtKind::Nested(nested));
        Some(kinds)
    }

    fn weigh(&mut self, p: &mut Printer, body: &[Stmt], axis: NestedAxis) {
        let begin = self.definitions.expand(&mut p.kernel.exprs, axis.begin);
        let is_ragged = !self.definitions.is_outer(&p.kernel.exprs, begin);
        for (_, element) in accesses(p, body) {
            let indices = p.kernel.indices.clone().into_iter();
            let outer: Vec<_> = indices.map(|index| motion(p, &self.definitions, element, index)).collect();
            let is_along = outer.contains(&Motion::Along);
            self.gain += match motion(p, &self.definitions, element, axis.index) {
                Motion::Along if !is_along && (is_ragged || outer.contains(&Motion::Across)) => 1,
                Motion::Across if is_along => -2,
                _ => 0,
            };
        }
    }

    /// Whether each trip has its own element of every array that the loop writes.
    fn has_independent_stores(&self, p: &mut Printer, body: &[Stmt], counter: LocalId) -> bool {
        let (all, inside) = (accesses(p, body), Definitions::of(body, &[]));
        let exprs = &mut p.kernel.exprs;
        all.iter().filter_map(|(stmt, _)| stmt.written()).all(|written| {
            // Exact expansion leaves an index that may be negative opaque: it could wrap around.
            let mut expand = |indices: &[ExprId]| -> Vec<_> {
                indices.iter().map(|&index| inside.expand_exactly(exprs, index)).collect()
            };
            let own = expand(&written.indices);
            let mut same_array = all.iter().filter(|(_, other)| other.array == written.array);
            let is_alone = same_array.all(|(_, other)| expand(&other.indices) == own);
            let moves = |&index: &ExprId| {
                inside.is_outer(exprs, index)
                    && matches!(Affine::of(exprs, index).slope(exprs, counter), Some(step) if step != 0)
            };
            !p.variant.overlapping && is_alone && own.iter().any(moves)
        })
    }
}

/// The operator with which a loop updates a local, if it does nothing else with it.
fn only_update(p: &Printer, body: &[Stmt], local: LocalId) -> Option<BinaryOp> {
    let (exprs, mut ops) = (&p.kernel.exprs, Vec::new());
    granum_ir::walk(body, &mut |stmt| match stmt.kind {
        StmtKind::Assign { local: target, value } if target == local => ops.push(update(exprs, value, local)),
        _ => {}
    });
    let op = (*ops.first()?)?;
    let is_all = Mentions::of(&p.kernel, body).count(local) == 2 * ops.len();
    (is_all && ops.iter().all(|other| *other == Some(op))).then_some(op)
}

fn update(exprs: &Exprs, value: ExprId, local: LocalId) -> Option<BinaryOp> {
    let is_term = |id| exprs.as_local(id) == Some(local) || update(exprs, id, local) == Some(BinaryOp::Add);
    match exprs[value] {
        Expr::Binary(BinaryOp::Add, a, b) if is_term(a) || is_term(b) => Some(BinaryOp::Add),
        Expr::Binary(BinaryOp::Sub, a, _) if is_term(a) => Some(BinaryOp::Add),
        // With the local first, a NaN among the new values is passed over in any order.
        Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, _) if exprs.as_local(a) == Some(local) => Some(op),
        _ => None,
    }
}

/// Rewrites `if x > m: m = x` as `m = max(m, x)`, and likewise for a minimum.
fn spell_as_extremum(exprs: &mut Exprs, stmt: &mut Stmt) {
    if let StmtKind::If { condition, then, otherwise } = &stmt.kind
        && let ([Stmt { kind: StmtKind::Assign { local, value }, .. }], []) = (&then[..], &otherwise[..])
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
