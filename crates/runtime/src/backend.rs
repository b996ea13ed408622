//! The one interface between the runtime and whatever compiles and runs OpenCL C.
//!
//! A [`Backend`] is one device. It builds a module into bytes for the cache, loads such bytes, and
//! launches in one of two ways. If its target shares memory, granum's own threads each call a
//! [`Worker`] with host addresses. Otherwise it has [`Memory`] of its own, and commands go through
//! a [`Queue`]. Caching, threads, copies and errors are the same for all, and live outside.

use std::any::Any;
use std::fmt;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use granum_launch::{Module, Step, Target};
use serde::{Deserialize, Serialize};

use crate::caller::Caller;
use crate::error::Error;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

/// A built module, and the bytes that [`Backend::load`] takes, if there are any.
pub(crate) type Built = (Box<dyn Binary>, Option<Vec<u8>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Cpu,
    Gpu,
}

impl Kind {
    pub(crate) fn other(self) -> Self {
        if self == Self::Cpu { Self::Gpu } else { Self::Cpu }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        })
    }
}

/// What identifies a device from one process to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub kind: Kind,
    pub driver: String,
    pub driver_version: String,
    pub has_float64: bool,
}

pub(crate) trait Backend: Send + Sync {
    fn description(&self) -> &Description;

    fn target(&self) -> &Target;

    /// Does any slow setting up now, which would otherwise fall on the first build.
    fn start(&self) -> Result;

    /// Whether a process that was forked after `start` can go on using the device.
    fn survives_fork(&self) -> bool;

    /// All that shapes a binary besides its source and the description. It is part of the key.
    fn options(&self, module: &Module) -> String;

    fn build(&self, module: &Module, caller: &mut dyn Caller) -> Result<Built>;

    fn load(&self, module: &Module, bytes: &[u8]) -> Result<Box<dyn Binary>>;

    /// What one thread launches through, if the target shares memory.
    fn worker(&self) -> Result<Box<dyn Worker>>;

    /// `None` if the target shares memory.
    fn memory(&self) -> Option<&dyn Memory>;
}

/// A module that is ready to run.
pub(crate) trait Binary: Send + Sync {
    /// An entry of the module, with room for arguments of its own.
    fn function(&self, entry: &str) -> Result<Box<dyn Function>>;
}

pub(crate) trait Function: Any + Send + Sync {
    fn set_argument(&mut self, index: u32, argument: Argument) -> Result;
}

#[derive(Clone, Copy)]
pub(crate) enum Argument<'a> {
    /// A struct, by value.
    Words(&'a [u64]),
    Buffer(&'a dyn Buffer),
    /// This many bytes of local memory.
    Local(usize),
}

/// How granum's threads divide a step among them.
#[derive(Clone, Copy)]
pub(crate) struct Split {
    /// The most threads that can take part.
    pub threads: usize,
    /// What each of them runs. Whoever returns has found no work left to take.
    pub step: Step,
    /// Whether the step ends early once the stop word is set, and goes on if it is run again.
    pub can_pause: bool,
}

pub(crate) trait Worker: Send {
    fn split(&self, step: Step) -> Split;

    /// Returns when this thread's part of the step has ended. `stop` is that status word.
    ///
    /// # Safety
    /// The function's arguments describe live memory.
    unsafe fn run(&mut self, function: &dyn Function, step: &Step, stop: &AtomicU64) -> Result;
}

pub(crate) trait Memory: Send + Sync {
    fn total_bytes(&self) -> u64;

    /// The most threads that may use one queue at once.
    fn most_threads(&self) -> usize;

    /// A timed queue is slower.
    fn queue(&self, is_timed: bool) -> Result<Box<dyn Queue>>;

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>>;

    /// The address of host memory that the device reaches at full speed. It is never freed.
    fn pin(&self, queue: &dyn Queue, bytes: usize) -> Result<usize>;

    /// A buffer in host memory that running kernels write to, and its address, if there is such.
    fn map(&self, queue: &dyn Queue, bytes: usize) -> Option<(Box<dyn Buffer>, usize)>;

    /// `None` if the device cannot share memory and streams with other libraries.
    fn interop(&self) -> Option<&dyn Interop> {
        None
    }
}

/// A GPU that CuPy, Torch and their kin use too. A stream is known by its handle, and their arrays
/// by their addresses, which a function takes as [`Argument::Words`].
pub(crate) trait Interop: Send + Sync {
    /// The number by which they know the GPU.
    fn ordinal(&self) -> u32;

    fn address(&self, buffer: &dyn Buffer) -> Result<usize>;

    /// One of their streams as a queue.
    fn borrow(&self, stream: usize, is_timed: bool) -> Result<Box<dyn Queue>>;

    /// Makes the later commands of `then` wait for those that `first` has now.
    fn order(&self, first: &dyn Queue, then: &dyn Queue) -> Result;

    /// Whether the stream is recording its commands in a graph, in place of running them.
    fn is_capturing(&self, stream: usize) -> Result<bool>;

    /// Memory that the graph being captured owns, for the commands up to when it is dropped.
    fn graph_memory(&self, stream: usize, bytes: usize) -> Result<Box<dyn Buffer>>;

    /// Waits for all streams.
    fn synchronise(&self) -> Result;
}

/// Device memory. Commands that are already queued may still use one that has been dropped.
pub(crate) trait Buffer: Any + Send + Sync {}

/// A buffer, and an offset into it in bytes.
pub(crate) type Position<'a> = (&'a dyn Buffer, usize);

/// Runs its commands in order.
pub(crate) trait Queue: Any + Send + Sync {
    /// Gives an event if the queue is timed.
    ///
    /// # Safety
    /// The function's arguments are buffers of the sizes that it assumes.
    unsafe fn run(&self, function: &dyn Function, step: &Step) -> Result<Option<Box<dyn Event>>>;

    /// # Safety
    /// The `bytes` at `address` stay readable until the event.
    unsafe fn write(&self, to: Position, address: usize, bytes: usize) -> Result<Box<dyn Event>>;

    /// # Safety
    /// The `bytes` at `address` stay writable until the event.
    unsafe fn read(&self, from: Position, address: usize, bytes: usize) -> Result<Box<dyn Event>>;

    fn fill(&self, to: Position, pattern: &[u8], bytes: usize) -> Result;

    /// Zeroes whole words.
    fn clear(&self, to: Position, bytes: usize) -> Result {
        self.fill(to, &[0; 8], bytes)
    }

    fn copy(&self, from: Position, to: Position, bytes: usize) -> Result;

    /// An event that follows everything queued so far.
    fn mark(&self) -> Result<Box<dyn Event>>;

    /// Makes sure that the queued commands start.
    fn flush(&self) -> Result;

    fn finish(&self) -> Result;
}

pub(crate) trait Event: Send + Sync {
    fn wait(&self) -> Result;

    fn is_done(&self) -> Result<bool>;

    /// When a timed command was queued, began and ended, by the device's clock.
    fn times(&self) -> Result<[Duration; 3]>;
}

/// The back end's own type behind one of its objects.
pub(crate) fn own<T: Any>(object: &dyn Any) -> Result<&T> {
    let foreign = || Error::Device("an object of another back end was passed".to_owned());
    object.downcast_ref().ok_or_else(foreign)
}
