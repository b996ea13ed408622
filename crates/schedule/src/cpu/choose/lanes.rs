//! Chooses which loop gets the vector lanes: the range, inner loops, or none.

use granum_ir::{ExitId, ExprId, LocalId, NestedAxis, Remark, Stmt, StmtKind};
use granum_passes::analysis::{Mentions, Reduction, ragged_rows};
use rustc_hash::FxHashMap;

use super::inner::InnerLanes;
use super::vectorised::{NO_GAIN, TOO_LARGE, Vectorised, has_same_bits, parts_ways, vector_loops};
use super::widths::{self, has_fixed_order, scalar_costs};
use crate::context::Context;
use crate::cpu::tuning::{
    LEAST_GAIN, LEAST_SPARE_GAIN, MOST_CHALLENGING_BODY, MOST_DOUBTED_LOSS, MOST_INNER_VECTOR_CODE,
};

#[derive(Default)]
pub(crate) struct Lanes {
    /// The range's loops, from the most lanes to the fewest. Likewise for each inner loop.
    pub outer: Vec<Vectorised>,
    pub inner: FxHashMap<ExitId, Vec<Vectorised>>,
    /// If the range and inner loops both have lanes: whether, in this launch, those loops are too
    /// short for theirs.
    pub are_short: Option<ExprId>,
    /// The range's loops, if the cost model rejects them narrowly and timing could decide.
    pub rejected: Vec<Vectorised>,
    /// The estimated work of one iteration.
    pub cost: f64,
    /// The size of the inner loops that have lanes.
    inner_code: f64,
}

impl Lanes {
    /// Also gives the remarks on that choice.
    pub fn of(
        cx: &mut Context,
        body: &[Stmt],
        index: LocalId,
        are_independent: bool,
    ) -> (Self, Vec<Remark>) {
        let (mut lanes, mut remarks) = (Self::default(), Vec::new());
        let outcome = if cx.is_serial {
            Err("the space is serial".to_owned())
        } else if cx.target.vector_bytes == 0 {
            lanes.cost = scalar_costs(cx).block(body);
            Err("the device has no vector registers".to_owned())
        } else {
            lanes.cost =
                lanes.with_inner_lanes(cx, body, &Mentions::of(&cx.kernel, body), &mut remarks);
            lanes.add_outer_lanes(cx, body, index, are_independent)
        };
        if outcome.is_ok() && lanes.inner.is_empty() {
            remarks.clear();
        }
        remarks.insert(0, Remark { span: cx.kernel.span, topic: "vectorised", outcome });
        (lanes, remarks)
    }

    fn add_outer_lanes(
        &mut self,
        cx: &mut Context,
        body: &[Stmt],
        index: LocalId,
        are_independent: bool,
    ) -> Result<String, String> {
        if !are_independent {
            return Err("in the scan's final pass, each iteration needs the one before".to_owned());
        }
        let reductions: Vec<_> =
            cx.kernel.accumulators.iter().copied().map(Reduction::Joined).collect();
        let (outer, cost) = vector_loops(cx, body, index, (&reductions, &[]), true)?;
        let pass = if cx.kernel.final_pass.is_some() { " in the scan's first pass" } else { "" };
        let how = format!("{} iterations run at once{pass}", outer[0].vector.lanes);
        let pays = if has_fixed_order(&cx.kernel) {
            !cx.kernel.has_teams
        } else {
            cost * LEAST_GAIN < self.cost
        };
        if pays {
            *self = Self { outer, cost, ..Self::default() };
            return Ok(how);
        }
        let is_promising = cost * LEAST_SPARE_GAIN < scalar_costs(cx).block(body)
            || outer[0].is_on_trial && has_ragged_rows(cx, body);
        if cx.kernel.options.contract && is_promising && !self.inner.is_empty() {
            self.are_short = shortness(cx, body, &self.inner);
        }
        if self.are_short.is_none() {
            if cost < MOST_DOUBTED_LOSS * self.cost && self.can_challenge(cx, body, &outer[0]) {
                self.rejected = outer;
            }
            let has_inner = !self.inner.is_empty();
            return Err(if has_inner {
                "its inner loops gain more from the lanes"
            } else {
                NO_GAIN
            }
            .into());
        }
        self.outer = outer;
        Ok(format!("{how}, if the inner loops are short"))
    }

