//! The iterations of one block, row by row.

use granum_ir::low::{Access, AtomicOp, Effect, Expr, Label, Unroll, Value, Var};
use granum_ir::{LocalId, Scalar, Stmt, StmtKind};
use granum_launch::status::STOP;
use granum_passes::analysis::AxisOrder;
use granum_passes::loops::Interchange;

use super::vector;
use crate::cpu::choose::{Hints, Lanes, Pass, Vectorised, Version};
use crate::cpu::tuning::{
    FEWEST_INTERCHANGED_TRIPS, INTERCHANGE_COLUMNS, INTERCHANGE_TRIPS, JAMMED_ROWS,
};
use crate::lower::{Builder, Header, Lowering, Plain};
use crate::parameters::{Param, Pool, Word};

pub(super) struct Rows<'a> {
    pub pass: &'a Pass,
    pub order: &'a AxisOrder,
    /// The number of the block's first iteration in that order, and how many it has.
    pub start: Var,
    pub length: Var,
    /// This worker's share of the workspace.
    pub scratch: Option<Var>,
}

/// An axis of the range: its index, that index's first value, and how many values it has.
#[derive(Clone, Copy)]
struct Axis {
    local: LocalId,
    index: Var,
    begin: Var,
    count: Var,
}

impl Rows<'_> {
    pub fn lower(&self, b: &mut Builder) {
        let done = b.label("block_done");
        b.scope(done, |b| match self.pass.strip_width {
            Some(_) => {
                let (columns, width) =
                    (b.word(Word::Count(self.order.axes[0])), b.param(Param::StripWidth));
                let strips = (Expr::of(Scalar::I64, 0), columns, width);
                b.count("strip", strips, Unroll::Freely, |b, strip| {
                    self.walk(b, Some(strip), done)
                });
            }
            None => self.walk(b, None, done),
        });
    }

    fn walk(&self, b: &mut Builder, strip: Option<Var>, done: Label) {
        let (mut axes, mut rest) = (Vec::new(), self.start.expr());
        for &axis in &self.order.axes {
            let (local, begin, count) =
                (b.kernel.indices[axis], b.word(Word::Begin(axis)), b.word(Word::Count(axis)));
            let is_slowest = axes.len() + 1 == self.order.axes.len();
            let index =
                b.redeclare(local, begin + if is_slowest { rest.clone() } else { &rest % count });
            axes.push(Axis { local, index, begin, count });
            rest = rest / count;
        }
        match axes[..] {
            [only] => self.only_row(b, only, done),
            _ => self.rows(b, &axes, strip, done),
        }
    }

    /// A block of a range with one axis.
    fn only_row(&self, b: &mut Builder, axis: Axis, done: Label) {
        let stop = b.declare("row_stop", axis.index + self.length);
        if let Some(jammed) = &self.pass.jammed {
            let are_short = self.pass.single.lanes.are_short.map(|id| b.value(id));
            let more = (stop - axis.index)
                .ge(JAMMED_ROWS)
                .and(are_short.map_or(Expr::of(Scalar::Bool, true), |it| !it));
            b.comment(format!("jammed: {JAMMED_ROWS} iterations at once"));
            let header = Header::new(Unroll::KeepOrder)
                .condition(more)
                .step(axis.index, axis.index + JAMMED_ROWS);
            b.repeat(header, |b| self.jammed_iterations(b, jammed, axis));
        }
        self.row(b, axis, stop, done);
    }

    /// The rows of a block, of which the first and the last may be parts.
    fn rows(&self, b: &mut Builder, axes: &[Axis], strip: Option<Var>, done: Label) {
        let (column @ Axis { index, begin, count, .. }, row) = (axes[0], axes[1]);
        let left = b.declare("left", self.length);
        b.repeat(Header::new(Unroll::Freely).condition(left.gt(0)), |b| {
            let stop = b.declare("row_stop", index + left.min(count - (index - begin)));
            let jammed = self.pass.jammed.as_ref().map(|version| {
                let are_whole = index.equals(begin).and((left / JAMMED_ROWS).ge(count));
                let are_in_plane = (row.count - (row.index - row.begin)).ge(JAMMED_ROWS);
                (version, b.declare("is_jammed", are_whole.and(are_in_plane)))
            });
            b.assign(left, left - (stop - index));
            if let Some(strip) = strip {
                let width = b.param(Param::StripWidth);
                b.assign(index, index.max(begin + strip));
                b.assign(stop, begin + (stop - begin).min(strip + width));
            }
            if let Some((version, is_jammed)) = jammed {
                b.when(is_jammed, |b| {
                    b.comment(format!("jammed: {JAMMED_ROWS} rows at once"));
                    vectorised(b, &version.lanes, column, stop, &|b| {
                        self.jammed_iterations(b, version, row)
                    });
                    b.assign(left, left - count * (JAMMED_ROWS - 1));
                    b.assign(row.index, row.index + (JAMMED_ROWS - 1));
                });
            }
            self.row(b, column, stop, done);
            b.assign(index, begin);
            for axis in &axes[1..] {
                b.assign(axis.index, axis.index + 1);
                b.continue_if((axis.index - axis.begin).lt(axis.count));
                b.assign(axis.index, axis.begin);
            }
        });
    }

    fn row(&self, b: &mut Builder, column: Axis, stop: Var, done: Label) {
        if let Some((interchange, lanes)) = &self.pass.interchange {
            interchanged(b, interchange, lanes, column, stop);
        }
        let Version { body, lanes } = &self.pass.single;
        // In any other order a lower iteration may be still to come when one fails.
        let is_ascending = self.order.is_row_major() && self.pass.strip_width.is_none();
        let done = is_ascending.then_some(done);
        let in_lanes = |b: &mut Builder| {
            let leftover = |b: &mut Builder| self.iteration(b, body, &mut Plain, done);
            vector::lower(b, column.index, stop, &lanes.outer, None, &leftover);
        };
        let Some(scalar) = &self.pass.scalar else { return in_lanes(b) };
        let one_by_one = |b: &mut Builder| {
            vector::lower(b, column.index, stop, &[], None, &|b| {
                self.iteration(b, scalar, &mut Scalars { lanes, hints: &self.pass.hints }, done)
            });
        };
        // Inside the vector loop, the scalar one would be left with too few registers.
        match lanes_condition(b, lanes) {
            Some(condition) => {
                b.branch(condition, |b, holds| if holds { in_lanes(b) } else { one_by_one(b) })
            }
            None => one_by_one(b),
        }
    }

    /// If it fails and `done` is given, the launch takes no more blocks and this one ends there.
    fn iteration(
        &self,
        b: &mut Builder,
        body: &[Stmt],
        lowering: &mut dyn Lowering,
        done: Option<Label>,
    ) {
        let run = |b: &mut Builder| {
            if let Some(scratch) = self.scratch {
                let bytes = b.param(Param::ScratchWords) * 8;
                b.start_pools(&Pool::all(&b.kernel), scratch.expr(), bytes);
            }
            b.block(body, lowering);
        };
        b.catch(run, |b, failure| {
            let rank = b.iteration_number();
            b.report(&failure, rank);
            if let Some(done) = done {
                let stop = b.status_word(STOP).atomic(AtomicOp::Exchange, 1);
                b.discard(stop);
                b.jump(done);
            }
        });
    }

    /// Jammed iterations fail before they have any effect, and then run again one by one.
    fn jammed_iterations(&self, b: &mut Builder, Version { body, lanes }: &Version, along: Axis) {
        b.catch(
            |b| b.block(body, &mut Scalars { lanes, hints: &Hints::default() }),
            |b, _| {
                let index = b.redeclare(along.local, along.index);
                b.repeat(Header::up_to(index, along.index + JAMMED_ROWS, Unroll::KeepOrder), |b| {
                    self.iteration(b, &self.pass.single.body, &mut Plain, None);
                });
            },
        );
    }
}

