//! What can go wrong between generated source and its results.

use std::sync::Arc;

use granum_launch::Kernel;
use granum_launch::status::Record;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no such device, or the driver failed.
    #[error("{0}")]
    Device(String),
    /// The compiler refused the generated code, crashed or hung. `line` is the one that it blames.
    #[error("the kernel could not be built: {summary}")]
    Build { summary: String, log: String, line: Option<usize> },
    /// The device cannot run a launch of this shape.
    #[error("{0}")]
    Unfit(String),
    #[error("{0}")]
    OutOfMemory(String),
    /// The kernel writes the array at this position.
    #[error("array {array} is read-only")]
    ReadOnly { array: usize },
    /// An iteration failed, perhaps in an earlier launch that was queued.
    #[error("kernel {} failed", kernel.name())]
    Failed { kernel: Arc<dyn Kernel>, record: Record },
    /// [`crate::Caller::is_interrupted`] said so. The kernel no longer touches the caller's memory.
    #[error("interrupted")]
    Interrupted,
    /// As `Interrupted`, but the kernel would not stop: its arrays must never be freed.
    #[error("interrupted, and the kernel is still running")]
    Abandoned,
}

/// Zeros, or an error where `vec!` would abort. Pages that are never used are never touched.
pub(crate) fn zeroed_words(count: usize) -> Result<Vec<u64>, Error> {
    let no_room =
        || Error::OutOfMemory(format!("cannot allocate {} bytes", count.saturating_mul(8)));
    let layout = std::alloc::Layout::array::<u64>(count.max(1)).map_err(|_| no_room())?;
    // SAFETY: the size is not zero.
    let words =
        std::ptr::NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) }).ok_or_else(no_room)?;
    // SAFETY: the global allocator gave this layout, and zeros are valid words.
    Ok(unsafe { Vec::from_raw_parts(words.as_ptr().cast(), count, count.max(1)) })
}
