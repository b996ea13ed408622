//! A thread pool that runs one step at a time, each thread through a worker of its own.
//!
//! A thread inside a kernel cannot look for Ctrl-C. So the caller takes part only in steps that
//! should be short, and otherwise watches while helper threads run the step. If a step keeps the
//! caller too long after all, a watchdog pauses it between blocks and the helpers resume it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use granum_launch::{Step, status};
use parking_lot::Mutex;

use crate::backend::{Backend, Function, Split, Worker};
use crate::caller::{Caller, POLL_INTERVAL, spin_until};
use crate::cpus;
use crate::error::Error;
use crate::process::{STACK_BYTES, Stack};

/// How long an interrupted kernel is given to stop.
const GRACE: Duration = Duration::from_millis(700);
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(200);

/// In [`JobState::threads`]: the high half counts helpers requested, the low half threads at work.
const REQUESTED_SHIFT: u32 = 32;
const WORKING: u64 = (1 << REQUESTED_SHIFT) - 1;

/// Keeps words that are written often off their neighbours' cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// What the threads of a pool share. It is never freed, as a kernel may outlive its launch.
struct JobState {
    slot: Padded<[AtomicU64; status::SLOT_WORDS]>,
    /// The first thread to finish cancels the request for helpers, since it found no block left. So
    /// nobody waits for a helper that is slow to wake, and zero means that the step is over.
    threads: Padded<AtomicU64>,
    job: Mutex<Option<Job>>,
    error: Mutex<Option<Error>>,
    helpers: Box<[OnceLock<Thread>]>,
    /// The number of the pausable step that the caller is inside.
    watched: Mutex<Option<u64>>,
}

#[derive(Clone)]
struct Job {
    function: *const dyn Function,
    step: Step,
    caller: Thread,
}

// SAFETY: a `Function` is `Sync`, and outlives the threads that are at work on it.
unsafe impl Send for Job {}

pub(super) struct Pool {
    backend: &'static dyn Backend,
    state: &'static JobState,
    /// The caller's own worker, and the stack that it runs on.
    worker: Box<dyn Worker>,
    stack: Stack,
    steps: u64,
}

impl Pool {
    pub fn new(backend: &'static dyn Backend, size: usize) -> Result<Self, Error> {
        let (worker, stack) = (backend.worker()?, Stack::new()?);
        let state: &JobState = Box::leak(Box::new(JobState {
            slot: Padded::default(),
            threads: Padded::default(),
            job: Mutex::default(),
            error: Mutex::default(),
            helpers: (0..size).map(|_| OnceLock::new()).collect(),
            watched: Mutex::default(),
        }));
        spawn(thread::Builder::new().name("granum-watchdog".to_owned()), || state.watch())?;
        Ok(Self { backend, state, worker, stack, steps: 0 })
    }

