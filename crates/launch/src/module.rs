//! Generated source, and what the runtime must know to build and call it.

use std::any::Any;
use std::fmt::Debug;

/// A workunit as the runtime sees it. Several modules may come from one.
pub trait Kernel: Any + Debug + Send + Sync {
    fn name(&self) -> &str;

    /// The Python file and line of its definition.
    fn place(&self) -> (&str, u32);

    /// Whether a launch may write the array at this position.
    fn writes(&self, array: usize) -> bool;
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub source: String,
    /// OpenCL's build options.
    pub build_options: String,
    /// The names of the kernel functions. They all take the same parameters.
    pub entries: Vec<String>,
    /// Parameter 0 is [`crate::Dispatch::words`], and these follow. If the target shares memory,
    /// only `Local` is a real parameter: the address of each other one is appended to the words.
    pub parameters: Vec<Parameter>,
    /// Whether the words are too many to pass by value. Parameter 0 is then a buffer that holds
    /// them or, if the target shares memory, their address.
    pub has_indirect_words: bool,
    /// Whether the status slot must be read for a failure.
    pub can_fail: bool,
    /// Whether the output buffer must be read.
    pub prints: bool,
    /// Whether the host must zero [`crate::status::WORK_TAKEN`] after each step.
    pub has_work_arrays: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// The buffer of status slots.
    Status,
    /// [`crate::Dispatch::workspace_words`] of uninitialised memory, which starts with the results.
    Workspace,
    /// [`crate::status::OUTPUT_WORDS`] of uninitialised memory.
    Output,
    /// [`crate::Dispatch::local_bytes`] of local memory.
    Local,
    /// The buffer of the launch's array at this position. An empty array's is never touched.
    Array(usize),
}
