//! Gives a work-item several iterations at once, and starts all their loads before it uses any.
//!
//! A GPU reaches its memory's speed only with many loads in flight, and its compiler will not move
//! a load above a branch or an earlier iteration's store. Iterations are concurrent, so here that
//! is always allowed.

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
    /// The loads that start early, and what their indices need.
    early: Block,
    held: Vec<Held>,
}

/// An early load.
struct Held {
    local: LocalId,
    /// The array that keeps its value for each copy.
    name: String,
    /// How many loads in turn its indices wait for. All copies start a stage before the next.
    stage: usize,
}

impl Batch {
    /// `carried` are the locals whose values come from outside one iteration and may change.
    pub fn of(p: &mut Printer, body: &[Stmt], carried: &[LocalId], wanted_bytes: usize) -> Self {
        let (early, mut loads) = early_part(p, body, carried);
        let bytes: usize = loads.iter().map(|&(local, _)| p.kernel.locals[local].ty.bytes()).sum();
        let most = match p.target.shares_memory {
            _ if has_loop(body) || prints(body) => 1,
            // A CPU gains nothing but a longer build. Two copies keep this path in its tests.
            true => 2,
            false => MOST_COPIES,
        };
        let wanted = wanted_bytes.div_ceil(bytes.max(1)).next_power_of_two();
        let wanted = wanted.max(if can_fail(body) { 2 } else { LEAST_COPIES });
        let copies = match has_fixed_order(p) {
            true => LEAST_COPIES,
            false => 1 << wanted.min(MOST_WEIGHT / weight(p, body)).clamp(1, most).ilog2(),
        };
        if copies == 1 {
            loads.clear();
        }
        let held =
            loads.into_iter().map(|(local, stage)| Held { local, name: p.fresh("held"), stage });
        Self { copies, early, held: held.collect() }
    }

    /// Prints the early loads, if `any_exists`. `locate` sets the indices of a copy, or those of
    /// another of this work-item's iterations if that copy is beyond the end.
    pub fn load(&self, p: &mut Printer, any_exists: &str, locate: impl Fn(&mut Printer)) {
        for Held { local, name, .. } in &self.held {
            emit!(p, "{} {name}[{}];", CType::of(p.kernel.locals[*local].ty), self.copies);
        }
        for stage in 0..self.held.iter().map(|held| held.stage + 1).max().unwrap_or(0) {
            let wanted = self.held.iter().filter(|held| held.stage == stage);
            let part = needed_for(p, &self.early, wanted.map(|held| held.local).collect());
            emit!(p, "if ({any_exists}) {{");
            self.open(p);
            locate(p);
            if can_fail(&part) {
                emit!(p, "bool is_inside = true;");
            }
            p.block(&part, &mut Keep { batch: self, stage, is_guarded: false });
            emit!(p, "}}\n}}");
        }
    }

    /// The same number of iterations, one after another.
    pub fn in_turn(&self) -> Self {
        Self { copies: self.copies, early: Block::new(), held: Vec::new() }
    }

    /// Opens the braces of the loop over the copies.
    pub fn open(&self, p: &mut Printer) {
        match self.copies {
            1 => emit!(p, "{{\nconst uint copy = 0;"),
            copies => emit!(p, "#pragma unroll\nfor (uint copy = 0; copy < {copies}; copy++) {{"),
        }
    }

    /// Whether it pays to print the case in which all copies exist apart from the others.
    pub fn has_whole_case(&self, p: &Printer) -> bool {
        self.copies > 1 && !p.target.shares_memory
    }

    /// Prints the body for one copy.
    pub fn run(&self, p: &mut Printer, body: &[Stmt], inner: &mut dyn Lowering) {
        p.block(body, &mut Reuse(self, inner));
    }

    fn holder(&self, stmt: &Stmt) -> Option<&Held> {
        let local = loaded(stmt)?;
        self.held.iter().find(|held| held.local == local)
    }
}

/// Prints one stage. A bad index only stops the loads after it: the iteration itself will fail.
struct Keep<'a> {
    batch: &'a Batch,
    stage: usize,
    is_guarded: bool,
}

impl Lowering for Keep<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        if let StmtKind::Index { local, index, extent, failure: Some(_) } = stmt.kind {
            let (position, length) = p.wrapped_index(index, extent);
            emit!(p, "is_inside &= (ulong){position} < (ulong){length};");
            p.set(local, &position);
            self.is_guarded = true;
            return true;
        }
        let (Some(Held { local, name, stage }), Some(element)) =
            (self.batch.holder(stmt), stmt.element())
        else {
            return Direct.stmt(p, stmt);
        };
        if *stage == self.stage {
            let (before, after) = if self.is_guarded { ("is_inside ? ", " : 0") } else { ("", "") };
            emit!(p, "{name}[copy] = {before}{}{after};", direct::place(p, element));
        } else {
            p.set(*local, &format!("{name}[copy]"));
        }
        true
    }
}

struct Reuse<'a>(&'a Batch, &'a mut dyn Lowering);

impl Lowering for Reuse<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        let Some(Held { local, name, .. }) = self.0.holder(stmt) else {
            return self.1.stmt(p, stmt);
        };
        p.set(*local, &format!("{name}[copy]"));
        true
    }
}

fn loaded(stmt: &Stmt) -> Option<LocalId> {
    if let StmtKind::Load { local, .. } = stmt.kind { Some(local) } else { None }
}

/// The statements that do not depend on what an iteration has done before them, and the stage of
/// each load among those.
fn early_part(p: &Printer, body: &[Stmt], carried: &[LocalId]) -> (Block, Vec<(LocalId, usize)>) {
    let (kernel, definitions) = (&p.kernel, Definitions::of(body, carried));
    // The first stage that can read each local.
    let mut ready: FxHashMap<_, _> = carried.iter().map(|&local| (local, MOST_STAGES)).collect();
    let (mut early, mut loads, mut stored) = (Block::new(), Vec::new(), FxHashSet::default());
    for stmt in body {
        let alone = std::slice::from_ref(stmt);
        let may_guard = can_fail(alone) && !matches!(stmt.kind, StmtKind::Index { .. });
        if may_guard || !outer_exits(alone).is_empty() {
            break;
        }
        let is_movable = match &stmt.kind {
            StmtKind::Assign { .. } | StmtKind::Index { .. } => true,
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
            loads.extend(loaded(stmt).map(|local| (local, stage)));
            ready.insert(stmt.assigned()[0], stage + usize::from(loaded(stmt).is_some()));
            early.push(stmt.clone());
        } else {
            granum_ir::walk(alone, &mut |stmt| {
                ready.extend(stmt.assigned().iter().map(|&local| (local, MOST_STAGES)))
            });
            stored.extend(written_arrays(alone));
        }
    }
    (early, loads)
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
