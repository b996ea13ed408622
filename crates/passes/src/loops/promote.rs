//! Scalar promotion: keeps an element in a local while a loop uses it.
//!
//! A sum into an element is then the same loop as a sum into a local, and gets the same lanes,
//! tiles and reductions.
//!
//! ```text
//!                                 held = y[j] if n > 0 else 0
//! for i in range(n):              for i in range(n):
//!     y[j] += a[i, j]       =>        held += a[i, j]
//!                                 if n > 0: y[j] = held
//! ```
//!
//! If the loop might not reach the element, it is loaded only if it exists, and stored only if the
//! loop changed it. A loop that fails leaves it unstored, which is allowed: a failed launch's
//! output is unspecified.

use granum_ir::{BinaryOp, Block, Element, ExprId, Kernel, LocalId, Stmt, StmtKind};

use crate::analysis::{Affine, Definitions, outer_exits, written_arrays};
use crate::edit;

/// For one loop. Each takes a register.
const MOST_ELEMENTS: usize = 12;

/// Promotes the elements that loops store in. Returns whether anything changed.
pub fn promote_updates(kernel: &mut Kernel, body: &mut Block) -> bool {
    let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    Promote { kernel, definitions, read_along: None }.block(body)
}

/// Promotes the elements that loops only read, and that differ with `counter`. A driver would take
/// those out of a scalar loop, but cannot under a mask.
pub(super) fn promote_reads(
    kernel: &mut Kernel,
    body: &mut Block,
    carried: &[LocalId],
    counter: LocalId,
) {
    let definitions = Definitions::of(&kernel.exprs, body, carried);
    Promote { kernel, definitions, read_along: Some(counter) }.block(body);
}

struct Promote<'a> {
    kernel: &'a mut Kernel,
    definitions: Definitions,
    read_along: Option<LocalId>,
}

/// An element, and the locals that stand for it.
struct Promoted {
    element: Element,
    held: LocalId,
    /// Above zero once the loop has stored. As a maximum it keeps the trips independent.
    changed: Option<LocalId>,
}

