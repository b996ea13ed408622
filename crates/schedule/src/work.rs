//! Makes room in a launch's workspace for its work arrays.
//!
//! Where a size comes from data, the launch cannot know what it will need, and gets a fixed budget.

use granum_launch::{Dispatch, Schedule, Step, Target};
use granum_passes::program::{WorkBound, WorkBytes};

use crate::cpu::MOST_WORK_BYTES_PER_LANE;
use crate::parameters::{Param, Params};

/// The work-items of a GPU whose work arrays may be interleaved.
pub(crate) const INTERLEAVED: usize = 32;
/// In the host's memory, pages that are never used cost nothing.
const CPU_BUDGET: u64 = 1 << 30;
const BUDGET_PER_COMPUTE_UNIT: u64 = 16 << 20;
const LEAST_BUDGET: u64 = 64 << 20;
/// The threads of a compute unit: as many as keep it busy, and the fewest if sizes are not known.
const THREADS_PER_COMPUTE_UNIT: [u64; 2] = [512, 16];

#[derive(Debug)]
pub(crate) struct Work {
    bound: WorkBound,
    budget: u64,
    compute_units: u64,
}

impl Work {
    pub fn new(bound: WorkBound, target: &Target) -> Self {
        let compute_units = target.compute_units as u64;
        let budget = match target.schedule {
            Schedule::Cpu if target.shares_memory => CPU_BUDGET,
            _ => (compute_units * BUDGET_PER_COMPUTE_UNIT).max(LEAST_BUDGET),
        };
        Self { bound, budget, compute_units }
    }

    pub fn bytes(&self, launch: &granum_ir::Launch) -> WorkBytes {
        self.bound.bytes(launch)
    }

    /// How many work-items of a GPU may run.
    pub fn most_threads(&self, bytes: WorkBytes) -> u64 {
        let [busy, fewest] = THREADS_PER_COMPUTE_UNIT.map(|threads| threads * self.compute_units);
        (self.budget / bytes.most.saturating_add(WorkBound::ALIGNMENT))
            .clamp(fewest, busy)
            .min(self.budget / bytes.least.max(1))
    }

    /// Gives each work-item of a GPU a part to itself, interleaved with those of its neighbours.
    /// That needs a bound on the sizes, so it may fail.
    pub fn interleave(
        &self,
        bytes: WorkBytes,
        dispatch: &mut Dispatch,
        params: &mut Params,
    ) -> bool {
        let padded =
            |it: &Step| it.global[0] / it.local[0] * it.local[0].next_multiple_of(INTERLEAVED);
        let threads = dispatch.steps.iter().map(padded).max().unwrap_or(0) as u64;
        let units = bytes.most.div_ceil(WorkBound::ALIGNMENT);
        let room = units.saturating_mul(WorkBound::ALIGNMENT).saturating_mul(threads);
        // A short range would leave most of that room unused.
        let fits = room <= self.budget && params.get(Param::Size) >= Some(threads / 2);
        if fits {
            params.set(Param::WorkHasLanes, 1);
            params.set(Param::WorkUnits, units);
            append(room, INTERLEAVED, dispatch, params);
        }
        fits
    }

    pub fn lay_out(
        &self,
        mut bytes: WorkBytes,
        (iterations, lanes): (u64, u64),
        dispatch: &mut Dispatch,
        params: &mut Params,
    ) {
        // A pool's workers start afresh after a pause.
        let threads =
            dispatch.steps.iter().map(|step| step.global[0] as u64 * (1 + u64::from(step.is_pool)));
        let threads = threads.max().unwrap_or(1).min(iterations);
        // A worker may have blocks for its lanes beside those for scalar code, and each has padding.
        let with_lanes = bytes.most.saturating_mul(1 + 2 * lanes);
        let has_lanes = lanes > 1
            && bytes.most <= MOST_WORK_BYTES_PER_LANE
            && with_lanes.saturating_mul(threads) <= self.budget;
        if has_lanes {
            bytes.most = with_lanes;
        }
        params.set(Param::WorkHasLanes, has_lanes.into());
        let certain = bytes.least.saturating_mul(threads).saturating_mul(2);
        let room = bytes.most.saturating_mul(threads).min(self.budget.max(certain));
        let units = (room / WorkBound::ALIGNMENT).min(1 << 31);
        params.set(Param::WorkUnits, units);
        append(units * WorkBound::ALIGNMENT, 1, dispatch, params);
    }
}

/// Adds the work arrays to the workspace, at a multiple of this many aligned units.
fn append(bytes: u64, units: usize, dispatch: &mut Dispatch, params: &mut Params) {
    let alignment = units * WorkBound::ALIGNMENT as usize / 8;
    let start = (dispatch.workspace_words + 1).next_multiple_of(alignment);
    params.set(Param::WorkStart, 8 * start as u64);
    dispatch.work_words = (bytes / 8) as usize;
    dispatch.workspace_words = start + dispatch.work_words;
}
