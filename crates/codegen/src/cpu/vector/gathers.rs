//! Indices that come from data. They are checked in as few bits as they have, and a negative one
//! hands the group back like any other that is out of range.

use granum_ir::{Element, Expr, ExprId, LocalId, MessageId, Scalar, StmtKind};
use granum_passes::Definitions;

use super::checks::Failing;
use super::{Access, Vector};
use crate::c::{Printer, emit};
use crate::cpu::tuning::MOST_LANES_CHECKED_SINGLY;

impl Vector<'_> {
    /// Checks `index` and assigns it to `position`, or returns false if it has no quicker way.
    pub(super) fn gathered_index(
        &mut self,
        p: &mut Printer,
        position: LocalId,
        index: ExprId,
        extent: ExprId,
        retry: MessageId,
    ) -> bool {
        let (source, extent) = (self.index_source(p, position, index), p.expr(extent));
        let value = match &source {
            Some(source) if self.plan.lanes <= MOST_LANES_CHECKED_SINGLY => {
                for lane in self.reload(p, position, source) {
                    self.fail(
                        p,
                        Failing::All(format!("(ulong){lane} >= (ulong){extent}")),
                        retry,
                        &[],
                    );
                }
                self.value(p, index)
            }
            _ => {
                let Some(small) = self.small_index(p, index) else { return false };
                let ty = self.ty(Scalar::U32);
                let small = self.keep(p, ty, "at", &format!("as_{ty}({small})"));
                let outside = format!("({small} >= ({ty})((uint)min({extent}, (long)INT_MAX)))");
                self.fail(
                    p,
                    Failing::Some(Printer::convert(&outside, ty.signed(), self.truth)),
                    retry,
                    &[],
                );
                if let Some(source) = &source {
                    self.reload(p, position, source);
                }
                Printer::convert(&small, ty, self.ty(Scalar::I64))
            }
        };
        self.assign(p, position, &value);
        true
    }

    /// An index in 32 bits, if it comes from as few or from a float. It is negative if it does not fit.
    fn small_index(&self, p: &mut Printer, index: ExprId) -> Option<String> {
        let Expr::Cast(source) = p.kernel.exprs[index] else { return None };
        let (from, to) = (self.ty(p.kernel.exprs.ty(source)), self.ty(Scalar::I32));
        if from.scalar.is_float() && !from.is_wide() {
            let value = self.value(p, source);
            let value = self.keep(p, from, "at", &value);
            let fitting = format!("select(({from})-1, {value}, fabs({value}) < ({from})0x1p31f)");
            return Some(Printer::convert(&fitting, from, to));
        }
        let is_small = p.kernel.exprs.ty(source).is_integer() && from.scalar.bytes() <= 4;
        is_small.then(|| Printer::convert(&self.value(p, source), from, to))
    }

    /// The first of the adjacent elements that an index was loaded from, if they all still hold it.
    fn index_source(&self, p: &Printer, position: LocalId, index: ExprId) -> Option<Element> {
        let (exprs, body) = (&p.kernel.exprs, &self.plan.body);
        let definitions = Definitions::of(body, &[]);
        let origin = |local: LocalId| {
            body.iter()
                .find(|stmt| definitions.is_stable(local) && stmt.assigned().contains(&local))
        };
        let loaded =
            exprs.as_local(if let Expr::Cast(inner) = exprs[index] { inner } else { index })?;
        let StmtKind::Load { element, .. } = &origin(loaded)?.kind else { return None };
        let is_still_there = origin(position).is_some()
            && !self.is_masked
            && !p.variant.overlapping
            && !p.writes(element.array)
            && p.address_space(element.array) == "__global"
            && p.kernel.arrays[element.array].element.is_integer()
            && Access::of(p, self.plan, element) == Access::Contiguous
            && element.indices.iter().all(|&index| definitions.is_stable_expr(exprs, index));
        is_still_there.then(|| element.clone())
    }

    /// Reads each lane again, which is faster than taking it out of a vector. Without `volatile` a
    /// driver undoes that.
    fn reload(&mut self, p: &mut Printer, position: LocalId, source: &Element) -> Vec<String> {
        let (first, ty) = (p.place(source), self.stored_type(p, source).lane());
        let names: Vec<_> = (0..self.plan.lanes).map(|_| p.fresh("at")).collect();
        for (lane, name) in names.iter().enumerate() {
            emit!(p, "const long {name} = ((volatile __global const {ty} *)&{first})[{lane}];");
        }
        self.positions.insert(position, names.clone());
        names
    }
}
