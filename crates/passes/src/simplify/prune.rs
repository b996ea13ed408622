//! Removes statements whose results nobody reads.

use granum_ir::{Block, Exprs, Kernel, LocalId, Stmt, StmtKind};

pub(crate) fn prune(kernel: &Kernel, body: &mut Block, carried: &[LocalId]) {
    let mut pass =
        Prune { exprs: &kernel.exprs, reads: vec![0; kernel.locals.len()], changed: true };
    carried.iter().for_each(|local| pass.reads[local.index()] += 1);
    granum_ir::walk(body, &mut |stmt| {
        pass.count(stmt, 1);
        if let StmtKind::Nested(_) = stmt.kind {
            stmt.assigned().iter().for_each(|local| pass.reads[local.index()] += 1);
        }
    });
    // In a loop, a local's last reader can come before its update.
    while std::mem::take(&mut pass.changed) {
        pass.block(body);
    }
}

struct Prune<'a> {
    exprs: &'a Exprs,
    reads: Vec<isize>,
    changed: bool,
}

impl Prune<'_> {
    /// A statement that reads only to assign the same local does not keep that local alive.
    fn count(&mut self, stmt: &Stmt, change: isize) {
        let own = stmt.as_assignment().map(|(local, _)| local);
        for local in self.exprs.locals_in(&stmt.operands()).filter(|&local| Some(local) != own) {
            self.reads[local.index()] += change;
        }
    }

    /// Goes backwards, so that a whole chain of dead values falls in one sweep.
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block).into_iter().rev() {
            stmt.blocks_mut().into_iter().rev().for_each(|inner| self.block(inner));
            let is_unread = |local: &LocalId| self.reads[local.index()] == 0;
            if let StmtKind::Atomic { old, .. } = &mut stmt.kind {
                old.take_if(|local| is_unread(local));
            }
            let is_dead = match &stmt.kind {
                StmtKind::Assign { local, .. }
                | StmtKind::Load { local, .. }
                | StmtKind::Index { local, failure: None, .. } => is_unread(local),
                StmtKind::If { .. } | StmtKind::For { .. } | StmtKind::Scope { .. } => {
                    stmt.blocks().iter().all(|inner| inner.is_empty())
                }
                _ => false,
            };
            self.changed |= is_dead;
            if is_dead { self.count(&stmt, -1) } else { block.push(stmt) }
        }
        block.reverse();
    }
}
