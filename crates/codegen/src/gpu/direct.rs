//! Prints statements for a work-item on its own.
//!
//! The usual case of an index or a remainder is one comparison. Accesses go through
//! [`super::address`], and innermost loops through [`super::loops`].

use granum_ir::{Expr, ExprId, Scalar, Stmt, StmtKind, Storage};

use super::remainders::remainder;
use super::{address, loops};
use crate::c::{Lowering, Printer, emit};

pub(super) struct Direct;

impl Lowering for Direct {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match stmt.kind {
            StmtKind::Load { local, ref element } => {
                let test = if p.kernel.locals[local].ty == Scalar::Bool { " != 0" } else { "" };
                let value = address::place(p, element, &|_| false) + test;
                p.set(local, &value);
            }
            StmtKind::Store { ref element, value } => {
                emit!(p, "{} = {};", address::place(p, element, &|_| false), p.bare(value))
            }
            StmtKind::Index { local, index, extent, failure: Some(failure) } => {
                let (at, length) = (p.fresh("at"), p.expr(extent));
                emit!(p, "long {at} = {};", p.bare(index));
                emit!(p, "if (RARE(!({}))) {{", is_within(p, index, extent));
                emit!(p, "if ({at} >= 0 || ({at} += {length}) < 0) {{");
                p.fail(failure, &[index, extent]);
                emit!(p, "}}\n}}");
                p.set(local, &at);
            }
            StmtKind::Assign { local, value } => {
                let operands = remainder(&p.kernel.exprs, stmt);
                let Some((a, b)) =
                    operands.filter(|pair| p.kernel.exprs.as_const(pair.1).is_none())
                else {
                    return false;
                };
                let [a, b, rest] = [a, b, value].map(|id| p.expr(id));
                let wrapped = format!("{a} < 0 && {b} > 0 && {a} >= -{b} ? {a} + {b} : {rest}");
                p.set(local, &format!("RARE((ulong){a} >= (ulong)max({b}, 0L)) ? {wrapped} : {a}"));
            }
            StmtKind::For { .. } => return loops::in_batches(p, stmt),
            StmtKind::Loop { .. } => return loops::with_fewer_tests(p, stmt),
            _ => return false,
        }
        true
    }
}

/// C for whether an index is neither negative nor too large.
pub(super) fn is_within(p: &mut Printer, index: ExprId, extent: ExprId) -> String {
    let exprs = &p.kernel.exprs;
    let is_small = |inner| exprs.ty(inner).is_integer() && exprs.ty(inner).bytes() <= 4;
    let is_narrow = p.variant.is_narrow
        && matches!(exprs[index], Expr::Cast(inner) if is_small(inner))
        && matches!(exprs[extent], Expr::Extent(array, _)
            if matches!(p.kernel.arrays[array].storage, Storage::Input(_)));
    let ty = if is_narrow { "uint" } else { "ulong" };
    format!("({ty}){} < ({ty}){}", p.expr(index), p.expr(extent))
}
