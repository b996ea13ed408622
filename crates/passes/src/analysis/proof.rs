//! The bounds proof: shows on the host, once per launch, that checks cannot fail.
//!
//! A check is *provable* if its operands are bounded by the launch's own numbers and not by data.
//! Either all provable checks are proved and removed, or none is, so a kernel has two variants.

use granum_ir::{Expr, ExprId, Kernel, Launch, MessageKind, Scalar, Stmt, StmtKind, UnaryOp};

use super::ranges::Ranges;
use super::{Definitions, Interval};

/// A launch proves a kernel that nests no deeper on its caller's stack, which saves starting a
/// thread.
const SHALLOW_NESTING: usize = 48;

#[derive(Debug)]
pub struct Proof {
    definitions: Definitions,
    /// For each statement, in the order of `granum_ir::walk`.
    provable: Vec<bool>,
    is_complete: bool,
    is_deep: bool,
}

impl Proof {
    pub fn prepare(kernel: &Kernel) -> Self {
        let definitions =
            Definitions::of(&kernel.exprs, &kernel.body, &kernel.accumulator_locals());
        let (mut provable, mut is_complete) = (Vec::new(), true);
        Ranges::new(kernel, &definitions, None, 1).run(&kernel.body, &mut |ranges, stmt| {
            let is_provable = match stmt.kind {
                StmtKind::Index { index, extent, .. } => {
                    ranges.of(index).is_bounded() && ranges.of(extent).is_bounded()
                }
                StmtKind::Check { holds, failure, .. } => {
                    matches!(kernel.messages[failure].kind, MessageKind::Implied(_))
                        && is_decidable(kernel, ranges, holds)
                }
                _ => false,
            };
            is_complete &= is_provable || !stmt.can_fail();
            provable.push(is_provable);
        });
        let is_deep = nesting(&kernel.body) > SHALLOW_NESTING;
        Self { definitions, provable, is_complete, is_deep }
    }

    /// Whether nothing can fail once the proof holds.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Whether every provable check passes in a launch whose automatic teams have at most
    /// `most_threads` threads.
    pub fn holds(&self, kernel: &Kernel, launch: &Launch, most_threads: u32) -> bool {
        if launch.space.size() == 0 {
            return true;
        }
        let (mut provable, mut holds) = (self.provable.iter(), true);
        let mut prove = || {
            let mut ranges = Ranges::new(kernel, &self.definitions, Some(launch), most_threads);
            ranges.run(&kernel.body, &mut |ranges, stmt| {
                if provable.next() == Some(&true) && ranges.is_reachable() {
                    holds &= passes(kernel, ranges, stmt);
                }
            });
        };
        if self.is_deep {
            granum_ir::on_large_stack(prove)
        } else {
            prove()
        }
        holds
    }

    /// Removes the provable checks from the kernel that the proof was prepared for.
    pub fn apply(&self, kernel: &mut Kernel) {
        let (mut provable, exprs) = (self.provable.iter(), &mut kernel.exprs);
        granum_ir::walk_mut(&mut kernel.body, &mut |stmt| {
            let is_provable = provable.next() == Some(&true);
            match stmt.kind {
                StmtKind::Check { ref mut holds, .. } if is_provable => *holds = exprs.bool(true),
                StmtKind::Index { local, index, extent, .. } if is_provable => {
                    let is_from_end = exprs.as_int(index).is_some_and(|index| index < 0);
                    let value = if is_from_end { exprs.add(extent, index) } else { index };
                    stmt.kind = StmtKind::Assign { local, value };
                }
                _ => {}
            }
        });
    }
}

fn passes(kernel: &Kernel, ranges: &Ranges, stmt: &Stmt) -> bool {
    match stmt.kind {
        StmtKind::Index { index, extent, .. } => {
            let (range, extent) = (ranges.of(index), ranges.of(extent).low);
            let least = if kernel.exprs.as_int(index).is_some() { -extent } else { 0 };
            least <= range.low && range.high < extent
        }
        StmtKind::Check { holds, .. } => ranges.of(holds) == Interval::exactly(1),
        _ => true,
    }
}

fn is_decidable(kernel: &Kernel, ranges: &Ranges, condition: ExprId) -> bool {
    let exprs = &kernel.exprs;
    let is_known = |operand: &ExprId| match exprs.ty(*operand) {
        Scalar::Bool => is_decidable(kernel, ranges, *operand),
        _ => ranges.of(*operand).is_bounded(),
    };
    match &exprs[condition] {
        node @ (Expr::Binary(..) | Expr::Unary(UnaryOp::Not, _)) => {
            node.operands().iter().all(is_known)
        }
        _ => false,
    }
}

fn nesting(block: &[Stmt]) -> usize {
    block.iter().flat_map(Stmt::blocks).map(|inner| 1 + nesting(inner)).max().unwrap_or(0)
}
