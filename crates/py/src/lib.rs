//! The py crate.
