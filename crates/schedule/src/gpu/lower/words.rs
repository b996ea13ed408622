//! The kernel function that moves narrow elements as the aligned words that hold them.

use granum_ir::low::{AddressSpace, Expr, Op, Type, Value, Var};
use granum_ir::{ArrayId, Element, LocalId, Scalar};

use super::collectives::WorkGroup;
use super::position::{self, Along};
use super::work_item::WorkItem;
use crate::gpu::choose::{Window, WordRun, Words};
use crate::gpu::tuning::RUN;
use crate::lower::Builder;
use crate::parameters::Word;

pub(super) fn lower(b: &mut Builder, form: &Words) -> usize {
    WorkGroup::function(b, "words", form.grid.group_size(), |b, group| {
        position::each_tile(b, |b, tile| {
            let sides = Along::all(b, tile, &form.grid, group.id);
            sides.iter().zip(&form.starts).for_each(|(along, starts)| set_starts(b, along, starts));
            let loaded: Vec<_> = form.windows.iter().map(|window| Loaded::of(b, window)).collect();
            for run in &form.runs {
                b.apart(|b| {
                    for &(buffer, window, constant) in &run.loads {
                        loaded[window].extract(b, form.windows[window].position(constant), buffer);
                    }
                    run.stores.iter().for_each(|it| _ = b.declare_temporary(it.0, false));
                    b.block(&run.body, &mut WorkItem::default());
                    run.stores.iter().for_each(|(buffer, first)| store(b, run, *buffer, first));
                });
            }
        });
    })
}

/// A run that would pass the end of the range moves back.
fn set_starts(b: &mut Builder, along: &Along, starts: &[[LocalId; 2]]) {
    b.continue_if(along.place(0).gt(along.last));
    for (number, &[index, overlap]) in starts.iter().enumerate() {
        let wanted = along.place(number * along.side.run);
        let start = wanted.min(along.last - (along.side.run - 1));
        b.set(overlap, (wanted - &start).to(Scalar::U32));
        let start = b.word(Word::Begin(along.side.axis)) + start.to(Scalar::I64);
        b.set(index, start);
    }
}

/// The words of a window.
struct Loaded {
    words: Vec<Var>,
    /// The bytes of the first word that come before the window.
    skew: Var,
}

impl Loaded {
    /// Each word that is read holds a byte of the window, and buffers consist of whole words.
    fn of(b: &mut Builder, window: &Window) -> Self {
        let first = WorkItem::default().address(b, &window.first);
        let (bytes, address) =
            (window.length * first.ty.scalar.bytes(), b.declare("window", first.to(Scalar::U64)));
        let skew = b.declare("skew", (address & 3).to(Scalar::U32));
        let op = if b.target.has_ptx { Op::ToGlobal } else { Op::Convert };
        let pointer = Type::from(Scalar::U32).pointer(AddressSpace::Global);
        let start = Expr::new(op, pointer, [address & !3_i64]);
        let word = |number: usize| {
            let word = start.at(number).load();
            let is_needed = (4 * number).checked_sub(bytes).map(|excess| skew.gt(excess));
            b.declare("word", is_needed.map_or(word.clone(), |it| it.select(word, 0)))
        };
        Self { words: (0..=bytes.div_ceil(4)).map(word).collect(), skew }
    }

    /// Fills a buffer with the run of elements from `position` on.
    fn extract(&self, b: &mut Builder, position: usize, buffer: ArrayId) {
        let buffer = b.declare_temporary(buffer, false);
        for step in 0..RUN {
            let byte = (position + step) * buffer.ty.scalar.bytes();
            let (low, high, bits) = (self.words[byte / 4], self.words[byte / 4 + 1], self.skew * 8);
            let word = match b.target.has_ptx {
                true => Expr::new(Op::FunnelShift, Scalar::U32, [low.expr(), high.expr(), bits]),
                false => {
                    (((high.to(Scalar::U64) << 32) | low.to(Scalar::U64)) >> bits).to(Scalar::U32)
                }
            };
            b.store(buffer.at(step), (word >> (8 * (byte % 4))).to(buffer.ty.pointee()));
        }
    }
}

/// Stores a run's values at once if they are all its own and aligned.
fn store(b: &mut Builder, run: &WordRun, buffer: ArrayId, first: &Element) {
    let (buffer, address) = (b.array(buffer), WorkItem::default().address(b, first));
    let (at, ty) = (b.declare("at", address), buffer.ty.pointee().with_lanes(RUN));
    let exists: Vec<_> = run.exists.iter().map(|&exists| b.value(exists)).collect();
    b.branch(exists[0].and((at.to(Scalar::U64) % ty.bytes()).equals(0)), |b, is_whole| {
        if is_whole {
            let values = b.declare("run", Expr::compose(ty, |step| buffer.at(step).load()));
            return b.store(at.pointing_to(ty), values);
        }
        for (step, exists) in exists.iter().enumerate() {
            b.when(exists, |b| b.store(at.at(step), buffer.at(step).load()));
        }
    });
}
