//! How many lanes a loop gets.
//!
//! One register's worth is the least. A value carried around a loop makes each trip wait for the
//! last, so such loops get several registers' worth, to have several chains in flight.

use granum_ir::low::Type;
use granum_ir::{Kernel, LocalId, Scalar, Stmt, Storage};
use granum_passes::analysis::{Costs, Definitions, Place, Reduction, own_arrays};
use granum_passes::loops::VectorLoop;
use rustc_hash::FxHashSet;

use crate::context::Context;
use crate::cpu::tuning::{
    CACHE_LINE, COSTS, LARGE_BODY, LARGE_STRAIGHT_BODY, LIGHT_TRIP, MOST_LANES, MOST_PER_LANE_CODE,
    MOST_REGISTERS, SMALL_BODY,
};

const MOST_STANDARD_LANES: usize = Type::MOST_STANDARD_LANES;

/// Whether the kernel's sums must run in an order that the rest of its body has no say in.
pub(super) fn has_fixed_order(kernel: &Kernel) -> bool {
    !kernel.options.contract && (kernel.has_teams || !kernel.accumulators.is_empty())
}

pub(super) fn scalar_costs<'a>(cx: &'a Context) -> Costs<'a> {
    Costs::scalar(&cx.kernel, &COSTS)
}

pub(super) fn vector_costs<'a>(cx: &'a Context, vector: &'a VectorLoop) -> Costs<'a> {
    scalar_costs(cx).in_lanes(vector.lanes, cx.target.vector_bytes.max(16), &vector.uniformity)
}

/// The loop in lanes, from the most to the fewest. Each takes what the one before leaves.
pub(super) fn loops(
    cx: &mut Context,
    body: &[Stmt],
    counter: LocalId,
    (reductions, records): (&[Reduction], &[LocalId]),
    is_range: bool,
) -> Vec<VectorLoop> {
    let mask = widest_data(&mut cx.kernel, body, counter);
    let with = |cx: &mut Context, lanes| {
        VectorLoop::new(&mut cx.kernel, body, counter, (reductions, records), (lanes, mask))
    };
    if has_fixed_order(&cx.kernel) && !reductions.is_empty() {
        return vec![with(cx, MOST_STANDARD_LANES)];
    }
    let has_private = !own_arrays(&cx.kernel, body).is_empty();
    // Only real CPU drivers are known to take longer vectors than OpenCL's.
    let most =
        if cx.target.shares_memory && !has_private { MOST_LANES } else { MOST_STANDARD_LANES };
    let natural = (cx.target.vector_bytes / mask.bytes()).clamp(2, most);
    let narrow = with(cx, natural);
    let affordable =
        MOST_PER_LANE_CODE / vector_costs(cx, &narrow).per_lane_operations(&narrow.body).max(1);
    let most = most.min(1 << affordable.max(4).ilog2());
    if natural > most || is_scattered(cx, &narrow) {
        // Stores pass the cache only by whole lines.
        let fills_line = is_range && reductions.is_empty() && is_light(cx, body, 1.0);
        let wanted = if fills_line { natural.max(CACHE_LINE / mask.bytes()) } else { natural };
        let lanes = wanted.min(most).min(MOST_STANDARD_LANES);
        return vec![if lanes == natural { narrow } else { with(cx, lanes) }];
    }

    let registers = registers(cx, &narrow, is_range);
    let most_alone = if is_range { 2 * MOST_STANDARD_LANES } else { MOST_STANDARD_LANES };
    match (natural * registers).min(most) {
        lanes if lanes == natural => vec![narrow],
        lanes if registers == 2 && lanes <= most_alone => vec![with(cx, lanes)],
        _ if registers == 2 => vec![narrow],
        lanes => vec![with(cx, lanes), narrow],
    }
}

/// Whether the loop's deepest accesses include a gather or a scatter.
pub(super) fn is_scattered(cx: &Context, vector: &VectorLoop) -> bool {
    let costs = vector_costs(cx, vector);
    if !granum_ir::contains(&vector.body, &Stmt::is_loop) {
        return granum_ir::contains(&vector.body, &|stmt| costs.is_scattered(stmt));
    }
    granum_ir::statements(&vector.body).filter(|stmt| stmt.is_loop()).any(|outer| {
        // The driver takes a load out of a loop if its place stays the same.
        let inside = Definitions::of(&cx.kernel.exprs, outer.alone(), &[]);
        let stays = |it: &Stmt| {
            it.is_load()
                && it.operands().iter().all(|&index| inside.is_outer(&cx.kernel.exprs, index))
        };
        outer.contains(|stmt| costs.is_scattered(stmt) && !stays(stmt))
    })
}

