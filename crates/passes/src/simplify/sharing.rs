//! Gives a local to each large part that a statement uses more than once.
//!
//! Nested uses double an expression each time it is written out. After this pass its size is linear
//! in the source, so later passes and the printer may recurse over operands freely.

use granum_ir::{Block, ExprId, Kernel, Stmt};
use rustc_hash::FxHashMap;

use crate::edit;

pub(crate) fn name_shared_parts(kernel: &mut Kernel, body: &mut Block) {
    edit::replace_each(body, &mut |mut stmt, out| {
        let mut parts: Vec<_> = uses_of_large_parts(kernel, &stmt).into_iter().collect();
        // Operands have lower ids than their users.
        parts.sort_unstable();
        let mut replaced = FxHashMap::default();
        let replace = |id: &mut ExprId, all: &FxHashMap<_, _>| *id = *all.get(id).unwrap_or(id);
        for (part, uses) in parts {
            let mut operands = kernel.exprs[part].operands();
            operands.iter_mut().for_each(|operand| replace(operand, &replaced));
            let mut value = kernel.exprs.rebuild(part, &operands);
            if uses > 1 {
                value = edit::name(kernel, "t", value, stmt.span, out);
            }
            replaced.insert(part, value);
        }
        stmt.operands_mut().into_iter().for_each(|operand| replace(operand, &replaced));
        out.push(stmt);
    });
}

fn uses_of_large_parts(kernel: &Kernel, stmt: &Stmt) -> FxHashMap<ExprId, usize> {
    let (mut uses, mut pending) = (FxHashMap::default(), stmt.operands());
    while let Some(id) = pending.pop() {
        if kernel.exprs.is_large(id) {
            let count = uses.entry(id).or_insert(0);
            *count += 1;
            if *count == 1 {
                pending.extend(kernel.exprs[id].operands());
            }
        }
    }
    uses
}
