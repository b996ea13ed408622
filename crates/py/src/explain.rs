//! Collects the explanation of each kernel that is compiled, for `granum explain`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use granum_ir::Kernel;
use pyo3::prelude::*;

/// A workunit's file, and what was done with its loops.
type Explanation = (String, String);

/// `None` unless somebody asked.
static COLLECTED: Mutex<Option<Vec<Explanation>>> = Mutex::new(None);

fn collected() -> MutexGuard<'static, Option<Vec<Explanation>>> {
    COLLECTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Called with the interpreter's lock held, so never across a `fork`.
pub fn record_text(kernel: &Kernel, explain: impl FnOnce() -> Option<String>) {
    if let Some(all) = &mut *collected() {
        all.extend(
            explain().map(|text| (kernel.sources[kernel.span.source].filename.clone(), text)),
        );
    }
}

/// Gives the explanations since the last call. The first call starts the collection.
#[pyfunction]
pub fn take_explanations() -> Vec<Explanation> {
    collected().replace(Vec::new()).unwrap_or_default()
}
