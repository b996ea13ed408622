//! Removes what a derivative does not need, and undoes the splitting of expressions.

use granum_ir::{Block, Kernel, LocalId, Scalar, Stmt, StmtKind, statements};
use granum_passes::analysis::Definitions;
use rustc_hash::FxHashSet;

use crate::analysis::{Memory, Node};
use crate::boundary::Boundary;
use crate::build::{Builder, as_allocation};

/// How many statements ahead the use of a value is looked for.
const REACH: usize = 48;

/// For a whole body in normal form.
pub fn remove_dead_code(b: &Builder, boundary: &Boundary, mut body: Block) -> Block {
    let has_effect = |stmt: &Stmt| {
        stmt.written().is_some()
            || stmt.is_print()
            || stmt.can_fail() && as_allocation(stmt).is_none()
    };
    slice(b, boundary, &mut body, &has_effect);
    body
}

/// Keeps only the `roots` of a block in normal form, and the statements that can affect them.
pub fn slice(b: &Builder, boundary: &Boundary, block: &mut Block, roots: &dyn Fn(&Stmt) -> bool) {
    let mut slice =
        Slice { b, memory: Memory::of(b, block, boundary), roots, needed: FxHashSet::default() };
    let mut count = None;
    while count.replace(slice.needed.len()) != Some(slice.needed.len()) {
        slice.mark(block);
    }
    slice.sweep(block);
}

struct Slice<'a> {
    b: &'a Builder,
    memory: Memory,
    roots: &'a dyn Fn(&Stmt) -> bool,
    needed: FxHashSet<Node>,
}

impl Slice<'_> {
    /// Apart from the statements inside it.
    fn is_needed(&self, stmt: &Stmt) -> bool {
        let stored = stmt.written().map(|element| self.memory.holder(self.b, element));
        let mut changed = stmt.assigned().into_iter().map(Node::Local).chain(stored);
        (self.roots)(stmt) || changed.any(|node| self.needed.contains(&node))
    }

    /// Tells whether anything in the block is needed.
    fn mark(&mut self, block: &[Stmt]) -> bool {
        let mut is_any = false;
        for stmt in block.iter().rev() {
            let is_inner = stmt.blocks().into_iter().fold(false, |any, it| self.mark(it) | any);
            if is_inner || self.is_needed(stmt) {
                is_any = true;
                let leave =
                    stmt.blocks().first().and_then(|it| it.last()).filter(|it| is_leave(it));
                let operands = [stmt].into_iter().chain(leave).flat_map(Stmt::operands);
                self.needed.extend(self.b.locals_in(&Vec::from_iter(operands)).map(Node::Local));
                let loaded = stmt.element().filter(|_| !stmt.assigned().is_empty());
                self.needed.extend(loaded.map(|element| self.memory.holder(self.b, element)));
            }
        }
        is_any
    }

    fn sweep(&self, block: &mut Block) {
        block.retain_mut(|stmt| {
            if is_leave(stmt) {
                return true;
            }
            stmt.blocks_mut().into_iter().for_each(|inner| self.sweep(inner));
            if let StmtKind::Nested(nested) = &mut stmt.kind {
                let changed = granum_passes::analysis::assigned_locals(&nested.body);
                nested.accumulators.retain(|sum| {
                    let is_used =
                        |it: &_| changed.contains(it) || self.needed.contains(&Node::Local(*it));
                    sum.locals().iter().any(is_used)
                });
            }
            self.is_needed(stmt) || stmt.blocks().into_iter().flatten().any(|it| !is_leave(it))
        });
    }
}

/// Whether this is the statement that ends a `Loop` in normal form.
fn is_leave(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::If { then, .. } if then.last().is_some_and(Stmt::is_exit))
}

/// Puts each value that is read once in the place of that read. The C compiler fuses a product and a
/// sum only within one expression, and the loop passes look for updates of the form `s = s + x`.
pub fn join_expressions(kernel: &mut Kernel, body: &mut Block) {
    let (definitions, mut reads) =
        (Definitions::of(&kernel.exprs, body, &[]), vec![0; kernel.locals.len()]);
    for stmt in statements(body) {
        kernel.exprs.locals_in(&stmt.operands()).for_each(|local| reads[local.index()] += 1);
    }
    let is_single = |local: LocalId| definitions.is_stable(local) && reads[local.index()] == 1;
    join_in(kernel, body, &is_single);
}

fn join_in(kernel: &mut Kernel, block: &mut Block, is_single: &dyn Fn(LocalId) -> bool) {
    let mut rest = std::collections::VecDeque::from(std::mem::take(block));
    while let Some(mut stmt) = rest.pop_front() {
        stmt.blocks_mut().into_iter().for_each(|inner| join_in(kernel, inner, is_single));
        let exprs = &mut kernel.exprs;
        let single = stmt.as_assignment().filter(|&(local, value)| {
            is_single(local) && exprs.ty(value) != Scalar::U64 && exprs.size(value) <= 24
        });
        let user = single.and_then(|(local, value)| {
            let uses = |it: &Stmt| it.operands().iter().any(|&operand| exprs.reads(operand, local));
            let changes = |it: &Stmt| it.assigned().iter().any(|&own| exprs.reads(value, own));
            let position =
                rest.iter().take(REACH).position(|it| uses(it) || it.contains(changes))?;
            let user = &rest[position];
            (uses(user)
                && user
                    .element()
                    .is_none_or(|it| !exprs.locals_in(&it.indices).any(|it| it == local)))
            .then_some(position)
        });
        let Some(((local, value), position)) = single.zip(user) else {
            block.push(stmt);
            continue;
        };
        for operand in rest[position].operands_mut() {
            *operand = exprs.substitute(*operand, &|it| (it == local).then_some(value));
        }
    }
}
