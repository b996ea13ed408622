//! Chooses which loop gets the vector lanes: the range, inner loops, or none.

use granum_ir::low::Type;
use granum_ir::{ExitId, ExprId, LocalId, NestedAxis, Remark, Stmt, StmtKind};
use granum_passes::analysis::{
    InnerLoop, Mentions, Reduction, Shape, inner_reductions, ragged_rows, scalar_reductions,
    unfit_array, written_arrays,
};
use granum_passes::loops::{UsualTrip, VectorLoop, check_distances};
use rustc_hash::FxHashMap;

use super::hints::{self, Hints};
use super::widths::{self, has_fixed_order, scalar_costs, vector_costs};
use crate::context::Context;
use crate::cpu::tuning::{
    COSTS, LEAST_GAIN, LEAST_LIGHT_SCATTERED_TRIPS, LEAST_SCATTERED_TRIPS, LEAST_SPARE_GAIN,
    MOST_PRIVATE_BYTES, SCALAR_TRIPS_OF_SEARCH,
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
    /// Whether the scalar loop must run the last trip.
    pub leaves_last: bool,
    /// Whether timing decides between this and the scalar loop. That is so where the cost model
    /// cannot tell, and both give the same bits.
    pub is_on_trial: bool,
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
            let least_trips = match widths::is_light(cx, &vector.body, 2.0) {
                true => LEAST_LIGHT_SCATTERED_TRIPS,
                false => LEAST_SCATTERED_TRIPS,
            };
            Self {
                is_range,
                leaves_last: false,
                is_on_trial: is_unpredictable(cx, &vector) && has_same_bits(cx, &vector),
                least_trips: (!is_range && may_reorder && widths::is_scattered(cx, &vector))
                    .then_some(least_trips),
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

/// Whether the data or the processor can turn the gain from lanes into a loss.
fn is_unpredictable(cx: &Context, vector: &VectorLoop) -> bool {
    let (costs, uniformity) = (vector_costs(cx, vector), &vector.uniformity);
    granum_ir::contains(&vector.body, &|stmt| {
        let is_masked = matches!(stmt.kind, StmtKind::If { .. } | StmtKind::Check { .. })
            && !uniformity.is_uniform(&cx.kernel.exprs, &stmt.operands());
        is_masked
            || stmt.is_call()
            || costs.is_scattered(stmt)
            || stmt.exit().is_some_and(|exit| uniformity.narrows(exit))
    })
}

/// A float reduction depends on its order, if only for the sign of a zero.
fn has_same_bits(cx: &Context, vector: &VectorLoop) -> bool {
    let mut locals = vector.reductions.iter().flat_map(|(_, locals)| locals);
    hints::is_reproducible(cx, &vector.body)
        && locals.all(|&local| !cx.kernel.locals[local].ty.is_float())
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
        if self.inner.is_empty() {
            return Err(NO_GAIN.to_owned());
        }
        let is_promising = cost * LEAST_SPARE_GAIN < scalar_costs(cx).block(body)
            || outer[0].is_on_trial && !cx.kernel.indices.is_empty() && has_ragged_rows(cx, body);
        if cx.kernel.options.contract && is_promising {
            self.are_short = self.shortness(cx, body);
        }
        self.are_short.ok_or("its inner loops gain more from the lanes")?;
        self.outer = outer;
        Ok(format!("{how}, if the inner loops are short"))
    }

    /// Whether every loop with lanes would leave them mostly unused, if a launch's numbers decide
    /// it.
    fn shortness(&self, cx: &mut Context, body: &[Stmt]) -> Option<ExprId> {
        let mut tests = Vec::new();
        for stmt in granum_ir::flatten(body) {
            if let StmtKind::For { exit, start, stop, .. } = stmt.kind
                && let Some(narrowest) = self.inner.get(&exit).and_then(|loops| loops.last())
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
    let inner = InnerLoop { axis, body, keeps_signs: true };
    let plain = |reductions| UsualTrip {
        body: body.to_vec(),
        reductions,
        records: Vec::new(),
        leaves_last: false,
    };
    let (mut is_search, mut conflict) = (false, None);
    let usual = match inner_reductions(&mut cx.kernel, inner, mentions) {
        Ok(reductions) => plain(reductions),
        Err(obstacle) => match scalar_reductions(&mut cx.kernel, inner, mentions) {
            Ok(reductions) if may_check_distances(cx, body) => {
                conflict = Some(obstacle);
                plain(reductions)
            }
            _ => {
                is_search = true;
                UsualTrip::of(&mut cx.kernel, axis, body, mentions).ok_or(obstacle)?
            }
        },
    };
    let UsualTrip { body: usual, reductions, records, leaves_last } = usual;
    let found = vector_loops(cx, &usual, axis.index, (&reductions, &records), false);
    let (mut loops, in_lanes) = found.map_err(|why| conflict.clone().unwrap_or(why))?;
    for it in &mut loops {
        it.leaves_last = leaves_last;
        if let Some(conflict) = &conflict {
            check_distances(&mut cx.kernel, &mut it.vector).then_some(()).ok_or(conflict)?;
            it.is_on_trial = has_same_bits(cx, &it.vector);
        }
    }
    // The last few trips run in scalar code, and so do the groups that take a rare branch. Each
    // reduction's lanes must be joined.
    let width = loops[loops.len() - 1].vector.lanes as f64;
    let tail = if trips == COSTS.unknown_trips { 3.0 } else { trips % width };
    let tail = if is_search { trips.min(tail + SCALAR_TRIPS_OF_SEARCH) } else { tail };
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
    carried: (&[Reduction], &[LocalId]),
    is_range: bool,
) -> Result<(Vec<Vectorised>, f64), String> {
    if granum_ir::contains(body, &Stmt::is_print) {
        return Err("it prints".to_owned());
    }
    if granum_ir::contains(body, &|it| matches!(it.kind, StmtKind::Scratch { .. })) {
        return Err("it takes scratch memory".to_owned());
    }
    if !is_range && granum_ir::contains(body, &Stmt::is_call) {
        return Err("it makes a work array".to_owned());
    }
    if is_range
        && widths::private_bytes(&cx.kernel, body) * Type::MOST_STANDARD_LANES > MOST_PRIVATE_BYTES
    {
        return Err("its local arrays are too large".to_owned());
    }
    let loops = widths::loops(cx, body, counter, carried, is_range);
    let is_own = |call: &Stmt| {
        call.assigned().iter().any(|&it| loops[0].uniformity.local(it) != Shape::Uniform)
    };
    if granum_ir::contains(&loops[0].body, &|stmt| stmt.is_call() && is_own(stmt)) {
        return Err("its work arrays may differ in size between iterations".to_owned());
    }
    if !is_range && loops[0].fails_in_lanes() {
        return Err("it checks an index after a store".to_owned());
    }
    let cost = vector_costs(cx, &loops[0]).block(&loops[0].body) / loops[0].lanes as f64;
    Ok((Vectorised::all(cx, loops, is_range), cost))
}

/// A scalar loop mispredicts the end of each such row, which the cost model does not count.
fn has_ragged_rows(cx: &mut Context, body: &[Stmt]) -> bool {
    let mut loops = granum_ir::statements(body).filter(|stmt| stmt.is_loop());
    !widths::is_large(cx, body) && loops.all(|it| ragged_rows(&mut cx.kernel, body, it).is_some())
}

/// Whether only the distances between accesses could keep the trips of a loop from sharing lanes.
fn may_check_distances(cx: &Context, trip: &[Stmt]) -> bool {
    unfit_array(&cx.kernel, trip).is_none() && !granum_ir::contains(trip, &Stmt::is_loop)
}
