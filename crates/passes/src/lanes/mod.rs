//! Prepares a loop to run several trips at once, one in each lane of a vector.
//!
//! The scalar loop stays beside the vector one, so the vector code may bet on the common case and
//! hand a group of trips back when it loses (`speculate`). What remains is classified by how it
//! differs between lanes (`shapes`).

mod dependences;
mod shapes;
mod speculate;

use granum_ir::{
    Accumulator, BinaryOp, Block, Exit, ExitId, Kernel, LocalId, Message, MessageId, MessageKind,
    Stmt, StmtKind,
};

use rustc_hash::FxHashSet;

use crate::Definitions;
pub use dependences::{Mentions, inner_reductions};
pub use shapes::{Shape, Shapes};

/// A value that outlives the trips, of which each lane keeps a copy.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    /// Lanes start at the identity.
    Joined(Accumulator),
    /// A running `Min` or `Max`. Lanes start at its present value.
    Extreme(LocalId, BinaryOp),
}

impl Reduction {
    pub fn locals(&self) -> Vec<LocalId> {
        match self {
            Self::Joined(accumulator) => accumulator.locals().to_vec(),
            Self::Extreme(local, _) => vec![*local],
        }
    }
}

/// Failures that are not errors: they hand the group back to the scalar loop.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    /// The group straddles a boundary. The next one, a single trip later, may not.
    pub at_edge: MessageId,
    /// Some lane met a negative index or an error, before anything was stored.
    pub in_body: MessageId,
}

impl Retries {
    pub fn includes(&self, failure: MessageId) -> bool {
        failure == self.at_edge || failure == self.in_body
    }
}

#[derive(Debug)]
pub struct LaneLoop {
    pub lanes: usize,
    pub counter: LocalId,
    /// Set to the counter of lane 0 before `body` runs.
    pub first: LocalId,
    /// Assignments that every group would make alike.
    pub invariants: Block,
    /// One group of trips.
    pub body: Block,
    /// Stands for the end of `body`, where failed lanes go.
    pub group: ExitId,
    pub retries: Retries,
    /// Each with the locals that stand for its own in `body`.
    pub reductions: Vec<(Reduction, Vec<LocalId>)>,
    pub shapes: Shapes,
}

impl LaneLoop {
    /// The trips of the loop must not depend on each other except through `reductions`.
    pub fn new(
        kernel: &mut Kernel,
        body: &[Stmt],
        counter: LocalId,
        reductions: &[Reduction],
        lanes: usize,
    ) -> Self {
        let mut body = body.to_vec();
        let reductions: Vec<_> = reductions
            .iter()
            .map(|&reduction| (reduction, own_copies(kernel, &mut body, reduction)))
            .collect();
        let carried: Vec<_> = reductions.iter().flat_map(|(_, locals)| locals.clone()).collect();
        let span = kernel.span;
        let [at_edge, in_body] = [(); 2].map(|()| {
            kernel.messages.push(Message {
                kind: MessageKind::Output,
                pieces: Vec::new(),
                span,
                callers: Vec::new(),
            })
        });
        let retries = Retries { at_edge, in_body };
        let first = kernel.add_local("first", kernel.locals[counter].ty);
        speculate::speculate(kernel, &mut body, counter, first, lanes, retries);
        crate::simplify_part(kernel, &mut body, &carried, false);
        let invariants = hoist_invariants(kernel, &mut body, &carried, [counter, first]);
        let group = kernel.exits.push(Exit);
        let shapes = Shapes::of(kernel, &body, counter, &carried, retries, group);
        Self { lanes, counter, first, invariants, body, group, retries, reductions, shapes }
    }

    /// Whether a lane can fail at a point where the group can no longer be handed back.
    pub fn fails_in_lanes(&self) -> bool {
        granum_ir::contains(&self.body, &|stmt| {
            stmt.failure().is_some_and(|id| !self.retries.includes(id))
        })
    }
}

/// Drivers do not move an assignment out of a loop if it has a branch in it, as `%` does.
fn hoist_invariants(
    kernel: &Kernel,
    body: &mut Block,
    carried: &[LocalId],
    moving: [LocalId; 2],
) -> Block {
    let definitions = Definitions::of(body, carried);
    let mut hoisted = FxHashSet::default();
    let is_invariant = |stmt: &mut Stmt| {
        let StmtKind::Assign { local, value } = stmt.kind else { return false };
        let mut is_invariant = definitions.is_stable(local);
        kernel.exprs.locals(value, &mut |read| {
            is_invariant &= hoisted.contains(&read)
                || !(definitions.is_assigned(read) || moving.contains(&read));
        });
        is_invariant && hoisted.insert(local)
    };
    body.extract_if(.., is_invariant).collect()
}

fn own_copies(kernel: &mut Kernel, body: &mut Block, reduction: Reduction) -> Vec<LocalId> {
    let copy = |original: LocalId| {
        let copy = kernel.locals.push(kernel.locals[original].clone());
        let read = kernel.read(copy);
        crate::rewrite(kernel, body, &mut |exprs, id| {
            if exprs.as_local(id) == Some(original) { read } else { id }
        });
        granum_ir::walk_mut(body, &mut |stmt| {
            stmt.assigned_mut()
                .into_iter()
                .filter(|local| **local == original)
                .for_each(|local| *local = copy);
        });
        copy
    };
    reduction.locals().into_iter().map(copy).collect()
}

/// Whether a statement does something that running the trip again would repeat.
fn has_effect(kernel: &Kernel, stmt: &Stmt) -> bool {
    let is_private =
        |array| matches!(kernel.arrays[array].storage, granum_ir::Storage::Private { .. });
    stmt.written().is_some_and(|element| !is_private(element.array))
        || matches!(stmt.kind, StmtKind::Print { .. })
}
