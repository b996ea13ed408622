//! Expressions and assignments in lanes.

use granum_ir::low::{Expr, Value};
use granum_ir::{self as ir, BinaryOp, ExprId, LocalId, Scalar, UnaryOp};
use granum_passes::analysis::Shape;
use granum_passes::loops::is_product;

use super::Vector;
use crate::lower::{Builder, arithmetic};

impl Vector<'_> {
    pub fn shape(&self, b: &Builder, id: ExprId) -> Shape {
        self.uniformity.expr(&b.kernel.exprs, id)
    }

    pub fn is_uniform(&self, b: &Builder, ids: &[ExprId]) -> bool {
        self.uniformity.is_uniform(&b.kernel.exprs, ids)
    }

    /// An expression as a vector, whatever its shape.
    pub fn value(&self, b: &mut Builder, id: ExprId) -> Expr {
        match self.shape(b, id) {
            Shape::Varying => self.operation(b, id),
            shape => self.spread(b.value(id), shape),
        }
    }

    /// The outermost operation in lanes. So is a product that it may fuse with, even a uniform one:
    /// a lane must round as the scalar loop does.
    fn operation(&self, b: &mut Builder, id: ExprId) -> Expr {
        let exprs = &b.kernel.exprs;
        let may_fuse = b.kernel.options.contract
            && exprs.ty(id).is_float()
            && matches!(
                exprs[id],
                ir::Expr::Binary(BinaryOp::Add | BinaryOp::Sub, ..)
                    | ir::Expr::Unary(UnaryOp::Neg, _)
            );
        let operands = exprs[id].operands().into_iter().map(|operand| {
            match may_fuse && is_product(&b.kernel.exprs, operand) {
                true => self.operation(b, operand),
                false => self.value(b, operand),
            }
        });
        let operands: Vec<_> = operands.collect();
        b.operation(id, &operands, self.truth)
    }

    /// The vector that the scalar `first` stands for.
    pub fn spread(&self, first: Expr, shape: Shape) -> Expr {
        let first =
            if first.ty.scalar == Scalar::Bool { -first.to(self.truth.lane()) } else { first };
        let same = first.splat(self.truth.lanes);
        match shape {
            Shape::Linear(slope) => arithmetic(
                BinaryOp::Add,
                &same,
                &Expr::compose(same.ty, |lane| slope * lane as i64),
            ),
            _ => same,
        }
    }

    /// Assigns a vector to a varying local.
    pub fn assign(&self, b: &mut Builder, local: LocalId, value: Expr) {
        match self.is_masked && self.uniformity.spares_lanes(local) && b.is_declared(local) {
            true => b.set(local, self.live.select(value, b.local(local))),
            false => b.set(local, value),
        };
    }

    /// Assigns a value of the given shape, held as a scalar, to a local of any shape.
    pub fn assign_scalar(&self, b: &mut Builder, local: LocalId, first: Expr, shape: Shape) {
        match self.varies(local) {
            true => self.assign(b, local, self.spread(first, shape)),
            false => _ = b.set(local, first),
        }
    }
}
