//! Stores of whole arrays by loops. As in NumPy, the source may overlap the target.

use granum_ir::{BinaryOp::*, ExprId};

use super::deferred::is_written_out;
use super::extents::MAX_FIXED_EXTENT;
use crate::fault::Outcome;
use crate::translator::Translator;
use crate::value::{Axis, Value, View};

impl Translator<'_, '_> {
    /// Whether a store is too long to write out, or has a length that only a launch knows.
    pub fn is_copied_by_loops(&self, target: &Value, source: &Value) -> bool {
        let Value::View(_) = source else { return source.deferred().is_some() };
        let is_open = self.fixed_shape(target).is_none();
        match self.fixed_shape(source) {
            None => is_open,
            // The loops stretch no axis of length 1.
            Some(shape) if shape.contains(&1) => false,
            Some(shape) => (is_open && shape.len() < target.rank()) || !is_written_out(&shape),
        }
    }

    /// `target[...] = source`, for a view or a deferred array of at most the target's rank.
    pub fn copy_by_loops(&mut self, target: &View, source: &Value) -> Outcome<()> {
        let overlaps = |view: &&View| {
            !view.arrays().is_empty() && shares_array(view, target) || view.store == target.store
        };
        let is_single =
            |axis: &Axis| self.ir.as_int(axis.length) == Some(1) || axis.nominal == Some(1);
        // An axis of length 1 that is stretched stays on its element while the target's moves on.
        let keeps_pace = |view: &View| {
            view.axes.len() == target.axes.len()
                && view.axes.iter().zip(&target.axes).all(|(own, other)| {
                    (own.along, own.step) == (other.along, other.step)
                        && (!is_single(own) || is_single(other))
                })
        };
        let is_in_place = |view: &View| {
            keeps_pace(view)
                && view.axes.iter().all(|axis| view.origin[axis.along] == target.origin[axis.along])
        };
        let (views, gathered) = (source.views(), source.gathered_views());
        let moved: Vec<_> =
            views.into_iter().filter(overlaps).filter(|v| !is_in_place(v)).collect();
        let is_tangled =
            gathered.iter().any(overlaps) || moved.iter().any(|view| !keeps_pace(view));
        let lengths: Vec<_> = target.axes.iter().map(|axis| axis.length).collect();
        if moved.len() > 1 {
            self.fix_extents(&lengths, MAX_FIXED_EXTENT)?;
        }
        let is_fixed = lengths.iter().all(|&length| self.ir.as_int(length).is_some());
        if is_tangled || (moved.len() > 1 && is_fixed) {
            let copy = match source {
                Value::View(_) => self.call_with(&Value::known("numpy.copy"), [source.clone()])?,
                _ => source.clone(),
            };
            let copy = self.force(&copy)?;
            return self.copy_elements(target, &copy);
        }
        let [mut forward, mut backward] = [self.ir.exprs().bool(true); 2];
        for view in moved {
            let [ahead, behind] = self.safe_directions(view, target);
            (forward, backward) =
                (self.ir.op(And, forward, ahead), self.ir.op(And, backward, behind));
        }
        let forward = self.ir.share(forward);
        if self.ir.as_int(forward) != Some(1) {
            let either = self.ir.op(Or, forward, backward);
            let text = "this store reads elements on both sides of those that it writes";
            self.require(either, "ValueError", text, &[]);
        }
        let arguments = [target.clone().into(), source.clone(), Value::weak(forward)];
        self.call_prelude("copy_into", arguments).map(drop)
    }

    /// Whether a forward and a backward copy each read `source`'s elements before writing them.
    fn safe_directions(&mut self, source: &View, target: &View) -> [ExprId; 2] {
        let mut is_apart = self.ir.exprs().bool(false);
        let [mut is_ahead, mut is_behind] = [self.ir.exprs().bool(true); 2];
        let zero = self.ir.int(0);
        // The outermost axis along which the two differ decides.
        for axis in target.axes.iter().rev() {
            let distance = self.ir.op(Sub, source.origin[axis.along], target.origin[axis.along]);
            let lead = self.ir.op(Mul, distance, axis.step);
            let (is_level, leads, lags) = (
                self.ir.op(Eq, lead, zero),
                self.ir.op(Lt, zero, lead),
                self.ir.op(Lt, lead, zero),
            );
            is_ahead = self.ir.exprs().select(is_level, is_ahead, leads);
            is_behind = self.ir.exprs().select(is_level, is_behind, lags);
        }
        for (along, (&from, &to)) in source.origin.iter().zip(&target.origin).enumerate() {
            if target.axes.iter().all(|axis| axis.along != along) {
                let differs = self.ir.op(Ne, from, to);
                is_apart = self.ir.op(Or, is_apart, differs);
            }
        }
        [is_ahead, is_behind].map(|is_safe| self.ir.op(Or, is_apart, is_safe))
    }
}

fn shares_array(a: &View, b: &View) -> bool {
    a.arrays().iter().any(|array| b.arrays().contains(array))
}