/// The rest of a row, in lanes as far as they go.
fn vectorised(
    b: &mut Builder,
    lanes: &Lanes,
    column: Axis,
    stop: Var,
    iteration: &dyn Fn(&mut Builder),
) {
    let condition = lanes_condition(b, lanes);
    vector::lower(b, column.index, stop, &lanes.outer, condition.as_ref(), iteration);
}

fn lanes_condition(b: &mut Builder, lanes: &Lanes) -> Option<Expr> {
    let are_short = lanes.are_short.map(|are_short| b.value(are_short));
    vector::condition(b, &lanes.outer, are_short)
}

/// Runs the iterations up to `stop` in strips, unless this launch is better off without.
fn interchanged(
    b: &mut Builder,
    interchange: &Interchange,
    lanes: &[Vectorised],
    column: Axis,
    stop: Var,
) {
    let ([start, end], index) = (interchange.bounds.map(|bound| b.value(bound)), column.index);
    let pays = b
        .param(Param::Prefetches)
        .differs(0)
        .and(start.lt(&end))
        .and((&end - &start).gt(FEWEST_INTERCHANGED_TRIPS));
    b.repeat(Header::new(Unroll::Freely).condition(pays.and(index.lt(stop))), |b| {
        b.comment(format!("interchanged: {INTERCHANGE_TRIPS} trips at a time"));
        interchange.arrays.iter().for_each(|&array| _ = b.declare_temporary(array, false));
        let (strip, trip) =
            (b.redeclare(interchange.strip, index), b.redeclare(interchange.trip, start));
        let strip_stop = b.declare("strip_stop", index + (stop - index).min(INTERCHANGE_COLUMNS));
        let part = |b: &mut Builder, part: usize, lanes| {
            b.assign(index, strip);
            vector::lower(b, index, strip_stop, lanes, None, &|b| {
                b.block(&interchange.parts[part], &mut Plain)
            });
        };
        part(b, 0, &[]);
        let next = trip + (&end - trip).min(INTERCHANGE_TRIPS);
        b.repeat(Header::new(Unroll::KeepOrder).condition(trip.lt(&end)).step(trip, next), |b| {
            part(b, 1, lanes)
        });
        part(b, 2, &[]);
    });
}

