//! The loop over whole vectors. The trips that one vector holds are a *group*.
//!
//! Trips go in runs of whole groups. A run is tested once against the boundaries that the lanes
//! speculate on, and shortened until it passes. Leftover trips go to the next narrower
//! loop.

use granum_ir::low::{Expr, StmtKind, Type, Unroll, Value, Var};
use granum_ir::{Scalar, Stmt};

use super::reductions::Kept;
use super::{Run, Vector};
use crate::cpu::choose::Vectorised;
use crate::cpu::tuning::{LEAST_ALTERNATED, RUN_FACTOR};
use crate::lower::{Builder, Header, Lowering, Name, Plain};
use crate::parameters::Param;

/// In a run of this length, no index can overflow unseen.
const LONGEST_RUN: usize = 1 << 30;

/// Whether this launch uses these lanes, unless all do. `also` is a further condition.
pub(crate) fn condition(b: &mut Builder, plans: &[Vectorised], also: Option<Expr>) -> Option<Expr> {
    let (plan, mut tests) = (plans.first()?, Vec::from_iter(also));
    if plan.is_on_trial {
        tests.push(b.param(Param::IsScalar).equals(0));
    }
    if plan.has_work_arrays() {
        tests.push(b.param(Param::WorkHasLanes).differs(0));
    }
    tests.into_iter().reduce(|a, b| a.and(b))
}

/// Runs a loop from its counter's present value up to `stop`, with the first of `plans` if
/// `condition` holds. Each later one has fewer lanes and takes what is left, and so at last does
/// the scalar loop, whose inside `trip` builds.
pub(crate) fn lower(
    b: &mut Builder,
    counter: Var,
    stop: Var,
    plans: &[Vectorised],
    condition: Option<&Expr>,
    trip: &dyn Fn(&mut Builder),
) {
    let Some(least) = plans.first().and_then(|plan| plan.least_trips) else {
        return in_groups(b, counter, stop, plans, condition, trip);
    };
    b.when((stop - counter).ge(least), |b| in_groups(b, counter, stop, plans, condition, trip));
    in_groups(b, counter, stop, &[], None, trip);
}

fn in_groups(
    b: &mut Builder,
    counter: Var,
    stop: Var,
    plans: &[Vectorised],
    condition: Option<&Expr>,
    trip: &dyn Fn(&mut Builder),
) {
    let [plan, narrower @ ..] = plans else {
        // Where granum leaves a loop scalar, a driver that vectorises it only does harm.
        return b.repeat(Header::up_to(counter, stop, Unroll::KeepOrder), trip);
    };
    let (vector, truth) = (&plan.vector, Type::vector(plan.vector.mask, plan.vector.lanes));
    let what = if plan.is_range { "iterations" } else { "trips" };
    b.comment(format!("lanes: {} {what} at once", vector.lanes));
    b.apart(|b| {
        vector.invariants.iter().for_each(|stmt| b.stmt(stmt, &mut Plain));
        let kept = Kept::declare(b, vector, truth);
        let has_groups =
            (!kept.is_empty()).then(|| b.declare("has_groups", (counter + vector.lanes).le(stop)));
        let streams = plan.hints.streamed.first().map(|element| {
            let least = b.param(Param::LeastStreamed) / b.kernel.element_bytes(element.array);
            let streams = b.param(Param::Streams).differs(0).and((stop - counter).ge(least));
            b.declare("streams", streams)
        });
        let most =
            (!vector.edges.is_empty()).then(|| b.declare_as("most", Scalar::I64, LONGEST_RUN));
        b.repeat_while(counter.lt(stop), |b| {
            let (rest_stop, next) = (b.declare("rest_stop", stop), b.declare("next", counter));
            let left = if plan.leaves_last { stop - counter - 1 } else { stop - counter };
            let length = b.declare("run", most.map_or(left.clone(), |most| left.min(most)));
            let (rest, rest_lanes) =
                (b.label("rest"), narrower.first().map_or(1, |it| it.vector.lanes));
            let run =
                Run { counter, stop, length, most, next, rest, rest_stop, rest_lanes, streams };
            let mut lanes = Vector {
                plan,
                uniformity: &vector.uniformity,
                truth,
                run,
                live: b.variable("live", truth),
                is_masked: false,
                regions: Vec::new(),
                positions: Default::default(),
            };
            b.scope(rest, |b| lanes.try_run(b, condition, &kept));
            // The narrower loops have the same locals, and may give them other values.
            for local in vector.invariants.iter().flat_map(Stmt::assigned) {
                b.bind(Name::Local(local), None);
            }
            in_groups(b, counter, rest_stop, narrower, condition, trip);
        });
        has_groups.into_iter().for_each(|it| b.when(it, |b| kept.finish(b, vector)));
    });
}

