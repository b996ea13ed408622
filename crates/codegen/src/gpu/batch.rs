//! Gives a work-item several iterations at once, and starts all their loads before it uses any.
//!
//! A GPU reaches its memory's speed only with many loads in flight, and its compiler will not move
//! a load above a branch or an earlier iteration's store. Iterations are concurrent, so here that
//! is always allowed.
//!
//! Their indices are checked early too, and only for the usual case. If one is negative or out of
//! range, nothing has happened yet, and the caller runs those iterations plainly instead.

use granum_ir::{Block, Expr, LocalId, Stmt, StmtKind, Storage};
use granum_passes::{Definitions, written_arrays};
use rustc_hash::{FxHashMap, FxHashSet};

use super::direct::{self, Direct};
use super::mentions::outer_exits;
use super::{can_fail, has_fixed_order, has_loop, prints};
use crate::c::{CType, Lowering, Printer, emit};

/// The most statements in all copies together, counting a call as [`CALL_WEIGHT`] of them.
const MOST_WEIGHT: usize = 256;
const CALL_WEIGHT: usize = 24;
/// The bytes in flight per work-item at which more stop helping.
pub(super) const ENOUGH_BYTES: usize = 64;
/// For a light body.
const LEAST_COPIES: usize = 4;

const MOST_COPIES: usize = 8;
const MOST_STAGES: usize = 2;

pub(super) struct Batch {
    /// How many iterations run together. The C variable `copy` counts them.
    pub copies: usize,
    /// The loads and checks that start early, and what they need.
    early: Block,
    steps: Vec<Step>,
}

/// An early load or check.
struct Step {
    local: LocalId,
    /// For a load, the array that keeps its value for each copy.
    holder: Option<String>,
    /// How many loads in turn it waits for. All copies start a stage before the next.
    stage: usize,
}

impl Batch {
    /// `carried` are the locals whose values come from outside one iteration and may change.
    pub fn of(p: &mut Printer, body: &[Stmt], carried: &[LocalId], wanted_bytes: usize) -> Self {
        let (early, steps) = early_part(p, body, carried);
        let loads = steps.iter().filter(|step| step.holder.is_some());
        let bytes: usize = loads.map(|step| p.kernel.locals[step.local].ty.bytes()).sum();
        let most = match p.target.shares_memory {
            _ if has_loop(body) || prints(body) => 1,
            // A CPU gains nothing but a longer build. Two copies keep this path in its tests.
            true => 2,
            false => MOST_COPIES,
        };
        let wanted = wanted_bytes.div_ceil(bytes.max(1)).next_power_of_two().max(LEAST_COPIES);
        let copies = match has_fixed_order(p) {
            true => LEAST_COPIES,
            false => 1 << wanted.min(MOST_WEIGHT / weight(p, body)).clamp(1, most).ilog2(),
        };
        if copies == 1 { Self::plain() } else { Self { copies, early, steps } }
    }

    /// One iteration at a time.
    pub fn plain() -> Self {
        Self { copies: 1, early: Block::new(), steps: Vec::new() }
    }

    /// Whether [`Self::load`] may clear `is_usual`.
    pub fn checks(&self) -> bool {
        self.steps.iter().any(|step| step.holder.is_none())
    }

    /// For a caller with no plain loop to turn to: keeps only the loads before the first check.
    pub fn without_checks(mut self) -> Self {
        let first = self.steps.iter().position(|step| step.holder.is_none());
        self.steps.truncate(first.unwrap_or(usize::MAX));
        self
    }

    /// Prints the early part, if `any_exists`, and declares `is_usual`, which says that
    /// [`Self::run`] may follow. `locate` sets the indices of a copy, or those of another of this
    /// work-item's iterations if that copy is beyond the end.
    pub fn load(&self, p: &mut Printer, any_exists: &str, locate: impl Fn(&mut Printer)) {
        emit!(p, "bool is_usual = {any_exists};");
        for step in &self.steps {
            let ty = CType::of(p.kernel.locals[step.local].ty);
            step.holder.iter().for_each(|name| emit!(p, "{ty} {name}[{}];", self.copies));
        }
        for stage in 0..self.steps.iter().map(|step| step.stage + 1).max().unwrap_or(0) {
            let wanted = self.steps.iter().filter(|step| step.stage == stage);
            let part = needed_for(p, &self.early, wanted.map(|step| step.local).collect());
            emit!(p, "if (is_usual) {{");
            self.open(p);
            locate(p);
            p.block(&part, &mut Early { batch: self, stage, is_guarded: false });
            emit!(p, "}}\n}}");
        }
    }

    /// Opens the braces of the loop over the copies.
    pub fn open(&self, p: &mut Printer) {
        match self.copies {
            1 => emit!(p, "{{\nconst uint copy = 0;"),
            copies => emit!(p, "#pragma unroll\nfor (uint copy = 0; copy < {copies}; copy++) {{"),
        }
    }