/// Scalar code, whose inner loops may have lanes and whose accesses may have hints.
struct Scalars<'a> {
    lanes: &'a Lanes,
    hints: &'a Hints,
}

impl Lowering for Scalars<'_> {
    fn stmt(&mut self, b: &mut Builder, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::For { exit, counter, start, stop, body, .. } => {
                let Some(loops) = self.lanes.inner.get(exit) else { return false };
                // Lanes across iterations and the scalar loop must then sum in the same order.
                let are_long = self.lanes.are_short.map(|are_short| !b.value(are_short));
                let condition = vector::condition(b, loops, are_long);
                let (counter, stop) = b.start_loop(*counter, *start, *stop);
                let done = b.exit_label(*exit);
                b.scope(done, |b| {
                    let trip = |b: &mut Builder| b.block(body, &mut Plain);
                    vector::lower(b, counter, stop, loops, condition.as_ref(), &trip);
                });
                true
            }
            StmtKind::Load { element, .. } if self.hints.prefetched.contains(element) => {
                let address = b.address(element);
                let ahead = b.param(Param::NextBlock).to(Scalar::U64) * address.ty.scalar.bytes();
                b.effect(Effect::Prefetch, [address.to(Scalar::U64) + ahead]);
                false
            }
            StmtKind::Store { element, value } if self.hints.streamed.contains(element) => {
                let (address, value, streams) =
                    (b.address(element), b.value(*value), b.param(Param::Streams));
                b.branch(streams.differs(0), |b, streams| {
                    let access = if streams { Access::NonTemporal } else { Access::Plain };
                    b.store_as(access, &address, &value);
                });
                true
            }
            _ => false,
        }
    }
}
