//! Checks in lanes. Most bail out to the scalar loop; the rest report and switch the failed lanes
//! off.

use granum_ir::low::{Expr, Unroll, Value};
use granum_ir::{ExprId, MessageId, Scalar, Stmt, StmtKind};
use granum_passes::analysis::Shape;

use super::Vector;
use crate::cpu::tuning::{EDGE_MARGIN, RUN_FACTOR};
use crate::lower::{Builder, Header};

impl Vector<'_> {
    fn is_bailout(&self, failure: MessageId) -> bool {
        self.plan.vector.bailouts.both().contains(&failure)
    }

    pub fn check(&mut self, b: &mut Builder, holds: ExprId, failure: MessageId, values: &[ExprId]) {
        let is_uniform = self.is_uniform(b, &[holds])
            && (self.is_bailout(failure) || self.is_uniform(b, values));
        let holds = if is_uniform { b.value(holds) } else { self.value(b, holds) };
        self.fail(b, !holds, failure, values);
    }

    pub fn index(&mut self, b: &mut Builder, stmt: &Stmt) {
        let StmtKind::Index { local, index, extent, failure } = stmt.kind else { return };
        // A bailout covers negative indices, so then the position is the index.
        let (bailout, has_one_extent) =
            (failure.filter(|&it| self.is_bailout(it)), self.is_uniform(b, &[extent]));
        let shape = if has_one_extent { self.shape(b, index) } else { Shape::Varying };
        if let Some(bailout) = bailout.filter(|_| shape == Shape::Varying && has_one_extent)
            && self.gathered_index(b, local, index, extent, bailout)
        {
            return;
        }
        let (position, outside) = match shape {
            Shape::Uniform => {
                let position = b.position(index, extent);
                (position.expr(), position.to(Scalar::U64).ge(b.value(extent).to(Scalar::U64)))
            }
            Shape::Linear(slope) if bailout.is_some() => {
                let (first, rise) = (b.value(index), slope * (self.truth.lanes as i64 - 1));
                let highest = first.to(Scalar::U64).max(first.to(Scalar::U64) + rise);
                (first, highest.ge(b.value(extent).to(Scalar::U64)))
            }
            _ => {
                let (index, extent) = (self.value(b, index), self.value(b, extent));
                let mut position = b.keep("at", index);
                if bailout.is_none() {
                    position = b.declare("at", position + (&extent & (position >> 63)));
                }
                let unsigned = position.ty.unsigned();
                let outside = position.bitcast(unsigned).ge(extent.bitcast(unsigned));
                (position.expr(), outside.to(self.truth))
            }
        };
        if let Some(failure) = failure {
            self.fail(b, outside, failure, &[index, extent]);
        }
        match position.ty.is_vector() {
            true => self.assign(b, local, position),
            false => self.assign_scalar(b, local, position, shape),
        }
    }

    /// `failing` is a mask, or a boolean that speaks for all lanes.
    pub fn fail(&mut self, b: &mut Builder, failing: Expr, failure: MessageId, values: &[ExprId]) {
        let failed =
            failing.ty.is_vector().then(|| b.declare("failed", self.active(failing.clone())));
        b.when(failed.map_or(failing, |lanes| lanes.any()).rare(), |b| {
            if failure == self.plan.vector.bailouts.at_edge {
                return self.shorten_run(b);
            }
            if self.is_bailout(failure) {
                return self.bail_out(b, Expr::of(Scalar::I64, self.truth.lanes));
            }
            let (lanes, lane) = (failed.unwrap_or(self.live), b.declare_as("lane", Scalar::I32, 0));
            let search = Header::new(Unroll::Freely).condition(lanes.lane(lane).equals(0));
            b.repeat(search.step(lane, lane + 1), |_| {});
            let word = |&value: &ExprId| {
                let vector = self.value(b, value);
                b.keep("culprit", vector).lane(lane).to_word()
            };
            let words = values.iter().map(word).collect();
            b.apart(|b| {
                b.redeclare(self.plan.vector.counter, self.run.counter + lane.to(Scalar::I64));
                let rank = b.iteration_number();
                b.report_words(Expr::uint(failure.index()), words, rank);
            });
            match failed {
                Some(lanes) => self.drop_lanes(b, lanes),
                None => self.leave(b, self.plan.vector.group),
            }
        });
    }

    /// Gives up a run that straddles a boundary, for a shorter one or for single trips.
    fn shorten_run(&self, b: &mut Builder) {
        let (run, lanes) = (self.run, self.truth.lanes);
        if let Some(most) = run.most {
            let was_cut = most.lt(run.stop - run.counter);
            let shorter = was_cut.select(run.length / RUN_FACTOR, run.length - EDGE_MARGIN);
            b.assign(most, shorter.max(lanes));
            b.continue_if(run.length.gt(lanes));
        }
        b.assign(run.rest_stop, run.counter + run.rest_lanes);
        b.jump(run.rest);
    }

    /// Abandons the group, and has the narrower loop run this many trips.
    pub fn bail_out(&self, b: &mut Builder, trips: Expr) {
        let run = self.run;
        b.assign(run.rest_stop, run.counter + trips);
        b.assign(run.counter, run.counter.max(run.next));
        b.jump(run.rest);
    }
}
