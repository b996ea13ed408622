//! Devices, buffers, builds and launches: everything that talks to OpenCL.
//!
//! A [`Launcher`] runs one kernel on one [`Device`]. Arrays are the caller's memory and are up to
//! date when a launch returns, unless they come with a [`Storage`], which lets them stay on a
//! device with memory of its own. Only then may a launch be queued; its failure is reported by
//! the next call that waits. Any thread may call anything, and nothing here prints or panics.

mod array;
pub mod driver;
mod error;
mod host;
mod stats;

pub use array::Array;
pub use error::Error;
pub use host::Host;
pub use stats::{Stats, stats};

use granum_codegen::{Plan, Target};
use granum_ir::{Const, Kernel, Space};
use smallvec::SmallVec;
use std::sync::Arc;

pub struct Storage;

pub struct Device(Target);

/// The device that serves the GPU spaces or the CPU spaces. `None` means the Debug space.
/// After the first call this is one atomic load.
pub fn device(_wants_gpu: bool, _host: &mut dyn Host) -> Result<Option<&'static Device>, Error> {
    Ok(None)
}

impl Device {
    pub fn target(&self) -> &Target {
        &self.0
    }
}

/// A kernel, and the programs built from it for one device.
pub struct Launcher(Arc<Plan>);

impl Launcher {
    /// Builds nothing yet.
    pub fn new(device: &'static Device, kernel: Kernel) -> Self {
        Self(Arc::new(Plan::new(kernel, device.0.clone())))
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.0
    }

    /// Runs the kernel, and returns the parts of each accumulator, in order.
    ///
    /// # Safety
    /// Every array must describe live memory. After [`Error::Abandoned`] it must stay so for ever.
    pub unsafe fn launch(
        &self,
        _space: Space,
        _inputs: SmallVec<[Const; 8]>,
        _arrays: &[Array],
        _host: &mut dyn Host,
    ) -> Result<SmallVec<[Const; 2]>, Error> {
        Err(Error::Device("launching is not written yet".to_owned()))
    }

    /// The OpenCL C that this launch would use.
    pub fn source(
        &self,
        _space: Space,
        _inputs: SmallVec<[Const; 8]>,
        _arrays: &[Array],
    ) -> Result<String, Error> {
        Err(Error::Device("launching is not written yet".to_owned()))
    }
}

/// Waits for every queued launch, and reports the first that failed. It starts no driver.
pub fn fence(_host: &mut dyn Host) -> Result<(), Error> {
    Ok(())
}
