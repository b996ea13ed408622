//! How a launch divides local memory and the workspace.
//!
//! Local memory starts with what work-items exchange: the flags of votes, and then a table of
//! words. After that come the copies of privatised arrays, or scratch memory of level 0 if it fits.
//! Other scratch memory follows the partial results in the workspace.

use granum_ir::{Launch, TeamShape};
use granum_launch::Dispatch;

use super::tuning::{UPDATES_PER_ELEMENT, WARP};
use crate::parameters::{MOST_PRIVATISED, Param, Params, Pool};
use crate::trips::Repeats;

pub(super) const FLAG_WORDS: usize = 2;
/// The words that each work-item, or each warp, passes at a time.
pub(super) const USUAL_WORDS: usize = 2;
/// Room in each pool that is asked for, to align its arrays.
const SLACK: u64 = 64;
/// Fewer teams run at once rather than take more workspace than this.
const MOST_SCRATCH_BYTES: u64 = 1 << 30;

/// Whether every warp of a group is whole, or the only one is a power of two.
pub(super) fn fills_warps(size: usize) -> bool {
    size.is_multiple_of(WARP) || size.is_power_of_two()
}

/// What a work-group of this size exchanges, unless it scans with a location.
pub(super) fn usual_exchange_bytes(size: usize, has_ptx: bool) -> usize {
    let rows = if has_ptx && fills_warps(size) { WARP } else { size };
    8 * (FLAG_WORDS + USUAL_WORDS * rows)
}

/// The words of workspace for a single-pass scan: its result, and then a tree of totals with this
/// base, in two halves each.
pub(super) fn look_back_words(groups: u64, base: u64, parts: usize) -> usize {
    let levels = std::iter::successors(Some(groups), |&count| (count > 1).then_some(count / base));
    parts * (1 + 2 * levels.sum::<u64>() as usize)
}

/// The arrays of which a work-group may have a copy.
#[derive(Clone, Debug, Default)]
pub(super) struct Copies {
    pub arrays: Vec<Updated>,
    pub most_bytes: u64,
}

/// An array that may have copies.
#[derive(Clone, Debug)]
pub(super) struct Updated {
    /// In `Launch::arrays`.
    pub position: usize,
    pub element_bytes: u64,
    pub updates: Repeats,
}

impl Updated {
    /// The bytes of a copy, if that fits in `room` and is updated often enough to pay.
    fn copy_bytes(&self, launch: &Launch, per_group: u64, room: u64) -> Option<u64> {
        let length = launch.arrays[self.position].size();
        let bytes = length.saturating_mul(self.element_bytes);
        let updates = per_group.saturating_mul(self.updates.estimate(launch));
        (bytes <= room && length * UPDATES_PER_ELEMENT <= updates).then_some(bytes)
    }
}

impl Copies {
    /// Gives the bytes of local memory that the copies take, if each work-group runs so many
    /// iterations.
    pub fn lay_out(&self, launch: &Launch, per_group: u64, params: &mut Params) -> usize {
        let mut used = 0;
        for (which, array) in self.arrays.iter().enumerate() {
            let bytes = array.copy_bytes(launch, per_group, self.most_bytes - used).unwrap_or(0);
            params.set(Param::CopyLength(which), bytes / array.element_bytes);
            params.set(Param::CopyStart(which), used / 8);
            used += bytes.next_multiple_of(8);
        }
        used as usize
    }

    /// Whether [`Self::lay_out`] would give any array a copy.
    pub fn suit(&self, launch: &Launch, per_group: u64) -> bool {
        self.arrays.iter().any(|it| it.copy_bytes(launch, per_group, self.most_bytes).is_some())
    }

    /// Whether [`Self::lay_out`] gave any array a copy.
    pub fn are_used(params: &Params) -> bool {
        (0..MOST_PRIVATISED).any(|which| params.get(Param::CopyLength(which)) > Some(0))
    }
}

/// The scratch memory of a kernel that has some. Each level has a pool for the team, and one for
/// each of its threads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scratch {
    pub threads: u64,
    /// Whether level 0 is in local memory.
    pub is_local: bool,
}

/// The bytes of a level's pool for the team and for each thread.
fn pool_bytes(shape: &TeamShape, level: usize) -> [u64; 2] {
    // No device has this much, and the cap keeps sums from overflowing.
    let padded =
        |bytes: u64| if bytes == 0 { 0 } else { bytes.min(1 << 46).next_multiple_of(8) + SLACK };
    [shape.team_scratch[level], shape.thread_scratch[level]].map(padded)
}

pub(super) fn level_bytes(shape: &TeamShape, level: usize, threads: u64) -> u64 {
    let [team, thread] = pool_bytes(shape, level);
    team.saturating_add(thread.saturating_mul(threads))
}

impl Scratch {
    /// Gives how many work-groups run, of the `wanted` and the `wave` that fills the device.
    pub fn lay_out(
        &self,
        launch: &Launch,
        (wanted, wave): (u64, u64),
        parts: usize,
        dispatch: &mut Dispatch,
        params: &mut Params,
    ) -> u64 {
        let Some(shape) = launch.space.team else { return wanted };
        let bytes = [0, 1].map(|level| level_bytes(&shape, level, self.threads));
        let (local, spilled) = if self.is_local { (bytes[0], 0) } else { (0, bytes[0]) };
        let global = spilled.saturating_add(bytes[1]);
        let groups = match global {
            0 => wanted,
            _ => wanted.min(wave).min(MOST_SCRATCH_BYTES / global).max(1),
        };
        let results = groups * parts as u64 * 8;
        let first = if self.is_local { dispatch.local_bytes as u64 } else { results };
        for (level, start) in [first, results.saturating_add(spilled)].into_iter().enumerate() {
            let [team, thread] = pool_bytes(&shape, level);
            let pools = [(false, start, team), (true, start.saturating_add(team), thread)];
            for (per_thread, start, bytes) in pools {
                params.set(Param::PoolStart(Pool { level, per_thread }), start);
                params.set(Param::PoolBytes(Pool { level, per_thread }), bytes);
            }
        }
        params.set(Param::ScratchWords, global / 8);
        dispatch.local_bytes += local as usize;
        dispatch.workspace_words = (results / 8).saturating_add(groups * (global / 8)) as usize;
        groups
    }
}
