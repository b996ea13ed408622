//! The GPU schedule.
//!
//! A kernel takes one of these forms:
//!
//! | Form | Who runs an iteration |
//! |---|---|
//! | Tiles | A work-item runs a batch of iterations, and a work-group a tile of the range |
//! | Register tiles | A work-item runs a few side by side, whose loops share their loads |
//! | Words | A work-item runs a few whose 8- or 16-bit elements share words of memory |
//! | Shared | Several work-items share each one: teams, and inner loops that run along rows |
//! | Staged | A work-item runs one, and a work-group copies their rows through local memory |
//! | Scan | Each warp owns a stretch of the range |
//!
//! A form that suits only large launches is compiled beside the usual one, so that a new size needs
//! no new build. The layout depends on the launch and the device alone, so the same inputs give the
//! same bits.

mod axes;
mod choose;
mod geometry;
mod lower;
mod memory;
mod staging;
mod tuning;

pub(crate) use choose::{Choice, TeamRequest, choose};
pub(crate) use geometry::Geometry;
pub(crate) use lower::lower;
