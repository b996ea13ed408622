//! Decides how a block of iterations runs.

mod hints;
mod inner;
mod lanes;
pub(super) mod serial;
mod vectorised;
mod widths;

use granum_ir::{Block, LocalId, Stmt, StmtKind};
use granum_passes::analysis::{AxisOrder, Definitions, Motion, Place, input_accesses};
use granum_passes::loops::{self, Interchange, Iteration, Jam, Privatised};
use granum_passes::{edit, simplify};

pub(super) use hints::Hints;
pub(super) use lanes::Lanes;
pub(super) use serial::SerialLanes;
pub(super) use vectorised::Vectorised;

use super::tuning::{
    INTERCHANGE_COLUMNS, INTERCHANGE_TRIPS, JAMMED_ROWS, LARGE_BODY, MOST_CARRIED_VALUES,
    MOST_PRIVATISED_BYTES, MOST_VERSIONED_CODE, PRODUCT_COLUMNS, TRANSPOSE_COLUMNS,
};
use crate::context::Context;
use crate::trips::Repeats;

const OVERLAP: &str = "the arrays may share memory";

pub(crate) struct Choice {
    pub(super) order: AxisOrder,
    /// The arrays of which each worker may have a copy.
    pub(super) privatised: Vec<Privatised>,
    /// Of each of those.
    pub(super) updates: Vec<Repeats>,
    /// Of each innermost loop's body.
    pub(super) loops: Vec<Repeats>,
    /// One, or for a scan the pass that sums a block and then the final one.
    pub(super) passes: Vec<Pass>,
    /// The same with lanes across iterations if the cost model rejects those, or else without them.
    /// Timing decides between the two.
    pub(super) challenger: Option<Pass>,
    /// Whether all iterations take about the same time.
    pub(super) is_even: bool,
    pub(super) is_serial: bool,
    pub(super) has_fixed_order: bool,
}

/// One walk through the iterations of a block.
pub(super) struct Pass {
    pub single: Version,
    /// The body for a launch that has no lanes across iterations, if there can be one.
    pub scalar: Option<Block>,
    /// Several rows at once; or several iterations, if the range has one axis.
    pub jammed: Option<Version>,
    /// With the lanes for its middle part.
    pub interchange: Option<(Interchange, Vec<Vectorised>)>,
    /// The columns of a tile, if rows are walked in strips.
    pub strip_width: Option<u64>,
    /// For the scalar loop.
    pub hints: Hints,
}

pub(super) struct Version {
    pub body: Block,
    pub lanes: Lanes,
}

pub(crate) fn choose(cx: &mut Context, mut body: Block) -> Choice {
    let order = match is_ordered(cx) {
        true => AxisOrder::row_major(&cx.kernel),
        false => AxisOrder::by_contiguity(&mut cx.kernel, &body),
    };
    if !order.is_row_major() {
        let index = &cx.kernel.locals[cx.kernel.indices[order.axes[0]]].name;
        cx.remark("interchanged", Ok(format!("`{index}` changes fastest, as in memory")));
    }
    simplify::guard_joins(&mut cx.kernel, &mut body);
    let loops = Repeats::of_loops(&mut cx.kernel, &body);
    let (privatised, updates) = privatise(cx, &mut body);
    let is_even = cx.kernel.final_pass.is_none() && !granum_ir::contains(&body, &Stmt::is_loop);
    let mut passes = match cx.kernel.final_pass {
        Some(_) => Vec::from([false, true].map(|is_final| {
            let body = simplify::scan_pass(&mut cx.kernel, &body, is_final);
            Pass::of(cx, body, &order, !is_final)
        })),
        None => vec![Pass::of(cx, body, &order, true)],
    };
    let has_fixed_order = widths::has_fixed_order(&cx.kernel);
    let challenger = if let [only] = &mut passes[..] { only.challenger(cx) } else { None };
    Choice {
        order,
        privatised,
        updates,
        loops,
        passes,
        challenger,
        is_even,
        is_serial: cx.is_serial,
        has_fixed_order,
    }
}

/// Whether iterations must follow each other in row-major order.
fn is_ordered(cx: &Context) -> bool {
    cx.is_serial || cx.kernel.final_pass.is_some() || widths::has_fixed_order(&cx.kernel)
}

fn privatise(cx: &mut Context, body: &mut Block) -> (Vec<Privatised>, Vec<Repeats>) {
    let updates = if cx.is_serial { Vec::new() } else { loops::atomic_updates(&cx.kernel, body) };
    let legal = |(array, merge)| Some((array, cx.attempt(cx.kernel.span, "privatised", merge)?));
    let updates: Vec<_> = updates.into_iter().filter_map(legal).collect();
    let privatise = |&update: &(granum_ir::ArrayId, _)| {
        let array = cx.kernel.arrays[update.0].clone();
        let capacity = MOST_PRIVATISED_BYTES / array.element.bytes();
        let how = format!("each worker has a copy of `{}`, if that is small", array.name);
        cx.remark("privatised", Ok(how));
        let repeats = Repeats::of(&mut cx.kernel, body, update.0);
        (loops::privatise(&mut cx.kernel, body, update, capacity), repeats)
    };
    updates.iter().map(privatise).collect()
}

