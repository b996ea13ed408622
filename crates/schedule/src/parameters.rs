//! The numbers that a launch passes: the user's, and those that a schedule works out, such as the
//! size of a block.
//!
//! A program knows which of the latter each kernel function reads, so a launch that leaves one out
//! is refused instead of running with a zero.

use std::fmt;

use granum_ir::{InputId, Launch, MAX_RANK, Scalar};
use granum_launch::status::SLOT_WORDS;

/// A field of the argument struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    Input(InputId),
    /// An input that the launch may give as a float64, for a device without that type.
    Float32(InputId),
    /// These three name an entry of `Launch::arrays`, and the last two an axis.
    Offset(usize),
    Extent(usize, usize),
    Stride(usize, usize),
    /// The first index on an axis of the range.
    Begin(usize),
    /// The number of indices on an axis of the range.
    Count(usize),
    /// Where the launch's status slot starts.
    Slot,
    /// An int64 that the schedule works out for each launch.
    Param(Param),
}

impl Word {
    pub fn value(self, launch: &Launch, slot: usize, params: &Params) -> u64 {
        match self {
            Self::Input(input) => launch.inputs[input.index()].bits(),
            Self::Float32(input) => launch.inputs[input.index()].cast(Scalar::F32).bits(),
            Self::Offset(array) => launch.arrays[array].offset as u64,
            Self::Extent(array, axis) => launch.arrays[array].extents[axis] as u64,
            Self::Stride(array, axis) => launch.arrays[array].strides[axis] as u64,
            Self::Begin(axis) => launch.space.bounds[axis].0 as u64,
            Self::Count(axis) => launch.space.extent(axis),
            Self::Slot => (slot * SLOT_WORDS) as u64,
            // One that is not given belongs to a kernel function that this launch does not call.
            Self::Param(param) => params.get(param).unwrap_or(0),
        }
    }
}

/// The most arrays of one kernel that get a private copy in local memory.
pub(crate) const MOST_PRIVATISED: usize = 4;

macro_rules! params {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Param {
            $($(#[$doc])* $variant,)*
            /// What the kernel needs to divide by a number without a division.
            Divisor(Divisor, DivisorPart),
            /// The elements of the n-th privatised array, or 0 if it has no copy in this launch.
            CopyLength(usize),
            /// The word of local memory, after `LocalStart`, at which that copy starts.
            CopyStart(usize),
            /// The byte at which a pool of scratch memory starts.
            PoolStart(Pool),
            PoolBytes(Pool),
        }

        /// Numbers the parameters that have no fields.
        enum Plain {
            $($variant,)*
            Count,
        }

        impl Param {
            /// Its place in [`Params`].
            fn index(self) -> usize {
                match self {
                    $(Self::$variant => Plain::$variant as usize,)*
                    Self::Divisor(divisor, part) => DIVISORS + 3 * divisor.index() + part as usize,
                    Self::CopyLength(array) => COPIES + 2 * array,
                    Self::CopyStart(array) => COPIES + 2 * array + 1,
                    Self::PoolStart(pool) => POOLS + 2 * pool.index(),
                    Self::PoolBytes(pool) => POOLS + 2 * pool.index() + 1,
                }
            }
        }

        /// The name of its field in the generated code.
        impl fmt::Display for Param {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                match self {
                    $(Self::$variant => out.write_str($name),)*
                    Self::Divisor(divisor, DivisorPart::Value) => write!(out, "{divisor}"),
                    Self::Divisor(divisor, DivisorPart::Multiplier) => write!(out, "{divisor}_multiplier"),
                    Self::Divisor(divisor, DivisorPart::Shift) => write!(out, "{divisor}_shift"),
                    Self::CopyLength(array) => write!(out, "copy{array}_length"),
                    Self::CopyStart(array) => write!(out, "copy{array}_start"),
                    Self::PoolStart(pool) => write!(out, "{pool}_start"),
                    Self::PoolBytes(pool) => write!(out, "{pool}_bytes"),
                }
            }
        }
    };
}

