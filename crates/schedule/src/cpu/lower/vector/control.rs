//! Branches, loops and exits as masks.

use granum_ir::low::{Expr, Label, Unroll, Value, Var};
use granum_ir::{ExitId, ExprId, Stmt, StmtKind};
use granum_passes::analysis::{Costs, Shape};

use super::Vector;
use crate::cpu::tuning::{CHEAP_ARM, COSTS};
use crate::lower::{Builder, Header};

/// A statement or an arm that encloses the present statement.
pub(super) struct Region {
    exit: Option<ExitId>,
    label: Label,
    /// Lanes may be waiting at its end.
    is_divergent: bool,
    /// The mask in which lanes that leave it early gather.
    waiting: Option<Var>,
    /// Some lanes may have gone past its end.
    is_crossed: bool,
}

impl Vector<'_> {
    fn open(
        &mut self,
        b: &mut Builder,
        exit: Option<ExitId>,
        is_divergent: bool,
        waiting: Option<Var>,
    ) -> Label {
        let label = b.label("join");
        self.regions.push(Region { exit, label, is_divergent, waiting, is_crossed: false });
        label
    }

    /// Returns whether lanes may have gone past the region's end.
    fn close(&mut self) -> bool {
        self.regions.pop().is_some_and(|region| region.is_crossed)
    }

    /// Where to go when no lane is left: the nearest place where some may be waiting.
    fn next_waiting(&self) -> Label {
        self.regions.iter().rfind(|region| region.is_divergent).unwrap_or(&self.regions[0]).label
    }

    /// Goes on under a mask that may have become empty.
    fn narrowed(&mut self, b: &mut Builder) {
        self.is_masked = true;
        b.when(!self.live.any(), |b| b.jump(self.next_waiting()));
    }

    pub fn group(&mut self, b: &mut Builder) {
        let label = self.open(b, Some(self.plan.vector.group), true, None);
        b.scope(label, |b| b.block(&self.plan.vector.body, self));
        self.close();
    }

    /// Takes the active lanes to the end of the statement called `exit`.
    pub fn leave(&mut self, b: &mut Builder, exit: ExitId) {
        let depth = self.regions.iter().position(|region| region.exit == Some(exit)).unwrap_or(0);
        let Region { label, waiting, .. } = self.regions[depth];
        if !self.regions[depth + 1..].iter().any(|region| region.is_divergent) {
            return b.jump(label);
        }
        self.regions[depth + 1..].iter_mut().for_each(|region| region.is_crossed = true);
        waiting.into_iter().for_each(|waiting| b.assign(waiting, waiting | self.live));
        b.assign(self.live, 0);
        b.jump(self.next_waiting());
    }

    /// Ends the iterations of the lanes in the mask `failed`.
    pub fn drop_lanes(&mut self, b: &mut Builder, failed: Var) {
        self.regions[1..].iter_mut().for_each(|region| region.is_crossed = true);
        b.assign(self.live, self.live & !failed);
        self.narrowed(b);
    }

    pub fn branch(&mut self, b: &mut Builder, condition: ExprId, [then, otherwise]: [&[Stmt]; 2]) {
        let (live, was_masked) = (self.live, self.is_masked);
        if self.is_uniform(b, &[condition]) {
            let (condition, mut is_masked) = (b.value(condition), false);
            b.branch(condition, |b, holds| {
                self.is_masked = was_masked;
                b.block(if holds { then } else { otherwise }, self);
                is_masked |= self.is_masked;
            });
            self.is_masked = is_masked;
            return;
        }
        let taken = self.value(b, condition);
        let (taken, before) = (b.declare("taken", taken), b.declare("before", live));
        let (after, mut is_crossed) = (b.declare_as("after", self.truth, 0), false);
        for (arm, lanes) in [(then, taken.expr()), (otherwise, !taken)] {
            b.assign(live, before & lanes);
            if !arm.is_empty() {
                self.is_masked = true;
                let label = self.open(b, None, true, None);
                let is_needed = if is_cheap(b, arm) { Expr::bool(true) } else { live.any() };
                b.scope(label, |b| b.when(is_needed, |b| b.block(arm, self)));
                is_crossed |= self.close();
            }
            b.assign(after, after | live);
        }
        self.is_masked = was_masked;
        b.assign(live, if is_crossed { after } else { before });
        if is_crossed {
            self.narrowed(b);
        }
    }

    pub fn labelled(&mut self, b: &mut Builder, stmt: &Stmt, exit: ExitId, body: &[Stmt]) {
        let (was_masked, narrows) = (self.is_masked, self.uniformity.narrows(exit));
        let masks = (self.uniformity.is_divergent(exit))
            .then(|| (b.declare("before", self.live), b.declare_as("waiting", self.truth, 0)));
        let waiting = masks.map(|masks| masks.1);
        let label = self.open(b, Some(exit), masks.is_some(), waiting);
        self.is_masked |= narrows && stmt.is_loop();
        match stmt.kind {
            StmtKind::For { .. } => self.counted(b, stmt, label, waiting),
            StmtKind::Loop { .. } => {
                b.repeat(Header::new(Unroll::Freely).labelled(label), |b| b.block(body, self))
            }
            _ => b.scope(label, |b| b.block(body, self)),
        }
        match (masks, self.close()) {
            (Some((_, waiting)), true) => {
                b.assign(self.live, self.live | waiting);
                self.narrowed(b);
            }
            (Some((before, _)), false) => {
                b.assign(self.live, before);
                self.is_masked = was_masked;
            }
            (None, _) => self.is_masked = was_masked || narrows,
        }
    }

    fn counted(&mut self, b: &mut Builder, stmt: &Stmt, label: Label, waiting: Option<Var>) {
        let StmtKind::For { counter, start, stop, ref body, .. } = stmt.kind else { return };
        let shape = self.uniformity.local(counter);
        if self.is_uniform(b, &[start, stop]) && shape == Shape::Uniform {
            let (counter, stop) = b.start_loop(counter, start, stop);
            let header = Header::up_to(counter, stop, Unroll::KeepOrder).labelled(label);
            return b.repeat(header, |b| b.block(body, self));
        }
        let waiting = waiting.expect("lanes part ways in a loop whose bounds differ");
        let stop = self.value(b, stop);
        let start = if self.varies(counter) { self.value(b, start) } else { b.value(start) };
        let (stop, counter) = (b.declare("stop", stop), b.set(counter, start));
        let lanes = match counter.ty.is_vector() {
            true => counter.expr(),
            false => self.spread(counter.expr(), shape),
        };
        b.repeat(Header::new(Unroll::Freely).labelled(label).step(counter, counter + 1), |b| {
            let more = b.declare("more", lanes.lt(stop).to(self.truth));
            b.assign(waiting, waiting | (self.live & !more));
            b.assign(self.live, self.live & more);
            self.is_masked = true;
            b.when(!self.live.any(), |b| b.jump(label));
            b.block(body, self);
        });
    }
}

/// Whether an arm can run under its mask without first asking if any lane takes it.
fn is_cheap(b: &Builder, arm: &[Stmt]) -> bool {
    let needs_a_lane = |stmt: &Stmt| {
        !matches!(stmt.kind, StmtKind::Assign { .. } | StmtKind::If { .. } | StmtKind::Exit(_))
    };
    !granum_ir::contains(arm, &needs_a_lane)
        && Costs::scalar(&b.kernel, &COSTS).block(arm) <= CHEAP_ARM
}
