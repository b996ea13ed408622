//! Which locals have one value, and what that value is.

use granum_ir::{Block, Element, Expr, ExprId, Exprs, LocalId, Stmt, StmtKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::is_left;

/// The most nodes that [`Definitions::expand`] builds. Expansion can double with each local.
const EXPANSION_LIMIT: usize = 64;

#[derive(Clone, Copy, Debug)]
enum Definition {
    Value(ExprId),
    /// The position for this index: the index itself unless that is negative.
    Position(ExprId),
    /// One assignment, of a value that no expression gives.
    Opaque,
    Several,
}

/// The assignments of a block. A local is *stable* if the block does not assign it, or does so once
/// and before every read. So one that a trip of a loop leaves for the next is not.
#[derive(Clone, Debug)]
pub struct Definitions(FxHashMap<LocalId, Definition>);

impl Definitions {
    /// `carried` are locals that the block receives, and that are not to count as stable.
    pub fn of(exprs: &Exprs, block: &[Stmt], carried: &[LocalId]) -> Self {
        let mut all: FxHashMap<_, _> =
            carried.iter().map(|&local| (local, Definition::Several)).collect();
        granum_ir::walk(block, &mut |stmt| {
            let definition = match stmt.kind {
                StmtKind::Assign { value, .. } => Definition::Value(value),
                StmtKind::Index { index, .. } => Definition::Position(index),
                _ => Definition::Opaque,
            };
            for local in stmt.assigned() {
                let is_first = !all.contains_key(&local);
                all.insert(local, if is_first { definition } else { Definition::Several });
            }
            if let StmtKind::Nested(nested) = &stmt.kind {
                let locals = nested.accumulators.iter().flat_map(|acc| acc.locals());
                all.extend(locals.map(|local| (local, Definition::Several)));
            }
        });
        let mut all = Self(all);
        all.find_early_reads(exprs, block, &mut FxHashSet::default());
        all
    }

    /// Makes a local unstable if it may be read before it is assigned. `assigned` has those that are
    /// sure to be at the block's start. Gives those that each of its statements adds.
    fn find_early_reads(
        &mut self,
        exprs: &Exprs,
        block: &[Stmt],
        assigned: &mut FxHashSet<LocalId>,
    ) -> Vec<Vec<LocalId>> {
        let mut added = Vec::new();
        for stmt in block {
            for local in exprs.locals_in(&stmt.operands()).filter(|it| !assigned.contains(it)) {
                self.0.entry(local).and_modify(|it| *it = Definition::Several);
            }
            let mut own =
                Vec::from_iter(stmt.assigned().into_iter().filter(|&it| assigned.insert(it)));
            let inner =
                stmt.blocks().into_iter().map(|it| self.find_early_reads(exprs, it, assigned));
            let (inner, leaves) =
                (Vec::from_iter(inner), |it: &Block| it.last().is_some_and(Stmt::is_exit));
            let lasting = match &stmt.kind {
                StmtKind::If { then, .. } if leaves(then) => &inner[1][..],
                StmtKind::If { otherwise, .. } if leaves(otherwise) => &inner[0][..],
                StmtKind::Scope { exit, body } | StmtKind::Loop { exit, body } => {
                    &inner[0][..body.iter().take_while(|it| !is_left(it.alone(), *exit)).count()]
                }
                StmtKind::Single { .. } => &inner[0][..],
                _ => &[],
            };
            own.extend(lasting.iter().flatten().filter(|&&it| assigned.insert(it)));
            added.push(own);
        }
        added.iter().flatten().for_each(|local| _ = assigned.remove(local));
        added
    }

    pub fn is_assigned(&self, local: LocalId) -> bool {
        self.0.contains_key(&local)
    }

    pub fn is_stable(&self, local: LocalId) -> bool {
        !matches!(self.0.get(&local), Some(Definition::Several))
    }

    /// Whether an expression has the same value wherever it can be evaluated.
    pub fn is_stable_expr(&self, exprs: &Exprs, id: ExprId) -> bool {
        !exprs.reads_any(id, |local| !self.is_stable(local))
    }

    /// Whether an expression can be evaluated before the block.
    pub fn is_outer(&self, exprs: &Exprs, id: ExprId) -> bool {
        !exprs.reads_any(id, |local| self.is_assigned(local))
    }

    /// The expression that a local always equals.
    pub fn value(&self, exprs: &Exprs, local: LocalId) -> Option<ExprId> {
        match *self.0.get(&local)? {
            Definition::Value(value) if self.is_stable_expr(exprs, value) => Some(value),
            _ => None,
        }
    }

    /// As [`Self::value`], supposing that no index is negative.
    fn likely_value(&self, exprs: &Exprs, local: LocalId) -> Option<ExprId> {
        match *self.0.get(&local)? {
            Definition::Position(index) if self.is_stable_expr(exprs, index) => Some(index),
            _ => self.value(exprs, local),
        }
    }

    /// An expression with locals replaced by their values if no index is negative, up to a size.
    pub fn expand(&self, exprs: &mut Exprs, id: ExprId) -> ExprId {
        self.expand_with(exprs, id, &mut EXPANSION_LIMIT.clone(), Self::likely_value)
    }

    /// An expression with locals replaced by their [`Self::value`], up to a size.
    pub fn expand_exactly(&self, exprs: &mut Exprs, id: ExprId) -> ExprId {
        self.expand_with(exprs, id, &mut EXPANSION_LIMIT.clone(), Self::value)
    }

    /// The index behind a position, [expanded exactly](Self::expand_exactly). The two are equal
    /// unless the index is negative.
    pub fn expand_index(&self, exprs: &mut Exprs, position: ExprId) -> ExprId {
        let position = self.expand_exactly(exprs, position);
        let index = exprs.as_local(position).and_then(|local| self.likely_value(exprs, local));
        index.map_or(position, |index| self.expand_exactly(exprs, index))
    }

    /// An element whose indices are [expanded exactly](Self::expand_exactly).
    pub fn expand_element(&self, exprs: &mut Exprs, element: &Element) -> Element {
        let indices = element.indices.iter().map(|&index| self.expand_exactly(exprs, index));
        Element { array: element.array, indices: indices.collect() }
    }

    fn expand_with(
        &self,
        exprs: &mut Exprs,
        id: ExprId,
        budget: &mut usize,
        value: fn(&Self, &Exprs, LocalId) -> Option<ExprId>,
    ) -> ExprId {
        if *budget == 0 {
            return id;
        }
        *budget -= 1;
        if let Expr::Local(local) = exprs[id] {
            return value(self, exprs, local)
                .map_or(id, |inner| self.expand_with(exprs, inner, budget, value));
        }
        let operands = exprs[id].operands().into_iter();
        let operands: Vec<_> =
            operands.map(|it| self.expand_with(exprs, it, budget, value)).collect();
        exprs.rebuild(id, &operands)
    }
}
