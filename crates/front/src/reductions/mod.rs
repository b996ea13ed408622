//! Reductions and scans: their accumulators, and how the parts of each are joined.
//!
//! An annotation such as `pk.Max[T]`, or the launch's `reducer=`, says how. A plain accumulator is
//! usually a sum, but its body may as well say `acc = max(acc, x)`. So the translated body is run on
//! symbols (`symbolic`), and the accumulator's new value is matched against each reducer (`forms`).
//! That sees through helpers, early returns and loops, so the spelling does not matter.

pub mod accumulators;
pub mod forms;
mod iteration;
pub mod symbolic;
