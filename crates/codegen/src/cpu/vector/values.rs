//! Expressions and assignments in lanes.

use granum_ir::{BinaryOp, Expr, ExprId, Exprs, LocalId, Scalar, UnaryOp};
use granum_passes::Shape;

use super::Vector;
use crate::c::{CType, Printer, emit};

impl Vector<'_> {
    pub(super) fn shape(&self, p: &Printer, id: ExprId) -> Shape {
        self.plan.shapes.expr(&p.kernel.exprs, id)
    }

    pub(super) fn is_uniform(&self, p: &Printer, ids: &[ExprId]) -> bool {
        self.plan.shapes.is_uniform(&p.kernel.exprs, ids)
    }

    /// An expression as a vector, whatever its shape.
    pub(super) fn value(&self, p: &mut Printer, id: ExprId) -> String {
        match self.shape(p, id) {
            Shape::Varying => self.operation(p, id),
            shape => {
                let first = p.expr(id);
                self.spread(p, &first, p.kernel.exprs.ty(id), shape)
            }
        }
    }

    /// The outermost operation in lanes. So is a product that it may fuse with, even a uniform one:
    /// a lane must round as the scalar loop does.
    fn operation(&self, p: &mut Printer, id: ExprId) -> String {
        let exprs = &p.kernel.exprs;
        let may_fuse = p.kernel.options.contract
            && exprs.ty(id).is_float()
            && matches!(
                exprs[id],
                Expr::Binary(BinaryOp::Add | BinaryOp::Sub, ..) | Expr::Unary(UnaryOp::Neg, _)
            );
        let operands = exprs[id].operands().into_iter().map(|operand| {
            match may_fuse && is_product(&p.kernel.exprs, operand) {
                true => self.operation(p, operand),
                false => self.value(p, operand),
            }
        });
        let operands: Vec<_> = operands.collect();
        p.operation(id, &operands, self.truth)
    }

    /// The vector that the scalar `first` stands for.
    pub(super) fn spread(
        &self,
        p: &mut Printer,
        first: &str,
        scalar: Scalar,
        shape: Shape,
    ) -> String {
        let ty = self.ty(scalar);
        let same = match scalar {
            Scalar::Bool => format!("(({ty})(-({}){first}))", ty.lane()),
            _ => format!("(({ty})({}))", Printer::unwrapped(first)),
        };
        match shape {
            Shape::Linear(slope) => p.binary(
                BinaryOp::Add,
                ty,
                &same,
                &ty.build(|lane| format!("{}L", slope * lane as i64)),
                None,
            ),
            _ => same,
        }
    }

    /// Computes a vector once and gives its name.
    pub(super) fn keep(&self, p: &mut Printer, ty: CType, stem: &str, value: &str) -> String {
        if value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') && value != "live"
        {
            return value.to_owned();
        }
        let name = p.fresh(stem);
        emit!(p, "const {ty} {name} = {};", Printer::unwrapped(value));
        name
    }

    /// Assigns a vector to a varying local.
    pub(super) fn assign(&self, p: &mut Printer, local: LocalId, value: &str) {
        let ty = self.ty(p.kernel.locals[local].ty);
        if self.is_masked && self.plan.shapes.spares_lanes(local) && p.is_declared(local) {
            let blended = Printer::blend("live", self.truth, value, &p.local_name(local), ty);
            p.assign(local, ty, &blended);
        } else {
            p.assign(local, ty, value);
        }
    }

    /// Assigns a value of the given shape, held as a scalar, to a local of any shape.
    pub(super) fn assign_scalar(&self, p: &mut Printer, local: LocalId, first: &str, shape: Shape) {
        if self.plan.shapes.local(local) == Shape::Varying {
            let value = self.spread(p, first, p.kernel.locals[local].ty, shape);
            self.assign(p, local, &value);
        } else {
            p.set(local, first);
        }
    }

    pub(super) fn any(&self, mask: &str) -> String {
        format!("any_{}({mask})", self.truth)
    }

    /// The lanes of `mask` that are active.
    pub(super) fn active(&self, mask: &str) -> String {
        if self.is_masked { format!("(live & {mask})") } else { mask.to_owned() }
    }
}

fn is_product(exprs: &Exprs, id: ExprId) -> bool {
    match exprs[id] {
        Expr::Unary(UnaryOp::Neg, inner) => is_product(exprs, inner),
        ref other => matches!(other, Expr::Binary(BinaryOp::Mul, ..)),
    }
}
