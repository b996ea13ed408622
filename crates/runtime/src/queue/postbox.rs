//! Host memory to which a running kernel posts the result of its reduction.
//!
//! Each status slot has as many words here. A word of the result arrives as two halves, each
//! marked above its 32 bits, so their order does not matter.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use granum_launch::status::SLOT_WORDS;

use crate::Error;
use crate::backend::{Buffer, Memory, Queue};

/// After this long, the usual way of waiting costs little in comparison.
const PATIENCE: Duration = Duration::from_millis(5);

pub(crate) struct Postbox {
    pub buffer: Box<dyn Buffer>,
    /// Empty if the buffer is the device's own memory, so that posts go unread.
    words: &'static [AtomicU64],
}

impl Postbox {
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
    pub fn empty(&self, slot: usize) {
        self.halves(slot).iter().for_each(|half| half.store(0, Relaxed));
    }

    /// Fills in `results`, and gives true, if they arrive soon.
    pub fn collect(&self, slot: usize, results: &mut [u64]) -> bool {
        let Some(halves) = self.halves(slot).get(..2 * results.len()) else { return false };
        let start = Instant::now();
        while halves.iter().any(|half| half.load(Relaxed) == 0) {
            if start.elapsed() > PATIENCE {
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
