//! Collective operations through local memory, for any device.
//!
//! Each work-item has words of its own, which are the same whatever is exchanged. Nobody else
//! touches them outside a pair of barriers.

use granum_ir::low::{Effect, Expr, Unroll, Value, Var};

use super::{Scope, WorkGroup};
use crate::lower::{Builder, Table, Totals};

impl WorkGroup {
    /// A table for values like `parts`, with a row for each work-item, after `skipped` words.
    fn rows(&mut self, b: &mut Builder, parts: &[Var], skipped: usize) -> Table {
        let memory = self.exchange(b, skipped + self.size * parts.len());
        Table::new(memory.at(skipped), parts).transposed(self.size)
    }

    /// Between two barriers, the first work-item of each scope does what `build` adds. That is
    /// given the number of the first work-item after the scope.
    fn by_first(&self, b: &mut Builder, scope: Scope, build: impl FnOnce(&mut Builder, Expr)) {
        let (count, rank) = self.count_and_rank(scope);
        b.effect(Effect::LocalBarrier, []);
        b.when(rank.equals(0), |b| build(b, self.id + count));
        b.effect(Effect::LocalBarrier, []);
    }

    /// Stores values in the rows from this work-item's up to `end`.
    fn fill(&self, b: &mut Builder, table: &Table, end: Expr, values: &[Var]) {
        b.count("other", (self.id, end, 1), Unroll::Freely, |b, row| table.store(b, row, values));
    }

    pub fn broadcast_portably(
        &mut self,
        b: &mut Builder,
        scope: Scope,
        values: &[Var],
        wanted: &Expr,
    ) {
        let table = self.rows(b, values, 0);
        // PoCL 3.1 loses these stores where it can make them a `memset`.
        self.by_first(b, scope, |b, end| self.fill(b, &table.clone().volatile(), end, values));
        b.when(wanted, |b| table.take(b, self.id, values));
    }

    pub fn reduce_portably(&mut self, b: &mut Builder, scope: Scope, total: &Totals) {
        let (id, parts) = (self.id, &total.parts);
        let table = self.rows(b, parts, 0);
        table.store(b, id, parts);
        self.by_first(b, scope, |b, end| {
            b.count("other", (id + 1, &end, 1), Unroll::Freely, |b, other| {
                total.join(b, table.load(other))
            });
            self.fill(b, &table, end, parts);
        });
        table.take(b, id, parts);
    }

    pub fn scan_portably(&mut self, b: &mut Builder, scope: Scope, total: &Totals, carry: &Totals) {
        let (id, parts) = (self.id, &total.parts);
        let [prefixes, wholes] = [0, self.size * parts.len()].map(|it| self.rows(b, parts, it));
        prefixes.store(b, id, parts);
        self.by_first(b, scope, |b, end| {
            b.count("other", (id, &end, 1), Unroll::Freely, |b, other| {
                prefixes.take(b, other, parts);
                prefixes.store(b, other, &carry.parts);
                carry.join(b, total.values());
            });
            self.fill(b, &wholes, end, &carry.parts);
        });
        prefixes.take(b, id, parts);
        wholes.take(b, id, &carry.parts);
    }
}
