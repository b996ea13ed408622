//! Shares a view's GPU memory with another library.
//!
//! That library may write at any time. So while an export lasts, the GPU has the only true copy:
//! each read on the host fetches it afresh, and each write there is sent straight back.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::{Mirror, Place, Storage, base_of};
use crate::queue::Direction;
use crate::{Caller, Error};

/// Keeps the memory on the GPU, and allocated.
pub struct Export {
    storage: Arc<Storage>,
    mirror: Arc<Mirror>,
}

impl Export {
    pub(crate) fn new(storage: &Arc<Storage>, mirror: Arc<Mirror>) -> Self {
        storage.exports.fetch_add(1, Relaxed);
        storage.set_place(Place::Device);
        Self { storage: storage.clone(), mirror }
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        // The other library's kernels may still be using the memory. Waiting for them here would
        // spoil a graph that is being captured, and a garbage collection can come at any time.
        self.mirror.queue.must_synchronise.store(true, Release);
        self.storage.exports.fetch_sub(1, Relaxed);
    }
}

impl Storage {
    pub fn is_exported(&self) -> bool {
        self.exports.load(Relaxed) > 0
    }

    /// Follows a write on the host: sends the memory to the GPU if it is exported.
    ///
    /// # Safety
    /// The memory is still allocated.
    pub unsafe fn publish(&self, caller: &mut dyn Caller) -> Result<(), Error> {
        let mirror = self.is_exported().then(|| self.mirror.lock().clone()).flatten();
        let Some(mirror) = mirror else { return Ok(()) };
        let (span, mut state) = (self.span.clone(), mirror.queue.lock(caller)?);
        // SAFETY: passed on to the caller.
        unsafe {
            state.copy(
                Direction::ToDevice,
                &*mirror.buffer,
                span.start - base_of(&span),
                span,
                None,
            )
        }
    }
}
