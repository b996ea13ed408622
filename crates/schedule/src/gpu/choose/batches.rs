//! Chooses how many iterations, or trips of a loop, a work-item runs as one batch.

use granum_ir::{ExitId, ExprId, Kernel, Stmt, StmtKind};
use granum_launch::Schedule;
use granum_passes::analysis::{AxisOrder, Mentions, assigned_locals, code_size, outer_exits};
use granum_passes::edit;
use granum_passes::loops::{Batch, FastPath, Relation, Run, Timing};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::gpu::axes::Axes;
use crate::gpu::tuning::{
    CALL_WEIGHT, ENOUGH_BYTES, LEAST_COPIES, LIGHT_BATCH_WEIGHT, MOST_BATCH_WEIGHT, MOST_COPIES,
};

pub(crate) struct Batched {
    pub batch: Batch,
    /// The batch is right for a copy only if all of these hold for it.
    pub premises: Vec<ExprId>,
    /// Whether its copies are trips of a loop.
    pub is_loop: bool,
    /// To save registers, NVIDIA's assembler moves each load down to its use, unless it is stopped.
    pub keeps_loads_together: bool,
    has_loads: bool,
}

/// For the inner loops that a work-item runs on its own, in their own order.
pub(crate) type LoopBatches = FxHashMap<ExitId, Batched>;

pub(super) fn weight(kernel: &Kernel, block: &[Stmt]) -> usize {
    code_size(&kernel.exprs, block, CALL_WEIGHT)
}

/// Whether the order of the kernel's sums must follow from the range alone, whatever the body.
pub(super) fn has_fixed_order(kernel: &Kernel) -> bool {
    !kernel.options.contract && !kernel.accumulators.is_empty()
}

/// The order in which neighbouring work-items take the range.
pub(super) fn axes(kernel: &mut Kernel, body: &[Stmt]) -> Axes {
    match has_fixed_order(kernel) {
        true => AxisOrder::row_major(kernel).into(),
        false => AxisOrder::by_contiguity(kernel, body).into(),
    }
}

impl Batched {
    /// A batch that keeps about `wanted_bytes` in flight. It may have one copy, and change nothing.
    pub fn of(cx: &mut Context, body: &[Stmt], run: Run, wanted_bytes: usize) -> Self {
        let (exprs, is_loop) =
            (&mut cx.kernel.exprs, matches!(run.relation, Relation::Concurrent | Relation::Serial));
        let whole = || FastPath { body: body.to_vec(), premises: Vec::new() };
        let mut path = match run.relation {
            Relation::Rows | Relation::Spaced => FastPath::of_range(exprs, body, run.carried),
            Relation::Concurrent | Relation::Serial => {
                FastPath::of_loop(exprs, body, run.carried, run.counters)
            }
            Relation::Certain => whole(),
        };
        edit::validate_after("version guards", &cx.kernel, &path.body, run.carried);
        let mut timing = Timing::of(&mut cx.kernel, &path.body, run);
        if cx.target.has_ptx && run.relation != Relation::Certain {
            timing.add_arithmetic(&cx.kernel);
        }
        let copies = count_copies(cx, body, &path.body, &timing, wanted_bytes);
        if copies == 1 {
            (path, timing) = (whole(), Timing::default());
        }
        Self {
            premises: path.premises,
            is_loop,
            keeps_loads_together: cx.target.has_ptx
                && (run.relation == Relation::Rows
                    || run.relation == Relation::Concurrent && timing.checks_data()),
            has_loads: timing.loaded_bytes(&cx.kernel) > 0,
            batch: Batch::new(&mut cx.kernel, &path.body, run.carried, timing, copies),
        }
    }

    pub fn describe(&self, what: &str) -> Result<String, String> {
        match self.batch.copies {
            1 => Err("that needs a short body with no loop and no print".to_owned()),
            copies => Ok(format!("a work-item starts the loads of {copies} {what} together")),
        }
    }
}

/// Enough copies to keep `wanted_bytes` in flight, as far as the size of the code allows.
fn count_copies(
    cx: &Context,
    body: &[Stmt],
    fast: &[Stmt],
    timing: &Timing,
    wanted_bytes: usize,
) -> usize {
    if has_fixed_order(&cx.kernel) {
        return LEAST_COPIES;
    }
    let (weight, bytes) = (weight(&cx.kernel, fast), timing.loaded_bytes(&cx.kernel));
    let most = match cx.target.shares_memory {
        _ if granum_ir::contains(body, &|stmt| {
            stmt.is_loop() || stmt.is_print() || stmt.is_call()
        }) =>
        {
            1
        }
        // A CPU gains nothing but a longer build. Two copies keep this path in its tests.
        true => 2,
        false => MOST_COPIES.max(wanted_bytes / 8),
    };
    let filling = if bytes > 0 { wanted_bytes.div_ceil(bytes).next_power_of_two() } else { most };
    // Copies of a heavy body take long to build, and repay that only if nothing else waits.
    let waits = granum_ir::contains(fast, &|stmt| {
        (stmt.can_fail() || stmt.is_load()) && !timing.is_early(stmt)
    });
    let affordable =
        if bytes > 0 && !waits { MOST_BATCH_WEIGHT } else { LIGHT_BATCH_WEIGHT } / weight;
    let wanted = filling.min(affordable).max(LEAST_COPIES.min(LIGHT_BATCH_WEIGHT / weight));
    let wanted = wanted.max(if timing.has_arithmetic() { affordable.min(2) } else { 1 });
    1 << wanted.clamp(1, most).ilog2()
}

/// Batches each innermost loop that has loads to start early.
pub(super) fn of_loops(cx: &mut Context, body: &[Stmt]) -> LoopBatches {
    let (mut batches, mentions) = (LoopBatches::default(), Mentions::of(&cx.kernel, body));
    for stmt in granum_ir::statements(body).filter(|_| cx.target.schedule == Schedule::Gpu) {
        let StmtKind::For { exit, counter, ref body, .. } = stmt.kind else { continue };
        if granum_ir::contains(body, &|it| it.is_loop() || it.is_atomic() || it.is_call())
            || !outer_exits(body).is_empty()
        {
            continue;
        }
        let (mut carried, totals) =
            (mentions.escaping(&cx.kernel, body, &[]), cx.kernel.accumulator_locals());
        carried.extend(assigned_locals(body).into_iter().filter(|local| totals.contains(local)));
        let run = Run { counters: &[counter], carried: &carried, relation: Relation::Serial };
        let batched = Batched::of(cx, body, run, ENOUGH_BYTES / 2);
        if batched.has_loads {
            cx.kernel.remark(stmt.span, "batched", batched.describe("trips"));
            batches.insert(exit, batched);
        }
    }
    batches
}
