//! Estimates the size of code, which limits how many copies of it a work-item gets.

use granum_ir::{BinaryOp, Expr, ExprId, Exprs, Stmt, Typing};

use super::tuning::CALL_WEIGHT;
use crate::c::Printer;

/// The size of a body's code, in statements.
pub(super) fn weight(p: &Printer, body: &[Stmt]) -> usize {
    let (exprs, mut weight) = (&p.kernel.exprs, 1);
    granum_ir::walk(body, &mut |stmt| {
        weight += 1;
        for operand in stmt.operands() {
            exprs.walk(operand, &mut |part| {
                weight += if is_long(exprs, part) { CALL_WEIGHT } else { 0 };
            });
        }
    });
    weight
}

/// Whether an operation takes dozens of instructions, and branches.
pub(super) fn is_long(exprs: &Exprs, id: ExprId) -> bool {
    const SHORT: [&str; 6] = ["fabs", "copysign", "fma", "rint", "rsqrt", "mul_hi"];
    match exprs[id] {
        Expr::Call(builtin, _) => match builtin.row() {
            row if row.typing == Typing::Float => !SHORT.contains(&row.name),
            row => ["gcd", "fmod"].contains(&row.name),
        },
        Expr::Binary(BinaryOp::Mod | BinaryOp::FloorDiv | BinaryOp::Pow, _, b) => {
            exprs.as_int(b).is_none()
        }
        _ => false,
    }
}
