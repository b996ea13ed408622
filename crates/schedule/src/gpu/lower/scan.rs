//! The kernel functions of a scan. Each sub-group owns one stretch of the range, which it first
//! totals and then goes through again, a work-item per iteration.
//!
//! In a single pass a stretch is one batch, and in between work-groups wait for each other. Only
//! NVIDIA's devices guarantee the forward progress that this needs. Elsewhere each pass is a
//! kernel. The first leaves the total of each work-group, which the host also joins, and after
//! those the total of each stretch.

use granum_ir::Scalar;
use granum_ir::low::{AddressSpace, Expr, Query, Unroll, Value, Var};
use granum_launch::Parameter;

use super::batch::{Copies, Running, WithLoops};
use super::collectives::{Scope, WorkGroup};
use super::position::{place_param, place_type, set_index, set_indices};
use super::work_item::{iteration, unrolled};
use super::{look_back, total};
use crate::gpu::choose::Scan;
use crate::gpu::tuning::WARP;
use crate::lower::{Builder, Table, Totals};
use crate::parameters::Param;

pub(super) fn lower(b: &mut Builder, form: &Scan) -> usize {
    if let Some(slots) = form.single_pass_slots {
        look_back::clear_function(b, form.group_size);
        return Pass::function(b, form, "scan", |b, group, pass| pass.both(b, group, slots));
    }
    let first = Pass::function(b, form, "totals", |b, group, pass| pass.first(b, group));
    first.max(Pass::function(b, form, "scan", |b, group, pass| pass.second(b, group)))
}

struct Pass<'a> {
    form: &'a Scan,
    totals: Totals,
    /// The iterations of the range.
    size: Var,
    lanes: usize,
    lane: Var,
}

impl<'a> Pass<'a> {
    fn function(
        b: &mut Builder,
        form: &'a Scan,
        role: &'static str,
        build: impl FnOnce(&mut Builder, &mut WorkGroup, Self),
    ) -> usize {
        WorkGroup::function(b, role, form.group_size, |b, group| {
            let (lanes, size) = (form.group_size.min(WARP), place_param(b, Param::Size));
            group.divide(b, Expr::uint(lanes.ilog2()), false);
            let (totals, size) = (Totals::of_kernel(b), b.declare("size", size));
            let pass = Self { form, totals, size, lanes, lane: group.sub_group().lane };
            b.kernel.final_pass.into_iter().for_each(|flag| _ = b.set(flag, false));
            build(b, group, pass);
        })
    }

    /// Lanes run neighbouring iterations, as memory likes it. What those add goes through local
    /// memory, so that each lane can scan neighbouring ones by itself.
    fn both(&self, b: &mut Builder, group: &mut WorkGroup, slots: usize) {
        let (Self { totals, lane, .. }, id, copies, ty) =
            (self, group.id, self.form.batched.batch.copies, place_type(b));
        let words = totals.parts.len() * slots;
        let terms = b.declare_array("terms", Scalar::U64.into(), AddressSpace::Local, words);
        let terms = Table::new(terms, &totals.parts);
        let taken = b.declare_array("taken", Scalar::U32.into(), AddressSpace::Local, 1);
        let tile = look_back::take_tile(b, group, taken);
        let warp = tile.to(ty) * group.size + id.to(ty) - lane.to(ty);
        let first = b.declare("first", warp * copies + lane.to(ty));
        let slot = |at: Expr| &at + &at / 16;
        let striped = |copy: &Expr| slot((id - *lane) * copies + copy * WARP + *lane);
        let blocked = |copy: &Expr| slot(id * copies + copy);

        let running = self.load(b, first);
        running.each_number(b, |b, copy| {
            totals.reset(b);
            self.run(b, &running, first, &copy, false);
            terms.store(b, striped(&copy), &totals.parts);
        });
        group.wait(b, Scope::SubGroup);
        totals.reset(b);
        unrolled(b, "copy", copies, |b, copy| totals.join(b, terms.load(blocked(&copy))));
        let whole = totals.twin(b, "whole");
        group.scan(b, Scope::WorkGroup, totals, &whole);

        let carries = look_back::look_back(b, group, tile, &whole);
        let is_last = (tile + 1).equals(Query::GroupCount.to(Scalar::U32));
        b.when(id.equals(0).and(is_last), |b| {
            whole.join(b, carries.values());
            total::deliver(b, &whole);
        });
        carries.join(b, totals.values());
        unrolled(b, "copy", copies, |b, copy| {
            terms.take(b, blocked(&copy), &totals.parts);
            terms.store(b, blocked(&copy), &carries.parts);
            carries.join(b, totals.values());
        });
        group.wait(b, Scope::SubGroup);
        running.each_number(b, |b, copy| {
            terms.take(b, striped(&copy), &totals.parts);
            self.run(b, &running, first, &copy, true);
        });
    }

