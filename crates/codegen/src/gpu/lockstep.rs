//! Prints the body of an iteration that several work-items share.
//!
//! The members of a crew keep equal locals. They all run the statements that only compute; the
//! first of them alone runs those with effects, and then tells the others what it learned.
//!
//! Nobody may jump past a barrier, so control flow that holds one becomes a mask. `skip` is 0 in a
//! running work-item, and otherwise names the point at which it runs again. A loop goes on until
//! all who must attend its barriers have left it. Everything in between is printed plainly.

use granum_ir::{
    ArrayId, ExitId, Expr, ExprId, Kernel, Level, LocalId, Scalar, Stmt, StmtKind, Storage,
    TeamQuery,
};
use granum_passes::{Definitions, Mentions, is_private, outer_exits};
use rustc_hash::FxHashSet;

use super::crew::{Crew, Group};
use super::direct::Direct;
use super::parts::Part;
use super::shared::Sharing;
use super::{accumulator_locals, can_fail, scratch};
use crate::c::{CType, Lowering, Printer, emit};

/// The value of `skip` after a failure. It lasts: a crew's later iterations are higher ones.
pub(super) const FAILED: u32 = 1;

pub(super) struct Lockstep<'a> {
    pub group: &'a mut Group,
    pub sharing: Sharing,
    /// Who runs the present statement as one.
    pub crew: Crew,
    /// The accumulators being summed. Each member has its own part, and all parts count.
    pub open: Vec<LocalId>,
    pub mentions: Mentions,
    /// How many masked statements are around the present one.
    pub depth: usize,
    definitions: Definitions,
    /// The arrays in which one member may write what another reads.
    changing: FxHashSet<ArrayId>,
    /// The locals that are equal throughout the group even where it is masked.
    uniform: Vec<LocalId>,
    /// The masked statements that can be left, with the value of `skip` that does it.
    exits: Vec<(ExitId, u32)>,
    last_code: u32,
}

/// Who must run a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Any member may.
    Pure,
    /// Every member must, to keep its private arrays.
    Everyone,
    Leader,
    /// It holds a point at which work-items meet.
    Collective,
}

impl<'a> Lockstep<'a> {
    pub fn begin(
        p: &mut Printer,
        group: &'a mut Group,
        body: &[Stmt],
        sharing: Sharing,
        crew: Crew,
    ) -> Self {
        let open = accumulator_locals(&p.kernel.accumulators);
        let mut changing = granum_passes::written_arrays(body);
        if p.variant.overlapping {
            changing.extend(p.kernel.input_arrays().map(|(array, _)| array));
        }
        changing.retain(|&array| !is_private(&p.kernel, array));
        if matches!(sharing, Sharing::Threads { .. })
            || (group.attendance(Crew::Lanes) == Crew::Group && meets_in_a_loop(&p.kernel, body))
        {
            group.prepare_votes(p);
        }
        emit!(p, "uint skip = 0;");
        if p.can_fail() {
            p.declare_failure();
        }
        Self {
            mentions: Mentions::of(&p.kernel, body),
            definitions: Definitions::of(body, &open),
            uniform: if matches!(sharing, Sharing::Rows | Sharing::Columns) {
                Vec::new()
            } else {
                p.kernel.indices.clone()
            },
            group,
            sharing,
            crew,
            open,
            changing,
            depth: 0,
            exits: Vec::new(),
            last_code: FAILED,
        }
    }

    /// Prints one iteration, which may be beyond the range unless `exists`.
    pub fn iteration(&mut self, p: &mut Printer, body: &[Stmt], exists: &str, must_wait: bool) {
        for local in self.mentions.locals() {
            if !p.is_declared(local) {
                p.set(local, "0");
            }
        }
        let code = self.mask_unless(p, exists);
        self.block(p, body, true);
        self.resume(p, code);
        if must_wait {
            self.group.wait(p, Crew::Group);
        }
        if p.can_fail() {
            // Threads may fail differently, and each report needs a rank of its own.
            let rank = match self.sharing {
                Sharing::Threads { .. } => {
                    format!("(ulong)iteration * {} + member", self.group.size)
                }
                _ => "iteration".to_owned(),
            };
            let report = p.report(&rank, None);
            emit!(p, "if (RARE(failure.message)) {{\n{report}\n}}\nfailure.message = 0;");
        }
    }

