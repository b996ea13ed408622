//! Kernel IR to low IR: how a device runs all the iterations, and how to launch that.
//!
//! A [`Plan`] is a kernel prepared for one [`Target`]. Each launch picks a [`Variant`], whose
//! [`Program`] holds the source and turns the launch into a [`Dispatch`]. Nothing here touches a
//! device, and equal input gives equal bytes.
//!
//! There are two schedules, `cpu` and `gpu`. Each has the same four parts:
//!
//! | Part | Job |
//! |---|---|
//! | `tuning` | Its constants |
//! | `choose` | Decides, and runs the loop passes that pay. It leaves remarks, and writes no low IR |
//! | `lower` | Builds the low IR for that choice, on what the two share in [`lower`] |
//! | `geometry` | Lays out one launch: how many workers or work-groups, and their parameters |

mod context;
mod cpu;
mod explain;
mod float64;
mod gpu;
mod launch;
mod lower;
mod parameters;
mod plan;
mod program;
mod serial;
mod short_loops;
mod trips;
mod work;

pub use context::Unfit;
pub use granum_launch::{Dispatch, Parameter, Schedule, Step, Target, status};
pub use granum_passes::program::Outlined;
pub use launch::Planned;
pub use plan::{Plan, Variant};
pub use program::Program;
pub use serial::{Serial, Site};
