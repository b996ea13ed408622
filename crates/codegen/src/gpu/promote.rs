//! Keeps an element that a loop updates on every trip, as in `c[i, j] += ...`, in a local.

use granum_ir::{BinaryOp, Block, Element, Kernel, Stmt, StmtKind};
use granum_passes::Definitions;

/// For a body that cannot fail or leave its loops early, and whose arrays do not overlap.
pub(super) fn keep_in_locals(kernel: &mut Kernel, block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        let (span, mut after) = (stmt.span, Vec::new());
        if let StmtKind::For { counter, start, stop, body, .. } = &mut stmt.kind {
            keep_in_locals(kernel, body);
            // An element need not exist unless the loop runs.
            let condition = kernel.exprs.binary(BinaryOp::Lt, *start, *stop);
            let guarded = |kind| {
                let then = vec![Stmt { kind, span }];
                Stmt { kind: StmtKind::If { condition, then, otherwise: Block::new() }, span }
            };
            let definitions = Definitions::of(body, &[*counter]);
            while let Some(element) = fixed_element(kernel, &definitions, body) {
                let held = kernel.add_local("held", kernel.arrays[element.array].element);
                let value = kernel.read(held);
                for stmt in body.iter_mut().filter(|stmt| stmt.element() == Some(&element)) {
                    stmt.kind = match stmt.kind {
                        StmtKind::Store { value, .. } => StmtKind::Assign { local: held, value },
                        _ => StmtKind::Assign { local: stmt.assigned()[0], value },
                    };
                }
                block.push(guarded(StmtKind::Load { local: held, element: element.clone() }));
                after.push(guarded(StmtKind::Store { element, value }));
            }
        }
        block.push(stmt);
        block.extend(after);
    }
}

/// An element that each trip stores, if all accesses to its array are to it and unconditional.
fn fixed_element(kernel: &Kernel, definitions: &Definitions, body: &[Stmt]) -> Option<Element> {
    let is_fixed = |element: &&Element| {
        let is_same_array =
            |stmt: &Stmt| stmt.element().is_some_and(|it| it.array == element.array);
        element.indices.iter().all(|&index| definitions.is_outer(&kernel.exprs, index))
            && body.iter().all(|stmt| {
                stmt.element() == Some(*element)
                    || !granum_ir::contains(std::slice::from_ref(stmt), &is_same_array)
            })
    };
    body.iter().filter_map(Stmt::written).find(is_fixed).cloned()
}
