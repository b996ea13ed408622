//! [Checkpointing](super::checkpoints) inside an iteration, for a counted loop that changes only
//! numbers, such as the time loop of one member of an ensemble.
//!
//! All segments use one tape in turn. That of the last is still there when the reverse sweep starts,
//! so a loop with one segment runs no more often than it would with no checkpoints.
//!
//! ```text
//! for s in range(segments): checkpoints@[s] = x; forward sweep of segment s
//! for s in reversed(range(segments)):
//!     if s < segments - 1: x = checkpoints@[s]; forward sweep of segment s
//!     reverse sweep of segment s
//! ```

use granum_ir::{BinaryOp, Block, ExprId, LocalId, Scalar, Stmt, exposed_locals};
use granum_passes::analysis::assigned_locals;

use super::loops::Trip;
use super::{Reverse, Sweeps};
use crate::build::Builder;

/// A segment has this many trips, or about the square root of their number if that is more.
const LEAST_TRIPS: i64 = 1024;

impl Reverse<'_> {
    /// Whether a trip in a launch does the same again, given the same variables.
    pub(super) fn can_repeat(&self, trip: &Trip) -> bool {
        let Some(iteration) = &self.iteration else { return false };
        let is_lost = |it: &Stmt| it.is_load() && !iteration.reloadable.contains(&it.assigned()[0]);
        let has_state = |it: &Stmt| it.written().is_some() || it.is_call() || is_lost(it);
        !granum_ir::contains(&trip.sweeps.forward, &has_state)
    }

    pub(super) fn in_segments(
        &mut self,
        counter: LocalId,
        [start, stop]: [ExprId; 2],
        trip: Trip,
    ) -> Sweeps {
        let Trip { sweeps: Sweeps { forward: mut body, reverse: back }, frame, .. } = trip;
        let (b, mut forward) = (&mut *self.b, Block::new());
        let (count, segment) = (b.length(start, stop), b.kernel.add_local("segment", Scalar::I64));
        let size = segment_size(b, count);
        let (segments, number) = (b.ceiling(count, size), b.read(segment));
        let (assigned, mut state) = (assigned_locals(&body), exposed_locals(&b.kernel, &body));
        state.retain(|local| assigned.contains(local));
        let checkpoints = self.rows(&state, segments, &mut forward);
        let tape = self.rows(&frame.saved, size, &mut forward);

        let (b, mut bounds) = (&mut *self.b, Block::new());
        let has_several = b.lt(size, count);
        let (size, segments) =
            (b.name("size", size, &mut forward), b.name("segments", segments, &mut forward));
        let (before, position) = (b.mul(number, size), b.read(counter));
        let first = b.add(start, before);
        let first = b.name("first", first, &mut bounds);
        let (row, end) = (b.sub(position, first), b.add(first, size));
        let end = b.binary(BinaryOp::Min, end, stop);
        tape.store(b, row, &mut body);
        let (sweep, zero) = (b.range(counter, first, end, body), b.int(0));
        let (mut once, mut again, mut loads) = (bounds.clone(), Block::new(), Block::new());
        checkpoints.store(b, number, &mut once);
        once.push(sweep.clone());
        forward.push(b.range(segment, zero, segments, once));

        checkpoints.load(b, number, &mut again);
        again.push(sweep);
        b.isolate(&mut again);
        let last = b.plus(segments, -1);
        let is_earlier = b.lt(number, last);
        let is_overwritten = b.all([has_several, is_earlier]);
        if let Some(it) = self.iteration.as_mut().filter(|it| it.is_outer(b, count)) {
            it.batches.reruns.push(has_several);
        }
        let (own, mut each) = (assigned_locals(&bounds), bounds);
        each.push(b.when(is_overwritten, again));
        tape.load(b, row, &mut loads);
        let back = self.restored(frame, loads, back);
        each.extend(self.backwards(counter, [first, end], back, false));
        self.b.rename(&mut each, &own);
        Sweeps { forward, reverse: self.backwards(segment, [zero, segments], each, false) }
    }
}

/// It uses integers alone, so that serial code and every device work out the same.
fn segment_size(b: &mut Builder, count: ExprId) -> ExprId {
    let mut size = b.int(LEAST_TRIPS);
    for root in [2, 4, 16, 64].map(|times| times * LEAST_TRIPS) {
        let (is_short, longer) = (b.with(BinaryOp::Lt, count, root * root / 2), b.int(root));
        size = b.select(is_short, size, longer);
    }
    let size = b.binary(BinaryOp::Min, size, count);
    b.with(BinaryOp::Max, size, 1)
}
