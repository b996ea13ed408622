//! Cuts a loop that runs along rows into chunks, each with a window on each row.
//!
//! ```text
//!                                     for first in range(0, n, 32):
//! for t in range(n):                      copy x[i, first:first + 32] to a
//!     s = f(s, x[i, t])        =>         for t in range(first, min(first + 32, n)):
//!     y[i, t] = s                             b[t - first] = s = f(s, a[t - first])
//!                                         copy b to y[i, first:first + 32]
//! ```

use granum_ir::{BinaryOp, Block, Element, ExprId, Exprs, Kernel, LocalId, Stmt, StmtKind};

use super::{StagedCode, Window, has_own_rows, in_range};
use crate::analysis::{Affine, Definitions, Motion, Place, input_accesses, outer_exits};
use crate::edit;
use crate::loops::strip_mine::in_chunks;

/// The most elements from the first to the last that one trip uses in a window.
const WIDEST_REACH: i64 = 8;

/// Stages the innermost loops that have windows, and gives each stage with its loop as it was.
/// `length` chooses the slots of a loop's windows, a power of two from 16 on, given the bytes of one slot of each;
/// or it refuses. The body may have no atomics, and the arrays must not overlap.
pub fn stage_loops(
    kernel: &mut Kernel,
    body: &mut Block,
    length: &dyn Fn(usize) -> Option<i64>,
) -> Vec<(StagedCode, Stmt)> {
    let (whole, mut stages) = (body.clone(), Vec::new());
    let definitions = Definitions::of(&kernel.exprs, &whole, &kernel.accumulator_locals());
    edit::replace_each(body, &mut |stmt, out| {
        let streams = streams(kernel, &definitions, &whole, &stmt);
        let bytes = streams.iter().map(|it| kernel.element_bytes(it.row.array)).sum();
        match length(bytes).filter(|_| bytes > 0) {
            Some(length) => {
                let stage = stage(kernel, &definitions, stmt.clone(), (&streams, length), out);
                stages.extend(stage.map(|stage| (stage, stmt)));
            }
            None => out.push(stmt),
        }
    });
    stages
}

/// The accesses of a loop that move together along a row, by one element with each trip.
struct Stream {
    /// Where they would be with no offset if the counter were zero.
    row: Element,
    axis: usize,
    /// 1 or -1.
    slope: i64,
    accesses: Vec<Access>,
}

struct Access {
    /// With its subscripts written out.
    element: Element,
    offset: i64,
    is_store: bool,
    /// Whether each trip makes it.
    is_certain: bool,
}

/// Those that can have a window, and gain from one.
fn streams(
    kernel: &mut Kernel,
    definitions: &Definitions,
    whole: &[Stmt],
    stmt: &Stmt,
) -> Vec<Stream> {
    let (mut streams, mut unfit) = (Vec::<Stream>::new(), Vec::new());
    let StmtKind::For { counter, ref body, .. } = stmt.kind else { return streams };
    // A loop that can end early might use little of what it copies.
    if stmt.contains(Stmt::is_collective) || !outer_exits(body).is_empty() {
        return streams;
    }
    let (inside, accesses) =
        (Definitions::of(&kernel.exprs, stmt.alone(), &[]), input_accesses(kernel, body));
    for &(own, element) in &accesses {
        let Some(mut new) = Stream::of(kernel, (definitions, &inside), counter, element) else {
            unfit.push(element.array);
            continue;
        };
        new.accesses[0].is_store = !own.is_load();
        new.accesses[0].is_certain = certainly(body, &mut |other| {
            let same = other.element().map(|it| definitions.expand_element(&mut kernel.exprs, it));
            other.is_load() == own.is_load() && same.as_ref() == Some(&new.accesses[0].element)
        });
        match streams.iter_mut().find(|it| (&it.row, it.slope) == (&new.row, new.slope)) {
            Some(known) => known.accesses.append(&mut new.accesses),
            None => streams.push(new),
        }
    }
    let neighbour = kernel.indices[kernel.indices.len() - 1];
    for (position, stream) in streams.iter().enumerate() {
        let (array, [low, high]) = (stream.row.array, stream.reach());
        let place = Place::of(kernel, definitions, &stream.row);
        let is_fit = high.saturating_sub(low) < WIDEST_REACH
            && place.motion(kernel, neighbour) == Motion::Across
            && streams[..position].iter().all(|other| {
                !(stream.stores() || other.stores()) || stream.is_apart(kernel, other)
            })
            && match stream.stores() {
                true => {
                    stream.certain_store().is_some()
                        || has_own_rows(kernel, definitions, whole, array)
                }
                false => stream.accesses.iter().any(|it| it.is_certain),
            };
        unfit.extend((!is_fit).then_some(array));
    }
    streams.retain(|stream| !unfit.contains(&stream.row.array));
    streams
}

