//! The form in which several work-items share each iteration.
//!
//! Teams need it. For a plain kernel it pays where a loop runs along the rows of an array, since
//! with a row per work-item neighbours read memory far apart, and where the range is too short to
//! fill the device.

use granum_ir::{Block, Kernel, LocalId, Nested, Scalar, Span, Stmt, StmtKind, accumulator_locals};
use granum_passes::analysis::{AxisOrder, Definitions, Mentions, Motion, Place, input_accesses};
use granum_passes::loops::{self, FastPath, Iteration, Relation, Run};
use rustc_hash::FxHashMap;

use super::batches::{Batched, weight};
use super::register_tiles;
use crate::context::Context;
use crate::gpu::geometry::Shape;
use crate::gpu::memory::Scratch;
use crate::gpu::tuning::{ENOUGH_BYTES, LIGHT_COLUMN_WEIGHT, TILE_SIDE, WARP, group_size};
use crate::parameters::Pool;
use crate::trips::Trips;

/// Who runs an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// A sub-group, which acts as one thread. No pattern holds another.
    Rows,
    /// As `Rows`, but neighbouring work-items belong to neighbouring iterations.
    Columns,
    /// A work-item, which meets its neighbours only to copy rows.
    Staged,
    /// A work-group of this size, which acts as one thread. Sub-groups share the inner patterns.
    Group(usize),
    /// A team whose threads each run the body.
    Threads { threads: usize, lanes: usize },
}

impl Sharing {
    /// Whether an iteration has a whole work-group.
    pub fn is_team(self) -> bool {
        matches!(self, Self::Group(_) | Self::Threads { .. })
    }
}

pub(crate) struct Shared {
    pub shape: Shape,
    pub group_size: usize,
    pub sharing: Sharing,
    pub body: Block,
    pub scratch: Option<Scratch>,
    /// For each pattern in which work-items go their own ways, by its first index.
    pub batches: FxHashMap<LocalId, PatternBatch>,
    /// If the body is several iterations from as many parts of the range: the locals for the length
    /// of a part and for the end of the range.
    pub jammed: Option<[LocalId; 2]>,
    pub stages: Vec<loops::StagedCode>,
}

pub(crate) struct PatternBatch {
    pub batched: Batched,
    /// Whether the length of the pattern comes from data.
    pub is_ragged: bool,
}

/// The body with its loops as patterns, and the way to share them that suits its memory.
pub(super) fn parallelise(cx: &mut Context, body: &[Stmt]) -> Option<(Block, Sharing)> {
    let shared = match cx.kernel.options.contract {
        true => loops::parallelise(&mut cx.kernel, body),
        false => Err((cx.kernel.span, "its sums must keep their order".to_owned())),
    };
    let shared = shared.map_err(|(span, why)| cx.kernel.remark(span, "shared", Err(why))).ok()?;
    let definitions = Definitions::of(&cx.kernel.exprs, body, &cx.kernel.accumulator_locals());
    let patterns = || granum_ir::statements(&shared).filter_map(Stmt::as_nested);
    let gain: isize = patterns().map(|it| contiguity_gain(&mut cx.kernel, &definitions, it)).sum();
    // Atomics are shared only to read along rows. More work-items alone would not speed them up.
    if gain <= 0 && patterns().any(|it| granum_ir::contains(&it.body, &Stmt::is_atomic)) {
        return None;
    }
    Some((shared, if gain > 0 { Sharing::Rows } else { Sharing::Columns }))
}

/// The accesses that become contiguous if neighbours take neighbouring trips, less twice those that
/// no longer are.
fn contiguity_gain(kernel: &mut Kernel, definitions: &Definitions, nested: &Nested) -> isize {
    let begin = definitions.expand(&mut kernel.exprs, nested.axes[0].begin);
    let is_ragged = !definitions.is_outer(&kernel.exprs, begin);
    let accesses = input_accesses(kernel, &nested.body);
    let gain = |(_, element)| {
        let place = Place::of(kernel, definitions, element);
        let outer: Vec<_> =
            kernel.indices.iter().map(|&index| place.motion(kernel, index)).collect();
        let is_along = outer.contains(&Motion::Along);
        match place.motion(kernel, nested.axes[0].index) {
            Motion::Along if !is_along && (is_ragged || outer.contains(&Motion::Across)) => 1,
            Motion::Across if is_along => -2,
            _ => 0,
        }
    };
    accesses.into_iter().map(gain).sum()
}

