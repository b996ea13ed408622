//! Prepares a loop to run several trips at once, one in each lane of a vector.
//!
//! The scalar loop stays beside the vector one. So the vector code may speculate on the usual case,
//! and bail out to the scalar loop when that does not hold. The pass splits the body by how often
//! each part must run, and finds how the rest differs between lanes.
//!
//! ```text
//!                                  invariants:  c = a * b
//! c = a * b                        edges:       start = (first + 1) % n
//! y[i] = c * x[(i + 1) % n]   =>                bail out unless start + reach < n
//!                                  body:        y[i] = c * x[start + (i - first)]
//! ```

use granum_ir::{Block, Exit, ExitId, Kernel, LocalId, Scalar, Stmt};

use super::hoist::hoist_invariants;
use super::narrow::narrow_locals;
use super::promote::promote_reads;
use super::version::{Bailouts, speculate};
use crate::analysis::{Reduction, Uniformity};
use crate::{edit, simplify};

#[derive(Debug)]
pub struct VectorLoop {
    pub lanes: usize,
    /// The integer type of masks, which is as wide as most of the data.
    pub mask: Scalar,
    pub counter: LocalId,
    /// The schedule sets these before `edges` runs: the first trip of a run of groups, and how far
    /// its last is from that.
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
    pub bailouts: Bailouts,
    /// Each with the locals that stand for its own in `body`.
    pub reductions: Vec<(Reduction, Vec<LocalId>)>,
    pub uniformity: Uniformity,
}

impl VectorLoop {
    /// The trips of the loop must not depend on each other except through `reductions`. The scalar
    /// loop may change the locals in `records` between two runs.
    pub fn new(
        kernel: &mut Kernel,
        body: &[Stmt],
        counter: LocalId,
        (reductions, records): (&[Reduction], &[LocalId]),
        (lanes, mask): (usize, Scalar),
    ) -> Self {
        let mut body = body.to_vec();
        let own_copies = |&it: &Reduction| (it, edit::rename(kernel, &mut body, &it.locals()));
        let reductions: Vec<_> = reductions.iter().map(own_copies).collect();
        let carried: Vec<_> = reductions.iter().flat_map(|(_, locals)| locals.clone()).collect();
        let (bailouts, group) = (Bailouts::new(kernel), kernel.exits.push(Exit));
        let [first, reach] = ["first", "reach"].map(|name| kernel.add_local(name, Scalar::I64));

        promote_reads(kernel, &mut body, &carried, counter);
        speculate(kernel, &mut body, counter, [first, reach], bailouts);
        simplify::simplify_part(kernel, &mut body, &carried);
        let moving = [&[counter, first, reach], records].concat();
        let invariants = hoist_invariants(kernel, &mut body, &carried, &moving, None);
        let edges = hoist_invariants(kernel, &mut body, &carried, &[counter], Some(bailouts));
        let analyse = |kernel: &Kernel, body: &Block| {
            Uniformity::of(kernel, body, counter, &carried, bailouts.both(), group)
        };
        let mut uniformity = analyse(kernel, &body);
        if narrow_locals(kernel, &mut body, &uniformity, &carried, mask, bailouts.in_body) {
            uniformity = analyse(kernel, &body);
        }
        edit::validate_after("vectorise", kernel, &body, &carried);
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
            bailouts,
            reductions,
            uniformity,
        }
    }

    /// Whether a lane can fail at a point where the group can no longer bail out.
    pub fn fails_in_lanes(&self) -> bool {
        granum_ir::contains(&self.body, &|stmt| {
            stmt.failure().is_some_and(|failure| !self.bailouts.both().contains(&failure))
        })
    }
}
