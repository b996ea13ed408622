//! A worker's copies of privatised arrays, and the queues in which lanes leave their updates.
//!
//! An address that comes out of a vector is known late, and later loads from the copy must wait for
//! it or be repeated. From a queue that was filled earlier, it is known at once. That doubles the
//! speed of a histogram.

use granum_ir::low::{Access, AddressSpace, AtomicOp, Expr, Type, Unroll, Value, Var};
use granum_ir::{ArrayId, BinaryOp, Reducer, Scalar, Stmt};
use granum_launch::Parameter;
use granum_launch::status::WORK_TAKEN;
use granum_passes::loops::Privatised;

use crate::cpu::tuning::{CACHE_LINE, MOST_LANES, QUEUED_UPDATES};
use crate::lower::{Builder, Header, Name, Plain, arithmetic};
use crate::parameters::Param;

/// Takes room for this worker's copies of the arrays that are small enough in this launch.
pub(super) fn clear(b: &mut Builder, copies: &[Privatised]) {
    if copies.is_empty() {
        return;
    }
    let number = b.status_word(WORK_TAKEN).at(1).atomic(AtomicOp::Add, 1).to(Scalar::I64);
    let next = b.param(Param::CopiesStart) + number * b.param(Param::CopiesWords);
    let next = b.declare("next_copy", next);
    for copy in copies {
        let (size, bytes) = (b.value(copy.size), b.kernel.element_bytes(copy.copy));
        let is_used = size.le(b.param(Param::MostCopied));
        let (is_used, start) =
            (b.set(copy.is_used, is_used), b.buffer(Parameter::Workspace).at(next));
        let ty = b.place_array(copy.copy, start).ty.pointee();
        b.assign_if(is_used, next, next + (size * bytes / CACHE_LINE + 2) * 8);
        each_element(b, copy, &copy.clear);

        let room = QUEUED_UPDATES + MOST_LANES;
        let queue = [
            b.declare_array("queued_at", Scalar::U32.into(), AddressSpace::Private, room),
            b.declare_array("queued", ty, AddressSpace::Private, room),
            b.declare_as("queue_length", Scalar::I64, 0),
        ];
        for (part, var) in queue.into_iter().enumerate() {
            b.bind(Name::Queue(copy.copy, part), var);
        }
    }
}

pub(super) fn merge(b: &mut Builder, copies: &[Privatised]) {
    for copy in copies {
        drain(b, copy.copy, copy.op);
        each_element(b, copy, &copy.merge);
    }
}

fn each_element(b: &mut Builder, copy: &Privatised, block: &[Stmt]) {
    let size = b.value(copy.size);
    b.when(b.local(copy.is_used), |b| {
        let position = b.redeclare(copy.position, Expr::of(Scalar::I64, 0));
        b.repeat(Header::up_to(position, size, Unroll::Freely), |b| b.block(block, &mut Plain));
    });
}

/// The positions, the values and their number.
fn queue(b: &Builder, copy: ArrayId) -> [Var; 3] {
    [0, 1, 2].map(|part| b.get(Name::Queue(copy, part)))
}

/// Queues an update of a copy for each lane, or for those that are active in `live`.
pub(super) fn enqueue(
    b: &mut Builder,
    (copy, op): (ArrayId, BinaryOp),
    [mut positions, mut values]: [Expr; 2],
    live: Option<Var>,
) {
    let op = match op {
        BinaryOp::Sub => {
            values = arithmetic(op, &Expr::of(values.ty, 0), &values);
            BinaryOp::Add
        }
        other => other,
    };
    if let Some(live) = live {
        let identity = Reducer::for_operator(op).identity(values.ty.scalar)[0];
        values = live.select(&values, Expr::from(identity).splat(live.ty.lanes));
        positions = &positions & live.to(positions.ty);
    }
    let ([at, queued, length], lanes) = (queue(b, copy), values.ty.lanes);
    let positions = positions.to(Type::vector(Scalar::U32, lanes));
    for (list, vector) in [(at, positions), (queued, values)] {
        b.store_as(Access::Unaligned, list.at(length).pointing_to(vector.ty), vector);
    }
    b.assign(length, length + lanes);
    b.when(length.ge(QUEUED_UPDATES), |b| drain(b, copy, op));
}

fn drain(b: &mut Builder, copy: ArrayId, op: BinaryOp) {
    let ([at, queued, length], start) = (queue(b, copy), b.array(copy));
    b.count("update", (Expr::of(Scalar::I64, 0), length, 1), Unroll::By(4), |b, update| {
        let target = b.declare("target", start.at(at.at(update).load()));
        b.store(target, arithmetic(op, &target.load(), &queued.at(update).load()));
    });
    b.assign(length, 0);
}