impl Vector<'_> {
    fn try_run(&mut self, b: &mut Builder, condition: Option<&Expr>, kept: &Kept) {
        let (plan, run, lanes) = (self.plan, self.run, self.truth.lanes);
        let whole_groups = run.length & -(lanes as i64);
        match (plan.overlaps_last, run.streams) {
            (false, _) => b.assign(run.length, whole_groups),
            (true, Some(streams)) => b.assign_if(streams, run.length, whole_groups),
            (true, None) => {}
        }
        let has_group = run.length.ge(lanes);
        b.when(condition.map_or(has_group.clone(), |also| has_group.and(also)), |b| {
            if run.most.is_some() {
                b.redeclare(plan.vector.first, run.counter);
                b.redeclare(plan.vector.reach, run.length - 1);
            }
            for stmt in &plan.vector.edges {
                if !self.stmt(b, stmt) {
                    b.stmt(stmt, &mut Plain);
                }
            }
            self.groups(b, kept);
            if let Some(most) = run.most {
                b.assign(most, (run.length * RUN_FACTOR).min(LONGEST_RUN));
            }
            if run.most.is_some() || plan.alternates {
                b.push(StmtKind::Continue);
            }
        });
    }

    /// The groups of a run. If they do not fill it, one more may overlap the last from its end.
    fn groups(&mut self, b: &mut Builder, kept: &Kept) {
        let (Run { counter, length, next, .. }, lanes) = (self.run, self.truth.lanes);
        let last = b.declare("last", counter + length - lanes);
        let middle = self.plan.alternates.then(|| {
            let is_long = length.ge(LEAST_ALTERNATED).and(b.param(Param::Prefetches).differs(0));
            b.declare("middle", is_long.select((length / 2) & -(lanes as i64), 0))
        });
        if !self.plan.overlaps_last {
            return self.each_group(b, kept, last, middle);
        }
        let overlap = kept.prepare_overlap(b);
        b.forever(|b| {
            self.each_group(b, kept, last, middle);
            middle.into_iter().for_each(|middle| b.break_if(middle.differs(0)));
            b.break_if((counter - last).equals(lanes));
            overlap.iter().for_each(|overlap| kept.overlap(b, overlap, counter - last));
            b.assign(next, counter);
            b.assign(counter, last);
        });
        overlap.iter().for_each(|overlap| kept.undo_overlap(b, overlap));
    }

    /// If `middle` is not zero, the groups come in turn from the start and from that far on.
    fn each_group(&mut self, b: &mut Builder, kept: &Kept, last: Var, middle: Option<Var>) {
        let (counter, lanes, mut header) =
            (self.run.counter, self.truth.lanes, Header::new(Unroll::KeepOrder));
        if let Some(middle) = middle {
            let alternates = middle.differs(0);
            let cycle =
                b.declare("cycle", alternates.select(Expr::of(Scalar::I64, lanes), 2 * lanes));
            let count = alternates.select(middle / lanes * 2, (last - counter) / lanes + 1);
            let count = b.declare("count", count);
            let stride = b.declare("stride", alternates.select(middle, lanes));
            header = header.condition(count.differs(0)).step(count, count - 1);
            header = header.step(counter, counter + stride).step(stride, cycle - stride);
        } else {
            header = header.condition(counter.le(last)).step(counter, counter + lanes);
        }
        b.repeat(header, |b| {
            b.push(StmtKind::Declare(self.live, Expr::of(self.truth, -1)));
            if self.plan.is_range {
                b.declare_private_arrays(lanes);
                b.place_work_arrays(lanes);
            }
            kept.start_group(b);
            self.group(b);
            kept.end_group(b);
        });
        middle.into_iter().for_each(|middle| b.assign(counter, counter + middle));
    }
}