    /// Makes work-items skip until [`Self::resume`] is given the result.
    pub fn mask_unless(&mut self, p: &mut Printer, condition: &str) -> u32 {
        self.last_code += 1;
        emit!(p, "if (!skip && !({condition})) skip = {};", self.last_code);
        self.last_code
    }

    pub fn resume(&self, p: &mut Printer, code: u32) {
        emit!(p, "if (skip == {code}) skip = 0;");
    }

    /// `is_last` says that whoever needs to will wait after the block.
    pub fn block(&mut self, p: &mut Printer, block: &[Stmt], is_last: bool) {
        let roles: Vec<_> = block.iter().map(|stmt| self.role(p, stmt)).collect();
        let mut start = 0;
        while let Some(&role) = roles.get(start) {
            let joins = |other: &&Role| match role {
                Role::Collective => false,
                Role::Leader => matches!(other, Role::Leader | Role::Pure),
                _ => matches!(other, Role::Everyone | Role::Pure),
            };
            let end = start + 1 + roles[start + 1..].iter().take_while(joins).count();
            let (part, is_last) = (&block[start..end], is_last && end == block.len());
            p.out.span = Some(part[0].span);
            match role {
                Role::Collective => self.collective(p, &part[0], is_last),
                Role::Leader => self.by_leader(p, part, self.crew, is_last),
                _ => {
                    self.plainly(p, "!skip", |p, lowering| p.block(part, lowering), can_fail(part))
                }
            }
            start = end;
        }
    }

    fn role(&self, p: &Printer, stmt: &Stmt) -> Role {
        let alone = std::slice::from_ref(stmt);
        if has_team_work(alone) {
            return Role::Collective;
        }
        let has_effect = self.crew != Crew::Alone
            && (self.touches_memory(alone)
                || granum_ir::contains(alone, &|stmt| {
                    matches!(stmt.kind, StmtKind::Print { .. })
                        || stmt.assigned().iter().any(|local| self.open.contains(local))
                        || stmt.operands().into_iter().any(|id| self.reads_open(p, id))
                }));
        match (has_effect, keeps_private(&p.kernel, alone)) {
            (true, true) if !stmt.blocks().is_empty() => Role::Collective,
            (_, true) => Role::Everyone,
            (true, false) => Role::Leader,
            (false, false) => Role::Pure,
        }
    }

    fn reads_open(&self, p: &Printer, id: ExprId) -> bool {
        self.open.iter().any(|&local| p.kernel.exprs.reads(id, local))
    }

    pub fn touches_memory(&self, block: &[Stmt]) -> bool {
        granum_ir::contains(block, &|stmt| {
            stmt.element().is_some_and(|element| self.changing.contains(&element.array))
        })
    }

    /// Prints code in which work-items do not meet, for those where `condition` holds.
    pub fn plainly(
        &mut self,
        p: &mut Printer,
        condition: &str,
        print: impl FnOnce(&mut Printer, &mut dyn Lowering),
        can_fail: bool,
    ) {
        p.failure_exit = p.fresh("onward");
        let mut lowering =
            Unmasked { exits: &self.exits, end: p.failure_exit.clone(), has_jumped: can_fail };
        emit!(p, "if ({condition}) {{");
        print(p, &mut lowering);
        emit!(p, "}}");
        if lowering.has_jumped {
            emit!(p, "{}:;", lowering.end);
        }
        if can_fail {
            emit!(p, "if (RARE(failure.message)) skip = {FAILED};");
        }
    }

