//! Values that hold other values: arrays, lists and records.

pub mod aliases;
pub mod arrays;
mod blocks;
mod elements;
pub mod records;
mod subscript;
