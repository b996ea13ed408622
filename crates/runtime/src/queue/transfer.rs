//! Copies between host memory and a device's buffers.
//!
//! A GPU reaches ordinary memory at a fifth of the speed of pinned memory, or less. So several
//! threads move a large transfer through pinned chunks, each filling one while another moves.

use std::ops::Range;
use std::ptr::copy_nonoverlapping;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::backend::{Buffer, Event, Memory, Queue};
use crate::profile::{self, Activity};
use crate::{Error, stats};

const CHUNK_BYTES: usize = 2 << 20;
/// Enough copying threads to fill the bus.
const MAX_THREADS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToDevice,
    ToHost,
}

pub(super) struct Transfer<'a> {
    pub direction: Direction,
    pub buffer: &'a dyn Buffer,
    pub offset: usize,
    /// Host addresses.
    pub memory: Range<usize>,
    /// The kernel that it is for.
    pub kernel: Option<&'a str>,
}

pub(super) struct Staging {
    memory: &'static dyn Memory,
    threads: usize,
    /// The address of two pinned chunks for each thread, once they have been needed.
    chunks: Option<usize>,
}

impl Staging {
    pub fn new(memory: &'static dyn Memory, threads: usize) -> Self {
        Self { memory, threads: threads.min(MAX_THREADS).min(memory.most_threads()), chunks: None }
    }

    /// Returns when the transfer has ended.
    ///
    /// # Safety
    /// The host memory is live.
    pub unsafe fn copy(&mut self, queue: &dyn Queue, transfer: &Transfer) -> Result<(), Error> {
        let (start, bytes) = (Instant::now(), transfer.memory.len());
        let threads = self.threads.min(bytes / (2 * CHUNK_BYTES));
        if threads > 0 && self.chunks.is_none() {
            self.chunks = self.memory.pin(queue, 2 * CHUNK_BYTES * self.threads).ok();
        }
        // SAFETY: every command has ended when this block does.
        unsafe {
            match self.chunks.filter(|_| threads > 0) {
                Some(chunks) => transfer.in_parallel(queue, chunks, threads)?,
                None => transfer.enqueue(queue, 0..bytes, transfer.memory.start)?.wait()?,
            }
        }
        let (counter, activity) = match transfer.direction {
            Direction::ToDevice => (&stats::BYTES_TO_DEVICE, Activity::ToDevice),
            Direction::ToHost => (&stats::BYTES_TO_HOST, Activity::ToHost),
        };
        counter.fetch_add(bytes as u64, Relaxed);
        profile::record(activity, transfer.kernel, start, start.elapsed(), bytes);
        Ok(())
    }
}

impl Transfer<'_> {
    /// Starts to move `part` of the transfer between the buffer and the memory at `address`.
    unsafe fn enqueue(
        &self,
        queue: &dyn Queue,
        part: Range<usize>,
        address: usize,
    ) -> Result<Box<dyn Event>, Error> {
        let offset = self.offset + part.start;
        // SAFETY: callers wait for the event, or use memory that is never freed.
        let event = unsafe {
            match self.direction {
                Direction::ToDevice => queue.write((self.buffer, offset), address, part.len()),
                Direction::ToHost => queue.read((self.buffer, offset), address, part.len()),
            }
        }?;
        // If this fails, so does the wait.
        _ = queue.flush();
        Ok(event)
    }

    unsafe fn in_parallel(
        &self,
        queue: &dyn Queue,
        chunks: usize,
        threads: usize,
    ) -> Result<(), Error> {
        let bytes = self.memory.len();
        let share = bytes.div_ceil(threads).next_multiple_of(4096);
        let run = |thread: usize| {
            let part = thread * share..bytes.min((thread + 1) * share);
            // SAFETY: each thread has its own part and its own chunks.
            unsafe { self.through_chunks(queue, part, chunks + 2 * CHUNK_BYTES * thread) }
        };
        std::thread::scope(|scope| {
            let spawn =
                |thread| std::thread::Builder::new().spawn_scoped(scope, move || run(thread));
            let others: Vec<_> = (1..threads).map(|thread| (thread, spawn(thread))).collect();
            others.into_iter().fold(run(0), |outcome, (thread, handle)| {
                let joined = handle.ok().and_then(|handle| handle.join().ok());
                outcome.and(joined.unwrap_or_else(|| run(thread)))
            })
        })
    }

    unsafe fn through_chunks(
        &self,
        queue: &dyn Queue,
        part: Range<usize>,
        chunks: usize,
    ) -> Result<(), Error> {
        let in_memory = |piece: &Range<usize>| (self.memory.start + piece.start) as *mut u8;
        let mut in_flight: Option<(Box<dyn Event>, Range<usize>, usize)> = None;
        // The last round starts nothing, and only finishes the piece before.
        for (round, start) in part.clone().step_by(CHUNK_BYTES).map(Some).chain([None]).enumerate()
        {
            let mut started = None;
            if let Some(start) = start {
                let piece = start..part.end.min(start + CHUNK_BYTES);
                let chunk = chunks + round % 2 * CHUNK_BYTES;
                // SAFETY: the piece fits the chunk, whose last use ended in the round before.
                unsafe {
                    if self.direction == Direction::ToDevice {
                        copy_nonoverlapping(in_memory(&piece), chunk as *mut u8, piece.len());
                    }
                    started = Some((self.enqueue(queue, piece.clone(), chunk)?, piece, chunk));
                }
            }
            if let Some((event, piece, chunk)) = std::mem::replace(&mut in_flight, started) {
                event.wait()?;
                if self.direction == Direction::ToHost {
                    // SAFETY: the piece has arrived in the chunk.
                    unsafe {
                        copy_nonoverlapping(chunk as *const u8, in_memory(&piece), piece.len())
                    };
                }
            }
        }
        Ok(())
    }
}
