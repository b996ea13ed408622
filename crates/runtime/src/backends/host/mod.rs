//! The host back end: kernels for this machine's CPU, with no driver.
//!
//! `clang` compiles the OpenCL C, after `prelude.cl`, in a child process. The result is an ELF
//! object on every operating system, and `loader` copies it into memory and binds its calls to
//! `imports`. So no linker runs and no file is executed, and a binary is the same wherever the
//! CPU is. `groups` runs work-groups of several work-items.

mod backend;
mod child;
mod clang;
mod cpu;
mod groups;
mod imports;
mod loader;
mod relocations;

pub(crate) use self::backend::entry_of;
pub(crate) use self::groups::Entry;
pub(crate) use self::imports::Services;
use std::sync::OnceLock;

use granum_launch::{Module, Step};

use self::backend::Host;
use self::clang::Clang;
use self::cpu::Cpu;
use super::Finding;
use crate::backend::{Argument, Backend};
use crate::caller::Caller;
use crate::error::Error;
use crate::installation::{forced_schedule, pip, setting};

pub(crate) enum Search {
    Found(Box<Host>),
    /// The user turned it off, or it does not support this architecture.
    Off,
    /// The compiler that pip should have installed is missing or broken.
    Missing {
        problem: String,
        fix: String,
    },
}

impl Search {
    pub fn found(&self) -> Option<&Host> {
        if let Self::Found(host) = self { Some(host) } else { None }
    }
}

/// The back end. A setting that cannot be honoured is an error, and nothing is used in its place.
pub(crate) fn find(caller: &mut dyn Caller) -> Result<&'static Search, Error> {
    static KNOWN: OnceLock<Search> = OnceLock::new();
    if let Some(known) = KNOWN.get() {
        return Ok(known);
    }
    // No lock is held meanwhile, so that a fork leaves none behind.
    let search = search(caller)?;
    Ok(KNOWN.get_or_init(|| search))
}

fn search(caller: &mut dyn Caller) -> Result<Search, Error> {
    let (Some(cpu), Some(clang)) = (Cpu::chosen()?, Clang::chosen()) else {
        return Ok(Search::Off);
    };
    let schedule = forced_schedule()?;
    // Checked here, or a bad value would pass for a broken compiler.
    child::timeout()?;
    match clang.version(caller) {
        Ok(version) => Ok(Search::Found(Box::new(Host::new(clang, version, cpu, schedule)))),
        Err(Error::Device(problem)) if setting(clang::SETTING).is_some() => {
            Err(Error::Device(format!("{}: {problem}", clang::SETTING)))
        }
        Err(Error::Device(problem)) => {
            log::info!("passing over the host back end: {problem}");
            Ok(Search::Missing { problem, fix: repair() })
        }
        Err(other) => Err(other),
    }
}

fn repair() -> String {
    match setting(clang::SETTING) {
        Some(_) => {
            format!("Set {} to a clang of version 14 or later, or unset it.", clang::SETTING)
        }
        None => format!(
            "Run {}, or set {} to a clang of your own.",
            pip("--force-reinstall \"ziglang>=0.17,<0.18\""),
            clang::SETTING
        ),
    }
}

/// Builds and runs a trivial kernel, for `granum doctor`.
pub(crate) fn examine(caller: &mut dyn Caller) -> Result<Option<Finding>, Error> {
    let (Some(_), Some(clang)) = (Cpu::chosen()?, Clang::chosen()) else { return Ok(None) };
    let (device, problem) = match find(caller) {
        Ok(Search::Off) => return Ok(None),
        Ok(Search::Found(host)) => (Some(host.description().clone()), trial(host, caller).err()),
        Ok(Search::Missing { problem, .. }) => (None, Some(problem.clone())),
        Err(error) => (None, Some(error.to_string())),
    };
    let (library, origin) = clang.describe();
    Ok(Some(Finding { library, origin, device, fix: problem.as_ref().map(|_| repair()), problem }))
}

fn trial(host: &Host, caller: &mut dyn Caller) -> Result<(), String> {
    let source = "typedef struct { ulong address; } Arguments;\n\
                  __kernel void factorial(const Arguments args) {\n\
                  __global double *x = (__global double *)args.address;\n*x = tgamma(*x);\n}";
    let module = Module {
        source: source.to_owned(),
        entries: vec!["factorial".to_owned()],
        ..Module::default()
    };
    let mut x = 5.0;
    let mut run = || {
        let mut function = host.build(&module, caller)?.0.function("factorial")?;
        function.set_argument(0, Argument::Words(&[(&raw mut x).expose_provenance() as u64]))?;
        // SAFETY: the kernel touches `x` alone.
        unsafe { host.worker()?.run(&*function, &Step::ONE_ITEM, &0.into()) }
    };
    run().map_err(|error| error.to_string())?;
    if x == 24.0 { Ok(()) } else { Err("a trivial kernel gave a wrong result".to_owned()) }
}
