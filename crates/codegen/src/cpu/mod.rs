//! The CPU schedule.
//!
//! A few workers take blocks of the range by ticket, so uneven work stays balanced. Inside a block
//! granum itself puts consecutive iterations, or the trips of an inner loop, into vector lanes:
//! drivers do that for simple loops only, if at all. A reduction leaves one partial result per
//! block for the host to join in order. A scan sums a block, takes the running total from the
//! block before, and runs the final pass while the data is still in cache.

mod blocks;
mod choice;
mod cost;
mod geometry;
mod iterations;
mod order;
mod scan;
mod scan_traffic;
mod scratch;
mod sweeps;
mod sync;
mod tallies;
mod tuning;
mod vector;
mod widths;

pub(crate) use blocks::generate;
pub(crate) use geometry::Geometry;
