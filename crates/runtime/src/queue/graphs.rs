//! What captured CUDA graphs need for their replays, which may come at any later time.
//!
//! Nothing tells when a graph is replayed or destroyed. So its kernels stay loaded for good, and
//! each kernel that can fail has a status slot that only a fence reads.

use std::sync::Arc;

use granum_launch::{Kernel, status};

use crate::backend::{Buffer, Interop, Memory, Queue};
use crate::build::Build;
use crate::error::Error;

const SLOT_BYTES: usize = 8 * status::SLOT_WORDS;

pub(crate) struct Graphs {
    pub interop: &'static dyn Interop,
    pub status: Box<dyn Buffer>,
    /// In the order of their slots.
    reporting: Vec<Arc<dyn Kernel>>,
    builds: Vec<Arc<Build>>,
}

impl Graphs {
    /// The most different kernels that can fail in all the graphs of a process.
    pub const SLOTS: usize = 1024;

    pub fn new(
        memory: &dyn Memory,
        interop: &'static dyn Interop,
        queue: &dyn Queue,
    ) -> Result<Self, Error> {
        let status = memory.allocate(Self::SLOTS * SLOT_BYTES)?;
        queue.clear((&*status, 0), Self::SLOTS * SLOT_BYTES)?;
        queue.finish()?;
        Ok(Self { interop, status, reporting: Vec::new(), builds: Vec::new() })
    }

    pub fn keep_loaded(&mut self, build: &Arc<Build>) {
        if !self.builds.iter().any(|kept| Arc::ptr_eq(kept, build)) {
            self.builds.push(build.clone());
        }
    }

    /// The kernel's status slot. `None` if all are taken.
    pub fn slot_for(&mut self, kernel: &Arc<dyn Kernel>) -> Option<usize> {
        if let Some(slot) = self.reporting.iter().position(|it| Arc::ptr_eq(it, kernel)) {
            return Some(slot);
        }
        if self.reporting.len() == Self::SLOTS {
            return None;
        }
        self.reporting.push(kernel.clone());
        Some(self.reporting.len() - 1)
    }

    /// Waits for every replay, and reports the first kernel that has failed since the last fence.
    pub fn fence(&self, queue: &dyn Queue) -> Result<(), Error> {
        if self.builds.is_empty() {
            return Ok(());
        }
        self.interop.synchronise()?;
        let mut words = vec![0u64; self.reporting.len() * status::SLOT_WORDS];
        let (slots, bytes) = ((&*self.status, 0), 8 * words.len());
        if bytes > 0 {
            // SAFETY: the words are borrowed until the read has ended.
            unsafe { queue.read(slots, words.as_mut_ptr() as usize, bytes) }?.wait()?;
        }
        let mut all = self.reporting.iter().zip(words.chunks(status::SLOT_WORDS));
        let failure = all.find_map(|(kernel, slot)| Some((kernel.clone(), status::failure(slot)?)));
        let Some((kernel, record)) = failure else { return Ok(()) };
        queue.clear(slots, bytes)?;
        queue.finish()?;
        Err(Error::Failed { kernel, record })
    }
}
