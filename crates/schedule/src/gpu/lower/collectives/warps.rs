//! Collective operations with NVIDIA's shuffles. Only a scope of several warps needs local memory.

use granum_ir::low::{Effect, Expr, Op, Operand, Shuffle, Unroll, Value, Var};
use granum_ir::{Reducer, Scalar};

use super::WorkGroup;
use crate::gpu::tuning::WARP;
use crate::lower::{Builder, Header, Table, Totals};

/// A scope as its warps see it.
pub(super) struct Warps {
    pub count: Expr,
    pub rank: Expr,
    /// The number in the work-group of its first work-item.
    pub first: Expr,
    /// Its work-items within a warp.
    pub mask: Expr,
    /// The condition on which it has several warps.
    pub is_wide: Option<Expr>,
}

impl Warps {
    pub fn may_be_set(&self, number: Var) -> Expr {
        let vote = Expr::new(Op::Vote, Scalar::Bool, [number.expr(), self.mask.clone()]);
        self.is_wide.as_ref().map_or(vote.clone(), |is_wide| is_wide.or(vote)).rare()
    }

    /// The values that another lane has.
    fn shuffle(&self, mode: Shuffle, values: &[Var], which: impl Operand) -> Vec<Expr> {
        let which = Expr::uint(which);
        let shuffle = |value: &Var| {
            let word =
                value.to_word().to(if value.ty.bytes() == 8 { Scalar::U64 } else { Scalar::U32 });
            Expr::new(Op::Shuffle(mode), word.ty, [word, which.clone(), self.mask.clone()])
                .word_as(value.ty)
        };
        values.iter().map(shuffle).collect()
    }

    /// If there are several warps: each work-item for which `writes` holds leaves `values` in its
    /// warp's row of a table, and then `build` reads that.
    fn across_warps(
        &self,
        b: &mut Builder,
        group: &mut WorkGroup,
        (values, writes): (&[Var], Expr),
        build: impl FnOnce(&mut Builder, &Table),
    ) {
        let Some(is_wide) = &self.is_wide else { return };
        let table = Table::new(group.exchange(b, group.size / WARP * values.len()), values);
        b.when(is_wide, |b| {
            b.effect(Effect::LocalBarrier, []);
            b.when(writes, |b| table.store(b, group.id / WARP, values));
            b.effect(Effect::LocalBarrier, []);
            build(b, &table);
        });
    }

    pub fn broadcast(&self, b: &mut Builder, group: &mut WorkGroup, values: &[Var], wanted: &Expr) {
        let firsts = self.shuffle(Shuffle::Index, values, &self.first);
        for (&value, first) in values.iter().zip(firsts) {
            let sent = b.declare("sent", first);
            b.assign_if(wanted, value, sent);
        }
        self.across_warps(b, group, (values, self.rank.equals(0)), |b, table| {
            b.when(wanted, |b| table.take(b, &self.first / WARP, values));
        });
    }

    pub fn reduce(&self, b: &mut Builder, group: &mut WorkGroup, total: &Totals) {
        let (parts, gap) = (&total.parts, b.variable("gap", Scalar::U32));
        let gaps = Header::new(Unroll::Fully).counter(gap, WARP / 2).condition(gap.differs(0));
        b.repeat(gaps.step(gap, gap / 2), |b| {
            let others = self.shuffle(Shuffle::Butterfly, parts, gap);
            b.when(gap.lt(&self.count), |b| total.join(b, others));
        });
        // Zeros of either sign tie, and each lane would keep its own.
        if parts[0].ty.scalar.is_float() && matches!(total.reducers[0], Reducer::Min | Reducer::Max)
        {
            total.assign(b, self.shuffle(Shuffle::Index, parts, &self.first));
        }
        let (first, leads) = (&self.first / WARP, (group.id % WARP).equals(0));
        self.across_warps(b, group, (parts, leads), |b, table| {
            table.take(b, &first, parts);
            let others = (Expr::uint(1), &self.count / WARP, 1);
            b.count("other", others, Unroll::Freely, |b, it| {
                total.join(b, table.load(&first + it))
            });
        });
    }

    pub fn scan(&self, b: &mut Builder, group: &mut WorkGroup, total: &Totals, carry: &Totals) {
        let (whole, gap, lane) =
            (total.twin(b, "whole"), b.variable("gap", Scalar::U32), &self.rank % WARP);
        let gaps =
            Header::new(Unroll::Fully).counter(gap, 1).condition(gap.lt(WARP)).step(gap, gap * 2);
        b.repeat(gaps, |b| {
            b.when(gap.lt(&self.count), |b| {
                whole.assign(b, self.shuffle(Shuffle::Up, &total.parts, gap));
                b.when(lane.ge(gap), |b| total.join(b, whole.values()));
            });
        });
        whole.assign(b, self.shuffle(Shuffle::Index, &total.parts, group.id | (&self.count - 1)));
        total.assign(b, self.shuffle(Shuffle::Up, &total.parts, 1));
        b.when(lane.equals(0), |b| total.reset(b));
        let (own, warps, leads) = (group.id / WARP, group.size / WARP, (group.id % WARP).equals(0));
        self.across_warps(b, group, (&whole.parts, leads), |b, table| {
            whole.reset(b);
            b.times("other", warps, Unroll::Freely, |b, other| {
                b.when(other.equals(own), |b| total.join(b, whole.values()));
                whole.join(b, table.load(other));
            });
        });
        total.join(b, carry.values());
        carry.join(b, whole.values());
    }
}