params! {
    /// The iterations of the range.
    Size = "size",
    /// The words of the workspace that each worker or work-group has for scratch arrays.
    ScratchWords = "scratch_words",

    /// The byte of the workspace at which work arrays start, and their room in aligned units.
    WorkStart = "work_start",
    WorkUnits = "work_units",
    /// 1 if that is room enough to interleave the arrays of several iterations. On a GPU the units
    /// are then those of each work-item.
    WorkHasLanes = "work_has_lanes",

    // The CPU schedule.
    /// The iterations in a block, which is the unit that workers take.
    BlockSize = "block_size",
    Blocks = "blocks",
    /// How many iterations ahead a scan's worker probably finds its next block.
    NextBlock = "next_block",
    /// The blocks that a worker takes at once at first. Later it takes fewer.
    FirstChunk = "first_chunk",
    /// The blocks that all workers' first chunks cover.
    FirstRound = "first_round",
    /// After those, a worker takes the remaining blocks divided by this.
    ChunkDivisor = "chunk_divisor",
    /// The columns in a strip of the range.
    StripWidth = "strip_width",
    /// 1 if the arrays are so large that loads should be prefetched.
    Prefetches = "prefetches",
    /// 1 if the arrays are so large that stores should bypass the cache.
    Streams = "streams",
    /// The shortest run of stores that does so.
    LeastStreamed = "least_streamed",
    /// The word of the workspace at which the workers' scratch arrays start.
    ScratchStart = "scratch_start",
    /// The most elements of an array that is privatised in this launch.
    MostCopied = "most_copied",
    /// The word of the workspace at which the workers' copies start, and the words of each worker's.
    CopiesStart = "copies_start",
    CopiesWords = "copies_words",
    /// 1 to leave out the lanes that are on trial. The runtime sets it.
    IsScalar = "is_scalar",

    // The GPU schedule.
    /// The tiles that cover the range. A work-group runs one at a time.
    Tiles = "tiles",
    /// The logarithm of a tile's width.
    WidthBits = "width_bits",
    /// The rows of the range, seen as a table whose columns are its innermost axis.
    Rows = "rows",
    /// The columns by which the first tile starts before the range, so that its loads are aligned.
    Lead = "lead",
    /// The iterations of a one-dimensional tile that each work-item runs.
    Copies = "copies",
    /// The logarithm of the number of work-items that share an iteration.
    LaneBits = "lane_bits",
    /// The neighbouring iterations that each work-group runs, when its work-items share them.
    Run = "run",
    /// The iterations that each warp scans.
    Stretch = "stretch",
    /// The work-groups whose partial results the last kernel function joins.
    Groups = "groups",
    /// The size of the workspace, which a single-pass scan clears first.
    WorkspaceWords = "workspace_words",
    /// The first word of local memory that reductions and votes leave free.
    LocalStart = "local_start",
    /// Always 0. The driver's compiler cannot know that, so it keeps code that depends on it.
    Zero = "zero",
}

const DIVISORS: usize = Plain::Count as usize;
const COPIES: usize = DIVISORS + 3 * (1 + MAX_RANK);
const POOLS: usize = COPIES + 2 * MOST_PRIVATISED;
const COUNT: usize = POOLS + 2 * 4;
const _: () = assert!(COUNT <= u128::BITS as usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Divisor {
    /// The tiles in a row of tiles.
    TilesAcross,
    /// The places on an axis of the range.
    Axis(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DivisorPart {
    Value,
    Multiplier,
    Shift,
}

/// The scratch memory of one level, 0 or 1, that a team or each of its threads has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Pool {
    pub level: usize,
    pub per_thread: bool,
}

impl Divisor {
    fn index(self) -> usize {
        match self {
            Self::TilesAcross => 0,
            Self::Axis(axis) => 1 + axis,
        }
    }
}

impl fmt::Display for Divisor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TilesAcross => out.write_str("tiles_across"),
            Self::Axis(axis) => write!(out, "axis{axis}"),
        }
    }
}

impl Pool {
    fn index(self) -> usize {
        2 * self.level + usize::from(self.per_thread)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", if self.per_thread { "thread" } else { "team" }, self.level)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ParamSet(u128);

impl ParamSet {
    pub fn insert(&mut self, param: Param) {
        self.0 |= 1 << param.index();
    }

    pub fn contains(self, param: Param) -> bool {
        self.0 >> param.index() & 1 == 1
    }
}

/// The values for one launch.
pub(crate) struct Params {
    values: [u64; COUNT],
    given: ParamSet,
}

impl Params {
    pub fn new() -> Self {
        Self { values: [0; COUNT], given: ParamSet::default() }
    }

    pub fn set(&mut self, param: Param, value: u64) {
        self.values[param.index()] = value;
        self.given.insert(param);
    }

    pub fn get(&self, param: Param) -> Option<u64> {
        self.given.contains(param).then(|| self.values[param.index()])
    }

    pub fn covers(&self, read: ParamSet) -> bool {
        read.0 & !self.given.0 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_parameter_has_a_place_of_its_own() {
        let divisors = (0..MAX_RANK).map(Divisor::Axis).chain([Divisor::TilesAcross]);
        let parts = [DivisorPart::Value, DivisorPart::Multiplier, DivisorPart::Shift];
        let pools = [0, 1].map(|level| [false, true].map(|per_thread| Pool { level, per_thread }));
        let mut all = vec![Param::Size, Param::Zero];
        all.extend(divisors.flat_map(|divisor| parts.map(|part| Param::Divisor(divisor, part))));
        all.extend(
            (0..MOST_PRIVATISED).flat_map(|it| [Param::CopyLength(it), Param::CopyStart(it)]),
        );
        all.extend(
            pools.concat().iter().flat_map(|&it| [Param::PoolStart(it), Param::PoolBytes(it)]),
        );

        let (mut params, mut read) = (Params::new(), ParamSet::default());
        for (value, &param) in (1..).zip(&all) {
            read.insert(param);
            assert!(!params.covers(read), "{param}");
            params.set(param, value);
            assert!(params.covers(read), "{param}");
        }
        assert!((1..).zip(&all).all(|(value, &param)| params.get(param) == Some(value)));
    }
}
