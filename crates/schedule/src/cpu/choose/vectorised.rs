//! One loop in lanes: whether it can have them, and how its groups of trips follow each other.

use granum_ir::low::Type;
use granum_ir::{LocalId, Stmt, StmtKind};
use granum_passes::analysis::{Reduction, Shape, written_arrays};
use granum_passes::loops::VectorLoop;

use super::hints::{self, Hints};
use super::widths::{self, has_fixed_order, vector_costs};
use crate::context::Context;
use crate::cpu::tuning::{
    LEAST_SCATTERED_TRIPS, MOST_MASKED_BLOCKS, MOST_PER_LANE_CODE, MOST_PRIVATE_BYTES,
};

pub(super) const TOO_LARGE: &str = "the kernel would take too long to build";
pub(super) const NO_GAIN: &str =
    "scattered accesses, atomics or integer divisions would outweigh the gain";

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
    pub fn has_work_arrays(&self) -> bool {
        granum_ir::contains(&self.vector.body, &Stmt::is_call)
    }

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
                leaves_last: false,
                is_on_trial: is_unpredictable(cx, &vector) && has_same_bits(cx, &vector),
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

/// Whether the data or the processor can turn the gain from lanes into a loss.
fn is_unpredictable(cx: &Context, vector: &VectorLoop) -> bool {
    let costs = vector_costs(cx, vector);
    let may_bail_out =
        |stmt: &Stmt| matches!(stmt.kind, StmtKind::Check { .. }) && varies(cx, vector, stmt);
    parts_ways(cx, vector)
        || granum_ir::contains(&vector.body, &|it| {
            it.is_call() || costs.is_scattered(it) || may_bail_out(it)
        })
}

/// Whether lanes may take different branches, or leave a loop at different times.
pub(super) fn parts_ways(cx: &Context, vector: &VectorLoop) -> bool {
    granum_ir::contains(&vector.body, &|stmt| match stmt.kind {
        StmtKind::If { .. } => varies(cx, vector, stmt),
        _ => stmt.exit().is_some_and(|exit| vector.uniformity.narrows(exit)),
    })
}

fn varies(cx: &Context, vector: &VectorLoop, stmt: &Stmt) -> bool {
    !vector.uniformity.is_uniform(&cx.kernel.exprs, &stmt.operands())
}

/// A float reduction depends on its order, if only for the sign of a zero.
pub(super) fn has_same_bits(cx: &Context, vector: &VectorLoop) -> bool {
    let mut locals = vector.reductions.iter().flat_map(|(_, locals)| locals);
    hints::is_reproducible(cx, &vector.body)
        && locals.all(|&local| !cx.kernel.locals[local].ty.is_float())
}

/// A loop in lanes and its cost per trip, or why it cannot have them.
pub(super) fn vector_loops(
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
    let branches = granum_ir::statements(body).filter(|it| !it.blocks().is_empty()).count();
    if branches > MOST_MASKED_BLOCKS && !has_fixed_order(&cx.kernel) {
        return Err(TOO_LARGE.to_owned());
    }
    let loops = widths::loops(cx, body, counter, carried, is_range);
    let by_lane = vector_costs(cx, &loops[0]).per_lane_operations(&loops[0].body);
    // In loops, each also has a mask and a check.
    let by_lane = if granum_ir::contains(body, &Stmt::is_loop) { 3 * by_lane } else { by_lane };
    if by_lane > MOST_PER_LANE_CODE && !has_fixed_order(&cx.kernel) {
        return Err(TOO_LARGE.to_owned());
    }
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
