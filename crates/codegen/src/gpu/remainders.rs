//! Remainders that usually change nothing, such as a neighbour's index on a ring.

use granum_ir::{BinaryOp, Expr, ExprId, Exprs, Scalar, Stmt, StmtKind};
use granum_passes::Affine;

/// A dividend is seldom below a smaller constant.
const LEAST_DIVISOR: i128 = 64;

/// The operands of a statement that takes an int64 modulo another, which may be large.
pub(super) fn remainder(exprs: &Exprs, stmt: &Stmt) -> Option<(ExprId, ExprId)> {
    let StmtKind::Assign { value, .. } = stmt.kind else { return None };
    let Expr::Binary(BinaryOp::Mod, dividend, divisor) = exprs[value] else { return None };
    let is_large = exprs.as_int(divisor).is_none_or(|divisor| divisor >= LEAST_DIVISOR);
    (exprs.ty(value) == Scalar::I64 && is_large).then_some((dividend, divisor))
}

/// What an index or a remainder is unless it wraps around. For other assignments, their value.
pub(super) fn usual_value(exprs: &mut Exprs, stmt: &Stmt) -> ExprId {
    match remainder(exprs, stmt) {
        // As in `(i - 1 + n) % n`.
        Some((dividend, divisor)) if Affine::of(exprs, dividend).terms.contains(&(divisor, 1)) => {
            exprs.binary(BinaryOp::Sub, dividend, divisor)
        }
        Some((dividend, _)) => dividend,
        None => stmt.operands()[0],
    }
}
