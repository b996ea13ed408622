//! Division and square roots for NVIDIA's devices, correctly rounded and without a branch.
//!
//! The driver's own refine an estimate by the same steps, and then branch for extreme operands,
//! which keeps the work of neighbouring iterations apart. These only note such operands, so that
//! one branch serves a whole batch.

use granum_ir::{BinaryOp, Block, Expr, ExprId, Exprs, Kernel, Scalar, Stmt, StmtKind};

use crate::c::{CType, Printer};

// An operand that is too large ends as zero or NaN, so lower bounds are enough.
const DIVIDE_FLOAT: &str = "\
float r;
asm(\"rcp.approx.ftz.f32 %0, %1;\" : \"=f\"(r) : \"f\"(b));
r = fma(r, fma(-b, r, 1.0f), r);
float q = a * r;
q = fma(r, fma(-b, q, a), q);
*is_exact &= (fabs(a) >= 0x1p-60f) & (fabs(q) >= 0x1p-60f);
return q;";

const ROOT_FLOAT: &str = "\
float r;
asm(\"rsqrt.approx.ftz.f32 %0, %1;\" : \"=f\"(r) : \"f\"(a));
float s = a * r;
s = fma(fma(-s, s, a), 0.5f * r, s);
*is_exact &= s >= 0x1p-50f;
return s;";

// The upper half of a double, read as a float, compares in a quarter of the time.
const DIVIDE_DOUBLE: &str = "\
double r;
asm(\"rcp.approx.ftz.f64 %0, %1;\" : \"=d\"(r) : \"d\"(b));
r = as_double(as_ulong(r) >> 32 << 32 | 1);
const double e = fma(-b, r, 1.0);
r = fma(r, fma(e, e, e), r);
r = fma(r, fma(-b, r, 1.0), r);
double q = a * r;
q = fma(r, fma(-b, q, a), q);
*is_exact &= (fabs(UPPER(a)) >= 0x1p-100f) & (fabs(fma(0.0f, UPPER(b), UPPER(q))) >= 0x1p-100f);
return q;";

const ROOT_DOUBLE: &str = "\
double r;
asm(\"rsqrt.approx.ftz.f64 %0, %1;\" : \"=d\"(r) : \"d\"(a));
const uint excess = as_uint(UPPER(a)) - 0x03500000;
r = as_double(as_ulong(r) >> 32 << 32 | excess);
const double e = fma(a, -(r * r), 1.0);
r = fma(fma(e, 0.375, 0.5), r * e, r);
const double s = a * r;
*is_exact &= excess < 0x7ca00000;
return fma(fma(s, -s, a), 0.5 * r, s);";

/// The name and the code of an operation that has a form without branches.
fn refinement(kernel: &Kernel, id: ExprId) -> Option<(&'static str, &'static str)> {
    let exprs = &kernel.exprs;
    let (name, [single, double]) = match exprs[id] {
        Expr::Binary(BinaryOp::Div, _, b) if exprs.as_const(b).is_none() => {
            ("quotient", [DIVIDE_FLOAT, DIVIDE_DOUBLE])
        }
        _ => radicand(exprs, id).map(|_| ("root", [ROOT_FLOAT, ROOT_DOUBLE]))?,
    };
    match exprs.ty(id) {
        Scalar::F64 => Some((name, double)),
        _ => (!kernel.options.fastmath).then_some((name, single)),
    }
}

pub(super) fn radicand(exprs: &Exprs, id: ExprId) -> Option<ExprId> {
    match &exprs[id] {
        Expr::Call(builtin, arguments) if builtin.row().name == "sqrt" => Some(arguments[0]),
        _ => None,
    }
}

pub(super) fn is_refined(p: &Printer, stmt: &Stmt) -> bool {
    p.target.has_ptx
        && matches!(stmt.kind, StmtKind::Assign { value, .. } if refinement(&p.kernel, value).is_some())
}

/// C for an expression. It clears the variable `is_exact` if its result cannot be trusted.
pub(super) fn without_branches(p: &mut Printer, id: ExprId) -> String {
    let Some((stem, code)) = refinement(&p.kernel, id) else { return p.expr(id) };
    let (ty, operands) = (CType::of(p.kernel.exprs.ty(id)), p.kernel.exprs[id].operands());
    let name = format!("usual_{stem}_{ty}");
    p.define("UPPER", || "#define UPPER(a) as_float((uint)(as_ulong(a) >> 32))".to_owned());
    p.define(&name, || {
        let second = if operands.len() > 1 { format!("{ty} b, ") } else { String::new() };
        format!("HELPER {ty} {name}({ty} a, {second}bool *is_exact) {{\n{code}\n}}")
    });
    let operands: Vec<_> = operands.iter().map(|&operand| p.bare(operand)).collect();
    format!("{name}({}, &is_exact)", operands.join(", "))
}

/// Gives each division and root a statement of its own, unless it is only computed on a condition.
pub(super) fn isolate(kernel: &mut Kernel, block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().into_iter().for_each(|inner| isolate(kernel, inner));
        if let StmtKind::Assign { value, .. } | StmtKind::Store { value, .. } = &mut stmt.kind {
            let mut before = Vec::new();
            *value = take_out(kernel, *value, &mut before);
            block.extend(before.into_iter().map(|kind| Stmt { kind, span: stmt.span }));
        }
        block.push(stmt);
    }
}

fn take_out(kernel: &mut Kernel, id: ExprId, before: &mut Vec<StmtKind>) -> ExprId {
    if matches!(kernel.exprs[id], Expr::Select(..)) {
        return id;
    }
    let mut operands = kernel.exprs[id].operands();
    operands.iter_mut().for_each(|operand| *operand = take_out(kernel, *operand, before));
    let value = kernel.exprs.rebuild(id, &operands);
    let Some((name, _)) = refinement(kernel, value) else { return value };
    let local = kernel.add_local(name, kernel.exprs.ty(value));
    before.push(StmtKind::Assign { local, value });
    kernel.read(local)
}
