//! Threads that hand one step at a time to the driver, each through a queue of its own.
//!
//! A thread inside the driver cannot look for Ctrl-C. So the caller takes part only in steps that
//! should be short, and otherwise watches while helpers run the step. If a pool of workers keeps
//! the caller too long after all, a watchdog stops it between blocks and helpers resume it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use granum_codegen::{Schedule, Step, status};
use parking_lot::Mutex;

use crate::driver::{CallError, Found};
use crate::handles::{Context, Function, Queue};
use crate::host::{POLL_INTERVAL, spin_until};
use crate::{Error, Host};

/// Private arrays, and on some drivers whole work-groups, live on the stack.
const HELPER_STACK_BYTES: usize = 64 << 20;
/// How long an interrupted kernel is given to stop.
const GRACE: Duration = Duration::from_millis(700);
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(200);

/// In [`Board::attendance`]: the helpers invited, above the threads at work.
const INVITED_SHIFT: u32 = 32;
const WORKING: u64 = (1 << INVITED_SHIFT) - 1;

/// Keeps words that are written often off their neighbours' cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// What the threads of a crew share. It is never freed, as a kernel may outlive its launch.
struct Board {
    slot: Padded<[AtomicU64; status::SLOT_WORDS]>,
    /// The first thread to finish withdraws the invitation, since it found no block left. So
    /// nobody waits for a helper that is slow to wake, and zero means that the step is over.
    attendance: Padded<AtomicU64>,
    job: Mutex<Option<Job>>,
    error: Mutex<Option<CallError>>,
    helpers: Box<[OnceLock<Thread>]>,
    /// The number of the pool step that the caller is inside.
    watched: Mutex<Option<u64>>,
}

#[derive(Clone)]
struct Job {
    function: *const Function,
    step: Step,
    caller: Thread,
}

// SAFETY: a `Function` is `Sync`, and outlives the threads that are at work on it.
unsafe impl Send for Job {}

pub(super) struct Crew {
    found: &'static Found,
    context: &'static Context,
    board: &'static Board,
    queue: Queue,
    /// Whether the queues run kernels on our threads, and not on the driver's.
    is_inline: bool,
    steps: u64,
}

impl Crew {
    pub fn new(
        found: &'static Found,
        context: &'static Context,
        size: usize,
    ) -> Result<Self, Error> {
        // Only pools can be shared among our threads, and only the CPU schedule has them.
        let inline =
            (found.target.schedule == Schedule::Cpu).then(|| context.inline_queue(found)).flatten();
        let is_inline = inline.is_some();
        let queue = inline.map_or_else(|| context.queue(found, false), Ok)?;
        let board: &Board = Box::leak(Box::new(Board {
            slot: Padded::default(),
            attendance: Padded::default(),
            job: Mutex::default(),
            error: Mutex::default(),
            helpers: (0..size).map(|_| OnceLock::new()).collect(),
            watched: Mutex::default(),
        }));
        spawn(thread::Builder::new().name("granum-watchdog".to_owned()), || board.watch())?;
        Ok(Self { found, context, board, queue, is_inline, steps: 0 })
    }

