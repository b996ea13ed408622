//! Lets an allocation in a loop take one of its own earlier blocks, with no call of the runtime.
//!
//! For small arrays that call would take longer than their arithmetic. Each allocation keeps two
//! blocks, since the array from the trip before is often still in use.
//!
//! ```text
//!                             if n <= size and block != y: new = block
//! new = allocate(n)     =>    else: new = allocate(2 * n); block, size = new, 2 * n
//! ...                         ...
//! y = new                     y = new
//! ```

use granum_ir::{
    Array, BinaryOp, Block, Contents, Descriptor, Exit, ExprId, Kernel, LocalId, Scalar, Service,
    Span, Stmt, StmtKind, Storage, statements,
};
use rustc_hash::FxHashSet;

use super::liveness::{Live, before_calls};
use super::work::Classes;

/// A larger block is not kept, so that its memory is free after its last use.
const MOST_BYTES: i64 = 32 << 10;

pub fn reuse_blocks(kernel: &mut Kernel, body: &mut Block) {
    let classes = Classes::of(kernel, body);
    let in_loops = statements(body).filter(|it| it.is_loop()).flat_map(|it| statements(it.alone()));
    let repeated: FxHashSet<_> =
        in_loops.filter(|it| it.is_call()).flat_map(Stmt::assigned).collect();
    // No local shows whether a list still holds an array.
    let stored = statements(body).filter_map(|stmt| match stmt.kind {
        StmtKind::Store { value, .. } => Some(value),
        _ => None,
    });
    let stored = Vec::from_iter(stored);
    let listed: FxHashSet<_> = kernel.exprs.locals_in(&stored).map(|it| classes.find(it)).collect();

    let mut start = Block::new();
    before_calls(kernel, body, &mut |kernel, stmt, live| {
        if let StmtKind::Call {
            service: Service::Allocate { contents, .. }, result: Some(new), ..
        } = stmt.kind
            && contents != Contents::References
            && repeated.contains(&new)
            && !listed.contains(&classes.find(new))
        {
            let in_use = live.iter().copied().filter(|&it| classes.find(it) == classes.find(new));
            *stmt = reusing(kernel, stmt, &in_use.collect(), &mut start);
        }
        None
    });
    body.splice(..0, start);
}

/// What stands for an allocation. `start` gets what the function must do first.
fn reusing(kernel: &mut Kernel, allocation: &Stmt, in_use: &Live, start: &mut Block) -> Stmt {
    let (span, new, bytes) = (allocation.span, allocation.assigned()[0], allocation.operands()[0]);
    let slots = [(); 2]
        .map(|()| [kernel.add_local("block", Scalar::U64), kernel.add_local("size", Scalar::I64)]);
    start.extend(slots.as_flattened().iter().map(|&local| kernel.clear(local, span)));
    let (made, values) = (kernel.read(new), slots.map(|slot| slot.map(|it| kernel.read(it))));
    let in_use: Vec<_> = in_use.iter().map(|&local| kernel.read(local)).collect();

    let exprs = &mut kernel.exprs;
    let (most, twice) = (exprs.int(MOST_BYTES), exprs.add(bytes, bytes));
    // The spare room serves arrays that grow from trip to trip.
    let (is_small, room) = (exprs.le(bytes, most), exprs.plus(twice, 8));
    let mut call = allocation.clone();
    *call.operands_mut()[0] = exprs.select(is_small, room, bytes);
    let shift = slots[1].into_iter().zip(values[0]).chain(slots[0].into_iter().zip([made, room]));
    let keep = shift.map(|(local, value)| Stmt::assign(local, value, span)).collect();
    let otherwise = vec![call, StmtKind::when(is_small, keep).at(span)];

    let [fits, fits_older] = values.map(|[block, size]| {
        let mut tests = vec![exprs.lt(bytes, size)];
        tests.extend(in_use.iter().map(|&other| exprs.binary(BinaryOp::Ne, block, other)));
        exprs.all(tests)
    });
    let condition = exprs.binary(BinaryOp::Or, fits, fits_older);
    let mut then = vec![Stmt::assign(new, exprs.select(fits, values[0][0], values[1][0]), span)];
    if let StmtKind::Call { service: Service::Allocate { contents: Contents::Zeros, .. }, .. } =
        allocation.kind
    {
        then.push(zeroing(kernel, new, bytes, span));
    }
    StmtKind::If { condition, then, otherwise }.at(span)
}

/// Clears whole words, for which every block has room.
fn zeroing(kernel: &mut Kernel, block: LocalId, bytes: ExprId, span: Span) -> Stmt {
    let array =
        Array { name: "block".to_owned(), element: Scalar::I64, rank: 1, storage: Storage::Heap };
    let (array, counter) = (kernel.arrays.push(array), kernel.add_local("k", Scalar::I64));
    let (memory, position, exprs) = (kernel.read(block), kernel.read(counter), &mut kernel.exprs);
    let ([zero, step, shift, stride], rounded) =
        ([0, 1, 3, 8].map(|it| exprs.int(it)), exprs.plus(bytes, 7));
    let stop = exprs.binary(BinaryOp::Shr, rounded, shift);
    let element = Descriptor::from_words(&[memory, zero, stop, stride]).element(array, &[position]);
    let body = vec![StmtKind::Store { element, value: zero }.at(span)];
    StmtKind::For { exit: kernel.exits.push(Exit), counter, start: zero, stop, step, body }.at(span)
}
