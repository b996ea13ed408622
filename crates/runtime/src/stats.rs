//! Counts of what this process has done.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stats {
    pub compiles: u64,
    pub disk_hits: u64,
    pub launches: u64,
    pub bytes_to_device: u64,
    pub bytes_to_host: u64,
}

pub(crate) static COMPILES: AtomicU64 = AtomicU64::new(0);
pub(crate) static DISK_HITS: AtomicU64 = AtomicU64::new(0);
pub(crate) static LAUNCHES: AtomicU64 = AtomicU64::new(0);
pub(crate) static BYTES_TO_DEVICE: AtomicU64 = AtomicU64::new(0);
pub(crate) static BYTES_TO_HOST: AtomicU64 = AtomicU64::new(0);

/// The bytes are those of arrays, and not of arguments or results.
pub fn stats() -> Stats {
    Stats {
        compiles: COMPILES.load(Relaxed),
        disk_hits: DISK_HITS.load(Relaxed),
        launches: LAUNCHES.load(Relaxed),
        bytes_to_device: BYTES_TO_DEVICE.load(Relaxed),
        bytes_to_host: BYTES_TO_HOST.load(Relaxed),
    }
}
