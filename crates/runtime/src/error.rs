//! What can go wrong between a translated kernel and its results.

use std::sync::Arc;

use granum_codegen::{Plan, Unfit, status::Record};
use granum_ir::Span;
use opencl_sys::{CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY};

use crate::driver::CallError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no such device, or the driver failed.
    #[error("{0}")]
    Device(String),
    /// The driver refused the generated code. `span` is the line that it blames, or else the `def`.
    #[error("the driver could not build the kernel: {summary}")]
    Build { summary: String, log: String, span: Span },
    #[error(transparent)]
    Unfit(#[from] Unfit),
    #[error("{0}")]
    OutOfMemory(String),
    /// The kernel writes the array at this position.
    #[error("array {array} is read-only")]
    ReadOnly { array: usize },
    /// An iteration failed, perhaps in an earlier launch that was queued.
    #[error("kernel {} failed", plan.kernel().name)]
    Failed { plan: Arc<Plan>, record: Record },
    /// [`crate::Host::is_interrupted`] said so. The kernel no longer touches the caller's memory.
    #[error("interrupted")]
    Interrupted,
    /// As `Interrupted`, but the kernel would not stop: its arrays must never be freed.
    #[error("interrupted, and the kernel is still running")]
    Abandoned,
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error.code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
                Self::OutOfMemory(format!("the device is out of memory: {error}"))
            }
            _ => Self::Device(format!("the driver failed: {error}")),
        }
    }
}

/// Zeros, or an error where `vec!` would abort.
pub(crate) fn zeroed_words(count: usize) -> Result<Vec<u64>, Error> {
    let mut words = Vec::new();
    words.try_reserve_exact(count).map_err(|_| {
        Error::OutOfMemory(format!("cannot allocate {} bytes", count.saturating_mul(8)))
    })?;
    words.resize(count, 0);
    Ok(words)
}
