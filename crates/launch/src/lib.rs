//! What the compiler and the runtime agree on, so that neither depends on the other.
//!
//! The runtime describes a device as a [`Target`]. The compiler answers with a [`Module`] of
//! OpenCL C, and lays out each [`Launch`] of it as a [`Dispatch`]. While it runs, the kernel and
//! the runtime talk through the [`status`] words.

mod dispatch;
mod module;
pub mod status;
mod target;
pub mod testing;

pub use dispatch::{Alternative, Dispatch, Launch, Step};
pub use module::{Kernel, Module, Parameter};
pub use target::{Schedule, Target};
