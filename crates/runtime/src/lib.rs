//! Devices, memory, builds and launches. Nothing here knows the compiler: see `granum_launch`.
//!
//! [`driver`] chooses a back end's device, and a [`Device`] builds and launches on it. Arrays are
//! the caller's memory and are up to date when a launch returns, unless they come with a
//! [`Storage`], which lets them stay on a device with memory of its own. Only then may a launch be
//! queued; its failure is reported by the next call that waits. Any thread may call anything, and
//! nothing here prints or panics.
//!
//! The modules form layers, and none imports a later one. From the bottom:
//!
//! 1. `error`, `printed`, `profile`, `stamp`, `stats`, `caller`, `cpus`, `installation`, `process`.
//! 2. `backend`, the interface; `backends`, which implement it; `driver`, which picks one; `build`.
//! 3. `queue`, a device's commands; `storage`, which copy is current; `array`; `packing`.
//! 4. `work`, one launch; `shared` and `discrete`, which run it; `device`.
//! 5. For whole functions: `routine`, their serial code; `heap`, their memory.

mod array;
mod backend;
mod backends;
mod build;
mod caller;
mod cpus;
mod device;
mod discrete;
pub mod driver;
mod error;
mod heap;
mod installation;
mod packing;
mod printed;
mod process;
pub mod profile;
mod queue;
mod routine;
mod shared;
mod stamp;
mod stats;
mod storage;
mod work;

pub use array::Array;
pub use caller::{Caller, Unattended};
pub use cpus::threads;
pub use device::{Device, Executable, cuda_device, device, fence, fence_at_exit};
pub use error::Error;
pub use heap::{Block, Heap};
pub use packing::Packing;
pub use printed::Printed;
pub use queue::Completion;
pub use routine::{Routine, host};
pub use stats::{Stats, stats};
pub use storage::{Access, Export, Storage};
pub use work::{Outcome, Request, Words};
