//! Prints a [`LaneLoop`]: groups of trips in vector lanes, with the scalar loop for the rest.
//!
//! The mask `live` has -1 in each active lane. Code that touches memory runs only while some lane
//! is active, so whatever is uniform there is safe to do once. Inactive lanes never store, and
//! load only from inside the array.

mod checks;
mod control;
mod gathers;
mod memory;
mod reductions;
mod runs;
mod streams;
mod values;

use granum_ir::{LocalId, Scalar, Stmt, StmtKind};
use granum_passes::{LaneLoop, Shape};
use rustc_hash::FxHashMap;

pub(super) use memory::Access;
pub(super) use runs::{Role, print_loop};
pub(super) use streams::CACHE_LINE;

use crate::c::{CType, Lowering, Printer};

struct Vector<'a> {
    plan: &'a LaneLoop,
    /// The type of masks and of varying booleans.
    truth: CType,
    is_range: bool,
    run: &'a runs::Run,
    traffic: &'a streams::Traffic,
    /// Whether some lanes may be inactive here.
    is_masked: bool,
    regions: Vec<control::Region>,
    /// The names of the lanes of positions that are also held as scalars.
    positions: FxHashMap<LocalId, Vec<String>>,
}

impl Lowering for Vector<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Assign { local, value }
                if self.plan.shapes.local(*local) != Shape::Varying =>
            {
                let value = p.expr(*value);
                p.set(*local, &value);
            }
            StmtKind::Assign { local, value } => {
                let value = self.value(p, *value);
                self.assign(p, *local, &value);
            }
            StmtKind::Index { local, index, extent, failure } => {
                self.index(p, *local, *index, *extent, *failure)
            }
            StmtKind::Check { holds, failure, values } => self.check(p, *holds, *failure, values),
            StmtKind::Load { local, element } => return self.load(p, *local, element),
            StmtKind::Store { element, value } => self.store(p, element, *value),
            StmtKind::Atomic { op, element, value, old } => {
                self.atomic(p, *op, element, *value, *old)
            }
            StmtKind::If { condition, then, otherwise } => {
                self.branch(p, *condition, then, otherwise)
            }
            StmtKind::For { exit, body, .. }
            | StmtKind::Loop { exit, body }
            | StmtKind::Scope { exit, body } => {
                self.labelled(p, stmt, *exit, body);
            }
            StmtKind::Exit(exit) => self.leave(p, *exit),
            StmtKind::Print { .. }
            | StmtKind::Nested(_)
            | StmtKind::Single { .. }
            | StmtKind::Barrier
            | StmtKind::Scratch { .. } => return false,
        }
        true
    }

    fn local_type(&self, p: &Printer, local: LocalId) -> CType {
        let ty = p.kernel.locals[local].ty;
        if self.plan.shapes.local(local) == Shape::Varying { self.ty(ty) } else { CType::of(ty) }
    }
}

impl Vector<'_> {
    fn ty(&self, scalar: Scalar) -> CType {
        if scalar == Scalar::Bool { self.truth } else { self.truth.with(scalar) }
    }
}
