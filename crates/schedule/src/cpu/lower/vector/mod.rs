//! Lowers a vector loop: groups of trips in lanes, with the scalar loop for the rest.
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
mod values;

use granum_ir::low::{Expr, Label, Type, Var};
use granum_ir::{LocalId, Scalar, Service, Stmt, StmtKind};
use granum_passes::analysis::{Shape, Uniformity};
use rustc_hash::FxHashMap;

pub(super) use runs::{condition, lower};

use crate::cpu::choose::Vectorised;
use crate::lower::{Builder, Lowering};

/// Lowers the statements of one group.
struct Vector<'a> {
    plan: &'a Vectorised,
    uniformity: &'a Uniformity,
    /// The type of masks and of varying booleans.
    truth: Type,
    run: Run,
    live: Var,
    /// Whether some lanes may be inactive here.
    is_masked: bool,
    regions: Vec<control::Region>,
    /// The lanes of those positions that are also held as scalars.
    positions: FxHashMap<LocalId, Vec<Var>>,
}

/// The variables by which a group steers the loop around it.
#[derive(Clone, Copy)]
struct Run {
    counter: Var,
    stop: Var,
    /// The trips of the present run, and the most that the next may have, if runs are tested.
    length: Var,
    most: Option<Var>,
    /// The first trip that has not run yet.
    next: Var,
    /// Where the next narrower loop starts, the trip at which it stops, and its lanes.
    rest: Label,
    rest_stop: Var,
    rest_lanes: usize,
    /// Whether this row's stores bypass the cache, if any can.
    streams: Option<Var>,
}

impl Lowering for Vector<'_> {
    fn stmt(&mut self, b: &mut Builder, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Assign { local, .. } | StmtKind::Load { local, .. }
                if !self.varies(*local) =>
            {
                return false;
            }
            StmtKind::Assign { local, value } => {
                let value = self.value(b, *value);
                self.assign(b, *local, value);
            }
            StmtKind::Index { .. } => self.index(b, stmt),
            StmtKind::Check { holds, failure, values } => self.check(b, *holds, *failure, values),
            StmtKind::Load { local, element } => self.load(b, *local, element),
            StmtKind::Store { element, value } => self.store(b, element, *value),
            StmtKind::Atomic { .. } => self.atomic(b, stmt),
            StmtKind::If { condition, then, otherwise } => {
                self.branch(b, *condition, [then, otherwise])
            }
            StmtKind::For { exit, body, .. }
            | StmtKind::Loop { exit, body }
            | StmtKind::Scope { exit, body } => {
                self.labelled(b, stmt, *exit, body);
            }
            StmtKind::Exit(exit) => self.leave(b, *exit),
            &StmtKind::Call {
                service: Service::Reserve { slot, failure },
                ref arguments,
                result: Some(local),
            } => {
                let lanes = self.truth.lanes;
                b.reserve(local, (slot, lanes), arguments, |b, is_full| {
                    self.fail(b, is_full, failure, &arguments[..1])
                });
            }
            StmtKind::Print { .. }
            | StmtKind::Nested(_)
            | StmtKind::Single { .. }
            | StmtKind::Barrier
            | StmtKind::Call { .. }
            | StmtKind::Scratch { .. } => return false,
        }
        true
    }

    fn local_type(&self, b: &Builder, local: LocalId) -> Type {
        let ty = b.kernel.locals[local].ty;
        if self.varies(local) { self.ty(ty) } else { ty.into() }
    }
}

impl Vector<'_> {
    fn ty(&self, scalar: Scalar) -> Type {
        if scalar == Scalar::Bool { self.truth } else { self.truth.with(scalar) }
    }

    fn varies(&self, local: LocalId) -> bool {
        self.uniformity.local(local) == Shape::Varying
    }

    /// The lanes of `mask` that are active.
    fn active(&self, mask: Expr) -> Expr {
        if self.is_masked { self.live & mask } else { mask }
    }
}