impl Pass {
    fn challenger(&mut self, cx: &mut Context) -> Option<Self> {
        let own = &mut self.single.lanes;
        (self.jammed.is_none() && self.interchange.is_none()).then_some(())?;
        let (mut lanes, body) = (Lanes::default(), self.single.body.clone());
        lanes.outer = std::mem::take(&mut own.rejected);
        let is_on_trial =
            own.are_short.is_none() && own.outer.first().is_some_and(|it| it.is_on_trial);
        let first = lanes.outer.first().or(own.outer.first().filter(|_| is_on_trial))?;
        let proviso =
            if is_on_trial { "unless timing speaks against it" } else { "if timing favours that" };
        let how = format!("{} iterations run at once, {proviso}", first.vector.lanes);
        cx.kernel.remarks.retain(|it| (it.span, it.topic) != (cx.kernel.span, "vectorised"));
        cx.remark("vectorised", Ok(how));
        own.outer.iter_mut().chain(&mut lanes.outer).for_each(|it| it.is_on_trial = false);
        let single = Version { body, lanes };
        let scalar = match is_on_trial {
            true => {
                let still_needed = self.single.scalar_body(cx);
                std::mem::replace(&mut self.scalar, still_needed)
            }
            false => single.scalar_body(cx),
        };
        let hints = Hints::default();
        Some(Self { single, scalar, jammed: None, interchange: None, hints, ..*self })
    }

    /// `are_independent` is false if each iteration needs the accumulators of the one before.
    fn of(cx: &mut Context, body: Block, order: &AxisOrder, are_independent: bool) -> Self {
        let column = cx.kernel.indices[order.axes[0]];
        let row =
            order.axes.get(1).map(|&axis| cx.kernel.indices[axis]).filter(|_| !is_ordered(cx));
        let (lanes, remarks) = Lanes::of(cx, &body, column, are_independent);
        cx.kernel.remarks.extend(remarks);
        let single = Version { body, lanes };

        let first_loop = single.body.iter().position(Stmt::is_loop);
        let (mut jammed, mut interchange) = (None, None);
        if let Some(position) = first_loop.filter(|_| !cx.is_serial) {
            let span = single.body[position].span;
            let outcome = single.jam(cx, row, column);
            jammed = cx.attempt(span, "jammed", outcome);
            if jammed.is_some() {
                let how = format!("{JAMMED_ROWS} iterations share its loads");
                cx.kernel.applied(span, "jammed", how);
            } else if walks_down(cx, &single.body, position, column) {
                let outcome = single.interchange(cx, position, column);
                interchange = cx.attempt(span, "interchanged", outcome);
            }
        }
        let strip_width = row
            .filter(|_| interchange.is_none())
            .and_then(|row| strip_width(cx, &single.body, row, column));
        if let Some(width) = strip_width {
            cx.remark("tiled", Ok(format!("rows are walked in strips of {width} columns")));
        }
        let hints = match are_independent {
            true => Hints::default(),
            false => Hints::for_scan(cx, &single.body, column),
        };
        let scalar = single.scalar_body(cx);
        Self { single, scalar, jammed, interchange, strip_width, hints }
    }
}

impl Version {
    /// What lanes leave over is too little to be worth a second copy of its loops, so only this
    /// body has them versioned.
    fn scalar_body(&self, cx: &mut Context) -> Option<Block> {
        let (lanes, mut body) = (&self.lanes, self.body.clone());
        let is_optional = |it: &Vectorised| it.is_on_trial || it.has_work_arrays();
        (lanes.are_short.is_some() || lanes.outer.first().is_none_or(is_optional)).then_some(())?;
        loops::version_ranges(&mut cx.kernel, &mut body, MOST_VERSIONED_CODE);
        // Checks no longer stand in its way. It changes last bits, which lanes would have to match.
        if lanes.outer.is_empty()
            && lanes.rejected.is_empty()
            && loops::forward_stores(&mut cx.kernel, &mut body)
        {
            loops::shorten_recurrences(&mut cx.kernel, &mut body);
        }
        Some(body)
    }