    /// The cost model knows nothing of mispredicted branches, which lanes do not have.
    fn can_challenge(&self, cx: &Context, body: &[Stmt], outer: &Vectorised) -> bool {
        outer.is_on_trial
            && scalar_costs(cx).once_each(body) <= MOST_CHALLENGING_BODY
            && parts_ways(cx, &outer.vector)
            && self.inner.values().flatten().all(|it| has_same_bits(cx, &it.vector))
    }

    /// The cost of a block in scalar code, once each loop in it has lanes if they pay.
    pub(super) fn with_inner_lanes(
        &mut self,
        cx: &mut Context,
        block: &[Stmt],
        mentions: &Mentions,
        remarks: &mut Vec<Remark>,
    ) -> f64 {
        let mut total = 0.0;
        for stmt in block {
            let inside: f64 = stmt
                .blocks()
                .into_iter()
                .map(|it| self.with_inner_lanes(cx, it, mentions, remarks))
                .sum();
            let (own, repeats) = (scalar_costs(cx).own(stmt), scalar_costs(cx).repeats(stmt));
            let mut cost = inside * repeats;
            let outcome = match stmt.kind {
                StmtKind::For { .. }
                    if self.inner_code > MOST_INNER_VECTOR_CODE && !has_fixed_order(&cx.kernel) =>
                {
                    Some(Err(TOO_LARGE.to_owned()))
                }
                StmtKind::For { exit, counter, start, stop, ref body, .. } => {
                    let axis = NestedAxis { index: counter, begin: start, end: stop };
                    Some(InnerLanes::of(cx, axis, body, mentions, repeats, cost).map(|found| {
                        cost = found.cost;
                        self.inner_code += scalar_costs(cx).once_each(body);
                        self.inner.insert(exit, found.loops);
                        found.how
                    }))
                }
                StmtKind::Loop { .. } => {
                    Some(Err("its length is not known when it starts".to_owned()))
                }
                _ => None,
            };
            remarks.extend(outcome.map(|outcome| Remark {
                span: stmt.span,
                topic: "vectorised",
                outcome,
            }));
            total += own + cost;
        }
        total
    }
}

/// A scalar loop mispredicts the end of each such row, which the cost model does not count.
fn has_ragged_rows(cx: &mut Context, body: &[Stmt]) -> bool {
    let mut loops = granum_ir::statements(body).filter(|stmt| stmt.is_loop());
    // Serial code has no extents to estimate from.
    !cx.kernel.indices.is_empty()
        && !widths::is_large(cx, body)
        && loops.all(|it| ragged_rows(&mut cx.kernel, body, it).is_some())
}

/// Whether every loop with lanes would leave them mostly unused, if a launch's numbers tell.
fn shortness(
    cx: &mut Context,
    body: &[Stmt],
    inner: &FxHashMap<ExitId, Vec<Vectorised>>,
) -> Option<ExprId> {
    let mut tests = Vec::new();
    for stmt in granum_ir::flatten(body) {
        if let StmtKind::For { exit, start, stop, .. } = stmt.kind
            && let Some(narrowest) = inner.get(&exit).and_then(|loops| loops.last())
        {
            let exprs = &mut cx.kernel.exprs;
            let (trips, one) = (exprs.sub(stop, start), exprs.int(1));
            let (trips, rows) = match exprs.reads_any(trips, |_| true) {
                true => ragged_rows(&mut cx.kernel, body, stmt)?,
                false => (trips, one),
            };
            let exprs = &mut cx.kernel.exprs;
            let enough = exprs.int(2 * narrowest.vector.lanes as i64);
            let enough = exprs.mul(enough, rows);
            tests.push(exprs.lt(trips, enough));
        }
    }
    let all = cx.kernel.exprs.all(tests);
    cx.kernel.exprs.as_const(all).is_none().then_some(all)
}
