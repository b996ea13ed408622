//! How a range is cut into blocks.
//!
//! The cut depends on the range and the kernel alone wherever the number of workers could
//! change a bit of the result.

use granum_ir::{ArrayLayout, Launch};
use granum_launch::{Alternative, Dispatch, Step};

use super::tuning::{
    CACHE_BYTES, CACHE_LINE, CONTENDING_WORKERS, FEWEST_STRIPPED_BLOCKS, FEWEST_WIDE_BLOCKS,
    INTERCHANGE_COLUMNS, JAMMED_ROWS, LEAST_BLOCK_TRIPS, LEAST_STREAMED, LEAST_STREAMED_STRIP,
    LIKELY_GAIN, LONGEST_CHUNK, MOST_BLOCKS, MOST_CONTENDED, MOST_PRIVATISED_BYTES, SCAN_BLOCK,
    STRIP_ROWS, UPDATES_PER_ELEMENT,
};
use crate::parameters::{Param, Params};
use crate::trips::Repeats;

/// As many as `status::SHARES` has bits.
const MOST_SCRATCH_SHARES: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    /// The axis along which a block runs.
    pub inner_axis: usize,
    /// How many iterations each vector loop takes at once, from the most to the fewest.
    pub lanes: Vec<u64>,
    /// The fewest iterations that repay taking a block.
    pub least_block: u64,
    /// The innermost loops. Fewer iterations do if a launch makes those long.
    pub loops: Vec<Repeats>,
    /// The words of one partial result.
    pub parts: usize,
    /// For each entry of `Launch::arrays`.
    pub element_bytes: Vec<u64>,
    pub is_scan: bool,
    /// Whether all iterations take about the same time.
    pub is_even: bool,
    pub strip_width: Option<u64>,
    pub is_interchanged: bool,
    pub is_jammed: bool,
    pub uses_scratch: bool,
    /// Whether a second kernel function does the same in another form.
    pub has_challenger: bool,
    /// Whether no bit of a result depends on which iterations get lanes.
    pub are_lanes_optional: bool,
    /// The entries of `Launch::arrays` that may be privatised.
    pub privatised: Vec<usize>,
    /// How often an iteration updates each of those.
    pub updates: Vec<Repeats>,
}

impl Geometry {
    pub fn lay_out(
        &self,
        launch: &Launch,
        workers: usize,
        dispatch: &mut Dispatch,
        params: &mut Params,
    ) {
        let size = launch.space.size();

        let bytes = |most: u64| {
            let of_array =
                |(array, &size): (&ArrayLayout, _)| array.size().min(most).saturating_mul(size);
            launch.arrays.iter().zip(&self.element_bytes).map(of_array).fold(0, u64::saturating_add)
        };
        let (streams, prefetches) = (bytes(size) > CACHE_BYTES, bytes(u64::MAX) > CACHE_BYTES / 2);
        let block_size = match self.is_interchanged && prefetches && !launch.space.serial {
            true => self.block_size(launch, workers).max(self.interchanged_size(size, workers)),
            false => self.block_size(launch, workers),
        };
        let blocks = size.div_ceil(block_size);
        let mut workers = workers.clamp(1, blocks.clamp(1, MOST_BLOCKS) as usize);
        dispatch.result_words = self.parts * if self.is_scan { 1 } else { blocks as usize };
        dispatch.workspace_words = dispatch.result_words;
        params.set(Param::BlockSize, block_size);
        params.set(Param::Blocks, blocks);
        params.set(Param::Streams, streams.into());
        let least_streamed = self.strip_width.map_or(LEAST_STREAMED, |_| LEAST_STREAMED_STRIP);
        params.set(Param::LeastStreamed, least_streamed);
        params.set(Param::Prefetches, prefetches.into());
        if self.is_scan {
            params.set(Param::NextBlock, block_size * workers as u64);
        }
        if self.is_even {
            self.size_chunks(blocks, block_size, workers as u64, params);
        }
        if let Some(columns) = self.strip_width {
            let row = launch.space.extent(self.inner_axis);
            let width = self.lanes.iter().copied().fold(columns, u64::max);
            params.set(Param::StripWidth, if block_size > row { width } else { row });
        }
        if self.uses_scratch {
            workers = workers.min(MOST_SCRATCH_SHARES);
            add_scratch(launch, workers, dispatch, params);
        }
        if !self.privatised.is_empty() {
            self.add_copies(launch, workers as u64, dispatch, params);
        }
        params.set(Param::IsScalar, 0);
        dispatch.alternatives.extend(self.has_challenger.then_some(Alternative::Entry(1)));
        let (global, local) = ([workers, 1, 1], [1; 3]);
        dispatch.steps.push(Step { entry: 0, global, local, is_pool: true, is_one_wave: false });
    }

