//! The body as it is away from the edges of the range, where a test of the indices has one answer.
//!
//! Without its guards a stencil's loads can all start early, and neighbouring rows can share them.

use granum_ir::{BinaryOp, Block, Expr, ExprId, Exprs, LocalId, Stmt, StmtKind, UnaryOp};
use granum_passes::Definitions;

use super::early::{Kind, Run};

/// A body that equals the kernel's for each iteration in which all premises hold.
#[derive(Default)]
pub(super) struct Interior {
    pub body: Block,
    /// In terms of what is known before an iteration starts.
    pub premises: Vec<ExprId>,
}

impl Interior {
    pub fn of(exprs: &mut Exprs, body: &[Stmt], run: Run) -> Self {
        let mut interior = Self::default();
        interior.extend(exprs, &Definitions::of(body, run.carried), body, run);
        interior
    }

    fn extend(&mut self, exprs: &mut Exprs, definitions: &Definitions, block: &[Stmt], run: Run) {
        for stmt in block {
            let (condition, arm) = match &stmt.kind {
                StmtKind::Check { holds, .. } => (*holds, &[][..]),
                StmtKind::If { condition, then, otherwise } if loads(then) > loads(otherwise) => {
                    (*condition, &then[..])
                }
                StmtKind::If { condition, then, otherwise } if loads(then) < loads(otherwise) => {
                    (exprs.not(*condition), &otherwise[..])
                }
                _ => {
                    self.body.push(stmt.clone());
                    continue;
                }
            };
            let premise = definitions.expand_exactly(exprs, condition);
            let is_likely = match run.kind {
                Kind::Rows | Kind::Spaced => is_steady(exprs, premise),
                Kind::Concurrent | Kind::Serial => skips_one_trip(exprs, premise, run.counters),
                Kind::Certain => false,
            };
            if is_likely && definitions.is_outer(exprs, premise) {
                self.premises.push(premise);
                self.extend(exprs, definitions, arm, run);
            } else {
                self.body.push(stmt.clone());
            }
        }
    }
}

fn loads(block: &[Stmt]) -> usize {
    let mut count = 0;
    granum_ir::walk(block, &mut |stmt| {
        count += usize::from(matches!(stmt.kind, StmtKind::Load { .. }))
    });
    count
}

/// Whether a condition is likely to be the same for neighbours, unlike a test of parity.
fn is_steady(exprs: &Exprs, condition: ExprId) -> bool {
    let mut is_steady = true;
    exprs.walk(condition, &mut |part| {
        let is_periodic =
            matches!(exprs[part], Expr::Binary(BinaryOp::Mod | BinaryOp::And | BinaryOp::Xor, ..));
        is_steady &= !(is_periodic && exprs.ty(part).is_integer());
    });
    is_steady
}

/// Whether a condition is like `j != i`. In a loop of several trips it tells the bounds proof
/// nothing about `i`, so a load that only `i` decides may be done before it is tested.
fn skips_one_trip(exprs: &Exprs, condition: ExprId, counters: &[LocalId]) -> bool {
    let (test, wanted) = match exprs[condition] {
        Expr::Unary(UnaryOp::Not, inner) => (inner, BinaryOp::Eq),
        _ => (condition, BinaryOp::Ne),
    };
    let (&Expr::Binary(op, a, b), &[counter]) = (&exprs[test], counters) else { return false };
    let is_counter =
        |it, other| exprs.as_local(it) == Some(counter) && !exprs.reads(other, counter);
    op == wanted && (is_counter(a, b) || is_counter(b, a))
}
