//! The body as it is away from the edges of the range, where a test of the indices has one answer.
//!
//! Without its guards a stencil's loads can all start early, and neighbouring rows can share them.
//!
//! ```text
//! if i > 0:                     premise:  i > 0
//!     y[i] = x[i - 1]     =>    body:     y[i] = x[i - 1]
//! ```

use granum_ir::{BinaryOp, Block, Expr, ExprId, Exprs, LocalId, Stmt, StmtKind, UnaryOp};

use crate::analysis::Definitions;

/// A body that equals the original for each iteration in which all premises hold.
pub struct FastPath {
    pub body: Block,
    /// In terms of what is known before an iteration starts.
    pub premises: Vec<ExprId>,
}

/// Tells whether a premise will nearly always hold.
type Likelihood<'a> = dyn Fn(&Exprs, ExprId) -> bool + 'a;

impl FastPath {
    /// For iterations of the range. `carried` are the locals that outlive one.
    pub fn of_range(exprs: &mut Exprs, body: &[Stmt], carried: &[LocalId]) -> Self {
        Self::of(exprs, body, carried, &is_steady)
    }

    /// For the trips of an inner loop, where a guard is dropped only if it skips a single trip.
    pub fn of_loop(
        exprs: &mut Exprs,
        body: &[Stmt],
        carried: &[LocalId],
        counters: &[LocalId],
    ) -> Self {
        Self::of(exprs, body, carried, &|exprs, premise| skips_one_trip(exprs, premise, counters))
    }

    fn of(exprs: &mut Exprs, body: &[Stmt], carried: &[LocalId], is_likely: &Likelihood) -> Self {
        let definitions = Definitions::of(exprs, body, carried);
        let mut pending: Vec<_> = body.iter().rev().collect();
        let (mut body, mut premises) = (Block::new(), Vec::new());
        while let Some(stmt) = pending.pop() {
            let (condition, arm) = match &stmt.kind {
                StmtKind::Check { holds, .. } => (*holds, &[][..]),
                StmtKind::If { condition, then, otherwise } if loads(then) > loads(otherwise) => {
                    (*condition, &then[..])
                }
                StmtKind::If { condition, then, otherwise } if loads(then) < loads(otherwise) => {
                    (exprs.not(*condition), &otherwise[..])
                }
                _ => {
                    body.push(stmt.clone());
                    continue;
                }
            };
            let premise = definitions.expand_exactly(exprs, condition);
            if is_likely(exprs, premise) && definitions.is_outer(exprs, premise) {
                premises.push(premise);
                pending.extend(arm.iter().rev());
            } else {
                body.push(stmt.clone());
            }
        }
        Self { body, premises }
    }
}

fn loads(block: &[Stmt]) -> usize {
    granum_ir::statements(block).filter(|stmt| stmt.is_load()).count()
}

/// Whether a condition is likely to be the same for neighbours, unlike a test of parity.
fn is_steady(exprs: &Exprs, condition: ExprId) -> bool {
    !exprs.any(condition, |part| {
        matches!(exprs[part], Expr::Binary(BinaryOp::Mod | BinaryOp::And | BinaryOp::Xor, ..))
            && exprs.ty(part).is_integer()
    })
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
