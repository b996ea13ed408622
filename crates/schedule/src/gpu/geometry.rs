//! How many work-groups a launch gets, and the numbers that tell each what to do.

use granum_ir::{Kernel, Launch};
use granum_launch::{Dispatch, Step, Target};

use super::axes::{Axes, Grid};
use super::memory::{Copies, Scratch, look_back_words, usual_exchange_bytes};
use super::staging::Staging;
use super::tuning::{
    CACHED_BYTES, CROSSED_WIDTH, LONG_ROW, MOST_LANES_TO_STAGE, NEIGHBOURS, RESIDENT_ITEMS,
    SECTOR_BYTES, STAGED_WAVES, TRIPS_PER_LANE, USUAL_WIDTH, WARP,
};
use crate::context::Unfit;
use crate::parameters::{Divisor, Param, Params};
use crate::trips::Trips;

/// Beyond this, work-groups take several turns each.
const MOST_GROUPS: u64 = 1 << 22;

#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    shape: Shape,
    group_size: u64,
    compute_units: u64,
    /// The work-groups that fill the device once.
    wave: u64,
    /// The words of one partial result.
    parts: usize,
    /// The local memory that work-items exchange values through, which comes first.
    exchange_bytes: usize,
    local_limit: usize,
    is_narrow: bool,
    has_ptx: bool,
    /// The first kernel function of this shape.
    entry: usize,
    other: Option<Box<Geometry>>,
    /// Of the forms that are variants of their own.
    pub(super) refinements: Vec<Shape>,
    /// The group size and local memory of a last kernel function that joins partial results.
    total: Option<(usize, usize)>,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Tiles {
        axes: Axes,
        copies: u64,
        is_uneven: bool,
        privatised: Copies,
    },
    FixedTiles {
        /// For the log.
        form: &'static str,
        grid: Grid,
        /// The code is wrong for a range with fewer rows.
        least_rows: u64,
    },
    Scan {
        axes: Axes,
        copies: u64,
    },
    SinglePassScan {
        axes: Axes,
        copies: u64,
    },
    /// Each iteration has as many lanes as suit its inner loops.
    Rows {
        axes: Axes,
        trips: Vec<Trips>,
        is_interleaved: bool,
        /// Of the widest array.
        element_bytes: u64,
        /// A power of two.
        most_lanes: u64,
        /// Whether it shares runs of trips, which the data may make very short.
        has_runs: bool,
        /// The iterations that the lanes run side by side.
        jammed: u64,
    },
    /// Each iteration has a work-item, whose rows pass through local memory.
    Staged {
        axes: Axes,
        staging: Staging,
    },
    /// Each iteration has a work-group. `trips` are of the loops that lanes share.
    Teams {
        trips: Vec<Trips>,
        scratch: Option<Scratch>,
    },
}

impl Geometry {
    /// `exchange_words` are what its work-items exchange through local memory.
    pub(super) fn new(
        kernel: &Kernel,
        target: &Target,
        shape: Shape,
        group_size: usize,
        exchange_words: usize,
    ) -> Self {
        let per_unit = (RESIDENT_ITEMS / group_size as u64).clamp(1, 32);
        Self {
            shape,
            group_size: group_size as u64,
            compute_units: target.compute_units as u64,
            wave: target.compute_units as u64 * per_unit,
            parts: kernel.accumulator_locals().len(),
            exchange_bytes: 8 * exchange_words,
            local_limit: target.local_bytes,
            is_narrow: kernel.layout.is_narrow,
            has_ptx: target.has_ptx,
            entry: 0,
            other: None,
            refinements: Vec::new(),
            total: None,
        }
    }

    /// Adds the form of the next kernel function, for the launches that it suits.
    pub(super) fn or_else(self, other: Option<Self>) -> Self {
        Self { other: other.map(|other| Box::new(Self { entry: 1, ..other })), ..self }
    }

    pub(super) fn leaves_partial_results(&self) -> bool {
        self.parts > 0 && (!self.has_ptx || matches!(self.shape, Shape::Scan { .. }))
    }

    /// Adds a last kernel function, which joins the partial results.
    pub(super) fn join_with(&mut self, group_size: usize, exchange_words: usize) {
        self.total = Some((group_size, 8 * exchange_words));
    }

