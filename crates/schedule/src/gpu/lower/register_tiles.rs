//! The kernel function for register tiles, and for the tiles in local memory that feed them.
//!
//! The work-group fetches some trips' worth of a shared load together, in the order that suits the
//! array, while it computes with the trips before. A work-item then reads several of its values at
//! once.

use granum_ir::low::{AddressSpace, Effect, Expr, Type, Unroll, Value, Var};
use granum_ir::{Scalar, Stmt, StmtKind};

use super::collectives::WorkGroup;
use super::position::{self, Along, set_index};
use super::work_item::{WorkItem, iteration, unrolled};
use crate::gpu::choose::{LocalTile, RegisterTiles};
use crate::lower::{Builder, Lowering};
use crate::parameters::Word;

pub(super) fn lower(b: &mut Builder, form: &RegisterTiles) -> usize {
    WorkGroup::function(b, "tiled", form.grid.group_size(), |b, group| {
        let declare = |tile: &LocalTile| {
            let element = b.kernel.arrays[tile.fragment].element;
            let length = form.depth * form.grid.sides[tile.load.side].pitch();
            b.declare_array("local_tile", element.into(), AddressSpace::Local, length)
        };
        let memory: Vec<_> = form.local_tiles.iter().map(declare).collect();
        position::each_tile(b, |b, tile| {
            let sides = Along::all(b, tile, &form.grid, group.id);
            set_places(b, form, &sides);
            let is_usual = form.fallback.as_ref().map(|(flag, body)| (b.set(*flag, true), body));
            b.block(&form.body, &mut Tiled { form, memory: &memory, sides: &sides, id: group.id });
            if let Some((is_usual, body)) = is_usual {
                b.when((!is_usual).rare(), |b| one_by_one(b, &sides, body));
            }
        });
    })
}

/// An iteration beyond the range takes the index of one inside it.
fn set_places(b: &mut Builder, form: &RegisterTiles, sides: &[Along]) {
    for (along, places) in sides.iter().zip(&form.places) {
        let mut spare = along.last.expr();
        if form.local_tiles.is_empty() {
            spare = along.place(0);
            b.continue_if(spare.gt(along.last));
        }
        for (number, &[index, exists]) in places.iter().enumerate() {
            let exists = b.set(exists, along.place(number).le(along.last));
            let value = b.word(Word::Begin(along.side.axis))
                + exists.select(along.place(number), &spare).to(Scalar::I64);
            b.set(index, value);
        }
    }
}

/// Runs each of the work-item's iterations on its own.
fn one_by_one(b: &mut Builder, sides: &[Along], body: &[Stmt]) {
    let Some((along, faster)) = sides.split_last() else {
        return iteration(b, |b| b.block(body, &mut WorkItem::default()), |number| number);
    };
    b.times("number", along.side.places, Unroll::By(1), |b, number| {
        b.break_if(along.place(number).gt(along.last));
        set_index(b, along.side.axis, along.place(number), 0);
        one_by_one(b, faster, body);
    });
}

/// Lowers the loops that have tiles in local memory.
struct Tiled<'a> {
    form: &'a RegisterTiles,
    /// For each of those tiles.
    memory: &'a [Var],
    sides: &'a [Along],
    id: Var,
}

