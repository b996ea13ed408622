//! Launches on a device that runs in this process and sees its memory.
//!
//! Kernels are given host addresses, so there are no buffers and no copies, and each launch has
//! ended when it returns. Launches from several threads each get a thread pool, and share out the cores.

mod history;
mod pool;
mod trials;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use granum_launch::{Dispatch, Parameter, status};
use parking_lot::Mutex;

pub(crate) use self::history::History;
use self::history::Magnitudes;
use self::pool::Pool;
use crate::backend::{Argument, Backend};
use crate::build::Functions;
use crate::error::zeroed_words;
use crate::profile::{self, Activity};
use crate::work::{Words, Work};
use crate::{Access, Caller, Error, Printed, process};

/// The longest launch, in seconds, that the caller takes part in.
const SHORT: f32 = 20e-3;
/// The workspace is aligned for the widest vector in it, which has sixteen words.
const ALIGNMENT_WORDS: usize = 16;
/// A workspace of which more has been used is not kept for the next launch.
const KEPT_WORKSPACE_WORDS: usize = 1 << 23;

pub(crate) struct Shared {
    backend: &'static dyn Backend,
    threads: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The [`process::generation`] that started the pools' threads.
    generation: usize,
    idle: Vec<LaunchContext>,
    launches: usize,
}

/// The threads and memory that one launch uses, and no other meanwhile.
struct LaunchContext {
    pool: Pool,
    workspace: Vec<u64>,
    /// The most of it that a launch has used. The other pages cost nothing.
    used_words: usize,
    output: Vec<u64>,
    /// The words of a module that takes them by address.
    words: Vec<u64>,
}

impl Shared {
    pub fn new(backend: &'static dyn Backend, threads: usize) -> Self {
        Self { backend, threads, state: Mutex::default() }
    }

    /// # Safety
    /// As for [`crate::Device::launch`].
    pub unsafe fn run(
        &self,
        work: Work,
        history: &Mutex<History>,
        printed: &mut Printed,
        caller: &mut dyn Caller,
    ) -> Result<Words, Error> {
        for (position, array) in work.arrays.iter().enumerate() {
            // SAFETY: passed on to the caller.
            unsafe { array.bring_to_host(Access::of(&**work.kernel, position), caller) }?;
        }
        let mut functions = work.built.take_functions()?;
        let (mut context, threads) = self.enter()?;
        // SAFETY: passed on to the caller; what is ours is leaked below if need be.
        let outcome = unsafe { context.run(&mut functions, &work, history, threads, caller) };
        if let Err(Error::Abandoned) = outcome {
            self.leave(None);
            std::mem::forget((context, functions));
            return outcome;
        }
        if work.module.prints || outcome.is_err() {
            let length = context.pool.slot()[status::OUTPUT_LENGTH].load(Relaxed);
            *printed =
                Printed::new(&context.output[..context.output.len().min(length as usize)], length);
            context.pool.slot().iter().for_each(|word| word.store(0, Relaxed));
        }
        if context.used_words > KEPT_WORKSPACE_WORDS {
            (context.workspace, context.used_words) = (Vec::new(), 0);
        }
        self.leave(Some(context));
        work.built.give_back(functions);
        outcome
    }

    /// A context for one launch, and its share of the threads.
    fn enter(&self) -> Result<(LaunchContext, usize), Error> {
        let mut state = self.state.lock();
        let generation = process::generation();
        if state.generation != generation {
            // A forked child has the pools, but not their threads.
            std::mem::forget(std::mem::replace(
                &mut *state,
                State { generation, ..State::default() },
            ));
        }
        let context = state.idle.pop().map_or_else(|| LaunchContext::new(self), Ok)?;
        state.launches += 1;
        Ok((context, (self.threads / state.launches).max(1)))
    }

    fn leave(&self, context: Option<LaunchContext>) {
        let mut state = self.state.lock();
        state.launches = state.launches.saturating_sub(1);
        state.idle.extend(context);
    }
}

