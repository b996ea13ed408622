//! Builds and runs a trivial kernel on a device. Either step may crash the process.

use granum_launch::{Module, Step};

use super::backend::OpenCl;
use super::device::Device;
use super::signals::KeepSignals;
use crate::backend::{Argument, Backend, Binary, Memory, Queue};
use crate::caller::Unattended;
use crate::error::Error;

const SOURCE: &str = "
kernel void answer(ulong value, global ulong *out) { *out = value + 1; }
kernel void peek(ulong address, global ulong *out) { *out = *(global ulong *)address; }
";
const SAMPLE: u64 = 0x0123_4567_89ab_cdef;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("it cannot build a trivial kernel: {0}\n{1}")]
    Build(String, String),
    #[error("it cannot run a trivial kernel: {0}")]
    Run(Error),
    #[error("a trivial kernel gave a wrong result")]
    WrongResult,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Build { summary, log, .. } => Self::Build(summary, log),
            other => Self::Run(other),
        }
    }
}

/// A device that has passed.
pub(super) struct Trial {
    binary: Box<dyn Binary>,
    queue: Box<dyn Queue>,
    backend: OpenCl,
    _signals: KeepSignals,
}

impl Trial {
    pub(super) fn pass(device: Device) -> Result<Self, Failure> {
        let _signals = KeepSignals::new();
        let backend = OpenCl::new(device);
        let queue = backend.queue(false)?;
        let module = Module { source: SOURCE.to_owned(), ..Module::default() };
        let (binary, _) = backend.build(&module, &mut Unattended)?;
        let trial = Self { binary, queue, backend, _signals };
        if trial.run("answer", SAMPLE)? != SAMPLE + 1 {
            return Err(Failure::WrongResult);
        }
        Ok(trial)
    }

    /// Whether a kernel can follow a pointer into this process. If not, it may well crash.
    pub(super) fn reads_host_memory(&self) -> bool {
        static CELL: u64 = SAMPLE;
        self.run("peek", (&raw const CELL).expose_provenance() as u64).ok() == Some(SAMPLE)
    }

    fn run(&self, name: &str, argument: u64) -> Result<u64, Error> {
        let mut function = self.binary.function(name)?;
        let out = self.backend.allocate(size_of::<u64>())?;
        function.set_argument(0, Argument::Words(&[argument]))?;
        function.set_argument(1, Argument::Buffer(&*out))?;
        // Leaked, since a read that cannot be waited for may still arrive.
        let result = Box::into_raw(Box::new(0u64));
        // SAFETY: the driver keeps `out` while it is in use, and `result` is never freed.
        unsafe {
            self.queue.run(&*function, &Step::ONE_ITEM)?;
            self.queue.read((&*out, 0), result.expose_provenance(), size_of::<u64>())?.wait()?;
            Ok(*result)
        }
    }
}
