//! The status words through which workers hand memory to each other.
//!
//! OpenCL 1.2 orders nothing between work-groups, and PoCL's `mem_fence` is empty. That goes unseen
//! on x86, but Arm reorders loads and stores. So where kernels run on the process's own threads,
//! these use atomics with acquire and release ordering.

use granum_ir::Scalar;
use granum_ir::low::{Access, AtomicOp, Effect, Expr, Order, Unroll, Value, Var};

use crate::lower::{Builder, Header};

/// Reads a word that other workers write. A simulator takes a plain read for a race.
pub(super) fn peek(b: &mut Builder, word: usize) -> Expr {
    read(b, word, Access::Volatile)
}

fn read(b: &mut Builder, word: usize, access: Access) -> Expr {
    let address = b.status_word(word);
    if b.target.shares_memory { address.load_as(access) } else { address.atomic(AtomicOp::Or, 0) }
}

/// Waits for `value`, and then sees all that was written before [`publish`] stored it.
pub(super) fn await_value(b: &mut Builder, word: usize, value: Expr) {
    let is_waiting = read(b, word, Access::Ordered).differs(value);
    b.repeat_while(is_waiting, |_| {});
    fence_unless_ordered(b);
}

pub(super) fn publish(b: &mut Builder, word: usize, value: Expr) {
    let address = b.status_word(word);
    fence_unless_ordered(b);
    match b.target.shares_memory {
        true => b.store_as(Access::Ordered, address, value),
        false => b.discard(address.atomic(AtomicOp::Exchange, value)),
    }
}

/// Sets the lowest clear bit of a word, and gives its number.
pub(super) fn lock_first_bit(b: &mut Builder, word: usize) -> Var {
    let bit = b.declare_as("share", Scalar::U32, 0);
    let (half, mask) = half_and_mask(b, word, bit);
    let is_taken =
        (half.ordered_atomic(AtomicOp::Or, order(b, Order::Acquire), &mask) & &mask).differs(0);
    b.repeat(Header::new(Unroll::Freely).condition(is_taken).step(bit, bit + 1), |_| {});
    fence_unless_ordered(b);
    bit
}

pub(super) fn unlock_bit(b: &mut Builder, word: usize, bit: Var) {
    let (half, mask) = half_and_mask(b, word, bit);
    fence_unless_ordered(b);
    b.discard(half.ordered_atomic(AtomicOp::And, order(b, Order::Release), !mask));
}

/// Not every device has 64-bit atomics, so a bit is reached through the half that holds it.
fn half_and_mask(b: &mut Builder, word: usize, bit: Var) -> (Expr, Expr) {
    (b.status_word(word).at(bit / 32), Expr::uint(1) << (bit % 32))
}

fn order(b: &Builder, wanted: Order) -> Order {
    if b.target.shares_memory { wanted } else { Order::Relaxed }
}

fn fence_unless_ordered(b: &mut Builder) {
    if !b.target.shares_memory {
        b.effect(Effect::Fence, []);
    }
}
