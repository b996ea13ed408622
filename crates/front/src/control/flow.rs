//! Branches, jumps and repetition, apart from the syntax that asks for them.
//!
//! Each path is translated from the same state, which is then rewound. Where paths meet, the
//! cells get values general enough for all of them, and each path ends with the moves into those.
//! A loop's body is translated again until the state at its head stops changing.

use granum_ir::{Block, Exit, ExitId, ExprId, Scalar, Stmt, StmtKind, contains};
use rustc_hash::FxHashMap;

use super::join::Join;
use super::state::{CellId, Changes, Home, Slot};
use crate::data::aliases::Thing;
use crate::fault::{Code, Outcome, Stop};
use crate::translator::Translator;
use crate::value::{Num, Value};

/// Types only widen, so few passes are needed unless a value grows with each trip.
const MAX_LOOP_PASSES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Live,
    /// A failure has ended the iteration, though the IR's rules see control go on.
    Failed,
    /// An exit was taken.
    Left,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Break,
    Continue,
    /// With the cell for the result.
    Return(CellId),
    /// No statement of the user's jumps here.
    Hidden,
}

/// An open scope, and the jumps to its end so far. Each has an id of its own until the scope closes.
pub struct Target {
    pub role: Role,
    mark: usize,
    older_cells: usize,
    /// How many branches and loops were open at its start.
    conditions: usize,
    pub jumps: Vec<(ExitId, Changes)>,
}

/// One side of a branch.
struct Side {
    block: Block,
    changes: Changes,
    flow: Flow,
}

impl Translator<'_, '_> {
    fn explore(&mut self, translate: impl FnOnce(&mut Self)) -> Side {
        let mark = self.state.log.len();
        self.conditions += 1;
        let (block, ()) = self.capture(translate);
        self.conditions -= 1;
        let flow = std::mem::replace(&mut self.flow, Flow::Live);
        Side { block, changes: self.state.rewind(mark), flow }
    }

    /// Ends the path after a check that cannot hold.
    pub fn diverge(&mut self) -> Stop {
        self.flow = Flow::Failed;
        Stop::Diverged
    }

    /// Whether every iteration that has not failed gets here.
    pub fn is_always_reached(&self) -> bool {
        self.conditions == 0 && self.targets.iter().all(|target| target.jumps.is_empty())
    }

    /// Whether every path that has entered an open scope, and not failed, gets here.
    pub fn is_only_path(&self, target: usize) -> bool {
        self.conditions == self.targets[target].conditions
            && self.targets[target..].iter().all(|target| target.jumps.is_empty())
    }

    /// Fails if no path leads here.
    pub fn reached(&self) -> Outcome<()> {
        if self.flow == Flow::Live { Ok(()) } else { Err(Stop::Diverged) }
    }

    /// A stand-in for a condition that could not be translated.
    pub fn unknown_condition(&mut self) -> ExprId {
        let local = self.kernel.add_local("unknown", Scalar::Bool);
        self.kernel.read(local)
    }

    /// Translates `side(true)` where the condition holds and `side(false)` elsewhere.
    pub fn branch(
        &mut self,
        condition: ExprId,
        side: &mut dyn FnMut(&mut Self, bool) -> Outcome<Value>,
    ) -> Outcome<Value> {
        if let Some(known) = self.kernel.exprs.as_const(condition) {
            return side(self, known.is_true());
        }
        let result = self.state.add("t");
        let [mut then, mut otherwise] = [true, false].map(|taken| {
            self.explore(|this| {
                let outcome = side(this, taken);
                if let Ok(value) = this.recover(outcome) {
                    this.state.set(result, Slot::Assigned(value, this.span));
                }
            })
        });
        if let (Some(a), Some(b)) = (then.pure(result), otherwise.pure(result)) {
            return Ok(self.select(condition, a, b).into());
        }
        if then.flow == Flow::Failed {
            self.fail_if(condition, then.block, otherwise);
        } else if otherwise.flow == Flow::Failed {
            let negated = self.exprs().not(condition);
            self.fail_if(negated, otherwise.block, then);
        } else {
            let live = [&mut then, &mut otherwise].into_iter().filter(|s| s.flow == Flow::Live);
            let (blocks, paths): (Vec<_>, Vec<_>) =
                live.map(|side| (&mut side.block, &side.changes)).unzip();
            self.flow = if paths.is_empty() { Flow::Left } else { Flow::Live };
            for (block, moves) in blocks.into_iter().zip(self.merge(&paths)) {
                block.extend(moves);
            }
            self.emit(StmtKind::If { condition, then: then.block, otherwise: otherwise.block });
        }
        self.reached()?;
        self.state.cells[result].is_dead = true;
        self.get(result, || "this value".to_owned())
    }

    /// Emits a branch of which one side always fails. The other can then simply follow it.
    fn fail_if(&mut self, condition: ExprId, mut failing: Block, rest: Side) {
        match &mut failing[..] {
            [Stmt { kind: StmtKind::Check { holds, .. }, .. }] => {
                *holds = self.exprs().not(condition);
                self.block.extend(failing);
            }
            _ => self.emit(StmtKind::If { condition, then: failing, otherwise: Block::new() }),
        }
        self.block.extend(rest.block);
        rest.changes.into_iter().for_each(|(cell, slot)| self.state.set(cell, slot));
        self.flow = rest.flow;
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
        let site = self.kernel.exits.push(Exit);
        let Target { role, mark, older_cells, .. } = self.targets[target];
        // A function's own variables follow its result's cell, and end with the call.
        let ended = match role {
            Role::Return(result) if !self.frames[self.frame].is_captured => {
                result.index() + 1..older_cells
            }
            _ => 0..0,
        };
        let changes = self.state.changes_since(mark, ended);
        self.session.steps = self.session.steps.saturating_add(changes.len() / 8);
        self.targets[target].jumps.push((site, changes));
        self.emit(StmtKind::Exit(site));
        self.flow = Flow::Left;
    }

