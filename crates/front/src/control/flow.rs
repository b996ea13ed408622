//! Branches, jumps and repetition, apart from the syntax that asks for them.
//!
//! Each path is translated from the same state, which is then rewound. Where paths meet, the
//! cells get values general enough for all of them, and each path ends with the moves into those.
//! A loop's body is translated again until the state at its head stops changing.

use granum_ir::{Block, Exit, ExitId, ExprId, Scalar, Stmt, StmtKind, contains};
use rustc_hash::FxHashMap;

use super::join::Join;
use crate::data::aliases::Thing;
use crate::fault::{Code, Outcome};
use crate::state::paths::{Flow, Role};
use crate::state::variables::{CellId, Changes, Home, Mark, Slot};
use crate::translator::Translator;
use crate::value::{Num, Value};

/// Types only widen, so few passes are needed unless a value grows with each trip.
const MAX_LOOP_PASSES: usize = 200;

/// One side of a branch.
struct Side {
    block: Block,
    changes: Changes,
    flow: Flow,
}

impl Translator<'_, '_> {
    fn explore(&mut self, translate: impl FnOnce(&mut Self)) -> Side {
        let mark = self.variables.mark();
        self.paths.open_branch();
        let (block, ()) = self.capture(translate);
        let flow = self.paths.close_branch();
        Side { block, changes: self.variables.rewind(mark), flow }
    }

    /// A stand-in for a condition that could not be translated.
    pub fn unknown_condition(&mut self) -> ExprId {
        let local = self.ir.kernel.add_local("unknown", Scalar::Bool);
        self.ir.kernel.read(local)
    }

    /// Translates `side(true)` where the condition holds and `side(false)` elsewhere.
    pub fn branch(
        &mut self,
        condition: ExprId,
        side: &mut dyn FnMut(&mut Self, bool) -> Outcome<Value>,
    ) -> Outcome<Value> {
        if let Some(known) = self.ir.kernel.exprs.as_const(condition) {
            return side(self, known.is_true());
        }
        let result = self.variables.add("t");
        let [mut then, mut otherwise] = [true, false].map(|taken| {
            self.explore(|this| {
                let outcome = side(this, taken);
                if let Ok(value) = this.recover(outcome) {
                    this.variables.set(result, Slot::Assigned(value, this.ir.span));
                }
            })
        });
        if let (Some(a), Some(b)) = (then.pure(result), otherwise.pure(result)) {
            return Ok(self.select(condition, a, b).into());
        }
        if then.flow == Flow::Failed {
            self.fail_if(condition, then.block, otherwise);
        } else if otherwise.flow == Flow::Failed {
            let negated = self.ir.exprs().not(condition);
            self.fail_if(negated, otherwise.block, then);
        } else {
            let live = [&mut then, &mut otherwise].into_iter().filter(|s| s.flow == Flow::Live);
            let (blocks, paths): (Vec<_>, Vec<_>) =
                live.map(|side| (&mut side.block, &side.changes)).unzip();
            self.paths.resume(if paths.is_empty() { Flow::Left } else { Flow::Live });
            for (block, moves) in blocks.into_iter().zip(self.merge(&paths)) {
                block.extend(moves);
            }
            self.ir.emit(StmtKind::If { condition, then: then.block, otherwise: otherwise.block });
        }
        self.paths.reached()?;
        self.variables.kill(result);
        self.variables.get(result, || "this value".to_owned())
    }

    /// Emits a branch of which one side always fails. The other can then simply follow it.
    fn fail_if(&mut self, condition: ExprId, mut failing: Block, rest: Side) {
        match &mut failing[..] {
            [Stmt { kind: StmtKind::Check { holds, .. }, .. }] => {
                *holds = self.ir.exprs().not(condition);
                self.ir.append(failing);
            }
            _ => self.ir.emit(StmtKind::If { condition, then: failing, otherwise: Block::new() }),
        }
        self.ir.append(rest.block);
        rest.changes.into_iter().for_each(|(cell, slot)| self.variables.set(cell, slot));
        self.paths.resume(rest.flow);
    }

