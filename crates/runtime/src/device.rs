//! Devices in use. Each is opened once and lives as long as the process, so that no driver is
//! asked to shut down while Python is.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use granum_launch::{Kernel, Module, Target};
use granum_store::Store;
use parking_lot::Mutex;

use crate::build::{Build, Builds};
use crate::discrete::Discrete;
use crate::driver::{self, Choice, Found, Kind};
use crate::shared::{History, Shared};
use crate::work::{Outcome, Request, Work};
use crate::{Array, Caller, Error, Export, Packing, Printed, cpus, process, stats};

pub struct Device {
    found: Found,
    engine: Engine,
    builds: Builds,
}

/// How launches reach the device.
enum Engine {
    Shared(Shared),
    Discrete(Box<Discrete>),
}

/// A module for one device. It is built at its first launch.
pub struct Executable {
    kernel: Arc<dyn Kernel>,
    module: Arc<Module>,
    build: Arc<Build>,
    history: Mutex<History>,
}

static OPEN: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());

/// The device that serves the GPU spaces or the CPU spaces. `None` means the Debug space.
/// After the first call this is one atomic load.
pub fn device(wants_gpu: bool, caller: &mut dyn Caller) -> Result<Option<&'static Device>, Error> {
    static CHOSEN: [OnceLock<Option<&'static Device>>; 2] = [const { OnceLock::new() }; 2];
    static WARNED_OF_NO_DRIVER: OnceLock<()> = OnceLock::new();
    let chosen = &CHOSEN[usize::from(wants_gpu)];
    if let Some(&device) = chosen.get() {
        return Ok(device);
    }
    let choice = driver::choose(if wants_gpu { Kind::Gpu } else { Kind::Cpu }, caller);
    if let Some(warning) = Store::shared().take_warning() {
        caller.warn(&warning);
    }
    let (found, warning) = match choice? {
        Choice::Device(found) => (Some(found), None),
        Choice::Fallback(found) => {
            let warning = format!("no usable GPU was found, so GPU spaces run on {}", found.name);
            (Some(found), wants_gpu.then_some(warning))
        }
        Choice::Debug => (None, None),
        Choice::NoDriver(advice) => (None, WARNED_OF_NO_DRIVER.set(()).ok().map(|()| advice)),
    };
    let device = found.map(Device::open).transpose()?;
    if let (Ok(()), Some(warning)) = (chosen.set(device), warning) {
        caller.warn(&warning);
    }
    Ok(device)
}

/// The GPU that CUDA knows by this number, if that back end is in use.
pub fn cuda_device(ordinal: u32) -> Result<Option<&'static Device>, Error> {
    driver::cuda(ordinal).map(Device::open).transpose()
}

/// Waits for every queued launch, and reports the first that failed. It starts no driver.
pub fn fence(caller: &mut dyn Caller) -> Result<(), Error> {
    fence_all(false, caller)
}

/// As [`fence`], but leaves out launches that the user has given up waiting for. A kernel
/// that is still running will not keep the process from ending.
pub fn fence_at_exit(caller: &mut dyn Caller) -> Result<(), Error> {
    process::guard_exit();
    fence_all(true, caller)
}

fn fence_all(is_exit: bool, caller: &mut dyn Caller) -> Result<(), Error> {
    if process::is_forked() {
        return Ok(());
    }
    let devices = OPEN.lock().clone();
    devices.into_iter().try_for_each(|device| match &device.engine {
        Engine::Shared(_) => Ok(()),
        Engine::Discrete(engine) => engine.queue.fence(is_exit, caller),
    })
}

