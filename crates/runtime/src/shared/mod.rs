//! Launches on a device that runs in this process and sees its memory.
//!
//! Kernels are given host addresses, so there are no buffers and no copies, and each launch has
//! ended when it returns. Launches from several threads each get a crew, and share out the cores.

mod crew;
mod history;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use granum_codegen::{Dispatch, Parameter, status};
use parking_lot::Mutex;

use self::crew::Crew;
pub(crate) use self::history::History;
use self::history::Magnitudes;
use crate::driver::Found;
use crate::error::zeroed_words;
use crate::handles::{Context, Function};
use crate::launcher::{Printed, Results, Work};
use crate::profile::{self, Activity};
use crate::{Access, Error, Host};

/// The longest launch, in seconds, that the caller takes part in.
const SHORT: f32 = 20e-3;
const CACHE_LINE_WORDS: usize = 8;
/// A larger workspace is not kept for the next launch.
const KEPT_WORKSPACE_WORDS: usize = 1 << 23;

pub(crate) struct Shared {
    found: &'static Found,
    context: &'static Context,
    threads: usize,
    idle: Mutex<Vec<Station>>,
    launches: AtomicUsize,
}

/// What a launch needs to itself.
struct Station {
    crew: Crew,
    workspace: Vec<u64>,
    output: Vec<u64>,
}

impl Shared {
    pub fn new(found: &'static Found, context: &'static Context, threads: usize) -> Self {
        Self { found, context, threads, idle: Mutex::default(), launches: 0.into() }
    }

    /// # Safety
    /// As for [`crate::Launcher::launch`].
    pub unsafe fn run(
        &self,
        work: Work,
        printed: &mut Printed,
        host: &mut dyn Host,
    ) -> Result<Results, Error> {
        for (position, array) in work.arrays.iter().enumerate() {
            // SAFETY: passed on to the caller.
            unsafe { array.bring_to_host(Access::of(work.plan, position), host) }?;
        }
        let mut functions = work.built.take_functions()?;
        let idle = self.idle.lock().pop();
        let mut station = idle.map_or_else(|| self.new_station(), Ok)?;
        let threads = (self.threads / (self.launches.fetch_add(1, Relaxed) + 1)).max(1);
        // SAFETY: passed on to the caller; what is ours is leaked below if need be.
        let outcome = unsafe { self.run_at(&mut station, &mut functions, &work, threads, host) };
        self.launches.fetch_sub(1, Relaxed);
        if let Err(Error::Abandoned) = outcome {
            std::mem::forget((station, functions));
            return outcome;
        }
        if work.program.prints || outcome.is_err() {
            let length = station.crew.slot()[status::OUTPUT_LENGTH].load(Relaxed);
            *printed =
                Printed::new(&station.output[..station.output.len().min(length as usize)], length);
            station.crew.slot().iter().for_each(|word| word.store(0, Relaxed));
        }
        if station.workspace.len() > KEPT_WORKSPACE_WORDS {
            station.workspace = Vec::new();
        }
        self.idle.lock().push(station);
        work.built.give_back(functions);
        outcome
    }

    fn new_station(&self) -> Result<Station, Error> {
        let crew = Crew::new(self.found, self.context, self.threads)?;
        Ok(Station { crew, workspace: Vec::new(), output: Vec::new() })
    }

    unsafe fn run_at(
        &self,
        station: &mut Station,
        functions: &mut [Function],
        work: &Work,
        threads: usize,
        host: &mut dyn Host,
    ) -> Result<Results, Error> {
        let magnitudes = Magnitudes::of(work.launch);
        let forecast = work.history.lock().forecast(&magnitudes);
        let is_serial = work.launch.space.serial;
        let workers = if is_serial || forecast.is_for_one_thread { 1 } else { threads };
        // The watchdog can free the caller only between blocks.
        let is_short =
            forecast.seconds < SHORT * workers as f32 && !is_serial && !work.may_loop_for_ever;
        let mut dispatch = work.program.dispatch(work.launch, 0, workers)?;
        let workspace = station.bind(work, &mut dispatch)?;

        let start = Instant::now();
        let slot = station.crew.slot();
        for &step in &dispatch.steps {
            let function = &mut functions[step.entry];
            function.set_words(&dispatch.words)?;
            if work.program.parameters.contains(&Parameter::Local) {
                function.set_local_memory(1, dispatch.local_bytes)?;
            }
            // SAFETY: the words hold the addresses of the arrays and of the station's memory.
            unsafe { station.crew.run(function, step, is_short, host) }?;
            slot[status::TICKET].store(0, Relaxed);
            if work.program.can_fail
                && let Some(record) = status::failure(&station.crew.read_slot())
            {
                return Err(Error::Failed { plan: work.plan.clone(), record });
            }
        }
        let duration = start.elapsed();

        work.history.lock().record(magnitudes, duration.as_secs_f32(), workers);
        profile::record(Activity::Launch, work.name(), start, duration, 0);
        Ok(work.program.results(&station.workspace[workspace..][..dispatch.result_words]))
    }
}

impl Station {
    /// Appends the address of each parameter to the words, and returns where the workspace starts.
    fn bind(&mut self, work: &Work, dispatch: &mut Dispatch) -> Result<usize, Error> {
        let room = dispatch.workspace_words.saturating_add(CACHE_LINE_WORDS);
        if self.workspace.len() < room {
            self.workspace = zeroed_words(room)?;
        }
        if work.program.prints && self.output.is_empty() {
            // Pages that are never printed into are never touched.
            self.output = vec![0; status::OUTPUT_WORDS];
        }
        let start = (self.workspace.as_ptr() as usize / 8).wrapping_neg() % CACHE_LINE_WORDS;
        for parameter in &work.program.parameters {
            dispatch.words.push(match *parameter {
                Parameter::Status => self.crew.slot().as_ptr() as u64,
                Parameter::Workspace => self.workspace[start..].as_mut_ptr() as u64,
                Parameter::Output => self.output.as_mut_ptr() as u64,
                Parameter::Array(position) => work.arrays[position].span().start as u64,
                Parameter::Local => continue,
            });
        }
        Ok(start)
    }
}
