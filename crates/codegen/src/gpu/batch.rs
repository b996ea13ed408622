//! Gives a work-item several iterations at once, and starts all their loads before it uses any.
//!
//! A GPU reaches its memory's speed only with many loads in flight, and its compiler will not move
//! a load above a branch or an earlier iteration's store. Iterations are concurrent, so here that
//! is always allowed.

use granum_ir::{Block, Expr, LocalId, Stmt, StmtKind, Storage};
use granum_passes::{Definitions, written_arrays};
use rustc_hash::FxHashSet;

use super::mentions::outer_exits;
use super::{can_fail, has_fixed_order, has_loop, prints};
use crate::c::{CType, Lowering, Plain, Printer, emit};

/// The most statements in all copies together, counting a call as [`CALL_WEIGHT`] of them.
const MOST_WEIGHT: usize = 256;
const CALL_WEIGHT: usize = 24;
/// The bytes in flight per work-item at which more stop helping.
const ENOUGH_BYTES: usize = 64;
/// For a light body.
const LEAST_COPIES: usize = 4;
const MOST_COPIES: usize = 8;

pub(super) struct Batch {
    /// How many iterations run together. The C variable `copy` counts them.
    pub copies: usize,
    /// The loads that start early, and what their indices need.
    early: Block,
    /// Each early load's local, and the array that keeps its value for each copy.
    held: Vec<(LocalId, String)>,
}

impl Batch {
    /// `carried` are the locals whose values come from outside one iteration and may change.
    pub fn of(p: &mut Printer, body: &[Stmt], carried: &[LocalId]) -> Self {
        let mut early = early_part(p, body, carried);
        let loads: Vec<_> = early.iter().filter_map(loaded).collect();
        let bytes: usize = loads.iter().map(|&local| p.kernel.locals[local].ty.bytes()).sum();
        let most = match p.target.shares_memory {
            _ if has_loop(body) || prints(body) => 1,
            // A CPU gains nothing but a longer build. Two copies keep this path in its tests.
            true => 2,
            false => MOST_COPIES,
        };
        let wanted = ENOUGH_BYTES.div_ceil(bytes.max(1)).next_power_of_two().max(LEAST_COPIES);
        let copies = match has_fixed_order(p) {
            true => LEAST_COPIES,
            false => 1 << wanted.min(MOST_WEIGHT / weight(p, body)).clamp(1, most).ilog2(),
        };
        if copies == 1 {
            early.clear();
        }
        let held = early.iter().filter_map(loaded).map(|local| (local, p.fresh("held"))).collect();
        Self { copies, early, held }
    }

    /// Prints the early loads, if `any_exists`. `locate` sets the indices of a copy, or those of
    /// another of this work-item's iterations if that copy is beyond the end.
    pub fn load(&self, p: &mut Printer, any_exists: &str, locate: impl FnOnce(&mut Printer)) {
        if self.held.is_empty() {
            return;
        }
        for (local, name) in &self.held {
            emit!(p, "{} {name}[{}];", CType::of(p.kernel.locals[*local].ty), self.copies);
        }
        emit!(p, "if ({any_exists}) {{");
        self.open(p);
        locate(p);
        p.block(&self.early, &mut Keep(self));
        emit!(p, "}}\n}}");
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

    fn holder(&self, stmt: &Stmt) -> Option<&(LocalId, String)> {
        let local = loaded(stmt)?;
        self.held.iter().find(|held| held.0 == local)
    }
}

struct Keep<'a>(&'a Batch);

impl Lowering for Keep<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        p.stmt(stmt, &mut Plain);
        if let Some((local, name)) = self.0.holder(stmt) {
            emit!(p, "{name}[copy] = {};", p.local_name(*local));
        }
        true
    }
}

struct Reuse<'a>(&'a Batch, &'a mut dyn Lowering);

impl Lowering for Reuse<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        let Some((local, name)) = self.0.holder(stmt) else { return self.1.stmt(p, stmt) };
        p.set(*local, &format!("{name}[copy]"));
        true
    }
}

fn loaded(stmt: &Stmt) -> Option<LocalId> {
    if let StmtKind::Load { local, .. } = stmt.kind { Some(local) } else { None }
}

/// The loads that every iteration makes whatever it has done before, with what they depend on.
fn early_part(p: &Printer, body: &[Stmt], carried: &[LocalId]) -> Block {
    let (kernel, definitions) = (&p.kernel, Definitions::of(body, carried));
    let mut late: FxHashSet<_> = carried.iter().copied().collect();
    let (mut early, mut stored) = (Block::new(), FxHashSet::default());
    for stmt in body {
        let alone = std::slice::from_ref(stmt);
        if can_fail(alone) || !outer_exits(alone).is_empty() {
            break;
        }
        let mut is_early = match &stmt.kind {
            StmtKind::Assign { .. } | StmtKind::Index { .. } => true,
            StmtKind::Load { element, .. } => {
                matches!(kernel.arrays[element.array].storage, Storage::Input(_))
                    && !stored.contains(&element.array)
                    && (stored.is_empty() || !p.variant.overlapping)
            }
            _ => false,
        };
        is_early &= stmt.assigned().iter().all(|&local| definitions.is_stable(local));
        for operand in stmt.operands() {
            kernel.exprs.locals(operand, &mut |local| is_early &= !late.contains(&local));
        }
        if is_early {
            early.push(stmt.clone());
        } else {
            granum_ir::walk(alone, &mut |stmt| late.extend(stmt.assigned()));
            stored.extend(written_arrays(alone));
        }
    }
    let mut needed = FxHashSet::default();
    early.reverse();
    early.retain(|stmt| {
        let is_needed = loaded(stmt).is_some() || needed.contains(&stmt.assigned()[0]);
        for operand in stmt.operands().into_iter().filter(|_| is_needed) {
            kernel.exprs.locals(operand, &mut |local| _ = needed.insert(local));
        }
        is_needed
    });
    early.reverse();
    early
}

fn weight(p: &Printer, body: &[Stmt]) -> usize {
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
