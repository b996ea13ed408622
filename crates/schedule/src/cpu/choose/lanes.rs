//! Chooses which loop gets the vector lanes: the range, inner loops, or none.

use granum_ir::low::Type;
use granum_ir::{BinaryOp, ExitId, ExprId, LocalId, NestedAxis, Remark, Stmt, StmtKind};
use granum_passes::analysis::{InnerLoop, Mentions, Reduction, inner_reductions, written_arrays};
use granum_passes::loops::VectorLoop;
use rustc_hash::FxHashMap;

use super::hints::Hints;
use super::widths::{self, has_fixed_order, scalar_costs, vector_costs};
use crate::context::Context;
use crate::cpu::tuning::{
    COSTS, LEAST_GAIN, LEAST_SCATTERED_TRIPS, LEAST_SPARE_GAIN, MOST_PRIVATE_BYTES,
};

const NO_GAIN: &str = "scattered accesses, atomics or integer divisions would outweigh the gain";

#[derive(Default)]
pub(crate) struct Lanes {
    /// The range's loops, from the most lanes to the fewest. Likewise for each inner loop.
    pub outer: Vec<Vectorised>,
    pub inner: FxHashMap<ExitId, Vec<Vectorised>>,
    /// If the range and inner loops both have lanes: whether, in this launch, those loops are too
    /// short for theirs.
    pub are_short: Option<ExprId>,
    /// The estimated work of one iteration.
    pub cost: f64,
}

/// A vector loop, and how its groups of trips follow each other.
pub(crate) struct Vectorised {
    pub vector: VectorLoop,
    /// Whether its lanes are iterations of the range, each with private arrays of its own.
    pub is_range: bool,
    pub hints: Hints,
    /// Whether groups may come from the two halves of a run in turn. A loop that only reads draws
    /// more from memory that way.
    pub alternates: bool,
    /// Whether a last group may overlap the one before, because running a trip twice does no harm.
    pub overlaps_last: bool,
    /// The trips below which the whole loop is better off scalar, if there is such a number.
    pub least_trips: Option<usize>,
}

