//! Devices, buffers, builds and launches: everything that talks to OpenCL.
//!
//! A [`Launcher`] runs one kernel on one [`Device`]. Arrays are the caller's memory and are up to
//! date when a launch returns, unless they come with a [`Storage`], which lets them stay on a
//! device with memory of its own. Only then may a launch be queued; its failure is reported by
//! the next call that waits. Any thread may call anything, and nothing here prints or panics.

mod array;
mod build;
mod device;
mod discrete;
pub mod driver;
mod error;
mod handles;
mod host;
mod launcher;
mod packing;
mod process;
pub mod profile;
mod shared;
mod stats;
mod storage;

pub use array::Array;
pub use device::{Device, device, fence, fence_at_exit, start};
pub use error::Error;
pub use host::Host;
pub use launcher::Launcher;
pub use stats::{Stats, stats};
pub use storage::{Access, Storage};