impl LaunchContext {
    fn new(engine: &Shared) -> Result<Self, Error> {
        let pool = Pool::new(engine.backend, engine.threads)?;
        Ok(Self {
            pool,
            workspace: Vec::new(),
            used_words: 0,
            output: Vec::new(),
            words: Vec::new(),
        })
    }

    unsafe fn run(
        &mut self,
        functions: &mut Functions,
        work: &Work,
        history: &Mutex<History>,
        threads: usize,
        caller: &mut dyn Caller,
    ) -> Result<Words, Error> {
        let magnitudes = Magnitudes::of(work.launch);
        let forecast = history.lock().forecast(&magnitudes);
        let is_serial = work.launch.is_serial();
        let workers = if is_serial || forecast.is_for_one_thread { 1 } else { threads };
        // The watchdog can free the caller only between blocks.
        let is_short =
            forecast.seconds < SHORT * workers as f32 && !is_serial && !work.launch.is_unbounded();
        let mut dispatch = work.launch.dispatch(0, workers).map_err(Error::Unfit)?;
        let forms = 1 + dispatch.alternatives.len();
        let form = if forms > 1 { history.lock().form(&magnitudes, forms, workers) } else { 0 };
        dispatch.take_form(form);
        let workspace = self.bind(work, &mut dispatch)?;

        let start = Instant::now();
        let slot = self.pool.slot();
        for &step in &dispatch.steps {
            let function = &mut *functions[step.entry];
            function.set_argument(0, Argument::Words(&dispatch.words))?;
            if work.module.parameters.contains(&Parameter::Local) {
                function.set_argument(1, Argument::Local(dispatch.local_bytes))?;
            }
            // SAFETY: the words hold the addresses of the arrays and of this context's memory.
            unsafe { self.pool.run(function, step, workers, is_short, caller) }?;
            slot[status::NEXT_BLOCK].store(0, Relaxed);
            let taken = slot[status::WORK_TAKEN].swap(0, Relaxed) as u32 as usize;
            let untouched = dispatch.work_words.saturating_sub(taken * status::WORK_UNIT_WORDS);
            self.used_words = self.used_words.max(dispatch.workspace_words - untouched);
            if work.module.can_fail
                && let Some(record) = status::failure(&self.pool.read_slot())
            {
                return Err(Error::Failed { kernel: work.kernel.clone(), record });
            }
        }
        let duration = start.elapsed();

        history.lock().record(magnitudes, duration.as_secs_f32(), workers, (form, forms));
        profile::record(Activity::Launch, work.name(), start, duration, 0);
        Ok(Words::from_slice(&self.workspace[workspace..][..dispatch.result_words]))
    }

    /// Appends the address of each parameter to the words, and returns where the workspace starts.
    fn bind(&mut self, work: &Work, dispatch: &mut Dispatch) -> Result<usize, Error> {
        let room = dispatch.workspace_words.saturating_add(ALIGNMENT_WORDS);
        if self.workspace.len() < room {
            self.workspace = zeroed_words(room)?;
        }
        if work.module.prints && self.output.is_empty() {
            // Pages that are never printed into are never touched.
            self.output = vec![0; status::OUTPUT_WORDS];
        }
        let start = (self.workspace.as_ptr() as usize / 8).wrapping_neg() % ALIGNMENT_WORDS;
        for parameter in &work.module.parameters {
            dispatch.words.push(match *parameter {
                Parameter::Status => self.pool.slot().as_ptr() as u64,
                Parameter::Workspace => self.workspace[start..].as_mut_ptr() as u64,
                Parameter::Output => self.output.as_mut_ptr() as u64,
                Parameter::Array(position) => work.arrays[position].span().start as u64,
                Parameter::Local => continue,
            });
        }
        if work.module.has_indirect_words {
            self.words = dispatch.words.drain(..).collect();
            dispatch.words.push(self.words.as_ptr() as u64);
        }
        Ok(start)
    }
}