    /// Translates `body` where the condition holds.
    pub fn when(
        &mut self,
        condition: ExprId,
        body: &mut dyn FnMut(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        let mut side = |this: &mut Self, taken| match taken {
            true => body(this).map(|()| Value::None),
            false => Ok(Value::None),
        };
        self.branch(condition, &mut side).map(drop)
    }

    /// Jumps to the end of an open scope.
    pub fn leave(&mut self, target: usize) {
        let site = self.ir.kernel.exits.push(Exit);
        let carried = self.paths.jump(target, site, &self.variables, self.frames.is_captured());
        self.session.budget.charge(carried / 8);
        self.ir.emit(StmtKind::Exit(site));
    }

    /// Translates `body`, which may [`Self::leave`] the target that it is given.
    pub fn scope(&mut self, role: Role, body: impl FnOnce(&mut Self, usize)) {
        let (mark, start) = (self.variables.mark(), self.ir.position());
        let target = self.paths.open_scope(role, mark);
        let held = self.held.len();
        body(self, target);
        self.held.truncate(held);
        let jumps = self.paths.close_scope();
        if jumps.is_empty() {
            return;
        }
        let mut body = self.ir.split_off(start);
        let at_end = self.variables.rewind(mark);
        let end_flow = self.paths.resume(Flow::Live);
        let paths: Vec<_> = (jumps.iter().map(|(_, changes)| changes))
            .chain((end_flow == Flow::Live).then_some(&at_end))
            .collect();
        let mut moves = self.merge(&paths).into_iter();
        let mut sites = jumps.iter().map(|(site, _)| *site).zip(moves.by_ref()).collect();
        body.extend(moves.flatten());
        if end_flow == Flow::Failed {
            body.extend(self.capture(|this| this.fill_new_homes(mark)).0);
        }
        let exit = self.ir.kernel.exits.push(Exit);
        complete_jumps(&mut body, &mut sites, exit);
        drop_final_jumps(&mut body, exit);
        let jumps_to = |exit, block: &[Stmt]| contains(block, &|stmt| is_jump(stmt, exit));
        if !jumps_to(exit, &body) {
            self.ir.append(body);
        } else if let Some((last, before)) = body.split_last_mut()
            && let StmtKind::For { exit: own, body: inner, .. }
            | StmtKind::Loop { exit: own, body: inner } = &mut last.kind
            && !jumps_to(exit, before)
            && !jumps_to(*own, inner)
        {
            *own = exit;
            self.ir.append(body);
        } else {
            self.ir.emit(StmtKind::Scope { exit, body });
        }
    }

    /// Zeroes the locals that cells have come to use since `mark`, for a path that has failed.
    fn fill_new_homes(&mut self, mark: Mark) {
        for (cell, before) in self.variables.history(mark).to_owned() {
            let leaves = |slot: &Slot| slot.value().map(Value::leaves).unwrap_or_default();
            let old = leaves(&before);
            for leaf in leaves(&self.variables[cell].slot) {
                if let Some(local) = self.ir.as_local(leaf).filter(|_| !old.contains(&leaf)) {
                    let value = self.ir.constant(self.ir.ty(leaf), 0);
                    self.ir.emit(StmtKind::Assign { local, value });
                }
            }
        }
    }

    /// Moves the constants in variables that a loop assigns into locals, which saves the loop a pass.
    pub fn loosen(&mut self, cells: &[CellId]) {
        for &cell in cells {
            match self.variables[cell].slot {
                Slot::Unassigned if self.variables[cell].is_assigned.is_none() => {
                    self.variables.set(cell, Slot::Doubtful);
                }
                Slot::Assigned(Value::Num(Num { expr: value, weak, .. }), span)
                    if self.ir.is_fixed(value) =>
                {
                    let local = self.home_local(Home::of(cell), self.ir.ty(value));
                    self.ir.emit(StmtKind::Assign { local, value });
                    let held = Num::new(self.ir.kernel.read(local), weak);
                    self.variables.set(cell, Slot::Assigned(held.into(), span));
                }
                _ => {}
            }
        }
    }

    /// Translates a block that runs any number of times, and emits what must precede it.
    pub fn repeat(&mut self, body: &mut dyn FnMut(&mut Self)) -> Outcome<Block> {
        let entry_mark = self.variables.mark();
        let (jumps, diagnostics) = (self.paths.jump_counts(), self.diagnostics.count());
        let mut join = Join::default();
        let (arrays, objects) = (self.ir.kernel.arrays.len(), self.objects.len());
        let is_old = |thing| match thing {
            Thing::Array(array) => array.index() < arrays,
            Thing::Object(object) => object.index() < objects,
        };
        for _ in 0..MAX_LOOP_PASSES {
            let older_cells = self.variables.mark().cells();
            let hazards = self.aliases.count_hazards(is_old);
            let mut pass = self.explore(|this| body(this));
            self.aliases.refresh(&join.copies);
            if pass.flow != Flow::Live {
                pass.changes.clear();
            }
            let is_settled =
                pass.flow != Flow::Live || self.aliases.count_hazards(is_old) == hazards;
            if !self.widen_head(&mut join, &pass.changes, older_cells) && is_settled {
                let mut entry = Changes::new();
                entry.extend(self.variables.history(entry_mark).iter().rev().cloned());
                let before = self.moves_to_head(&join, &entry);
                self.ir.append(before);
                pass.block.extend(self.moves_to_head(&join, &pass.changes));
                return Ok(pass.block);
            }
            self.paths.forget_jumps(&jumps);
            self.variables.undo_declarations(entry_mark);
            // A later trip may have assigned what this pass found unassigned.
            self.diagnostics.withdraw_after(diagnostics, Code::Unassigned);
        }
        Err(Code::TooLarge
            .says("the types of this loop's variables keep changing")
            .help("give the variables their final types before the loop"))
    }
}

impl Side {
    /// The number that this side gives, if it does nothing else.
    fn pure(&self, result: CellId) -> Option<Num> {
        match self.changes.get(&result)?.value()? {
            Value::Num(num) if self.block.is_empty() && self.changes.len() == 1 => Some(*num),
            _ => None,
        }
    }
}

fn is_jump(stmt: &Stmt, to: ExitId) -> bool {
    matches!(stmt.kind, StmtKind::Exit(exit) if exit == to)
}

/// Puts each jump's moves before it, and points it at `exit`.
fn complete_jumps(block: &mut Block, sites: &mut FxHashMap<ExitId, Block>, exit: ExitId) {
    for mut stmt in std::mem::take(block) {
        if let StmtKind::Exit(site) = &mut stmt.kind
            && let Some(moves) = sites.remove(site)
        {
            block.extend(moves);
            *site = exit;
        }
        stmt.blocks_mut().into_iter().for_each(|inner| complete_jumps(inner, sites, exit));
        block.push(stmt);
    }
}

/// Removes the jumps to `exit` after which nothing would have run.
fn drop_final_jumps(block: &mut Block, exit: ExitId) {
    block.pop_if(|last| is_jump(last, exit));
    if let Some(Stmt { kind: StmtKind::If { then, otherwise, .. }, .. }) = block.last_mut() {
        drop_final_jumps(then, exit);
        drop_final_jumps(otherwise, exit);
    }
}
