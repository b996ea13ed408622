//! Checks in lanes. Most hand the group back; the rest report and switch the failed lanes off.

use granum_ir::{ExprId, LocalId, MessageId, Scalar};
use granum_passes::Shape;

use super::Vector;
use crate::c::{Printer, emit};
use crate::cpu::iterations::iteration_number;

/// The lanes for which a check fails.
pub(super) enum Failing {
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
        if let Some(failure) =
            failure.filter(|_| is_retry && shape == Shape::Varying && self.is_uniform(p, &[extent]))
            && self.gathered_index(p, local, index, extent, failure)
        {
            return;
        }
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
            self.assign(p, local, &position)
        }
    }

    pub(super) fn fail(
        &mut self,
        p: &mut Printer,
        failing: Failing,
        failure: MessageId,
        values: &[ExprId],
    ) {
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
        let rank = iteration_number(p, Some((self.plan.counter, "lane")));
        emit!(p, "{}", p.report(&rank, Some(self.plan.counter)));
        match failing {
            Failing::All(_) => self.leave(p, self.plan.group),
            Failing::Some(_) => self.drop_lanes(p, &lanes),
        }
        emit!(p, "}}");
    }
}
