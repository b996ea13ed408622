//! Values that hold other values: arrays, lists and records.

pub mod advanced;
pub mod aliases;
pub mod arrays;
mod blocks;
mod broadcasting;
mod construction;
mod copying;
pub mod deferred;
mod elements;
mod enums;
pub mod extents;
pub mod growing;
pub mod heap;
pub mod layouts;
mod lists;
pub mod naming;
mod pools;
mod records;
mod references;
pub mod sequences;
mod statements;
pub mod structure;
mod subscript;
