//! Shortens the chain of operations that one trip hands to the next.
//!
//! A product and a sum in one expression are fused, and the fused operation takes about twice as long
//! as a sum. So a product that does not wait for the trip before gets a statement of its own, and runs
//! ahead of the chain.
//!
//! ```text
//! for k in range(n):                    for k in range(n):
//!     s = a * x[k] + b * s      =>          t = a * x[k]
//!     y[k] = s                              s = t + b * s
//!                                           y[k] = s
//! ```

use granum_ir::{BinaryOp, Block, Expr, ExprId, Exprs, Kernel, LocalId, UnaryOp, exposed_locals};

use crate::analysis::{Definitions, is_only_folded};
use crate::edit;

/// For the innermost loops.
pub fn shorten_recurrences(kernel: &mut Kernel, body: &mut Block) {
    if !kernel.options.contract {
        return;
    }
    granum_ir::walk_mut(body, &mut |stmt| {
        if !stmt.is_innermost_loop() {
            return;
        }
        let trip = stmt.blocks_mut().swap_remove(0);
        let (inside, mut late) =
            (Definitions::of(&kernel.exprs, trip, &[]), exposed_locals(kernel, trip));
        // Lanes break up the chain of a plain sum, and then fusing saves an operation.
        late.retain(|&local| {
            inside.is_assigned(local)
                && kernel.locals[local].ty.is_float()
                && !is_only_folded(&mut kernel.exprs, trip, local)
        });
        if !late.is_empty() {
            name_early_products(kernel, trip, &mut late);
        }
    });
}

/// `late` are the locals that wait for the trip before.
fn name_early_products(kernel: &mut Kernel, block: &mut Block, late: &mut Vec<LocalId>) {
    for mut stmt in std::mem::take(block) {
        let span = stmt.span;
        for operand in stmt.operands_mut() {
            for product in early_products(&kernel.exprs, *operand, late) {
                let named = edit::name(kernel, "product", product, span, block);
                let mut replace = |_: &mut Exprs, id| if id == product { named } else { id };
                *operand = kernel.exprs.rewrite(*operand, &mut replace);
            }
        }
        stmt.blocks_mut().into_iter().for_each(|inner| name_early_products(kernel, inner, late));
        if let Some((local, value)) = stmt.as_assignment()
            && kernel.exprs.reads_any(value, |it| late.contains(&it))
        {
            late.push(local);
        }
        block.push(stmt);
    }
}

/// The products in an expression that are added to something late, and are not late themselves.
fn early_products(exprs: &Exprs, id: ExprId, late: &[LocalId]) -> Vec<ExprId> {
    let (is_late, mut found) = (|id| exprs.reads_any(id, |it| late.contains(&it)), Vec::new());
    for part in exprs.parts(&[id]).filter(|&part| exprs.ty(part).is_float()) {
        if let Expr::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) = exprs[part] {
            let early = [(a, b), (b, a)].into_iter().find(|it| !is_late(it.0) && is_late(it.1));
            let product = early.map(|it| it.0).filter(|&it| is_product(exprs, it));
            found.extend(product.filter(|it| !found.contains(it)));
        }
    }
    found
}

/// Whether a sum may fuse with this operand.
pub fn is_product(exprs: &Exprs, id: ExprId) -> bool {
    match exprs[id] {
        Expr::Unary(UnaryOp::Neg, inner) => is_product(exprs, inner),
        ref other => matches!(other, Expr::Binary(BinaryOp::Mul, ..)),
    }
}
