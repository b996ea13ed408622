//! What a part of a kernel changes that the rest of it can see.

use granum_ir::{ArrayId, ExitId, Kernel, LocalId, Stmt, StmtKind};
use rustc_hash::FxHashMap;

use super::written_arrays;

/// How often a block names each local and each array.
#[derive(Default)]
pub struct Mentions {
    locals: FxHashMap<LocalId, usize>,
    /// Those of the mentions that are reads.
    reads: FxHashMap<LocalId, usize>,
    arrays: FxHashMap<ArrayId, usize>,
}

impl Mentions {
    pub fn of(kernel: &Kernel, block: &[Stmt]) -> Self {
        let mut all = Self::default();
        granum_ir::walk(block, &mut |stmt| {
            stmt.mentions(&kernel.exprs, &mut |local| *all.locals.entry(local).or_default() += 1);
            for local in kernel.exprs.locals_in(&stmt.operands()) {
                *all.reads.entry(local).or_default() += 1;
            }
            stmt.array().into_iter().for_each(|it| *all.arrays.entry(it).or_default() += 1);
        });
        all
    }

    /// As if later code named these locals too.
    pub(crate) fn and_later(mut self, locals: &[LocalId]) -> Self {
        locals.iter().for_each(|&local| *self.locals.entry(local).or_default() += 1);
        self
    }

    pub(crate) fn count(&self, local: LocalId) -> usize {
        self.locals.get(&local).copied().unwrap_or(0)
    }

    pub fn uses(&self, array: ArrayId) -> usize {
        self.arrays.get(&array).copied().unwrap_or(0)
    }

    /// Every local, in order.
    pub fn locals(&self) -> Vec<LocalId> {
        let mut locals: Vec<_> = self.locals.keys().copied().collect();
        locals.sort_unstable();
        locals
    }

    /// The locals that `part` of the block assigns and the rest of it names, apart from `ignored`.
    pub fn escaping(&self, kernel: &Kernel, part: &[Stmt], ignored: &[LocalId]) -> Vec<LocalId> {
        let (inside, mut locals) = (Self::of(kernel, part), assigned_locals(part));
        locals
            .retain(|local| self.count(*local) > inside.count(*local) && !ignored.contains(local));
        locals
    }

    /// Those of the [escaping](Self::escaping) locals that the rest of the block reads.
    pub fn results(&self, kernel: &Kernel, part: &[Stmt], ignored: &[LocalId]) -> Vec<LocalId> {
        let (inside, mut locals) = (Self::of(kernel, part), self.escaping(kernel, part, ignored));
        locals.retain(|local| self.reads.get(local) > inside.reads.get(local));
        locals
    }

    /// Whether `part` of the block writes a private array that the rest of it names.
    pub fn shares_private_array(&self, kernel: &Kernel, part: &[Stmt]) -> bool {
        let inside = Self::of(kernel, part);
        written_arrays(part).into_iter().any(|array| {
            kernel.is_private(array) && self.arrays.get(&array) > inside.arrays.get(&array)
        })
    }
}

/// In order, and once each.
pub fn assigned_locals(block: &[Stmt]) -> Vec<LocalId> {
    let mut locals = Vec::new();
    granum_ir::walk(block, &mut |stmt| locals.extend(stmt.assigned()));
    locals.sort_unstable();
    locals.dedup();
    locals
}

/// The statements around a block that it can leave.
pub fn outer_exits(block: &[Stmt]) -> Vec<ExitId> {
    let (mut inner, mut outer) = (Vec::new(), Vec::new());
    granum_ir::walk(block, &mut |stmt| match stmt.kind {
        StmtKind::Exit(exit) if !inner.contains(&exit) => outer.push(exit),
        _ => inner.extend(stmt.exit()),
    });
    outer
}

/// Whether anything in `body` jumps out of the statement called `exit`.
pub fn is_left(body: &[Stmt], exit: ExitId) -> bool {
    granum_ir::contains(body, &|stmt| matches!(stmt.kind, StmtKind::Exit(it) if it == exit))
}
