//! Chooses a device among the back ends, starting no more of them than will settle the question.

use std::ops::Deref;

use crate::backend::Backend;
pub use crate::backend::{Description, Kind};
pub use crate::backends::Finding;
use crate::backends::cuda;
pub use crate::backends::cuda::gpu_holding;
use crate::backends::host::{self, Search};
use crate::backends::opencl::{self, Drivers};
pub use crate::backends::opencl::{PROBE_COMMAND, serve_probe};
use crate::installation::word;
pub use crate::installation::{Installation, set_installation};
use crate::{Caller, Error};

/// A device that works. It lives as long as the process.
#[derive(Clone, Copy)]
pub struct Found(&'static dyn Backend);

impl Found {
    fn of(backend: &'static impl Backend) -> Self {
        Self(backend)
    }

    pub(crate) fn backend(self) -> &'static dyn Backend {
        self.0
    }

    pub fn target(self) -> &'static granum_launch::Target {
        self.0.target()
    }

    /// Lets a CPU's driver finish starting. A GPU's context takes device memory, so it waits until
    /// that GPU is certain to be used.
    pub fn start(self) {
        if self.kind == Kind::Cpu {
            // The first launch reports a failure.
            _ = self.0.start();
        }
    }
}

impl Deref for Found {
    type Target = Description;

    fn deref(&self) -> &Description {
        self.0.description()
    }
}

impl PartialEq for Found {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self.0, other.0)
    }
}

pub enum Choice {
    Device(Found),
    /// There is no device of the kind asked for.
    Fallback(Found),
    /// `GRANUM_DEVICE=debug`.
    Debug,
    /// Holds a warning that says what to install.
    NoDriver(String),
}

/// The device for a space of this kind, unless `GRANUM_DEVICE` says otherwise.
pub fn choose(kind: Kind, caller: &mut dyn Caller) -> Result<Choice, Error> {
    let choice = match word("GRANUM_DEVICE").as_deref() {
        Some("debug") => Choice::Debug,
        Some(wanted) => {
            let device = match wanted {
                "cpu" => best(Kind::Cpu, caller)?,
                "gpu" => best(Kind::Gpu, caller)?,
                "host" => host::find(caller)?.found().map(Found::of),
                "cuda" => cuda::devices().first().map(Found::of),
                "opencl" => opencl(kind)?,
                part => Drivers::lock()?.named(part, kind).map(Found::of),
            };
            match device {
                Some(device) => Choice::Device(device),
                None => return Err(no_match(wanted, caller)?),
            }
        }
        None => match best(kind, caller)? {
            Some(device) => Choice::Device(device),
            None => match best(kind.other(), caller)? {
                Some(device) => Choice::Fallback(device),
                None => Choice::NoDriver(format!(
                    "no usable compiler or OpenCL driver was found, so kernels run in the Python \
                     interpreter and are very slow. {} `granum doctor` says more.",
                    install_advice(caller)
                )),
            },
        },
    };
    if let Choice::Device(device) | Choice::Fallback(device) = choice {
        let Description { name, driver, driver_version, .. } = &*device;
        log::info!("{kind} spaces use {name} ({driver} {driver_version})");
    }
    Ok(choice)
}

fn best(kind: Kind, caller: &mut dyn Caller) -> Result<Option<Found>, Error> {
    if kind == Kind::Cpu
        && !opencl::is_simulated()
        && let Some(host) = host::find(caller)?.found()
    {
        return Ok(Some(Found::of(host)));
    }
    if kind == Kind::Gpu
        && !opencl::is_simulated()
        && let Some(gpu) = cuda::devices().first()
    {
        return Ok(Some(Found::of(gpu)));
    }
    Ok(Drivers::lock()?.of_kind(kind).map(Found::of))
}

pub(crate) fn host(caller: &mut dyn Caller) -> Result<Option<Found>, Error> {
    Ok(host::find(caller)?.found().map(Found::of))
}

/// The devices of every back end but OpenCL's, which are slower to start.
fn without_drivers(caller: &mut dyn Caller) -> Result<impl Iterator<Item = Found> + use<>, Error> {
    let host = host::find(caller)?.found().map(Found::of);
    Ok(host.into_iter().chain(cuda::devices().iter().map(Found::of)))
}

/// The best OpenCL device for a space of this kind.
pub fn opencl(kind: Kind) -> Result<Option<Found>, Error> {
    let mut drivers = Drivers::lock()?;
    Ok(drivers.of_kind(kind).or_else(|| drivers.of_kind(kind.other())).map(Found::of))
}

/// The GPU that CUDA knows by this number, if that back end is in use.
pub fn cuda(ordinal: u32) -> Option<Found> {
    cuda::devices().get(ordinal as usize).map(Found::of)
}

/// Whether `GRANUM_DEVICE` decides where every launch runs.
pub fn is_forced() -> bool {
    word("GRANUM_DEVICE").is_some()
}

fn no_match(wanted: &str, caller: &mut dyn Caller) -> Result<Error, Error> {
    let others = without_drivers(caller)?.map(|found| Description::clone(&found));
    let describe = |it: Description| {
        format!("{} ({}, {})", it.name.escape_debug(), it.kind, it.driver.escape_debug())
    };
    let usable: Vec<_> = others.chain(Drivers::lock()?.all()).map(describe).collect();
    Ok(Error::Device(format!(
        "GRANUM_DEVICE={wanted:?} matches no usable device. Usable devices: {}. \
         `granum doctor` explains each driver.",
        if usable.is_empty() { "none".to_owned() } else { usable.join(", ") }
    )))
}

/// Every device that works; none under `GRANUM_DEVICE=debug`.
pub fn usable(caller: &mut dyn Caller) -> Result<Vec<Found>, Error> {
    if word("GRANUM_DEVICE").as_deref() == Some("debug") {
        return Ok(Vec::new());
    }
    Ok(without_drivers(caller)?
        .chain(Drivers::lock()?.load_all().into_iter().map(Found::of))
        .collect())
}

/// Tries every back end afresh. It loads no OpenCL driver into this process.
pub fn examine(caller: &mut dyn Caller) -> Result<Vec<Finding>, Error> {
    Ok(host::examine(caller)?
        .into_iter()
        .chain(cuda::examine(caller))
        .chain(opencl::examine()?)
        .collect())
}

/// Sentences that say how to get compiled kernels on this machine's CPU.
pub fn install_advice(caller: &mut dyn Caller) -> String {
    match host::find(caller) {
        Ok(Search::Missing { problem, fix }) => format!("The cause: {problem}. {fix}"),
        _ => opencl::install_advice(),
    }
}
