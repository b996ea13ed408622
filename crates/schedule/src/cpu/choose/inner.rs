//! Gives lanes to the trips of a loop inside an iteration.

use granum_ir::{NestedAxis, Stmt};
use granum_passes::analysis::{
    InnerLoop, Mentions, inner_reductions, scalar_reductions, unfit_array,
};
use granum_passes::loops::{UsualTrip, check_distances};

use super::vectorised::{NO_GAIN, Vectorised, has_same_bits, vector_loops};
use super::widths::{self, scalar_costs};
use crate::context::Context;
use crate::cpu::tuning::{COSTS, LEAST_GAIN, SCALAR_TRIPS_OF_SEARCH};

pub(super) struct InnerLanes {
    pub loops: Vec<Vectorised>,
    /// Of all the trips.
    pub cost: f64,
    /// For the remark.
    pub how: String,
}

/// What must hold for trips to run together.
enum Premise {
    Nothing,
    /// Accesses to one element are far enough apart. If that cannot be tested, this is the obstacle.
    Distances(String),
    NoRareBranch,
}

impl InnerLanes {
    /// For a loop of about this many `trips`, if lanes beat `cost_without`.
    pub fn of(
        cx: &mut Context,
        axis: NestedAxis,
        body: &[Stmt],
        mentions: &Mentions,
        trips: f64,
        cost_without: f64,
    ) -> Result<Self, String> {
        let (usual, premise) = usual_trip(cx, axis, body, mentions)?;
        let carried = (&usual.reductions[..], &usual.records[..]);
        let (mut loops, in_lanes) = vector_loops(cx, &usual.body, axis.index, carried, false)?;
        for it in &mut loops {
            it.leaves_last = usual.leaves_last;
            if let Premise::Distances(obstacle) = &premise {
                check_distances(&mut cx.kernel, &mut it.vector).then_some(()).ok_or(obstacle)?;
                it.is_on_trial = has_same_bits(cx, &it.vector);
            }
        }
        // The last few trips run in scalar code, and so do the groups that take a rare branch. Each
        // reduction's lanes must be joined.
        let width = loops[loops.len() - 1].vector.lanes as f64;
        let tail = if trips == COSTS.unknown_trips { 3.0 } else { trips % width };
        let (tail, proviso) = match premise {
            Premise::Nothing => (tail, ""),
            Premise::Distances(_) => (tail, ", if those that share an element are far apart"),
            Premise::NoRareBranch => {
                (trips.min(tail + SCALAR_TRIPS_OF_SEARCH), ", as long as none finds anything")
            }
        };
        let cost = (trips - tail) * in_lanes
            + tail * scalar_costs(cx).block(body)
            + 6.0 * (1 + usual.reductions.len()) as f64;
        let is_free = cx.kernel.options.contract || usual.reductions.is_empty();
        let pays = if is_free { cost * LEAST_GAIN < cost_without } else { cx.kernel.has_teams };
        // A processor overlaps such rows by itself, as in a sparse product. Lanes only add their setup.
        let only_gathers = loops[0].least_trips.is_some() && widths::is_light(cx, body, 2.0);
        // Walks through trees and graphs may gain or lose much, so they need timing to decide.
        let vector = &loops[0].vector;
        let wanders =
            |it: &Stmt| it.is_loop() && it.exit().is_some_and(|it| vector.uniformity.narrows(it));
        let is_risky = granum_ir::contains(&vector.body, &wanders)
            && widths::is_scattered(cx, vector)
            && !loops[0].is_on_trial
            && cx.kernel.options.contract;
        let how = format!("{} trips run at once{proviso}", loops[0].vector.lanes);
        (pays && !only_gathers && !is_risky)
            .then_some(Self { loops, cost, how })
            .ok_or(NO_GAIN.to_owned())
    }
}

/// The trip that lanes would run, or why there is none.
fn usual_trip(
    cx: &mut Context,
    axis: NestedAxis,
    body: &[Stmt],
    mentions: &Mentions,
) -> Result<(UsualTrip, Premise), String> {
    // Lanes bail out of a run of trips in which an index wraps around.
    let (kernel, inner) = (&mut cx.kernel, InnerLoop { axis, body, keeps_signs: true });
    let whole = |reductions| UsualTrip {
        body: body.to_vec(),
        reductions,
        records: Vec::new(),
        leaves_last: false,
    };
    let obstacle = match inner_reductions(kernel, inner, mentions) {
        Ok(reductions) => return Ok((whole(reductions), Premise::Nothing)),
        Err(obstacle) => obstacle,
    };
    let is_plain =
        unfit_array(kernel, body).is_none() && !granum_ir::contains(body, &Stmt::is_loop);
    match scalar_reductions(kernel, inner, mentions) {
        Ok(reductions) if is_plain => Ok((whole(reductions), Premise::Distances(obstacle))),
        _ => Ok((
            UsualTrip::of(kernel, axis, body, mentions).ok_or(obstacle)?,
            Premise::NoRareBranch,
        )),
    }
}
