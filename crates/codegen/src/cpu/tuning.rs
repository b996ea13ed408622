//! The numbers that the CPU schedule is tuned with. They decide speed, and the order of float sums.
//!
//! A cost is in the units of `cost.rs`, where one scalar operation is 1.

// The cost model.

/// The trips assumed for a loop whose length is not a constant.
pub(super) const UNKNOWN_TRIPS: f64 = 64.0;
/// How much longer a loop takes in lanes if they leave it at different times.
pub(super) const IDLE_FACTOR: f64 = 1.5;
/// A call of a function such as `exp`.
pub(super) const MATH_CALL_COST: f64 = 30.0;
pub(super) const DIVISION_COST: f64 = 6.0;
pub(super) const ATOMIC_COST: f64 = 20.0;
/// For each lane: taking out the index, loading, and putting in the value.
pub(super) const GATHER_COST: f64 = 1.5;
/// The same for a store.
pub(super) const SCATTER_COST: f64 = 2.0;
/// A conversion to or from a 16-bit float.
pub(super) const HALF_CONVERSION_COST: f64 = 6.0;

// Whether to vectorise, and how widely.

/// The speed-up that lanes must promise, since the model is rough and they take longer to compile.
pub(super) const LEAST_GAIN: f64 = 1.1;
/// The same for a second vector form, which serves launches whose inner loops are short.
pub(super) const LEAST_SPARE_GAIN: f64 = 1.8;
/// Each lane has its own private arrays, and all must fit on a worker's stack.
pub(super) const MOST_PRIVATE_BYTES: usize = 64 << 10;
/// A trip this cheap waits for memory or for the trip before it, and leaves registers to spare.
pub(super) const LIGHT_TRIP: f64 = 10.0;
/// Costs of a body with each statement counted once. Build time grows with that and with the lanes,
/// so larger bodies get fewer.
pub(super) const SMALL_BODY: f64 = 40.0;
pub(super) const LARGE_BODY: f64 = 250.0;
pub(super) const LARGE_STRAIGHT_BODY: f64 = 500.0;
/// For a light loop: across iterations, where a long run of lanes also makes a walk down columns
/// read whole stretches of each row; and along an inner loop.
pub(super) const MOST_REGISTERS: [usize; 2] = [8, 4];
/// The most operations to write out lane by lane. Compilers take seconds over a thousand.
pub(super) const MOST_PER_LANE_CODE: usize = 256;
/// A branch this cheap runs under its mask without first asking whether any lane takes it.
pub(super) const CHEAP_ARM: f64 = 24.0;
/// Up to this many lanes, checking each lane's index costs less than one test of them all.
pub(super) const MOST_LANES_CHECKED_SINGLY: usize = 4;
/// The rows that unroll-and-jam runs together. Each has two registers of sums; more would not fit.
pub(super) const JAMMED_ROWS: usize = 4;

// Sharing the range among workers.

/// The work that repays the atomic operation with which a worker takes a block.
pub(super) const LEAST_BLOCK_COST: f64 = 4000.0;
/// Enough to balance uneven work on many cores, and few enough for the host to join their results.
pub(super) const MOST_BLOCKS: u64 = 512;
/// When iterations cost the same, a worker takes a chunk of neighbouring blocks, since a jump in
/// memory wastes prefetched lines. Ctrl-C waits for the chunk, so it is at most this many times the
/// smallest block.
pub(super) const LONGEST_CHUNK: u64 = 2048;
/// Blocks are rounded up to whole vectors, or to jammed rows, only if this many blocks remain.
pub(super) const FEWEST_WIDE_BLOCKS: u64 = 16;
/// A scan reads each block twice, so one must fit the cache.
pub(super) const SCAN_BLOCK: u64 = 8192;

// Cache tiling.

/// The width of a strip of columns in a transpose: as many cache lines as stay near the core.
pub(super) const TRANSPOSE_COLUMNS: u64 = 256;
/// The same in a matrix product, which keeps a whole column of one matrix for each.
pub(super) const PRODUCT_COLUMNS: u64 = 64;
/// The rows that a block should have for strips to pay.
pub(super) const STRIP_ROWS: u64 = 64;
/// Blocks grow to that height only while this many remain, or cores would go idle.
pub(super) const FEWEST_STRIPPED_BLOCKS: u64 = 64;

// Loop interchange, for an inner loop that runs down columns.

/// The most columns whose running values are kept at once.
pub(super) const SWEEP_COLUMNS: usize = 2048;
/// The rows that each pass along those columns reads.
pub(super) const TRIPS_PER_SWEEP: i64 = 4;
/// The hardware prefetches this many rows at once by itself, so a shorter loop gains nothing.
pub(super) const FEWEST_SWEPT_TRIPS: i64 = 32;
/// For each column.
pub(super) const MOST_RUNNING_VALUES: usize = 8;

// Memory traffic.

/// A launch that touches more than this would not leave its output in any cache.
pub(super) const CACHE_BYTES: u64 = 48 << 20;
/// The bytes of the shortest row whose stores bypass the cache. The lines at its two ends cannot.
pub(super) const LEAST_STREAMED: u64 = 4096;
/// The same for a strip's row, which gains sooner because the hardware does not prefetch it.
pub(super) const LEAST_STREAMED_STRIP: u64 = 512;
/// A reduction reads the two halves of a row in turn, unless they are shorter than a page.
pub(super) const LEAST_ALTERNATED: usize = 2048;

// Loop versioning, for indices that wrap around or are clamped.

/// A run of iterations is tested once for a wrap. The next grows or shrinks by this factor.
pub(super) const RUN_FACTOR: usize = 4;
/// A wrap is likeliest within this many iterations of the end of a row.
pub(super) const EDGE_MARGIN: usize = 4;

// Privatising a histogram.

/// The room on a worker's stack for all its copies.
pub(super) const MOST_PRIVATISED_BYTES: usize = 128 << 10;
/// A copy is cleared and merged, which pays only with this many iterations for each element.
pub(super) const ITERATIONS_PER_ELEMENT: usize = 8;