/// Whether each path through a block has a statement that passes a test.
fn certainly(block: &[Stmt], test: &mut dyn FnMut(&Stmt) -> bool) -> bool {
    for stmt in block {
        let holds = match &stmt.kind {
            StmtKind::If { then, otherwise, .. } => {
                certainly(then, test) && certainly(otherwise, test)
            }
            StmtKind::Scope { body, .. } => certainly(body, test),
            _ => test(stmt),
        };
        if holds || !outer_exits(stmt.alone()).is_empty() {
            return holds;
        }
    }
    false
}

impl Stream {
    /// The stream of one access.
    fn of(
        kernel: &mut Kernel,
        (definitions, inside): (&Definitions, &Definitions),
        counter: LocalId,
        element: &Element,
    ) -> Option<Self> {
        let (axis, exprs) = (kernel.unit_axis(element.array)?, &mut kernel.exprs);
        let element = definitions.expand_element(exprs, element);
        let (mut row, sum) = (element.clone(), Affine::of(exprs, element.indices[axis]));
        let slope = sum.slope(exprs, counter).filter(|it| it.abs() == 1)?;
        row.indices[axis] = exprs.int(0);
        for &(term, factor) in &sum.terms {
            if exprs.as_local(term) != Some(counter) {
                let factor = exprs.int(factor);
                let part = exprs.mul(term, factor);
                row.indices[axis] = exprs.add(row.indices[axis], part);
            }
        }
        let access = Access { element, offset: sum.constant, is_store: false, is_certain: false };
        let is_fixed = row.indices.iter().all(|&index| inside.is_outer(exprs, index));
        is_fixed.then(|| Self { row, axis, slope, accesses: vec![access] })
    }

    /// The least and the greatest offset.
    fn reach(&self) -> [i64; 2] {
        let offsets = || self.accesses.iter().map(|access| access.offset);
        [offsets().min(), offsets().max()].map(Option::unwrap_or_default)
    }

    fn stores(&self) -> bool {
        self.accesses.iter().any(|access| access.is_store)
    }

    /// The offset at which each trip stores, if it stores nowhere else.
    fn certain_store(&self) -> Option<i64> {
        let mut stores = self.accesses.iter().filter(|access| access.is_store);
        let offset = stores.clone().find(|access| access.is_certain)?.offset;
        stores.all(|access| access.offset == offset).then_some(offset)
    }

    fn is_apart(&self, kernel: &Kernel, other: &Self) -> bool {
        let differs = |axis: usize| {
            Affine::always_differ(&kernel.exprs, self.row.indices[axis], other.row.indices[axis])
        };
        self.row.array != other.row.array
            || (0..self.row.indices.len()).any(|axis| axis != self.axis && differs(axis))
    }

    /// The trips from `first` on that reach a multiple of `length`. Chunks that end there share no
    /// cache line, if rows start at one.
    fn trips_to_boundary(&self, exprs: &mut Exprs, first: ExprId, length: i64) -> ExprId {
        let (start, mask) =
            (exprs.plus(self.row.indices[self.axis], self.reach()[0]), exprs.int(length - 1));
        let position =
            if self.slope > 0 { exprs.add(start, first) } else { exprs.sub(start, first) };
        let place = exprs.binary(BinaryOp::And, position, mask);
        let further = if self.slope > 0 { exprs.sub(mask, place) } else { place };
        exprs.plus(further, 1)
    }

