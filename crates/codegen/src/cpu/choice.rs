//! Chooses which loop gets the lanes: the range, inner loops, or none.

use granum_ir::{BinaryOp, ExitId, ExprId, LocalId, NestedAxis, Stmt, StmtKind};
use granum_passes::{InnerLoop, LaneLoop, Mentions, Reduction};
use rustc_hash::FxHashMap;

use super::cost::{self, Costs};
use super::tuning::{LEAST_GAIN, LEAST_SPARE_GAIN, MOST_PRIVATE_BYTES};
use super::widths;
use crate::c::{MOST_STANDARD_LANES, Printer};

const NO_GAIN: &str = "scattered accesses, atomics or integer divisions would outweigh the gain";

#[derive(Default)]
pub(super) struct Choice {
    /// The range's loops, from the most lanes to the fewest. Likewise for each inner loop.
    pub outer: Vec<LaneLoop>,
    pub inner: FxHashMap<ExitId, Vec<LaneLoop>>,
    /// If the range and inner loops both have lanes: whether, in this launch, those loops are too
    /// short for theirs.
    pub are_short: Option<ExprId>,
    /// The estimated work of one iteration.
    pub cost: f64,
    /// Why the range has no lanes.
    obstacle: String,
}

/// Whether iterations must follow each other in row-major order.
pub(super) fn is_ordered(p: &Printer) -> bool {
    p.variant.is_serial || p.kernel.final_pass.is_some() || has_fixed_order(p)
}

/// Whether the kernel's sums must run in an order that the rest of its body has no say in.
pub(super) fn has_fixed_order(p: &Printer) -> bool {
    !p.kernel.options.contract && (p.kernel.has_teams || !p.kernel.accumulators.is_empty())
}

impl Choice {
    pub fn of(p: &mut Printer, body: &[Stmt], counter: LocalId, are_independent: bool) -> Self {
        let mut choice = Self::default();
        if p.variant.is_serial {
            return choice;
        }
        choice.cost = choice.with_inner_lanes(p, body, &Mentions::of(&p.kernel, body));
        let reductions: Vec<_> =
            p.kernel.accumulators.iter().copied().map(Reduction::Joined).collect();
        let outer = match are_independent {
            true => lane_loop(p, body, counter, &reductions, true),
            false => Err("each iteration of a scan's final pass needs the one before".to_owned()),
        };
        let pays = |cost| {
            if has_fixed_order(p) { !p.kernel.has_teams } else { cost * LEAST_GAIN < choice.cost }
        };
        match outer {
            Ok((outer, cost)) if pays(cost) => return Self { outer, cost, ..Self::default() },
            Ok((outer, cost))
                if p.kernel.options.contract
                    && cost * LEAST_SPARE_GAIN < Costs::scalar(p).block(body)
                    && !choice.inner.is_empty() =>
            {
                choice.are_short = choice.shortness(p, body);
                choice.outer = if choice.are_short.is_some() { outer } else { Vec::new() };
            }
            Ok(_) => choice.obstacle = NO_GAIN.to_owned(),
            Err(reason) => choice.obstacle = reason,
        }
        choice
    }

    pub fn explain(&self, p: &Printer) {
        let name = &p.kernel.name;
        match (self.outer.first(), self.inner.is_empty()) {
            _ if p.variant.is_serial => {}
            (Some(outer), true) => {
                log::info!("{name}: {} iterations run at once in vector lanes", outer.lanes)
            }
            (Some(_), false) => {
                log::info!("{name}: inner loops run in vector lanes, unless they are short")
            }
            (None, false) => log::info!("{name}: inner loops run in vector lanes"),
            (None, true) => log::info!("{name}: not vectorised: {}", self.obstacle),
        }
    }