    fn first(&self, b: &mut Builder, group: &mut WorkGroup) {
        let (totals, stretch) = (&self.totals, self.stretch(b));
        self.each_place(b, stretch, |b, running, first, copy| {
            self.run(b, running, first, copy, false)
        });
        group.reduce(b, Scope::SubGroup, totals);
        b.branch(self.lane.equals(0), |b, is_first| match is_first {
            true => self.stretch_totals(b).store(b, stretch, &totals.parts),
            false => totals.reset(b),
        });
        total::leave_partial_result(b, group, totals);
    }

    fn second(&self, b: &mut Builder, group: &mut WorkGroup) {
        let (totals, stretch, carries) =
            (&self.totals, self.stretch(b), self.totals.twin(b, "carry"));
        let (groups, stretches) = (totals.in_workspace(b), self.stretch_totals(b));
        let earlier = (group.id, Query::GroupId.to(Scalar::U32), group.size);
        b.count("other", earlier, Unroll::Freely, |b, other| carries.join(b, groups.load(other)));
        group.reduce(b, Scope::WorkGroup, &carries);
        let earlier = (stretch - group.id / self.lanes, stretch, 1);
        b.count("other", earlier, Unroll::Freely, |b, row| carries.join(b, stretches.load(row)));
        self.each_place(b, stretch, |b, running, first, copy| {
            totals.reset(b);
            self.run(b, running, first, copy, false);
            group.scan(b, Scope::SubGroup, totals, &carries);
            self.run(b, running, first, copy, true);
        });
    }

    /// The number of this sub-group's stretch.
    fn stretch(&self, b: &mut Builder) -> Var {
        b.declare("stretch", (Expr::query(Query::GlobalId) / self.lanes).to(Scalar::U32))
    }

    fn stretch_totals(&self, b: &mut Builder) -> Table {
        let skipped = Query::GroupCount.expr() * self.totals.parts.len();
        Table::new(b.buffer(Parameter::Workspace).at(skipped), &self.totals.parts)
    }

    /// The loops over this lane's places in its stretch, of which some may be beyond the range.
    fn each_place(
        &self,
        b: &mut Builder,
        stretch: Var,
        build: impl FnOnce(&mut Builder, &Running, Var, &Expr),
    ) {
        let (length, step) =
            (place_param(b, Param::Stretch), self.lanes * self.form.batched.batch.copies);
        b.count("done", (Expr::of(length.ty, 0), &length, step), Unroll::Freely, |b, done| {
            let first =
                b.declare("first", stretch.to(done.ty) * &length + done + self.lane.to(done.ty));
            let running = self.load(b, first);
            running.each_number(b, |b, copy| build(b, &running, first, &copy));
        });
    }

    fn place(&self, first: Var, copy: &Expr) -> Expr {
        first + copy.to(first.ty) * self.lanes
    }

    /// Starts the loads of the batch that begins at `first`.
    fn load(&self, b: &mut Builder, first: Var) -> Running<'a> {
        let (order, running) =
            (&self.form.axes.order, Running::begin(b, &self.form.batched, first.lt(self.size)));
        running.prepare(b, |b, _| set_indices(b, order, first));
        let locate = |b: &mut Builder, copy: &Expr| match order[..] {
            [only] => set_index(b, only, first, copy.to(Scalar::I64) * self.lanes),
            _ => set_indices(b, order, self.place(first, copy)),
        };
        let exists = |copy: &Expr| self.place(first, copy).lt(self.size);
        running.load(b, &Copies { exists: Some(&exists), locate: &locate });
        running
    }

    fn run(&self, b: &mut Builder, running: &Running, first: Var, copy: &Expr, is_final: bool) {
        let place = b.declare("place", self.place(first, copy));
        b.when(place.lt(self.size), |b| {
            b.kernel.final_pass.into_iter().for_each(|flag| _ = b.set(flag, is_final));
            set_indices(b, &self.form.axes.order, place);
            let mut lowering = WithLoops(running.work_item(), &self.form.loops);
            let rest = |b: &mut Builder| b.block(&self.form.batched.batch.rest, &mut lowering);
            // The passes may fail differently, and the final one is what Python would run.
            iteration(b, rest, |number| number * 2 + !is_final);
        });
    }
}