impl Vectorised {
    /// For the vector loops of one loop, from the most lanes to the fewest.
    pub fn all(cx: &mut Context, loops: Vec<VectorLoop>, is_range: bool) -> Vec<Self> {
        let count = loops.len();
        let one = |(position, vector): (usize, VectorLoop)| {
            let (is_narrowest, written) = (position + 1 == count, written_arrays(&vector.body));
            let needs_order =
                |stmt: &Stmt| stmt.can_fail() || stmt.written().is_some() || stmt.is_loop();
            let remembers = |stmt: &Stmt| {
                stmt.is_atomic()
                    || stmt.is_load()
                        && stmt.element().is_some_and(|it| written.contains(&it.array))
            };
            let may_reorder = cx.kernel.options.contract;
            Self {
                is_range,
                least_trips: (!is_range && may_reorder && widths::is_scattered(cx, &vector))
                    .then_some(LEAST_SCATTERED_TRIPS),
                hints: if is_range {
                    Hints::for_lanes(cx, &vector, is_narrowest)
                } else {
                    Hints::default()
                },
                alternates: is_range
                    && may_reorder
                    && vector.edges.is_empty()
                    && !granum_ir::contains(&vector.body, &needs_order),
                overlaps_last: is_narrowest
                    && (vector.reductions.is_empty() || may_reorder)
                    && (written.is_empty() || cx.kernel.layout.is_disjoint)
                    && !granum_ir::contains(&vector.body, &remembers),
                vector,
            }
        };
        loops.into_iter().enumerate().map(one).collect()
    }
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
        let (outer, cost) = vector_loops(cx, body, index, &reductions, true)?;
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
        if self.inner.is_empty() {
            return Err(NO_GAIN.to_owned());
        }
        if cx.kernel.options.contract && cost * LEAST_SPARE_GAIN < scalar_costs(cx).block(body) {
            self.are_short = self.shortness(cx, body);
        }
        self.are_short.ok_or("its inner loops gain more from the lanes")?;
        self.outer = outer;
        Ok(format!("{how}, if the inner loops are short"))
    }

    /// Whether every loop with lanes would leave them mostly unused, if a launch's numbers decide
    /// it.
    fn shortness(&self, cx: &mut Context, body: &[Stmt]) -> Option<ExprId> {
        let (exprs, mut tests, mut is_known) = (&mut cx.kernel.exprs, Vec::new(), true);
        for stmt in granum_ir::flatten(body) {
            if let StmtKind::For { exit, start, stop, .. } = stmt.kind
                && let Some(narrowest) = self.inner.get(&exit).and_then(|loops| loops.last())
            {
                let (trips, enough) = (
                    exprs.binary(BinaryOp::Sub, stop, start),
                    exprs.int(2 * narrowest.vector.lanes as i64),
                );
                exprs.locals(trips, &mut |_| is_known = false);
                tests.push(exprs.binary(BinaryOp::Lt, trips, enough));
            }
        }
        let all = exprs.all(tests);
        (is_known && exprs.as_const(all).is_none()).then_some(all)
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
                StmtKind::For { exit, counter, start, stop, ref body, .. } => {
                    let axis = NestedAxis { index: counter, begin: start, end: stop };
                    Some(inner_lanes(cx, axis, body, mentions, repeats, cost).map(
                        |(loops, vector_cost)| {
                            let how = format!("{} trips run at once", loops[0].vector.lanes);
                            cost = vector_cost;
                            self.inner.insert(exit, loops);
                            how
                        },
                    ))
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

/// An inner loop in lanes and the cost of all its `trips`, if that beats `cost_without`.
fn inner_lanes(
    cx: &mut Context,
    axis: NestedAxis,
    body: &[Stmt],
    mentions: &Mentions,
    trips: f64,
    cost_without: f64,
) -> Result<(Vec<Vectorised>, f64), String> {
    // Lanes bail out of a run of trips in which an index wraps around.
    let reductions =
        inner_reductions(&mut cx.kernel, InnerLoop { axis, body, keeps_signs: true }, mentions)?;
    let (loops, in_lanes) = vector_loops(cx, body, axis.index, &reductions, false)?;
    // The last few trips run in scalar code, and each reduction's lanes must be joined.
    let width = loops[loops.len() - 1].vector.lanes as f64;
    let tail = if trips == COSTS.unknown_trips { 3.0 } else { trips % width };
    let cost = (trips - tail) * in_lanes
        + tail * scalar_costs(cx).block(body)
        + 6.0 * (1 + reductions.len()) as f64;
    let is_free = cx.kernel.options.contract || reductions.is_empty();
    let pays = if is_free { cost * LEAST_GAIN < cost_without } else { cx.kernel.has_teams };
    if pays { Ok((loops, cost)) } else { Err(NO_GAIN.to_owned()) }
}

/// A loop in lanes and its cost per trip, or why it cannot have them.
fn vector_loops(
    cx: &mut Context,
    body: &[Stmt],
    counter: LocalId,
    reductions: &[Reduction],
    is_range: bool,
) -> Result<(Vec<Vectorised>, f64), String> {
    if granum_ir::contains(body, &Stmt::is_print) {
        return Err("it prints".to_owned());
    }
    if granum_ir::contains(body, &|it| matches!(it.kind, StmtKind::Scratch { .. })) {
        return Err("it takes scratch memory".to_owned());
    }
    if granum_ir::contains(body, &Stmt::is_call) {
        return Err("it makes a work array".to_owned());
    }
    if is_range
        && widths::private_bytes(&cx.kernel, body) * Type::MOST_STANDARD_LANES > MOST_PRIVATE_BYTES
    {
        return Err("its local arrays are too large".to_owned());
    }
    let loops = widths::loops(cx, body, counter, reductions, is_range);
    if !is_range && loops[0].fails_in_lanes() {
        return Err("it checks an index after a store".to_owned());
    }
    let cost = vector_costs(cx, &loops[0]).block(&loops[0].body) / loops[0].lanes as f64;
    Ok((Vectorised::all(cx, loops, is_range), cost))
}
