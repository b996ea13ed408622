//! IR to OpenCL C, and how to launch it.
//!
//! A [`Plan`] is a kernel prepared for one [`Target`]. Each launch picks a [`Variant`], whose
//! [`Program`] holds the source and turns the launch into a [`Dispatch`]. Nothing here touches a
//! device, and equal input gives equal bytes.

mod c;
mod cpu;
mod gpu;
mod launch;
mod parameters;
mod plan;
mod program;

pub use granum_launch::{Dispatch, Parameter, Schedule, Step, Target, status};
pub use launch::Planned;
pub use plan::{Plan, Variant};
pub use program::{Program, Unfit};

const _: () = assert!(granum_ir::MAX_FAILURE_VALUES == status::FAILURE_VALUES);
