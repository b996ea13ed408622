//! Analyses that several passes share. They change no kernel.

pub mod dependence;
mod omega;
