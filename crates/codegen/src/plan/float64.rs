//! Points at a kernel's uses of float64: where they look needless, or the device has none.

use std::collections::BTreeSet;

use granum_ir::{Kernel, Scalar};
use granum_passes as passes;

use crate::Unfit;

pub(super) fn log_needless(kernel: &Kernel) {
    let place = |span: granum_ir::Span| {
        let source = &kernel.sources[span.source];
        (&source.filename, source.line_of(span.start))
    };
    let lines: BTreeSet<_> = passes::needless_float64(kernel).into_iter().map(place).collect();
    for (filename, line) in lines {
        log::info!(
            "{}: {filename}:{line} computes in float64, though the arrays are float32",
            kernel.name
        );
    }
}

pub(super) fn refuse(kernel: &Kernel) -> Result<(), Unfit> {
    let is_double = |local| kernel.locals[local].ty == Scalar::F64;
    let mut span = None;
    granum_ir::walk(&kernel.body, &mut |stmt| {
        let mut needs = stmt.assigned().into_iter().any(is_double);
        for operand in stmt.operands() {
            kernel.exprs.walk(operand, &mut |part| needs |= kernel.exprs.ty(part) == Scalar::F64);
        }
        span = span.or(needs.then_some(stmt.span));
    });
    let in_accumulator = kernel.accumulators.iter().any(|acc| is_double(acc.value));
    match span.or(in_accumulator.then_some(kernel.span)) {
        None => Ok(()),
        span => {
            Err(Unfit { message: "this needs float64, which the device lacks".to_owned(), span })
        }
    }
}
