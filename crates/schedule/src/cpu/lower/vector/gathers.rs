//! Indices that come from data. They are checked in as few bits as they have, and a negative one
//! bails out like any other that is out of range.

use granum_ir::low::{Access, Expr, Op, Value, Var};
use granum_ir::{self as ir, BuiltinId, Element, ExprId, LocalId, MessageId, Scalar, StmtKind};
use granum_passes::analysis::{Definitions, LaneAccess};

use super::Vector;
use crate::cpu::tuning::MOST_LANES_CHECKED_SINGLY;
use crate::lower::Builder;

impl Vector<'_> {
    /// Checks `index` and assigns it to `position`, or returns false if it has no quicker way.
    pub fn gathered_index(
        &mut self,
        b: &mut Builder,
        position: LocalId,
        index: ExprId,
        extent: ExprId,
        bailout: MessageId,
    ) -> bool {
        let (source, extent) = (self.index_source(b, position, index), b.value(extent));
        let value = match &source {
            Some(source) if self.truth.lanes <= MOST_LANES_CHECKED_SINGLY => {
                for lane in self.reload(b, position, source) {
                    self.fail(b, lane.to(Scalar::U64).ge(extent.to(Scalar::U64)), bailout, &[]);
                }
                self.value(b, index)
            }
            _ => {
                let Some(small) = self.small_index(b, index) else { return false };
                let small = b.declare("at", small.bitcast(self.ty(Scalar::U32)));
                let limit = extent.min(i32::MAX).to(Scalar::U32).splat(self.truth.lanes);
                self.fail(b, small.ge(limit).to(self.truth), bailout, &[]);
                source.inspect(|source| _ = self.reload(b, position, source));
                small.to(self.ty(Scalar::I64))
            }
        };
        self.assign(b, position, value);
        true
    }

    /// An index in 32 bits, if it comes from as few or from a float. It is negative if it does not
    /// fit.
    fn small_index(&self, b: &mut Builder, index: ExprId) -> Option<Expr> {
        let ir::Expr::Cast(source) = b.kernel.exprs[index] else { return None };
        let (from, small) = (b.kernel.exprs.ty(source), self.ty(Scalar::I32));
        if from.is_float() {
            let value = self.value(b, source);
            let value = b.keep("at", value);
            let size = Expr::new(Op::Builtin(BuiltinId::named("fabs")?), value.ty, [value.expr()]);
            return Some(size.lt(1_i64 << 31).select(value, -1).to(small));
        }
        (from.is_integer() && from.bytes() <= 4).then(|| self.value(b, source).to(small))
    }

    /// The first of the adjacent elements that an index was loaded from, if they all still hold it.
    fn index_source(&self, b: &Builder, position: LocalId, index: ExprId) -> Option<Element> {
        let (exprs, body) = (&b.kernel.exprs, &self.plan.vector.body);
        let definitions = Definitions::of(&b.kernel.exprs, body, &[]);
        let origin = |local: LocalId| {
            body.iter()
                .find(|stmt| definitions.is_stable(local) && stmt.assigned().contains(&local))
        };
        let loaded =
            exprs.as_local(if let ir::Expr::Cast(inner) = exprs[index] { inner } else { index })?;
        let StmtKind::Load { element, .. } = &origin(loaded)?.kind else { return None };
        let is_still_there = origin(position).is_some()
            && !self.is_masked
            && b.kernel.layout.is_disjoint
            && !b.writes(element.array)
            && b.kernel.is_input(element.array)
            && b.kernel.arrays[element.array].element.is_integer()
            && self.uniformity.access(&b.kernel, element) == LaneAccess::Contiguous
            && element.indices.iter().all(|&index| definitions.is_stable_expr(exprs, index));
        is_still_there.then(|| element.clone())
    }

    /// Reads each lane again, which is faster than taking it out of a vector. Without `volatile` a
    /// driver undoes that.
    fn reload(&mut self, b: &mut Builder, position: LocalId, source: &Element) -> Vec<Var> {
        let first = b.address(source);
        let reload =
            |lane| b.declare("reloaded", first.at(lane).load_as(Access::Volatile).to(Scalar::I64));
        let lanes: Vec<_> = (0..self.truth.lanes).map(reload).collect();
        self.positions.insert(position, lanes.clone());
        lanes
    }
}
