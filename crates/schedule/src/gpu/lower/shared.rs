//! The kernel function around iterations that several work-items share.

use granum_ir::Scalar;
use granum_ir::low::{Expr, Query, Unroll, Value};
use granum_launch::Parameter;

use super::collectives::{Scope, WorkGroup};
use super::position::{place_param, place_type, set_indices};
use super::predication::Predicated;
use super::total;
use crate::gpu::choose::{Shared, Sharing};
use crate::gpu::geometry::Shape;
use crate::gpu::memory::Scratch;
use crate::gpu::tuning::WARP;
use crate::lower::{Builder, Name, Totals};
use crate::parameters::{Param, Pool, Word};

pub(super) fn lower(b: &mut Builder, form: &Shared) -> usize {
    b.shares_arrays = true;
    let role = if form.sharing == Sharing::Staged { "staged" } else { "shared" };
    WorkGroup::function(b, role, form.group_size, |b, group| {
        if let Some([gap, end]) = form.jammed {
            let (size, stop) =
                (b.param(Param::Size), b.word(Word::Begin(0)) + b.word(Word::Count(0)));
            b.set(gap, size);
            b.set(end, stop);
        }
        let (scope, totals, ty) = (divide(b, group, form), Totals::of_kernel(b), place_type(b));
        let (size, id, bits) = (place_param(b, Param::Size), group.id, group.sub_group().bits);
        let (size, [own, groups]) =
            (b.declare("size", size), [Query::GroupId, Query::GroupCount].map(|it| it.to(ty)));
        // A work-group has a run of neighbouring iterations if it holds several at once.
        let (turns, within_turn) = match form.sharing {
            Sharing::Rows | Sharing::Columns | Sharing::Staged => {
                let run = place_param(b, Param::Run);
                let start = b.declare("start", own * &run);
                let (end, per_turn) =
                    (b.declare("end", (start + run).min(size)), Expr::uint(group.size) >> bits);
                ((start.expr(), end, per_turn.to(ty)), (id >> bits).to(ty))
            }
            Sharing::Group(_) | Sharing::Threads { .. } => ((own, size, groups), Expr::of(ty, 0)),
        };
        let mut predicated = Predicated::begin(b, group, form, scope);
        b.count("turn", turns, Unroll::Freely, |b, turn| {
            let number = b.declare("iteration", turn + within_turn);
            set_indices(b, &(0..b.kernel.indices.len()).rev().collect::<Vec<_>>(), number);
            form.scratch.into_iter().for_each(|scratch| start_pools(b, scratch));
            predicated.iteration(b, number, number.lt(size));
        });
        total::conclude(b, group, &totals);
    })
}

/// Divides the group into sub-groups, and gives who runs the body as one.
fn divide(b: &mut Builder, group: &mut WorkGroup, form: &Shared) -> Scope {
    let sharing = form.sharing;
    if sharing == Sharing::Staged {
        group.divide(b, Expr::uint(0), false);
        return Scope::WorkItem;
    }
    let Sharing::Threads { threads, lanes } = sharing else {
        let bits = b.param(Param::LaneBits);
        if sharing == Sharing::Columns {
            group.interleave(b, bits);
        }
        let is_wide =
            matches!(form.shape, Shape::Rows { most_lanes, .. } if most_lanes > WARP as u64);
        group.divide(b, bits, sharing == Sharing::Rows && is_wide);
        return if let Sharing::Group(_) = sharing { Scope::WorkGroup } else { Scope::SubGroup };
    };
    group.divide(b, Expr::uint(lanes.ilog2()), false);
    let rank = b.declare("team_rank", group.id >> group.sub_group().bits);
    let size = b.declare_as("team_size", Scalar::U32, threads);
    b.bind(Name::TeamRank, rank);
    b.bind(Name::TeamSize, size);
    if lanes == 1 { Scope::WorkItem } else { Scope::SubGroup }
}

fn start_pools(b: &mut Builder, scratch: Scratch) {
    for pool in Pool::all(&b.kernel) {
        let [mut start, bytes] =
            [Param::PoolStart(pool), Param::PoolBytes(pool)].map(|it| b.param(it).expr());
        if pool.per_thread && scratch.threads > 1 {
            start = start + b.get(Name::TeamRank).to(Scalar::I64) * &bytes;
        }
        let memory = match pool.level == 0 && scratch.is_local {
            true => b.buffer(Parameter::Local).expr(),
            false => b
                .buffer(Parameter::Workspace)
                .at(Expr::query(Query::GroupId) * b.param(Param::ScratchWords).to(Scalar::U64)),
        };
        b.start_pools(&[pool], memory.pointing_to(Scalar::U8).at(start), bytes);
    }
}
