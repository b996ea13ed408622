//! The queue of a device, and the launches on it that nobody has waited for.
//!
//! Each launch has its own status slot, so that a failure can be traced to its kernel. A wait
//! reads the slots that could hold one, and frees them all.

use std::sync::Arc;
use std::time::Instant;

use granum_launch::{Dispatch, Kernel, Module, Parameter, status};

use super::events;
use super::foreign::ForeignStreams;
use super::mapped_results::MappedResults;
use crate::backend::{Buffer, Event, Function, Memory, Queue};
use crate::build::Build;
use crate::error::zeroed_words;
use crate::profile::{self, Activity};
use crate::{Caller, Error, Printed};

/// The most launches in flight, which also bounds the work left to do at exit.
const SLOTS: usize = 256;
const SLOT_BYTES: usize = 8 * status::SLOT_WORDS;
/// Results up to this size arrive through pinned memory.
const READBACK_RESULT_WORDS: usize = 1 << 15;

pub(crate) struct Stream {
    memory: &'static dyn Memory,
    /// Whether a queued kernel waits for a flush.
    needs_flush: bool,
    pub queue: Box<dyn Queue>,
    /// Timing slows a queue down, so it is asked for only while a profile is recorded.
    pub is_timed: bool,
    pub status: Box<dyn Buffer>,
    pub mapped_results: MappedResults,
    /// The address of pinned memory with room for a copy of all slots, and then for results.
    readback: usize,
    /// In the order of their slots.
    pending: Vec<Pending>,
    /// Whether the user gave up on the last wait.
    pub was_interrupted: bool,
}

struct Pending {
    kernel: Arc<dyn Kernel>,
    _build: Arc<Build>,
    needs_status: bool,
    /// Whether the kernel writes its result to the mapped buffer.
    maps_results: bool,
    queued: Option<Instant>,
    timers: Vec<Box<dyn Event>>,
}

/// What to fetch from the last launch.
#[derive(Default)]
pub(crate) struct Wanted<'a> {
    /// The workspace, and room for its first words.
    pub results: Option<(&'a dyn Buffer, &'a mut [u64])>,
    pub output: Option<(&'a dyn Buffer, &'a mut Printed)>,
}

impl Stream {
    pub fn new(memory: &'static dyn Memory, needs_flush: bool) -> Result<Self, Error> {
        let queue = memory.queue(false)?;
        let status = memory.allocate(SLOTS * SLOT_BYTES)?;
        queue.clear((&*status, 0), SLOTS * SLOT_BYTES)?;
        let readback = memory.pin(&*queue, SLOTS * SLOT_BYTES + 8 * READBACK_RESULT_WORDS)?;
        let mapped_results = MappedResults::new(memory, &*queue, SLOTS)?;
        let pending = Vec::with_capacity(SLOTS);
        Ok(Self {
            memory,
            needs_flush,
            queue,
            is_timed: false,
            status,
            mapped_results,
            readback,
            pending,
            was_interrupted: false,
        })
    }

    /// Waits if it has to, so that another launch can be queued.
    pub fn make_room(&mut self, caller: &mut dyn Caller) -> Result<(), Error> {
        let is_timed = profile::is_recording();
        if self.pending.len() == SLOTS || is_timed != self.is_timed {
            self.wait(Wanted::default(), caller)?;
        }
        if is_timed != self.is_timed {
            self.queue.finish()?;
            (self.queue, self.is_timed) = (self.memory.queue(is_timed)?, is_timed);
        }
        Ok(())
    }

    pub fn next_slot(&self) -> usize {
        self.pending.len()
    }

    /// Queues the steps of a launch that was laid out for [`Self::next_slot`].
    ///
    /// # Safety
    /// The functions' arguments are buffers of the sizes that `dispatch` assumes.
    pub unsafe fn push(
        &mut self,
        kernel: &Arc<dyn Kernel>,
        module: &Module,
        build: &Arc<Build>,
        dispatch: &Dispatch,
        functions: &[Box<dyn Function>],
        streams: Option<&ForeignStreams>,
    ) -> Result<(), Error> {
        let slot = self.pending.len();
        let maps_results = !module.prints && module.parameters.contains(&Parameter::Output);
        if maps_results {
            self.mapped_results.clear(slot);
        }
        self.pending.push(Pending {
            maps_results,
            kernel: kernel.clone(),
            _build: build.clone(),
            needs_status: module.can_fail || module.prints,
            queued: self.is_timed.then(Instant::now),
            timers: Vec::new(),
        });
        let mut enqueue = |queue: &dyn Queue| {
            for step in &dispatch.steps {
                // SAFETY: the driver keeps buffers until their commands have ended.
                let timer = unsafe { queue.run(&*functions[step.entry], step) }?;
                self.pending[slot].timers.extend(timer);
                if module.has_work_arrays {
                    queue.clear((&*self.status, slot * SLOT_BYTES + 8 * status::WORK_TAKEN), 8)?;
                }
                if step.is_pool {
                    queue.clear((&*self.status, slot * SLOT_BYTES + 8 * status::NEXT_BLOCK), 8)?;
                }
            }
            Ok(())
        };
        match streams {
            Some(streams) => streams.in_order(Some(&*self.queue), enqueue)?,
            None => enqueue(&*self.queue)?,
        }
        if maps_results || self.needs_flush {
            self.queue.flush()?;
        }
        Ok(())
    }

