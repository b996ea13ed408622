//! Checks in lanes. Most hand the group back; the rest report and switch the failed lanes off.

use granum_ir::{Expr, ExprId, LocalId, MessageId, Scalar, StmtKind};
use granum_passes::{Definitions, Shape};

use super::{Access, Vector};
use crate::c::{Printer, emit};
use crate::cpu::iterations::iteration_number;

/// The lanes for which a check fails.
enum Failing {
    /// All of them, if this scalar condition holds.
    All(String),
    Some(String),
}

impl Vector<'_> {
    pub(super) fn check(
        &mut self,
        p: &mut Printer,
        holds: ExprId,
        failure: MessageId,
        values: &[ExprId],
    ) {
        let operands: Vec<_> = values.iter().copied().chain([holds]).collect();
        let is_retry = self.plan.retries.includes(failure);
        let failing = match self
            .is_uniform(p, if is_retry { &operands[values.len()..] } else { &operands })
        {
            true => Failing::All(format!("!{}", p.expr(holds))),
            false => Failing::Some(format!("~{}", self.value(p, holds))),
        };
        self.fail(p, failing, failure, values);
    }

    pub(super) fn index(
        &mut self,
        p: &mut Printer,
        local: LocalId,
        index: ExprId,
        extent: ExprId,
        failure: Option<MessageId>,
    ) {
        let is_retry = failure.is_some_and(|failure| self.plan.retries.includes(failure));
        let shape =
            if self.is_uniform(p, &[extent]) { self.shape(p, index) } else { Shape::Varying };
        let (position, failing) = match shape {
            Shape::Uniform => {
                let (position, extent) = p.wrapped_index(index, extent);
                let outside = format!("(ulong){position} >= (ulong){extent}");
                (position, Failing::All(outside))
            }
            Shape::Linear(slope) if is_retry => {
                let (first, extent, rise) =
                    (p.expr(index), p.expr(extent), slope * (self.plan.lanes as i64 - 1));
                let outside =
                    format!("max((ulong){first}, (ulong){first} + {rise}L) >= (ulong){extent}");
                (first, Failing::All(outside))
            }
            _ if is_retry
                && self.is_uniform(p, &[extent])
                && let Some(small) = self.small_index(p, index) =>
            {
                let (ty, extent) = (self.ty(Scalar::U32), p.expr(extent));
                let small = self.keep(p, ty, "at", &format!("as_{ty}({small})"));
                let outside = format!("({small} >= ({ty})((uint)min({extent}, (long)INT_MAX)))");
                let position = Printer::convert(&small, ty, self.ty(Scalar::I64));
                (position, Failing::Some(Printer::convert(&outside, ty.signed(), self.truth)))
            }
            _ => {
                let ty = self.ty(Scalar::I64);
                let (mut position, extent) = (self.value(p, index), self.value(p, extent));
                position = self.keep(p, ty, "at", &position);
                if !is_retry {
                    position = self.keep(
                        p,
                        ty,
                        "at",
                        &format!("{position} + ({extent} & {position} >> 63)"),
                    );
                }
                let outside = format!("(as_{0}({position}) >= as_{0}({extent}))", ty.unsigned());
                (position, Failing::Some(Printer::convert(&outside, ty, self.truth)))
            }
        };
        let is_scalar = matches!(failing, Failing::All(_));
        if let Some(failure) = failure {
            self.fail(p, failing, failure, &[index, extent]);
        }
        if is_scalar {
            self.assign_scalar(p, local, &position, shape)
        } else {
            self.assign(p, local, &position);
            if is_retry {
                self.reload(p, local, index);
            }
        }
    }

    /// Reads each lane of a checked position again from where it was loaded, which is faster than
    /// taking it out of a vector. Without `volatile` a driver undoes that.
    fn reload(&mut self, p: &mut Printer, position: LocalId, index: ExprId) {
        let (exprs, body) = (&p.kernel.exprs, &self.plan.body);
        let definitions = Definitions::of(body, &[]);
        let origin = |local: LocalId| {
            body.iter()
                .find(|stmt| definitions.is_stable(local) && stmt.assigned().contains(&local))
        };
        let loaded =
            exprs.as_local(if let Expr::Cast(inner) = exprs[index] { inner } else { index });
        let Some(StmtKind::Load { element, .. }) = loaded.and_then(origin).map(|stmt| &stmt.kind)
        else {
            return;
        };
        let is_still_there = origin(position).is_some()
            && !self.is_masked
            && !p.variant.overlapping
            && !p.writes(element.array)
            && p.kernel.arrays[element.array].element.is_integer()
            && Access::of(p, self.plan, element) == Access::Contiguous
            && element.indices.iter().all(|&index| definitions.is_stable_expr(exprs, index));
        if is_still_there && p.address_space(element.array) == "__global" {
            let (first, ty) = (p.place(element), self.stored_type(p, element).lane().unsigned());
            let names: Vec<_> = (0..self.plan.lanes).map(|_| p.fresh("at")).collect();
            for (lane, name) in names.iter().enumerate() {
                emit!(p, "const long {name} = ((volatile __global const {ty} *)&{first})[{lane}];");
            }
            self.positions.insert(position, names);
        }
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

    fn fail(&mut self, p: &mut Printer, failing: Failing, failure: MessageId, values: &[ExprId]) {
        let (test, lanes) = match &failing {
            Failing::All(test) => (test.clone(), "live".to_owned()),
            Failing::Some(lanes) => {
                let lanes = self.keep(p, self.truth, "failed", &self.active(lanes));
                (self.any(&lanes), lanes)
            }
        };
        emit!(p, "if (RARE({test})) {{");
        if self.plan.retries.includes(failure) {
            match failure == self.plan.retries.at_edge {
                true => self.shorten_run(p),
                false => self.hand_back(p, &self.plan.lanes.to_string()),
            }
            return emit!(p, "}}");
        }
        emit!(p, "int lane = 0;\nwhile (!{lanes}[lane]) lane++;");
        let word = |&value: &ExprId| {
            let (ty, vector) = (p.kernel.exprs.ty(value), self.value(p, value));
            Printer::to_word(
                &format!("{}[lane]", self.keep(p, self.ty(ty), "culprit", &vector)),
                ty,
            )
        };
        let words: Vec<_> = values.iter().map(word).collect();
        p.set_failure(failure, &words);
        emit!(
            p,
            "report(status, {}, failure);",
            iteration_number(p, Some((self.plan.counter, "lane")))
        );
        match failing {
            Failing::All(_) => self.leave(p, self.plan.group),
            Failing::Some(_) => self.drop_lanes(p, &lanes),
        }
        emit!(p, "}}");
    }
}
