//! Decides which forms a kernel takes, and runs the loop passes for each.

mod batches;
mod register_tiles;
mod shared;
mod staged;
mod teams;
mod tiles;
mod words;

use granum_ir::{Block, Kernel, Stmt};
use granum_launch::Schedule;
use granum_passes::{edit, loops, simplify};

pub(super) use batches::{Batched, LoopBatches};
pub(super) use register_tiles::{LocalTile, RegisterTiles};
pub(super) use shared::{PatternBatch, Shared, Sharing};
pub(crate) use teams::TeamRequest;
pub(super) use tiles::{Scan, Tiles};
pub(super) use words::{Window, WordRun, Words};

use self::batches::weight;
use super::axes::Grid;
use super::geometry::Shape;
use super::tuning::{LIGHT_WHILE_WEIGHT, TRIPS_PER_TEST};
use crate::context::{Context, Unfit};

pub(crate) struct Choice {
    pub(super) usual: Form,
    /// For the launches that it suits.
    pub(super) other: Option<Form>,
    /// For large launches with short inner loops or long rows. Each is built apart, and only if a
    /// launch suits it.
    pub(super) refinements: Vec<Form>,
}

impl Choice {
    /// The choice of one of its refinements alone.
    pub fn into_refinement(mut self, which: usize) -> Self {
        let usual = self.refinements.swap_remove(which);
        Self { usual, other: None, refinements: Vec::new() }
    }
}

pub(super) enum Form {
    Tiles(Tiles),
    RegisterTiles(RegisterTiles),
    Words(Words),
    Shared(Shared),
    Scan(Scan),
}

impl Form {
    /// How to lay out its launches, and the size of its work-groups.
    pub fn shape(&self) -> (Shape, usize) {
        let fixed = |form, grid: &Grid, least_rows| {
            (Shape::FixedTiles { form, grid: grid.clone(), least_rows }, grid.group_size())
        };
        match self {
            Self::Tiles(Tiles { shape, group_size, .. })
            | Self::Shared(Shared { shape, group_size, .. })
            | Self::Scan(Scan { shape, group_size, .. }) => (shape.clone(), *group_size),
            Self::RegisterTiles(it) if it.local_tiles.is_empty() => {
                fixed("register tiles", &it.grid, 1)
            }
            Self::RegisterTiles(it) => fixed("local tiles", &it.grid, 1),
            // Moving back needs a whole run. A range that suits a tile has that many columns.
            Self::Words(it) => fixed("words", &it.grid, it.runs.len() as u64),
        }
    }
}

pub(crate) fn choose(
    cx: &mut Context,
    mut body: Block,
    team: Option<TeamRequest>,
) -> Result<Choice, Unfit> {
    simplify::expose_constants(&mut cx.kernel, &mut body);
    if cx.kernel.options.fastmath {
        // With relaxed math, Intel's driver may get only four digits of a float64 `rsqrt` right.
        simplify::use_inverse_roots(&mut cx.kernel, &mut body, cx.target.has_ptx);
    }
    if cx.target.has_ptx {
        simplify::isolate_divisions(&mut cx.kernel, &mut body);
    }
    let sharing = team.map(|request| teams::arrange(cx, &mut body, request)).transpose()?.flatten();
    if cx.target.schedule == Schedule::Gpu {
        loops::version_counted(&mut cx.kernel, &mut body, TRIPS_PER_TEST, &is_light_trip);
    }
    edit::validate_after("prepare for a GPU", &cx.kernel, &body, &[]);

    let usual = match (team, sharing) {
        (Some(request), Some(sharing)) => {
            Form::Shared(Shared::of(cx, body, sharing, request.scratch_is_local))
        }
        (Some(_), None) => Form::Tiles(Tiles::of(cx, body)),
        (None, _) if cx.kernel.final_pass.is_some() => Form::Scan(Scan::of(cx, body)),
        // The other forms would have work-items share an iteration's work arrays.
        (None, _) if cx.kernel.has_work_arrays() => Form::Tiles(Tiles::of(cx, body)),
        (None, _) => return Ok(plain_kernel(cx, body)),
    };
    Ok(Choice { usual, other: None, refinements: Vec::new() })
}

/// Whether testing a 64-bit count takes a share of a trip that is worth saving.
fn is_light_trip(kernel: &Kernel, trip: &[Stmt]) -> bool {
    let is_slow = |stmt: &Stmt| {
        stmt.is_loop()
            || stmt.is_atomic()
            || stmt.is_collective()
            || stmt.is_print()
            || stmt.written().is_some_and(|it| !kernel.is_input(it.array))
    };
    weight(kernel, trip) <= LIGHT_WHILE_WEIGHT && !granum_ir::contains(trip, &is_slow)
}

fn plain_kernel(cx: &mut Context, body: Block) -> Choice {
    let first_loop = granum_ir::statements(&body).find(|it| it.is_loop()).map(|it| it.span);
    let shared = first_loop.and_then(|_| shared::parallelise(cx, &body));
    let has_rows = matches!(shared, Some((_, Sharing::Rows)));
    let has_one_axis = cx.kernel.indices.len() == 1;
    let other = match (&shared, first_loop) {
        // On a CPU a second form would only make the build longer.
        _ if cx.target.shares_memory || has_rows && has_one_axis => None,
        (Some((columns, _)), Some(span)) if has_one_axis => {
            let jammed = Shared::jammed(cx, &body, span);
            let jammed = cx.attempt(span, "jammed", jammed);
            let plain = || Shared::of(cx, columns.clone(), Sharing::Columns, false);
            Some(Form::Shared(jammed.unwrap_or_else(plain)))
        }
        (_, Some(span)) => {
            let tiles = RegisterTiles::of(cx, &body, has_rows, span);
            cx.attempt(span, "jammed", tiles).map(Form::RegisterTiles)
        }
        (_, None) => Words::of(cx, &body).map(Form::Words),
    };
    let how = match (has_rows, &other) {
        (true, _) => Ok("work-items take neighbouring trips, which read along rows"),
        (_, Some(Form::Shared(_))) => {
            Ok("work-items take some trips each, if that helps to fill the device")
        }
        _ => Err("over all its loops, the kernel reads memory as well without that"),
    };
    if let Some(span) = first_loop.filter(|_| shared.is_some()) {
        cx.kernel.remark(span, "shared", how.map(str::to_owned).map_err(str::to_owned));
    }
    let mut refinements = staged::forms(cx, &body);
    if has_rows && !cx.target.shares_memory {
        let remarks = cx.kernel.remarks.len();
        refinements.push(Form::Tiles(Tiles::of(cx, body.clone())));
        cx.kernel.remarks.truncate(remarks);
    }
    let usual = match shared {
        Some((rows, Sharing::Rows)) => Form::Shared(Shared::of(cx, rows, Sharing::Rows, false)),
        _ => Form::Tiles(Tiles::of(cx, body)),
    };
    Choice { usual, other, refinements }
}
