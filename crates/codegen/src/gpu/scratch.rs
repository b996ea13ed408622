//! Scratch arrays. Level 0 lies in local memory if it fits, and the rest in the workspace.
//!
//! Each level has a pool for the team and one for each thread, and an array takes the next bytes
//! of its pool.

use granum_ir::{ArrayId, ExprId, Launch, Storage, TeamShape};

use super::shared::Sharing;
use crate::Dispatch;
use crate::c::{CType, Printer, emit};
use crate::parameters::{Param, Params, Pool};

/// Room in each pool that is asked for, to align its arrays.
const SLACK: u64 = 64;
/// Fewer teams run at once rather than take more workspace than this.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub(super) struct Scratch {
    arrays: Vec<ArrayId>,
    threads: u64,
    is_local: bool,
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
    /// Declares the arrays.
    pub fn begin(p: &mut Printer, sharing: Sharing) -> Self {
        let is_local = p.variant.gpu.team.is_some_and(|request| request.scratch_is_local);
        p.scratch_spaces[0] = if is_local { "__local" } else { "__global" };
        let arrays: Vec<_> = p.kernel.arrays.ids().filter(|&id| pool(p, id).is_some()).collect();
        for &array in &arrays {
            let (name, space) = (p.array_name(array), p.address_space(array));
            emit!(p, "{space} {} *{name} = 0;", CType::stored(p.kernel.arrays[array].element));
            for axis in 0..p.kernel.arrays[array].rank {
                emit!(p, "long {} = 0;", p.extent(array, axis));
            }
        }
        let threads = if let Sharing::Threads { threads, .. } = sharing { threads } else { 1 };
        Self { arrays, threads: threads as u64, is_local }
    }

    pub fn is_empty(&self) -> bool {
        self.arrays.is_empty()
    }

    /// Declares the pools, with nothing taken.
    pub fn begin_team(&self, p: &mut Printer) {
        let mut pools: Vec<_> = self.arrays.iter().filter_map(|&array| pool(p, array)).collect();
        pools.sort_unstable();
        pools.dedup();
        for pool @ Pool { level, per_thread } in pools {
            let [start, bytes] =
                [Param::PoolStart(pool), Param::PoolBytes(pool)].map(|it| p.param(it));
            let (space, name) = (p.scratch_spaces[level], pool_name(pool));
            let memory = match level == 0 && self.is_local {
                true => "local_memory".to_owned(),
                false => {
                    format!("(workspace + get_group_id(0) * {})", p.param(Param::ScratchWords))
                }
            };
            let own = if per_thread && self.threads > 1 {
                format!(" + team_rank * {bytes}")
            } else {
                String::new()
            };
            emit!(p, "{space} uchar *{name} = ({space} uchar *){memory} + {start}{own};");
            emit!(p, "ulong {name}_left = {bytes};");
        }
    }

    /// Gives how many work-groups run, of the `wanted` and the `wave` that fills the device.
    pub fn lay_out(
        &self,
        launch: &Launch,
        (wanted, wave): (u64, u64),
        parts: usize,
        dispatch: &mut Dispatch,
        params: &mut Params,
    ) -> u64 {
        let Some(shape) = launch.space.team.filter(|_| !self.is_empty()) else { return wanted };
        let bytes = [0, 1].map(|level| level_bytes(&shape, level, self.threads));
        let (local, spilled) = if self.is_local { (bytes[0], 0) } else { (0, bytes[0]) };
        let global = spilled.saturating_add(bytes[1]);
        let groups = match global {
            0 => wanted,
            _ => wanted.min(wave).min(MOST_BYTES / global).max(1),
        };
        let results = groups * parts as u64 * 8;
        let first = if self.is_local { dispatch.local_bytes as u64 } else { results };
        for (level, start) in [first, results.saturating_add(spilled)].into_iter().enumerate() {
            let [team, thread] = pool_bytes(&shape, level);
            for (per_thread, start, bytes) in
                [(false, start, team), (true, start.saturating_add(team), thread)]
            {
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

/// Prints a `Scratch` statement.
pub(super) fn take(p: &mut Printer, array: ArrayId, extents: &[ExprId]) {
    let Some(pool) = pool(p, array) else { return };
    let (pool, element) = (pool_name(pool), p.kernel.arrays[array].element);
    emit!(p, "{{\nulong bytes = {};", element.bytes());
    for (axis, &extent) in extents.iter().enumerate() {
        let name = p.extent(array, axis);
        emit!(p, "{name} = {};", p.bare(extent));
        emit!(p, "bytes = mul_hi(bytes, (ulong){name}) ? ULONG_MAX : bytes * {name};");
    }
    emit!(p, "if (RARE(bytes > {pool}_left)) {{");
    p.set_failure(p.scratch_failure(), &["bytes".to_owned()]);
    emit!(p, "goto {};\n}}", p.failure_exit);
    let space = p.address_space(array);
    emit!(p, "{} = ({space} {} *){pool};", p.array_name(array), CType::stored(element));
    emit!(p, "bytes = (bytes + 7) / 8 * 8;\n{pool} += bytes;\n{pool}_left -= bytes;\n}}");
}

fn pool(p: &Printer, array: ArrayId) -> Option<Pool> {
    match p.kernel.arrays[array].storage {
        Storage::Scratch { level, per_thread } => Some(Pool { level: level.min(1), per_thread }),
        _ => None,
    }
}

fn pool_name(Pool { level, per_thread }: Pool) -> String {
    format!("{}_pool{level}", if per_thread { "thread" } else { "team" })
}
