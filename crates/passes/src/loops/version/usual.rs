//! The wrap of a negative index, and `% n`, which change nothing except at a periodic boundary.

use granum_ir::{BinaryOp, Expr, ExprId, Exprs, Kernel, Scalar, Stmt, StmtKind};

use crate::analysis::Affine;

/// A dividend is seldom below a smaller constant.
const LEAST_DIVISOR: i128 = 64;

/// The operands of a statement that takes an int64 modulo another, which may be large.
pub fn remainder(exprs: &Exprs, stmt: &Stmt) -> Option<(ExprId, ExprId)> {
    let StmtKind::Assign { value, .. } = stmt.kind else { return None };
    let Expr::Binary(BinaryOp::Mod, dividend, divisor) = exprs[value] else { return None };
    let is_large = exprs.as_int(divisor).is_none_or(|divisor| divisor >= LEAST_DIVISOR);
    (exprs.ty(value) == Scalar::I64 && is_large).then_some((dividend, divisor))
}

/// What an index or a remainder is unless it wraps around. For other assignments, their value.
pub(crate) fn usual_value(exprs: &mut Exprs, stmt: &Stmt) -> ExprId {
    match remainder(exprs, stmt) {
        // As in `(i - 1 + n) % n`.
        Some((dividend, divisor)) if Affine::of(exprs, dividend).terms.contains(&(divisor, 1)) => {
            exprs.sub(dividend, divisor)
        }
        Some((dividend, _)) => dividend,
        None => stmt.operands()[0],
    }
}

/// The condition that an index is neither negative nor too large, as one unsigned comparison.
pub fn in_bounds(kernel: &mut Kernel, index: ExprId, extent: ExprId) -> ExprId {
    let exprs = &kernel.exprs;
    let is_small = |inner| exprs.ty(inner).is_integer() && exprs.ty(inner).bytes() <= 4;
    let is_narrow = kernel.layout.is_narrow
        && matches!(exprs[index], Expr::Cast(inner) if is_small(inner))
        && matches!(exprs[extent], Expr::Extent(array, _) if kernel.is_input(array));
    let ty = if is_narrow { Scalar::U32 } else { Scalar::U64 };
    let [index, extent] = [index, extent].map(|value| kernel.exprs.cast(value, ty));
    kernel.exprs.lt(index, extent)
}
