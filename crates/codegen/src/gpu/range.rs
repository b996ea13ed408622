//! Loops and reductions in which each iteration belongs to one work-item.
//!
//! The range is a table whose columns are the contiguous axis and whose rows are all the others.
//! Each launch picks the width of a tile. A work-group takes every so-manyth tile, and a
//! reduction leaves one partial result per work-group.

use granum_ir::Stmt;

use super::batch::Batch;
use super::bins::Bins;
use super::crew::Group;
use super::geometry::{Geometry, Shape};
use super::position::{self, Axes, Divisor, place_type};
use super::{
    WARP, accumulator_locals, axes, can_fail, group_size, has_fixed_order, has_loop, prints,
};
use crate::c::{Lowering, Printer, Word, emit};

pub(super) fn generate(p: &mut Printer, body: &[Stmt]) -> Geometry {
    let axes = axes::by_contiguity(p, body);
    let accumulators = p.kernel.accumulators.clone();
    let batch = Batch::of(p, body, &accumulator_locals(&accumulators));
    let mut bins = Bins::of(p, body);
    let is_uneven = has_loop(body) && !has_fixed_order(p);
    // Small groups spread a short range of long iterations over the whole device.
    let is_small = is_uneven && axes.order.len() == 1 && accumulators.is_empty() && bins.is_empty();
    let mut group =
        Group::begin(p, group_size(p.target).min(if is_small { 2 * WARP } else { usize::MAX }));
    accumulators.iter().for_each(|accumulator| p.reset(accumulator));
    bins.clear(p, &group);

    let (ty, tiles) = (place_type(p), p.named("tiles"));
    emit!(
        p,
        "for ({ty} tile = get_group_id(0); tile < ({ty}){tiles}; tile += get_num_groups(0)) {{"
    );
    let tile = Tile::begin(p, &axes, group.size, batch.copies);
    batch.load(p, &tile.exists("first_"), |p| {
        tile.locate(p);
        for (name, end) in &tile.ends {
            emit!(p, "if ({name} >= {end}) {name} = first_{name};");
        }
        tile.set_indices(p);
    });
    batch.open(p);
    tile.locate(p);
    emit!(p, "if ({}) {{", tile.exists(""));
    tile.set_indices(p);
    run_iteration(p, &batch, body, &mut bins, "iteration");
    emit!(p, "}}\n}}\n}}");

    bins.flush(p, &group);
    group.leave_partial_result(p);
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
    emit!(p, "if (RARE(failure.message)) report(status, {rank}, failure);");
}

/// The C variables that place a work-item's iterations in the table.
struct Tile<'a> {
    axes: &'a Axes,
    group_size: usize,
    /// `column`, and `row` if there are several axes, each with its limit.
    ends: Vec<(&'static str, String)>,
}

impl<'a> Tile<'a> {
    /// Declares `first_column` and `first_row`, which no later copy's are below.
    fn begin(p: &mut Printer, axes: &'a Axes, group_size: usize, copies: usize) -> Self {
        let (ty, area) = (place_type(p), group_size * copies);
        let mut ends = vec![("column", format!("({ty}){}", p.word(Word::Count(axes.inner()))))];
        if axes.order.len() == 1 {
            emit!(p, "const {ty} first_column = tile * {area} + member;");
        } else {
            ends.push(("row", format!("({ty}){}", p.named("rows"))));
            let (down, across) = Divisor::TILES.divide(p, "tile");
            emit!(p, "const uint bits = {}, last = (1u << bits) - 1;", p.named("width_bits"));
            emit!(p, "const {ty} first_column = ({across} << bits) + (member & last);");
            emit!(p, "const {ty} first_row = {down} * ({area} >> bits) + (member >> bits);");
        }
        Self { axes, group_size, ends }
    }

    fn exists(&self, prefix: &str) -> String {
        let tests = self.ends.iter().map(|(name, end)| format!("{prefix}{name} < {end}"));
        tests.collect::<Vec<_>>().join(" && ")
    }

    fn locate(&self, p: &mut Printer) {
        let (ty, size) = (place_type(p), self.group_size);
        if self.ends.len() == 1 {
            emit!(p, "{ty} column = first_column + copy * {size};");
        } else {
            emit!(p, "{ty} column = first_column + (copy * {size} & last);");
            emit!(p, "{ty} row = first_row + (copy * {size} >> bits);");
        }
    }

    fn set_indices(&self, p: &mut Printer) {
        position::set_indices(p, &self.axes.order[..1], "column");
        position::set_indices(p, &self.axes.order[1..], "row");
    }
}
