//! Unroll-and-jam: runs several iterations side by side, inside one copy of their common loops.
//!
//! A load that they share then happens once, as in a matrix product or a convolution. The result is
//! often called a register tile.
//!
//! ```text
//! s = 0                            s0 = 0; s1 = 0
//! for k in range(n):               for k in range(n):
//!     s += a[i, k] * x[k]    =>        s0 += a[i, k] * x[k]; s1 += a[i + 1, k] * x[k]
//! y[i] = s                         y[i] = s0; y[i + 1] = s1
//! ```
//!
//! Each statement runs for all iterations before the next runs for any. So if the checks come
//! before every effect in the body, they do in the result too.

use granum_ir::{Block, ExprId, Kernel, LocalId, Stmt, StmtKind, Storage};

use crate::analysis::{Definitions, Place, assigned_locals, is_left, written_arrays};
use crate::edit;

/// One of the iterations that run side by side.
pub struct Iteration {
    /// Its own value of each index that differs among them.
    pub indices: Vec<(LocalId, ExprId)>,
    /// Whether it is within the range. One that is not must have the indices of one that is, and
    /// then computes the same but stores nothing.
    pub exists: ExprId,
}

/// A body that may be jammed.
pub struct Jam {
    /// Those of the loops that make the same trips in all the iterations.
    counters: Vec<LocalId>,
    /// The locals that all the iterations share, such as the accumulators.
    pub shared: Vec<LocalId>,
    /// Whether an iteration that does not exist must not read what others write either.
    pub guards_loads: bool,
}

impl Jam {
    /// For iterations that differ in the indices `moving`.
    pub fn of(kernel: &mut Kernel, body: &[Stmt], moving: &[LocalId]) -> Result<Self, String> {
        for stmt in granum_ir::flatten(body) {
            match stmt.element().map(|element| &kernel.arrays[element.array].storage) {
                Some(Storage::Private { .. } | Storage::Scratch { .. }) => {
                    return Err("each iteration has arrays of its own".to_owned());
                }
                _ if stmt.is_print() => return Err("it prints".to_owned()),
                _ => {}
            }
        }
        let shared = kernel.accumulator_locals();
        let definitions = Definitions::of(&kernel.exprs, body, &shared);
        let mut jam = Self { counters: Vec::new(), shared, guards_loads: false };
        jam.find_common_loops(kernel, &definitions, body, moving)?;
        Ok(jam)
    }

    fn find_common_loops(
        &mut self,
        kernel: &mut Kernel,
        definitions: &Definitions,
        block: &[Stmt],
        moving: &[LocalId],
    ) -> Result<(), String> {
        let mut has_copied_total = false;
        for stmt in block {
            if let StmtKind::For { exit, counter, start, stop, step, ref body } = stmt.kind {
                let differs = |local| {
                    !self.counters.contains(&local)
                        && (definitions.is_assigned(local) || moving.contains(&local))
                };
                let bounds =
                    [start, stop, step].map(|it| definitions.expand_exactly(&mut kernel.exprs, it));
                let is_common =
                    !is_left(body, exit) && !kernel.exprs.locals_in(&bounds).any(differs);
                if is_common && has_copied_total {
                    return Err("it keeps a copy of an accumulator across a loop".to_owned());
                }
                if is_common {
                    self.counters.push(counter);
                    self.find_common_loops(kernel, definitions, body, moving)?;
                }
            }
            // The other iterations update the accumulator before this one leaves the loop.
            has_copied_total |= stmt.contains(|inner| {
                inner.mentions_any(&kernel.exprs, &self.shared)
                    && !inner.assigned().iter().any(|local| self.shared.contains(local))
            });
        }
        Ok(())
    }

    pub fn is_common(&self, stmt: &Stmt) -> bool {
        matches!(stmt.kind, StmtKind::For { counter, .. } if self.counters.contains(&counter))
    }

    /// Whether each trip of a common loop has a new load that is the same for neighbours along
    /// `index`.
    pub fn shares_load(&self, kernel: &mut Kernel, body: &[Stmt], index: LocalId) -> bool {
        let definitions = Definitions::of(&kernel.exprs, body, &self.shared);
        let loops = body.iter().filter(|stmt| self.is_common(stmt));
        let loads =
            loops.flat_map(|stmt| granum_ir::flatten(stmt.alone())).filter(|it| it.is_load());
        loads.filter_map(Stmt::element).any(|element| {
            let place = Place::of(kernel, &definitions, element);
            !place.moves_with(kernel, index)
                && self.counters.iter().any(|&counter| place.moves_with(kernel, counter))
        })
    }

    /// If an iteration may not exist, the body must have no atomic and no accumulator.
    pub fn apply(&self, kernel: &mut Kernel, body: &[Stmt], iterations: &[Iteration]) -> Block {
        let mut own = assigned_locals(body);
        own.retain(|local| !self.shared.contains(local) && !self.counters.contains(local));
        let mut guarded = written_arrays(body);
        guarded.retain(|&array| kernel.is_input(array));
        let copy = |iteration: &Iteration| {
            let mut copy = edit::with_fresh_exits(kernel, body);
            edit::rename(kernel, &mut copy, &own);
            edit::substitute(kernel, &mut copy, &iteration.indices);
            edit::replace_each(&mut copy, &mut |stmt, out| {
                let is_guarded = stmt.array().is_some_and(|array| guarded.contains(&array));
                out.push(if is_guarded {
                    self.guard(kernel, stmt, iteration.exists)
                } else {
                    stmt
                });
            });
            copy
        };
        let copies = iterations.iter().map(copy).collect();
        let merged = self.merge(kernel, copies);
        edit::validate_after("unroll and jam", kernel, &merged, &self.shared);
        merged
    }

    /// Keeps each statement in one piece, so that the copies still match statement by statement.
    fn guard(&self, kernel: &mut Kernel, stmt: Stmt, exists: ExprId) -> Stmt {
        if kernel.exprs.as_int(exists) == Some(1) || stmt.is_load() && !self.guards_loads {
            return stmt;
        }
        let (span, loaded) = (stmt.span, stmt.assigned().into_iter().filter(|_| stmt.is_load()));
        let otherwise = loaded.map(|local| kernel.clear(local, span)).collect();
        StmtKind::If { condition: exists, then: vec![stmt], otherwise }.at(span)
    }

    fn merge(&self, kernel: &Kernel, mut copies: Vec<Block>) -> Block {
        let (mut merged, totals) = (Block::new(), kernel.accumulator_locals());
        while let Some(first) = copies[0].first() {
            if self.is_common(first) {
                let mut loops: Block = copies.iter_mut().map(|copy| copy.remove(0)).collect();
                let bodies =
                    loops.iter_mut().flat_map(Stmt::blocks_mut).map(std::mem::take).collect();
                let mut shared = loops.swap_remove(0);
                *shared.blocks_mut()[0] = self.merge(kernel, bodies);
                merged.push(shared);
                continue;
            }
            // An update of an accumulator may take several statements, which must stay together.
            let length = match first.contains(|it| it.mentions_any(&kernel.exprs, &totals)) {
                true => copies[0].iter().take_while(|stmt| !self.is_common(stmt)).count(),
                false => 1,
            };
            copies.iter_mut().for_each(|copy| merged.extend(copy.drain(..length)));
        }
        merged
    }
}
