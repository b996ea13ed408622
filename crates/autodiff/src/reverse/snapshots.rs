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

use granum_ir::{ArrayId, BinaryOp, Block, Contents, Descriptor, Element, ExprId, Scalar, Stmt};
use rustc_hash::FxHashSet;

use crate::analysis::{Subscript, Subscripts};
use crate::build::Builder;

/// Sends a launch's accesses to the `saved` arrays to snapshots, and gives the code that takes them.
pub fn take(b: &mut Builder, launch: &mut Stmt, saved: &FxHashSet<ArrayId>) -> Block {
    let (subscripts, mut out) = (Subscripts::of(b, launch), Block::new());
    let key = |b: &Builder, element: &Element| {
        let ty = b.kernel.arrays[element.array].element;
        saved.contains(&element.array).then(|| (Descriptor::of(element).0, ty))
    };
    let mut arrays: Vec<((Descriptor, Scalar), Vec<Element>)> = Vec::new();
    for element in granum_ir::statements(launch.alone()).filter_map(Stmt::element) {
        let Some(key) = key(b, element) else { continue };
        match arrays.iter_mut().find(|known| known.0 == key) {
            Some(known) => known.1.push(element.clone()),
            None => arrays.push((key, vec![element.clone()])),
        }
    }
    for (own, elements) in arrays {
        let (source, ty) = &own;
        let (mut firsts, mut lengths) = (Vec::new(), Vec::new());
        for (axis, &extent) in source.extents.iter().enumerate() {
            let positions = Vec::from_iter(elements.iter().map(|it| Descriptor::of(it).1[axis]));
            let [first, end] = reach(b, &subscripts, &positions, extent);
            let length = b.length(first, end);
            firsts.push(b.name("first", first, &mut out));
            lengths.push(b.name("length", length, &mut out));
        }
        let (copy, array) =
            (b.new_array(&lengths, *ty, Contents::Anything, &mut out), b.heap("saved", *ty));
        let shifted = |b: &mut Builder, op, at: &[ExprId]| {
            Vec::from_iter(at.iter().zip(&firsts).map(|(&at, &first)| b.binary(op, at, first)))
        };
        let copying = b.launch(&lengths, &mut |b, at, body| {
            let from = source.element(array, &shifted(b, BinaryOp::Add, at));
            let value = b.load(from, body);
            body.push(b.store(copy.element(array, at), value));
        });
        out.push(b.nested(copying));
        granum_ir::walk_mut(std::slice::from_mut(launch), &mut |stmt| {
            if let Some(element) = stmt.element_mut().filter(|it| key(b, it).as_ref() == Some(&own))
            {
                *element =
                    copy.element(array, &shifted(b, BinaryOp::Sub, Descriptor::of(element).1));
            }
        });
    }
    out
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
