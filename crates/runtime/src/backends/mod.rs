//! The implementations of [`crate::backend::Backend`], and what they share.

pub(crate) mod cuda;
pub(crate) mod host;
mod log;
pub(crate) mod opencl;

use crate::backend::Description;

/// What `granum doctor` says of one device, or of one library that gave none.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The driver, or the compiler.
    pub library: String,
    /// The file, package or variable that names the library.
    pub origin: String,
    pub device: Option<Description>,
    /// `None` if the device built and ran a kernel.
    pub problem: Option<String>,
    pub fix: Option<String>,
}