    /// Unroll-and-jam pays where a light loop spends its time on loads that iterations share.
    fn jam(&self, cx: &mut Context, row: Option<LocalId>, column: LocalId) -> Result<Self, String> {
        let index = row.unwrap_or(column);
        if is_ordered(cx) || !cx.kernel.options.contract {
            return Err("the iterations must keep their order".to_owned());
        }
        let body = loops::sink_stores(&cx.kernel, &self.body)?;
        let jam = Jam::of(&mut cx.kernel, &body, &[index])?;
        let is_heavy =
            |stmt: &Stmt| stmt.is_innermost_loop() && !widths::is_light(cx, stmt.blocks()[0], 1.0);
        if granum_ir::contains(&body, &is_heavy) || widths::is_large(cx, &body) {
            return Err("arithmetic limits it, so shared loads would gain little".to_owned());
        }
        if !cx.kernel.layout.is_disjoint {
            return Err(OVERLAP.to_owned());
        }
        if !jam.shares_load(&mut cx.kernel, &body, index) {
            return Err("neighbouring iterations share no load".to_owned());
        }
        if self.lanes.inner.is_empty() && (row.is_none() || self.lanes.outer.is_empty()) {
            return Err("that would add nothing to what vector lanes do here".to_owned());
        }
        let (first, exists) = (cx.kernel.read(index), cx.kernel.exprs.bool(true));
        let indices =
            (0..JAMMED_ROWS as i64).map(|it| vec![(index, cx.kernel.exprs.plus(first, it))]);
        let iterations: Vec<_> = indices.map(|indices| Iteration { indices, exists }).collect();
        let mut body = jam.apply(&mut cx.kernel, &body, &iterations);
        simplify::simplify(&mut cx.kernel, &mut body);
        edit::validate_after("simplify", &cx.kernel, &body, &[]);
        let (lanes, _) = Lanes::of(cx, &body, column, row.is_some());
        Ok(Self { body, lanes })
    }

    /// Lanes alone would take a few cache lines from each row, and memory is slow at such jumps.
    fn interchange(
        &self,
        cx: &mut Context,
        position: usize,
        column: LocalId,
    ) -> Result<(Interchange, Vec<Vectorised>), String> {
        if !cx.kernel.layout.is_disjoint {
            return Err(OVERLAP.to_owned());
        }
        // Its blocks follow the number of workers, which must change no bit of a result.
        if !self.lanes.inner.is_empty() || !hints::is_reproducible(cx, &self.body) {
            return Err("results could then depend on the number of threads".to_owned());
        }
        if self.lanes.outer.is_empty()
            || !cx.target.shares_memory
            || widths::scalar_costs(cx).block(self.body[position].blocks()[0]) > LARGE_BODY
        {
            return Err("memory is not what limits it".to_owned());
        }
        let sizes = (INTERCHANGE_COLUMNS, INTERCHANGE_TRIPS);
        let interchange = Interchange::of(&mut cx.kernel, (&self.body, position), column, sizes)?;
        if interchange.arrays.len() > MOST_CARRIED_VALUES {
            return Err("each iteration carries too many values".to_owned());
        }
        let how = "on a large array, a strip of iterations goes down the columns together";
        cx.kernel.applied(self.body[position].span, "interchanged", how);
        let vector = widths::two_registers(cx, &interchange.parts[1], column);
        let lanes = Vectorised::all(cx, vec![vector], true);
        Ok((interchange, lanes))
    }
}

/// Whether an innermost loop only reads, and some load is contiguous across iterations but jumps
/// with each trip.
fn walks_down(cx: &mut Context, body: &[Stmt], position: usize, column: LocalId) -> bool {
    let StmtKind::For { counter, body: trip, .. } = &body[position].kind else { return false };
    let (definitions, kernel) = (Definitions::of(&cx.kernel.exprs, body, &[]), &mut cx.kernel);
    !granum_ir::contains(trip, &|stmt| stmt.written().is_some() || stmt.is_loop())
        && input_accesses(kernel, trip).into_iter().any(|(_, element)| {
            let place = Place::of(kernel, &definitions, element);
            place.step(kernel, column) == Some(1) && place.jumps_with(kernel, *counter)
        })
}

/// Strips pay if some access moves to a new cache line with each column but hardly with each row,
/// as in a transpose; or an inner loop reads what depends on the column alone, as in a matrix
/// product.
fn strip_width(cx: &mut Context, body: &[Stmt], row: LocalId, column: LocalId) -> Option<u64> {
    let (definitions, kernel) = (Definitions::of(&cx.kernel.exprs, body, &[]), &mut cx.kernel);
    let (mut counters, mut transposes, mut multiplies) = (Vec::new(), false, false);
    for stmt in granum_ir::flatten(body) {
        if let StmtKind::For { counter, .. } = stmt.kind {
            counters.push(counter);
        }
        let Some(element) = stmt.element().filter(|it| kernel.unit_axis(it.array).is_some()) else {
            continue;
        };
        let place = Place::of(kernel, &definitions, element);
        let moves = |local| place.moves_with(kernel, local);
        transposes |=
            place.step(kernel, row) == Some(1) && place.motion(kernel, column) == Motion::Across;
        multiplies |= moves(column)
            && !moves(row)
            && counters.iter().any(|&it| moves(it))
            && element.indices.len() > 1;
    }
    multiplies.then_some(PRODUCT_COLUMNS).or(transposes.then_some(TRANSPOSE_COLUMNS))
}
