//! The body of an iteration that several work-items share.
//!
//! Those work-items keep equal locals. They all run the statements that only compute; the first of
//! them alone runs those with effects, and then tells the others what it learned.
//!
//! Nobody may jump past a barrier, so control flow that holds one becomes a predicate. `skip` is 0
//! in a running work-item, and otherwise names the point at which it runs again. A loop goes on
//! until all who must reach its barriers have left it. Everything in between is lowered plainly.

mod patterns;
mod roles;
mod stages;

use granum_ir::low::{Expr, Unroll, Value, Var};
use granum_ir::{
    self as ir, ArrayId, ExitId, ExprId, Level, LocalId, Scalar, Stmt, StmtKind, TeamQuery,
};
use granum_passes::analysis::{Definitions, Mentions, outer_exits, written_arrays};
use rustc_hash::FxHashSet;

use self::roles::{Role, meets_in_a_loop};
use super::collectives::{Scope, WorkGroup};
use super::work_item::WorkItem;
use crate::gpu::choose::{Shared, Sharing};
use crate::lower::{Builder, Failure, Header, Jump};

/// The value of `skip` after a failure. It lasts: a work-item's later iterations are higher ones.
const FAILED: u32 = 1;

pub(super) struct Predicated<'a> {
    group: &'a mut WorkGroup,
    form: &'a Shared,
    /// Who runs the present statement as one.
    scope: Scope,
    skip: Var,
    failure: Option<Failure>,
    /// The accumulators being summed. Each work-item has its own part, and all parts count.
    open: Vec<LocalId>,
    mentions: Mentions,
    definitions: Definitions,
    /// The arrays in which one work-item may write what another reads.
    changing: FxHashSet<ArrayId>,
    /// The locals that are equal throughout the group even where it skips.
    uniform: Vec<LocalId>,
    /// How many predicated statements are around the present one.
    depth: usize,
    /// Those that can be left, with the value of `skip` that does it.
    exits: Vec<(ExitId, u32)>,
    last_code: u32,
}

fn can_fail(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &Stmt::can_fail)
}

impl<'a> Predicated<'a> {
    pub fn begin(
        b: &mut Builder,
        group: &'a mut WorkGroup,
        form: &'a Shared,
        scope: Scope,
    ) -> Self {
        let (body, open) = (&form.body, b.kernel.accumulator_locals());
        let mut changing = written_arrays(body);
        if !b.kernel.layout.is_disjoint {
            changing.extend(b.kernel.input_arrays().map(|(array, _)| array));
        }
        changing.retain(|&array| !b.kernel.is_private(array));
        if matches!(form.sharing, Sharing::Threads { .. } | Sharing::Staged)
            || group.convergence(Scope::SubGroup) == Scope::WorkGroup
                && meets_in_a_loop(&b.kernel, body)
        {
            group.prepare_votes(b);
        }

        Self {
            group,
            form,
            scope,
            skip: b.declare_as("skip", Scalar::U32, 0),
            failure: b.can_fail().then(|| b.declare_failure()),
            mentions: Mentions::of(&b.kernel, body),
            definitions: Definitions::of(&b.kernel.exprs, body, &open),
            open,
            changing,
            uniform: b.kernel.indices.iter().copied().filter(|_| form.sharing.is_team()).collect(),
            depth: 0,
            exits: Vec::new(),
            last_code: FAILED,
        }
    }

    /// Lowers the iteration with this number, which may be beyond the range unless `exists`.
    pub fn iteration(&mut self, b: &mut Builder, number: Var, exists: Expr) {
        for local in self.mentions.locals() {
            if !b.is_declared(local) {
                b.set(local, 0);
            }
        }
        let code = self.skip_unless(b, exists);
        self.block(b, &self.form.body, true);
        self.resume(b, code);
        if self.form.scratch.is_some() {
            self.group.wait(b, Scope::WorkGroup);
        }
        if let Some(failure) = &self.failure {
            // Threads may fail differently, and each report needs a rank of its own.
            let rank = match self.has_threads() {
                true => number.to(Scalar::U64) * self.group.size + self.group.id.to(Scalar::U64),
                false => number.to(Scalar::U64),
            };
            b.when(failure.message.differs(0).rare(), |b| b.report(failure, rank));
            b.assign(failure.message, 0);
        }
    }

