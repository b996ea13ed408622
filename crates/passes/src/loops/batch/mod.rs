//! Runs several iterations as a batch, in which all their loads start before any is used.
//!
//! A GPU reaches its memory's speed only with many loads in flight, and its compiler will not move
//! a load above a branch or an earlier iteration's store. So the loop over a batch is distributed
//! into stages, with an array for each value that one stage hands to a later one.
//!
//! ```text
//! for each copy:                   for each copy: at_[copy] = at[i]
//!     k = index(at[i])             for each copy: is_usual &= 0 <= at_[copy] < len(x)
//!     y[i] = x[k]            =>    if is_usual:
//!                                      for each copy: x_[copy] = x[at_[copy]]
//!                                      for each copy: y[i] = x_[copy]
//! ```
//!
//! Indices are checked early too, and only for the usual case. If one is negative or out of range,
//! nothing has happened yet, and the schedule runs the original body instead.

mod timing;

use granum_ir::{ArrayId, Block, Element, ExprId, Kernel, LocalId, Scalar, Stmt, StmtKind};
use rustc_hash::FxHashSet;

pub use timing::{Relation, Run, Timing};
use timing::{Step, When};

use super::version::{in_bounds, remainder, usual_value};
use crate::edit;

/// The blocks of a batch, in the order in which they run. Each runs only while `is_usual` holds.
pub struct Batch {
    pub copies: usize,
    /// The schedule sets this int64 to the number of the copy that a block runs for.
    pub copy: LocalId,
    /// A boolean that the schedule sets and the blocks may clear.
    pub is_usual: LocalId,
    /// Runs for the first iteration, and assigns `shared`, which start as zeros.
    pub once: Block,
    pub shared: Vec<LocalId>,
    /// Runs for the first iteration and the last, which speak for all between.
    pub at_ends: Block,
    /// Each runs for every copy before the next starts.
    pub stages: Vec<Stage>,
    /// A last stage, which computes the locals in `quotients`: divisions, roots and what they need.
    pub arithmetic: Stage,
    pub quotients: Vec<LocalId>,
    /// What is left of the body.
    pub rest: Block,
    /// The locals that differ among the copies.
    pub moving: FxHashSet<LocalId>,
}

pub struct Stage {
    pub block: Block,
    /// The arrays that it fills. They start as zeros.
    pub arrays: Vec<ArrayId>,
}

/// Where a step's result waits for the blocks after it.
#[derive(Clone, Copy)]
enum Holder {
    /// Nowhere: it is just the index that was checked.
    None,
    Local(LocalId),
    Array(ArrayId),
}

impl Batch {
    /// `timing` is of `body`, and `carried` are as in its [`Run`].
    pub fn new(
        kernel: &mut Kernel,
        body: &[Stmt],
        carried: &[LocalId],
        timing: Timing,
        copies: usize,
    ) -> Self {
        let holder = |step: &Step| {
            let local = kernel.locals[step.local].clone();
            match step.when {
                _ if !step.is_kept => Holder::None,
                When::Once => Holder::Local(kernel.copy_local(step.local)),
                _ => Holder::Array(kernel.add_temporary(&local.name, local.ty, copies)),
            }
        };
        let holders: Vec<_> = timing.steps.iter().map(holder).collect();
        let local = |it: &Holder| if let Holder::Local(local) = *it { Some(local) } else { None };
        let shared: Vec<_> = holders.iter().filter_map(local).collect();
        let (copy, is_usual) =
            (kernel.add_local("copy", Scalar::I64), kernel.add_local("is_usual", Scalar::Bool));
        let given = [carried, &shared, &[is_usual]].concat();
        let mut pass =
            Distribute { kernel, timing: &timing, holders, copies, copy, is_usual, given };
        let stages = (0..timing.stage_count()).map(When::Stage);
        let quotients = timing.steps.iter().filter(|it| it.when == When::Last).map(|it| it.local);
        Self {
            copies,
            copy,
            is_usual,
            shared,
            once: pass.stage(When::Once).block,
            at_ends: pass.stage(When::AtEnds).block,
            stages: stages.map(|it| pass.stage(it)).filter(|it| !it.block.is_empty()).collect(),
            arithmetic: pass.stage(When::Last),
            quotients: quotients.collect(),
            rest: pass.block(body.to_vec(), None),
            moving: timing.moving,
        }
    }
}

struct Distribute<'a> {
    kernel: &'a mut Kernel,
    timing: &'a Timing,
    /// For each step.
    holders: Vec<Holder>,
    copies: usize,
    copy: LocalId,
    is_usual: LocalId,
    /// The locals that have values before a block assigns them.
    given: Vec<LocalId>,
}

