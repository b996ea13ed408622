//! Finds the loads, index checks and divisions of a body that need not wait for the iterations
//! before, and the earliest stage for each.
//!
//! None of them has an effect, so a batch may do them all and still turn to the plain body.

use std::collections::{BTreeMap, BTreeSet};

use granum_ir::{ArrayId, Block, Element, ExprId, Exprs, Kernel, LocalId, Scalar, Stmt, StmtKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Affine, Definitions, assigned_locals, is_long, outer_exits, written_arrays};
use crate::loops::version::{remainder, usual_value};
use crate::simplify::is_division_or_root;

/// A load may wait for one other, as in `x[columns[k]]`.
const MOST_DEPENDENT_LOADS: usize = 2;
/// With a steeper index, the ends of a run could be in range by wrapping around.
const STEEPEST: u64 = 1 << 20;

/// The iterations that make up a batch.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The counters that differ among them.
    pub counters: &'a [LocalId],
    /// The locals whose values come from outside one iteration and may change.
    pub carried: &'a [LocalId],
    pub relation: Relation,
}

/// How they are related.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// Neighbouring rows of the range.
    Rows,
    /// Other iterations of the range.
    Spaced,
    /// Iterations with no plain form to turn to, so that nothing may be checked early.
    Certain,
    /// Independent trips of a loop.
    Concurrent,
    /// Consecutive trips of a loop, which may read what the one before has stored.
    Serial,
}

/// An early load, check or piece of arithmetic.
pub(super) struct Step {
    pub local: LocalId,
    pub when: When,
    /// Whether its result must be kept. Otherwise that is just the index that was checked.
    pub is_kept: bool,
    /// Another step that loaded the same element so many rows before.
    pub source: Option<(usize, i64)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum When {
    /// All iterations have the same result.
    Once,
    /// The index grows steadily, so the first and the last iteration speak for all.
    AtEnds,
    /// All iterations start a stage before any starts the next.
    Stage(usize),
    /// Arithmetic that ends in a division or a root, after all loads.
    Last,
}

#[derive(Default)]
pub struct Timing {
    /// The steps, and the statements that they may need.
    block: Block,
    pub(super) steps: Vec<Step>,
    /// The locals that differ among the iterations.
    pub(super) moving: FxHashSet<LocalId>,
}

/// When a value is known.
#[derive(Clone, Copy, Default)]
struct Readiness {
    stage: usize,
    /// How many loads in turn it waits for.
    depth: usize,
    moves: bool,
}

const LATE: Readiness = Readiness { stage: 0, depth: MOST_DEPENDENT_LOADS + 1, moves: true };

struct Search<'a> {
    run: Run<'a>,
    definitions: Definitions,
    found: Timing,
    ready: FxHashMap<LocalId, Readiness>,
    /// Each local that is a multiple of the counter plus values that do not move.
    lines: FxHashMap<LocalId, Affine>,
    stored: FxHashSet<ArrayId>,
    /// The loads whose indices are all lines, with their steps.
    straight: Vec<(usize, ArrayId, Vec<Affine>)>,
    is_over: bool,
}

impl Timing {
    pub fn of(kernel: &mut Kernel, body: &[Stmt], run: Run) -> Self {
        let moving = Readiness { moves: true, ..Readiness::default() };
        let counters = run.counters.iter().map(|&local| (local, moving));
        let mut search = Search {
            run,
            definitions: Definitions::of(&kernel.exprs, body, run.carried),
            found: Self::default(),
            ready: counters.chain(run.carried.iter().map(|&local| (local, LATE))).collect(),
            lines: FxHashMap::default(),
            stored: written_arrays(if run.relation == Relation::Serial { body } else { &[] }),
            straight: Vec::new(),
            is_over: false,
        };
        if let [counter] = *run.counters {
            let line = Affine { terms: vec![(kernel.read(counter), 1)], constant: 0 };
            search.lines.insert(counter, line);
        }
        search.found.block = search.block(kernel, body, None);
        if run.relation == Relation::Rows {
            search.share_loads(&kernel.exprs);
        }
        let moving = search.ready.iter().filter(|(_, ready)| ready.moves).map(|(&local, _)| local);
        Self { moving: moving.collect(), ..search.found }
    }

    /// The bytes that each iteration's early loads fetch.
    pub fn loaded_bytes(&self, kernel: &Kernel) -> usize {
        let is_new_load =
            |it: &&Step| it.is_kept && matches!(it.when, When::Stage(_)) && it.source.is_none();
        self.steps.iter().filter(is_new_load).map(|step| kernel.locals[step.local].ty.bytes()).sum()
    }

    /// Whether an index that came from memory is checked early.
    pub fn checks_data(&self) -> bool {
        self.steps.iter().any(|step| !step.is_kept && step.when > When::Stage(0))
    }

    pub fn has_arithmetic(&self) -> bool {
        self.steps.iter().any(|step| step.when == When::Last)
    }

    pub fn is_early(&self, stmt: &Stmt) -> bool {
        self.position(stmt).is_some()
    }