    /// Which refinement beats the forms that are built, if one does.
    pub fn refinement(&self, launch: &Launch) -> Option<usize> {
        // Each compute unit needs a work-group.
        (launch.space.size() >= self.compute_units * WARP as u64).then_some(())?;
        let (chosen, room) = (
            self.chosen(launch),
            self.local_limit.saturating_sub(usual_exchange_bytes(WARP, false)),
        );
        let lanes = chosen.lanes(launch);
        self.refinements.iter().position(|shape| match shape {
            Shape::Staged { staging, .. } => {
                !matches!(
                    chosen.shape,
                    Shape::FixedTiles { .. } | Shape::Rows { has_runs: true, .. }
                ) && lanes <= MOST_LANES_TO_STAGE
                    && staging.suits(launch)
                    && staging.local_bytes(launch) <= room as u64
            }
            // Shared loops would update the array itself.
            Shape::Tiles { privatised, .. }
                if privatised.suit(launch, launch.space.size() / self.wave) =>
            {
                true
            }
            // A work-item that shares with no other would pay for that all the same.
            _ => lanes == 1 && matches!(chosen.shape, Shape::Rows { .. }),
        })
    }

    fn chosen(&self, launch: &Launch) -> &Self {
        self.other.as_deref().filter(|other| other.suits(launch)).unwrap_or(self)
    }

    /// Fills in all of `dispatch` but its words. Work arrays leave room for only `most_threads`.
    pub fn lay_out(
        &self,
        launch: &Launch,
        most_threads: u64,
        dispatch: &mut Dispatch,
        params: &mut Params,
    ) -> Result<(), Unfit> {
        let chosen = self.chosen(launch);
        let groups =
            chosen.lay_out_work(launch, (most_threads / self.group_size).max(1), dispatch, params);
        log::trace!("launching {groups} work-groups as {}", chosen.form(params));
        if dispatch.local_bytes > self.local_limit {
            let message = format!(
                "a team of {} threads and lanes needs {} bytes of local memory here, and the \
                 device has {}",
                self.group_size, dispatch.local_bytes, self.local_limit
            );
            return Err(Unfit { message, span: None });
        }
        dispatch.result_words =
            self.parts * if self.leaves_partial_results() { groups as usize } else { 1 };
        dispatch.workspace_words = dispatch.workspace_words.max(groups as usize * self.parts);
        // The order of a reduction's sums must not depend on the registers that it got.
        let is_one_wave = self.parts == 0 && Copies::are_used(params);
        let step = |entry, groups: u64, size: usize| Step {
            entry,
            global: [groups.max(1) as usize * size, 1, 1],
            local: [size, 1, 1],
            is_pool: false,
            is_one_wave,
        };
        let passes: &[u64] = match self.shape {
            Shape::Scan { .. } => &[groups; 2],
            Shape::SinglePassScan { .. } => &[groups.div_ceil(self.group_size), groups],
            _ => &[groups],
        };
        for (entry, &groups) in (chosen.entry..).zip(passes) {
            dispatch.steps.push(step(entry, groups, chosen.group_size as usize));
        }
        if let Some((size, bytes)) = self.total.filter(|_| groups > self.wave / 8 || self.has_ptx) {
            dispatch.steps.push(step(passes.len() + usize::from(self.other.is_some()), 1, size));
            dispatch.local_bytes = dispatch.local_bytes.max(bytes);
            dispatch.result_words = self.parts;
            params.set(Param::Groups, groups);
            log::trace!("launching 1 work-group as final reduction");
        }
        // Drivers refuse an empty local argument.
        dispatch.local_bytes = dispatch.local_bytes.max(8);
        Ok(())
    }

