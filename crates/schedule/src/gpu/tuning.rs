//! The numbers that the GPU schedule is tuned with, on NVIDIA's H200. They decide speed, and the
//! order of float sums.
//!
//! A weight is the cost model's size of code, in statements.

use granum_launch::Target;

// The device.

/// The work-items that NVIDIA's devices run together, and the most lanes that a thread gets.
pub(super) const WARP: usize = 32;
/// The work-items that a compute unit keeps in flight.
pub(super) const RESIDENT_ITEMS: u64 = 2048;
/// The least that a load fetches from memory.
pub(super) const SECTOR_BYTES: u64 = 32;

/// The usual size of a work-group: a power of two.
pub(super) fn group_size(target: &Target) -> usize {
    1 << target.max_group_size.clamp(1, 256).ilog2()
}

// The cost model.

/// The statements that a long operation, such as `exp`, counts as.
pub(super) const CALL_WEIGHT: usize = 24;

// Tiles of the range.

/// The width of a tile with two axes.
pub(super) const USUAL_WIDTH: u64 = 128;
/// The same where arrays disagree on the contiguous axis, as in a transpose.
pub(super) const CROSSED_WIDTH: u64 = 8;

// Unrolling into batches, whose loads all start before any is used.

/// The bytes in flight for each work-item at which more stop helping.
pub(super) const ENOUGH_BYTES: usize = 64;
/// Of all copies of the body together.
pub(super) const MOST_BATCH_WEIGHT: usize = 1536;
/// The same, for copies that are not needed to keep memory busy.
pub(super) const LIGHT_BATCH_WEIGHT: usize = 256;
/// Of a light body.
pub(super) const LEAST_COPIES: usize = 4;
pub(super) const MOST_COPIES: usize = 8;
/// Beside a `while` body this light, testing its 64-bit count takes a share worth saving.
pub(super) const LIGHT_WHILE_WEIGHT: usize = 24;
/// The trips of such a body between tests of its count.
pub(super) const TRIPS_PER_TEST: usize = 8;

// Work-items that share an inner loop.

/// The trips that make one more work-item worth its share of joining the results.
pub(super) const TRIPS_PER_LANE: u64 = 6;
/// The trips from which an iteration is better off with a whole work-group than with a warp.
pub(super) const LONG_ROW: u64 = 4096;
/// The short rows that a work-group takes in turn. In a sparse matrix they gather from one region.
pub(super) const NEIGHBOURS: u64 = 256;
/// Rows that are read twice must fit the cache together, which allows each work-item this much.
pub(super) const CACHED_BYTES: u64 = 128;
/// A loop down columns that is this light fits the registers of the largest work-group.
pub(super) const LIGHT_COLUMN_WEIGHT: usize = 48;

// Register tiles, and tiles in local memory.

/// Of the widest read from local memory.
pub(super) const VECTOR_BYTES: usize = 16;
/// The iterations along each side of a usual register tile.
pub(super) const TILE_SIDE: usize = 4;
/// Of all those iterations together. More would run out of registers.
pub(super) const MOST_TILE_WEIGHT: usize = 768;
/// The bytes of carried values up to which a register tile grows, if loads go through local memory.
pub(super) const MOST_CARRIED: usize = 512;
/// The work-items along each side of such a work-group.
pub(super) const LOCAL_TILE_SIDE: usize = 16;
/// Of local memory. More would leave a compute unit too few work-groups.
pub(super) const MOST_LOCAL_TILE_BYTES: usize = 36 << 10;
/// The trips whose loads are fetched together, if there is room.
pub(super) const LOCAL_TILE_TRIPS: usize = 16;

// Staging each iteration's rows in local memory.

/// The cache serves shorter rows.
pub(super) const LEAST_ROW_BYTES: u64 = 48;
/// Of all an iteration's rows together. More would leave a compute unit too few work-groups.
pub(super) const MOST_ROW_BYTES: u64 = 1280;
/// Rows are held only if one in this many of the accesses in loops is theirs.
pub(super) const STAGED_SHARE: usize = 3;
/// The accesses to a row from which it is worth holding.
pub(super) const LEAST_STAGED_USES: u64 = 8;
/// The slots of a loop's windows, each with the most bytes that one slot of them all may have.
pub(super) const WINDOW_LENGTHS: [(i64, usize); 2] = [(32, 8), (16, 48)];
/// A shorter loop would leave its windows mostly empty.
pub(super) const LEAST_STAGED_TRIPS: u64 = 24;
/// With more work-items to an iteration than this, sharing its loops is as good.
pub(super) const MOST_LANES_TO_STAGE: u64 = 4;
/// The elements that a work-item copies together.
pub(super) const STAGED_COPIES: usize = 8;
/// Starting a small work-group costs as much as its work, so they fill the device at most this often.
pub(super) const STAGED_WAVES: u64 = 8;
/// A heavier body waits for its arithmetic, and takes long to build again.
pub(super) const MOST_STAGED_WEIGHT: usize = 1024;

// Loading and storing narrow elements by the word.

/// The neighbouring columns that a work-item stores at once.
pub(super) const RUN: usize = 4;
/// How many such runs it has.
pub(super) const MOST_RUNS: usize = 8;
/// Of all a work-item's iterations together.
pub(super) const MOST_WORDS_WEIGHT: usize = 768;
/// The most elements from the first to the last of the loads that share words.
pub(super) const WIDEST_WINDOW: i64 = 24;

// Privatising a histogram.

/// The updates that a work-group must make for each element, for its copy in local memory to pay.
pub(super) const UPDATES_PER_ELEMENT: u64 = 2;
