//! A launch that runs again must read what it read the first time. If that is overwritten later, a
//! *snapshot* of it is taken before the first run.
//!
//! Only the box that the subscripts can reach is copied, so a step that reads one row of a long
//! history saves one row.
//!
//! ```text
//!                                    saved = u[t:t + 1, 0:n]
//! parallel i in range(1, n - 1): =>  ...
//!     x = u@[t, i - 1]               parallel i in range(1, n - 1):
//!     y = u@[t, i + 1]                   x = saved@[0, i - 1]; y = saved@[0, i + 1]
//! ```
//!
//! Where each iteration loads one element, the first run keeps that element instead. It needs no
//! launch of its own, and a gather then saves only what it uses.

use granum_ir::{
    ArrayId, BinaryOp, Block, Contents, Descriptor, Element, ExprId, NestedAxis, Stmt, StmtKind,
    statements,
};
use granum_passes::edit;
use rustc_hash::FxHashSet;

use crate::analysis::{Subscript, Subscripts};
use crate::build::{Builder, sorted};

/// Sends the accesses to the `saved` arrays in a launch's second run to snapshots. Gives the code that
/// takes them, and makes the first run.
pub fn take(b: &mut Builder, [first, second]: [&mut Stmt; 2], saved: &FxHashSet<ArrayId>) -> Block {
    let (subscripts, mut out) = (Subscripts::of(b, second), Block::new());
    let is_saved = |it: &&Stmt| it.array().is_some_and(|array| saved.contains(&array));
    let accesses = Vec::from_iter(statements(second.alone()).filter(is_saved).cloned());
    let described = |it: &Stmt| it.element().map(|it| Descriptor::of(it).0);
    let mut parts: Vec<(_, Vec<Element>)> = Vec::new();
    for (stmt, element) in accesses.iter().filter_map(|it| Some((it, it.element()?))) {
        let is_stored = accesses.iter().any(|it| !it.is_load() && described(it) == described(stmt));
        let (descriptor, positions) = Descriptor::of(element);
        // Rows that are picked at run time may be far apart, so each gets a snapshot of its own.
        let row = |&it: &_| subscripts.fixed(b, it).filter(|&it| b.as_const(it).is_none());
        let rows = (!is_stored).then(|| Vec::from_iter(positions.iter().map(row)));
        let key = (descriptor, b.kernel.arrays[element.array].element, rows);
        match parts.iter_mut().find(|known| known.0 == key) {
            Some(known) => known.1.push(element.clone()),
            None => parts.push((key, vec![element.clone()])),
        }
    }
    for ((_, _, rows), elements) in parts {
        let arrays = sorted(elements.iter().map(|it| it.array));
        let is_own = |it: &Stmt| it.array().is_some_and(|array| arrays.contains(&array));
        let is_repeated = first.contains(|it| it.is_loop() && it.contains(is_own));
        let axes = second.as_nested().map_or(&[][..], |it| &it.axes);
        let positions = elements.iter().flat_map(|it| Descriptor::of(it).1);
        let moves = Vec::from_iter(positions.map(|&it| subscripts.classify(b, it)));
        let moves_with = |axis: &NestedAxis| {
            moves
                .iter()
                .any(|it| matches!(*it, Subscript::Line { counter, .. } if counter == axis.index))
        };
        let is_smaller =
            moves.contains(&Subscript::Other) || arrays.len() == 1 && axes.iter().all(moves_with);
        if rows.is_some() && !is_repeated && is_smaller {
            arrays.into_iter().for_each(|it| keep_loaded(b, [first, second], it, &mut out));
        } else {
            copy_box(b, &subscripts, second, &elements, &mut out);
        }
    }
    out.push(first.clone());
    out
}