    /// The status slot of this pool's launches.
    pub fn slot(&self) -> &'static [AtomicU64; status::SLOT_WORDS] {
        &self.state.slot.0
    }

    /// Runs `step` on at most `threads` threads to its end, or until the kernel fails.
    ///
    /// # Safety
    /// The function's arguments describe live memory. After [`Error::Abandoned`], that memory and
    /// the function must never be freed, and the pool never used.
    pub unsafe fn run(
        &mut self,
        function: &dyn Function,
        step: Step,
        threads: usize,
        is_short: bool,
        caller: &mut dyn Caller,
    ) -> Result<(), Error> {
        let Split { threads: useful, step, can_pause } = self.worker.split(step);
        let threads = threads.min(useful).clamp(1, self.state.helpers.len());
        let state = self.state;
        if is_short {
            self.steps += 1;
            let watched = can_pause.then_some(self.steps);
            self.submit(function, step, threads - 1, 1)?;
            *state.watched.lock() = watched;
            // SAFETY: passed on to the caller.
            self.stack.run(|| unsafe { state.work(&mut *self.worker, function, &step) });
            let was_paused = state.watched.lock().take() != watched;
            self.wait(true, caller)?;
            if !was_paused || status::failure(&self.read_slot()).is_some() {
                return Ok(());
            }
            self.slot()[status::STOP].store(0, Relaxed);
        }
        self.submit(function, step, threads, 0)?;
        // If the helpers need every core, a caller that spins would make two of them share one.
        self.wait(threads == 1 || threads < state.helpers.len(), caller)
    }

    pub fn read_slot(&self) -> [u64; status::SLOT_WORDS] {
        self.slot().each_ref().map(|word| word.load(Relaxed))
    }

    fn submit(
        &self,
        function: &dyn Function,
        step: Step,
        helpers: usize,
        working: u64,
    ) -> Result<(), Error> {
        let state = self.state;
        for (index, helper) in state.helpers[..helpers].iter().enumerate() {
            if helper.get().is_none() {
                let mut worker = self.backend.worker()?;
                let builder = thread::Builder::new().name(format!("granum-{index}"));
                let serve = move || state.serve(index, &mut *worker);
                _ = helper.set(spawn(builder.stack_size(STACK_BYTES), serve)?);
            }
        }
        if helpers > 0 {
            *state.job.lock() = Some(Job { function, step, caller: thread::current() });
        }
        state.threads.0.store((helpers as u64) << REQUESTED_SHIFT | working, Release);
        state.wake(0, helpers);
        Ok(())
    }

    fn wait(&self, may_spin: bool, caller: &mut dyn Caller) -> Result<(), Error> {
        let is_over = || self.state.threads.0.load(Acquire) == 0;
        let sleep_until_over = |limit: Duration| {
            let start = Instant::now();
            while !is_over() && start.elapsed() < limit {
                thread::park_timeout(limit.saturating_sub(start.elapsed()));
            }
            is_over()
        };
        if may_spin {
            spin_until(is_over);
        }
        while !is_over() && !sleep_until_over(POLL_INTERVAL) {
            if caller.is_interrupted() {
                self.slot()[status::STOP].store(1, Relaxed);
                let has_stopped = sleep_until_over(GRACE);
                self.state.error.lock().take();
                return Err(if has_stopped { Error::Interrupted } else { Error::Abandoned });
            }
        }
        self.state.error.lock().take().map_or(Ok(()), Err)
    }
}

impl JobState {
    /// Wakes two helpers, each of which wakes two more.
    fn wake(&self, first: usize, requested: usize) {
        let helpers = self.helpers[..requested].iter().skip(first).take(2);
        helpers.filter_map(OnceLock::get).for_each(Thread::unpark);
    }

    /// Does the share of a thread that counts as working, and says if it was the last to finish.
    unsafe fn work(&self, worker: &mut dyn Worker, function: &dyn Function, step: &Step) -> bool {
        // SAFETY: see `Pool::run`.
        if let Err(error) = unsafe { worker.run(function, step, &self.slot.0[status::STOP]) } {
            *self.error.lock() = Some(error);
        }
        let leave = |counts| Some((counts & WORKING) - 1);
        self.threads.0.fetch_update(AcqRel, Acquire, leave).is_ok_and(|was| was & WORKING == 1)
    }

    fn serve(&self, index: usize, worker: &mut dyn Worker) -> ! {
        cpus::unpin();
        let requested = |counts: u64| (counts >> REQUESTED_SHIFT) as usize;
        let join = |counts| (index < requested(counts)).then_some(counts + 1);
        loop {
            if !spin_until(|| index < requested(self.threads.0.load(Relaxed))) {
                thread::park();
            }
            let Ok(counts) = self.threads.0.fetch_update(AcqRel, Acquire, join) else {
                continue;
            };
            self.wake(2 * index + 2, requested(counts));
            let Some(job) = self.job.lock().clone() else { continue };
            // SAFETY: the caller keeps the function and its memory while anyone is working.
            if unsafe { self.work(worker, &*job.function, &job.step) } {
                job.caller.unpark();
            }
        }
    }

    fn watch(&self) -> ! {
        let mut seen = None;
        loop {
            thread::sleep(WATCHDOG_INTERVAL);
            let mut watched = self.watched.lock();
            if watched.is_some() && *watched == seen {
                self.slot.0[status::STOP].store(1, Relaxed);
                *watched = None;
            }
            seen = *watched;
        }
    }
}

fn spawn(builder: thread::Builder, body: impl FnOnce() + Send + 'static) -> Result<Thread, Error> {
    match builder.spawn(body) {
        Ok(handle) => Ok(handle.thread().clone()),
        Err(error) => Err(Error::OutOfMemory(format!("cannot start a thread: {error}"))),
    }
}
