//! Values that outlive a group: a copy in each lane, joined when the loop ends.

use granum_ir::{BinaryOp, LocalId, Reducer};
use granum_passes::{LaneLoop, Reduction};

use crate::c::{CType, Printer, emit, literal};

/// The lanes' copies between groups. A group works on copies of them in turn, so that handing it
/// back loses nothing.
pub(super) struct Kept {
    copies: Vec<(LocalId, CType, String)>,
    truth: CType,
}

impl Kept {
    pub fn declare(p: &mut Printer, plan: &LaneLoop, truth: CType, stop: &str) -> Self {
        let mut kept = Vec::new();
        for (reduction, copies) in &plan.reductions {
            let starts = match *reduction {
                // Joining a location twice changes nothing, and lanes that start from the best seldom win.
                Reduction::Joined(acc) if acc.location.is_some() => {
                    acc.locals().into_iter().map(|local| p.local_name(local)).collect()
                }
                Reduction::Joined(acc) => acc
                    .reducer
                    .identity(p.kernel.locals[acc.value].ty)
                    .into_iter()
                    .map(literal)
                    .collect(),
                Reduction::Extreme(local, _) => vec![p.local_name(local)],
            };
            for (&copy, start) in copies.iter().zip(starts) {
                let (ty, name) = (truth.with(p.kernel.locals[copy].ty), p.local_name(copy));
                emit!(p, "{ty} {name}kept = {start};");
                kept.push((copy, ty, name));
            }
        }
        if !kept.is_empty() {
            emit!(
                p,
                "const bool has_groups = {} + {} <= {stop};",
                p.local_name(plan.counter),
                plan.lanes
            );
        }
        Self { copies: kept, truth }
    }

    pub fn start_run(&self, p: &mut Printer) {
        if let Some((.., name)) = self.copies.first() {
            emit!(p, "{} {name}is_new = -1;", self.truth);
        }
        self.copies.iter().for_each(|(_, ty, name)| emit!(p, "{ty} {name}before = 0;"));
    }

    /// Has [`Self::end_run`] undo the next group's first lanes, whose trips have been counted.
    pub fn repeat(&self, p: &mut Printer, count: &str) {
        let (truth, lane) = (self.truth, self.truth.lane());
        if let Some((.., name)) = self.copies.first() {
            let lanes = truth.build(|number| format!("({lane}){number}"));
            emit!(p, "{name}is_new = {lanes} >= ({truth})(({lane})({count}));");
        }
        self.copies.iter().for_each(|(.., name)| emit!(p, "{name}before = {name}kept;"));
    }

    pub fn end_run(&self, p: &mut Printer) {
        for (_, ty, name) in &self.copies {
            let (is_new, kept) = (format!("{}is_new", self.copies[0].2), format!("{name}kept"));
            emit!(
                p,
                "{kept} = {};",
                Printer::blend(&is_new, self.truth, &kept, &format!("{name}before"), *ty)
            );
        }
    }

    pub fn start_group(&self, p: &mut Printer) {
        self.copies
            .iter()
            .for_each(|(copy, ty, name)| p.assign(*copy, *ty, &format!("{name}kept")));
    }

    pub fn end_group(&self, p: &mut Printer) {
        for (copy, _, name) in &self.copies {
            emit!(p, "{name}kept = {name};");
            p.forget(*copy);
        }
    }

    pub fn finish(&self, p: &mut Printer, plan: &LaneLoop) {
        if !self.copies.is_empty() {
            emit!(p, "if (has_groups) {{");
            plan.reductions
                .iter()
                .for_each(|(reduction, copies)| fold(p, *reduction, copies, plan.lanes));
            emit!(p, "}}");
        }
    }
}

/// Joins the lanes of a reduction into its scalar.
fn fold(p: &mut Printer, reduction: Reduction, copies: &[LocalId], lanes: usize) {
    let kept: Vec<_> = copies.iter().map(|&copy| format!("{}kept", p.local_name(copy))).collect();
    let (local, op) = match reduction {
        Reduction::Joined(acc) if acc.reducer == Reducer::Sum => (acc.value, BinaryOp::Add),
        Reduction::Extreme(local, op) => (local, op),
        Reduction::Joined(acc) => {
            emit!(p, "for (int lane = 0; lane < {lanes}; lane++) {{");
            p.join(&acc, &kept.iter().map(|name| format!("{name}[lane]")).collect::<Vec<_>>());
            return emit!(p, "}}");
        }
    };
    let (mut ty, mut value) = (CType { scalar: p.kernel.locals[local].ty, lanes }, kept[0].clone());
    while ty.is_vector() {
        ty = ty.half();
        let (half, joined) = (
            p.fresh("folded"),
            p.binary(op, ty, &format!("{value}.lo"), &format!("{value}.hi"), None),
        );
        emit!(p, "const {ty} {half} = {};", Printer::unwrapped(&joined));
        value = half;
    }
    let name = p.local_name(local);
    let joined = p.binary(op, ty, &name, &value, None);
    p.set(local, &joined);
}
