//! The CPU schedule.
//!
//! A few workers take blocks of the range as they become free, so uneven work stays balanced.
//! Inside a block granum itself puts consecutive iterations, or the trips of an inner loop, into
//! vector lanes: drivers do that for simple loops only, if at all. A reduction leaves one partial
//! result per block for the host to join in order. A scan sums a block, takes the running total
//! from the block before, and runs the final pass while the data is still in cache.

mod choose;
mod geometry;
mod lower;
mod tuning;

pub(crate) use choose::serial::choose as choose_serial;
pub(crate) use choose::{Choice, choose};
pub(crate) use geometry::Geometry;
pub(crate) use lower::lower;
pub(crate) use lower::serial::lower as lower_serial;
pub(crate) use tuning::MOST_WORK_BYTES_PER_LANE;
