//! Loop-invariant code motion: takes out of a loop's body what is the same in each trip.

use granum_ir::{BinaryOp, Block, Expr, Kernel, LocalId, Stmt, StmtKind};
use rustc_hash::FxHashSet;

use super::version::Bailouts;
use crate::analysis::{Definitions, outer_exits, written_arrays};

/// Moves the loads and checks that find where a loop stores, if it stores there in every trip. The
/// element can then be promoted.
///
/// ```text
/// for k in range(n):                r = 0
///     r = index(at[i])        =>    if n > 0: r = index(at[i])
///     c[r, j] += x[k]               for k in range(n): c[r, j] += x[k]
/// ```
pub fn hoist_subscripts(kernel: &mut Kernel, body: &mut Block) {
    let definitions = Definitions::of(body, &kernel.accumulator_locals());
    if kernel.layout.is_disjoint {
        hoist_subscripts_in(kernel, body, &definitions);
    }
}

fn hoist_subscripts_in(kernel: &mut Kernel, block: &mut Block, definitions: &Definitions) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().into_iter().for_each(|it| hoist_subscripts_in(kernel, it, definitions));
        if let StmtKind::For { counter, start, stop, body, .. } = &mut stmt.kind {
            let needed = invariant_subscripts(kernel, body, *counter, definitions);
            let is_needed = |it: &Stmt| it.assigned().iter().any(|local| needed.contains(local));
            let hoisted: Block = body.extract_if(.., |it| is_needed(it)).collect();
            for local in hoisted.iter().flat_map(Stmt::assigned) {
                let value = kernel.exprs.zero(kernel.locals[local].ty);
                block.push(StmtKind::Assign { local, value }.at(stmt.span));
            }
            let runs = kernel.exprs.binary(BinaryOp::Lt, *start, *stop);
            block
                .extend((!hoisted.is_empty()).then(|| StmtKind::when(runs, hoisted).at(stmt.span)));
        }
        block.push(stmt);
    }
}

/// The locals that lead to the subscripts of a store, if they can be computed first.
fn invariant_subscripts(
    kernel: &Kernel,
    body: &[Stmt],
    counter: LocalId,
    definitions: &Definitions,
) -> FxHashSet<LocalId> {
    let (exprs, written, inside) =
        (&kernel.exprs, written_arrays(body), Definitions::of(body, &[counter]));
    let is_fixed = |known: &FxHashSet<_>, id| {
        let mut is_fixed = true;
        exprs.locals(id, &mut |it| is_fixed &= !inside.is_assigned(it) || known.contains(&it));
        is_fixed
    };
    // The first trip is sure to get past these, and no other error could come before theirs.
    let (mut movable, mut known) = (Vec::new(), FxHashSet::default());
    for stmt in body {
        let can_move = match &stmt.kind {
            StmtKind::Assign { .. } | StmtKind::Index { .. } => true,
            StmtKind::Load { element, .. } => {
                kernel.is_input(element.array) && !written.contains(&element.array)
            }
            _ => false,
        };
        let may_stop = |it: &Stmt| {
            it.can_fail() || it.is_loop() || it.is_atomic() || it.is_collective() || it.is_print()
        };
        if can_move
            && definitions.is_stable(stmt.assigned()[0])
            && stmt.operands().iter().all(|&it| is_fixed(&known, it))
        {
            known.extend(stmt.assigned());
            movable.push(stmt);
        } else if granum_ir::contains(stmt.alone(), &may_stop)
            || !outer_exits(stmt.alone()).is_empty()
        {
            break;
        }
    }
    let mut needed = FxHashSet::default();
    let stores =
        granum_ir::flatten(body).into_iter().filter(|it| !it.is_atomic()).filter_map(Stmt::written);
    for element in stores.filter(|it| it.indices.iter().all(|&index| is_fixed(&known, index))) {
        element
            .indices
            .iter()
            .for_each(|&index| exprs.locals(index, &mut |it| _ = needed.insert(it)));
    }
    // Plain arithmetic can stay, since promotion sees through it.
    let (mut is_opaque, mut keeps_order) = (false, false);
    for stmt in movable.into_iter().rev() {
        if needed.contains(&stmt.assigned()[0]) || keeps_order && stmt.can_fail() {
            stmt.mentions(exprs, &mut |local| _ = needed.insert(local));
            (is_opaque, keeps_order) = (is_opaque || stmt.is_load() || stmt.can_fail(), true);
        }
    }
    needed.retain(|local| is_opaque && known.contains(local));
    needed
}

/// Takes from a body the assignments that do not depend on `moving`, and with `bailouts` also the
/// tests that fail with one. A driver would leave an assignment that has a branch in it, as `%`
/// does.
pub(super) fn hoist_invariants(
    kernel: &Kernel,
    body: &mut Block,
    carried: &[LocalId],
    moving: &[LocalId],
    bailouts: Option<Bailouts>,
) -> Block {
    let definitions = Definitions::of(body, carried);
    let mut pass = Hoist {
        kernel,
        definitions,
        moving,
        bailouts,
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
    bailouts: Option<Bailouts>,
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

    /// What might not run at all moves only if it calls nothing and cannot bail out.
    fn is_invariant(&self, stmt: &Stmt, is_certain: bool) -> bool {
        let (exprs, definitions) = (&self.kernel.exprs, &self.definitions);
        let is_test = self.bailouts.zip(stmt.failure()).is_some_and(|(bailouts, failure)| {
            let is_check = matches!(stmt.kind, StmtKind::Check { .. });
            failure == bailouts.at_edge || failure == bailouts.in_body && is_check && is_certain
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
