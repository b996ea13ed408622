//! Prepares a loop to run several trips at once, one in each lane of a vector.
//!
//! The scalar loop stays beside the vector one, so the vector code may bet on the common case and
//! hand a group of trips back when it loses (`speculate`). What remains is classified by how it
//! differs between lanes (`shapes`).

mod dependences;
mod hoist;
mod residents;
mod shapes;
mod slim;
mod speculate;

use granum_ir::{
    Accumulator, BinaryOp, Block, Exit, ExitId, Kernel, LocalId, Message, MessageId, MessageKind,
    Scalar, Stmt, StmtKind,
};

pub use dependences::{InnerLoop, inner_reductions};
use hoist::hoist;
pub use shapes::{Shape, Shapes};

use crate::access::is_private;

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
    /// The run straddles a boundary. A shorter one, or one that starts a trip later, may not.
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
    /// The integer type of masks, which is as wide as most of the data.
    pub mask: Scalar,
    pub counter: LocalId,
    /// Before `edges` run: the first trip of a run of groups, and how far its last is from that.
    pub first: LocalId,
    pub reach: LocalId,
    /// Assignments that every group would make alike.
    pub invariants: Block,
    /// Tests that hold for a whole run if they hold at its ends, and the values that they find.
    pub edges: Block,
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
        mask: Scalar,
        overlapping: bool,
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
        let [first, reach] = ["first", "reach"].map(|name| kernel.add_local(name, Scalar::I64));
        residents::keep_residents(kernel, &mut body, &carried, counter, overlapping, in_body);
        speculate::speculate(kernel, &mut body, counter, [first, reach], retries);
        crate::simplify_part(kernel, &mut body, &carried, false);
        let invariants = hoist(kernel, &mut body, &carried, &[counter, first, reach], None);
        let edges = hoist(kernel, &mut body, &carried, &[counter], Some(retries));
        let group = kernel.exits.push(Exit);
        let mut shapes = Shapes::of(kernel, &body, counter, &carried, retries, group);
        if slim::slim_locals(kernel, &mut body, &shapes, &carried, mask, in_body) {
            shapes = Shapes::of(kernel, &body, counter, &carried, retries, group);
        }
        Self {
            lanes,
            mask,
            counter,
            first,
            reach,
            invariants,
            edges,
            body,
            group,
            retries,
            reductions,
            shapes,
        }
    }

    /// Whether a lane can fail at a point where the group can no longer be handed back.
    pub fn fails_in_lanes(&self) -> bool {
        granum_ir::contains(&self.body, &|stmt| {
            stmt.failure().is_some_and(|id| !self.retries.includes(id))
        })
    }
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

/// Whether a statement, or one inside it, does something that running the trip again would repeat.
fn has_effect(kernel: &Kernel, stmt: &Stmt) -> bool {
    granum_ir::contains(std::slice::from_ref(stmt), &|stmt| {
        stmt.written().is_some_and(|element| !is_private(kernel, element.array))
            || matches!(stmt.kind, StmtKind::Print { .. })
    })
}
