//! Devices in use. Each is opened once and lives as long as the process, so that no driver is
//! asked to shut down while Python is.

use std::sync::OnceLock;

use granum_codegen::Target;
use granum_store::Store;
use parking_lot::Mutex;

use crate::build::Builds;
use crate::discrete::Discrete;
use crate::driver::{self, Choice, Found, Kind};
use crate::handles::Context;
use crate::shared::Shared;
use crate::{Error, Host, process};

pub struct Device {
    pub(crate) found: &'static Found,
    pub(crate) context: &'static Context,
    pub(crate) engine: Engine,
    pub(crate) builds: Builds,
}

/// How launches reach the device.
pub(crate) enum Engine {
    Shared(Shared),
    Discrete(Box<Discrete>),
}

static OPEN: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());

/// The device that serves the GPU spaces or the CPU spaces. `None` means the Debug space.
/// After the first call this is one atomic load.
pub fn device(wants_gpu: bool, host: &mut dyn Host) -> Result<Option<&'static Device>, Error> {
    static CHOSEN: [OnceLock<Option<&'static Device>>; 2] = [const { OnceLock::new() }; 2];
    static WARNED_OF_NO_DRIVER: OnceLock<()> = OnceLock::new();
    let chosen = &CHOSEN[usize::from(wants_gpu)];
    if let Some(&device) = chosen.get() {
        return Ok(device);
    }
    process::refuse_if_forked()?;
    let choice = driver::choose(if wants_gpu { Kind::Gpu } else { Kind::Cpu });
    if let Some(warning) = Store::shared().take_warning() {
        host.warn(&warning);
    }
    let (found, warning) = match choice.map_err(|error| Error::Device(error.to_string()))? {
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
        host.warn(&warning);
    }
    Ok(device)
}

/// Waits for every queued launch, and reports the first that failed. It starts no driver.
pub fn fence(host: &mut dyn Host) -> Result<(), Error> {
    fence_all(false, host)
}

/// As [`fence`], but leaves out launches that the user has given up waiting for. A kernel
/// that is still running will not keep the process from ending.
pub fn fence_at_exit(host: &mut dyn Host) -> Result<(), Error> {
    process::guard_exit();
    fence_all(true, host)
}

fn fence_all(is_exit: bool, host: &mut dyn Host) -> Result<(), Error> {
    if process::is_forked() {
        return Ok(());
    }
    let devices = OPEN.lock().clone();
    devices.into_iter().try_for_each(|device| match &device.engine {
        Engine::Shared(_) => Ok(()),
        Engine::Discrete(engine) => engine.fence(is_exit, host),
    })
}

/// Lets a CPU's driver finish starting, which it leaves until it is asked for a context. A GPU's
/// context takes device memory, so it waits until that GPU is certain to be used.
pub fn start(found: &'static Found) {
    if found.kind == Kind::Cpu && !process::is_forked() {
        // The first launch reports a failure.
        _ = context(found);
    }
}

fn context(found: &'static Found) -> Result<&'static Context, Error> {
    static MADE: Mutex<Vec<(&'static Found, &'static Context)>> = Mutex::new(Vec::new());
    let mut made = MADE.lock();
    if let Some(&(_, context)) = made.iter().find(|(owner, _)| std::ptr::eq(*owner, found)) {
        return Ok(context);
    }
    let context = Box::leak(Box::new(Context::new(found)?));
    made.push((found, context));
    Ok(context)
}

impl Device {
    /// The one `Device` for `found`.
    pub fn open(found: &'static Found) -> Result<&'static Self, Error> {
        process::refuse_if_forked()?;
        let mut open = OPEN.lock();
        if let Some(device) = open.iter().find(|device| std::ptr::eq(device.found, found)) {
            return Ok(device);
        }
        let threads = process::threads()?;
        let context = context(found)?;
        let engine = if found.target.shares_memory {
            log::info!("using {} ({}) with {threads} threads", found.name, found.driver);
            Engine::Shared(Shared::new(found, context, threads))
        } else {
            log::info!("using {} ({})", found.name, found.driver);
            Engine::Discrete(Box::new(Discrete::new(found, context, threads)?))
        };
        let device =
            Box::leak(Box::new(Self { found, context, engine, builds: Builds::default() }));
        open.push(device);
        Ok(device)
    }

    pub fn target(&self) -> &Target {
        &self.found.target
    }
}
