//! Collective operations through local memory, for any device.
//!
//! Each work-item has words of its own, which are the same whatever is exchanged. Nobody else
//! touches them outside a pair of barriers.

use granum_ir::low::{Effect, Expr, Unroll, Value, Var};

use super::{Scope, WorkGroup};
use crate::lower::{Builder, Table, Totals};

/// Between two barriers, the first work-item of each scope does what `build` adds. That is given
/// the number of the first work-item after the scope.
fn by_first(
    b: &mut Builder,
    group: &WorkGroup,
    scope: Scope,
    build: impl FnOnce(&mut Builder, Expr),
) {
    let (count, rank) = group.count_and_rank(scope);
    b.effect(Effect::LocalBarrier, []);
    b.when(rank.equals(0), |b| build(b, group.id + count));
    b.effect(Effect::LocalBarrier, []);
}

/// Stores values in the rows from `first` up to `end`.
fn fill(b: &mut Builder, table: &Table, (first, end): (Var, Expr), values: &[Var]) {
    b.count("other", (first, end, 1), Unroll::Freely, |b, other| table.store(b, other, values));
}

pub(super) fn broadcast(
    b: &mut Builder,
    group: &mut WorkGroup,
    scope: Scope,
    values: &[Var],
    wanted: &Expr,
) {
    let table =
        Table::new(group.exchange(b, group.size * values.len()), values).transposed(group.size);
    // PoCL 3.1 loses these stores where it can make them a `memset`.
    by_first(b, group, scope, |b, end| fill(b, &table.clone().volatile(), (group.id, end), values));
    b.when(wanted, |b| table.take(b, group.id, values));
}

pub(super) fn reduce(b: &mut Builder, group: &mut WorkGroup, scope: Scope, total: &Totals) {
    let (id, parts) = (group.id, &total.parts);
    let table =
        Table::new(group.exchange(b, group.size * parts.len()), parts).transposed(group.size);
    table.store(b, id, parts);
    by_first(b, group, scope, |b, end| {
        b.count("other", (id + 1, &end, 1), Unroll::Freely, |b, other| {
            total.join(b, table.load(other))
        });
        fill(b, &table, (id, end), parts);
    });
    table.take(b, id, parts);
}

pub(super) fn scan(
    b: &mut Builder,
    group: &mut WorkGroup,
    scope: Scope,
    total: &Totals,
    carry: &Totals,
) {
    let (id, parts, words) = (group.id, &total.parts, group.size * total.parts.len());
    let memory = group.exchange(b, 2 * words);
    let [prefixes, wholes] =
        [0, words].map(|start| Table::new(memory.at(start), parts).transposed(group.size));
    prefixes.store(b, id, parts);
    by_first(b, group, scope, |b, end| {
        b.count("other", (id, &end, 1), Unroll::Freely, |b, other| {
            prefixes.take(b, other, parts);
            prefixes.store(b, other, &carry.parts);
            carry.join(b, total.values());
        });
        fill(b, &wholes, (id, end), &carry.parts);
    });
    prefixes.take(b, id, parts);
    wholes.take(b, id, &carry.parts);
}
