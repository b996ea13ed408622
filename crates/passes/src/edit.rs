//! The edits to a block that many passes make.

use granum_ir::{Block, Exit, Expr, ExprId, Exprs, Kernel, LocalId, Span, Stmt, StmtKind};
use rustc_hash::FxHashMap;

use crate::analysis::{Definitions, Mentions};

/// Replaces each statement, after those inside it, by what `replace` adds to the new block.
pub fn replace_each(block: &mut Block, replace: &mut impl FnMut(Stmt, &mut Block)) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().into_iter().for_each(|inner| replace_each(inner, replace));
        replace(stmt, block);
    }
}

/// Adds to `out` the assignment of a value to a new local, and gives the read of that.
pub fn name(kernel: &mut Kernel, name: &str, value: ExprId, span: Span, out: &mut Block) -> ExprId {
    let local = kernel.add_local(name, kernel.exprs.ty(value));
    out.push(Stmt::assign(local, value, span));
    kernel.read(local)
}

/// Passes every expression of a block through `replace`, from the leaves up.
pub fn rewrite(
    kernel: &mut Kernel,
    block: &mut [Stmt],
    replace: &mut impl FnMut(&mut Exprs, ExprId) -> ExprId,
) {
    granum_ir::walk_mut(block, &mut |stmt| {
        for operand in stmt.operands_mut() {
            *operand = kernel.exprs.rewrite(*operand, replace);
        }
    });
}

/// Replaces each read of some locals by an expression.
pub fn substitute(kernel: &mut Kernel, block: &mut [Stmt], values: &[(LocalId, ExprId)]) {
    rewrite(kernel, block, &mut |exprs, id| {
        values.iter().find(|(local, _)| exprs.as_local(id) == Some(*local)).map_or(id, |it| it.1)
    });
}

/// Gives the block new locals in place of those in `old`, and lists them in the same order.
pub fn rename(kernel: &mut Kernel, block: &mut [Stmt], old: &[LocalId]) -> Vec<LocalId> {
    let new: Vec<_> = old.iter().map(|&local| kernel.copy_local(local)).collect();
    let renamed: FxHashMap<_, _> = old.iter().copied().zip(new.iter().copied()).collect();
    rewrite(kernel, block, &mut |exprs, id| {
        let new = exprs.as_local(id).and_then(|local| renamed.get(&local));
        new.map_or(id, |&new| exprs.intern(Expr::Local(new), exprs.ty(id)))
    });
    granum_ir::walk_mut(block, &mut |stmt| {
        if let Some(local) = stmt.assigned_mut() {
            *local = renamed.get(local).copied().unwrap_or(*local);
        }
    });
    new
}

/// A copy of a block that may stand beside the original, since its statements have names of their
/// own.
pub fn with_fresh_exits(kernel: &mut Kernel, block: &[Stmt]) -> Block {
    let (mut copy, mut renamed) = (block.to_vec(), FxHashMap::default());
    granum_ir::walk_mut(&mut copy, &mut |stmt| match &mut stmt.kind {
        StmtKind::For { exit, .. } | StmtKind::Loop { exit, .. } | StmtKind::Scope { exit, .. } => {
            *exit = *renamed.entry(*exit).or_insert(kernel.exits.push(Exit));
        }
        StmtKind::Exit(exit) => *exit = renamed.get(exit).copied().unwrap_or(*exit),
        _ => {}
    });
    copy
}

/// In tests, validates a block that a pass has made. It starts with the accumulators and `carried`
/// assigned, and with each local that it does not assign itself.
pub fn validate_after(pass: &str, kernel: &Kernel, block: &[Stmt], carried: &[LocalId]) {
    if !granum_ir::is_validating() {
        return;
    }
    let (definitions, mut given) =
        (Definitions::of(&kernel.exprs, block, &[]), Mentions::of(kernel, block).locals());
    given.retain(|&local| !definitions.is_assigned(local));
    given.extend(kernel.accumulator_locals().iter().chain(carried));
    if let Err(invalid) = granum_ir::validate_block(kernel, block, given) {
        panic!("after the pass `{pass}`: {invalid}\n{}", kernel.show_block(block));
    }
}
