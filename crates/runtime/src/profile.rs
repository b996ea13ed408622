//! A timeline of builds, launches and transfers, kept only while someone records it.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Compile,
    /// Loading a binary from the disk cache.
    Load,
    Launch,
    ToDevice,
    ToHost,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub activity: Activity,
    /// `None` for a transfer that the host asked for by looking at a view.
    pub kernel: Option<String>,
    /// Since the first recording in the process began.
    pub start: Duration,
    /// For a launch on a device with its own memory, by that device's clock.
    pub duration: Duration,
    pub bytes: usize,
}

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
static RECORDINGS: AtomicUsize = AtomicUsize::new(0);
static RECORDS: Mutex<Vec<Record>> = Mutex::new(Vec::new());

/// Records all threads while it lives. Recordings may nest.
pub struct Recording {
    first: usize,
}

impl Recording {
    pub fn start() -> Self {
        LazyLock::force(&ORIGIN);
        let records = RECORDS.lock();
        RECORDINGS.fetch_add(1, Relaxed);
        Self { first: records.len() }
    }

    /// A queued launch appears once it has been waited for.
    pub fn records(&self) -> Vec<Record> {
        RECORDS.lock()[self.first..].to_vec()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let mut records = RECORDS.lock();
        if RECORDINGS.fetch_sub(1, Relaxed) == 1 {
            *records = Vec::new();
        }
    }
}

pub(crate) fn is_recording() -> bool {
    RECORDINGS.load(Relaxed) > 0
}

pub(crate) fn record(
    activity: Activity,
    kernel: Option<&str>,
    start: Instant,
    duration: Duration,
    bytes: usize,
) {
    if is_recording() {
        let (kernel, start) = (kernel.map(str::to_owned), start.duration_since(*ORIGIN));
        RECORDS.lock().push(Record { activity, kernel, start, duration, bytes });
    }
}