impl Shared {
    pub fn of(cx: &mut Context, body: Block, sharing: Sharing, scratch_is_local: bool) -> Self {
        let group_size = match sharing {
            // A warp should read whole cache lines, and a light body fits the registers this
            // leaves.
            Sharing::Columns
                if cx.target.has_ptx && weight(&cx.kernel, &body) <= LIGHT_COLUMN_WEIGHT =>
            {
                1 << cx.target.max_group_size.min(WARP * WARP).ilog2()
            }
            Sharing::Rows | Sharing::Columns => group_size(cx.target),
            Sharing::Staged => WARP,
            Sharing::Group(size) => size,
            Sharing::Threads { threads, lanes } => threads * lanes,
        };
        let threads =
            if let Sharing::Threads { threads, .. } = sharing { threads as u64 } else { 1 };
        let scratch = (!Pool::all(&cx.kernel).is_empty())
            .then_some(Scratch { threads, is_local: scratch_is_local });
        let open = cx.kernel.accumulator_locals();
        let mut survey = Survey {
            definitions: Definitions::of(&cx.kernel.exprs, &body, &open),
            mentions: Mentions::of(&cx.kernel, &body),
            open,
            is_team: sharing.is_team(),
            trips: Vec::new(),
            batches: FxHashMap::default(),
        };
        survey.block(cx, &body, None);
        let Survey { trips, batches, .. } = survey;
        let shape = match sharing.is_team() {
            true => Shape::Teams { trips, scratch },
            false => Shape::Rows {
                axes: AxisOrder::row_major(&cx.kernel).into(),
                trips,
                is_interleaved: sharing == Sharing::Columns,
                element_bytes: widest_element(&cx.kernel) as u64,
                // More than a warp would have to wait for the whole work-group in each trip.
                most_lanes: if repeats_pattern(&body) { WARP.min(group_size) } else { group_size }
                    as u64,
                has_runs: has_runs(&body, &batches),
                jammed: 1,
            },
        };
        Self {
            shape,
            group_size,
            sharing,
            body,
            scratch,
            batches,
            jammed: None,
            stages: Vec::new(),
        }
    }

    /// For all pairs of two sets, on a range of one axis. A few iterations side by side share the
    /// loads of each trip, and work-items share the trips.
    pub fn jammed(cx: &mut Context, body: &[Stmt], span: Span) -> Result<Self, String> {
        let kernel = &mut cx.kernel;
        let count = if widest_element(kernel) == 8 { TILE_SIDE / 2 } else { TILE_SIDE };
        let jam = register_tiles::jam(kernel, body, &[0], count)?;
        if granum_ir::contains(body, &Stmt::can_fail) || has_own_loads(kernel, body) {
            return Err("it has checks, or loads that iterations cannot share".to_owned());
        }
        let locals = ["gap", "end"].map(|name| kernel.add_local(name, Scalar::I64));
        let (index, mut together) = (kernel.indices[0], Block::new());
        let [gap, end, first] = [locals[0], locals[1], index].map(|it| kernel.read(it));
        let iteration = |part| {
            let (local, exprs) = (kernel.copy_local(index), &mut kernel.exprs);
            let (part, left) = (exprs.int(part), exprs.sub(end, first));
            let offset = exprs.mul(gap, part);
            let (exists, wanted) = (exprs.lt(offset, left), exprs.add(first, offset));
            together.push(Stmt::assign(local, exprs.select(exists, wanted, first), span));
            Iteration { indices: vec![(index, kernel.read(local))], exists }
        };
        let iterations: Vec<_> = (0..count as i64).map(iteration).collect();
        together.extend(jam.apply(kernel, body, &iterations));
        let together = loops::parallelise(kernel, &together).map_err(|(_, why)| why)?;
        let how = format!("if it is long, {count} iterations share its loads");
        kernel.applied(span, "jammed", how);
        let mut shared =
            Self { jammed: Some(locals), ..Self::of(cx, together, Sharing::Columns, false) };
        if let Shape::Rows { jammed, .. } = &mut shared.shape {
            *jammed = count as u64;
        }
        Ok(shared)
    }
}