    /// Makes room in the workspace for each worker's copies of the arrays that are worth copying.
    fn add_copies(
        &self,
        launch: &Launch,
        workers: u64,
        dispatch: &mut Dispatch,
        params: &mut Params,
    ) {
        let each = self.updates.iter().map(|it| it.estimate(launch)).max().unwrap_or(1);
        let updates = launch.space.size().saturating_mul(each);
        let most = |workers| updates / (UPDATES_PER_ELEMENT * workers);
        let contended = most(workers.min(CONTENDING_WORKERS)).min(MOST_CONTENDED);
        let most = most(workers).max(contended).min(MOST_PRIVATISED_BYTES as u64 / 8);
        let words = |&array: &usize| {
            let size = launch.arrays[array].size();
            if size <= most { copy_words(size, self.element_bytes[array]) } else { 0 }
        };
        let (words, start) =
            (self.privatised.iter().map(words).sum(), dispatch.workspace_words.next_multiple_of(8));
        params.set(Param::MostCopied, most);
        params.set(Param::CopiesStart, start as u64);
        params.set(Param::CopiesWords, words);
        // Workers start afresh after a pause.
        dispatch.workspace_words = start.saturating_add((2 * workers * words) as usize);
    }

    /// Each worker starts with most of its share. The rest evens out their speeds.
    fn size_chunks(&self, blocks: u64, block_size: u64, workers: u64, params: &mut Params) {
        let most = LONGEST_CHUNK * self.least_block / block_size.max(1);
        let first = (blocks * 4 / 5 / workers).min(most).max(1);
        params.set(Param::FirstChunk, first);
        params.set(Param::FirstRound, first * workers);
        params.set(Param::ChunkDivisor, 2 * workers);
    }

    /// An interchanged loop wants the widest strips that keep every worker busy. It has no partial
    /// results, and whole groups in each block, so here too the number of workers changes no bit.
    fn interchanged_size(&self, size: u64, workers: usize) -> u64 {
        let rounds = size.div_ceil((workers.max(1) * INTERCHANGE_COLUMNS) as u64).max(1);
        size.div_ceil(rounds * workers.max(1) as u64)
            .next_multiple_of(self.lanes.first().copied().unwrap_or(1))
    }

    fn block_size(&self, launch: &Launch, workers: usize) -> u64 {
        let (size, row) = (launch.space.size(), launch.space.extent(self.inner_axis));
        if launch.space.serial {
            return size.max(1);
        }
        let trips = self.loops.iter().map(|it| it.estimate(launch)).fold(0, u64::saturating_add);
        let mut enough = LEAST_BLOCK_TRIPS.checked_div(trips).unwrap_or(u64::MAX);
        // A loop of unknown length may run for long, so even a few iterations are shared out.
        if self.loops.iter().any(Repeats::is_a_guess) {
            enough = enough.min(size / FEWEST_WIDE_BLOCKS);
        }
        let mut wanted = size.div_ceil(MOST_BLOCKS).max(self.least_block.min(enough).max(1));
        if self.is_scan {
            wanted = wanted.min(SCAN_BLOCK).max(size >> 30);
        }
        if self.strip_width.is_some() {
            wanted = wanted.max(row.saturating_mul(STRIP_ROWS).min(size / FEWEST_STRIPPED_BLOCKS));
        }
        let jammed = JAMMED_ROWS as u64 * if size > row { row } else { 1 };
        let may_jam = self.is_jammed && (size > row || self.lanes.is_empty());
        if may_jam && size / FEWEST_WIDE_BLOCKS >= jammed {
            return wanted.next_multiple_of(jammed);
        }
        // Wide groups must not leave too few blocks for the cores.
        let fits = |&lanes: &u64| size >= FEWEST_WIDE_BLOCKS * lanes;
        let lanes =
            self.lanes.iter().copied().find(fits).or(self.lanes.last().copied()).unwrap_or(1);
        match wanted {
            // So few heavy iterations are better spread over cores than over lanes.
            _ if size < 2 * lanes => wanted,
            _ if self.are_lanes_optional && size / lanes * LIKELY_GAIN < workers as u64 => wanted,
            _ if row <= wanted => wanted.next_multiple_of(row.max(1)),
            _ => wanted.next_multiple_of(lanes),
        }
    }
}

/// The words of a copy: whole cache lines, and one to spare. The kernel computes the same.
fn copy_words(size: u64, element_bytes: u64) -> u64 {
    (size * element_bytes / CACHE_LINE as u64 + 2) * 8
}

/// Makes room in the workspace, after the results, for each worker's share of scratch memory.
fn add_scratch(launch: &Launch, workers: usize, dispatch: &mut Dispatch, params: &mut Params) {
    let team = launch.space.team.unwrap_or_default();
    let levels = team.team_scratch.into_iter().chain(team.thread_scratch);
    let share = levels.fold(0, u64::saturating_add).div_ceil(64) * 8 + 64;
    let start = dispatch.result_words.next_multiple_of(8);
    dispatch.workspace_words = (share as usize).saturating_mul(workers).saturating_add(start);
    params.set(Param::ScratchStart, start as u64);
    params.set(Param::ScratchWords, share);
}
