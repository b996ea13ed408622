//! The normal form, which both modes start from.
//!
//! - Every `For` steps by one, and runs all its trips. There is no `Scope`, and the only `Exit` is
//!   the last statement of a `Loop`, under an `If`. So each block runs from its start to its end.
//! - A local is a *value* or a *variable*. One statement assigns a value, and only the rest of that
//!   block reads it. A variable occurs only in `value = variable`, `variable = value` and
//!   `variable = variable ± value`, or as a launch's accumulator.
//! - Each float operation is a statement of its own, on values and constants. So is each condition,
//!   bound and address.
//! - An active launch is a plain loop or a sum, and its arrays are the same in every iteration.

mod exits;
mod independent;
mod launches;
mod names;

pub use exits::remove_exits;
pub use independent::launch_independent_loops;
pub use launches::simplify_launches;
pub use names::{as_update, is_only_updated, name_operations};
