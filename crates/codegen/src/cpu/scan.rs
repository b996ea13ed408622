//! A block of a scan: its sum, the running total from the block before, and the final pass.
//!
//! The workspace carries that total from block to block, and ends as the result. Waiting for it is
//! safe: the block before was taken earlier, by a worker that is running.

use granum_ir::{Block, LocalId};

use super::blocks::store_totals;
use super::iterations::Iterations;
use super::sync;
use crate::c::{CType, Printer, emit, literal};
use crate::parameters::Param;
use crate::status::SCANNED;

/// The pass that sums a block, and the final one.
pub(super) fn passes(p: &mut Printer, body: &Block, inner_axis: usize) -> [Iterations; 2] {
    [false, true].map(|is_final| {
        let body = granum_passes::scan_pass(&mut p.kernel, body, is_final);
        Iterations::new(body, p, inner_axis, !is_final)
    })
}

pub(super) fn print_block(
    p: &mut Printer,
    summing: &Iterations,
    last: &Iterations,
    totals: &[LocalId],
) {
    emit!(p, "const bool is_last = block == {} - 1;", p.param(Param::Blocks));
    if !p.variant.is_serial {
        emit!(p, "if (!is_last) {{");
        summing.print(p);
        emit!(p, "}}");
        sync::await_value(p, SCANNED, "(uint)block");
        let mut part = 0;
        for accumulator in p.kernel.accumulators.clone() {
            let identity = accumulator.reducer.identity(p.kernel.locals[accumulator.value].ty);
            let (mut earlier, parts) = (Vec::new(), part..);
            for (value, part) in identity.into_iter().zip(parts) {
                let carried = Printer::from_word(
                    &format!("((volatile __global ulong *)workspace)[{part}]"),
                    value.ty(),
                );
                let (ty, name) = (CType::of(value.ty()), format!("earlier{part}"));
                emit!(p, "const {ty} {name} = block ? {carried} : {};", literal(value));
                earlier.push(name);
            }
            part += earlier.len();
            p.join(&accumulator, &earlier);
        }
        store_totals(p, totals, "0");
        sync::publish(p, SCANNED, "is_last ? 0 : (uint)block + 1");
        for (part, &local) in totals.iter().enumerate() {
            p.set(local, &format!("earlier{part}"));
        }
    }
    last.print(p);
    emit!(p, "if (is_last) {{");
    store_totals(p, totals, "0");
    emit!(p, "}}");
}
