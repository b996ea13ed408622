//! For, reduce and scan inside an iteration. Neighbouring work-items take neighbouring indices.

use granum_ir::low::{Expr, Unroll, Value, Var};
use granum_ir::{Level, Nested, NestedAxis, Reducer, Scalar, Stmt, accumulator_locals};

use super::{FAILED, Predicated, can_fail};
use crate::gpu::choose::{PatternBatch, Sharing};
use crate::gpu::lower::batch::{Copies, MOST_TRIPS, Running, trips};
use crate::gpu::lower::collectives::Scope;
use crate::gpu::lower::work_item::WorkItem;
use crate::lower::{Builder, Header, Totals};

/// How a pattern's iterations are dealt out.
struct Deal<'a> {
    nested: &'a Nested,
    /// The first index and the length of each axis.
    axes: Vec<(Expr, Var)>,
    /// The number of iterations, which is 0 for a work-item that skips the pattern.
    size: Var,
    /// Whether the whole group has the same `size`, skipping or not.
    is_uniform: bool,
    /// How many iterations run at once, and which of them is this work-item's.
    count: Expr,
    rank: Expr,
    /// Whether this work-item runs a body that has no patterns of its own.
    works: Expr,
    /// Numbers the running iteration.
    place: Var,
}

impl Predicated<'_> {
    pub(super) fn pattern(&mut self, b: &mut Builder, nested: &Nested, is_last: bool) {
        let is_for_threads = self.has_threads() && nested.level == Level::Thread;
        let among = if is_for_threads { Scope::WorkGroup } else { self.scope };
        let is_deep = granum_ir::contains(&nested.body, &Stmt::is_collective);
        let deal = self.deal(b, nested, among, is_for_threads || is_deep);
        let (totals, outer) = (Totals::start(b, &nested.accumulators), self.open.len());
        self.open.extend(accumulator_locals(&nested.accumulators));
        if nested.final_pass.is_some() {
            self.scan(b, &deal, among, &totals);
        } else {
            if is_deep {
                self.by_sub_groups(b, &deal);
            } else {
                let batch = &self.form.batches[&nested.axes[0].index];
                let are_apart = self.form.sharing == Sharing::Columns;
                self.plainly(b, deal.works.clone(), can_fail(&nested.body), |b| {
                    deal.by_work_items(b, batch, are_apart)
                });
            }
            self.group.reduce(b, among, &totals);
        }
        self.open.truncate(outer);
        if can_fail(&nested.body) {
            self.keep_first_failure(b, deal.place, among);
        }
        if !is_last && self.touches_memory(&nested.body) {
            self.group.wait(b, self.scope);
        }
    }

    /// `by_thread` gives each iteration a whole sub-group.
    fn deal<'a>(
        &mut self,
        b: &mut Builder,
        nested: &'a Nested,
        among: Scope,
        by_thread: bool,
    ) -> Deal<'a> {
        let ends = |it: &NestedAxis| Some([self.uniform(b, it.begin)?, self.uniform(b, it.end)?]);
        let uniform: Option<Vec<_>> = nested.axes.iter().map(ends).collect();
        let is_uniform = uniform.is_some();
        let bounds = uniform.unwrap_or_else(|| {
            nested.axes.iter().map(|it| [it.begin, it.end].map(|id| self.agreed(b, id))).collect()
        });
        let axis =
            |[begin, end]: [Expr; 2]| (begin.clone(), b.declare("length", trips(begin, end)));
        let axes: Vec<_> = bounds.into_iter().map(axis).collect();
        let product = axes.iter().fold(Expr::of(Scalar::U64, 1), |product, axis| product * axis.1);
        let size = if is_uniform { product } else { self.is_running().select(product, 0) };
        let size = b.declare("size", size);
        let (place, (mut count, mut rank)) =
            (b.declare_as("place", Scalar::U64, 0), self.group.count_and_rank(among));
        let mut works = self.is_running();
        if by_thread {
            let sub_group = self.group.sub_group();
            (count, rank) = (count >> sub_group.bits, rank >> sub_group.bits);
            works = works.and(sub_group.lane.equals(0));
        }
        Deal { nested, axes, size, is_uniform, count, rank, works, place }
    }

    /// A body with patterns of its own, which the work-items of a sub-group run together.
    fn by_sub_groups(&mut self, b: &mut Builder, deal: &Deal) {
        self.each_round(b, deal, self.convergence(&deal.nested.body), |this, b| {
            let outer = this.scope;
            (this.scope, this.depth) = (outer.min(Scope::SubGroup), this.depth + 1);
            this.block(b, &deal.nested.body, false);
            (this.scope, this.depth) = (outer, this.depth - 1);
        });
    }

    /// Each round finds what its iterations add, scans that, and then runs their final passes.
    fn scan(&mut self, b: &mut Builder, deal: &Deal, among: Scope, totals: &Totals) {
        let carries = totals.twin(b, "carry");
        self.each_round(b, deal, self.group.convergence(among), |this, b| {
            totals.reset(b);
            for is_final in [false, true] {
                deal.nested.final_pass.into_iter().for_each(|flag| _ = b.set(flag, is_final));
                this.plain_block(b, deal.works.clone(), &deal.nested.body);
                if !is_final {
                    this.group.scan(b, among, totals, &carries);
                }
            }
        });
        totals.assign(b, carries.values());
    }

    /// A loop that all in `together` go round together, each with an iteration or else skipping.
    fn each_round(
        &mut self,
        b: &mut Builder,
        deal: &Deal,
        together: Scope,
        build: impl FnOnce(&mut Self, &mut Builder),
    ) {
        let done = b.variable("dealt", Scalar::U64);
        let own = done + deal.rank.to(Scalar::U64);
        let together = if deal.is_uniform { Scope::WorkItem } else { together };
        let rounds = Header::new(Unroll::Freely).counter(done, 0);
        b.repeat(rounds.step(done, done + deal.count.to(Scalar::U64)), |b| {
            self.break_unless(b, done.lt(deal.size), together);
            let code = self.skip_unless(b, own.lt(deal.size));
            b.when(self.is_running(), |b| deal.locate(b, own));
            build(self, b);
            self.resume(b, code);
        });
    }

    /// If an iteration failed, ends everyone who shared the pattern and forgets the later failures.
    fn keep_first_failure(&mut self, b: &mut Builder, place: Var, among: Scope) {
        let Some(message) = self.failure.as_ref().map(|failure| failure.message) else { return };
        b.when(self.group.may_be_set(among, message), |b| {
            let first = b.declare("first_failed", message.differs(0).select(place, u64::MAX));
            let least = Totals { reducers: vec![Reducer::Min], parts: vec![first] };
            self.group.reduce(b, among, &least);
            b.when(first.differs(u64::MAX).rare(), |b| {
                b.assign(self.skip, FAILED);
                b.assign_if(place.differs(first), message, 0);
            });
        });
    }
}

