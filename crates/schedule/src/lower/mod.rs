//! The lowering that both schedules share: one iteration as scalar low IR, and the module around
//! it.
//!
//! A schedule builds the loops that surround an iteration, and calls [`Builder::block`] for the
//! iteration itself, with a [`Lowering`] for the statements that it wants to treat differently.

mod atomics;
mod builder;
mod control;
mod expr;
mod failure;
mod heap;
mod module;
mod scratch;
mod stmt;
mod totals;

pub(crate) use atomics::refuse_wide_atomics;
pub(crate) use builder::{Builder, Jump, Name};
pub(crate) use control::Header;
pub(crate) use expr::{arithmetic, from_stored, mul_hi};
pub(crate) use failure::Failure;
pub(crate) use module::Lowered;
pub(crate) use scratch::add_scratch_failures;
pub(crate) use stmt::{Lowering, Plain};
pub(crate) use totals::{Table, Totals};