    /// Prints the body for one copy.
    pub fn run(&self, p: &mut Printer, body: &[Stmt], inner: &mut dyn Lowering) {
        p.block(body, &mut Reuse(self, inner));
    }

    fn step(&self, stmt: &Stmt) -> Option<&Step> {
        let local = *stmt.assigned().first()?;
        self.steps.iter().find(|step| step.local == local)
    }
}

/// Prints one stage.
struct Early<'a> {
    batch: &'a Batch,
    stage: usize,
    is_guarded: bool,
}

impl Lowering for Early<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match (self.batch.step(stmt).filter(|step| step.stage == self.stage), &stmt.kind) {
            (Some(_), StmtKind::Index { index, extent, .. }) => {
                emit!(p, "is_usual &= (ulong){} < (ulong){};", p.expr(*index), p.expr(*extent));
                self.is_guarded = true;
            }
            (Some(Step { holder: Some(name), .. }), StmtKind::Load { element, .. }) => {
                let (before, after) =
                    if self.is_guarded { ("is_usual ? ", " : 0") } else { ("", "") };
                emit!(p, "{name}[copy] = {before}{}{after};", direct::place(p, element));
                return true;
            }
            _ => {}
        }
        Reuse(self.batch, &mut Direct).stmt(p, stmt)
    }
}

/// Prints what was done early as its result.
struct Reuse<'a>(&'a Batch, &'a mut dyn Lowering);

impl Lowering for Reuse<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        let Some(step) = self.0.step(stmt) else { return self.1.stmt(p, stmt) };
        let value = match &step.holder {
            Some(name) => format!("{name}[copy]"),
            None => p.expr(stmt.operands()[0]),
        };
        p.set(step.local, &value);
        true
    }
}

/// The statements that do not depend on what an iteration has done before them, and the loads
/// and checks among those.
fn early_part(p: &mut Printer, body: &[Stmt], carried: &[LocalId]) -> (Block, Vec<Step>) {
    let definitions = Definitions::of(body, carried);
    // The first stage that can read each local.
    let mut ready: FxHashMap<_, _> = carried.iter().map(|&local| (local, MOST_STAGES)).collect();
    let (mut early, mut steps, mut stored) = (Block::new(), Vec::new(), FxHashSet::default());
    for stmt in body {
        let (kernel, alone) = (&p.kernel, std::slice::from_ref(stmt));
        let may_guard = can_fail(alone) && !matches!(stmt.kind, StmtKind::Index { .. });
        if may_guard || !outer_exits(alone).is_empty() {
            break;
        }
        let is_movable = match &stmt.kind {
            StmtKind::Assign { .. } => true,
            StmtKind::Index { index, .. } => kernel.exprs.as_int(*index).is_none_or(|at| at >= 0),
            StmtKind::Load { element, .. } => {
                matches!(kernel.arrays[element.array].storage, Storage::Input(_))
                    && !stored.contains(&element.array)
                    && (stored.is_empty() || !p.variant.overlapping)
            }
            _ => false,
        };
        let mut stage = 0;
        for operand in stmt.operands() {
            kernel
                .exprs
                .locals(operand, &mut |local| stage = stage.max(*ready.get(&local).unwrap_or(&0)));
        }
        if is_movable && stage < MOST_STAGES && definitions.is_stable(stmt.assigned()[0]) {
            let (local, is_load) = (stmt.assigned()[0], stmt.element().is_some());
            if is_load || stmt.can_fail() {
                steps.push(Step { local, holder: is_load.then(|| p.fresh("held")), stage });
            }
            ready.insert(local, stage + usize::from(is_load));
            early.push(stmt.clone());
        } else {
            granum_ir::walk(alone, &mut |stmt| {
                ready.extend(stmt.assigned().iter().map(|&local| (local, MOST_STAGES)))
            });
            stored.extend(written_arrays(alone));
        }
    }
    (early, steps)
}

/// The statements of `block` that assign the `wanted` locals, and all that those read.
fn needed_for(p: &Printer, block: &[Stmt], mut wanted: FxHashSet<LocalId>) -> Block {
    let mut part = Block::new();
    for stmt in block.iter().rev() {
        if wanted.contains(&stmt.assigned()[0]) {
            stmt.mentions(&p.kernel.exprs, &mut |local| _ = wanted.insert(local));
            part.push(stmt.clone());
        }
    }
    part.reverse();
    part
}

/// The size of a body's code, in statements.
pub(super) fn weight(p: &Printer, body: &[Stmt]) -> usize {
    let (exprs, mut weight) = (&p.kernel.exprs, 1);
    granum_ir::walk(body, &mut |stmt| {
        weight += 1;
        for operand in stmt.operands() {
            exprs.walk(operand, &mut |part| {
                weight += if matches!(exprs[part], Expr::Call(..)) { CALL_WEIGHT } else { 0 };
            });
        }
    });
    weight
}
