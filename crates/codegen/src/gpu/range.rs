//! Loops and reductions in which each iteration belongs to one work-item.
//!
//! The range is a table whose columns are the contiguous axis and whose rows are all the others.
//! Each launch picks the width of a tile. A work-group takes every so-manyth tile, and a
//! reduction leaves one partial result per work-group.

use granum_ir::Stmt;

use super::batch::Batch;
use super::bins::Bins;
use super::crew::Group;
use super::early::{Kind, Run};
use super::geometry::{Geometry, Shape};
use super::position::{self, Axes, place_type};
use super::tuning::ENOUGH_BYTES;
use super::{
    WARP, accumulator_locals, axes, can_fail, group_size, has_fixed_order, has_loop, prints, total,
};
use crate::c::{Lowering, Printer, Word, emit};
use crate::parameters::{Divisor, Param};

pub(super) fn generate(p: &mut Printer, body: &[Stmt]) -> Geometry {
    let mut axes = axes::by_contiguity(p, body);
    let accumulators = p.kernel.accumulators.clone();
    let carried = accumulator_locals(&accumulators);
    let (axis, kind) = axes.order.get(1).map_or((0, Kind::Spaced), |&axis| (axis, Kind::Rows));
    let run = Run { counters: &[p.kernel.indices[axis]], carried: &carried, kind };
    let batch = Batch::of(p, body, run, ENOUGH_BYTES);
    axes.band = (kind == Kind::Rows).then_some((axis, batch.copies as u64));
    axes.has_lead = axes.order.len() > 1 && !has_fixed_order(p);
    let mut bins = Bins::of(p, body);
    let is_uneven = has_loop(body) && !has_fixed_order(p);
    let has_totals = !accumulators.is_empty() || !bins.is_empty();
    let size = match (is_uneven, has_totals) {
        // Small groups spread a short range of long iterations over the whole device.
        (true, false) if axes.order.len() == 1 => group_size(p.target).min(2 * WARP),
        // Large ones leave fewer totals to join.
        (false, true) if p.target.has_ptx => {
            (2 * group_size(p.target)).min(p.target.max_group_size)
        }
        _ => group_size(p.target),
    };
    let mut group = Group::begin(p, size);
    accumulators.iter().for_each(|accumulator| p.reset(accumulator));
    bins.clear(p, &group);

    position::open_tiles(p);
    let tile = Tile::begin(p, &axes, group.size, batch.copies);
    tile.run(p, body, &batch, &mut bins);
    emit!(p, "}}");

    bins.flush(p, &group);
    total::conclude(p, &mut group);
    group.end(p, if accumulators.is_empty() { "for" } else { "reduce" });
    Geometry::new(p, &group, Shape::Tiles { axes, copies: batch.copies as u64, is_uneven, bins })
}

/// Prints an iteration whose indices are set. The failure with the lowest `rank` is raised.
pub(super) fn run_iteration(
    p: &mut Printer,
    batch: &Batch,
    body: &[Stmt],
    lowering: &mut dyn Lowering,
    rank: &str,
) {
    if can_fail(body) || prints(body) {
        emit!(p, "const ulong iteration = {};", position::iteration(p));
    }
    if !can_fail(body) {
        return batch.run(p, body, lowering);
    }
    p.failure_exit = p.fresh("failed");
    p.declare_failure();
    emit!(p, "{{");
    batch.run(p, body, lowering);
    emit!(p, "}}\n{}:", p.failure_exit);
    emit!(p, "if (RARE(failure.message)) {{\n{}\n}}", p.report(rank, None));
}

/// Where a work-item's iterations lie. Its copies step along one axis from `first`.
struct Tile<'a> {
    axes: &'a Axes,
    axis: usize,
    step: usize,
    /// The C for the length of that axis.
    end: String,
    /// The C for their number. A short range of one axis has one to a work-item.
    copies: String,
}

impl<'a> Tile<'a> {
    /// With several axes, the copies are neighbouring rows, which in a stencil share their loads.
    fn begin(p: &mut Printer, axes: &'a Axes, group_size: usize, copies: usize) -> Self {
        let ty = place_type(p);
        let (axis, step) = axes.band.map_or((axes.inner(), group_size), |(axis, _)| (axis, 1));
        let end = format!("({ty}){}", p.word(Word::Count(axis)));
        if axes.order.len() == 1 {
            let copies = format!("(uint){}", p.param(Param::Copies));
            emit!(p, "const {ty} first = tile * {group_size} * {copies} + member;");
            return Self { axes, axis, step, end, copies };
        }
        let (down, across) = Divisor::TilesAcross.divide(p, "tile");
        emit!(p, "const uint bits = {};", p.param(Param::WidthBits));
        let lead = p.param(Param::Lead);
        emit!(
            p,
            "const {ty} column = ({across} << bits) + (member & ((1u << bits) - 1)) - ({ty}){lead};"
        );
        emit!(p, "const {ty} row = {down} * ({group_size} >> bits) + (member >> bits);");
        let (columns, rows) = (p.word(Word::Count(axes.inner())), p.param(Param::Rows));
        emit!(p, "if (column >= ({ty}){columns} || row >= ({ty}){rows}) continue;");
        let (plane, row) = match axes.order.len() {
            2 => ("0".to_owned(), "row".to_owned()),
            _ => Divisor::Axis(axis).divide(p, "row"),
        };
        emit!(p, "const {ty} plane = {plane}, first = {row} * {copies};");
        Self { axes, axis, step, end, copies: copies.to_string() }
    }

    /// Runs the iterations as one batch if they all exist and are usual, and else one by one.
    fn run(&self, p: &mut Printer, body: &[Stmt], batch: &Batch, bins: &mut Bins) {
        let mut run = |p: &mut Printer, batch: &Batch| {
            self.set_indices(p);
            run_iteration(p, batch, body, bins, "iteration");
            emit!(p, "}}");
        };
        let (count, last) = (&self.copies, self.exists(&(batch.copies - 1).to_string()));
        emit!(p, "if ({count} == {} && {last}) {{", batch.copies);
        emit!(p, "bool is_inside = true;");
        batch.test_premises(p, "is_inside", |p| self.set_indices(p));
        batch.prepare(p, "is_inside", |p, is_last| {
            emit!(p, "const uint copy = {};", if is_last { batch.copies - 1 } else { 0 });
            self.set_indices(p);
        });
        batch.load(p, None, |p| self.set_indices(p));
        emit!(p, "if (is_usual) {{");
        batch.open(p);
        run(p, batch);
        emit!(p, "continue;\n}}\n}}");
        if batch.copies > 1 {
            let exists = format!("copy < {count} && {}", self.exists("copy"));
            emit!(p, "#pragma unroll 1\nfor (uint copy = 0; {exists}; copy++) {{");
            run(p, &Batch::plain());
        }
    }

    fn exists(&self, copy: &str) -> String {
        format!("first + {copy} * {} < {}", self.step, self.end)
    }

    fn set_indices(&self, p: &mut Printer) {
        if let [inner, _, outer @ ..] = &self.axes.order[..] {
            position::set_indices(p, &[*inner], "column");
            position::set_indices(p, outer, "plane");
        }
        position::set_indices(p, &[self.axis], &format!("first + (long)copy * {}", self.step));
    }
}