    /// What a launch with these parameters runs as.
    fn form(&self, params: &Params) -> &'static str {
        match &self.shape {
            Shape::Tiles { .. } if Copies::are_used(params) => "privatised",
            Shape::Tiles { copies, .. } if *copies == 1 || params.get(Param::Copies) == Some(1) => {
                "tiles"
            }
            Shape::Tiles { .. } => "batches",
            Shape::FixedTiles { form, .. } => form,
            Shape::Scan { .. } => "scan",
            Shape::SinglePassScan { .. } => "single-pass scan",
            Shape::Rows { jammed: 2.., .. } => "jammed columns",
            Shape::Rows { is_interleaved: true, .. } => "shared columns",
            Shape::Rows { .. } => "shared rows",
            Shape::Staged { staging: Staging::Rows(_), .. } => "staged rows",
            Shape::Staged { .. } => "staged loops",
            Shape::Teams { .. } => "teams",
        }
    }

    /// Sets the memory that this shape needs, and gives the number of work-groups.
    fn lay_out_work(
        &self,
        launch: &Launch,
        most_groups: u64,
        dispatch: &mut Dispatch,
        params: &mut Params,
    ) -> u64 {
        let size = launch.space.size();
        params.set(Param::LocalStart, self.exchange_bytes as u64 / 8);
        params.set(Param::Zero, 0);
        dispatch.local_bytes = self.exchange_bytes;
        match &self.shape {
            Shape::Tiles { axes, copies, is_uneven, privatised } => {
                let tiles = self.tile(launch, axes, *copies, params);
                let groups = tiles.min(self.most_groups(launch, *is_uneven)).min(most_groups);
                let few = groups.min(self.wave);
                let bytes = privatised.lay_out(launch, size / few.max(1), params);
                dispatch.local_bytes += bytes;
                if bytes > 0 { few } else { groups }
            }
            Shape::FixedTiles { grid, .. } => {
                self.cover(launch, &grid.axes, [grid.width(), 1], params).min(MOST_GROUPS)
            }
            Shape::Scan { axes, copies } => {
                axes.lay_out(launch, self.is_narrow, params);
                let lanes = self.group_size.min(WARP as u64);
                let groups =
                    size.div_ceil(self.group_size * copies).clamp(1, self.wave.min(most_groups));
                let stretches = groups * self.group_size / lanes;
                params
                    .set(Param::Stretch, size.div_ceil(stretches).next_multiple_of(lanes * copies));
                dispatch.workspace_words = (groups + stretches) as usize * self.parts;
                groups
            }
            Shape::SinglePassScan { axes, copies } => {
                axes.lay_out(launch, self.is_narrow, params);
                let groups = size.div_ceil(self.group_size * copies);
                dispatch.workspace_words = look_back_words(groups, self.group_size, self.parts);
                params.set(Param::WorkspaceWords, dispatch.workspace_words as u64);
                groups
            }
            Shape::Rows { axes, jammed, .. } => {
                let size = size.div_ceil(*jammed);
                params.set(Param::Size, size);
                axes.lay_out(launch, self.is_narrow, params);
                self.deal_rows(launch, size, params)
            }
            Shape::Staged { axes, staging } => {
                axes.lay_out(launch, self.is_narrow, params);
                dispatch.local_bytes += staging.local_bytes(launch) as usize;
                let turns = size.div_ceil(self.group_size);
                let run =
                    turns.div_ceil(self.most_groups(launch, true).min(STAGED_WAVES * self.wave));
                params.set(Param::Run, run * self.group_size);
                turns.div_ceil(run)
            }
            Shape::Teams { trips, scratch } => {
                let asked = launch.space.team.and_then(|team| team.lanes).map(u64::from);
                let lanes = asked.unwrap_or_else(|| Trips::most(trips, launch) / TRIPS_PER_LANE);
                let lanes = lanes.clamp(1, self.group_size.min(WARP as u64));
                params.set(Param::LaneBits, lanes.ilog2().into());
                let groups = size.min(self.most_groups(launch, true));
                let Some(scratch) = scratch else { return groups };
                scratch.lay_out(launch, (groups, self.wave), self.parts, dispatch, params)
            }
        }
    }

    /// Gives each work-group a run of neighbouring iterations, and gives the number of groups.
    fn deal_rows(&self, launch: &Launch, size: u64, params: &mut Params) -> u64 {
        let lanes = self.lanes(launch);
        params.set(Param::LaneBits, lanes.ilog2().into());
        let (per_turn, turns) = (self.group_size / lanes, size.div_ceil(self.group_size / lanes));
        let neighbourly = if lanes < WARP as u64 { NEIGHBOURS / per_turn } else { 1 };
        let run = neighbourly.min(turns / (3 * self.wave)).max(1);
        let run = turns.div_ceil(self.most_groups(launch, true)).max(run);
        params.set(Param::Run, run * per_turn);
        turns.div_ceil(run)
    }

    /// Each work-group leaves a partial result, so a reduction has few of them.
    fn most_groups(&self, launch: &Launch, is_uneven: bool) -> u64 {
        match self.parts {
            _ if launch.space.serial => 1,
            0 => MOST_GROUPS,
            _ if is_uneven => 4 * self.wave,
            _ => self.wave,
        }
    }

    /// Chooses the shape of a tile, and gives the number of tiles.
    fn tile(&self, launch: &Launch, axes: &Axes, copies: u64, params: &mut Params) -> u64 {
        let area = self.group_size;
        let ideal = match axes.order.len() {
            1 => {
                let fills_device = launch.space.size() / (area * copies) >= self.wave / 8;
                let copies = if fills_device { copies } else { 1 };
                params.set(Param::Copies, copies);
                return self.cover(launch, axes, [area * copies, 1], params);
            }
            _ if axes.is_crossed => CROSSED_WIDTH,
            2 => USUAL_WIDTH,
            _ => WARP as u64,
        };
        // The ideal width gives way to one that needs a fifth fewer tiles.
        let count = |bits: u32| tile_count(launch, axes, [1 << bits, area >> bits]);
        let least = (0..=area.ilog2()).map(count).min().unwrap_or(0);
        let thrifty = (0..=area.ilog2()).filter(|&bits| count(bits) <= least + least / 4);
        let bits = thrifty.min_by_key(|bits| bits.abs_diff(ideal.ilog2())).unwrap_or(0);
        params.set(Param::WidthBits, bits.into());
        self.cover(launch, axes, [1 << bits, area >> bits], params)
    }

    /// Lays out tiles of this width and height, and gives their number.
    fn cover(&self, launch: &Launch, axes: &Axes, tile: [u64; 2], params: &mut Params) -> u64 {
        let ([columns, rows], tiles) = (table(launch, axes), tile_count(launch, axes, tile));
        if axes.order.len() > 1 {
            axes.lay_out(launch, self.is_narrow, params);
            Divisor::TilesAcross.lay_out(columns.div_ceil(tile[0]), self.is_narrow, params);
        }
        params.set(Param::Tiles, tiles);
        params.set(Param::Rows, rows);
        params.set(Param::Lead, lead(launch, axes));
        tiles
    }

    /// Whether this form of a kernel beats the usual one.
    fn suits(&self, launch: &Launch) -> bool {
        match &self.shape {
            Shape::FixedTiles { grid: grid @ Grid { axes, .. }, least_rows, .. } => {
                let area = grid.width() * axes.band.map_or(1, |band| band.1);
                let tiles = tile_count(launch, axes, [grid.width(), 1]);
                // The device has work enough, and little of it is beyond the range.
                launch.space.size() / area.min(16 * self.group_size) >= self.wave / 8
                    && tiles <= 3 * (launch.space.size() / area)
                    && axes.band.is_none_or(|(axis, _)| launch.space.extent(axis) >= *least_rows)
            }
            Shape::Rows { jammed, trips, .. } => {
                self.lanes(launch) > 4 || (*jammed > 1 && Trips::most(trips, launch) >= WARP as u64)
            }
            _ => false,
        }
    }

    /// The lanes that share an iteration.
    fn lanes(&self, launch: &Launch) -> u64 {
        let Shape::Rows {
            trips, is_interleaved, element_bytes, most_lanes, has_runs, jammed, ..
        } = &self.shape
        else {
            return 1;
        };
        let (passes, trips) = (trips.len(), Trips::most(trips, launch));
        let useful = (trips / TRIPS_PER_LANE).clamp(1, *most_lanes);
        // With this many, the range fills the device.
        let filling = self.wave * self.group_size * jammed / launch.space.size().max(1);
        let warp = WARP as u64;
        let lanes = match useful {
            _ if *is_interleaved => {
                // Neighbouring iterations should still read a whole sector of memory.
                let most = (self.group_size * element_bytes / SECTOR_BYTES).max(warp);
                useful.min(2 * filling).min((filling / 2).clamp(warp, most))
            }
            // Many lanes would often idle, so it has only those that keep the device busy.
            _ if *has_runs => useful.min((filling + filling / 4).max(2)),
            all if all == self.group_size && (trips >= LONG_ROW || filling > 2 * warp) => all,
            _ if passes > 1 => {
                let cached = trips.min(LONG_ROW) * element_bytes / CACHED_BYTES;
                useful.min(cached.next_power_of_two().max(warp))
            }
            _ => useful.min(warp),
        };
        1 << lanes.max(1).ilog2()
    }
}

/// The length of the contiguous axis, and the product of the others.
fn table(launch: &Launch, axes: &Axes) -> [u64; 2] {
    let columns = launch.space.extent(axes.inner()).max(1) + lead(launch, axes);
    let counts = axes.order[1..].iter().map(|&axis| axes.count(launch, axis));
    [columns, counts.fold(1, u64::saturating_mul)]
}

/// The idle columns before the range, which put each warp's accesses within whole cache lines.
fn lead(launch: &Launch, axes: &Axes) -> u64 {
    let is_worth_it = axes.has_lead && launch.space.extent(axes.inner()) >= 4 * WARP as u64;
    if is_worth_it { launch.space.bounds[axes.inner()].0 as u64 % WARP as u64 } else { 0 }
}

fn tile_count(launch: &Launch, axes: &Axes, [width, height]: [u64; 2]) -> u64 {
    let [columns, rows] = table(launch, axes);
    columns.div_ceil(width).saturating_mul(rows.div_ceil(height))
}
