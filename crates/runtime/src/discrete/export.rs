//! Starts an [`Export`]: sends a view to the GPU, and waits until another library may use it.

use std::sync::Arc;

use smallvec::smallvec;

use super::Discrete;
use super::regions::Region;
use crate::queue::Wanted;
use crate::{Access, Array, Caller, Error, Export, Storage};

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
        let can_share = self.queue.interop.is_some() && array.is_aligned();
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
        let state = &mut *self.queue.lock(caller)?;
        // SAFETY: passed on to the caller.
        let mirror = unsafe { self.send(state, &region, None, caller) }?;
        state.stream.wait(Wanted::default(), caller)?;
        state.stream.drain(caller)?;
        Ok(Some(Export::new(storage, mirror)))
    }
}
