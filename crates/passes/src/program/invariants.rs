//! Moves each computation out of the loops in which it does not change.
//!
//! The passes that follow can then tell by a glance at its locals whether an expression is the same
//! in every trip.
//!
//! ```text
//! for i in range(n):            c = dt / dx
//!     c = dt / dx         =>    for i in range(n):
//!     u[i] *= c                     u[i] *= c
//! ```

use granum_ir::{Block, Expr, Kernel, LocalId, Stmt};
use rustc_hash::FxHashSet;

use crate::analysis::{Definitions, assigned_locals};

pub fn hoist(kernel: &mut Kernel, body: &mut Block) {
    Hoist { kernel, definitions: Definitions::of(&kernel.exprs, body, &[]) }.block(body);
}

struct Hoist<'a> {
    kernel: &'a Kernel,
    definitions: Definitions,
}

impl Hoist<'_> {
    fn block(&self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            if stmt.is_loop() || stmt.is_collective() {
                let mut changing = assigned_locals(stmt.alone()).into_iter().collect();
                self.extract(stmt.blocks_mut()[0], true, &mut changing, block);
            }
            block.push(stmt);
        }
    }

    /// Expressions cannot fail, so only their cost keeps those that may not run in their place.
    fn extract(
        &self,
        from: &mut Block,
        is_certain: bool,
        changing: &mut FxHashSet<LocalId>,
        to: &mut Block,
    ) {
        let exprs = &self.kernel.exprs;
        for mut stmt in std::mem::take(from) {
            let is_invariant = |&(local, value): &(LocalId, _)| {
                self.definitions.is_stable(local)
                    && !exprs.reads_any(value, |read| changing.contains(&read))
                    && (is_certain
                        || !exprs.any(value, |part| matches!(exprs[part], Expr::Call(..))))
            };
            if let Some((local, _)) = stmt.as_assignment().filter(is_invariant) {
                changing.remove(&local);
                to.push(stmt);
                continue;
            }
            if !Stmt::is_loop(&stmt) {
                stmt.blocks_mut()
                    .into_iter()
                    .for_each(|inner| self.extract(inner, false, changing, to));
            }
            from.push(stmt);
        }
    }
}
