//! An OpenCL device as a back end.

use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use granum_launch::{Module, Schedule, Step, Target};
use opencl3::error_codes::CL_OUT_OF_HOST_MEMORY;
use parking_lot::Mutex;

use super::device::Device;
use super::handles::{Context, Program};
use super::pocl;
use super::queue::Queue;
use super::signals::KeepSignals;
use crate::backend::{self, Backend, Binary, Description, Memory, Result, Split, Worker, own};
use crate::backends::log::{first_error, refusal};
use crate::caller::Caller;
use crate::error::Error;
use crate::process::{self, Stack};

/// PoCL has been seen to refuse a good source, naming no error, while many processes built it at
/// once. After a pause, one of them has usually stored the binary.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_secs(1)];

pub(crate) struct OpenCl {
    pub(super) device: Device,
    context: OnceLock<Context>,
    starting: Mutex<()>,
}

impl OpenCl {
    pub(super) fn new(device: Device) -> Self {
        Self { device, context: OnceLock::new(), starting: Mutex::default() }
    }

    fn context(&self) -> Result<&Context> {
        process::refuse_if_forked()?;
        let _starting = self.starting.lock();
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let context = Context::new(&self.device)?;
        Ok(self.context.get_or_init(|| context))
    }

    /// Builds a program. The driver's compiler runs on this thread, whose stack may be small.
    fn finish(&self, program: &Program, module: &Module) -> Result {
        // Generated options hold no NUL.
        let options = CString::new(self.options(module)).unwrap_or_default();
        match Stack::new()?.run(|| program.build(&self.device, &options)) {
            Err(error) if error.code != CL_OUT_OF_HOST_MEMORY => {
                Err(refusal(program.log(&self.device), error.to_string()))
            }
            outcome => Ok(outcome?),
        }
    }

    fn build_once(&self, module: &Module) -> Result<Program> {
        let program = self.context()?.program_from_source(&module.source)?;
        self.finish(&program, module).map(|()| program)
    }
}

impl Backend for OpenCl {
    fn description(&self) -> &Description {
        &self.device.description
    }

    fn target(&self) -> &Target {
        &self.device.target
    }

    fn start(&self) -> Result {
        self.context().map(drop)
    }

    fn survives_fork(&self) -> bool {
        false
    }

    fn options(&self, module: &Module) -> String {
        module.build_options.clone() + &pocl::extra_options(self.description())
    }

    fn build(&self, module: &Module, _: &mut dyn Caller) -> Result<backend::Built> {
        let _signals = KeepSignals::new();
        let mut pauses = RETRY_PAUSES.into_iter();
        let program = loop {
            match (self.build_once(module), pauses.next()) {
                (Err(Error::Build { log, .. }), Some(pause)) if first_error(&log).is_none() => {
                    log::info!("the driver gave no reason for refusing a build; trying again");
                    std::thread::sleep(pause);
                }
                (outcome, _) => break outcome?,
            }
        };
        // PoCL makes its machine code here, so this counts as building.
        let bytes = Stack::new()?.run(|| program.export()).ok().filter(|bytes| !bytes.is_empty());
        Ok((Box::new(program), bytes))
    }

    fn load(&self, module: &Module, bytes: &[u8]) -> Result<Box<dyn Binary>> {
        let _signals = KeepSignals::new();
        let program = self.context()?.program_from_bytes(&self.device, bytes)?;
        self.finish(&program, module)?;
        Ok(Box::new(program))
    }

    fn worker(&self) -> Result<Box<dyn Worker>> {
        let (context, device) = (self.context()?, &self.device);
        // Our threads can share only dynamically scheduled steps, which the CPU schedule makes.
        let inline =
            (device.target.schedule == Schedule::Cpu).then(|| context.inline_queue(device));
        let (queue, is_inline) = match inline.flatten() {
            Some(queue) => (queue, true),
            None => (context.queue(device, false)?, false),
        };
        Ok(Box::new(QueueWorker { queue, is_inline }))
    }

    fn memory(&self) -> Option<&dyn Memory> {
        (!self.device.target.shares_memory).then_some(self)
    }
}

struct QueueWorker {
    queue: Queue,
    /// Whether the queue runs kernels on our thread, and not on the driver's.
    is_inline: bool,
}

impl Worker for QueueWorker {
    fn split(&self, step: Step) -> Split {
        match step.is_pool && self.is_inline {
            true => {
                let one = Step { global: [1; 3], ..step };
                Split { threads: step.global[0], step: one, can_pause: true }
            }
            // The driver spreads the work over threads of its own.
            false => Split { threads: 1, step, can_pause: step.is_pool },
        }
    }

    unsafe fn run(
        &mut self,
        function: &dyn backend::Function,
        step: &Step,
        _: &AtomicU64,
    ) -> Result {
        // SAFETY: passed on to the caller.
        unsafe { backend::Queue::run(&self.queue, function, step) }?;
        backend::Queue::finish(&self.queue)
    }
}

impl Memory for OpenCl {
    fn total_bytes(&self) -> u64 {
        self.device.memory_bytes
    }

    fn most_threads(&self) -> usize {
        // Oclgrind's queue crashes when two threads use it at once.
        if self.description().driver == "Oclgrind" { 1 } else { usize::MAX }
    }

    fn queue(&self, is_timed: bool) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(self.context()?.queue(&self.device, is_timed)?))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn backend::Buffer>> {
        Ok(Box::new(self.context()?.buffer(bytes)?))
    }

    fn pin(&self, queue: &dyn backend::Queue, bytes: usize) -> Result<usize> {
        let buffer = self.context()?.pinned_buffer(bytes)?;
        let address = own::<Queue>(queue)?.map(&buffer, bytes)?;
        std::mem::forget(buffer);
        Ok(address)
    }

    fn map(
        &self,
        queue: &dyn backend::Queue,
        bytes: usize,
    ) -> Option<(Box<dyn backend::Buffer>, usize)> {
        let buffer = self.context().ok()?.host_buffer(&self.device, bytes)?;
        let address = own::<Queue>(queue).ok()?.map(&buffer, bytes).ok()?;
        Some((Box::new(buffer), address))
    }
}