impl Lowering for Tiled<'_> {
    fn stmt(&mut self, b: &mut Builder, stmt: &Stmt) -> bool {
        let StmtKind::For { counter, start, stop, ref body, .. } = stmt.kind else {
            return WorkItem::default().stmt(b, stmt);
        };
        let all = self.form.local_tiles.iter().zip(self.memory);
        let tiles: Vec<_> = all.filter(|(tile, _)| tile.load.counter == counter).collect();
        if tiles.is_empty() {
            return false;
        }
        let [start, stop] = [start, stop].map(|bound| b.value(bound));
        let next = b.declare("next", start);
        let end = b.declare("end", stop);
        let ready = b.declare_as("ready", Scalar::U32, 0);
        b.forever(|b| {
            let left = (end.to(Scalar::U64) - next.to(Scalar::U64)).min(self.form.depth);
            let coming = b.declare("coming", next.lt(end).select(left, 0).to(Scalar::U32));
            let ahead = |it: &(&LocalTile, &Var)| {
                b.declare_array("ahead", it.1.ty.pointee(), AddressSpace::Private, self.parts(it.0))
            };
            let ahead: Vec<_> = tiles.iter().map(ahead).collect();
            b.when(coming.differs(0), |b| {
                for (&(tile, _), &ahead) in tiles.iter().zip(&ahead) {
                    self.fetch(b, tile, ahead, next, coming);
                }
            });
            b.times("trip", ready, Unroll::By(4), |b, trip| {
                b.redeclare(counter, next - ready.to(Scalar::I64) + trip.to(Scalar::I64));
                tiles.iter().for_each(|&(tile, &memory)| self.read(b, tile, memory, trip));
                b.block(body, &mut WorkItem::default());
            });
            b.break_if(coming.equals(0));
            b.effect(Effect::LocalBarrier, []);
            for (&(tile, memory), ahead) in tiles.iter().zip(ahead) {
                let pitch = self.sides[tile.load.side].side.pitch();
                self.each_part(b, tile, |b, part, trip, offset| {
                    b.store(memory.at(trip * pitch + offset), ahead.at(part).load());
                });
            }
            b.effect(Effect::LocalBarrier, []);
            b.assign(ready, coming);
            b.assign(next, next + coming.to(Scalar::I64));
        });
        true
    }
}

impl Tiled<'_> {
    /// How many of a tile's values each work-item fetches.
    fn parts(&self, tile: &LocalTile) -> usize {
        self.form.depth * self.sides[tile.load.side].side.length() / self.form.grid.group_size()
    }

    /// The loop over those values. It gives each one's number, its trip and its place along the
    /// side.
    fn each_part(
        &self,
        b: &mut Builder,
        tile: &LocalTile,
        build: impl FnOnce(&mut Builder, Expr, Var, Var),
    ) {
        let length = self.sides[tile.load.side].side.length();
        let (depth, size, id) = (self.form.depth, self.form.grid.group_size(), self.id);
        unrolled(b, "part", self.parts(tile), |b, part| {
            let (trip, offset) = match tile.load.is_along_loop {
                true => (id % depth, id / depth + &part * (size / depth)),
                false => (id / length + &part * (size / length), id % length),
            };
            let (trip, offset) = (b.declare("trip", trip), b.declare("offset", offset));
            build(b, part, trip, offset);
        });
    }

    /// Loads the `coming` trips from `next` on. Beyond them or the range, it repeats the last.
    fn fetch(&self, b: &mut Builder, tile: &LocalTile, ahead: Var, next: Var, coming: Var) {
        let Along { side, start, last, .. } = self.sides[tile.load.side];
        self.each_part(b, tile, |b, part, trip, offset| {
            set_index(b, side.axis, (start + offset.to(start.ty)).min(last), 0);
            b.redeclare(tile.load.counter, next + trip.min(coming - 1).to(Scalar::I64));
            let value = WorkItem::default().address(b, &tile.load.element).load();
            b.store(ahead.at(part), value);
        });
    }

    /// Fills the fragment that the body reads in this trip.
    fn read(&self, b: &mut Builder, tile: &LocalTile, memory: Var, trip: Var) {
        let (along, fragment) =
            (self.sides[tile.load.side], b.declare_temporary(tile.fragment, false));
        for first in (0..along.side.places).step_by(along.side.run) {
            let address =
                memory.at(trip * along.side.pitch()).at(along.own).at(along.offset(first));
            let ty = Type::vector(memory.ty.scalar, along.side.run);
            let run = b.declare("run", address.pointing_to(ty).load());
            (0..along.side.run).for_each(|lane| b.store(fragment.at(first + lane), run.lane(lane)));
        }
    }
}
