//! A worker's outer loop: taking blocks, and leaving a partial result for each.

use granum_ir::{Block, LocalId, Stmt, accumulator_locals};

use super::iterations::Iterations;
use super::sync::{peek, status_word};
use super::tuning::LEAST_BLOCK_COST;
use super::{Geometry, choice, order, scan, scratch, tallies};
use crate::c::{Printer, emit};
use crate::parameters::Param;
use crate::status::{STOP, TICKET};
use crate::{Program, program};

pub(crate) fn generate(mut printer: Printer, mut body: Block) -> Program {
    let p = &mut printer;
    let is_scan = p.kernel.final_pass.is_some();
    p.keeps_order = true;
    let inner_axis = order::inner_axis(p, &body);
    granum_passes::guard_joins(&mut p.kernel, &mut body);
    let tallies = tallies::privatise(p, &mut body);

    let is_even = !is_scan && !granum_ir::contains(&body, &Stmt::is_loop);
    let passes = match is_scan {
        true => scan::passes(p, &body, inner_axis).into(),
        false => vec![Iterations::new(body, p, inner_axis, true)],
    };
    let totals = accumulator_locals(&p.kernel.accumulators);

    if p.can_fail() {
        p.declare_failure();
    }
    p.declare_arrays(1);
    tallies.iter().for_each(|tally| tally.clear(p));
    let uses_scratch = scratch::claim(p);
    let (size, block_size) = (p.param(Param::Size), p.param(Param::BlockSize));
    take_block(p, is_even);
    emit!(p, "const long block_start = block * {block_size};");
    emit!(p, "const long block_length = min({block_size}, {size} - block_start);");
    p.kernel.accumulators.clone().iter().for_each(|accumulator| p.reset(accumulator));
    match &passes[..] {
        [summing, last] => scan::print_block(p, summing, last, &totals),
        _ => {
            passes[0].print(p);
            store_totals(p, &totals, &format!("block * {}", totals.len()));
        }
    }
    emit!(p, "}}");
    tallies.iter().for_each(|tally| tally.merge(p));
    if uses_scratch {
        scratch::release(p);
    }
    // The hint keeps Intel's runtime from also compiling a version vectorised across work-items.
    p.end_entry("run", "__attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float4)))");

    let geometry = geometry(p, &passes, inner_axis, is_even, uses_scratch);
    printer.finish(program::Geometry::Cpu(geometry))
}

fn geometry(
    p: &Printer,
    passes: &[Iterations],
    inner_axis: usize,
    is_even: bool,
    uses_scratch: bool,
) -> Geometry {
    let kernel = &p.kernel;
    let parts = accumulator_locals(&kernel.accumulators).len();
    let is_fixed = choice::has_fixed_order(p) && parts > 0;
    let cost: f64 = if is_fixed { 1.0 } else { passes.iter().map(Iterations::cost).sum() };
    let bytes = |(array, _)| kernel.arrays[array].element.bytes() as u64;
    Geometry {
        inner_axis,
        lanes: passes[0].lanes(),
        least_block: (LEAST_BLOCK_COST / cost.max(0.5)).ceil() as u64,
        parts,
        element_bytes: kernel.input_arrays().map(bytes).collect(),
        is_scan: kernel.final_pass.is_some(),
        is_even,
        strip_width: passes[0].strip_width,
        has_sweeps: passes[0].has_sweeps(),
        is_jammed: passes[0].is_jammed(),
        uses_scratch,
    }
}

/// Opens the loop over this worker's blocks. A block that has been taken is always run.
fn take_block(p: &mut Printer, in_hauls: bool) {
    let (blocks, ticket, is_stopped) = (p.param(Param::Blocks), status_word(TICKET), peek(p, STOP));
    if !in_hauls {
        emit!(p, "while (!{is_stopped}) {{\nconst long block = atomic_inc({ticket});");
    } else {
        let [hauls, first, round] =
            [Param::Hauls, Param::FirstHaul, Param::FirstRound].map(|it| p.param(it));
        emit!(p, "for (long block = 0, haul = 0;; block++, haul--) {{\nif (!haul) {{");
        emit!(p, "if ({is_stopped}) break;\nconst long taken = {};", peek(p, TICKET));
        emit!(
            p,
            "haul = taken < {round} ? {first} : clamp(({blocks} - taken) / {hauls}, 1L, {first});"
        );
        emit!(p, "block = atomic_add({ticket}, (uint)haul);\n}}");
    }
    emit!(p, "if (block >= {blocks}) break;");
}

pub(super) fn store_totals(p: &mut Printer, totals: &[LocalId], start: &str) {
    for (part, &local) in totals.iter().enumerate() {
        let word = Printer::to_word(&p.local_name(local), p.kernel.locals[local].ty);
        emit!(p, "workspace[{start} + {part}] = {word};");
    }
}
