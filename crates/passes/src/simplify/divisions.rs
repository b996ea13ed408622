//! Prepares float divisions and square roots for a GPU, which has no instruction for either.

use granum_ir::{BinaryOp, Block, BuiltinId, Expr, ExprId, Exprs, Kernel, Scalar, Span, StmtKind};

use crate::analysis::{Definitions, radicand};
use crate::edit;

/// Whether an expression is a division or a root that must be correctly rounded. Such a one ends in
/// a branch for extreme operands.
pub fn is_division_or_root(kernel: &Kernel, id: ExprId) -> bool {
    let exprs = &kernel.exprs;
    let divides =
        matches!(exprs[id], Expr::Binary(BinaryOp::Div, _, b) if exprs.as_const(b).is_none());
    (divides || radicand(exprs, id).is_some())
        && (exprs.ty(id) == Scalar::F64 || !kernel.options.fastmath)
}

/// Gives each of those a statement of its own, unless it is only computed on a condition. A batch
/// can then do them all with one branch.
///
/// ```text
/// y[i] = a / sqrt(b)    =>    root = sqrt(b); quotient = a / root; y[i] = quotient
/// ```
pub fn isolate_divisions(kernel: &mut Kernel, body: &mut Block) {
    edit::replace_each(body, &mut |mut stmt, out| {
        if let StmtKind::Assign { value, .. } | StmtKind::Store { value, .. } = &mut stmt.kind {
            *value = take_out(kernel, *value, stmt.span, out);
        }
        out.push(stmt);
    });
}

fn take_out(kernel: &mut Kernel, id: ExprId, span: Span, out: &mut Block) -> ExprId {
    if matches!(kernel.exprs[id], Expr::Select(..)) {
        return id;
    }
    let mut operands = kernel.exprs[id].operands();
    operands.iter_mut().for_each(|operand| *operand = take_out(kernel, *operand, span, out));
    let value = kernel.exprs.rebuild(id, &operands);
    let name = if operands.len() == 1 { "root" } else { "quotient" };
    if is_division_or_root(kernel, value) {
        edit::name(kernel, name, value, span, out)
    } else {
        value
    }
}

/// For `fastmath`: dividing by a product of a square root and its square needs no division at all.
///
/// ```text
/// a / (r * sqrt(r))    =>    a * (rsqrt(r) * rsqrt(r)) * rsqrt(r)
/// ```
pub fn use_inverse_roots(kernel: &mut Kernel, body: &mut Block, in_float64: bool) {
    let Some(rsqrt) = BuiltinId::named("rsqrt") else { return };
    let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    edit::rewrite(kernel, body, &mut |exprs, id| {
        let Expr::Binary(BinaryOp::Div, mut result, divisor) = exprs[id] else { return id };
        if exprs.ty(id) == Scalar::F64 && !in_float64 {
            return id;
        }
        let mut factors = Vec::new();
        list_factors(exprs, &definitions, divisor, &mut factors);
        let Some(square) = factors.iter().find_map(|&factor| radicand(exprs, factor)) else {
            return id;
        };
        let inverse = exprs.call(rsqrt, &[square]);
        for factor in factors {
            let operand = match radicand(exprs, factor) {
                Some(same) if same == square => inverse,
                _ if factor == square => exprs.mul(inverse, inverse),
                _ => return id,
            };
            result = exprs.mul(result, operand);
        }
        result
    });
}

fn list_factors(exprs: &Exprs, definitions: &Definitions, id: ExprId, all: &mut Vec<ExprId>) {
    const MOST_FACTORS: usize = 8;
    let value = exprs.as_local(id).and_then(|local| definitions.value(exprs, local)).unwrap_or(id);
    match exprs[value] {
        Expr::Binary(BinaryOp::Mul, a, b) if all.len() < MOST_FACTORS => {
            [a, b].into_iter().for_each(|part| list_factors(exprs, definitions, part, all));
        }
        _ => all.push(if radicand(exprs, value).is_some() { value } else { id }),
    }
}
