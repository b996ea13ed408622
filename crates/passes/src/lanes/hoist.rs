//! Takes out of a loop's body what is the same in each trip.
//!
//! Drivers leave an assignment in its loop if it has a branch in it, as `%` does.

use granum_ir::{Block, Expr, Kernel, LocalId, Stmt, StmtKind};
use rustc_hash::FxHashSet;

use super::Retries;
use crate::Definitions;

/// The assignments, and with `retries` the tests that fail with one, that do not depend on `moving`.
pub(super) fn hoist(
    kernel: &Kernel,
    body: &mut Block,
    carried: &[LocalId],
    moving: &[LocalId],
    retries: Option<Retries>,
) -> Block {
    let definitions = Definitions::of(body, carried);
    let mut pass = Hoist {
        kernel,
        definitions,
        moving,
        retries,
        known: FxHashSet::default(),
        hoisted: Block::new(),
    };
    pass.block(body, true);
    pass.hoisted
}

struct Hoist<'a> {
    kernel: &'a Kernel,
    definitions: Definitions,
    moving: &'a [LocalId],
    retries: Option<Retries>,
    known: FxHashSet<LocalId>,
    hoisted: Block,
}

impl Hoist<'_> {
    fn block(&mut self, block: &mut Block, is_certain: bool) {
        for mut stmt in std::mem::take(block) {
            if self.is_invariant(&stmt, is_certain) {
                self.known.extend(stmt.assigned());
                self.hoisted.push(stmt);
            } else {
                stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, false));
                block.push(stmt);
            }
        }
    }

    /// What might not run at all moves only if it calls nothing and cannot hand a group back.
    fn is_invariant(&self, stmt: &Stmt, is_certain: bool) -> bool {
        let (exprs, definitions) = (&self.kernel.exprs, &self.definitions);
        let is_test = self.retries.zip(stmt.failure()).is_some_and(|(retries, failure)| {
            let is_check = matches!(stmt.kind, StmtKind::Check { .. });
            failure == retries.at_edge || failure == retries.in_body && is_check && is_certain
        });
        let mut is_invariant = (is_test || matches!(stmt.kind, StmtKind::Assign { .. }))
            && stmt.assigned().iter().all(|&local| definitions.is_stable(local));
        for operand in stmt.operands() {
            exprs.walk(operand, &mut |part| match exprs[part] {
                Expr::Local(read) if !self.known.contains(&read) => {
                    is_invariant &= !definitions.is_assigned(read) && !self.moving.contains(&read)
                }
                Expr::Call(..) => is_invariant &= is_certain,
                _ => {}
            });
        }
        is_invariant
    }
}