    /// Translates `body`, which may [`Self::leave`] the target that it is given.
    pub fn scope(&mut self, role: Role, body: impl FnOnce(&mut Self, usize)) {
        let (mark, start) = (self.state.log.len(), self.block.len());
        self.targets.push(Target {
            role,
            mark,
            older_cells: self.state.cells.len(),
            conditions: self.conditions,
            jumps: Vec::new(),
        });
        let held = self.state.held.len();
        body(self, self.targets.len() - 1);
        self.state.held.truncate(held);
        let jumps = self.targets.pop().map(|target| target.jumps).unwrap_or_default();
        if jumps.is_empty() {
            return;
        }
        let mut body = self.block.split_off(start);
        let at_end = self.state.rewind(mark);
        let end_flow = std::mem::replace(&mut self.flow, Flow::Live);
        let paths: Vec<_> = (jumps.iter().map(|(_, changes)| changes))
            .chain((end_flow == Flow::Live).then_some(&at_end))
            .collect();
        let mut moves = self.merge(&paths).into_iter();
        let mut sites = jumps.iter().map(|(site, _)| *site).zip(moves.by_ref()).collect();
        body.extend(moves.flatten());
        if end_flow == Flow::Failed {
            body.extend(self.capture(|this| this.fill_new_homes(mark)).0);
        }
        let exit = self.kernel.exits.push(Exit);
        complete_jumps(&mut body, &mut sites, exit);
        drop_final_jumps(&mut body, exit);
        let jumps_to = |exit, block: &[Stmt]| contains(block, &|stmt| is_jump(stmt, exit));
        if !jumps_to(exit, &body) {
            self.block.extend(body);
        } else if let Some((last, before)) = body.split_last_mut()
            && let StmtKind::For { exit: own, body: inner, .. }
            | StmtKind::Loop { exit: own, body: inner } = &mut last.kind
            && !jumps_to(exit, before)
            && !jumps_to(*own, inner)
        {
            *own = exit;
            self.block.extend(body);
        } else {
            self.emit(StmtKind::Scope { exit, body });
        }
    }

    /// Zeroes the locals that cells have come to use since `mark`, for a path that has failed.
    fn fill_new_homes(&mut self, mark: usize) {
        for (cell, before) in self.state.log.split_at(mark).1.to_owned() {
            let leaves = |slot: &Slot| slot.value().map(Value::leaves).unwrap_or_default();
            let old = leaves(&before);
            for leaf in leaves(&self.state.cells[cell].slot) {
                if let Some(local) =
                    self.kernel.exprs.as_local(leaf).filter(|_| !old.contains(&leaf))
                {
                    let value = self.constant(self.kernel.exprs.ty(leaf), 0);
                    self.emit(StmtKind::Assign { local, value });
                }
            }
        }
    }

    /// Prepares variables that a loop assigns, which saves it a pass.
    pub fn loosen(&mut self, cells: &[CellId]) {
        for &cell in cells {
            match self.state.cells[cell].slot {
                Slot::Unassigned if self.state.cells[cell].is_assigned.is_none() => {
                    self.state.set(cell, Slot::Doubtful);
                }
                Slot::Assigned(Value::Num(Num { expr: value, weak, .. }), span)
                    if self.is_fixed(value) =>
                {
                    let local = self.home_local(Home::of(cell), self.kernel.exprs.ty(value));
                    self.emit(StmtKind::Assign { local, value });
                    let held = Num::new(self.kernel.read(local), weak);
                    self.state.set(cell, Slot::Assigned(held.into(), span));
                }
                _ => {}
            }
        }
    }

    /// Translates a block that runs any number of times, and emits what must precede it.
    pub fn repeat(&mut self, body: &mut dyn FnMut(&mut Self)) -> Outcome<Block> {
        let entry_mark = self.state.log.len();
        let jumps: Vec<_> = self.targets.iter().map(|target| target.jumps.len()).collect();
        let (diagnostics, declarations) = (self.diagnostics.len(), self.state.declarations.len());
        let mut join = Join::default();
        let (arrays, objects) = (self.kernel.arrays.len(), self.objects.len());
        let is_old = |thing| match thing {
            Thing::Array(array) => array.index() < arrays,
            Thing::Object(object) => object.index() < objects,
        };
        for _ in 0..MAX_LOOP_PASSES {
            let older_cells = self.state.cells.len();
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
                entry.extend(self.state.log[entry_mark..].iter().rev().cloned());
                let before = self.moves_to_head(&join, &entry);
                self.block.extend(before);
                pass.block.extend(self.moves_to_head(&join, &pass.changes));
                return Ok(pass.block);
            }
            for (target, &length) in self.targets.iter_mut().zip(&jumps) {
                target.jumps.truncate(length);
            }
            for (cell, declared) in self.state.declarations.drain(declarations..).rev() {
                self.state.cells[cell].declared = declared;
            }
            // A later trip may have assigned what this pass found unassigned.
            let found = self.diagnostics.split_off(diagnostics).into_iter();
            self.diagnostics.extend(found.filter(|found| found.code != Code::Unassigned.name()));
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