impl Device {
    /// The one `Device` for `found`.
    pub fn open(found: Found) -> Result<&'static Self, Error> {
        let (backend, threads) = (found.backend(), cpus::threads()?);
        backend.start()?;
        let mut open = OPEN.lock();
        if let Some(device) = open.iter().find(|device| device.found == found) {
            return Ok(device);
        }
        let engine = match backend.memory() {
            None => {
                log::info!("using {} ({}) with {threads} threads", found.name, found.driver);
                Engine::Shared(Shared::new(backend, threads))
            }
            Some(memory) => {
                log::info!("using {} ({})", found.name, found.driver);
                Engine::Discrete(Box::new(Discrete::new(backend, memory, threads)?))
            }
        };
        let device = Box::leak(Box::new(Self { found, engine, builds: Builds::default() }));
        open.push(device);
        Ok(device)
    }

    pub fn target(&self) -> &Target {
        self.found.backend().target()
    }

    /// CUDA's number for the device, if it can use other libraries' arrays and streams.
    pub fn ordinal(&self) -> Option<u32> {
        Some(self.found.backend().memory()?.interop()?.ordinal())
    }

    /// Whether a CUDA stream of this device is being captured in a graph.
    pub fn is_capturing(&self, stream: usize) -> Result<bool, Error> {
        let interop = self.found.backend().memory().and_then(|memory| memory.interop());
        interop.map_or(Ok(false), |interop| interop.is_capturing(stream))
    }

    /// Puts a view's memory on this device, to be shared. `None` if that cannot be done.
    ///
    /// # Safety
    /// The array describes live memory.
    pub unsafe fn export(
        &'static self,
        array: &Array,
        caller: &mut dyn Caller,
    ) -> Result<Option<Export>, Error> {
        match &self.engine {
            Engine::Shared(_) => Ok(None),
            // SAFETY: passed on to the caller.
            Engine::Discrete(engine) => unsafe { engine.export(array, caller) },
        }
    }

    /// Builds nothing yet.
    pub fn executable(&self, kernel: Arc<dyn Kernel>, module: Arc<Module>) -> Executable {
        let build = self.builds.find(self.found.backend(), &module);
        Executable { kernel, module, build, history: Mutex::default() }
    }

    /// Checks the arrays of a launch, and gives them in the form that the kernel will see.
    pub fn admit<'a>(
        &self,
        kernel: &dyn Kernel,
        arrays: &'a [Array],
    ) -> Result<Packing<'a>, Error> {
        if !self.found.backend().survives_fork() {
            process::refuse_if_forked()?;
        }
        Packing::new(arrays, kernel, !self.target().shares_memory)
    }

    /// Runs a kernel.
    ///
    /// # Safety
    /// Every array must describe live memory, on the host or on this device, and stay so until the
    /// outcome's completion; after [`Error::Abandoned`], for ever. The streams are this device's.
    pub unsafe fn launch(
        &'static self,
        executable: &Executable,
        Request { arrays: packing, launch, streams }: Request,
        printed: &mut Printed,
        caller: &mut dyn Caller,
    ) -> Result<Outcome, Error> {
        let Executable { kernel, module, build, history } = executable;
        packing.refuse_read_only(&**kernel)?;
        let Some(launch) = launch else {
            stats::LAUNCHES.fetch_add(1, Relaxed);
            return Ok(Outcome::default());
        };
        let busy = process::Busy::new();
        let built = build.get(self.found.backend(), &**kernel, module, caller)?;
        stats::LAUNCHES.fetch_add(1, Relaxed);

        let work = Work { kernel, module, build, built, launch, arrays: packing.arrays(), streams };
        // SAFETY: the caller vouches for its arrays, and `packing` keeps their packed copies.
        let outcome = unsafe {
            packing.gather(&**kernel, caller)?;
            let outcome = match &self.engine {
                Engine::Shared(engine) => engine
                    .run(work, history, printed, caller)
                    .map(|words| Outcome { words, completion: None }),
                Engine::Discrete(engine) => engine.run(work, printed, caller),
            };
            outcome.and_then(|outcome| packing.scatter(&**kernel, caller).map(|()| outcome))
        };
        if let Err(Error::Abandoned) = outcome {
            std::mem::forget((packing, build.clone(), busy));
        }
        outcome
    }
}