impl Distribute<'_> {
    fn stage(&mut self, when: When) -> Stage {
        let block = self.block(self.timing.needed(&self.kernel.exprs, when), Some(when));
        edit::validate_after("batch", self.kernel, &block, &self.given);
        let own = self.timing.steps.iter().zip(&self.holders).filter(|(step, _)| step.when == when);
        let arrays = own
            .filter_map(|(_, it)| if let Holder::Array(array) = it { Some(*array) } else { None });
        Stage { block, arrays: arrays.collect() }
    }

    /// Does the steps whose time is `now`, and takes the results of the others from their holders.
    fn block(&mut self, mut block: Block, now: Option<When>) -> Block {
        edit::replace_each(&mut block, &mut |stmt, out| {
            let kinds = match self.timing.position(&stmt) {
                Some(step) if Some(self.timing.steps[step].when) == now => {
                    self.perform(step, &stmt)
                }
                Some(step) => vec![self.recall(step, &stmt)],
                None => vec![stmt.kind],
            };
            out.extend(kinds.into_iter().map(|kind| kind.at(stmt.span)));
        });
        block
    }

    fn recall(&mut self, step: usize, stmt: &Stmt) -> StmtKind {
        let local = self.timing.steps[step].local;
        match self.holders[step] {
            Holder::None => {
                StmtKind::Assign { local, value: usual_value(&mut self.kernel.exprs, stmt) }
            }
            Holder::Local(held) => StmtKind::Assign { local, value: self.kernel.read(held) },
            Holder::Array(array) => {
                StmtKind::Load { local, element: Element::at(array, self.kernel.read(self.copy)) }
            }
        }
    }

    fn perform(&mut self, step: usize, stmt: &Stmt) -> Vec<StmtKind> {
        let Step { local, source, .. } = self.timing.steps[step];
        let [value, copy, is_usual] =
            [local, self.copy, self.is_usual].map(|it| self.kernel.read(it));
        let exprs = &mut self.kernel.exprs;
        match (self.holders[step], stmt.kind.clone()) {
            (Holder::None, _) => {
                let holds = self.is_unchanged(stmt);
                vec![self.require(holds), self.recall(step, stmt)]
            }
            (Holder::Local(held), StmtKind::Load { element, .. }) => {
                let load = StmtKind::Load { local: held, element }.at(stmt.span);
                vec![StmtKind::when(is_usual, vec![load]), self.recall(step, stmt)]
            }
            (Holder::Local(held), StmtKind::Index { index, extent, .. }) => {
                let holds = in_bounds(self.kernel, value, extent);
                let wrap = StmtKind::Index { local, index, extent, failure: None };
                vec![wrap, self.require(holds), StmtKind::Assign { local: held, value }]
            }
            (Holder::Local(held), kind) => vec![kind, StmtKind::Assign { local: held, value }],
            (Holder::Array(array), mut kind) => {
                if let Some((other, rows)) = source.filter(|source| source.1 < self.copies as i64)
                    && let Holder::Array(loaded) = self.holders[other]
                {
                    let (least, earlier) = (exprs.int(rows), exprs.plus(copy, -rows));
                    let reuse = StmtKind::Load { local, element: Element::at(loaded, earlier) };
                    let (then, otherwise) = (vec![reuse.at(stmt.span)], vec![stmt.clone()]);
                    kind = StmtKind::If { condition: exprs.le(least, copy), then, otherwise };
                }
                vec![kind, StmtKind::Store { element: Element::at(array, copy), value }]
            }
        }
    }

    /// The condition that an index or a remainder has its usual value.
    fn is_unchanged(&mut self, stmt: &Stmt) -> ExprId {
        let exprs = &mut self.kernel.exprs;
        let usual = usual_value(exprs, stmt);
        let Some((dividend, divisor)) = remainder(exprs, stmt) else {
            return in_bounds(self.kernel, usual, stmt.operands()[1]);
        };
        let (zero, half) = (exprs.int(0), exprs.int(i64::MAX / 2));
        let mut tests = vec![exprs.le(zero, usual), exprs.lt(usual, divisor)];
        // `(i + n) % n` is `i` only if the sum does not wrap.
        tests.extend((usual != dividend).then(|| exprs.le(divisor, half)));
        exprs.all(tests)
    }

    fn require(&mut self, holds: ExprId) -> StmtKind {
        let so_far = self.kernel.read(self.is_usual);
        StmtKind::Assign { local: self.is_usual, value: self.kernel.exprs.all([so_far, holds]) }
    }
}
