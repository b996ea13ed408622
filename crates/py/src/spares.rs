//! Host memory that array results no longer need, kept for the next result of about that size.
//!
//! The system clears each fresh page when it is first touched, which takes as long as a simple
//! kernel does.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;

const MOST_BLOCKS: usize = 16;
const MOST_BYTES: usize = 520 << 20;

/// NumPy arrays of bytes, with their sizes, oldest first.
static SPARES: Mutex<Vec<(usize, Py<PyAny>)>> = Mutex::new(Vec::new());

/// Keeps a block that nothing else refers to.
pub fn keep(bytes: usize, block: Py<PyAny>) {
    if bytes > MOST_BYTES {
        return;
    }
    // Declared first, so that they are freed after the lock is.
    let mut evicted = Vec::new();
    let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
    spares.push((bytes, block));
    while spares.len() > MOST_BLOCKS || spares.iter().map(|it| it.0).sum::<usize>() > MOST_BYTES {
        evicted.push(spares.remove(0));
    }
}

/// A block of at least `bytes` with any contents, if there is a spare one.
#[pyfunction]
pub fn spare_block(bytes: usize) -> Option<Py<PyAny>> {
    let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
    let position = spares.iter().rposition(|it| it.0 >= bytes && it.0 - bytes <= bytes / 8)?;
    Some(spares.remove(position).1)
}