impl Promote<'_> {
    fn block(&mut self, block: &mut Block) -> bool {
        let mut has_changed = false;
        for mut stmt in std::mem::take(block) {
            let mut after = Block::new();
            for element in self.candidates(&stmt) {
                after.extend(self.promote(element, block, &mut stmt));
                has_changed = true;
            }
            stmt.blocks_mut().into_iter().for_each(|inner| has_changed |= self.block(inner));
            block.push(stmt);
            block.append(&mut after);
        }
        has_changed
    }

    /// The element that a statement uses, in terms that are the same wherever it is used.
    fn element(&mut self, stmt: &Stmt) -> Option<Element> {
        Some(self.definitions.expand_element(&mut self.kernel.exprs, stmt.element()?))
    }

    /// The elements that are the same in each trip of a loop, and have no other name in it.
    fn candidates(&mut self, stmt: &Stmt) -> Vec<Element> {
        // Atomics and barriers may order the accesses with those of other threads.
        let synchronises = |stmt: &Stmt| stmt.is_atomic() || stmt.is_collective();
        let written =
            if stmt.is_loop() { written_arrays(stmt.alone()) } else { return Vec::new() };
        if !outer_exits(stmt.alone()).is_empty()
            || stmt.contains(synchronises)
            || !(written.is_empty() || self.kernel.layout.is_disjoint)
        {
            return Vec::new();
        }
        let (mut all, mut stored) = (Vec::new(), Vec::new());
        for inner in granum_ir::flatten(stmt.alone()) {
            let Some(element) = self.element(inner) else { continue };
            stored.extend(inner.written().map(|_| element.clone()));
            all.extend(Some(element).filter(|element| !all.contains(element)));
        }
        let (kernel, inside) =
            (&*self.kernel, Definitions::of(&self.kernel.exprs, stmt.alone(), &[]));
        let exprs = &kernel.exprs;
        let are_apart = |(&a, &b): (&ExprId, &ExprId)| Affine::always_differ(exprs, a, b);
        let is_candidate = |element: &&Element| {
            let is_distinct = |other: &Element| {
                other.array != element.array
                    || other == *element
                    || other.indices.iter().zip(&element.indices).any(are_apart)
            };
            let moves = |counter| exprs.locals_in(&element.indices).any(|local| local == counter);
            stored.contains(element) == self.read_along.is_none()
                && self.read_along.is_none_or(moves)
                && kernel.is_input(element.array)
                && element.indices.iter().all(|&index| inside.is_outer(exprs, index))
                && (!written.contains(&element.array) || all.iter().all(is_distinct))
        };
        all.iter().filter(is_candidate).take(MOST_ELEMENTS).cloned().collect()
    }

    /// Adds the load to `before`, and gives the store that must follow the loop.
    fn promote(&mut self, element: Element, before: &mut Block, stmt: &mut Stmt) -> Option<Stmt> {
        let (array, span) = (self.kernel.arrays[element.array].clone(), stmt.span);
        let held = self.kernel.add_local(&array.name, array.element);
        let inside = Definitions::of(&self.kernel.exprs, stmt.alone(), &[]);
        let mut stores = self.certainly_reaches(stmt.alone(), &element, &inside, true);
        if let Some((position, value)) = self.earlier_store(before, &element) {
            before[position].kind = StmtKind::Assign { local: held, value };
            stores = Some(self.kernel.exprs.bool(true));
        } else {
            let reaches = self.certainly_reaches(stmt.alone(), &element, &inside, false);
            let exists = reaches.unwrap_or_else(|| self.exists(&element));
            let load = StmtKind::Load { local: held, element: element.clone() }.at(span);
            before.extend([self.kernel.clear(held, span), load.only_if(exists)]);
        }

        let mut promoted = Promoted { element: element.clone(), held, changed: None };
        let store = self.read_along.is_none().then(|| {
            let (zero, kernel) = (self.kernel.exprs.int(0), &mut *self.kernel);
            // The loop may assign what its bounds were computed from, so the condition gets a
            // local.
            let mut condition = edit::name(kernel, "changed", stores.unwrap_or(zero), span, before);
            if stores.is_none() {
                promoted.changed = kernel.exprs.as_local(condition);
                condition = kernel.exprs.lt(zero, condition);
            }
            let how = format!("an element of `{}` stays in a register", array.name);
            kernel.applied(span, "promoted", how);
            StmtKind::Store { element, value: kernel.read(held) }.at(span).only_if(condition)
        });
        stmt.blocks_mut().into_iter().for_each(|inner| self.redirect(inner, &promoted));
        store
    }

    /// A condition, known before the loop, under which a block is sure to store in the element, and
    /// without which it is sure not to. Without `must_store`, the same for any use of the element,
    /// which must also come before anything could fail.
    fn certainly_reaches(
        &mut self,
        block: &[Stmt],
        element: &Element,
        inside: &Definitions,
        must_store: bool,
    ) -> Option<ExprId> {
        let uses = |this: &mut Self, stmt: &Stmt| {
            this.element(stmt).as_ref() == Some(element) && !(must_store && stmt.is_load())
        };
        let count = |this: &mut Self, block: &[Stmt]| {
            granum_ir::statements(block).filter(|stmt| uses(this, stmt)).count()
        };
        let all = count(self, block);
        for stmt in block {
            if uses(self, stmt) {
                return Some(self.kernel.exprs.bool(true));
            }
            // If a loop makes no trips, uses outside it would still happen.
            if let StmtKind::For { start, stop, ref body, .. } = stmt.kind
                && count(self, body) == all
            {
                let exprs = &mut self.kernel.exprs;
                let runs = exprs.lt(start, stop);
                let runs = self.definitions.expand_exactly(exprs, runs);
                if inside.is_outer(exprs, runs)
                    && let Some(reaches) = self.certainly_reaches(body, element, inside, must_store)
                {
                    return Some(self.kernel.exprs.all([runs, reaches]));
                }
            }
            let may_stop = |it: &Stmt| it.can_fail() || matches!(it.kind, StmtKind::Loop { .. });
            if !outer_exits(stmt.alone()).is_empty() || !must_store && stmt.contains(may_stop) {
                break;
            }
        }
        None
    }

    /// The condition that an element is inside its array.
    fn exists(&mut self, element: &Element) -> ExprId {
        let (exprs, mut tests) = (&mut self.kernel.exprs, Vec::new());
        for (axis, &index) in element.indices.iter().enumerate() {
            let (zero, extent) = (exprs.int(0), exprs.extent(element.array, axis));
            tests.extend([exprs.le(zero, index), exprs.lt(index, extent)]);
        }
        exprs.all(tests)
    }

    /// The position and value of the last store to the element in a block, if nothing after it
    /// could notice that it has not happened yet.
    fn earlier_store(&mut self, block: &[Stmt], element: &Element) -> Option<(usize, ExprId)> {
        let may_notice = |stmt: &Stmt| {
            stmt.array() == Some(element.array)
                || stmt.is_atomic()
                || stmt.is_collective()
                || stmt.is_exit()
        };
        let position = block.iter().rposition(|stmt| stmt.contains(may_notice))?;
        let StmtKind::Store { value, .. } = block[position].kind else { return None };
        let since = Definitions::of(&self.kernel.exprs, &block[position..], &[]);
        let is_same = self.element(&block[position]).as_ref() == Some(element)
            && element.indices.iter().all(|&index| since.is_outer(&self.kernel.exprs, index));
        (is_same && self.read_along.is_none()).then_some((position, value))
    }

    fn redirect(&mut self, block: &mut Block, promoted: &Promoted) {
        let (held, value) = (promoted.held, self.kernel.read(promoted.held));
        // The locals that equal `held`. Reading that instead makes `held += x` one statement.
        let mut equal = Vec::new();
        for mut stmt in std::mem::take(block) {
            let (is_own, span) =
                (self.element(&stmt).as_ref() == Some(&promoted.element), stmt.span);
            stmt.blocks_mut().into_iter().for_each(|inner| self.redirect(inner, promoted));
            if stmt.contains(|it| it.assigned().contains(&held)) {
                equal.clear();
            }
            edit::substitute(self.kernel, std::slice::from_mut(&mut stmt), &equal);
            match stmt.kind {
                StmtKind::Load { local, .. } if is_own => {
                    equal.extend(self.definitions.is_stable(local).then_some((local, value)));
                    stmt.kind = StmtKind::Assign { local, value };
                }
                StmtKind::Store { value, .. } if is_own => {
                    equal.clear();
                    stmt.kind = StmtKind::Assign { local: held, value };
                    if let Some(local) = promoted.changed {
                        let (before, one) = (self.kernel.read(local), self.kernel.exprs.int(1));
                        let value = self.kernel.exprs.binary(BinaryOp::Max, before, one);
                        block.push(Stmt::assign(local, value, span));
                    }
                }
                _ => {}
            }
            block.push(stmt);
        }
    }
}
