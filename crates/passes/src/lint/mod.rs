//! Warnings about kernels that run, but perhaps not as their authors meant.

mod races;

pub use races::Races;
