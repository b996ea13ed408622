//! The loop around the groups.
//!
//! Trips go in runs of whole groups. A run is tested once against the boundaries that the lanes bet
//! on, and shortened until it passes. What no run can take goes to the next narrower loop.

use granum_ir::{LocalId, Stmt, StmtKind};
use granum_passes::LaneLoop;

use super::Vector;
use super::reductions::Kept;
use super::streams::Traffic;
use crate::c::{CType, Lowering, Plain, Printer, emit};
use crate::cpu::tuning::{EDGE_MARGIN, LEAST_ALTERNATED, RUN_FACTOR};
use crate::parameters::Param;

/// In a run of this length, no index can overflow unseen.
const LONGEST_RUN: usize = 1 << 30;

#[derive(Clone, Copy)]
pub(in crate::cpu) enum Role<'a> {
    /// Lanes are iterations, each with its own private arrays. They are used if `condition` holds.
    Range {
        condition: Option<&'a str>,
    },
    Inner,
}

/// The C names by which a group steers the loop around it.
pub(super) struct Run {
    /// The trips of the present run, and the most that the next may have.
    length: String,
    most: String,
    /// The first trip that has not run yet, and the end of the loop.
    next: String,
    stop: String,
    /// The variable that ends the narrower loop, the label that starts it, and its lanes.
    rest_stop: String,
    rest_label: String,
    rest_lanes: usize,
}

/// Runs the loop from its counter's present value up to `stop`, with the first of `plans`. Each
/// later one has fewer lanes and takes what is left, and so at last does the scalar loop, whose
/// inside `scalar_trip` prints.
pub(in crate::cpu) fn print_loop(
    p: &mut Printer,
    counter: LocalId,
    plans: &[LaneLoop],
    stop: &str,
    role: Role,
    scalar_trip: &mut dyn FnMut(&mut Printer),
) {
    let name = p.local_name(counter);
    let [plan, narrower @ ..] = plans else {
        // Where granum leaves a loop scalar, a driver that vectorises it only does harm.
        emit!(p, "IN_ORDER\nfor (; {name} < {stop}; {name}++) {{");
        scalar_trip(p);
        return emit!(p, "}}");
    };
    let [length, most, next, rest_stop, rest_label] =
        ["run", "most", "next", "rest_stop", "rest"].map(|stem| p.fresh(stem));
    let rest_lanes = narrower.first().map_or(1, |next| next.lanes);
    let run = Run { length, most, next, stop: stop.to_owned(), rest_stop, rest_label, rest_lanes };
    let (lanes, is_range) = (plan.lanes, matches!(role, Role::Range { .. }));
    let truth = CType { scalar: plan.mask, lanes };

    emit!(p, "{{\n// lanes: {lanes} {} at once", if is_range { "iterations" } else { "trips" });
    p.define_mask(truth);
    plan.invariants.iter().for_each(|stmt| p.stmt(stmt, &mut Plain));
    let kept = Kept::declare(p, plan, truth, stop);
    let traffic = Traffic::declare(p, plan, is_range, stop, rest_lanes == 1);
    let mut vector = Vector {
        plan,
        truth,
        is_range,
        run: &run,
        traffic: &traffic,
        is_masked: false,
        regions: Vec::new(),
        positions: Default::default(),
    };
    vector.start_run(p, role);
    vector.groups(p, &kept);
    if !plan.edges.is_empty() {
        emit!(p, "{} = min({} * {RUN_FACTOR}, {LONGEST_RUN}L);", run.most, run.length);
    }
    if !plan.edges.is_empty() || vector.can_alternate(p) {
        emit!(p, "continue;");
    }
    emit!(p, "}}\n{}:;", run.rest_label);
    let hoisted = plan.invariants.iter().chain(&plan.edges).flat_map(Stmt::assigned);
    hoisted.chain([plan.first, plan.reach]).for_each(|local| p.forget(local));
    print_loop(p, counter, narrower, &run.rest_stop, role, scalar_trip);
    emit!(p, "}}");
    kept.finish(p, plan);
    emit!(p, "}}");
}