impl Deal<'_> {
    fn locate(&self, b: &mut Builder, place: Expr) {
        b.assign(self.place, place);
        self.set_indices(b);
    }

    fn set_indices(&self, b: &mut Builder) {
        let mut rest = self.place.expr();
        let axes = self.nested.axes.iter().zip(&self.axes);
        for (number, (axis, (begin, length))) in axes.enumerate().rev() {
            let offset = if number == 0 { rest.clone() } else { &rest % *length };
            b.set(axis.index, (begin.to(Scalar::U64) + offset).to(Scalar::I64));
            rest = rest / *length;
        }
    }

    /// For a body in which nobody meets: batches for as long as they are usual, and then the rest
    /// one by one. Work-items that `are_apart` in the group take neighbouring trips each, which
    /// share an address.
    fn by_work_items(&self, b: &mut Builder, batch: &PatternBatch, are_apart: bool) {
        let (copies, place) = (batch.batched.batch.copies, self.place);
        let (piece, gap) =
            if are_apart { (copies, Expr::uint(1)) } else { (1, self.count.clone()) };
        let first = b.declare("first", &self.rank * piece);
        if copies > 1 {
            self.batches(b, batch, first, &gap);
        }
        let is_within_piece = ((place + 1) % piece).differs(0);
        let step = match piece {
            1 => self.count.clone(),
            _ => is_within_piece.select(Expr::uint(1), (&self.count - 1) * piece + 1),
        };
        b.assign(place, first.to(Scalar::U64));
        let header = Header::new(if copies > 1 { Unroll::By(1) } else { Unroll::Freely })
            .condition(place.lt(self.size));
        b.repeat(header.step(place, place + step.to(Scalar::U64)), |b| {
            self.set_indices(b);
            b.block(&self.nested.body, &mut WorkItem::default());
        });
    }

    /// `gap` is the distance between the copies of a batch.
    fn batches(&self, b: &mut Builder, batch: &PatternBatch, first: Var, gap: &Expr) {
        let PatternBatch { batched, is_ragged } = batch;
        let (count, size) = (batched.batch.copies, self.size.to(Scalar::U32));
        let any_exists = first.max(1).to(Scalar::U64).lt(self.size) & self.size.lt(MOST_TRIPS);
        let running = Running::begin(b, batched, any_exists);
        running.prepare(b, |b, is_last| {
            self.locate(b, if is_last { self.size - 1 } else { first.to(Scalar::U64) })
        });
        let locate = |b: &mut Builder, copy: &Expr| {
            self.locate(b, first.to(Scalar::U64) + (copy * gap).to(Scalar::U64))
        };
        let exists = |copy: &Expr| (first + copy * gap).lt(&size);
        let mut rounds = |last: usize, exists| {
            let has_round = running.is_usual.and((first + gap * last).lt(&size));
            b.repeat(Header::new(Unroll::By(1)).condition(has_round), |b| {
                running.round(b, &Copies { exists, locate: &locate }, &self.nested.body);
                b.assign(first, first + &self.count * count);
            });
        };
        // Neighbours would wait for each other's whole batches, and then for the rest.
        if !is_ragged {
            rounds(count - 1, None);
        }
        if *is_ragged || count > 2 {
            rounds(0, Some(&exists));
        }
    }
}