    fn by_leader(&mut self, p: &mut Printer, part: &[Stmt], crew: Crew, is_last: bool) {
        let (_, rank) = self.group.count_and_rank(crew);
        let print = |p: &mut Printer, lowering: &mut dyn Lowering| p.block(part, lowering);
        self.plainly(p, &format!("!skip && {rank} == 0"), print, can_fail(part));
        let escaping = self.mentions.escaping(&p.kernel, part, &self.open).into_iter();
        let values: Vec<Part> =
            escaping.map(|local| (p.local_name(local), p.kernel.locals[local].ty)).collect();
        self.group.broadcast(p, crew, &values, if crew == self.crew { "true" } else { "!skip" });
        if can_fail(part) || !outer_exits(part).is_empty() {
            self.group.broadcast(p, self.crew, &[("skip".to_owned(), Scalar::U32)], "true");
        }
        if !is_last && self.touches_memory(part) {
            self.group.wait(p, self.crew);
        }
    }

    fn collective(&mut self, p: &mut Printer, stmt: &Stmt, is_last: bool) {
        match &stmt.kind {
            StmtKind::Nested(nested) => self.pattern(p, nested, is_last),
            StmtKind::Single { body, .. } => self.by_leader(p, body, Crew::Group, is_last),
            StmtKind::Barrier if p.can_fail() => _ = self.vote(p, "false"),
            StmtKind::Barrier => self.group.wait(p, Crew::Group),
            StmtKind::If { condition, then, otherwise } => {
                let condition = self.agreed(p, *condition);
                let code = self.mask_unless(p, &condition);
                self.depth += 1;
                self.block(p, then, is_last);
                if !otherwise.is_empty() {
                    emit!(p, "if (skip == 0 || skip == {code}) skip = {code} - skip;");
                    self.block(p, otherwise, is_last);
                }
                self.depth -= 1;
                self.resume(p, code);
            }
            StmtKind::Scope { exit, body } => {
                self.leavable(p, *exit, |this, p, _| this.block(p, body, is_last))
            }
            StmtKind::Loop { exit, body } => self.leavable(p, *exit, |this, p, _| {
                emit!(p, "for (;;) {{");
                this.break_unless(p, "!skip", this.attendance(body));
                this.block(p, body, false);
                emit!(p, "}}");
            }),
            StmtKind::For { exit, counter, start, stop, body, .. } => {
                let name = p.local_name(*counter);
                if outer_exits(body).is_empty()
                    && let (Some(start), Some(stop)) =
                        (self.uniform(p, *start), self.uniform(p, *stop))
                {
                    emit!(p, "for ({name} = {start}; {name} < {stop}; {name}++) {{");
                    self.uniform.push(*counter);
                    self.block(p, body, false);
                    return emit!(p, "}}");
                }
                let (start, stop) = (self.agreed(p, *start), self.agreed(p, *stop));
                self.leavable(p, *exit, |this, p, code| {
                    emit!(p, "for ({name} = {start};; {name} = (ulong){name} + 1) {{");
                    emit!(p, "if (!skip && {name} >= {stop}) skip = {code};");
                    this.break_unless(p, "!skip", this.attendance(body));
                    this.block(p, body, false);
                    emit!(p, "}}");
                });
            }
            _ => {}
        }
    }

    fn leavable(
        &mut self,
        p: &mut Printer,
        exit: ExitId,
        print: impl FnOnce(&mut Self, &mut Printer, u32),
    ) {
        self.last_code += 1;
        let code = self.last_code;
        self.exits.push((exit, code));
        self.depth += 1;
        print(self, p, code);
        self.depth -= 1;
        self.exits.pop();
        self.resume(p, code);
    }