fn repeats_pattern(body: &[Stmt]) -> bool {
    granum_ir::contains(body, &|stmt| stmt.is_loop() && stmt.contains(Stmt::is_collective))
}

/// Whether a `Loop` repeats a pattern of varying length, as one that was cut into runs does.
fn has_runs(body: &[Stmt], batches: &FxHashMap<LocalId, PatternBatch>) -> bool {
    let is_ragged = |it: &Nested| batches.get(&it.axes[0].index).is_some_and(|it| it.is_ragged);
    granum_ir::contains(
        body,
        &|stmt| matches!(&stmt.kind, StmtKind::Loop { body, .. } if body.iter().filter_map(Stmt::as_nested).any(is_ragged)),
    )
}

fn widest_element(kernel: &Kernel) -> usize {
    let sizes = kernel.input_arrays().map(|(array, _)| kernel.element_bytes(array));
    sizes.max().unwrap_or(1)
}

/// Whether a loop has an access that iterations side by side cannot share: one under a branch, or
/// one that moves with both its trips and the range's only index.
fn has_own_loads(kernel: &mut Kernel, body: &[Stmt]) -> bool {
    let definitions = Definitions::of(&kernel.exprs, body, &[]);
    body.iter().any(|stmt| {
        let StmtKind::For { counter, ref body, .. } = stmt.kind else { return false };
        let body = FastPath::of_loop(&mut kernel.exprs, body, &[], &[counter]).body;
        let all = input_accesses(kernel, &body);
        all.len() > body.iter().filter_map(Stmt::element).count()
            || all.into_iter().any(|(_, element)| {
                let place = Place::of(kernel, &definitions, element);
                place.moves_with(kernel, counter) && place.moves_with(kernel, kernel.indices[0])
            })
    })
}

/// Visits each pattern, to estimate its length and choose its batches.
struct Survey {
    definitions: Definitions,
    mentions: Mentions,
    /// The accumulators of the kernel and of the patterns around this point.
    open: Vec<LocalId>,
    is_team: bool,
    /// Of the patterns that sub-groups share. In a team those are the inner ones.
    trips: Vec<Trips>,
    batches: FxHashMap<LocalId, PatternBatch>,
}

impl Survey {
    fn block(&mut self, cx: &mut Context, block: &[Stmt], outer: Option<&Trips>) {
        for stmt in block {
            let StmtKind::Nested(nested) = &stmt.kind else {
                stmt.blocks().into_iter().for_each(|inner| self.block(cx, inner, outer));
                continue;
            };
            let (trips, depth) = (
                Trips::of(&mut cx.kernel, &self.definitions, (&nested.axes, &nested.body), outer),
                self.open.len(),
            );
            self.open.extend(accumulator_locals(&nested.accumulators));
            if nested.final_pass.is_none()
                && !granum_ir::contains(&nested.body, &Stmt::is_collective)
            {
                let batch = self.batch(cx, nested);
                let earlier = self.batches.insert(nested.axes[0].index, batch);
                assert!(earlier.is_none(), "two patterns have one index");
            }
            self.block(cx, &nested.body, Some(&trips));
            self.open.truncate(depth);
            self.trips.extend((outer.is_some() || !self.is_team).then_some(trips));
        }
    }

    fn batch(&self, cx: &mut Context, nested: &Nested) -> PatternBatch {
        let carried =
            [self.mentions.escaping(&cx.kernel, &nested.body, &[]), self.open.clone()].concat();
        let counters: Vec<_> = nested.axes.iter().map(|axis| axis.index).collect();
        let is_ragged = nested.axes.iter().any(|axis| {
            let end = self.definitions.expand(&mut cx.kernel.exprs, axis.end);
            !self.definitions.is_outer(&cx.kernel.exprs, end)
        });
        // A sparse row is best done in one batch.
        let bytes = if is_ragged { 3 * ENOUGH_BYTES / 2 } else { ENOUGH_BYTES / 2 };
        let run = Run { counters: &counters, carried: &carried, relation: Relation::Concurrent };
        PatternBatch { batched: Batched::of(cx, &nested.body, run, bytes), is_ragged }
    }
}