    /// Waits for all launches or for the results of the last, and reports the first that failed.
    pub fn wait(&mut self, mut wanted: Wanted, caller: &mut dyn Caller) -> Result<(), Error> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let slots =
            self.pending.iter().rposition(|launch| launch.needs_status).map_or(0, |last| last + 1);
        // No launch can have failed. They stay pending, since the last may not quite have ended.
        if let (0, false, Some((_, words))) = (slots, self.is_timed, &mut wanted.results)
            && self.pending.last().is_some_and(|launch| launch.maps_results)
            && self.mapped_results.collect(self.pending.len() - 1, words)
        {
            self.was_interrupted = false;
            return Ok(());
        }
        let results_at = self.readback + SLOTS * SLOT_BYTES;
        let mut last = None;
        // SAFETY: both reads fit the readback buffer, which is never freed.
        unsafe {
            if slots > 0 {
                last =
                    Some(self.queue.read((&*self.status, 0), self.readback, slots * SLOT_BYTES)?);
            }
            if let Some((buffer, words)) = &wanted.results
                && words.len() <= READBACK_RESULT_WORDS
            {
                last = Some(self.queue.read((*buffer, 0), results_at, size_of_val(*words))?);
            }
        }
        let last = last.map_or_else(|| self.queue.mark(), Ok)?;
        let outcome = self.wait_for(&*last, caller).and_then(|()| self.collect(slots, wanted));
        if !self.was_interrupted {
            self.pending.drain(..).for_each(|launch| launch.record_time());
        }
        outcome
    }

    /// Waits until the queue is idle, but leaves the launches pending and their failures unread.
    pub fn drain(&mut self, caller: &mut dyn Caller) -> Result<(), Error> {
        let last = self.queue.mark()?;
        self.wait_for(&*last, caller)
    }

    /// An interruption leaves the launches queued: they touch nothing but the device's memory.
    fn wait_for(&mut self, event: &dyn Event, caller: &mut dyn Caller) -> Result<(), Error> {
        self.queue.flush()?;
        let outcome = events::wait(event, caller);
        self.was_interrupted = matches!(outcome, Err(Error::Interrupted));
        outcome
    }

    /// Reads what `wait` copied to the readback buffer.
    fn collect(&self, slots: usize, wanted: Wanted) -> Result<(), Error> {
        let words = SLOTS * status::SLOT_WORDS + READBACK_RESULT_WORDS;
        // SAFETY: the readback buffer has this size, and no command is writing to it.
        let readback = unsafe { std::slice::from_raw_parts(self.readback as *const u64, words) };
        let (copies, results) = readback.split_at(SLOTS * status::SLOT_WORDS);
        let copies = &copies[..slots * status::SLOT_WORDS];
        if copies.iter().any(|&word| word != 0) {
            self.queue.clear((&*self.status, 0), slots * SLOT_BYTES)?;
        }
        let mut copies = copies.chunks(status::SLOT_WORDS);
        if let (Some((buffer, printed)), Some(slot)) = (wanted.output, copies.clone().next_back()) {
            let length = slot[status::OUTPUT_LENGTH];
            let mut words = zeroed_words(status::OUTPUT_WORDS.min(length as usize))?;
            self.read_now(buffer, &mut words)?;
            *printed = Printed::new(&words, length);
        }
        for launch in &self.pending {
            if let Some(record) = copies.next().and_then(status::failure) {
                return Err(Error::Failed { kernel: launch.kernel.clone(), record });
            }
        }
        if let Some((buffer, words)) = wanted.results {
            match results.get(..words.len()) {
                Some(arrived) => words.copy_from_slice(arrived),
                None => self.read_now(buffer, words)?,
            }
        }
        Ok(())
    }

    fn read_now(&self, buffer: &dyn Buffer, words: &mut [u64]) -> Result<(), Error> {
        if !words.is_empty() {
            // SAFETY: the words are borrowed until the read has ended.
            unsafe {
                self.queue.read((buffer, 0), words.as_mut_ptr() as usize, size_of_val(words))
            }?
            .wait()?;
        }
        Ok(())
    }
}

impl Pending {
    fn record_time(&self) {
        let [first, last] = [self.timers.first(), self.timers.last()].map(|it| it?.times().ok());
        if let (Some(host), Some([queued, began, _]), Some([.., ended])) =
            (self.queued, first, last)
        {
            let (start, name) = (host + began.saturating_sub(queued), self.kernel.name());
            profile::record(Activity::Launch, Some(name), start, ended.saturating_sub(began), 0);
        }
    }
}
