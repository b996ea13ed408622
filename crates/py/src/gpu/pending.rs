//! Keeps other libraries' arrays alive while queued kernels use them.
//!
//! A later launch on the same stream and arrays replaces an earlier one, so a loop holds few
//! entries. A thread lets go of the last ones once their kernels have ended.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use granum_runtime::Completion;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::host;
use granum_runtime::Array;

/// A loop that makes new arrays for each launch may get this far ahead of the GPU. Their memory
/// cannot be used again meanwhile.
const MOST_LAUNCHES: usize = 256;
const MOST_BYTES: usize = 1 << 30;
const INTERVAL: Duration = Duration::from_millis(20);

pub type Owners = SmallVec<[Py<PyAny>; 6]>;

struct Entry {
    /// The GPU and its stream.
    stream: (u32, usize),
    owners: Owners,
    bytes: usize,
    completion: Arc<Completion>,
}

/// Oldest first. Dropping an entry can run Python, so that is never done under the lock.
fn entries() -> MutexGuard<'static, VecDeque<Entry>> {
    static ENTRIES: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps the owners of arrays alive while a launch that was left running on `stream` uses them.
pub fn keep_arrays_until(
    py: Python<'_>,
    completion: Completion,
    arrays: &[Array],
    stream: usize,
    owners: Owners,
) -> PyResult<()> {
    let on_gpu = arrays.iter().filter(|array| array.gpu.is_some());
    let stream = (on_gpu.clone().find_map(|array| array.gpu).unwrap_or(0), stream);
    keep_until(
        py,
        completion,
        stream,
        owners,
        on_gpu.map(Array::bytes).fold(0, usize::saturating_add),
    )
}

/// `bytes` is the size of the owners' arrays.
fn keep_until(
    py: Python<'_>,
    completion: Completion,
    stream: (u32, usize),
    owners: Owners,
    bytes: usize,
) -> PyResult<()> {
    let is_covered = |entry: &Entry| {
        entry.stream == stream
            && entry.owners.iter().all(|old| owners.iter().any(|new| new.is(old)))
    };
    let mut all = entries();
    let was_idle = all.is_empty();
    let _covered = all.iter().rposition(is_covered).and_then(|at| all.remove(at));
    all.push_back(Entry { stream, owners, bytes, completion: Arc::new(completion) });
    let held: usize = all.iter().map(|entry| entry.bytes).sum();
    // With two launches still queued, the GPU does not go idle.
    let is_too_far = all.len() > MOST_LAUNCHES || (all.len() > 2 && held > MOST_BYTES);
    let oldest = all.front().filter(|_| is_too_far).map(|entry| entry.completion.clone());
    drop(all);
    if was_idle && let Some(collector) = collector() {
        collector.unpark();
    }
    oldest.map_or(Ok(()), |oldest| wait_for(py, &[oldest]))
}

pub fn wait_for_all(py: Python<'_>) -> PyResult<()> {
    let all: Vec<_> = entries().iter().map(|entry| entry.completion.clone()).collect();
    if all.is_empty() { Ok(()) } else { wait_for(py, &all) }
}

fn wait_for(py: Python<'_>, completions: &[Arc<Completion>]) -> PyResult<()> {
    let outcome =
        host::blocking(py, |caller| completions.iter().try_for_each(|it| it.wait(caller)));
    release(py);
    outcome
}

/// The interpreter's lock is held with ours, so that no fork can happen meanwhile.
fn release(_: Python<'_>) -> bool {
    let mut all = entries();
    let (_ended, running): (VecDeque<_>, _) = all.drain(..).partition(|it| it.completion.is_done());
    *all = running;
    let is_empty = all.is_empty();
    drop(all);
    is_empty
}

/// Without this thread, arrays are only let go by later launches and fences.
fn collector() -> Option<&'static Thread> {
    static COLLECTOR: OnceLock<Option<Thread>> = OnceLock::new();
    let collect = || loop {
        thread::sleep(INTERVAL);
        if Python::try_attach(release) != Some(false) {
            thread::park();
        }
    };
    let start = || thread::Builder::new().name("granum-release".to_owned()).spawn(collect);
    COLLECTOR.get_or_init(|| Some(start().ok()?.thread().clone())).as_ref()
}
