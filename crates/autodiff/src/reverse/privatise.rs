//! Privatisation for a CPU, where an atomic addition of floats is slow and rules out vectors.
//!
//! The range is cut in chunks. Each adds to its own copy of the shadow, and the copies are summed in
//! order. The number of chunks depends on sizes alone, so the result does not depend on the threads.
//!
//! ```text
//!                                  parallel c in range(chunks):
//! parallel i in range(n):              for i in chunk c:
//!     atomic d_x@[j] += a     =>           copies@[c, j] += a
//!                                  parallel j: d_x@[j] += sum(copies@[:, j])
//! ```
//!
//! If the copies would cost more than the additions, there is one chunk, which adds to the shadow.

use granum_ir::{
    BinaryOp, Block, Contents, Descriptor, ExprId, Nested, NestedAxis, Scalar, StmtKind,
};
use granum_passes::edit;

use super::sites::Site;
use crate::build::{Builder, sorted};

const MOST_CHUNKS: i64 = 64;
/// A chunk does at least this many additions, and this many for each element of its copies.
const LEAST_ADDITIONS: i64 = 16_384;
const ADDITIONS_PER_ELEMENT: i64 = 4;
/// The trips assumed for a loop of unknown length.
const UNKNOWN_TRIPS: i64 = 16;

/// For a launch with one axis.
pub fn privatise(b: &mut Builder, mut launch: Nested, sites: &[&Site]) -> Block {
    let (mut out, axis, mut arrays) = (Block::new(), launch.axes[0], Vec::new());
    for site in sites {
        let array = site.stmt.array().map(|it| (&site.descriptor, b.kernel.arrays[it].element));
        arrays.extend(array.filter(|array| !arrays.contains(array)));
    }
    let length = b.length(axis.begin, axis.end);
    let chunks = chunk_count(b, length, sites, &arrays);
    let chunks = b.name("chunks", chunks, &mut out);
    let (one, chunk) = (b.int(1), b.kernel.add_local("chunk", Scalar::I64));
    let (has_copies, own) = (b.lt(one, chunks), b.read(chunk));

    let (mut before, mut after) = (Block::new(), Block::new());
    for (shadow, ty) in arrays {
        let (extents, mut then) = ([&[chunks], &shadow.extents[..]].concat(), Block::new());
        let (copies, memory) = (
            b.new_array(&extents, ty, Contents::Anything, &mut then),
            b.variable("copies", Scalar::U64),
        );
        then.push(b.assign(memory, copies.memory));
        out.extend([b.assign(memory, shadow.memory), b.when(has_copies, then)]);
        let own_sites = Vec::from_iter(sites.iter().copied().filter(|it| it.descriptor == *shadow));
        let (strides, zero) = (strides_for(b, &extents, ty, &own_sites), b.int(0));
        let copies = Descriptor { memory: b.read(memory), strides: strides.into(), ..copies };
        let strides = [zero].into_iter().chain(shadow.strides.iter().copied()).collect();
        let direct = Descriptor {
            extents: copies.extents.clone(),
            strides,
            memory: copies.memory,
            offset: shadow.offset,
        };
        let words = copies.words().zip(direct.words()).map(|(copy, direct)| {
            let word = b.select(has_copies, copy, direct);
            b.name("copies", word, &mut out)
        });
        let (target, array) =
            (Descriptor::from_words(&Vec::from_iter(words)), b.heap("copies", ty));
        edit::replace_each(&mut launch.body, &mut |stmt, out| match &stmt.kind {
            StmtKind::Atomic { element, value, .. }
                if b.ty(*value) == ty
                    && sites.iter().any(|it| it.is(&stmt) && it.descriptor == *shadow) =>
            {
                let at = [&[own], Descriptor::of(element).1].concat();
                b.add_to(target.element(array, &at), *value, out);
            }
            _ => out.push(stmt),
        });
        let zero = b.zero(ty);
        before.extend(b.each_position(&shadow.extents, &mut |b, at, body| {
            body.push(b.store(target.element(array, &[&[own], at].concat()), zero))
        }));
        let merge = b.launch(&shadow.extents, &mut |b, at, body| {
            let sum = b.variable("sum", ty);
            body.push(b.clear(sum));
            body.push(b.repeat(chunks, &mut |b, chunk, trip| {
                let part = b.load(target.element(array, &[chunk, at].concat()), trip);
                trip.push(b.increase(sum, part));
            }));
            let total = b.read(sum);
            b.add_to(shadow.element(array, at), total, body);
        });
        after.push(b.nested(merge));
    }

    let size = b.ceiling(length, chunks);
    let size = b.name("size", size, &mut out);
    let mut body = std::mem::take(&mut launch.body);
    // Every chunk has as many trips, so that the cost of the launch can be told beforehand.
    launch.body = vec![b.repeat(size, &mut |b, trip, out| {
        let before = b.mul(own, size);
        let first = b.add(axis.begin, before);
        let (value, index) = (b.add(first, trip[0]), b.read(axis.index));
        let exists = b.lt(index, axis.end);
        out.extend([b.assign(axis.index, value), b.when(exists, std::mem::take(&mut body))]);
    })];
    launch.body.insert(0, b.when(has_copies, before));
    launch.axes = vec![NestedAxis { index: chunk, begin: b.int(0), end: chunks }];
    out.extend([b.nested(launch), b.when(has_copies, after)]);
    out
}

/// Lays out the copies with the axes that no loop moves along outermost. Then the coordinates of
/// points, in `x[j, 0]` and `x[j, 1]`, each get a row that vectors can add to.
fn strides_for(b: &mut Builder, extents: &[ExprId], ty: Scalar, sites: &[&Site]) -> Vec<ExprId> {
    let moves = |axis: usize| {
        axis > 0 && sites.iter().any(|it| it.subscripts[axis - 1].as_fixed().is_none())
    };
    let order = sorted((0..extents.len()).map(|axis| (moves(axis), axis)));
    let (mut strides, mut stride) = (extents.to_vec(), b.int(ty.bytes() as i64));
    for (_, axis) in order.into_iter().rev() {
        (strides[axis], stride) = (stride, b.mul(stride, extents[axis]));
    }
    strides
}

fn chunk_count(
    b: &mut Builder,
    length: ExprId,
    sites: &[&Site],
    arrays: &[(&Descriptor, Scalar)],
) -> ExprId {
    let (mut additions, mut elements) = (b.int(0), b.int(0));
    for site in sites {
        let trips = |it: &Option<NestedAxis>| {
            it.map_or(b.int(UNKNOWN_TRIPS), |it| b.length(it.begin, it.end))
        };
        let trips = Vec::from_iter(site.loops.iter().map(trips));
        let own = b.product(trips.into_iter().chain([length]));
        additions = b.add(additions, own);
    }
    for (shadow, _) in arrays {
        let own = b.product(shadow.extents.iter().copied());
        elements = b.add(elements, own);
    }
    let least = b.with(BinaryOp::Mul, elements, ADDITIONS_PER_ELEMENT);
    let least = b.with(BinaryOp::Max, least, LEAST_ADDITIONS);
    let (count, most) = (
        b.binary(BinaryOp::FloorDiv, additions, least),
        b.with(BinaryOp::Min, length, MOST_CHUNKS),
    );
    let count = b.binary(BinaryOp::Min, count, most);
    b.with(BinaryOp::Max, count, 1)
}