    pub(super) fn stage_count(&self) -> usize {
        let count = |step: &Step| if let When::Stage(number) = step.when { number + 1 } else { 0 };
        self.steps.iter().map(count).max().unwrap_or(0)
    }

    /// Adds the divisions and roots that no other step needs, and all that leads to them.
    pub fn add_arithmetic(&mut self, kernel: &Kernel) {
        let (exprs, mut taken) = (&kernel.exprs, FxHashSet::default());
        let times: BTreeSet<_> = self.steps.iter().map(|step| step.when).collect();
        for when in times {
            taken.extend(assigned_locals(&self.needed(exprs, when)));
        }
        let is_free = |local: &LocalId| self.moving.contains(local) && !taken.contains(local);
        // The stage is compiled twice, which is too much for the code of a math function.
        let (mut costly, mut wanted) = (FxHashSet::default(), FxHashSet::default());
        for stmt in &self.block {
            let quotient = stmt.as_assignment().filter(|it| is_division_or_root(kernel, it.1));
            let inputs =
                quotient.map_or(stmt.operands().to_vec(), |it| exprs[it.1].operands().to_vec());
            let is_costly = exprs.locals_in(&inputs).any(|local| costly.contains(&local))
                || exprs.parts(&inputs).any(|part| is_long(exprs, part));
            if is_costly {
                costly.extend(stmt.assigned());
            } else {
                wanted.extend(quotient.map(|(local, _)| local).filter(is_free));
            }
        }
        let part = self.slice(exprs, &self.block, When::Last, &mut wanted);
        let locals: Vec<_> = part.iter().flat_map(Stmt::assigned).filter(is_free).collect();
        for local in locals {
            self.steps.push(Step { local, when: When::Last, is_kept: true, source: None });
        }
    }

    /// The statements that the steps at one time need, those steps included.
    pub(super) fn needed(&self, exprs: &Exprs, when: When) -> Block {
        let own = self.steps.iter().filter(|step| step.when == when);
        self.slice(exprs, &self.block, when, &mut own.map(|step| step.local).collect())
    }

    /// Which of the steps a statement is.
    pub(super) fn position(&self, stmt: &Stmt) -> Option<usize> {
        let local = *stmt.assigned().first()?;
        self.steps.iter().position(|step| step.local == local)
    }

    fn slice(
        &self,
        exprs: &Exprs,
        block: &[Stmt],
        when: When,
        wanted: &mut FxHashSet<LocalId>,
    ) -> Block {
        let mut part = Block::new();
        for mut stmt in block.iter().rev().cloned() {
            let mut is_needed = stmt.assigned().iter().any(|local| wanted.contains(local));
            for inner in stmt.blocks_mut() {
                *inner = self.slice(exprs, inner, when, wanted);
                is_needed |= !inner.is_empty();
            }
            if is_needed {
                let step = self.position(&stmt).map(|step| &self.steps[step]);
                if step.is_none_or(|step| step.when == when || !step.is_kept) {
                    stmt.mentions(exprs, &mut |local| _ = wanted.insert(local));
                }
                part.push(stmt);
            }
        }
        part.reverse();
        part
    }
}