    fn is_running(&self) -> Expr {
        self.skip.equals(0)
    }

    fn has_threads(&self) -> bool {
        matches!(self.form.sharing, Sharing::Threads { .. })
    }

    fn new_code(&mut self) -> u32 {
        self.last_code += 1;
        self.last_code
    }

    /// Makes work-items skip until [`Self::resume`] is given the result.
    fn skip_unless(&mut self, b: &mut Builder, condition: Expr) -> u32 {
        let code = self.new_code();
        b.assign_if(self.is_running().and(!condition), self.skip, code);
        code
    }

    fn resume(&self, b: &mut Builder, code: u32) {
        b.assign_if(self.skip.equals(code), self.skip, 0);
    }

    /// `is_last` says that whoever needs to will wait after the block.
    fn block(&mut self, b: &mut Builder, block: &[Stmt], is_last: bool) {
        let parts = self.parts(&b.kernel, block);
        for (number, &(role, part)) in parts.iter().enumerate() {
            let is_last = is_last && number + 1 == parts.len();
            b.span = Some(part[0].span);
            match role {
                Role::Collective => self.collective(b, &part[0], is_last),
                Role::Leader => self.by_leader(b, part, self.scope, is_last),
                Role::Pure | Role::Everyone => self.plain_block(b, self.is_running(), part),
            }
        }
    }

    fn plain_block(&self, b: &mut Builder, condition: Expr, block: &[Stmt]) {
        self.plainly(b, condition, can_fail(block), |b| b.block(block, &mut WorkItem::default()));
    }

    /// Code in which work-items do not meet, for those where `condition` holds.
    fn plainly(
        &self,
        b: &mut Builder,
        condition: Expr,
        can_fail: bool,
        build: impl FnOnce(&mut Builder),
    ) {
        let label = b.label("onward");
        b.failure_exit = Some(label);
        for &(exit, code) in &self.exits {
            b.exits.insert(exit, Jump { label, signal: Some((self.skip, code)) });
        }
        b.scope(label, |b| b.when(condition, build));
        if let Some(failure) = self.failure.as_ref().filter(|_| can_fail) {
            b.assign_if(failure.message.differs(0).rare(), self.skip, FAILED);
        }
    }

    fn by_leader(&mut self, b: &mut Builder, part: &[Stmt], scope: Scope, is_last: bool) {
        let (_, rank) = self.group.count_and_rank(scope);
        self.plain_block(b, self.is_running().and(rank.equals(0)), part);
        let learned = self.mentions.results(&b.kernel, part, &self.open);
        let learned: Vec<_> = learned.into_iter().map(|local| b.local(local)).collect();
        let wanted = if scope == self.scope { Expr::bool(true) } else { self.is_running() };
        self.group.broadcast(b, scope, &learned, wanted);
        if can_fail(part) || !outer_exits(part).is_empty() {
            self.group.broadcast(b, self.scope, &[self.skip], Expr::bool(true));
        }
        if !is_last && self.touches_memory(part) {
            self.group.wait(b, self.scope);
        }
    }

