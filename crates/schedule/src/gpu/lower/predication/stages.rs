//! Copies the windows of a stage in and out.
//!
//! Each work-item first leaves a word that says which of its slots to copy, and where they lie. The
//! whole group then goes through all the windows as if they were one long row.

use granum_ir::low::{AddressSpace, Effect, Expr, Unroll, Value, Var};
use granum_ir::{ExprId, Scalar, Stmt};
use granum_launch::Parameter;
use granum_passes::loops::{StagedCode, Window};

use super::Predicated;
use crate::gpu::lower::work_item::unrolled;
use crate::gpu::tuning::{STAGED_LOADS, WARP};
use crate::lower::{Builder, mul_hi};
use crate::parameters::Param;

/// A word has this many bits for the begin of the slots, as many for their end, and then the offset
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
                b.assign(word, (offset << SLOT_BITS | &end) << SLOT_BITS | begin);
            });
        });
        b.store(table.at(self.id), word);
    }

    /// Several loads start before the first is needed.
    fn fetch(&self, b: &mut Builder) {
        let ty = self.slots.ty.pointee();
        self.each_round(b, |b, first, inverse| {
            let values = b.declare_array("values", ty, AddressSpace::Private, STAGED_LOADS);
            unrolled(b, "part", STAGED_LOADS, |b, part| {
                b.store(values.at(&part), 0);
                self.with_slot(b, self.tables[0], (first + &part, inverse), |b, _, element| {
                    b.store(values.at(&part), element.load())
                });
            });
            unrolled(b, "part", STAGED_LOADS, |b, part| {
                b.when((first + &part).lt(self.length), |b| {
                    let (_, _, slot) = self.locate(b, first + &part, inverse);
                    b.store(slot, values.at(part).load());
                });
            });
        });
    }

    fn flush(&self, b: &mut Builder) {
        self.each_round(b, |b, first, inverse| {
            unrolled(b, "part", STAGED_LOADS, |b, part| {
                self.with_slot(b, self.tables[1], (first + part, inverse), |b, slot, element| {
                    b.store(element, slot.load())
                });
            });
        });
    }

    /// A work-item copies as many slots as a window has. Each round gets the number of its first, and
    /// the multiplier that divides by the length.
    fn each_round(&self, b: &mut Builder, build: impl FnOnce(&mut Builder, Var, Var)) {
        let inverse = b.declare("inverse", Expr::uint(i32::MAX) / self.length + 1);
        let rounds = (Expr::uint(0), self.length, STAGED_LOADS);
        b.count("first", rounds, Unroll::By(1), |b, first| build(b, first, inverse));
    }

    /// The owner, position and address of the slot that this work-item copies in some turn.
    fn locate(&self, b: &mut Builder, turn: Expr, inverse: Var) -> (Var, Var, Expr) {
        let place = b.declare("place", turn * WARP + self.id);
        let owner = b.declare("owner", mul_hi(place * 2, inverse.expr()));
        let position = b.declare("position", place - owner * self.length);
        (owner, position, self.slots.at(owner * (self.length | 1) + position))
    }

    /// Builds something for the addresses of a slot and its element, if the table asks for a copy.
    fn with_slot(
        &self,
        b: &mut Builder,
        table: Var,
        (turn, inverse): (Expr, Var),
        build: impl FnOnce(&mut Builder, Expr, Expr),
    ) {
        b.when(turn.lt(self.length), |b| {
            let (owner, position, slot) = self.locate(b, turn.clone(), inverse);
            let (word, mask) = (b.declare("word", table.at(owner).load()), (1 << SLOT_BITS) - 1);
            let [begin, end] = [0, SLOT_BITS].map(|shift| word.to(Scalar::U32) >> shift & mask);
            let offset = word.to(Scalar::I64) >> (2 * SLOT_BITS);
            let element = b.array(self.window.first.array).at(offset + position.to(Scalar::I64));
            b.when(position.ge(begin) & position.lt(end), |b| build(b, slot, element));
        });
    }
}
