//! What the work-items of a group do together: wait, vote, broadcast, reduce and scan.
//!
//! On NVIDIA's devices a warp does these with shuffles, and the other warps need not take part.
//! Each has a portable fallback that goes through local memory, and that the whole group must
//! reach. The fallbacks have two barriers and none in a loop: one work-item does the work, which
//! also suits the drivers that run a group as a loop on a CPU.

mod portable;
mod warps;

use granum_ir::Scalar;
use granum_ir::low::{Effect, Expr, Query, Value, Var};
use granum_launch::Parameter;

use self::warps::Warps;
use super::work_item::fix_starts;
use crate::gpu::memory::{FLAG_WORDS, USUAL_WORDS, fills_warps};
use crate::gpu::tuning::WARP;
use crate::lower::{Builder, Totals};

/// The execution scope of an operation: the work-items that act as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    WorkItem,
    SubGroup,
    WorkGroup,
}

/// The work-group of one kernel function.
pub(super) struct WorkGroup {
    pub size: usize,
    /// A work-item's number in it.
    pub id: Var,
    sub_group: Option<SubGroup>,
    has_shuffles: bool,
    /// What it exchanges through local memory, if anything.
    exchange_words: Option<usize>,
    /// The flags of votes, and how many votes there have been.
    votes: Option<(Var, Var)>,
}

/// Neighbouring work-items, whose number is a power of two.
#[derive(Clone, Copy)]
pub(super) struct SubGroup {
    /// The logarithm of `size`.
    pub bits: Var,
    pub size: Var,
    /// A work-item's number in it.
    pub lane: Var,
    /// Its work-items within a warp, where there are shuffles.
    mask: Option<Var>,
    /// Whether it may be more than a warp.
    may_be_wide: bool,
}

impl WorkGroup {
    /// Adds a kernel function, and gives the words of local memory that its work-items exchange.
    pub fn function(
        b: &mut Builder,
        role: &'static str,
        size: usize,
        build: impl FnOnce(&mut Builder, &mut Self),
    ) -> usize {
        b.function(role, size, |b| {
            let id = b.declare("id", Query::LocalId.to(Scalar::U32));
            fix_starts(b);
            let mut group = Self {
                size,
                id,
                sub_group: None,
                has_shuffles: b.target.has_ptx,
                exchange_words: None,
                votes: None,
            };
            build(b, &mut group);
            group.exchange_words.map_or(0, |words| FLAG_WORDS + words)
        })
    }

    /// Renumbers the work-items so that those of a sub-group lie far apart, where shuffles do not
    /// reach.
    pub fn interleave(&mut self, b: &mut Builder, bits: impl Value) {
        let spread = self.id << bits.expr();
        self.id = b.declare("id", &spread % self.size + spread / self.size);
        self.has_shuffles = false;
    }

    /// Divides the group into sub-groups of 2 to the power of `bits`.
    pub fn divide(&mut self, b: &mut Builder, bits: impl Value, may_pass_warp: bool) {
        let (bits, may_be_wide) =
            (b.declare("lane_bits", bits.to(Scalar::U32)), may_pass_warp && self.size > WARP);
        let size = b.declare("lanes", Expr::uint(1) << bits);
        let (lane, all) = (b.declare("lane", self.id & (size - 1)), Expr::uint(u32::MAX));
        let mask = match may_be_wide {
            // The whole group reaches each operation of such sub-groups, and a full mask is far
            // cheaper.
            true => all,
            false => size.ge(WARP).select(&all, !(&all << size) << ((self.id - lane) & (WARP - 1))),
        };
        let mask = self.has_shuffles.then(|| b.declare("lane_mask", mask));
        self.sub_group = Some(SubGroup { bits, size, lane, mask, may_be_wide });
    }

    pub fn sub_group(&self) -> SubGroup {
        self.sub_group.expect("a group that has been divided")
    }

    /// The number of work-items in a scope, and this one's number among them.
    pub fn count_and_rank(&self, scope: Scope) -> (Expr, Expr) {
        match scope {
            Scope::WorkItem => (Expr::uint(1), Expr::uint(0)),
            Scope::SubGroup => (self.sub_group().size.expr(), self.sub_group().lane.expr()),
            Scope::WorkGroup => (Expr::uint(self.size), self.id.expr()),
        }
    }

    /// Who must reach an operation of `scope` together.
    pub fn convergence(&self, scope: Scope) -> Scope {
        let needs_group = || !self.has_shuffles || self.sub_group().may_be_wide;
        if scope == Scope::SubGroup && needs_group() { Scope::WorkGroup } else { scope }
    }

