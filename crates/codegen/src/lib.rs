//! IR to OpenCL C, and how to launch it.
//!
//! A [`Plan`] is a kernel prepared for one [`Target`]. Each launch picks a [`Variant`], whose
//! [`Program`] holds the source and turns the launch into a [`Dispatch`]. Nothing here touches a
//! driver, and equal input gives equal bytes.

mod c;
mod cpu;
mod gpu;
mod plan;
mod program;
pub mod status;
mod target;

pub use plan::{Plan, Variant};
pub use program::{Dispatch, Parameter, Program, Step, Unfit};
pub use target::{Schedule, Target};
