//! Loop-invariant code motion: takes out of a loop's body what is the same in each trip.

use granum_ir::{Block, Expr, ExprId, Kernel, LocalId, Stmt, StmtKind};
use rustc_hash::FxHashSet;

use super::version::Bailouts;
use crate::analysis::{Definitions, outer_exits, written_arrays};
use crate::edit;

/// Moves the loads and checks that find where a loop stores, if it stores there in every trip. The
/// element can then be promoted.
///
/// ```text
/// for k in range(n):                r = 0
///     r = index(at[i])        =>    if n > 0: r = index(at[i])
///     c[r, j] += x[k]               for k in range(n): c[r, j] += x[k]
/// ```
pub fn hoist_subscripts(kernel: &mut Kernel, body: &mut Block) {
    if !kernel.layout.is_disjoint {
        return;
    }
    let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    edit::replace_each(body, &mut |mut stmt, out| {
        if let StmtKind::For { counter, start, stop, body, .. } = &mut stmt.kind {
            let needed = invariant_subscripts(kernel, body, *counter, &definitions);
            let is_needed =
                |it: &mut Stmt| it.assigned().iter().any(|local| needed.contains(local));
            let hoisted: Block = body.extract_if(.., is_needed).collect();
            out.extend(hoisted.iter().map(|it| kernel.clear(it.assigned()[0], stmt.span)));
            let runs = kernel.exprs.lt(*start, *stop);
            out.extend((!hoisted.is_empty()).then(|| StmtKind::when(runs, hoisted).at(stmt.span)));
        }
        out.push(stmt);
    });
}

/// The locals that lead to the subscripts of a store, if they can be computed first.
fn invariant_subscripts(
    kernel: &Kernel,
    body: &[Stmt],
    counter: LocalId,
    definitions: &Definitions,
) -> FxHashSet<LocalId> {
    let (exprs, written, inside) =
        (&kernel.exprs, written_arrays(body), Definitions::of(&kernel.exprs, body, &[counter]));
    let is_fixed = |known: &FxHashSet<_>, ids: &[ExprId]| {
        exprs.locals_in(ids).all(|local| !inside.is_assigned(local) || known.contains(&local))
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
            && is_fixed(&known, &stmt.operands())
        {
            known.extend(stmt.assigned());
            movable.push(stmt);
        } else if stmt.contains(may_stop) || !outer_exits(stmt.alone()).is_empty() {
            break;
        }
    }
    let stores = granum_ir::statements(body).filter(|it| !it.is_atomic()).filter_map(Stmt::written);
    let fixed = stores.filter(|element| is_fixed(&known, &element.indices));
    let mut needed: FxHashSet<_> = fixed.flat_map(|it| exprs.locals_in(&it.indices)).collect();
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
    let definitions = Definitions::of(&kernel.exprs, body, carried);
    let (known, hoisted) = Default::default();
    let mut pass = Hoist { kernel, definitions, moving, bailouts, known, hoisted };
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
        let varies = |part| match exprs[part] {
            Expr::Local(read) if !self.known.contains(&read) => {
                definitions.is_assigned(read) || self.moving.contains(&read)
            }
            Expr::Call(..) => !is_certain,
            _ => false,
        };
        (is_test || matches!(stmt.kind, StmtKind::Assign { .. }))
            && stmt.assigned().iter().all(|&local| definitions.is_stable(local))
            && !exprs.parts(&stmt.operands()).any(varies)
    }
}
