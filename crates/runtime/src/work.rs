//! What a device's engine is asked to run, and what comes back.

use std::sync::Arc;

use granum_launch::{Kernel, Launch, Module};
use smallvec::SmallVec;

use crate::array::Array;
use crate::build::{Build, Built};
use crate::packing::Packing;
use crate::queue::Completion;

/// The start of a launch's workspace, which holds its partial results.
pub type Words = SmallVec<[u64; 32]>;

/// One launch, as the caller asks for it.
pub struct Request<'a> {
    pub arrays: Packing<'a>,
    /// `None` for an empty range, which builds nothing.
    pub launch: Option<&'a mut dyn Launch>,
    /// The handles of CUDA streams, each once. The launch runs on the first, in order with all.
    pub streams: &'a [usize],
}

#[derive(Default)]
pub struct Outcome {
    pub words: Words,
    /// If the launch was left running on one of the request's streams.
    pub completion: Option<Completion>,
}

/// The range is not empty, and the arrays are aligned.
pub(crate) struct Work<'a> {
    pub kernel: &'a Arc<dyn Kernel>,
    pub module: &'a Module,
    pub build: &'a Arc<Build>,
    pub built: &'a Built,
    pub launch: &'a mut dyn Launch,
    pub arrays: &'a [Array],
    pub streams: &'a [usize],
}

impl Work<'_> {
    pub fn name(&self) -> Option<&str> {
        Some(self.kernel.name())
    }
}