    /// The window for the `count` trips from `first` on. Its statements go to `out`.
    fn window(
        &self,
        kernel: &mut Kernel,
        [first, count]: [ExprId; 2],
        length: i64,
        out: &mut Block,
    ) -> Window {
        let (span, array, [low, high]) = (kernel.span, self.row.array, self.reach());
        let others = (0..self.row.indices.len()).filter(|&axis| axis != self.axis);
        let (exists, exprs) = (in_range(kernel, &self.row, others), &mut kernel.exprs);
        let (lowest, end) = (exprs.plus(self.row.indices[self.axis], low), exprs.add(first, count));
        let last = exprs.plus(end, -1);
        let origin =
            if self.slope > 0 { exprs.add(lowest, first) } else { exprs.sub(lowest, last) };
        let origin = edit::name(kernel, "origin", origin, span, out);

        let exprs = &mut kernel.exprs;
        let (zero, halo, used) =
            (exprs.int(0), exprs.int(high - low), exprs.plus(count, high - low));
        let is_behind = |stored: i64| {
            let mut loads = self.accesses.iter().filter(|access| !access.is_store);
            loads.all(|access| (access.offset - stored) * self.slope < 0)
        };
        let fetched = match self.certain_store().filter(|&offset| is_behind(offset)) {
            // Later trips load what this chunk has stored.
            Some(_) if low == high => None,
            Some(_) => Some(if self.slope > 0 { [zero, halo] } else { [count, used] }),
            None => Some([zero, used]),
        };
        let flushed = match self.certain_store() {
            Some(offset) => Some([exprs.int(offset - low), exprs.plus(count, offset - low)]),
            None => self.stores().then_some([zero, used]),
        };
        // An access under a condition may be one that is never made.
        let (extent, least) = (exprs.extent(array, self.axis), exprs.sub(zero, origin));
        let most = exprs.sub(extent, origin);
        let [fetched, flushed] = [fetched, flushed].map(|slots| {
            let [begin, end] = slots?;
            let (begin, end) =
                (exprs.binary(BinaryOp::Max, begin, least), exprs.binary(BinaryOp::Min, end, most));
            let is_any = exprs.lt(begin, end);
            let is_any = exprs.all([exists, is_any]);
            Some([begin, end].map(|it| exprs.select(is_any, it, zero)))
        });
        let (copy, mut first) = (kernel.temporary_for(array, length as usize), self.row.clone());
        first.indices[self.axis] = origin;
        Window { copy, first, length: kernel.exprs.int(length), fetched, flushed }
    }
}

/// Adds to `out` the loop over the chunks of a `For`.
fn stage(
    kernel: &mut Kernel,
    definitions: &Definitions,
    mut stmt: Stmt,
    (streams, length): (&[Stream], i64),
    out: &mut Block,
) -> Option<StagedCode> {
    let StmtKind::For { start, stop, .. } = stmt.kind else { return None };
    let halo = streams.iter().map(|it| it.reach()[1] - it.reach()[0]).max()?;
    let (span, leader) = (stmt.span, streams.iter().min_by_key(|it| !it.stores())?);
    let most = |exprs: &mut Exprs, first| match halo {
        0 => leader.trips_to_boundary(exprs, first, length),
        _ => exprs.int(length - halo),
    };
    in_chunks(kernel, ([start, stop], span), most, out, |kernel, [first, count], chunk| {
        let windows = streams.iter().map(|it| it.window(kernel, [first, count], length, chunk));
        let windows = Vec::from_iter(windows);
        let StmtKind::For { start, stop, body, .. } = &mut stmt.kind else { return None };
        (*start, *stop) = (first, kernel.exprs.add(first, count));
        granum_ir::walk_mut(body, &mut |stmt| {
            let Some(element) = stmt.element_mut() else { return };
            let own = definitions.expand_element(&mut kernel.exprs, element);
            let has_it = |it: &(&Stream, _)| it.0.accesses.iter().any(|it| it.element == own);
            if let Some((&Stream { axis, .. }, window)) = streams.iter().zip(&windows).find(has_it)
            {
                let slot = kernel.exprs.sub(element.indices[axis], window.first.indices[axis]);
                *element = Element::at(window.copy, slot);
            }
        });
        let (stage, stmt) = StagedCode::around(kernel, windows, vec![stmt], span);
        chunk.push(stmt);
        Some(stage)
    })
}
