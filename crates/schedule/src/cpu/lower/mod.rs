//! A worker's kernel function: it takes blocks, and leaves a partial result for each.

mod copies;
mod rows;
mod scan;
pub(super) mod serial;
mod sync;
mod vector;

use granum_ir::Scalar;
use granum_ir::low::{AtomicOp, Unroll, Value, Var};
use granum_launch::Parameter;
use granum_launch::status::{NEXT_BLOCK, SHARES, STOP};

use self::rows::Rows;
use super::choose::{Choice, Pass};
use super::geometry::Geometry;
use super::tuning::LEAST_BLOCK_COST;
use crate::lower::{Builder, Header, Totals};
use crate::parameters::{Param, Pool};

pub(crate) fn lower(b: &mut Builder, choice: &Choice) -> Geometry {
    let uses_scratch = !Pool::all(&b.kernel).is_empty();
    worker(b, "run", choice, &choice.passes, uses_scratch);
    // In one function, each form would have too few registers.
    if let Some(pass) = &choice.challenger {
        worker(b, "challenge", choice, std::slice::from_ref(pass), uses_scratch);
    }
    geometry(b, choice, uses_scratch)
}

fn worker(
    b: &mut Builder,
    role: &'static str,
    choice: &Choice,
    passes: &[Pass],
    uses_scratch: bool,
) {
    b.function(role, 1, |b| {
        copies::clear(b, &choice.privatised);
        // Each worker that is running owns one share of the workspace for its scratch arrays.
        let share = uses_scratch.then(|| sync::lock_first_bit(b, SHARES));
        let scratch = share.map(|share| {
            let start =
                b.param(Param::ScratchStart) + share.to(Scalar::I64) * b.param(Param::ScratchWords);
            let start = b.buffer(Parameter::Workspace).at(start);
            b.declare("scratch", start)
        });
        each_block(b, choice.is_even, |b, block| {
            let (size, block_size) = (b.param(Param::Size), b.param(Param::BlockSize));
            let start = b.declare("block_start", block * block_size);
            let length = b.declare("block_length", block_size.min(size - start));
            let totals = Totals::of_kernel(b);
            let rows = |pass| Rows { pass, order: &choice.order, start, length, scratch };
            match passes {
                [summing, last] => {
                    scan::lower(b, [rows(summing), rows(last)], block, &totals, choice.is_serial)
                }
                passes => {
                    rows(&passes[0]).lower(b);
                    totals.in_workspace(b).store(b, block, &totals.parts);
                }
            }
        });
        copies::merge(b, &choice.privatised);
        share.into_iter().for_each(|share| sync::unlock_bit(b, SHARES, share));
    });
}

/// The loop over this worker's blocks. A block that has been taken is always run.
fn each_block(b: &mut Builder, in_chunks: bool, build: impl FnOnce(&mut Builder, Var)) {
    let (blocks, next, is_stopped) =
        (b.param(Param::Blocks), b.status_word(NEXT_BLOCK), sync::peek(b, STOP).differs(0));
    if !in_chunks {
        return b.repeat(Header::new(Unroll::Freely).condition(!is_stopped), |b| {
            let block = b.declare("block", next.atomic(AtomicOp::Add, 1).to(Scalar::I64));
            b.break_if(block.ge(blocks));
            build(b, block);
        });
    }
    // Guided scheduling: each worker starts with a long chunk of blocks, and later ones shrink.
    let [divisor, first, round] =
        [Param::ChunkDivisor, Param::FirstChunk, Param::FirstRound].map(|it| b.param(it));
    let [block, chunk] = ["block", "chunk"].map(|name| b.declare_as(name, Scalar::I64, 0));
    b.repeat(Header::new(Unroll::Freely).step(block, block + 1).step(chunk, chunk - 1), |b| {
        b.when(chunk.equals(0), |b| {
            b.break_if(is_stopped);
            let taken = sync::peek(b, NEXT_BLOCK).to(Scalar::I64);
            let taken = b.declare("taken", taken);
            let share = ((blocks - taken) / divisor).max(1).min(first);
            b.assign(chunk, taken.lt(round).select(first, share));
            b.assign(block, next.atomic(AtomicOp::Add, chunk.to(Scalar::U32)).to(Scalar::I64));
        });
        b.break_if(block.ge(blocks));
        build(b, block);
    });
}

fn geometry(b: &Builder, choice: &Choice, uses_scratch: bool) -> Geometry {
    let (kernel, first) = (&b.kernel, &choice.passes[0]);
    let parts = kernel.accumulator_locals().len();
    let (cost, loops): (f64, _) = match choice.has_fixed_order && parts > 0 {
        true => (1.0, Vec::new()),
        false => {
            (choice.passes.iter().map(|pass| pass.single.lanes.cost).sum(), choice.loops.clone())
        }
    };
    let bytes = |(array, _)| kernel.arrays[array].element.bytes() as u64;
    let outer = [first].into_iter().chain(&choice.challenger).flat_map(|it| &it.single.lanes.outer);
    let is_privatised = |it: &(_, _)| choice.privatised.iter().any(|copy| copy.array == it.0);
    Geometry {
        inner_axis: choice.order.axes[0],
        are_lanes_optional: choice.challenger.is_some()
            || first.jammed.is_none() && first.single.lanes.outer.iter().any(|it| it.is_on_trial),
        has_challenger: choice.challenger.is_some(),
        lanes: outer.map(|it| it.vector.lanes as u64).collect(),
        least_block: (LEAST_BLOCK_COST / cost.max(0.5)).ceil() as u64,
        loops,
        parts,
        element_bytes: kernel.input_arrays().map(bytes).collect(),
        is_scan: kernel.final_pass.is_some(),
        is_even: choice.is_even,
        strip_width: first.strip_width,
        is_interchanged: first.interchange.is_some(),
        is_jammed: first.jammed.is_some(),
        uses_scratch,
        updates: choice.updates.clone(),
        privatised: kernel.input_arrays().filter(is_privatised).map(|it| it.1).collect(),
    }
}
