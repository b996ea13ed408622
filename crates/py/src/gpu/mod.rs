//! GPU memory that is shared with other libraries: theirs in launches, and a view's in theirs.

mod array;
mod capture;
mod dlpack;
mod export;
mod pending;
mod torch;

pub use array::{DEFAULT_STREAM, GpuArray, GpuKind};
pub use capture::capturing_stream;
pub use export::SharedMemory;
pub use pending::{Owners, keep_arrays_until, wait_for_all};
pub use torch::{TensorReader, Writes};
