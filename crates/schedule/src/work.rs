//! Makes room in a launch's workspace for its work arrays.
//!
//! Where a size comes from data, the launch cannot know what it will need, and gets a fixed budget.

use granum_launch::{Dispatch, Schedule, Target};
use granum_passes::program::{WorkBound, WorkBytes};

use crate::cpu::MOST_WORK_BYTES_PER_LANE;
use crate::parameters::{Param, Params};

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
        (self.budget / bytes.most.max(1)).clamp(fewest, busy).min(self.budget / bytes.least.max(1))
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
        let (start, units) = (
            (dispatch.workspace_words + 1).next_multiple_of(8),
            (room / WorkBound::ALIGNMENT).min(1 << 31),
        );
        params.set(Param::WorkStart, 8 * start as u64);
        params.set(Param::WorkUnits, units);
        dispatch.work_words = (units * WorkBound::ALIGNMENT / 8) as usize;
        dispatch.workspace_words = start + dispatch.work_words;
    }
}
