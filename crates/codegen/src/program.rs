//! Generated source, and the calls that run it.

use granum_ir::{Const, Launch, Span};
use smallvec::SmallVec;

#[derive(Clone, Debug)]
pub struct Program {
    pub source: String,
    pub build_options: String,
    /// The names of the kernel functions. They all take the same parameters.
    pub entries: Vec<String>,
    /// Parameter 0 is [`Dispatch::words`], by value. These follow. If the target shares memory,
    /// only `Local` is a real parameter: the address of each other one is appended to the words.
    pub parameters: Vec<Parameter>,
    /// The Python behind each line of the source.
    pub lines: Vec<Option<Span>>,
    /// Whether the status slot must be read for a failure.
    pub can_fail: bool,
    /// Whether the output buffer must be read.
    pub prints: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// The buffer of status slots.
    Status,
    /// [`Dispatch::workspace_words`] of uninitialised memory, which starts with the results.
    Workspace,
    /// [`crate::status::OUTPUT_WORDS`] of uninitialised memory.
    Output,
    /// [`Dispatch::local_bytes`] of local memory.
    Local,
    /// The buffer of this entry of [`Launch::arrays`]. An empty array's is never touched.
    Array(usize),
}

/// The calls for one launch over a range that is not empty.
#[derive(Clone, Debug, Default)]
pub struct Dispatch {
    pub words: SmallVec<[u64; 64]>,
    /// Each starts when the one before has ended.
    pub steps: SmallVec<[Step; 2]>,
    pub workspace_words: usize,
    /// How many words at the start of the workspace [`Program::results`] needs.
    pub result_words: usize,
    pub local_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub entry: usize,
    pub global: [usize; 3],
    pub local: [usize; 3],
    /// The step is `global[0]` workers that take blocks from the status slot and never ask for
    /// their ids. As many launches of one work-item each, on any threads, do the same.
    pub is_pool: bool,
}

/// A kernel or launch that the device cannot run.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Unfit {
    pub message: String,
    /// The line to blame, if it is the kernel and not the launch.
    pub span: Option<Span>,
}

impl Program {
    /// Lays out `launch` to use status slot number `slot` and, on the CPU schedule, at most
    /// `workers` threads. Results do not depend on `workers`.
    pub fn dispatch(
        &self,
        _launch: &Launch,
        _slot: usize,
        _workers: usize,
    ) -> Result<Dispatch, Unfit> {
        Ok(Dispatch::default())
    }

    /// Joins partial results into the parts of each accumulator, in order. No words give the
    /// identities.
    pub fn results(&self, _words: &[u64]) -> SmallVec<[Const; 2]> {
        SmallVec::new()
    }
}