    /// Who must go round a loop with this body together.
    pub fn attendance(&self, body: &[Stmt]) -> Crew {
        let is_for_threads = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Nested(nested) => nested.level == Level::Thread && self.has_threads(),
            kind => matches!(kind, StmtKind::Barrier | StmtKind::Single { .. }),
        };
        if granum_ir::contains(body, &is_for_threads) {
            Crew::Group
        } else {
            self.group.attendance(self.crew)
        }
    }

    pub fn has_threads(&self) -> bool {
        matches!(self.sharing, Sharing::Threads { .. })
    }

    /// Leaves a loop once `condition`, on which each crew agrees, holds for nobody who attends.
    pub fn break_unless(&mut self, p: &mut Printer, condition: &str, attendance: Crew) {
        let anywhere =
            if attendance > self.crew { self.vote(p, condition) } else { condition.to_owned() };
        emit!(p, "if (!({anywhere})) break;");
    }

    /// Waits for the group, and gives whether `condition` holds anywhere in it. A failure ends the
    /// whole team here, or the other threads could wait for ever for what the failed one owes them.
    fn vote(&mut self, p: &mut Printer, condition: &str) -> String {
        if !(self.has_threads() && p.can_fail()) {
            let [anywhere] = self.group.vote(p, [condition]);
            return anywhere;
        }
        let [anywhere, has_failed] = self.group.vote(p, [condition, &format!("skip == {FAILED}")]);
        emit!(p, "if (RARE({has_failed})) skip = {FAILED};");
        anywhere
    }

    /// Evaluates an expression once, to a value that the whole crew has.
    pub fn agreed(&mut self, p: &mut Printer, id: ExprId) -> String {
        let (name, ty) = (p.fresh("control"), p.kernel.exprs.ty(id));
        emit!(p, "{} {name} = {};", CType::of(ty), p.bare(id));
        if self.reads_open(p, id) {
            self.group.broadcast(p, self.crew, &[(name.clone(), ty)], "true");
        }
        name
    }

    /// Whether an expression depends on more than the launch's numbers and the kernel's indices.
    pub fn comes_from_data(&self, p: &mut Printer, id: ExprId) -> bool {
        let id = self.definitions.expand(&mut p.kernel.exprs, id);
        !self.definitions.is_outer(&p.kernel.exprs, id)
    }

    /// C for an expression that the whole group is about to evaluate to one value, if it is such.
    pub fn uniform(&self, p: &mut Printer, id: ExprId) -> Option<String> {
        let id = self.definitions.expand_exactly(&mut p.kernel.exprs, id);
        let mut is_uniform = self.depth == 0;
        p.kernel.exprs.walk(id, &mut |part| {
            is_uniform &= match p.kernel.exprs[part] {
                Expr::Local(local) => self.uniform.contains(&local),
                Expr::Extent(array, _) => {
                    matches!(p.kernel.arrays[array].storage, Storage::Input(_))
                }
                ref node => *node != Expr::Team(TeamQuery::TeamRank),
            }
        });
        is_uniform.then(|| p.expr(id))
    }
}

pub(super) fn has_team_work(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &|stmt| {
        matches!(stmt.kind, StmtKind::Nested(_) | StmtKind::Single { .. } | StmtKind::Barrier)
    })
}

/// Whether work-items may have to meet a number of times that depends on their iteration.
fn meets_in_a_loop(kernel: &Kernel, block: &[Stmt]) -> bool {
    granum_ir::contains(block, &|stmt| {
        let alone = std::slice::from_ref(stmt);
        match &stmt.kind {
            StmtKind::Nested(nested) => nested.final_pass.is_some() || has_team_work(&nested.body),
            _ => stmt.is_loop() && (has_team_work(alone) || keeps_private(kernel, alone)),
        }
    })
}

/// Whether the code changes memory of which each work-item has its own.
fn keeps_private(kernel: &Kernel, block: &[Stmt]) -> bool {
    granum_ir::contains(block, &|stmt| {
        matches!(stmt.kind, StmtKind::Scratch { .. })
            || stmt.written().is_some_and(|element| is_private(kernel, element.array))
    })
}

/// Prints the code between two meeting points.
struct Unmasked<'a> {
    exits: &'a [(ExitId, u32)],
    /// The label after the code.
    end: String,
    has_jumped: bool,
}

impl Lowering for Unmasked<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Scratch { array, extents } => scratch::take(p, *array, extents),
            StmtKind::Exit(exit) => {
                let Some((_, code)) = self.exits.iter().find(|masked| masked.0 == *exit) else {
                    return false;
                };
                emit!(p, "skip = {code};\ngoto {};", self.end);
                self.has_jumped = true;
            }
            _ => return Direct.stmt(p, stmt),
        }
        true
    }
}
