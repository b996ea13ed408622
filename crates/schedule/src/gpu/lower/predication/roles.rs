//! Which of the work-items that share an iteration must run each of its statements.

use granum_ir::{ExprId, Kernel, Stmt, StmtKind};

use super::Predicated;
use crate::gpu::lower::collectives::Scope;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Any may.
    Pure,
    /// All must, to keep their private arrays.
    Everyone,
    /// Only the first may.
    Leader,
    /// It holds a point at which they meet.
    Collective,
}

impl Predicated<'_> {
    /// Cuts a block into the longest parts that the same work-items can run.
    pub(super) fn parts<'a>(&self, kernel: &Kernel, block: &'a [Stmt]) -> Vec<(Role, &'a [Stmt])> {
        let roles: Vec<_> = block.iter().map(|stmt| self.role(kernel, stmt)).collect();
        let (mut parts, mut start) = (Vec::new(), 0);
        while let Some(&role) = roles.get(start) {
            let joins = |other: &&Role| match role {
                Role::Collective => false,
                Role::Leader => matches!(other, Role::Leader | Role::Pure),
                Role::Pure | Role::Everyone => matches!(other, Role::Everyone | Role::Pure),
            };
            let end = start + 1 + roles[start + 1..].iter().take_while(joins).count();
            parts.push((role, &block[start..end]));
            start = end;
        }
        parts
    }

    fn role(&self, kernel: &Kernel, stmt: &Stmt) -> Role {
        if stmt.contains(Stmt::is_collective) {
            return Role::Collective;
        }
        let counts = |stmt: &Stmt| {
            stmt.is_print()
                || stmt.assigned().iter().any(|local| self.open.contains(local))
                || stmt.operands().into_iter().any(|id| self.reads_open(kernel, id))
        };
        let has_effect = self.scope != Scope::WorkItem
            && (self.touches_memory(stmt.alone()) || stmt.contains(counts));
        match (has_effect, keeps_private(kernel, stmt.alone())) {
            (true, true) if !stmt.blocks().is_empty() => Role::Collective,
            (_, true) => Role::Everyone,
            (true, false) => Role::Leader,
            (false, false) => Role::Pure,
        }
    }

    pub(super) fn reads_open(&self, kernel: &Kernel, id: ExprId) -> bool {
        self.open.iter().any(|&local| kernel.exprs.reads(id, local))
    }

    pub(super) fn touches_memory(&self, block: &[Stmt]) -> bool {
        granum_ir::contains(block, &|stmt| {
            stmt.element().is_some_and(|it| self.changing.contains(&it.array))
        })
    }
}

/// Whether work-items may have to meet a number of times that depends on their iteration.
pub(super) fn meets_in_a_loop(kernel: &Kernel, block: &[Stmt]) -> bool {
    let meets = |block: &[Stmt]| granum_ir::contains(block, &Stmt::is_collective);
    granum_ir::contains(block, &|stmt| match &stmt.kind {
        StmtKind::Nested(nested) => nested.final_pass.is_some() || meets(&nested.body),
        _ => stmt.is_loop() && (meets(stmt.alone()) || keeps_private(kernel, stmt.alone())),
    })
}

/// Whether the code changes memory of which each work-item has its own.
fn keeps_private(kernel: &Kernel, block: &[Stmt]) -> bool {
    granum_ir::contains(block, &|stmt| {
        stmt.is_scratch() || stmt.written().is_some_and(|it| kernel.is_private(it.array))
    })
}
