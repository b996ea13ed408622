//! Launches that are captured in a CUDA graph, to be replayed at any later time.
//!
//! Nothing tells when a graph is replayed or destroyed. So its kernels stay loaded for good, its
//! views stay on the GPU, and each kernel that can fail has a status slot that only a fence reads.

use std::sync::Arc;

use granum_launch::{Kernel, Parameter, status};
use smallvec::SmallVec;

use super::streams;
use crate::backend::{Buffer, Interop, Memory, Queue};
use crate::build::Build;
use crate::error::Error;
use crate::work::Work;

/// The most different kernels that can fail in all the graphs of a process.
const SLOTS: usize = 1024;
const SLOT_BYTES: usize = 8 * status::SLOT_WORDS;

pub(super) struct Graphs {
    interop: &'static dyn Interop,
    status: Box<dyn Buffer>,
    /// In the order of their slots.
    reporting: Vec<Arc<dyn Kernel>>,
    builds: Vec<Arc<Build>>,
}

fn refusal(work: &Work, reason: &str) -> Error {
    Error::Device(format!("`{}` cannot be captured in a CUDA graph: {reason}", work.kernel.name()))
}

impl Graphs {
    pub fn new(
        memory: &dyn Memory,
        interop: &'static dyn Interop,
        queue: &dyn Queue,
    ) -> Result<Self, Error> {
        let status = memory.allocate(SLOTS * SLOT_BYTES)?;
        queue.clear((&*status, 0), SLOTS * SLOT_BYTES)?;
        queue.finish()?;
        Ok(Self { interop, status, reporting: Vec::new(), builds: Vec::new() })
    }

    /// # Safety
    /// The launch's arrays describe live memory, and do so at each replay.
    pub unsafe fn capture(&mut self, work: Work, stream: usize) -> Result<(), Error> {
        let slot = if work.module.can_fail { self.slot_for(&work)? } else { 0 };
        let dispatch = work.launch.dispatch(slot, 1).map_err(Error::Unfit)?;
        for (is_obstacle, reason) in [
            (dispatch.result_words > 0, "its result is needed at once; add to an array instead"),
            (work.module.prints, "it prints"),
            (work.module.has_indirect_words, "it has too many arguments; pass an array instead"),
            (work.launch.is_serial(), "it runs in the Serial space"),
        ] {
            if is_obstacle {
                return Err(refusal(&work, reason));
            }
        }
        let ordinal = Some(self.interop.ordinal());
        let mut starts: SmallVec<[usize; 8]> = SmallVec::new();
        for array in work.arrays {
            let there = match array.gpu.is_some() || array.is_empty() {
                true => Some(array.clone()),
                false => array.pin_to_gpu().filter(|there| there.gpu == ordinal),
            };
            let reason = "an argument is on the host. Pass GPU arrays, or views that an earlier \
                          launch has left on the GPU";
            starts.push(there.ok_or_else(|| refusal(&work, reason))?.span().start);
        }
        if !self.builds.iter().any(|kept| Arc::ptr_eq(kept, work.build)) {
            self.builds.push(work.build.clone());
        }
        let bytes = dispatch.workspace_words.saturating_mul(8);
        let workspace =
            (bytes > 0).then(|| self.interop.graph_memory(stream, bytes)).transpose()?;
        let status = self.interop.address(&*self.status)?;
        let scratch = workspace.as_deref().map_or(Ok(status), |it| self.interop.address(it))?;
        let address = |parameter| match parameter {
            Parameter::Array(position) => starts[position],
            Parameter::Workspace => scratch,
            _ => status,
        };
        // SAFETY: the caller vouches for the arrays, and the graph owns the workspace.
        unsafe {
            streams::enqueue(&*self.interop.borrow(stream, false)?, &work, &dispatch, address)
        }
    }

    fn slot_for(&mut self, work: &Work) -> Result<usize, Error> {
        if let Some(slot) = self.reporting.iter().position(|it| Arc::ptr_eq(it, work.kernel)) {
            return Ok(slot);
        }
        if self.reporting.len() == SLOTS {
            return Err(refusal(
                work,
                &format!("{SLOTS} kernels that can fail are in graphs already"),
            ));
        }
        self.reporting.push(work.kernel.clone());
        Ok(self.reporting.len() - 1)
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
