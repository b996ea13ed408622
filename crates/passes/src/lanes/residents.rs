//! Keeps an element in a local while a loop uses it, as `force[i, 0] += ...` does in each trip.
//!
//! A driver cannot do that under a mask, nor if the loop might never reach the element. Here the
//! bet is that it is inside its array anyway. It is stored afterwards only if the loop changed it.

use granum_ir::{
    BinaryOp, Block, Element, Expr, ExprId, Exprs, Kernel, LocalId, MessageId, Scalar, Stmt,
    StmtKind, Storage,
};
use rustc_hash::FxHashSet;

use crate::{Affine, Definitions, outer_exits, written_arrays};

/// Each takes a register, and a test in each group.
const MOST_RESIDENTS: usize = 12;

/// `overlapping` says that a written array may share memory with another.
pub(super) fn keep_residents(
    kernel: &mut Kernel,
    body: &mut Block,
    carried: &[LocalId],
    counter: LocalId,
    overlapping: bool,
    retry: MessageId,
) {
    let definitions = Definitions::of(body, carried);
    let mut bets = Block::new();
    for mut stmt in std::mem::take(body) {
        let (alone, span) = (std::slice::from_ref(&stmt), stmt.span);
        let written = written_arrays(alone);
        let ends_normally =
            outer_exits(alone).is_empty() && !granum_ir::contains(alone, &Stmt::can_fail);
        let is_free = stmt.is_loop() && ends_normally && (written.is_empty() || !overlapping);
        let elements =
            if is_free { residents(kernel, &definitions, &stmt, counter) } else { Vec::new() };
        let (at, mut after) = (|kind| Stmt { kind, span }, Block::new());
        for element in elements {
            let bet = |holds| at(StmtKind::Check { holds, failure: retry, values: Vec::new() });
            bets.extend(bounds(&mut kernel.exprs, &element).into_iter().map(bet));
            let array = kernel.arrays[element.array].clone();
            let held = kernel.add_local(&array.name, array.element);
            let changed = kernel.add_local("changed", Scalar::Bool);
            let (value, condition, no) =
                (kernel.read(held), kernel.read(changed), kernel.exprs.bool(false));
            let resident = Resident { element: &element, held, changed, definitions: &definitions };
            stmt.blocks_mut().into_iter().for_each(|inner| resident.redirect(kernel, inner));
            body.push(at(StmtKind::Load { local: held, element: element.clone() }));
            body.push(at(StmtKind::Assign { local: changed, value: no }));
            if written.contains(&element.array) {
                let then = vec![at(StmtKind::Store { element, value })];
                after.push(at(StmtKind::If { condition, then, otherwise: Block::new() }));
            }
        }
        body.push(stmt);
        body.append(&mut after);
    }
    body.splice(..0, bets);
}

/// The conditions under which an element is inside its array.
fn bounds(exprs: &mut Exprs, element: &Element) -> Vec<ExprId> {
    let of_axis = |(axis, &index)| {
        let (zero, extent) =
            (exprs.int(0), exprs.intern(Expr::Extent(element.array, axis), Scalar::I64));
        [exprs.binary(BinaryOp::Le, zero, index), exprs.binary(BinaryOp::Lt, index, extent)]
    };
    element.indices.iter().enumerate().flat_map(of_axis).collect()
}

fn expanded(kernel: &mut Kernel, definitions: &Definitions, element: &Element) -> Element {
    let indices =
        element.indices.iter().map(|&index| definitions.expand_exactly(&mut kernel.exprs, index));
    Element { array: element.array, indices: indices.collect() }
}

/// The elements that differ between lanes but not between trips, and have no other name in the loop.
fn residents(
    kernel: &mut Kernel,
    definitions: &Definitions,
    stmt: &Stmt,
    counter: LocalId,
) -> Vec<Element> {
    let (alone, mut accesses, mut shared) =
        (std::slice::from_ref(stmt), Vec::new(), FxHashSet::default());
    granum_ir::walk(alone, &mut |stmt| {
        let Some(element) = stmt.element().map(|element| expanded(kernel, definitions, element))
        else {
            return;
        };
        shared.extend(matches!(stmt.kind, StmtKind::Atomic { .. }).then_some(element.array));
        if !accesses.contains(&element) {
            accesses.push(element);
        }
    });
    let (exprs, written) = (&kernel.exprs, written_arrays(alone));
    let are_apart = |(&a, &b): (&ExprId, &ExprId)| {
        let (a, b) = (Affine::of(exprs, a), Affine::of(exprs, b));
        a.terms == b.terms && a.constant != b.constant
    };
    let is_resident = |element: &&Element| {
        let is_distinct = |other: &Element| {
            other.array != element.array
                || other == *element
                || other.indices.iter().zip(&element.indices).any(are_apart)
        };
        matches!(kernel.arrays[element.array].storage, Storage::Input(_))
            && !shared.contains(&element.array)
            && element.indices.iter().all(|&index| {
                definitions.is_outer(exprs, index)
                    && Affine::of(exprs, index).slope(exprs, counter).is_some()
            })
            && element.indices.iter().any(|&index| exprs.reads(index, counter))
            && (!written.contains(&element.array) || accesses.iter().all(is_distinct))
    };
    accesses.iter().filter(is_resident).take(MOST_RESIDENTS).cloned().collect()
}

struct Resident<'a> {
    element: &'a Element,
    held: LocalId,
    changed: LocalId,
    definitions: &'a Definitions,
}

impl Resident<'_> {
    fn redirect(&self, kernel: &mut Kernel, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().into_iter().for_each(|inner| self.redirect(kernel, inner));
            let is_own = stmt.element().is_some_and(|element| {
                expanded(kernel, self.definitions, element) == *self.element
            });
            match stmt.kind {
                StmtKind::Load { local, .. } if is_own => {
                    stmt.kind = StmtKind::Assign { local, value: kernel.read(self.held) }
                }
                StmtKind::Store { value, .. } if is_own => {
                    let kind =
                        StmtKind::Assign { local: self.changed, value: kernel.exprs.bool(true) };
                    block.push(Stmt { kind, span: stmt.span });
                    stmt.kind = StmtKind::Assign { local: self.held, value };
                }
                _ => {}
            }
            block.push(stmt);
        }
    }
}
