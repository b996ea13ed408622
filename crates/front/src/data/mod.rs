//! Values that hold other values: arrays, lists and records.

pub mod aliases;
pub mod arrays;
mod blocks;
mod broadcasting;
mod construction;
mod copying;
mod deferred;
mod elements;
mod enums;
pub mod extents;
pub mod layouts;
mod lists;
mod pools;
mod records;
mod references;
pub mod sequences;
mod subscript;
