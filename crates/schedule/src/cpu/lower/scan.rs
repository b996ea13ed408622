//! A block of a scan: its sum, the running total from the block before, and the final pass.
//!
//! The workspace carries that total from block to block, and ends as the result. Waiting for it is
//! safe: the block before was taken earlier, by a worker that is running.

use granum_ir::Scalar;
use granum_ir::low::{Expr, Value, Var};
use granum_launch::status::SCANNED;

use super::rows::Rows;
use super::sync;
use crate::lower::{Builder, Totals};
use crate::parameters::Param;

pub(super) fn lower(
    b: &mut Builder,
    [summing, last]: [Rows; 2],
    block: Var,
    totals: &Totals,
    is_serial: bool,
) {
    let blocks = b.param(Param::Blocks);
    let is_last = b.declare("is_last", block.equals(blocks - 1));
    let carry = totals.in_workspace(b);
    if !is_serial {
        b.when(!is_last, |b| summing.lower(b));
        sync::await_value(b, SCANNED, block.to(Scalar::U32));
        let earlier = totals.twin(b, "earlier");
        b.when(block.differs(0), |b| carry.clone().volatile().take(b, 0, &earlier.parts));
        totals.join(b, earlier.values());
        carry.store(b, 0, &totals.parts);
        let next = is_last.select(Expr::uint(0), block.to(Scalar::U32) + 1);
        sync::publish(b, SCANNED, next);
        totals.assign(b, earlier.values());
    }
    last.lower(b);
    b.when(is_last, |b| carry.store(b, 0, &totals.parts));
}