impl Search<'_> {
    /// `guard` is for the conditions of the branches around the block.
    fn block(&mut self, kernel: &mut Kernel, block: &[Stmt], guard: Option<Readiness>) -> Block {
        let mut early = Block::new();
        for stmt in block {
            let alone = stmt.alone();
            let ready =
                self.readiness(&kernel.exprs, &stmt.operands()).and(guard.unwrap_or_default());
            let only_computes = matches!(stmt.kind, StmtKind::Assign { .. });
            let is_in_time =
                ready.depth < MOST_DEPENDENT_LOADS + usize::from(only_computes) && !self.is_over;
            if is_in_time && let StmtKind::If { condition, then, otherwise } = &stmt.kind {
                let guard = Some(Readiness { moves: true, ..ready });
                let [then, otherwise] = [then, otherwise].map(|arm| self.block(kernel, arm, guard));
                early.push(StmtKind::If { condition: *condition, then, otherwise }.at(stmt.span));
            } else if is_in_time && self.is_movable(kernel, stmt) {
                self.add(kernel, stmt, ready, guard.is_some());
                early.push(stmt.clone());
            } else {
                // The bounds proof may rely on a later statement not being reached.
                self.is_over |= !outer_exits(alone).is_empty()
                    || (stmt.contains(Stmt::can_fail)
                        && !matches!(stmt.kind, StmtKind::Index { .. }));
                self.ready.extend(assigned_locals(alone).into_iter().map(|local| (local, LATE)));
                self.stored.extend(written_arrays(alone));
            }
        }
        early
    }

    fn is_movable(&self, kernel: &Kernel, stmt: &Stmt) -> bool {
        let is_harmless = match &stmt.kind {
            StmtKind::Assign { .. } => true,
            StmtKind::Index { .. } => self.run.relation != Relation::Certain,
            StmtKind::Load { element, .. } => {
                kernel.is_input(element.array)
                    && !self.stored.contains(&element.array)
                    && (self.stored.is_empty() || kernel.layout.is_disjoint)
            }
            _ => false,
        };
        is_harmless && self.definitions.is_stable(stmt.assigned()[0])
    }

    fn add(&mut self, kernel: &mut Kernel, stmt: &Stmt, mut ready: Readiness, is_guarded: bool) {
        let local = stmt.assigned()[0];
        let exprs = &mut kernel.exprs;
        // The ends of a run speak for the rest only if the divisor stays the same.
        let is_remainder = self.run.relation != Relation::Certain
            && remainder(exprs, stmt)
                .is_some_and(|(_, divisor)| !self.readiness(exprs, &[divisor]).moves);
        let line = match &stmt.kind {
            // The ends are tested before any stage has run.
            _ if is_guarded || !ready.moves || ready.stage > 0 => None,
            StmtKind::Load { .. } => None,
            _ => {
                let value =
                    if is_remainder { usual_value(exprs, stmt) } else { stmt.operands()[0] };
                self.line(exprs, value).filter(|line| !is_remainder || self.seldom_wraps(line))
            }
        };
        let when = match stmt.kind {
            StmtKind::Assign { .. } if !is_remainder => None,
            _ if !ready.moves => Some(When::Once),
            _ if line.is_some() => Some(When::AtEnds),
            StmtKind::Assign { .. } => None,
            _ => Some(When::Stage(ready.stage)),
        };
        self.lines.extend(line.map(|line| (local, line)));
        if let Some(when) = when {
            if let When::Stage(_) = when {
                ready.stage += 1;
                ready.depth += usize::from(stmt.element().is_some());
                if let Some(element) = stmt.element().filter(|_| !is_guarded) {
                    self.note_straight(exprs, element);
                }
            }
            let is_kept = when == When::Once || stmt.element().is_some();
            self.found.steps.push(Step { local, when, is_kept, source: None });
        }
        self.ready.insert(local, ready);
    }

    /// Whether a dividend looks like a neighbour's index. On one axis, `i % n` seldom is.
    fn seldom_wraps(&self, line: &Affine) -> bool {
        matches!(line.terms[..], [(_, 1)])
            && (self.run.relation == Relation::Rows
                || (self.run.relation == Relation::Spaced && line.constant != 0))
    }

    fn readiness(&self, exprs: &Exprs, ids: &[ExprId]) -> Readiness {
        let known = exprs.locals_in(ids).filter_map(|local| self.ready.get(&local).copied());
        known.fold(Readiness::default(), Readiness::and)
    }

    fn line(&self, exprs: &Exprs, id: ExprId) -> Option<Affine> {
        let own = (exprs.ty(id) == Scalar::I64).then(|| Affine::of(exprs, id))?;
        let (mut terms, mut constant) = (BTreeMap::new(), own.constant);
        for (term, factor) in own.terms {
            let mut add = |term, times: i64| {
                let sum: &mut i64 = terms.entry(term).or_default();
                *sum = sum.wrapping_add(factor.wrapping_mul(times));
            };
            if let Some(line) = exprs.as_local(term).and_then(|local| self.lines.get(&local)) {
                line.terms.iter().for_each(|&(term, times)| add(term, times));
                constant = constant.wrapping_add(factor.wrapping_mul(line.constant));
            } else {
                (!self.readiness(exprs, &[term]).moves).then(|| add(term, 1))?;
            }
        }
        let is_gentle = terms.values().all(|factor| factor.unsigned_abs() < STEEPEST);
        is_gentle.then(|| Affine { terms: terms.into_iter().collect(), constant })
    }

    fn note_straight(&mut self, exprs: &Exprs, element: &Element) {
        let lines = element.indices.iter().map(|&index| self.line(exprs, index));
        if let Some(lines) = lines.collect() {
            self.straight.push((self.found.steps.len(), element.array, lines));
        }
    }

    /// In a stencil, most of a row's elements have been loaded for a row above it.
    fn share_loads(&mut self, exprs: &Exprs) {
        let slope = |line: &Affine| line.slope(exprs, self.run.counters[0]).unwrap_or(0);
        for (position, array, lines) in &self.straight {
            let steps = &mut self.found.steps;
            let others = self.straight.iter().filter(|other| other.1 == *array);
            let sources = others.filter_map(|(other, _, ahead)| {
                let mut pairs = lines.iter().zip(ahead);
                let gap = |own: &Affine, ahead: &Affine| ahead.constant.wrapping_sub(own.constant);
                let rows = pairs.clone().find_map(|(a, b)| gap(a, b).checked_div(slope(a)))?;
                let is_same = pairs
                    .all(|(a, b)| a.terms == b.terms && gap(a, b) == rows.wrapping_mul(slope(a)));
                (is_same && rows > 0).then_some((*other, rows))
            });
            steps[*position].source = sources.min_by_key(|source| source.1);
        }
    }
}

impl Readiness {
    fn and(self, other: Self) -> Self {
        let (stage, depth) = (self.stage.max(other.stage), self.depth.max(other.depth));
        Self { stage, depth, moves: self.moves | other.moves }
    }
}
