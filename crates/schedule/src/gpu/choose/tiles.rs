//! The forms in which each iteration belongs to one work-item, which runs them in batches.

use granum_ir::{Array, Block, Stmt, Storage};
use granum_passes::analysis::AxisOrder;
use granum_passes::loops::{self, Privatised, Relation, Run};

use super::batches::{self, Batched, LoopBatches, has_fixed_order};
use crate::context::Context;
use crate::gpu::axes::Axes;
use crate::gpu::geometry::Shape;
use crate::gpu::memory::{Copies, Updated};
use crate::gpu::tuning::{ENOUGH_BYTES, WARP, group_size};
use crate::parameters::MOST_PRIVATISED;
use crate::trips::Repeats;

/// A loop or a reduction. The range is a table whose columns are the contiguous axis and whose rows
/// are all the others. Each launch picks the width of a tile.
pub(crate) struct Tiles {
    pub shape: Shape,
    pub group_size: usize,
    pub axes: Axes,
    pub body: Block,
    /// With several axes its copies are neighbouring rows, which in a stencil share their loads.
    pub batched: Batched,
    pub loops: LoopBatches,
    /// The arrays of which each work-group may have a copy.
    pub privatised: Vec<Privatised>,
}

impl Tiles {
    pub fn of(cx: &mut Context, mut body: Block) -> Self {
        let (mut axes, may_reorder) =
            (batches::axes(&mut cx.kernel, &body), !has_fixed_order(&cx.kernel));
        let (privatised, room) =
            if may_reorder { privatise(cx, &mut body) } else { Default::default() };
        let (axis, relation) =
            axes.order.get(1).map_or((0, Relation::Spaced), |&axis| (axis, Relation::Rows));
        let (index, carried) = (cx.kernel.indices[axis], cx.kernel.accumulator_locals());
        let run = Run { counters: &[index], carried: &carried, relation };
        let batched = Batched::of(cx, &body, run, ENOUGH_BYTES);
        cx.remark("batched", batched.describe("iterations"));
        axes.band = (relation == Relation::Rows).then_some((axis, batched.batch.copies as u64));
        axes.has_lead = axes.order.len() > 1 && may_reorder;

        let is_uneven = granum_ir::contains(&body, &Stmt::is_loop) && may_reorder;
        let has_totals = !cx.kernel.accumulators.is_empty() || !privatised.is_empty();
        let usual = group_size(cx.target);
        let group_size = match (is_uneven, has_totals) {
            // Small groups spread a short range of long iterations over the whole device.
            (true, false) if axes.order.len() == 1 => usual.min(2 * WARP),
            // Large ones leave fewer totals to join.
            (false, true) if cx.target.has_ptx => (2 * usual).min(cx.target.max_group_size),
            _ => usual,
        };
        let copies = batched.batch.copies as u64;
        let shape = Shape::Tiles { axes: axes.clone(), copies, is_uneven, privatised: room };
        let loops = batches::of_loops(cx, &body);
        Self { shape, group_size, axes, body, batched, loops, privatised }
    }
}

fn privatise(cx: &mut Context, body: &mut Block) -> (Vec<Privatised>, Copies) {
    let most_bytes = (cx.target.local_bytes as u64 / 12 * 8).min(32 << 10);
    let (mut privatised, mut copies) = (Vec::new(), Copies { arrays: Vec::new(), most_bytes });
    for (id, merge) in loops::atomic_updates(&cx.kernel, body).into_iter().take(MOST_PRIVATISED) {
        let Array { name, element, storage, .. } = cx.kernel.arrays[id].clone();
        let (Storage::Input(position), bytes) = (storage, element.bytes()) else { continue };
        let too_narrow = format!("local memory has no atomics on the {element} of `{name}`");
        let merge = if bytes < 4 { Err(too_narrow) } else { merge };
        let Some(merge) = cx.attempt(cx.kernel.span, "privatised", merge) else { continue };
        let how = format!("each work-group has a copy of `{name}`, if that is small");
        cx.remark("privatised", Ok(how));
        let capacity = most_bytes as usize / bytes;
        let updates = Repeats::of(&mut cx.kernel, body, id);
        privatised.push(loops::privatise(&mut cx.kernel, body, (id, merge), capacity));
        copies.arrays.push(Updated { position, element_bytes: bytes as u64, updates });
    }
    (privatised, copies)
}

/// Each warp owns one stretch of the range, which it first totals and then goes through again.
pub(crate) struct Scan {
    pub shape: Shape,
    pub group_size: usize,
    pub axes: Axes,
    pub batched: Batched,
    pub loops: LoopBatches,
    /// If work-groups wait for each other between the two, and so read the input once: the slots
    /// in local memory for what iterations add.
    pub single_pass_slots: Option<usize>,
}

impl Scan {
    pub fn of(cx: &mut Context, body: Block) -> Self {
        let mut carried = cx.kernel.accumulator_locals();
        let words = carried.len();
        carried.extend(cx.kernel.final_pass);
        let counters = cx.kernel.indices.clone();
        let run = Run { counters: &counters, carried: &carried, relation: Relation::Certain };
        let wanted_bytes =
            if cx.target.has_ptx { 2 * ENOUGH_BYTES / words.max(1) } else { ENOUGH_BYTES / 2 };
        let batched = Batched::of(cx, &body, run, wanted_bytes);
        cx.remark("batched", batched.describe("iterations"));
        let axes = Axes::from(AxisOrder::row_major(&cx.kernel));
        let group_size = group_size(cx.target);
        let copies = batched.batch.copies;
        // A slot for each iteration of a work-group, and gaps that spread a lane's over the banks.
        let slots = group_size * copies * 17 / 16;
        let outcome = match cx.target.has_ptx && group_size >= WARP {
            false => Err("only NVIDIA's work-groups may wait for each other"),
            true if copies < 8 => Err("each batch is too short to be worth a wait"),
            true if 8 * words * slots >= cx.target.local_bytes * 7 / 8 => {
                Err("its accumulators need too much local memory")
            }
            true => Ok("each work-group looks back at those before it"),
        };
        cx.remark("scanned in one pass", outcome.map(str::to_owned).map_err(str::to_owned));
        let shape = match (axes.clone(), copies as u64, outcome) {
            (axes, copies, Ok(_)) => Shape::SinglePassScan { axes, copies },
            (axes, copies, Err(_)) => Shape::Scan { axes, copies },
        };
        let loops = batches::of_loops(cx, &body);
        let single_pass_slots = outcome.is_ok().then_some(slots);
        Self { shape, group_size, axes, batched, loops, single_pass_slots }
    }
}