    /// Whether every loop with lanes would leave them mostly unused, if a launch's numbers decide it.
    fn shortness(&self, p: &mut Printer, body: &[Stmt]) -> Option<ExprId> {
        let exprs = &mut p.kernel.exprs;
        let (mut all, mut is_known) = (exprs.bool(true), true);
        granum_ir::walk(body, &mut |stmt| {
            if let StmtKind::For { exit, start, stop, .. } = stmt.kind
                && let Some(narrowest) = self.inner.get(&exit).and_then(|loops| loops.last())
            {
                let (trips, enough) = (
                    exprs.binary(BinaryOp::Sub, stop, start),
                    exprs.int(2 * narrowest.lanes as i64),
                );
                exprs.locals(trips, &mut |_| is_known = false);
                let is_short = exprs.binary(BinaryOp::Lt, trips, enough);
                all = exprs.binary(BinaryOp::And, all, is_short);
            }
        });
        (is_known && exprs.as_const(all).is_none()).then_some(all)
    }

    /// The cost of a block in scalar code, once each loop in it has lanes if they pay.
    fn with_inner_lanes(&mut self, p: &mut Printer, block: &[Stmt], mentions: &Mentions) -> f64 {
        let mut total = 0.0;
        for stmt in block {
            let inside: f64 = stmt
                .blocks()
                .into_iter()
                .map(|inner| self.with_inner_lanes(p, inner, mentions))
                .sum();
            let (own, repeats) = (Costs::scalar(p).own(stmt), Costs::scalar(p).repeats(stmt));
            let mut cost = inside * repeats;
            if let StmtKind::For { exit, counter, start, stop, ref body, .. } = stmt.kind {
                let axis = NestedAxis { index: counter, begin: start, end: stop };
                match inner_lanes(p, axis, body, mentions, repeats, cost) {
                    Ok((lanes, vector_cost)) => {
                        cost = vector_cost;
                        self.inner.insert(exit, lanes);
                    }
                    Err(reason) => {
                        let (name, line) = (
                            &p.kernel.name,
                            p.kernel.sources[stmt.span.source].line_of(stmt.span.start),
                        );
                        log::debug!(
                            "{name}: the loop on line {line} gets no lanes of its own: {reason}"
                        );
                    }
                }
            }
            total += own + cost;
        }
        total
    }
}

/// An inner loop in lanes and the cost of all its `trips`, if that beats `cost_without`.
fn inner_lanes(
    p: &mut Printer,
    axis: NestedAxis,
    body: &[Stmt],
    mentions: &Mentions,
    trips: f64,
    cost_without: f64,
) -> Result<(Vec<LaneLoop>, f64), String> {
    // Lanes hand back a run of trips in which an index wraps around.
    let inner = InnerLoop { axis, body, overlapping: p.variant.overlapping, keeps_signs: true };
    let reductions = granum_passes::inner_reductions(&mut p.kernel, inner, mentions)?;
    let (loops, trip) = lane_loop(p, body, axis.index, &reductions, false)?;
    let cost = cost::inner_loop(&loops[loops.len() - 1], trips, trip, Costs::scalar(p).block(body));
    let is_free = p.kernel.options.contract || reductions.is_empty();
    let pays = if is_free { cost * LEAST_GAIN < cost_without } else { p.kernel.has_teams };
    if pays { Ok((loops, cost)) } else { Err(NO_GAIN.to_owned()) }
}

/// A loop in lanes and its cost per trip, or why it cannot have them.
fn lane_loop(
    p: &mut Printer,
    body: &[Stmt],
    counter: LocalId,
    reductions: &[Reduction],
    is_range: bool,
) -> Result<(Vec<LaneLoop>, f64), String> {
    if granum_ir::contains(body, &|stmt| {
        matches!(stmt.kind, StmtKind::Print { .. } | StmtKind::Scratch { .. })
    }) {
        return Err("it prints or takes scratch memory".to_owned());
    }
    if is_range && widths::private_bytes(p, body) * MOST_STANDARD_LANES > MOST_PRIVATE_BYTES {
        return Err("its local arrays are too large".to_owned());
    }
    let loops = widths::loops(p, body, counter, reductions, is_range);
    if !is_range && loops[0].fails_in_lanes() {
        return Err("it checks an index after a store".to_owned());
    }
    let cost = Costs::vector(p, &loops[0]).block(&loops[0].body) / loops[0].lanes as f64;
    Ok((loops, cost))
}
