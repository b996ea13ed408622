//! Copies the windows of a stage in and out.
//!
//! Each work-item first leaves a word that says which of its slots to copy, and where they lie. The
//! whole group then goes through all the windows as if they were one long row.

use granum_ir::low::{Effect, Expr, Unroll, Value, Var};
use granum_ir::{ExprId, Scalar, Stmt};
use granum_launch::Parameter;
use granum_passes::loops::{StagedCode, Window};

use super::Predicated;
use crate::gpu::tuning::{STAGED_COPIES, WARP};
use crate::lower::{Builder, mul_hi};
use crate::parameters::Param;

/// A word has this many bits for the begin of the slots, as many for their number, and then the offset
/// of the first slot's element.
const SLOT_BITS: u32 = 12;

/// A window in local memory. See [`crate::gpu::staging`].
struct Placed<'a> {
    window: &'a Window,
    /// The words for copying in, and those for copying out.
    tables: [Var; 2],
    slots: Var,
    length: Var,
    id: Var,
}

impl Predicated<'_> {
    pub(super) fn stage(&mut self, b: &mut Builder, stage: &StagedCode, body: &[Stmt]) {
        let mut free = b.buffer(Parameter::Local).at(b.param(Param::LocalStart));
        let place = |window| Placed::new(b, window, &mut free, self.group.id);
        let all = Vec::from_iter(stage.windows.iter().map(place));
        for placed in &all {
            let Window { fetched, flushed, .. } = *placed.window;
            for (table, slots) in placed.tables.into_iter().zip([fetched, flushed]) {
                slots.into_iter().for_each(|it| placed.publish(b, table, it, self.is_running()));
            }
        }
        b.effect(Effect::Barrier, []);
        all.iter().filter(|it| it.window.fetched.is_some()).for_each(|it| it.fetch(b));
        if has_async_copies(b) {
            b.effect(Effect::AwaitCopies, []);
        }
        b.effect(Effect::LocalBarrier, []);
        self.plain_block(b, self.is_running(), body);
        b.effect(Effect::LocalBarrier, []);
        all.iter().filter(|it| it.window.flushed.is_some()).for_each(|it| it.flush(b));
        b.effect(Effect::Barrier, []);
    }
}

impl<'a> Placed<'a> {
    /// Takes its room from `free`, and makes the window's array mean the work-item's own slots.
    fn new(b: &mut Builder, window: &'a Window, free: &mut Expr, id: Var) -> Self {
        let tables = [0, WARP].map(|first| b.declare("table", free.at(first)));
        let (element, length) = (b.array(window.first.array).ty.pointee(), b.value(window.length));
        let slots = b.declare("slots", free.at(2 * WARP).pointing_to(element));
        let length = b.declare("length", length.to(Scalar::U32));
        b.place_array(window.copy, slots.at(id * (length | 1)));
        *free = slots.at((length | 1) * WARP).pointing_to(Scalar::U64);
        Self { window, tables, slots, length, id }
    }

    fn publish(&self, b: &mut Builder, table: Var, slots: [ExprId; 2], is_running: Expr) {
        let word = b.declare_as("word", Scalar::U64, 0);
        b.when(is_running, |b| {
            let [begin, end] = slots.map(|it| b.value(it).to(Scalar::U64));
            b.when(end.differs(0), |b| {
                let offset = b.offset(&self.window.first).to(Scalar::I64).to(Scalar::U64);
                b.assign(word, (offset << SLOT_BITS | (&end - &begin)) << SLOT_BITS | begin);
            });
        });
        b.store(table.at(self.id), word);
    }

    fn fetch(&self, b: &mut Builder) {
        let is_direct = has_async_copies(b) && self.slots.ty.pointee().bytes() >= 4;
        self.each_batch(b, self.tables[0], |b, copies| {
            if is_direct {
                return copies.into_iter().for_each(|copy| b.effect(Effect::StartCopy, copy));
            }
            let load = |[slot, element, is_wanted]: [Expr; 3]| {
                let value = b.declare_as("value", element.ty.pointee(), 0);
                b.assign_if(&is_wanted, value, element.load());
                (slot, value, is_wanted)
            };
            for (slot, value, is_wanted) in Vec::from_iter(copies.into_iter().map(load)) {
                b.when(is_wanted, |b| b.store(slot, value));
            }
        });
    }

    fn flush(&self, b: &mut Builder) {
        self.each_batch(b, self.tables[1], |b, copies| {
            let values = Vec::from_iter(copies.iter().map(|it| b.declare("value", it[0].load())));
            for ([_, element, is_wanted], value) in copies.into_iter().zip(values) {
                b.when(is_wanted, |b| b.store(element, value));
            }
        });
    }

    /// A work-item copies as many slots as a window has, a few at a time. For each, `build` gets its
    /// address, that of its element, and whether the table asks for the copy.
    fn each_batch(
        &self,
        b: &mut Builder,
        table: Var,
        build: impl FnOnce(&mut Builder, Vec<[Expr; 3]>),
    ) {
        let (length, mask) = (self.length, (1 << SLOT_BITS) - 1);
        let inverse = b.declare("inverse", Expr::uint(i32::MAX) / length + 1);
        let whole = b.kernel.exprs.as_int(self.window.length).map(|it| it as usize);
        let whole = whole.filter(|&it| WARP.is_multiple_of(it) && it.is_multiple_of(STAGED_COPIES));
        b.count("first", (Expr::uint(0), length, STAGED_COPIES), Unroll::By(1), |b, first| {
            let copy = |part: usize| {
                let (turn, id) = (first + part, self.id);
                let (owner, position, exists) = match whole {
                    Some(length) => {
                        (&turn * (WARP / length) + id / length, id % length, Expr::bool(true))
                    }
                    None => {
                        // Turns beyond the last repeat it, and copy nothing.
                        let place = b.declare("place", turn.min(length - 1) * WARP + id);
                        let owner = b.declare("owner", mul_hi(place * 2, inverse.expr()));
                        (owner.expr(), place - owner * length, turn.lt(length))
                    }
                };
                let word = b.declare("word", table.at(&owner).load());
                let [begin, count] =
                    [0, SLOT_BITS].map(|shift| word.to(Scalar::U32) >> shift & mask);
                let is_wanted = b.declare("is_wanted", exists.and((&position - begin).lt(count)));
                let ty = if b.kernel.layout.is_narrow { Scalar::I32 } else { Scalar::I64 };
                let offset = (word.to(Scalar::I64) >> (2 * SLOT_BITS)).to(ty) + position.to(ty);
                let element = b.array(self.window.first.array).at(offset);
                [self.slots.at(owner * (length | 1) + position), element, is_wanted.expr()]
            };
            let copies = Vec::from_iter((0..STAGED_COPIES).map(copy));
            build(b, copies);
        });
    }
}

fn has_async_copies(b: &Builder) -> bool {
    b.target.cuda_capability >= Some(80)
}
