//! Builds and runs a trivial kernel on a device. Either step may crash the process.

use std::ffi::CStr;

use granum_codegen::Step;

use super::{CallError, Found, KeepSignals};
use crate::build::retrying;
use crate::handles::{Binary, Context, Queue};

const SOURCE: &str = "
kernel void answer(ulong value, global ulong *out) { *out = value + 1; }
kernel void peek(ulong address, global ulong *out) { *out = *(global ulong *)address; }
";
const SAMPLE: u64 = 0x0123_4567_89ab_cdef;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("it cannot build a trivial kernel: {0}\n{1}")]
    Build(CallError, String),
    #[error("it cannot run a trivial kernel: {0}")]
    Run(#[from] CallError),
    #[error("a trivial kernel gave a wrong result")]
    WrongResult,
}

/// A device that has passed.
pub(super) struct Trial {
    binary: Binary,
    queue: Queue,
    context: Context,
    _signals: KeepSignals,
}

impl Trial {
    pub(super) fn pass(device: &Found) -> Result<Self, Failure> {
        let _signals = KeepSignals::new();
        let context = Context::new(device)?;
        let queue = context.queue(device, false)?;
        let build = || {
            let binary = context.binary_from_source(SOURCE)?;
            binary.build(device, c"").map_err(|error| Failure::Build(error, binary.log(device)))?;
            Ok(binary)
        };
        let binary = retrying(build, |failure| match failure {
            Failure::Build(_, log) => Some(log),
            Failure::Run(_) | Failure::WrongResult => None,
        })?;
        let trial = Self { binary, queue, context, _signals };
        if trial.run(c"answer", SAMPLE)? != SAMPLE + 1 {
            return Err(Failure::WrongResult);
        }
        Ok(trial)
    }

    /// Whether a kernel can follow a pointer into this process. If not, it may well crash.
    pub(super) fn reads_host_memory(&self) -> bool {
        static CELL: u64 = SAMPLE;
        self.run(c"peek", (&raw const CELL).expose_provenance() as u64) == Ok(SAMPLE)
    }

    fn run(&self, name: &CStr, argument: u64) -> Result<u64, CallError> {
        let mut function = self.binary.function(name)?;
        let out = self.context.buffer(size_of::<u64>())?;
        function.set_words(&[argument])?;
        function.set_buffer(1, &out)?;
        let one_item = Step { entry: 0, global: [1; 3], local: [1; 3], is_pool: false };
        // Leaked, since a read that cannot be waited for may still arrive.
        let result = Box::into_raw(Box::new(0u64));
        // SAFETY: the driver keeps `out` while it is in use, and `result` is never freed.
        unsafe {
            self.queue.run(&function, &one_item)?;
            self.queue.read(&out, 0, result.expose_provenance(), size_of::<u64>())?.wait()?;
            Ok(*result)
        }
    }
}
