//! The parts of the translator's state.
//!
//! Each part has one job and keeps its own invariants. None of them knows the `Translator`, which
//! owns them and has the operations that need several.

pub mod budget;
pub mod builder;
pub mod calls;
pub mod diagnostics;
pub mod frames;
pub mod inputs;
pub mod lookups;
pub mod paths;
pub mod places;
pub mod records;
pub mod variables;
