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
pub mod records;
pub mod sequences;
mod subscript;
