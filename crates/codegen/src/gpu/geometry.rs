//! How many work-groups a launch gets, and the numbers that tell each what to do.

use granum_ir::Launch;

use super::bins::Bins;
use super::crew::Group;
use super::position::{Axes, Divisor};
use super::scratch::Scratch;
use super::trips::Trips;
use super::{WARP, accumulator_locals};
use crate::c::Printer;
use crate::program::NamedWords;
use crate::{Dispatch, Step, Unfit};

/// Beyond this, work-groups take several turns each.
const MOST_GROUPS: u64 = 1 << 22;
/// The work-items that a compute unit of a large GPU keeps in flight.
const RESIDENT_ITEMS: u64 = 2048;
/// The trips of an inner loop that make one more lane worth its share of the join.
const TRIPS_PER_LANE: u64 = 4;

#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    shape: Shape,
    group_size: u64,
    /// The work-groups that fill the device once.
    wave: u64,
    /// The words of one partial result.
    parts: usize,
    /// The local memory that [`Group`] needs, which comes first.
    exchange_bytes: usize,
    local_limit: usize,
    is_narrow: bool,
    is_serial: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Tiles {
        axes: Axes,
        copies: u64,
        is_uneven: bool,
        bins: Bins,
    },
    Scan {
        axes: Axes,
        copies: u64,
    },
    /// Each iteration has as many lanes as suit its inner loops.
    Rows {
        axes: Axes,
        trips: Vec<Trips>,
    },
    /// Each iteration has a work-group. `trips` are of the loops that lanes share.
    Teams {
        trips: Vec<Trips>,
        scratch: Scratch,
    },
}

impl Geometry {
    /// Call this once the kernel is printed.
    pub(super) fn new(p: &mut Printer, group: &Group, shape: Shape) -> Self {
        let per_unit = (RESIDENT_ITEMS / group.size as u64).clamp(1, 32);
        Self {
            shape,
            group_size: group.size as u64,
            wave: p.target.compute_units as u64 * per_unit,
            parts: accumulator_locals(&p.kernel.accumulators).len(),
            exchange_bytes: 8 * group.local_words(),
            local_limit: p.target.local_bytes,
            is_narrow: p.variant.is_narrow,
            is_serial: p.variant.is_serial,
        }
    }

    /// Fills in all of `dispatch` but its words.
    pub fn lay_out(&self, launch: &Launch, dispatch: &mut Dispatch) -> Result<NamedWords, Unfit> {
        let size = launch.space.size();
        let mut named = NamedWords::new();
        named.extend([("size", size), ("local_start", self.exchange_bytes as u64 / 8)]);
        dispatch.local_bytes = self.exchange_bytes;
        let groups = match &self.shape {
            Shape::Tiles { axes, copies, is_uneven, bins } => {
                let tiles = self.tile(launch, axes, *copies, &mut named);
                let groups = tiles.min(self.most_groups(*is_uneven));
                let few = groups.min(self.wave);
                let bytes = bins.lay_out(launch, size / few.max(1), &mut named);
                dispatch.local_bytes += bytes;
                if bytes > 0 { few } else { groups }
            }
            Shape::Scan { axes, copies } => {
                axes.lay_out(launch, self.is_narrow, &mut named);
                let lanes = self.group_size.min(WARP as u64);
                let groups = size.div_ceil(self.group_size * copies).clamp(1, self.wave);
                let stretches = groups * self.group_size / lanes;
                named.push(("stretch", size.div_ceil(stretches).next_multiple_of(lanes * copies)));
                dispatch.workspace_words = (groups + stretches) as usize * self.parts;
                groups
            }
            Shape::Rows { axes, trips } => {
                axes.lay_out(launch, self.is_narrow, &mut named);
                let lanes = self.row_lanes(launch, trips);
                named.push(("lane_bits", lanes.ilog2().into()));
                size.div_ceil(self.group_size / lanes).min(self.most_groups(true))
            }
            Shape::Teams { trips, scratch } => {
                let asked = launch.space.team.and_then(|team| team.lanes).map(u64::from);
                let lanes = asked.unwrap_or_else(|| Trips::most(trips, launch) / TRIPS_PER_LANE);
                let lanes = lanes.clamp(1, self.group_size.min(WARP as u64));
                named.push(("lane_bits", lanes.ilog2().into()));
                let groups = size.min(self.most_groups(true));
                scratch.lay_out(launch, (groups, self.wave), self.parts, dispatch, &mut named)
            }
        };
        if dispatch.local_bytes > self.local_limit {
            let message = format!(
                "a team of {} threads and lanes needs {} bytes of local memory here, and the \
                 device has {}",
                self.group_size, dispatch.local_bytes, self.local_limit
            );
            return Err(Unfit { message, span: None });
        }
        // Drivers refuse an empty local argument.
        dispatch.local_bytes = dispatch.local_bytes.max(8);
        dispatch.result_words = groups as usize * self.parts;
        dispatch.workspace_words = dispatch.workspace_words.max(dispatch.result_words);
        let entries = if matches!(self.shape, Shape::Scan { .. }) { 2 } else { 1 };
        dispatch.steps.extend((0..entries).map(|entry| Step {
            entry,
            global: [(groups.max(1) * self.group_size) as usize, 1, 1],
            local: [self.group_size as usize, 1, 1],
            is_pool: false,
        }));
        Ok(named)
    }

    /// The host joins a partial result per work-group, so a reduction has few of them.
    fn most_groups(&self, is_uneven: bool) -> u64 {
        match self.parts {
            _ if self.is_serial => 1,
            0 => MOST_GROUPS,
            _ if is_uneven => 4 * self.wave,
            _ => self.wave,
        }
    }

    /// Chooses the shape of a tile, and gives the number of tiles.
    fn tile(&self, launch: &Launch, axes: &Axes, copies: u64, named: &mut NamedWords) -> u64 {
        let (area, columns) = (self.group_size * copies, launch.space.extent(axes.inner()).max(1));
        let rows = launch.space.size() / columns;
        let count =
            |width: u64| columns.div_ceil(width).saturating_mul(rows.div_ceil(area / width));
        // The ideal width gives way to one that leaves a fifth fewer places idle.
        let mut width = if axes.is_crossed { 8 } else { 2 * WARP as u64 }.min(area);
        let widths = (0..=area.ilog2()).map(|bits| 1 << bits);
        let least = widths.clone().map(count).min().unwrap_or(0);
        width = (widths.filter(|&other| count(other) <= least + least / 4))
            .min_by_key(|other: &u64| other.ilog2().abs_diff(width.ilog2()))
            .filter(|_| launch.space.bounds.len() > 1)
            .unwrap_or(area);
        axes.lay_out(launch, self.is_narrow, named);
        Divisor::TILES.lay_out(columns.div_ceil(width), self.is_narrow, named);
        named.extend([
            ("tiles", count(width)),
            ("rows", rows),
            ("width_bits", width.ilog2().into()),
        ]);
        count(width)
    }

    /// Up to a warp, or else the whole work-group where the rows are long.
    fn row_lanes(&self, launch: &Launch, trips: &[Trips]) -> u64 {
        let useful = (Trips::most(trips, launch) / TRIPS_PER_LANE).max(1);
        match useful >= self.group_size {
            true => self.group_size,
            false => 1 << useful.min(WARP as u64).ilog2(),
        }
    }
}
