//! The serial code of a whole function, which runs on the calling thread and calls back for services.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use granum_launch::{Kernel, Module};

use crate::backends::host::{self, Entry, Services};
use crate::build::{Build, Builds};
use crate::caller::Caller;
use crate::driver::{self, Found};
use crate::error::Error;
use crate::profile::{self, Activity};

pub struct Routine {
    host: Found,
    kernel: Arc<dyn Kernel>,
    module: Arc<Module>,
    build: Arc<Build>,
    entry: OnceLock<Entry>,
}

/// The back end that builds routines, whichever device runs the kernels.
pub fn host(caller: &mut dyn Caller) -> Result<Found, Error> {
    let missing = "a `pk.jit` function needs clang for its serial code; `granum doctor` says why there is none";
    driver::host(caller)?.ok_or_else(|| Error::Device(missing.to_owned()))
}

impl Routine {
    /// Builds nothing yet.
    pub fn new(host: Found, kernel: Arc<dyn Kernel>, module: Arc<Module>) -> Self {
        static BUILDS: OnceLock<Builds> = OnceLock::new();
        let build = BUILDS.get_or_init(Builds::default).find(host.backend(), &module);
        Self { host, kernel, module, build, entry: OnceLock::new() }
    }

    fn entry(&self, caller: &mut dyn Caller) -> Result<Entry, Error> {
        if let Some(&entry) = self.entry.get() {
            return Ok(entry);
        }
        let built = self.build.get(self.host.backend(), &*self.kernel, &self.module, caller)?;
        let entry = host::entry_of(&*built.take_functions()?[0])?;
        Ok(*self.entry.get_or_init(|| entry))
    }

    /// Runs the code. `words` are its arguments, followed by room for two more. It calls `serve`
    /// with the number of a site and the words of `exchange` after the first, and ends if that gives
    /// false.
    ///
    /// # Safety
    /// The arguments describe live memory, and `exchange` is as long as the code needs. `serve` gives
    /// what each site expects, and does not unwind.
    pub unsafe fn run(
        &self,
        words: &mut [u64],
        exchange: &mut [u64],
        serve: &mut dyn FnMut(usize, &mut [u64]) -> bool,
        caller: &mut dyn Caller,
    ) -> Result<(), Error> {
        let entry = self.entry(caller)?;
        let (start, mut serving) = (profile::is_recording().then(Instant::now), Duration::ZERO);
        let mut timed = |site, words: &mut [u64]| {
            let asked = start.map(|_| Instant::now());
            let goes_on = serve(site, words);
            serving += asked.map_or(Duration::ZERO, |asked| asked.elapsed());
            goes_on
        };
        let mut services = Services { serve: &mut timed, words: exchange.len() - 1 };
        exchange[0] = (&raw mut services).expose_provenance() as u64;
        // The last parameter is the workspace.
        words[words.len() - 1] = exchange.as_mut_ptr().expose_provenance() as u64;
        // SAFETY: passed on to the caller. `self.build` keeps the code.
        unsafe { entry(words.as_ptr(), std::ptr::null_mut()) };
        if let Some(start) = start {
            profile::record(
                Activity::Launch,
                Some(self.kernel.name()),
                start,
                start.elapsed() - serving,
                0,
            );
        }
        Ok(())
    }
}