impl Vector<'_> {
    /// Opens the loop over runs, and the braces of a run that has passed its tests.
    fn start_run(&mut self, p: &mut Printer, role: Role) {
        let (plan, Run { length, most, next, stop, rest_stop, .. }) = (self.plan, self.run);
        let (counter, lanes) = (p.local_name(plan.counter), plan.lanes);
        let mut left = format!("{stop} - {counter}");
        if !plan.edges.is_empty() {
            emit!(p, "long {most} = {LONGEST_RUN};");
            left = format!("min({left}, {most})");
        }
        emit!(p, "while ({counter} < {stop}) {{");
        emit!(p, "long {rest_stop} = {stop}, {next} = {counter}, {length} = {left};");
        match (self.can_repeat(p), self.traffic.streams()) {
            (false, _) => emit!(p, "{length} &= -{lanes}L;"),
            (true, Some(streams)) => emit!(p, "if ({streams}) {length} &= -{lanes}L;"),
            (true, None) => {}
        }
        match role {
            Role::Range { condition: Some(also) } => {
                emit!(p, "if ({length} >= {lanes} && {also}) {{")
            }
            _ => emit!(p, "if ({length} >= {lanes}) {{"),
        }
        if !plan.edges.is_empty() {
            p.set(plan.first, &counter);
            p.set(plan.reach, &format!("{length} - 1"));
        }
        for stmt in &plan.edges {
            self.stmt(p, stmt);
        }
    }

    /// The groups of a run. If they do not fill it, one more reaches back from its end.
    fn groups(&mut self, p: &mut Printer, kept: &Kept) {
        let (counter, lanes, last) =
            (p.local_name(self.plan.counter), self.plan.lanes, p.fresh("last"));
        let (Run { length, next, .. }, can_repeat) = (self.run, self.can_repeat(p));
        emit!(p, "const long {last} = {counter} + {length} - {lanes};");
        let mut header = format!("; {counter} <= {last}; {counter} += {lanes}");
        let alternates = self.can_alternate(p);
        if alternates {
            let half = format!("({length} / 2) & -{lanes}L");
            emit!(
                p,
                "const long middle = {length} >= {LEAST_ALTERNATED} && {} ? {half} : 0;",
                p.param(Param::Prefetches)
            );
            emit!(p, "const long cycle = middle ? {lanes} : {};", 2 * lanes);
            header = format!(
                "long count = middle ? middle / {lanes} * 2 : ({last} - {counter}) / {lanes} + 1, step = middle ? middle : {lanes}; count; count--, {counter} += step, step = cycle - step"
            );
        }
        if can_repeat {
            kept.start_run(p);
            emit!(p, "for (;;) {{");
        }
        emit!(p, "IN_ORDER\nfor ({header}) {{\n{} live = -1;", self.truth);
        if self.is_range {
            p.declare_arrays(lanes);
        }
        kept.start_group(p);
        self.group(p);
        kept.end_group(p);
        emit!(p, "}}");
        if alternates {
            emit!(p, "{counter} += middle;");
        }
        if can_repeat {
            if alternates {
                emit!(p, "if (middle) break;");
            }
            emit!(p, "if ({counter} - {last} == {lanes}) break;");
            kept.repeat(p, &format!("{counter} - {last}"));
            emit!(p, "{next} = {counter};\n{counter} = {last};\n}}");
            kept.end_run(p);
        }
    }

    /// Whether groups may come from the two halves of a run in turn. A loop that only reads draws more
    /// from memory that way.
    fn can_alternate(&self, p: &Printer) -> bool {
        let needs_order =
            |stmt: &Stmt| stmt.can_fail() || stmt.written().is_some() || stmt.is_loop();
        self.is_range
            && p.kernel.options.contract
            && self.plan.edges.is_empty()
            && !granum_ir::contains(&self.plan.body, &needs_order)
    }

    /// Whether running a trip twice does no harm, so that the last group may reach back.
    fn can_repeat(&self, p: &Printer) -> bool {
        let written = granum_passes::written_arrays(&self.plan.body);
        let remembers = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Load { element, .. } => written.contains(&element.array),
            other => matches!(other, StmtKind::Atomic { .. }),
        };
        self.run.rest_lanes == 1
            && (self.plan.reductions.is_empty() || p.kernel.options.contract)
            && (written.is_empty() || !p.variant.overlapping)
            && !granum_ir::contains(&self.plan.body, &remembers)
    }

    /// Gives up a run that straddles a boundary.
    pub(super) fn shorten_run(&self, p: &mut Printer) {
        let Run { length, most, stop, rest_stop, rest_label, rest_lanes, .. } = self.run;
        let (counter, lanes) = (p.local_name(self.plan.counter), self.plan.lanes);
        emit!(
            p,
            "{most} = max({most} < {stop} - {counter} ? {length} / {RUN_FACTOR} : {length} - {EDGE_MARGIN}, {lanes}L);"
        );
        emit!(p, "if ({length} > {lanes}) continue;");
        emit!(p, "{rest_stop} = {counter} + {rest_lanes};\ngoto {rest_label};");
    }

    /// Abandons the group, and has the narrower loop run this many trips.
    pub(super) fn hand_back(&self, p: &mut Printer, trips: &str) {
        let Run { next, rest_stop, rest_label, .. } = self.run;
        let counter = p.local_name(self.plan.counter);
        emit!(
            p,
            "{rest_stop} = {counter} + {trips};\n{counter} = max({counter}, {next});\ngoto {rest_label};"
        );
    }
}
