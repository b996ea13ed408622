//! Rewrites every `For` to step by one, so that no counter can overflow past its end.

use granum_ir::{BinaryOp, Block, ExprId, Kernel, Scalar, Stmt, StmtKind, UnaryOp};

pub(crate) fn use_unit_steps(kernel: &mut Kernel, block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().into_iter().for_each(|inner| use_unit_steps(kernel, inner));
        let span = stmt.span;
        if let StmtKind::For { counter, start, stop, step, body, .. } = &mut stmt.kind
            && kernel.exprs.as_int(*step) != Some(1)
        {
            let [first, end, stride] =
                [("first", *start), ("end", *stop), ("step", *step)].map(|(name, value)| {
                    if kernel.exprs.as_const(value).is_some() {
                        return value;
                    }
                    let local = kernel.add_local(name, Scalar::I64);
                    block.push(Stmt { kind: StmtKind::Assign { local, value }, span });
                    kernel.read(local)
                });
            let trip = kernel.add_local("trip", Scalar::I64);
            let done = kernel.read(trip);
            let travelled = kernel.exprs.binary(BinaryOp::Mul, done, stride);
            let value = kernel.exprs.binary(BinaryOp::Add, first, travelled);
            body.insert(0, Stmt { kind: StmtKind::Assign { local: *counter, value }, span });
            *counter = trip;
            (*start, *stop, *step) =
                (kernel.exprs.int(0), trips(kernel, first, end, stride), kernel.exprs.int(1));
        }
        block.push(stmt);
    }
}

/// `len(range(start, stop, step))`, computed unsigned so that no distance overflows.
fn trips(kernel: &mut Kernel, start: ExprId, stop: ExprId, step: ExprId) -> ExprId {
    let exprs = &mut kernel.exprs;
    let (zero, one) = (exprs.int(0), exprs.int(1));
    let ascends = exprs.binary(BinaryOp::Lt, zero, step);
    let (low, high) = (exprs.select(ascends, start, stop), exprs.select(ascends, stop, start));
    let backwards = exprs.unary(UnaryOp::Neg, step);
    let stride = exprs.select(ascends, step, backwards);
    let distance = exprs.binary(BinaryOp::Sub, high, low);
    let inside = exprs.binary(BinaryOp::Sub, distance, one);
    let [inside, stride] = [inside, stride].map(|value| exprs.cast(value, Scalar::U64));
    let later = exprs.binary(BinaryOp::FloorDiv, inside, stride);
    let later = exprs.cast(later, Scalar::I64);
    let count = exprs.binary(BinaryOp::Add, later, one);
    let has_any = exprs.binary(BinaryOp::Lt, low, high);
    exprs.select(has_any, count, zero)
}
