//! Lowers each stage of a batch as a loop over the batch's iterations.

use granum_ir::low::{AddressSpace, Expr, Unroll, Value, Var};
use granum_ir::{Scalar, Stmt, StmtKind};
use granum_passes::loops::Stage;

use super::work_item::{WorkItem, unrolled};
use crate::gpu::choose::{Batched, LoopBatches};
use crate::lower::{Builder, Header, Lowering};
use crate::parameters::Param;

/// The trips that a batched loop counts in 32 bits. A longer one runs plainly.
pub(super) const MOST_TRIPS: u64 = 1 << 30;

/// `len(range(start, stop))`, as a uint64.
pub(super) fn trips(start: impl Value, stop: impl Value) -> Expr {
    start.lt(stop.expr()).select(stop.to(Scalar::U64) - start.to(Scalar::U64), 0)
}

/// Where the copies of a batch are. Both functions take a copy's number.
pub(super) struct Copies<'a> {
    /// Whether it is within the range, unless all are.
    pub exists: Option<&'a dyn Fn(&Expr) -> Expr>,
    /// Sets its indices.
    pub locate: &'a dyn Fn(&mut Builder, &Expr),
}

impl Copies<'_> {
    /// Builds something for a copy if it exists, with its indices set.
    fn enter(&self, b: &mut Builder, copy: &Expr, build: impl FnOnce(&mut Builder)) {
        b.when(self.exists.map_or(Expr::bool(true), |exists| exists(copy)), |b| {
            (self.locate)(b, copy);
            build(b);
        });
    }
}

/// A batch that is being lowered. Its `rest` may run while `is_usual` holds.
pub(super) struct Running<'a> {
    batched: &'a Batched,
    pub is_usual: Var,
}

impl<'a> Running<'a> {
    pub fn begin(b: &mut Builder, batched: &'a Batched, any_exists: Expr) -> Self {
        Self { batched, is_usual: b.redeclare(batched.batch.is_usual, any_exists) }
    }

