//! The numbers that the CPU schedule is tuned with. They decide speed, and the order of float sums.
//!
//! A cost is in the units of the cost model, where a simple scalar operation is 1.

use granum_passes::analysis::CostTable;

pub(super) const CACHE_LINE: usize = 64;

pub(super) const COSTS: CostTable = CostTable {
    moderate: 6.0,
    long: 30.0,
    atomic: 20.0,
    gather: 1.5,
    scatter: 2.0,
    unknown_trips: 64.0,
    idle_factor: 1.5,
    ragged_factor: 2.5,
};

// Whether to vectorise, and how widely.

/// Intel's runtime fails to link conversions between longer vectors.
pub(super) const MOST_LANES: usize = 64;
/// The speed-up that lanes must promise, since the model is rough and they take longer to compile.
pub(super) const LEAST_GAIN: f64 = 1.1;
/// Lanes gain little in a loop that gathers, so it takes this many trips to repay setting them up.
pub(super) const LEAST_SCATTERED_TRIPS: usize = 16;
/// The least speed-up for a second vector form, which serves launches whose inner loops are short.
pub(super) const LEAST_SPARE_GAIN: f64 = 1.8;
/// Lanes that the model expects to be up to this much slower are still built and timed, if the body
/// has at most this size.
pub(super) const MOST_DOUBTED_LOSS: f64 = 2.0;
pub(super) const MOST_CHALLENGING_BODY: f64 = 100.0;
/// Of the trips that the cost model assumes, those that a search runs in scalar code.
pub(super) const SCALAR_TRIPS_OF_SEARCH: f64 = 12.0;
/// The most that the work arrays of one iteration may need, for iterations to run in lanes.
pub(crate) const MOST_WORK_BYTES_PER_LANE: u64 = 1 << 20;
/// Each lane has its own private arrays, and all must fit on a worker's stack.
pub(super) const MOST_PRIVATE_BYTES: usize = 1 << 20;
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
/// Likewise for the branches and loops in a body with lanes, and for the size of all inner loops with
/// lanes.
pub(super) const MOST_MASKED_BLOCKS: usize = 160;
pub(super) const MOST_INNER_VECTOR_CODE: f64 = 600.0;
/// A branch this cheap runs under its mask without first asking whether any lane takes it.
pub(super) const CHEAP_ARM: f64 = 24.0;
/// Up to this many lanes, checking each lane's index costs less than one test of them all.
pub(super) const MOST_LANES_CHECKED_SINGLY: usize = 4;
/// The rows that unroll-and-jam runs together. Each has two registers of sums; more would not fit.
pub(super) const JAMMED_ROWS: usize = 4;

// Sharing the range among workers.

/// The work that repays the atomic operation with which a worker takes a block.
pub(super) const LEAST_BLOCK_COST: f64 = 4000.0;
/// The trips of inner loops that repay it, however cheap each is.
pub(super) const LEAST_BLOCK_TRIPS: u64 = 1 << 15;
/// Enough to balance uneven work on many cores, and few enough for the host to join their results.
pub(super) const MOST_BLOCKS: u64 = 512;
/// When iterations cost the same, a worker takes a chunk of neighbouring blocks, since a jump in
/// memory wastes prefetched lines. Ctrl-C waits for the chunk, so it is at most this many times the
/// smallest block.
pub(super) const LONGEST_CHUNK: u64 = 2048;
/// Blocks are rounded up to whole vectors, or to jammed rows, only if this many blocks remain.
pub(super) const FEWEST_WIDE_BLOCKS: u64 = 16;
/// The cores that lanes with gathers or branches are worth.
pub(super) const LIKELY_GAIN: u64 = 3;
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

/// The most columns whose carried values are kept at once.
pub(super) const INTERCHANGE_COLUMNS: usize = 2048;
/// The rows that each pass along those columns reads.
pub(super) const INTERCHANGE_TRIPS: i64 = 4;
/// The hardware prefetches this many rows at once by itself, so a shorter loop gains nothing.
pub(super) const FEWEST_INTERCHANGED_TRIPS: i64 = 32;
/// For each column.
pub(super) const MOST_CARRIED_VALUES: usize = 8;

// Memory traffic.

/// How far ahead of a load to ask for memory, on cores with 512-bit vectors and on others.
pub(super) const PREFETCH_BYTES: [usize; 2] = [4096, 1024];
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
/// The statements of the loops that get a second copy with no checks. Each adds to the build time.
pub(super) const MOST_VERSIONED_CODE: usize = 160;
/// A wrap is likeliest within this many iterations of the end of a row.
pub(super) const EDGE_MARGIN: usize = 4;

// Privatising a histogram.

/// The most bytes of one worker's copy.
pub(super) const MOST_PRIVATISED_BYTES: usize = 32 << 20;
/// A copy is cleared and merged, which pays only with this many updates for each element of all
/// the workers' copies.
pub(super) const UPDATES_PER_ELEMENT: u64 = 2;
/// Workers contend so much for an array of up to this many elements that they count as fewer.
pub(super) const MOST_CONTENDED: u64 = 16 << 10;
pub(super) const CONTENDING_WORKERS: u64 = 4;
/// How many updates of a copy wait in its queue before they are carried out.
pub(super) const QUEUED_UPDATES: usize = 128;