    /// The status slot of this crew's launches.
    pub fn slot(&self) -> &'static [AtomicU64; status::SLOT_WORDS] {
        &self.board.slot.0
    }

    /// Runs `step` to its end, or until the kernel fails.
    ///
    /// # Safety
    /// The function's arguments describe live memory. After [`Error::Abandoned`], that memory and
    /// the function must never be freed, and the crew never used.
    pub unsafe fn run(
        &mut self,
        function: &Function,
        mut step: Step,
        is_short: bool,
        host: &mut dyn Host,
    ) -> Result<(), Error> {
        // A driver with threads of its own spreads the workers over them.
        let mut threads = 1;
        if step.is_pool && self.is_inline {
            threads = std::mem::replace(&mut step.global[0], 1).min(self.board.helpers.len());
        }
        let board = self.board;
        if is_short {
            self.steps += 1;
            let watched = step.is_pool.then_some(self.steps);
            self.invite(function, step, threads - 1, 1)?;
            *board.watched.lock() = watched;
            // SAFETY: passed on to the caller.
            unsafe { board.work(&self.queue, function, &step) };
            let was_paused = board.watched.lock().take() != watched;
            self.wait(host)?;
            if !was_paused || status::failure(&self.read_slot()).is_some() {
                return Ok(());
            }
            self.slot()[status::STOP].store(0, Relaxed);
        }
        self.invite(function, step, threads, 0)?;
        self.wait(host)
    }

    pub fn read_slot(&self) -> [u64; status::SLOT_WORDS] {
        self.slot().each_ref().map(|word| word.load(Relaxed))
    }

    fn invite(
        &self,
        function: &Function,
        step: Step,
        helpers: usize,
        working: u64,
    ) -> Result<(), Error> {
        let board = self.board;
        for (index, helper) in board.helpers[..helpers].iter().enumerate() {
            if helper.get().is_none() {
                let inline =
                    self.is_inline.then(|| self.context.inline_queue(self.found)).flatten();
                let queue = inline.map_or_else(|| self.context.queue(self.found, false), Ok)?;
                let builder = thread::Builder::new().name(format!("granum-{index}"));
                let serve = move || board.serve(index, &queue);
                _ = helper.set(spawn(builder.stack_size(HELPER_STACK_BYTES), serve)?);
            }
        }
        if helpers > 0 {
            *board.job.lock() = Some(Job { function, step, caller: thread::current() });
        }
        board.attendance.0.store((helpers as u64) << INVITED_SHIFT | working, Release);
        board.wake(0, helpers);
        Ok(())
    }

    fn wait(&self, host: &mut dyn Host) -> Result<(), Error> {
        let is_over = || self.board.attendance.0.load(Acquire) == 0;
        let sleep_until_over = |limit: Duration| {
            let start = Instant::now();
            while !is_over() && start.elapsed() < limit {
                thread::park_timeout(limit.saturating_sub(start.elapsed()));
            }
            is_over()
        };
        spin_until(is_over);
        while !is_over() && !sleep_until_over(POLL_INTERVAL) {
            if host.is_interrupted() {
                self.slot()[status::STOP].store(1, Relaxed);
                let has_stopped = sleep_until_over(GRACE);
                self.board.error.lock().take();
                return Err(if has_stopped { Error::Interrupted } else { Error::Abandoned });
            }
        }
        self.board.error.lock().take().map_or(Ok(()), |error| Err(error.into()))
    }
}

impl Board {
    /// Wakes two helpers, each of which wakes two more.
    fn wake(&self, first: usize, invited: usize) {
        let helpers = self.helpers[..invited].iter().skip(first).take(2);
        helpers.filter_map(OnceLock::get).for_each(Thread::unpark);
    }

    /// Does the share of a thread that counts as working, and says if it was the last to finish.
    unsafe fn work(&self, queue: &Queue, function: &Function, step: &Step) -> bool {
        // SAFETY: see `Crew::run`.
        if let Err(error) = unsafe { queue.run(function, step) }.and_then(|()| queue.finish()) {
            *self.error.lock() = Some(error);
        }
        let leave = |attendance| Some((attendance & WORKING) - 1);
        self.attendance.0.fetch_update(AcqRel, Acquire, leave).is_ok_and(|was| was & WORKING == 1)
    }

    fn serve(&self, index: usize, queue: &Queue) -> ! {
        let invited = |attendance: u64| (attendance >> INVITED_SHIFT) as usize;
        let join = |attendance| (index < invited(attendance)).then_some(attendance + 1);
        loop {
            if !spin_until(|| index < invited(self.attendance.0.load(Relaxed))) {
                thread::park();
            }
            let Ok(attendance) = self.attendance.0.fetch_update(AcqRel, Acquire, join) else {
                continue;
            };
            self.wake(2 * index + 2, invited(attendance));
            let Some(job) = self.job.lock().clone() else { continue };
            // SAFETY: the caller keeps the function and its memory while anyone is working.
            if unsafe { self.work(queue, &*job.function, &job.step) } {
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