/// How many registers of lanes a loop should have, judged by its version with one.
fn registers(cx: &Context, narrow: &VectorLoop, is_range: bool) -> usize {
    let inner_loops: Vec<_> =
        granum_ir::statements(&narrow.body).filter(|it| it.is_loop()).collect();
    let size = scalar_costs(cx).once_each(&narrow.body);
    match inner_loops[..] {
        _ if narrow.fails_in_lanes() => 1,
        [] if narrow.reductions.is_empty() && size <= LARGE_STRAIGHT_BODY => {
            CACHE_LINE.div_ceil(cx.target.vector_bytes)
        }
        _ if size > LARGE_BODY => 1,
        [] if is_light(cx, &narrow.body, 1.0) => MOST_REGISTERS[1],
        [inner]
            if is_range
                && inner.exit().is_some_and(|exit| !narrow.uniformity.narrows(exit))
                && is_light(cx, inner.blocks()[0], 1.0)
                && size <= SMALL_BODY =>
        {
            MOST_REGISTERS[0]
        }
        _ => 2,
    }
}

/// Whether several copies of a body would take long to build.
pub(super) fn is_large(cx: &Context, body: &[Stmt]) -> bool {
    scalar_costs(cx).once_each(body) > SMALL_BODY
}

pub(super) fn is_light(cx: &Context, trip: &[Stmt], allowance: f64) -> bool {
    scalar_costs(cx).block(trip) <= allowance * LIGHT_TRIP
}

/// A loop of iterations with no reduction, in as many lanes as fill two registers.
pub(super) fn two_registers(cx: &mut Context, body: &[Stmt], counter: LocalId) -> VectorLoop {
    let mask = widest_data(&mut cx.kernel, body, counter);
    let lanes = (2 * cx.target.vector_bytes / mask.bytes()).clamp(2, MOST_STANDARD_LANES);
    VectorLoop::new(&mut cx.kernel, body, counter, (&[], &[]), (lanes, mask))
}

/// The size of the private arrays that a block uses, of which each lane needs its own.
pub(super) fn private_bytes(kernel: &Kernel, body: &[Stmt]) -> usize {
    let used: FxHashSet<_> = granum_ir::statements(body).filter_map(Stmt::array).collect();
    let bytes = |&id| match &kernel.arrays[id].storage {
        Storage::Private { shape } => shape.iter().product::<usize>() * kernel.element_bytes(id),
        _ => 0,
    };
    used.iter().map(bytes).sum()
}

/// The integer type as wide as the data that a block works on. An int64 counts as 32 bits unless it
/// is in memory, since most are indices or counts beside narrower data.
fn widest_data(kernel: &mut Kernel, body: &[Stmt], counter: LocalId) -> Scalar {
    let (mut data, mut bytes, definitions) =
        (FxHashSet::default(), 2, Definitions::of(&kernel.exprs, body, &[]));
    for stmt in granum_ir::statements(body) {
        let (exprs, operands) = (&kernel.exprs, stmt.operands());
        let is_data = stmt.is_load() || exprs.locals_in(&operands).any(|it| data.contains(&it));
        // A float64 argument that is converted at once says nothing of the lanes.
        if stmt.is_loop() || exprs.parts(&operands).any(|part| exprs.ty(part).is_float()) {
            bytes = bytes.max(4);
        }
        for local in stmt.assigned() {
            let ty = kernel.locals[local].ty;
            if ty.is_float() {
                bytes = bytes.max(ty.bytes());
            } else if is_data {
                bytes = bytes.max(ty.bytes().min(4));
            }
            data.extend(is_data.then_some(local));
        }
        // One scalar load serves all the lanes if they share its place.
        let mut is_shared = |element| {
            let place = Place::of(kernel, &definitions, element);
            place.indices.iter().all(|&it| definitions.is_outer(&kernel.exprs, it))
                && !place.moves_with(kernel, counter)
        };
        if let Some(element) = stmt.element().filter(|it| !(stmt.is_load() && is_shared(it))) {
            bytes = bytes.max(kernel.element_bytes(element.array));
        }
    }
    match bytes {
        2 if !data.is_empty() => Scalar::I16,
        ..=4 => Scalar::I32,
        _ => Scalar::I64,
    }
}