/// For the load from `array`, which each iteration makes at most once.
fn keep_loaded(b: &mut Builder, runs: [&mut Stmt; 2], array: ArrayId, out: &mut Block) {
    let axes = runs.each_ref().map(|run| run.as_nested().map_or(Vec::new(), |it| it.axes.clone()));
    let lengths = Vec::from_iter(axes[0].iter().map(|axis| b.length(axis.begin, axis.end)));
    let ty = b.kernel.arrays[array].element;
    let (copy, kept) = (b.new_array(&lengths, ty, Contents::Anything, out), b.heap("saved", ty));
    for ((run, axes), is_first) in runs.into_iter().zip(axes).zip([true, false]) {
        let place = |axis: NestedAxis| {
            let index = b.read(axis.index);
            b.sub(index, axis.begin)
        };
        let element = copy.element(kept, &Vec::from_iter(axes.into_iter().map(place)));
        edit::replace_each(run.blocks_mut()[0], &mut |stmt, out| match stmt.kind {
            StmtKind::Load { local, .. } if stmt.array() == Some(array) => {
                let (value, element) = (b.read(local), element.clone());
                match is_first {
                    true => out.extend([stmt, b.store(element, value)]),
                    false => out.push(StmtKind::Load { local, element }.at(stmt.span)),
                }
            }
            _ => out.push(stmt),
        });
    }
}

/// For some elements of one array.
fn copy_box(
    b: &mut Builder,
    subscripts: &Subscripts,
    second: &mut Stmt,
    elements: &[Element],
    out: &mut Block,
) {
    let (source, ty) = (Descriptor::of(&elements[0]).0, b.kernel.arrays[elements[0].array].element);
    let (mut firsts, mut lengths) = (Vec::new(), Vec::new());
    for (axis, &extent) in source.extents.iter().enumerate() {
        let positions = Vec::from_iter(elements.iter().map(|it| Descriptor::of(it).1[axis]));
        let [first, end] = reach(b, subscripts, &positions, extent);
        let length = b.length(first, end);
        firsts.push(b.name("first", first, out));
        lengths.push(b.name("length", length, out));
    }
    let (copy, array) = (b.new_array(&lengths, ty, Contents::Anything, out), b.heap("saved", ty));
    let shifted = |b: &mut Builder, op, at: &[ExprId]| {
        Vec::from_iter(at.iter().zip(&firsts).map(|(&at, &first)| b.binary(op, at, first)))
    };
    let copying = b.launch(&lengths, &mut |b, at, body| {
        let from = source.element(array, &shifted(b, BinaryOp::Add, at));
        let value = b.load(from, body);
        body.push(b.store(copy.element(array, at), value));
    });
    out.push(b.nested(copying));
    granum_ir::walk_mut(std::slice::from_mut(second), &mut |stmt| {
        if let Some(element) = stmt.element_mut().filter(|it| elements.contains(it)) {
            *element = copy.element(array, &shifted(b, BinaryOp::Sub, Descriptor::of(element).1));
        }
    });
}

/// The begin and end of a part of an axis that has all these positions.
fn reach(
    b: &mut Builder,
    subscripts: &Subscripts,
    positions: &[ExprId],
    extent: ExprId,
) -> [ExprId; 2] {
    let (zero, mut hull) = (b.int(0), None);
    for &position in positions {
        let [low, high] = match subscripts.classify(b, position) {
            Subscript::Fixed(at) => [at, at],
            Subscript::Line { counter, slope, offset, premise } => {
                let [low, high] = subscripts.ends(b, counter, slope, offset);
                [b.select(premise, low, zero), b.select(premise, high, extent)]
            }
            Subscript::Other => return [zero, extent],
        };
        hull = Some(hull.map_or([low, high], |[least, most]: [ExprId; 2]| {
            [b.binary(BinaryOp::Min, least, low), b.binary(BinaryOp::Max, most, high)]
        }));
    }
    let [low, high] = hull.unwrap_or([zero, extent]);
    let end = b.plus(high, 1);
    [b.binary(BinaryOp::Max, low, zero), b.binary(BinaryOp::Min, end, extent)]
}
