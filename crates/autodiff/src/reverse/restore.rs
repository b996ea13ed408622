//! Gives the reverse sweep of a block in a loop the values that it reads.
//!
//! Arithmetic, and loads from memory that is never overwritten, can be done again. What a variable
//! held, and any other load, must come from the tape. Where those are many and the reverse sweep
//! reads only a few floats that were computed from them, those floats are saved instead.

use granum_ir::{Block, LocalId, Stmt, StmtKind};

use super::{Reverse, Sweeps};
use crate::build::{Locals, as_allocation};

/// How one run of a block gets its values back.
#[derive(Default)]
pub struct Frame {
    pub saved: Vec<LocalId>,
    /// Statements of the forward sweep.
    recomputed: Block,
}

impl Reverse<'_> {
    pub(super) fn frame(&self, sweeps: &Sweeps) -> Frame {
        let definitions = sweeps.forward.iter().filter(|stmt| stmt.blocks().is_empty());
        let definitions = definitions.filter_map(|stmt| Some((*stmt.assigned().first()?, stmt)));
        let definitions: Vec<_> =
            definitions.filter(|it| !self.b.variables.contains(&it.0)).collect();
        let (mut lost, mut from_lost) = (Locals::default(), Locals::default());
        for &(local, stmt) in &definitions {
            lost.extend((!self.can_recompute(local, stmt)).then_some(local));
            let is_tainted = |it| self.b.local_type(it).is_float() && from_lost.contains(&it);
            if lost.contains(&local) || self.b.locals_in(&stmt.operands()).any(is_tainted) {
                from_lost.insert(local);
            }
        }
        let needed = self.b.reads_of(&sweeps.reverse);
        let [sources, results] = [&lost, &from_lost].map(|saved| {
            let (mut frame, mut needed) = (Frame::default(), needed.clone());
            for &(local, stmt) in definitions.iter().rev() {
                if needed.contains(&local) && saved.contains(&local) {
                    frame.saved.push(local);
                } else if needed.contains(&local) {
                    needed.extend(self.b.locals_in(&stmt.operands()));
                    frame.recomputed.push(stmt.clone());
                }
            }
            frame.recomputed.reverse();
            frame
        });
        if results.saved.len() <= sources.saved.len() { results } else { sources }
    }

    fn can_recompute(&self, local: LocalId, stmt: &Stmt) -> bool {
        let is_possible = match stmt.kind {
            StmtKind::Assign { value, .. } => {
                !self.b.reads_any(value, |it| self.b.variables.contains(&it))
            }
            StmtKind::Index { .. } => true,
            StmtKind::Load { .. } if self.shadows.primals.contains_key(&local) => false,
            StmtKind::Load { .. } => match &self.iteration {
                Some(iteration) => iteration.reloadable.contains(&local),
                None => !self.facts.aliases.is_overwritten(local),
            },
            // A shadow is all zeros until the reverse sweep of its block, if no other block has it.
            _ => {
                as_allocation(stmt).is_some()
                    && self.shadows.primals.contains_key(&local)
                    && !self.escaping.contains(&local)
            }
        };
        is_possible && !self.pinned.contains(&local)
    }

    /// A reverse sweep that starts with `loads`, which assign the saved values.
    pub(super) fn restored(&mut self, frame: Frame, mut loads: Block, reverse: Block) -> Block {
        let mut own = frame.saved;
        own.extend(frame.recomputed.iter().flat_map(Stmt::assigned));
        loads.extend(frame.recomputed.into_iter().chain(reverse));
        self.b.rename(&mut loads, &own);
        loads
    }

    /// Sweeps that push a frame, and pop it.
    pub(super) fn with_pushes(
        &mut self,
        Sweeps { mut forward, reverse }: Sweeps,
        frame: Frame,
    ) -> Sweeps {
        let mut loads = Block::new();
        self.tape.save(self.b, &frame.saved, &mut forward);
        self.tape.restore(self.b, &frame.saved, &mut loads);
        Sweeps { forward, reverse: self.restored(frame, loads, reverse) }
    }
}