    fn collective(&mut self, b: &mut Builder, stmt: &Stmt, is_last: bool) {
        let skip = self.skip;
        match &stmt.kind {
            StmtKind::Nested(nested) => b.apart(|b| self.pattern(b, nested, is_last)),
            StmtKind::Single { body, .. } => self.by_leader(b, body, Scope::WorkGroup, is_last),
            StmtKind::Barrier if b.can_fail() => _ = self.vote(b, Expr::bool(false)),
            StmtKind::Barrier => self.group.wait(b, Scope::WorkGroup),
            StmtKind::If { condition, then, otherwise } => {
                let condition = self.agreed(b, *condition);
                let code = self.skip_unless(b, condition);
                self.depth += 1;
                self.block(b, then, is_last);
                if !otherwise.is_empty() {
                    let changes_sides = self.is_running().or(skip.equals(code));
                    b.assign_if(changes_sides, skip, Expr::uint(code) - skip);
                    self.block(b, otherwise, is_last);
                }
                self.depth -= 1;
                self.resume(b, code);
            }
            StmtKind::Scope { exit, body } => {
                match self.form.stages.iter().find(|stage| stage.exit == *exit) {
                    Some(stage) => b.apart(|b| self.stage(b, stage, &body[1..])),
                    None => self.leavable(b, *exit, |this, b, _| this.block(b, body, is_last)),
                }
            }
            StmtKind::Loop { exit, body } => self.leavable(b, *exit, |this, b, _| {
                b.forever(|b| this.trip(b, body));
            }),
            StmtKind::For { exit, counter, start, stop, body, .. } => {
                let index = b.local(*counter);
                if outer_exits(body).is_empty()
                    && let (Some(start), Some(stop)) =
                        (self.uniform(b, *start), self.uniform(b, *stop))
                {
                    b.assign(index, start);
                    self.uniform.push(*counter);
                    let header = Header::up_to(index, stop, Unroll::Freely);
                    return b.repeat(header, |b| self.block(b, body, false));
                }
                let (start, stop) = (self.agreed(b, *start), self.agreed(b, *stop));
                b.assign(index, start);
                // A work-item that skips goes on counting, so its counter may wrap.
                let header = Header::new(Unroll::Freely)
                    .step(index, (index.to(Scalar::U64) + 1).to(Scalar::I64));
                self.leavable(b, *exit, |this, b, code| {
                    b.repeat(header, |b| {
                        b.assign_if(this.is_running().and(index.ge(stop)), skip, code);
                        this.trip(b, body);
                    });
                });
            }
            _ => {}
        }
    }

    fn trip(&mut self, b: &mut Builder, body: &[Stmt]) {
        self.break_unless(b, self.is_running(), self.convergence(body));
        self.block(b, body, false);
    }

    fn leavable(
        &mut self,
        b: &mut Builder,
        exit: ExitId,
        build: impl FnOnce(&mut Self, &mut Builder, u32),
    ) {
        let code = self.new_code();
        self.exits.push((exit, code));
        self.depth += 1;
        build(self, b, code);
        self.depth -= 1;
        self.exits.pop();
        self.resume(b, code);
    }

    /// Who must go round a loop with this body together.
    fn convergence(&self, body: &[Stmt]) -> Scope {
        let is_for_threads = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Nested(nested) => nested.level == Level::Thread && self.has_threads(),
            _ => stmt.is_collective(),
        };
        let is_for_all = granum_ir::contains(body, &is_for_threads);
        if is_for_all { Scope::WorkGroup } else { self.group.convergence(self.scope) }
    }

    /// Leaves a loop once `condition`, on which each scope agrees, holds for nobody in `together`.
    fn break_unless(&mut self, b: &mut Builder, condition: Expr, together: Scope) {
        let anywhere = if together > self.scope { self.vote(b, condition) } else { condition };
        b.break_if(!anywhere);
    }

    /// Waits for the group, and gives whether `condition` holds anywhere in it. A failure ends the
    /// whole team here, or the other threads could wait for ever for what the failed one owes them.
    fn vote(&mut self, b: &mut Builder, condition: Expr) -> Expr {
        if !(self.has_threads() && b.can_fail()) {
            let [anywhere] = self.group.vote(b, [condition]);
            return anywhere;
        }
        let [anywhere, has_failed] = self.group.vote(b, [condition, self.skip.equals(FAILED)]);
        b.assign_if(has_failed.rare(), self.skip, FAILED);
        anywhere
    }

    /// Evaluates an expression once, to a value that the whole scope has.
    fn agreed(&mut self, b: &mut Builder, id: ExprId) -> Expr {
        let value = b.value(id);
        let value = b.declare("control", value);
        if self.reads_open(&b.kernel, id) {
            self.group.broadcast(b, self.scope, &[value], Expr::bool(true));
        }
        value.expr()
    }

    /// An expression that the whole group is about to evaluate to one value, if it is such.
    fn uniform(&self, b: &mut Builder, id: ExprId) -> Option<Expr> {
        let id = self.definitions.expand_exactly(&mut b.kernel.exprs, id);
        let differs = b.kernel.exprs.any(id, |part| match b.kernel.exprs[part] {
            ir::Expr::Local(local) => !self.uniform.contains(&local),
            ir::Expr::Extent(array, _) => !b.kernel.is_input(array),
            ref node => *node == ir::Expr::Team(TeamQuery::TeamRank),
        });
        (self.depth == 0 && !differs).then(|| b.value(id))
    }
}
