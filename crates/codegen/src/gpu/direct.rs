//! Accesses and checks in the form that costs a GPU the fewest instructions.
//!
//! A simple kernel spends more on addresses than on its data. Here neighbours along the contiguous
//! axis share one address and differ by a constant, which a load takes for free, and the usual case
//! of an index or a remainder is one comparison.

use granum_ir::{BinaryOp, Block, Element, Expr, ExprId, Scalar, Stmt, StmtKind, Storage};
use granum_passes::{Affine, Definitions};

use super::accumulator_locals;
use crate::c::{Lowering, Printer, emit};

/// Spells each index that is a local plus a constant as that sum, where [`place`] can see it.
pub(super) fn expose_constants(p: &mut Printer, body: &mut Block) {
    let definitions = Definitions::of(body, &accumulator_locals(&p.kernel.accumulators));
    let exprs = &mut p.kernel.exprs;
    granum_ir::walk_mut(body, &mut |stmt| {
        let (StmtKind::Load { element, .. } | StmtKind::Store { element, .. }) = &mut stmt.kind
        else {
            return;
        };
        for index in &mut element.indices {
            let value = exprs.as_local(*index).and_then(|local| definitions.value(exprs, local));
            if let Some(Affine { terms, constant }) = value.map(|value| Affine::of(exprs, value))
                && let [(term, 1)] = terms[..]
                && exprs.as_local(term).is_some()
            {
                let constant = exprs.int(constant);
                *index = exprs.binary(BinaryOp::Add, term, constant);
            }
        }
    });
}

/// An element as something to read or assign. Only products with strides are narrow: a sum in 64
/// bits lets the compiler move constants and loop counters out of it.
pub(super) fn place(p: &mut Printer, element: &Element) -> String {
    // A partial sum may point outside the array, which compilers hold against a private one.
    let is_input = matches!(p.kernel.arrays[element.array].storage, Storage::Input(_));
    let Some(axis) = p.variant.unit_axis(&p.kernel, element.array).filter(|_| is_input) else {
        return p.place(element);
    };
    let (zero, mut strided) = (p.kernel.exprs.int(0), element.clone());
    let along = std::mem::replace(&mut strided.indices[axis], zero);
    let is_const = |id: ExprId| p.kernel.exprs.as_const(id).is_some();
    let (moving, constant) = match p.kernel.exprs[along] {
        Expr::Binary(BinaryOp::Add, a, b) if is_const(b) => (a, b),
        Expr::Const(_) => (zero, along),
        _ => (along, zero),
    };
    let mut address = p.array_name(element.array);
    if moving != zero {
        address += &format!(" + {}", p.expr(moving));
    }
    if strided.indices.iter().any(|&index| index != zero) {
        address += &format!(" + ({})", p.offset(&strided));
    }
    format!("({address})[{}]", p.bare(constant))
}

pub(super) struct Direct;

impl Lowering for Direct {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match stmt.kind {
            StmtKind::Load { local, ref element } => {
                let test = if p.kernel.locals[local].ty == Scalar::Bool { " != 0" } else { "" };
                let value = place(p, element) + test;
                p.set(local, &value);
            }
            StmtKind::Store { ref element, value } => {
                emit!(p, "{} = {};", place(p, element), p.bare(value))
            }
            StmtKind::Index { local, index, extent, failure: Some(failure) } => {
                let (at, length) = (p.fresh("at"), p.expr(extent));
                emit!(
                    p,
                    "long {at} = {};\nif (RARE((ulong){at} >= (ulong){length})) {{",
                    p.bare(index)
                );
                emit!(p, "if ({at} >= 0 || ({at} += {length}) < 0) {{");
                p.fail(failure, &[index, extent]);
                emit!(p, "}}\n}}");
                p.set(local, &at);
            }
            StmtKind::Assign { local, value } => {
                let exprs = &p.kernel.exprs;
                let Expr::Binary(BinaryOp::Mod, a, b) = exprs[value] else { return false };
                if exprs.ty(a) != Scalar::I64 || exprs.as_const(b).is_some() {
                    return false;
                }
                let [a, b, rest] = [a, b, value].map(|id| p.expr(id));
                p.set(local, &format!("RARE((ulong){a} >= (ulong)max({b}, 0L)) ? {rest} : {a}"));
            }
            _ => return false,
        }
        true
    }
}
