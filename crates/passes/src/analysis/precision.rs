//! Finds float64 arithmetic in a kernel whose data is float32: half the speed on a CPU, and far
//! less on most GPUs.

use granum_ir::{Expr, Kernel, Scalar, Span};

/// The statements that compute in float64, if the kernel has float32 arrays and no float64 ones.
pub fn needless_float64(kernel: &Kernel) -> Vec<Span> {
    let has = |ty| kernel.input_arrays().any(|(array, _)| kernel.arrays[array].element == ty);
    let mut spans = Vec::new();
    if has(Scalar::F32) && !has(Scalar::F64) {
        let exprs = &kernel.exprs;
        granum_ir::walk(&kernel.body, &mut |stmt| {
            let mut computes = false;
            for operand in stmt.operands() {
                exprs.walk(operand, &mut |part| {
                    // Arithmetic on arguments alone is done once, outside the loop.
                    let mut varies = false;
                    exprs.locals(part, &mut |_| varies = true);
                    let is_arithmetic = matches!(exprs[part], Expr::Binary(..) | Expr::Call(..));
                    computes |= is_arithmetic && varies && exprs.ty(part) == Scalar::F64;
                });
            }
            spans.extend(computes.then_some(stmt.span));
        });
    }
    spans
}
