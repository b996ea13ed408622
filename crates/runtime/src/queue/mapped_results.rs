//! The mapped result buffer: host memory to which a running kernel writes its reduction's result.
//!
//! Polling it is quicker than waiting for the driver. Each status slot has `SLOT_WORDS` words here.
//! A result word arrives as two halves, each with a status flag above its 32 bits, so their order
//! does not matter.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use granum_launch::status::SLOT_WORDS;

use crate::Error;
use crate::backend::{Buffer, Memory, Queue};

/// After this long, waiting for the driver costs little in comparison.
const SPIN_LIMIT: Duration = Duration::from_millis(5);

pub(crate) struct MappedResults {
    pub buffer: Box<dyn Buffer>,
    /// Empty if the buffer is the device's own memory, which the host cannot poll.
    words: &'static [AtomicU64],
}

impl MappedResults {
    pub fn new(memory: &dyn Memory, queue: &dyn Queue, slots: usize) -> Result<Self, Error> {
        let count = slots * SLOT_WORDS;
        Ok(match memory.map(queue, 8 * count) {
            Some((buffer, address)) => {
                // SAFETY: the mapping has this size, and the words are used only while it lives.
                let words = unsafe { std::slice::from_raw_parts(address as *const _, count) };
                Self { buffer, words }
            }
            None => Self { buffer: memory.allocate(8 * count)?, words: &[] },
        })
    }

    /// Must come before the launch that has this slot is queued.
    pub fn clear(&self, slot: usize) {
        self.halves(slot).iter().for_each(|half| half.store(0, Relaxed));
    }

    /// Fills in `results`, and gives true, if they arrive soon.
    pub fn collect(&self, slot: usize, results: &mut [u64]) -> bool {
        let Some(halves) = self.halves(slot).get(..2 * results.len()) else { return false };
        let start = Instant::now();
        while halves.iter().any(|half| half.load(Relaxed) == 0) {
            if start.elapsed() > SPIN_LIMIT {
                return false;
            }
            std::hint::spin_loop();
        }
        for (result, pair) in results.iter_mut().zip(halves.chunks(2)) {
            *result = pair[1].load(Relaxed) << 32 | pair[0].load(Relaxed) & 0xffff_ffff;
        }
        true
    }

    fn halves(&self, slot: usize) -> &[AtomicU64] {
        self.words.chunks(SLOT_WORDS).nth(slot).unwrap_or_default()
    }
}
