//! Decoupled look-back: how the work-groups of a single-pass scan learn the total of those before.
//!
//! Totals form a tree whose fan-out is a work-group's size. Each group publishes its own, and the
//! last of a node's children publishes the node's. A group then joins the totals that the digits of
//! its number select, so the order of a float sum never depends on which group was first.
//!
//! Groups are numbered by an atomic counter as they start, and wait only for lower numbers. So each
//! waits for groups that are running, in whatever order the device starts them. A value is
//! published as two words, each with 32 of its bits under a flag, and so needs no fence.

use granum_ir::Scalar;
use granum_ir::low::{Access, AtomicOp, Effect, Expr, Query, Unroll, Value, Var};
use granum_launch::Parameter;
use granum_launch::status::NEXT_BLOCK;

use super::collectives::{Scope, WorkGroup};
use crate::lower::{Builder, Header, Totals};
use crate::parameters::Param;

const FLAG: u64 = 1 << 32;

/// Adds the kernel function that clears all flags.
pub(super) fn clear_function(b: &mut Builder, size: usize) {
    WorkGroup::function(b, "clear", size, |b, _| {
        let [first, step] = [Query::GlobalId, Query::GlobalSize].map(|it| it.to(Scalar::U32));
        let (words, count) =
            (b.buffer(Parameter::Workspace), b.param(Param::WorkspaceWords).to(Scalar::U32));
        b.count("word", (first, count, step), Unroll::Freely, |b, word| b.store(words.at(word), 0));
    });
}

/// Counts a work-group, and gives the count before. That wraps to zero with the last group, which
/// leaves the status slot clean.
pub(super) fn count_group(b: &mut Builder) -> Expr {
    b.status_word(NEXT_BLOCK).atomic(AtomicOp::Increment, Query::GroupCount.to(Scalar::U32) - 1)
}

/// The number of work-groups that started before this one. It passes through the local word
/// `taken`.
pub(super) fn take_tile(b: &mut Builder, group: &WorkGroup, taken: Var) -> Var {
    let earlier = count_group(b);
    b.when(group.id.equals(0), |b| b.store(taken, earlier));
    b.effect(Effect::LocalBarrier, []);
    b.declare("tile", taken.load())
}

pub(super) fn publish(b: &mut Builder, address: Expr, values: &[Var]) {
    for (at, value) in values.iter().enumerate() {
        let halves = [value.to_word().to(Scalar::U32).to(Scalar::U64), value.to_word() >> 32];
        for (half, bits) in halves.into_iter().enumerate() {
            b.store_as(Access::Volatile, address.at(2 * at + half), bits | FLAG);
        }
    }
}

/// Waits for the word that [`publish`] writes at an address.
fn await_word(b: &mut Builder, address: Expr) -> Var {
    let word = b.declare_as("published", Scalar::U64, 0);
    b.forever(|b| {
        let [low, high] =
            [0, 1].map(|half| b.declare("flagged", address.at(half).load_as(Access::Volatile)));
        b.assign(word, (high << 32) | low.to(Scalar::U32).to(Scalar::U64));
        b.break_if(((low & high) >> 32).differs(0));
    });
    word
}

/// Given the group's `totals` in every work-item, gives those of all groups before it.
pub(super) fn look_back(
    b: &mut Builder,
    group: &mut WorkGroup,
    tile: Var,
    totals: &Totals,
) -> Totals {
    let (base, row, id) = (group.size, 2 * totals.parts.len(), group.id);
    let (before, groups) = (totals.twin(b, "before"), Query::GroupCount.to(Scalar::U32));
    let level = b.buffer(Parameter::Workspace).at(row / 2);
    // This group's node on the present level, that level's nodes, and whether it ends the node.
    let (level, node, count) =
        (b.declare("level", level), b.declare("node", tile), b.declare("count", &groups));
    let is_last = b.declare_as("is_last", Scalar::Bool, true);
    b.repeat(Header::new(Unroll::Freely).step(node, node / base), |b| {
        b.when(is_last, |b| {
            let whole = totals.twin(b, "whole");
            b.when(count.lt(&groups), |b| {
                whole.join(b, before.values());
                group.reduce(b, Scope::WorkGroup, &whole);
            });
            b.when(id.equals(0), |b| {
                whole.join(b, totals.values());
                publish(b, level.at(node * row), &whole.parts);
            });
        });
        b.when(id.lt(node % base), |b| {
            let sibling = level.at((node - node % base + id) * row);
            let value =
                |(at, part): (usize, &Var)| await_word(b, sibling.at(2 * at)).word_as(part.ty);
            let values = before.parts.iter().enumerate().map(value).collect();
            before.join(b, values);
        });
        b.assign(is_last, is_last & (node % base).equals(base - 1));
        b.break_if(node.lt(base).and(!is_last));
        b.assign(level, level.at(count * row));
        b.assign(count, count / base);
    });
    group.reduce(b, Scope::WorkGroup, &before);
    before
}
