//! The kernel function for tiles. A reduction leaves one partial result per work-group.

use granum_ir::low::{Effect, Expr, StmtKind, Unroll, Value, Var};
use granum_ir::{Scalar, Stmt};
use granum_launch::Parameter;
use granum_passes::loops::Privatised;

use super::batch::{Copies, Running, WithLoops};
use super::collectives::WorkGroup;
use super::position::{self, divide, place_param, set_index, set_indices};
use super::total;
use super::work_item::{WorkItem, iteration};
use crate::gpu::choose::Tiles;
use crate::lower::{Builder, Header, Plain, Totals};
use crate::parameters::{Divisor, Param, Word};

pub(super) fn lower(b: &mut Builder, tiles: &Tiles) -> usize {
    let role = if b.kernel.accumulators.is_empty() { "for" } else { "reduce" };
    WorkGroup::function(b, role, tiles.group_size, |b, group| {
        let totals = Totals::of_kernel(b);
        for (which, copy) in tiles.privatised.iter().enumerate() {
            let start = b
                .buffer(Parameter::Local)
                .at(b.param(Param::LocalStart) + b.param(Param::CopyStart(which)));
            b.place_array(copy.copy, start);
            let is_used = b.param(Param::CopyLength(which)).differs(0);
            b.set(copy.is_used, is_used);
        }
        each_element(b, tiles, group, |copy| &copy.clear);
        let wait = |b: &mut Builder| {
            tiles.privatised.iter().take(1).for_each(|_| b.effect(Effect::LocalBarrier, []))
        };
        wait(b);
        position::each_tile(b, |b, tile| Tile::find(b, tiles, tile, group.id).run(b));
        wait(b);
        each_element(b, tiles, group, |copy| &copy.merge);
        total::conclude(b, group, &totals);
    })
}

/// Shares out the elements of each privatised array that has a copy in this launch.
fn each_element(
    b: &mut Builder,
    tiles: &Tiles,
    group: &WorkGroup,
    block: fn(&Privatised) -> &[Stmt],
) {
    for (which, copy) in tiles.privatised.iter().enumerate() {
        let length = b.param(Param::CopyLength(which)).to(Scalar::U32);
        b.count("element", (group.id, length, group.size), Unroll::Freely, |b, element| {
            b.redeclare(copy.position, element.to(Scalar::I64));
            b.block(block(copy), &mut Plain);
        });
    }
}

/// Where a work-item's iterations lie. Its copies step along one axis from `first`.
struct Tile<'a> {
    form: &'a Tiles,
    axis: usize,
    first: Var,
    step: usize,
    /// How many copies there are. A short range of one axis has one to a work-item.
    copies: Expr,
    /// If the range has several axes: the place on the contiguous one, and on those after the
    /// second.
    others: Option<(Var, Var)>,
}

impl<'a> Tile<'a> {
    fn find(b: &mut Builder, form: &'a Tiles, tile: Var, id: Var) -> Self {
        let (axes, size, ty) = (&form.axes, form.group_size, tile.ty);
        let Some((axis, copies)) = axes.band else {
            let copies = b.param(Param::Copies).to(Scalar::U32);
            let first = b.declare("first", tile * size * copies.to(ty) + id.to(ty));
            return Self { form, axis: 0, first, step: size, copies, others: None };
        };
        let (down, across) = divide(b, tile, Divisor::TilesAcross);
        let (bits, lead) = (b.param(Param::WidthBits).to(Scalar::U32), place_param(b, Param::Lead));
        let bits = b.declare("bits", bits);
        let in_row = id & ((Expr::uint(1) << bits) - 1);
        let column = b.declare("column", (across << bits) + in_row.to(ty) - lead);
        let height = (Expr::uint(size) >> bits).to(ty);
        let row = b.declare("row", down * height + (id >> bits).to(ty));
        let (columns, rows) =
            (b.word(Word::Count(axes.inner())).to(ty), place_param(b, Param::Rows));
        b.continue_if(column.ge(columns).or(row.ge(rows)));
        let (plane, band) = match axes.order.len() {
            2 => (Expr::of(ty, 0), row.expr()),
            _ => divide(b, row, Divisor::Axis(axis)),
        };
        let (plane, first) = (b.keep("plane", plane), b.declare("first", band * copies));
        let (copies, others) = (Expr::uint(copies), Some((column, plane)));
        Self { form, axis, first, step: 1, copies, others }
    }

    /// Runs the iterations as one batch if they all exist and are usual, and else one by one.
    fn run(&self, b: &mut Builder) {
        let (Tiles { batched, body, loops, .. }, count) =
            (self.form, self.form.batched.batch.copies);
        let end = b.word(Word::Count(self.axis)).to(self.first.ty);
        let exists = |copy: &Expr| (self.first + copy.to(self.first.ty) * self.step).lt(&end);
        let run = |b: &mut Builder, block: &[Stmt], work_item| {
            iteration(b, |b| b.block(block, &mut WithLoops(work_item, loops)), |it| it)
        };
        let (first, last) = (Expr::uint(0), Expr::uint(count - 1));
        if count == 1 {
            return b.when(exists(&first), |b| {
                self.locate(b, &first);
                run(b, body, WorkItem::default());
            });
        }
        b.when(self.copies.equals(count).and(exists(&last)), |b| {
            let copies = Copies { exists: None, locate: &|b, copy| self.locate(b, copy) };
            let running = Running::begin(b, batched, Expr::bool(true));
            running.test_premises(b, &copies);
            running.prepare(b, |b, is_last| self.locate(b, if is_last { &last } else { &first }));
            running.load(b, &copies);
            b.when(running.is_usual, |b| {
                running.each_copy(b, &copies, |b| run(b, &batched.batch.rest, running.work_item()));
                b.push(StmtKind::Continue);
            });
        });
        let copy = b.variable("copy", Scalar::U32);
        let header = Header::new(Unroll::By(1)).counter(copy, 0).step(copy, copy + 1);
        b.repeat(header.condition(copy.lt(&self.copies).and(exists(&copy.expr()))), |b| {
            self.locate(b, &copy.expr());
            run(b, body, WorkItem::default());
        });
    }

    fn locate(&self, b: &mut Builder, copy: &Expr) {
        if let Some((column, plane)) = self.others {
            set_index(b, self.form.axes.inner(), column, 0);
            set_indices(b, &self.form.axes.order[2..], plane);
        }
        set_index(b, self.axis, self.first, copy.to(Scalar::I64) * self.step);
    }
}