    /// The local memory through which this many words can be exchanged.
    fn exchange(&mut self, b: &mut Builder, words: usize) -> Expr {
        self.exchange_words = self.exchange_words.max(Some(words));
        b.buffer(Parameter::Local).at(FLAG_WORDS)
    }

    /// How a scope uses shuffles, if it can.
    fn warps(&self, scope: Scope) -> Option<Warps> {
        let (count, rank) = self.count_and_rank(scope);
        let (mask, is_wide, first) = match scope {
            Scope::WorkGroup if self.has_shuffles && fills_warps(self.size) => {
                let mask = Expr::uint(u32::MAX >> WARP.saturating_sub(self.size));
                (mask, (self.size > WARP).then(|| Expr::bool(true)), Expr::uint(0))
            }
            Scope::SubGroup => {
                let SubGroup { mask, may_be_wide, .. } = self.sub_group();
                (mask?.expr(), may_be_wide.then(|| count.gt(WARP)), self.id - &rank)
            }
            Scope::WorkItem | Scope::WorkGroup => return None,
        };
        Some(Warps { count, rank, first, mask, is_wide })
    }

    /// Makes what each work-item has written visible to the others.
    pub fn wait(&mut self, b: &mut Builder, scope: Scope) {
        match self.warps(scope) {
            _ if scope == Scope::WorkItem => {}
            Some(Warps { mask, is_wide, .. }) if scope == Scope::SubGroup => {
                b.effect(Effect::WarpBarrier, [mask]);
                is_wide.into_iter().for_each(|it| b.when(it, |b| b.effect(Effect::Barrier, [])));
            }
            _ => b.effect(Effect::Barrier, []),
        }
    }

    /// Must come before the first [`Self::vote`].
    pub fn prepare_votes(&mut self, b: &mut Builder) {
        self.exchange(b, 0);
        let flags = b.buffer(Parameter::Local).pointing_to(Scalar::U32);
        let (flags, ballot) = (b.declare("flags", flags), b.declare_as("ballot", Scalar::U32, 0));
        b.when(self.id.equals(0), |b| {
            (0..2 * FLAG_WORDS).for_each(|flag| b.store(flags.at(flag), 0))
        });
        b.effect(Effect::LocalBarrier, []);
        self.votes = Some((flags, ballot));
    }

    /// Waits for the group, and gives for each of at most two questions whether it holds anywhere.
    /// Votes alternate between two sets of flags, so one barrier is enough.
    pub fn vote<const N: usize>(&mut self, b: &mut Builder, questions: [Expr; N]) -> [Expr; N] {
        let (flags, ballot) = self.votes.expect("a group that is prepared to vote");
        let flag = |question: usize| flags.at((ballot & 1) + 2 * question);
        b.assign(ballot, ballot + 1);
        for (position, question) in questions.into_iter().enumerate() {
            b.when(question, |b| b.store(flag(position), ballot));
        }
        b.effect(Effect::Barrier, []);
        std::array::from_fn(|position| flag(position).load().equals(ballot))
    }

    /// Whether a number may be other than zero anywhere in a scope. Only a warp can tell at once.
    pub fn may_be_set(&self, scope: Scope, number: Var) -> Expr {
        self.warps(scope).map_or(Expr::bool(true), |warps| warps.may_be_set(number))
    }

    /// Gives every work-item for which `wanted` holds the first one's values.
    pub fn broadcast(&mut self, b: &mut Builder, scope: Scope, values: &[Var], wanted: Expr) {
        for values in values.chunks(USUAL_WORDS).filter(|_| scope != Scope::WorkItem) {
            match self.warps(scope) {
                Some(warps) => warps.broadcast(b, self, values, &wanted),
                None => self.broadcast_portably(b, scope, values, &wanted),
            }
        }
    }

    /// Joins the work-items' totals, and leaves the same bits in each.
    pub fn reduce(&mut self, b: &mut Builder, scope: Scope, totals: &Totals) {
        for total in totals.each().iter().filter(|_| scope != Scope::WorkItem) {
            match self.warps(scope) {
                Some(warps) => warps.reduce(b, self, total),
                None => self.reduce_portably(b, scope, total),
            }
        }
    }

    /// Replaces each work-item's totals by `carries` joined with those of the work-items before it,
    /// and then joins them all into `carries`.
    pub fn scan(&mut self, b: &mut Builder, scope: Scope, totals: &Totals, carries: &Totals) {
        for (total, carry) in totals.each().iter().zip(&carries.each()) {
            match self.warps(scope) {
                Some(warps) => warps.scan(b, self, total, carry),
                None => self.scan_portably(b, scope, total, carry),
            }
        }
    }
}
