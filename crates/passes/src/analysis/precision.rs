//! Finds float64 arithmetic in a kernel whose data is float32: half the speed on a CPU, and far
//! less on most GPUs.

use granum_ir::{Expr, Kernel, Scalar, Span, Stmt};

/// The statements that compute in float64, if the kernel has float32 arrays and no float64 ones.
pub fn needless_float64(kernel: &Kernel) -> Vec<Span> {
    let has = |ty| kernel.input_arrays().any(|(array, _)| kernel.arrays[array].element == ty);
    if !has(Scalar::F32) || has(Scalar::F64) {
        return Vec::new();
    }
    let exprs = &kernel.exprs;
    // Arithmetic on arguments alone is done once, outside the loop.
    let is_needless = |id| {
        matches!(exprs[id], Expr::Binary(..) | Expr::Call(..))
            && exprs.ty(id) == Scalar::F64
            && exprs.reads_any(id, |_| true)
    };
    let computes = |stmt: &&Stmt| exprs.parts(&stmt.operands()).any(is_needless);
    granum_ir::statements(&kernel.body).filter(computes).map(|stmt| stmt.span).collect()
}
