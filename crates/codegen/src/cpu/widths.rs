//! How many lanes a loop gets.
//!
//! One register's worth is the least. A value carried around a loop makes each trip wait for the
//! last, so such loops get several registers' worth, to have several chains in flight.

use granum_ir::{Array, LocalId, Scalar, Stmt, StmtKind, Storage};
use granum_passes::{LaneLoop, Reduction};
use rustc_hash::FxHashSet;

use super::choice::has_fixed_order;
use super::cost::Costs;
use super::tuning::{
    LARGE_BODY, LARGE_STRAIGHT_BODY, LIGHT_TRIP, MOST_PER_LANE_CODE, MOST_REGISTERS, SMALL_BODY,
};
use super::vector::CACHE_LINE;
use crate::c::{MOST_STANDARD_LANES, Printer};

/// Intel's runtime fails to link conversions between longer vectors.
const MOST_LANES: usize = 64;

/// The loop in lanes, from the most to the fewest. Each takes what the one before leaves.
pub(super) fn loops(
    p: &mut Printer,
    body: &[Stmt],
    counter: LocalId,
    reductions: &[Reduction],
    is_range: bool,
) -> Vec<LaneLoop> {
    let mask = widest_data(p, body);
    let with = |p: &mut Printer, lanes| {
        LaneLoop::new(&mut p.kernel, body, counter, reductions, lanes, mask, p.variant.overlapping)
    };
    if has_fixed_order(p) && !reductions.is_empty() {
        return vec![with(p, MOST_STANDARD_LANES)];
    }
    let has_private = private_bytes(p, body) > 0;
    // Only real CPU drivers are known to take longer vectors than OpenCL's.
    let most =
        if p.target.shares_memory && !has_private { MOST_LANES } else { MOST_STANDARD_LANES };
    let natural = (p.target.vector_bytes / mask.bytes()).clamp(2, most);
    let narrow = with(p, natural);
    let affordable = MOST_PER_LANE_CODE / Costs::vector(p, &narrow).per_lane_operations().max(1);
    let most = most.min(1 << affordable.max(4).ilog2());
    if natural > most || Costs::vector(p, &narrow).is_scattered() {
        // Stores pass the cache only by whole lines.
        let fills_line = is_range && reductions.is_empty() && is_light(p, body, 1.0);
        let wanted = if fills_line { natural.max(CACHE_LINE / mask.bytes()) } else { natural };
        let lanes = wanted.min(most).min(MOST_STANDARD_LANES);
        return vec![if lanes == natural { narrow } else { with(p, lanes) }];
    }

    let registers = registers(p, &narrow, is_range);
    match (natural * registers).min(most) {
        lanes if lanes == natural => vec![narrow],
        lanes
            if lanes <= 2 * MOST_STANDARD_LANES
                && registers == 2
                && (is_range || lanes <= MOST_STANDARD_LANES) =>
        {
            vec![with(p, lanes)]
        }
        _ if registers == 2 => vec![narrow],
        lanes => vec![with(p, lanes), narrow],
    }
}

/// How many registers of lanes a loop should have, judged by its version with one.
fn registers(p: &Printer, narrow: &LaneLoop, is_range: bool) -> usize {
    let mut inner_loops = Vec::new();
    granum_ir::walk(&narrow.body, &mut |stmt| {
        if let StmtKind::For { exit, body, .. } | StmtKind::Loop { exit, body } = &stmt.kind {
            inner_loops.push((*exit, body));
        }
    });
    let is_light = |body: &[Stmt]| is_light(p, body, 1.0);
    let size = size(p, &narrow.body);
    match inner_loops[..] {
        _ if narrow.fails_in_lanes() => 1,
        [] if narrow.reductions.is_empty() && size <= LARGE_STRAIGHT_BODY => {
            CACHE_LINE.div_ceil(p.target.vector_bytes)
        }
        _ if size > LARGE_BODY => 1,
        [] if is_light(&narrow.body) => MOST_REGISTERS[1],
        [(exit, inner)]
            if is_range
                && !narrow.shapes.narrows(exit)
                && is_light(inner)
                && size <= SMALL_BODY =>
        {
            MOST_REGISTERS[0]
        }
        _ => 2,
    }
}

fn size(p: &Printer, body: &[Stmt]) -> f64 {
    let mut size = 0.0;
    granum_ir::walk(body, &mut |stmt| size += Costs::scalar(p).own(stmt));
    size
}

/// Whether several copies of a body would take long to build.
pub(super) fn is_large(p: &Printer, body: &[Stmt]) -> bool {
    size(p, body) > SMALL_BODY
}

pub(super) fn is_light(p: &Printer, trip: &[Stmt], allowance: f64) -> bool {
    Costs::scalar(p).block(trip) <= allowance * LIGHT_TRIP
}

/// A loop of iterations with no reduction, in as many lanes as fill two registers.
pub(super) fn two_registers(p: &mut Printer, body: &[Stmt], counter: LocalId) -> Vec<LaneLoop> {
    let mask = widest_data(p, body);
    let lanes = (2 * p.target.vector_bytes / mask.bytes()).clamp(2, MOST_STANDARD_LANES);
    vec![LaneLoop::new(&mut p.kernel, body, counter, &[], lanes, mask, p.variant.overlapping)]
}

/// The size of the private arrays that a block uses, of which each lane needs its own.
pub(super) fn private_bytes(p: &Printer, body: &[Stmt]) -> usize {
    let mut used = FxHashSet::default();
    granum_ir::walk(body, &mut |stmt| used.extend(stmt.element().map(|element| element.array)));
    let bytes = |&id| match &p.kernel.arrays[id] {
        Array { storage: Storage::Private { shape }, element, .. }
            if !p.worker_arrays.contains(&id) =>
        {
            shape.iter().product::<usize>() * element.bytes()
        }
        _ => 0,
    };
    used.iter().map(bytes).sum()
}

/// The integer type as wide as the data that a block works on. An int64 counts as 32 bits unless it
/// is in memory, since most are indices or counts beside narrower data.
fn widest_data(p: &Printer, body: &[Stmt]) -> Scalar {
    let (kernel, mut data) = (&p.kernel, FxHashSet::default());
    let mut bytes = 2;
    granum_ir::walk(body, &mut |stmt| {
        let mut is_data = matches!(stmt.kind, StmtKind::Load { .. });
        let mut note = |ty: Scalar, is_data: bool| match ty {
            _ if ty.is_float() => bytes = bytes.max(ty.bytes()),
            _ if is_data => bytes = bytes.max(ty.bytes().min(4)),
            _ => {}
        };
        for operand in stmt.operands() {
            kernel.exprs.locals(operand, &mut |local| is_data |= data.contains(&local));
            // A float64 argument that is converted at once says nothing of the lanes.
            kernel.exprs.walk(operand, &mut |part| {
                note(
                    if kernel.exprs.ty(part).is_float() { Scalar::F32 } else { Scalar::Bool },
                    false,
                )
            });
        }
        for local in stmt.assigned() {
            note(kernel.locals[local].ty, is_data);
            data.extend(is_data.then_some(local));
        }
        let repeats = stmt.is_loop();
        let stored =
            stmt.element().map_or(0, |element| kernel.arrays[element.array].element.bytes());
        bytes = bytes.max(stored).max(if repeats { 4 } else { 0 });
    });
    match bytes {
        2 if !data.is_empty() => Scalar::I16,
        ..=4 => Scalar::I32,
        _ => Scalar::I64,
    }
}