    pub fn work_item(&self) -> WorkItem<'a> {
        WorkItem { moving: Some(&self.batched.batch.moving), quick: None }
    }

    /// Builds something for each copy that exists, with its indices set.
    pub fn each_copy(&self, b: &mut Builder, copies: &Copies, build: impl FnOnce(&mut Builder)) {
        self.each_number(b, |b, copy| copies.enter(b, &copy, build));
    }

    /// Runs one of the batch's blocks for each of those.
    fn run(&self, b: &mut Builder, copies: &Copies, block: &[Stmt]) {
        self.each_copy(b, copies, |b| b.block(block, &mut self.work_item()));
    }

    /// Builds something for every copy's number, which is all that is set.
    pub fn each_number(&self, b: &mut Builder, build: impl FnOnce(&mut Builder, Expr)) {
        unrolled(b, "copy", self.batched.batch.copies, |b, copy| {
            b.redeclare(self.batched.batch.copy, copy.to(Scalar::I64));
            build(b, copy);
        });
    }

    /// Clears `is_usual` unless the premises hold for all copies.
    pub fn test_premises(&self, b: &mut Builder, copies: &Copies) {
        if !self.batched.premises.is_empty() {
            self.each_copy(b, copies, |b| {
                let holds = self.premises(b);
                b.assign(self.is_usual, self.is_usual & holds);
            });
        }
    }

    fn premises(&self, b: &mut Builder) -> Expr {
        let all = b.kernel.exprs.all(self.batched.premises.clone());
        b.value(all)
    }

    /// Does what serves all iterations between two. `locate` sets the indices of the first of them,
    /// or of the last.
    pub fn prepare(&self, b: &mut Builder, locate: impl Fn(&mut Builder, bool)) {
        let (Batched { batch, premises, is_loop, .. }, is_usual) = (self.batched, self.is_usual);
        // The bounds proof vouches for a load under a guard only if some trip passes that guard. So
        // a load that serves all trips needs the premises to hold in the first trip or the last.
        if *is_loop && !premises.is_empty() && granum_ir::contains(&batch.once, &Stmt::is_load) {
            b.when(is_usual, |b| {
                b.assign(is_usual, false);
                for is_last in [false, true] {
                    b.apart(|b| {
                        locate(b, is_last);
                        let holds = self.premises(b);
                        b.assign(is_usual, is_usual | holds);
                    });
                }
            });
        }
        batch.shared.iter().for_each(|&local| _ = b.set(local, 0));
        for (block, is_last) in
            [(&batch.once, false), (&batch.at_ends, false), (&batch.at_ends, true)]
        {
            if !block.is_empty() {
                b.when(is_usual, |b| {
                    locate(b, is_last);
                    b.block(block, &mut self.work_item());
                });
            }
        }
    }

    /// Runs the stages.
    pub fn load(&self, b: &mut Builder, copies: &Copies) {
        let batch = &self.batched.batch;
        let arrays = batch.stages.iter().chain([&batch.arithmetic]).flat_map(|stage| &stage.arrays);
        arrays.for_each(|&array| _ = b.declare_temporary(array, true));
        for stage in &batch.stages {
            b.when(self.is_usual, |b| {
                self.run(b, copies, &stage.block);
                if self.batched.keeps_loads_together && !stage.arrays.is_empty() {
                    self.await_loads(b, stage);
                }
            });
        }
        if batch.arithmetic.block.is_empty() {
            return;
        }
        // One branch serves all the divisions, and does them again if any operand was extreme.
        b.when(self.is_usual, |b| {
            let is_exact =
                b.declare_array("is_exact", Scalar::Bool.into(), AddressSpace::Private, 1);
            b.store(is_exact, true);
            let mut quick =
                WorkItem { quick: Some((&batch.quotients, is_exact)), ..self.work_item() };
            self.each_copy(b, copies, |b| b.block(&batch.arithmetic.block, &mut quick));
            b.when((!is_exact.load()).rare(), |b| self.run(b, copies, &batch.arithmetic.block));
        });
    }

    /// A test that reads all of a stage's loads, and cannot fail, keeps them together.
    fn await_loads(&self, b: &mut Builder, stage: &Stage) {
        let arrived = b.declare_as("arrived", Scalar::U32, 0);
        unrolled(b, "copy", self.batched.batch.copies, |b, copy| {
            for &array in &stage.arrays {
                let bits = b.array(array).at(&copy).load().to_word().to(Scalar::U32);
                b.assign(arrived, arrived | bits);
            }
        });
        let zero = b.param(Param::Zero).to(Scalar::U32);
        b.assign(self.is_usual, self.is_usual & (arrived & zero).equals(0));
    }

    /// One round of a loop over batches of trips, which it may leave before doing anything. `body`
    /// is the loop's own.
    pub fn round(&self, b: &mut Builder, copies: &Copies, body: &[Stmt]) {
        self.test_premises(b, copies);
        self.load(b, copies);
        let (batch, is_unusual) = (&self.batched.batch, (!self.is_usual).rare());

        if self.batched.premises.is_empty() {
            b.break_if(is_unusual);
            return self.run(b, copies, &batch.rest);
        }
        // A premise fails for one trip, which says nothing of the next round.
        b.branch(is_unusual, |b, is_unusual| {
            if !is_unusual {
                return self.run(b, copies, &batch.rest);
            }
            b.assign(self.is_usual, true);
            b.times("copy", batch.copies, Unroll::By(1), |b, copy| {
                copies.enter(b, &copy.expr(), |b| b.block(body, &mut WorkItem::default()));
            });
        });
    }
}

/// A work-item whose inner loops run in batches.
pub(super) struct WithLoops<'a>(pub WorkItem<'a>, pub &'a LoopBatches);

impl Lowering for WithLoops<'_> {
    fn stmt(&mut self, b: &mut Builder, stmt: &Stmt) -> bool {
        let StmtKind::For { exit, counter, start, stop, ref body, .. } = stmt.kind else {
            return self.0.stmt(b, stmt);
        };
        let Some(batched) = self.1.get(&exit) else { return false };
        let (copies, [start, stop]) = (batched.batch.copies, [start, stop].map(|it| b.value(it)));
        b.apart(|b| {
            let (next, end) = (b.declare("next", start), b.declare("end", stop));
            let trips = b.declare("trips", trips(next, end));
            let running = Running::begin(b, batched, trips.ge(copies) & trips.lt(MOST_TRIPS));
            let ends = |is_last| if is_last { end - 1 } else { next.expr() };
            running.prepare(b, |b, is_last| _ = b.set(counter, ends(is_last)));
            let left = b.variable("rounds", Scalar::U32);
            let rounds = Header::new(Unroll::By(1))
                .counter(left, running.is_usual.select(trips.to(Scalar::U32) / copies, 0));
            b.repeat(rounds.condition(left.differs(0)).step(left, left - 1), |b| {
                let locate =
                    |b: &mut Builder, copy: &Expr| _ = b.set(counter, next + copy.to(Scalar::I64));
                running.round(b, &Copies { exists: None, locate: &locate }, body);
                b.assign(next, next + copies);
            });
            let rest = Header::up_to(b.set(counter, next), end, Unroll::By(1));
            b.repeat(rest, |b| b.block(body, &mut WorkItem::default()));
        });
        true
    }
}
