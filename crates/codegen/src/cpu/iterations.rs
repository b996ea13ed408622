//! The iterations of one block, row by row.

use granum_ir::{Block, LocalId, Stmt, StmtKind};

use super::choice::{self, Choice};
use super::scan_traffic::ScanTraffic;
use super::sweeps::Sweeps;
use super::sync::status_word;
use super::tuning::JAMMED_ROWS;
use super::{order, scratch, vector, widths};
use crate::c::{Lowering, Plain, Printer, Word, emit};
use crate::parameters::Param;
use crate::status::STOP;

pub(super) struct Iterations {
    single: Version,
    /// Several rows at once; or several iterations, if the range has one axis.
    jammed: Option<Version>,
    sweeps: Option<Sweeps>,
    scan_traffic: ScanTraffic,
    /// The axes of the range from the slowest to the fastest.
    order: Vec<usize>,
    /// The columns of a strip, if rows are walked in strips.
    pub strip_width: Option<u64>,
}

struct Version {
    body: Block,
    choice: Choice,
}

impl Iterations {
    /// `are_independent` is false if each iteration needs the accumulators of the one before.
    pub fn new(body: Block, p: &mut Printer, inner_axis: usize, are_independent: bool) -> Self {
        let order = order::axes(p, inner_axis);
        let counter = p.kernel.indices[inner_axis];
        let is_ordered = choice::is_ordered(p);
        let rows =
            order.iter().rev().nth(1).map(|&axis| p.kernel.indices[axis]).filter(|_| !is_ordered);
        let strip_width = rows.and_then(|rows| order::strip_width(p, &body, rows, counter));
        let choice = Choice::of(p, &body, counter, are_independent);
        choice.explain(p);
        let single = Version { body, choice };
        let can_jam = !is_ordered && !p.variant.overlapping && p.kernel.options.contract;
        let jammed = can_jam.then(|| single.jammed(p, rows, counter)).flatten();
        // Blocks of sweeps follow the number of workers, and inner lanes would reorder the sums at their ends.
        let can_sweep = jammed.is_none()
            && single.choice.inner.is_empty()
            && !single.choice.outer.is_empty()
            && !p.variant.is_serial
            && p.target.shares_memory;
        let sweeps = can_sweep.then(|| Sweeps::of(p, &single.body, counter)).flatten();
        let strip_width = strip_width.filter(|_| sweeps.is_none());
        let scan_traffic = if are_independent {
            ScanTraffic::default()
        } else {
            ScanTraffic::of(p, &single.body, counter)
        };
        Self { single, jammed, sweeps, scan_traffic, order, strip_width }
    }

    pub fn has_sweeps(&self) -> bool {
        self.sweeps.is_some()
    }

    pub fn is_jammed(&self) -> bool {
        self.jammed.is_some()
    }

    /// The estimated work of one iteration.
    pub fn cost(&self) -> f64 {
        self.single.choice.cost
    }

    /// How many iterations each loop takes at once, from the most to the fewest.
    pub fn lanes(&self) -> Vec<u64> {
        self.single.choice.outer.iter().map(|outer| outer.lanes as u64).collect()
    }

    pub fn print(&self, p: &mut Printer) {
        let indices = p.kernel.indices.clone();
        let [outer @ .., inner] = &self.order[..] else { return };
        if self.strip_width.is_some() {
            let (count, width) = (p.word(Word::Count(*inner)), p.param(Param::StripWidth));
            emit!(p, "for (long strip = 0; strip < {count}; strip += {width})");
        }
        emit!(p, "{{\nlong left = block_length, row = block_start;");
        for (depth, &axis) in self.order.iter().enumerate().rev() {
            let (begin, count) = (p.word(Word::Begin(axis)), p.word(Word::Count(axis)));
            if depth == 0 {
                p.set(indices[axis], &format!("{begin} + row"));
            } else {
                p.set(indices[axis], &format!("{begin} + row % {count}"));
                emit!(p, "row /= {count};");
            }
        }
        let end_of_block = p.fresh("block_done");
        match outer {
            [] => self.only_row(p, indices[*inner], &end_of_block),
            _ => self.rows(p, outer, *inner, &end_of_block),
        }
        emit!(p, "}}");
        if p.can_fail() {
            emit!(p, "{end_of_block}:;");
        }
        indices.into_iter().for_each(|index| p.forget(index));
    }

    /// A block of a range with one axis.
    fn only_row(&self, p: &mut Printer, counter: LocalId, end_of_block: &str) {
        let name = p.local_name(counter);
        emit!(p, "const long row_stop = {name} + left;");
        if let Some(jammed) = &self.jammed {
            let are_short = self.single.choice.are_short;
            let are_long = are_short.map(|id| format!(" && !{}", p.expr(id))).unwrap_or_default();
            let more = format!("row_stop - {name} >= {JAMMED_ROWS}{are_long}");
            emit!(p, "// jammed: {JAMMED_ROWS} iterations at once");
            emit!(p, "IN_ORDER\nfor (; {more}; {name} += {JAMMED_ROWS}) {{");
            self.iteration(p, jammed, end_of_block);
            emit!(p, "}}");
        }
        self.row(p, &self.single, counter, end_of_block);
    }

