//! Values that outlive a group: a copy in each lane, joined when the loop ends.

use granum_ir::low::{Expr, Type, Unroll, Value, Var};
use granum_ir::{BinaryOp, LocalId, Reducer, Scalar};
use granum_passes::analysis::Reduction;
use granum_passes::loops::VectorLoop;

use crate::lower::{Builder, Totals, arithmetic};

/// The lanes' copies between groups. A group works on copies of them in turn, so that bailing out
/// loses nothing.
pub(super) struct Kept {
    /// Each with the local that stands for it in a group.
    copies: Vec<(LocalId, Var)>,
    truth: Type,
}

/// What it takes to undo the first lanes of a group that overlaps the one before.
pub(super) struct Overlap {
    is_new: Var,
    before: Vec<Var>,
}

impl Kept {
    pub fn declare(b: &mut Builder, vector: &VectorLoop, truth: Type) -> Self {
        let mut copies = Vec::new();
        for (reduction, locals) in &vector.reductions {
            let starts: Vec<_> = match *reduction {
                Reduction::Joined(it) if it.location.is_none() => {
                    vec![it.reducer.identity(b.kernel.locals[it.value].ty)[0].into()]
                }
                // Joining an extreme twice changes nothing, and lanes that start from the best
                // seldom win.
                _ => reduction.locals().into_iter().map(|local| b.local(local).expr()).collect(),
            };
            for (&local, start) in locals.iter().zip(starts) {
                copies.push((local, b.declare("kept", start.splat(truth.lanes))));
            }
        }
        Self { copies, truth }
    }

    pub fn is_empty(&self) -> bool {
        self.copies.is_empty()
    }

    pub fn start_group(&self, b: &mut Builder) {
        self.copies.iter().for_each(|&(local, kept)| _ = b.redeclare(local, kept));
    }

    pub fn end_group(&self, b: &mut Builder) {
        self.copies.iter().for_each(|&(local, kept)| b.assign(kept, b.local(local)));
    }

    pub fn prepare_overlap(&self, b: &mut Builder) -> Option<Overlap> {
        let is_new = (!self.is_empty()).then(|| b.declare_as("is_new", self.truth, -1))?;
        let before =
            self.copies.iter().map(|(_, kept)| b.declare_as("before", kept.ty, 0)).collect();
        Some(Overlap { is_new, before })
    }

    /// Notes that the next group's first `count` lanes have been counted already.
    pub fn overlap(&self, b: &mut Builder, overlap: &Overlap, count: Expr) {
        let count = count.to(self.truth.lane()).splat(self.truth.lanes);
        b.assign(overlap.is_new, Expr::compose(self.truth, |lane| lane).ge(count));
        for (&before, &(_, kept)) in overlap.before.iter().zip(&self.copies) {
            b.assign(before, kept);
        }
    }

    pub fn undo_overlap(&self, b: &mut Builder, overlap: &Overlap) {
        for (&before, &(_, kept)) in overlap.before.iter().zip(&self.copies) {
            b.assign(kept, overlap.is_new.select(kept, before));
        }
    }

    /// Joins the lanes of each reduction into its scalar.
    pub fn finish(&self, b: &mut Builder, vector: &VectorLoop) {
        let mut copies = self.copies.iter().map(|copy| copy.1);
        for (reduction, locals) in &vector.reductions {
            let kept: Vec<_> = copies.by_ref().take(locals.len()).collect();
            let parts: Vec<_> =
                reduction.locals().into_iter().map(|local| b.local(local)).collect();
            match *reduction {
                Reduction::Extreme(_, op) => fold(b, parts[0], op, kept[0]),
                Reduction::Joined(it) if it.reducer == Reducer::Sum => {
                    fold(b, parts[0], BinaryOp::Add, kept[0])
                }
                Reduction::Joined(it) => {
                    let total = Totals { reducers: vec![it.reducer], parts };
                    let lanes = (Expr::of(Scalar::I32, 0), vector.lanes, 1);
                    b.count("lane", lanes, Unroll::Freely, |b, lane| {
                        total.join(b, kept.iter().map(|part| part.lane(lane)).collect());
                    });
                }
            }
        }
    }
}

/// Halves a vector until one lane is left, and applies that to `total`.
fn fold(b: &mut Builder, total: Var, op: BinaryOp, mut lanes: Var) {
    while lanes.ty.is_vector() {
        let half = lanes.ty.lanes / 2;
        lanes =
            b.declare("folded", arithmetic(op, &lanes.slice(0, half), &lanes.slice(half, half)));
    }
    b.assign(total, arithmetic(op, &total.expr(), &lanes.expr()));
}
