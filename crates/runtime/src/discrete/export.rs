//! Shares a view's GPU memory with another library.
//!
//! That library may write at any time. So while an export lasts, the GPU has the only true copy:
//! each read on the host fetches it afresh, and each write there is sent straight back.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use smallvec::smallvec;

use super::regions::{Region, base_of};
use super::stream::Wanted;
use super::transfer::Direction;
use super::{Discrete, Mirror};
use crate::storage::Place;
use crate::{Access, Array, Caller, Error, Storage};

/// Keeps the memory on the GPU, and allocated.
pub struct Export {
    storage: Arc<Storage>,
    mirror: Arc<Mirror>,
}

impl Export {
    fn new(storage: &Arc<Storage>, mirror: Arc<Mirror>) -> Self {
        storage.exports.fetch_add(1, Relaxed);
        storage.set_place(Place::Device);
        Self { storage: storage.clone(), mirror }
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        // The other library's kernels may still be using the memory. Waiting for them here would
        // spoil a graph that is being captured, and a garbage collection can come at any time.
        self.mirror.engine.must_synchronise.store(true, Release);
        self.storage.exports.fetch_sub(1, Relaxed);
    }
}

impl Discrete {
    /// `None` if the array cannot stay on this device, or the device cannot share it.
    ///
    /// # Safety
    /// The array describes live memory.
    pub unsafe fn export(
        &'static self,
        array: &Array,
        caller: &mut dyn Caller,
    ) -> Result<Option<Export>, Error> {
        let can_share = self.interop.is_some() && array.is_aligned();
        let can_stay = |storage: &&Arc<Storage>| array.is_exclusive || storage.is_exported();
        let Some(storage) = array.storage.as_ref().filter(|_| can_share).filter(can_stay) else {
            return Ok(None);
        };
        if self.is_elsewhere(storage) {
            if storage.is_exported() {
                return Ok(None);
            }
            // SAFETY: passed on to the caller.
            unsafe { storage.access(Access::Write, caller) }?;
        }
        let region =
            Region { span: storage.span.clone(), arrays: smallvec![], storage: Some(storage) };
        let state = &mut *self.lock(caller)?;
        // SAFETY: passed on to the caller.
        let mirror = unsafe { self.send(state, &region, None, caller) }?;
        state.stream.wait(Wanted::default(), caller)?;
        state.stream.drain(caller)?;
        Ok(Some(Export::new(storage, mirror)))
    }
}

impl Array {
    /// The same elements where the GPU has them, if they are exported.
    pub fn on_gpu(&self) -> Option<Self> {
        let storage = self.storage.as_ref().filter(|storage| storage.is_exported())?;
        let mirror = storage.mirror.lock().clone()?;
        let interop = mirror.engine.interop?;
        let offset = self.address.wrapping_sub(base_of(&storage.span));
        let address = interop.address(&*mirror.buffer).ok()?.wrapping_add(offset);
        Some(Self { address, gpu: Some(interop.ordinal()), storage: None, ..self.clone() })
    }

    /// As [`Self::on_gpu`], after exporting for good an array that is on a GPU already.
    pub(super) fn pin_to_gpu(&self) -> Option<Self> {
        let storage = self.storage.as_ref().filter(|it| self.is_exclusive && it.is_on_device())?;
        let mirror = storage.mirror.lock().clone().filter(|it| it.engine.interop.is_some())?;
        std::mem::forget(Export::new(storage, mirror));
        self.on_gpu()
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
        let (span, mut state) = (self.span.clone(), mirror.engine.lock(caller)?);
        // SAFETY: passed on to the caller.
        unsafe { state.copy(Direction::ToDevice, &mirror, span.start - base_of(&span), span, None) }
    }
}