    /// The rows of a block, of which the first and the last may be parts.
    fn rows(&self, p: &mut Printer, outer: &[usize], inner: usize, end_of_block: &str) {
        let (counter, [name, begin, count]) = (p.kernel.indices[inner], axis_names(p, inner));
        emit!(p, "while (left > 0) {{");
        emit!(p, "long row_stop = {name} + min(left, {count} - ({name} - {begin}));");
        let jammed = self.jammed.as_ref().zip(outer.last());
        let jammed = jammed.map(|(version, &axis)| (version, axis_names(p, axis)));
        if let Some((_, [row, first, rows])) = &jammed {
            let are_whole = format!("{name} == {begin} && left / {JAMMED_ROWS} >= {count}");
            emit!(
                p,
                "const bool is_jammed = {are_whole} && {rows} - ({row} - {first}) >= {JAMMED_ROWS};"
            );
        }
        emit!(p, "left -= row_stop - {name};");
        if self.strip_width.is_some() {
            let width = p.param(Param::StripWidth);
            emit!(p, "{name} = max({name}, {begin} + strip);");
            emit!(p, "row_stop = {begin} + min(row_stop - {begin}, strip + {width});");
        }
        if let Some((version, [row, ..])) = &jammed {
            let more = JAMMED_ROWS - 1;
            emit!(p, "if (is_jammed) {{\n// jammed: {JAMMED_ROWS} rows at once");
            self.row(p, version, counter, end_of_block);
            emit!(p, "left -= {more} * {count};\n{row} += {more};\n}}");
        }
        self.row(p, &self.single, counter, end_of_block);
        emit!(p, "{name} = {begin};");
        for &axis in outer.iter().rev() {
            let [name, begin, count] = axis_names(p, axis);
            emit!(p, "if (++{name} - {begin} < {count}) continue;\n{name} = {begin};");
        }
        emit!(p, "}}");
    }

    fn row(&self, p: &mut Printer, version: &Version, counter: LocalId, end_of_block: &str) {
        if let Some(sweeps) = &self.sweeps {
            sweeps.print(p, "row_stop");
        }
        let condition = version.choice.are_short.map(|are_short| p.expr(are_short));
        let role = vector::Role::Range { condition: condition.as_deref() };
        let mut iteration = |p: &mut Printer| self.iteration(p, version, end_of_block);
        vector::print_loop(p, counter, &version.choice.outer, "row_stop", role, &mut iteration);
    }

    /// The inside of a scalar loop.
    fn iteration(&self, p: &mut Printer, version: &Version, end_of_block: &str) {
        if p.can_fail() || p.prints() {
            emit!(p, "const ulong iteration = {};", iteration_number(p, None));
        }
        scratch::start_team(p);
        p.failure_exit = p.fresh("failed");
        p.block(&version.body, &mut InnerLanes(&version.choice, &self.scan_traffic));
        if p.can_fail() {
            let report = p.report("iteration", None);
            emit!(p, "continue;\n{}:\n{report}", p.failure_exit);
            // In any other order a lower iteration may be still to come.
            if self.order.is_sorted() && self.strip_width.is_none() {
                emit!(p, "atomic_xchg({}, 1);\ngoto {end_of_block};", status_word(STOP));
            }
        }
    }
}

impl Version {
    /// Merging pays where a light loop spends its time on loads.
    fn jammed(&self, p: &mut Printer, rows: Option<LocalId>, counter: LocalId) -> Option<Self> {
        let is_heavy = |stmt: &Stmt| {
            let is_innermost = |block: &&Block| !granum_ir::contains(block, &Stmt::is_loop);
            stmt.is_loop()
                && stmt
                    .blocks()
                    .into_iter()
                    .filter(is_innermost)
                    .any(|trip| !widths::is_light(p, trip, 1.0))
        };
        let has_lanes =
            !self.choice.inner.is_empty() || rows.is_some() && !self.choice.outer.is_empty();
        if !has_lanes
            || granum_ir::contains(&self.body, &is_heavy)
            || widths::is_large(p, &self.body)
        {
            return None;
        }
        let body =
            granum_passes::jam(&mut p.kernel, &self.body, rows.unwrap_or(counter), JAMMED_ROWS)?;
        let choice = Choice::of(p, &body, counter, rows.is_some());
        Some(Self { body, choice })
    }
}

/// The C names of an axis's index, its first value and how many values it has.
fn axis_names(p: &mut Printer, axis: usize) -> [String; 3] {
    [p.local_name(p.kernel.indices[axis]), p.word(Word::Begin(axis)), p.word(Word::Count(axis))]
}

/// The row-major number of the present iteration, or of the one `ahead.1` further along the index
/// `ahead.0`.
pub(super) fn iteration_number(p: &mut Printer, ahead: Option<(LocalId, &str)>) -> String {
    let mut number = String::new();
    for (axis, index) in p.kernel.indices.clone().into_iter().enumerate() {
        let step = ahead
            .filter(|ahead| ahead.0 == index)
            .map(|ahead| format!(" + {}", ahead.1))
            .unwrap_or_default();
        let place = format!("{} - {}{step}", p.local_name(index), p.word(Word::Begin(axis)));
        number = if axis == 0 {
            place
        } else {
            format!("({number}) * {} + ({place})", p.word(Word::Count(axis)))
        };
    }
    number
}

/// Scalar code whose inner loops may have lanes.
struct InnerLanes<'a>(&'a Choice, &'a ScanTraffic);

impl Lowering for InnerLanes<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::For { exit, counter, start, stop, body, .. } => {
                let Some(lanes) = self.0.inner.get(exit) else { return self.1.print(p, stmt) };
                let (start, end) = (p.expr(*start), p.fresh("stop"));
                emit!(p, "const long {end} = {};", p.bare(*stop));
                p.set(*counter, &start);
                vector::print_loop(p, *counter, lanes, &end, vector::Role::Inner, &mut |p| {
                    p.block(body, &mut Plain)
                });
            }
            StmtKind::Scratch { array, extents } => scratch::take(p, *array, extents),
            _ => return self.1.print(p, stmt),
        }
        true
    }
}
