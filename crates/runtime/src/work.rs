//! What a device's engine is asked to run, and what comes back.

use std::sync::Arc;

use granum_launch::{Kernel, Launch, Module, status};
use smallvec::SmallVec;

use crate::array::Array;
use crate::build::Built;

/// The start of a launch's workspace, which holds its partial results.
pub type Words = SmallVec<[u64; 32]>;

/// The range is not empty, and the arrays are aligned.
pub(crate) struct Work<'a> {
    pub kernel: &'a Arc<dyn Kernel>,
    pub module: &'a Module,
    pub built: &'a Built,
    pub launch: &'a mut dyn Launch,
    pub arrays: &'a [Array],
}

impl Work<'_> {
    pub fn name(&self) -> Option<&str> {
        Some(self.kernel.name())
    }
}

/// What a launch printed, whether or not it failed.
#[derive(Default)]
pub struct Printed {
    pub records: Vec<status::Record>,
    /// Whether some was lost.
    pub is_cut: bool,
}

impl Printed {
    /// `words` is the start of the output buffer, and `length` the room that the kernel asked for.
    pub(crate) fn new(words: &[u64], length: u64) -> Self {
        Self { records: status::output(words), is_cut: length > words.len() as u64 }
    }
}
