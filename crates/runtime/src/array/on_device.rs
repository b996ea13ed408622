//! Uses an array where a device holds it, with no kernel and no transfer.
//!
//! Each method gives `false` or `None` if the device has no up-to-date copy that would serve.

use std::sync::Arc;

use super::{Array, intersect};
use crate::storage::{Export, Mirror, Place, Storage, base_of};
use crate::{Caller, Error};

/// An array that is a contiguous part of an up-to-date mirror.
struct MirrorSlice<'a> {
    storage: &'a Storage,
    mirror: Arc<Mirror>,
    offset: usize,
}

impl Array {
    fn mirror_slice(&self) -> Option<MirrorSlice<'_>> {
        let storage = self.storage.as_deref().filter(|storage| storage.is_on_device())?;
        let is_contiguous =
            self.is_exclusive && self.is_dense() && self.is_aligned() && !self.is_empty();
        let mirror = storage.mirror.lock().clone().filter(|_| is_contiguous)?;
        Some(MirrorSlice { storage, mirror, offset: self.span().start - base_of(&storage.span) })
    }

    /// Sets each element to `element`, if that can be done on a device that has the array.
    pub fn fill_on_device(&self, element: &[u8], caller: &mut dyn Caller) -> Result<bool, Error> {
        let Some(to) = self.mirror_slice().filter(|_| !self.is_read_only) else { return Ok(false) };
        let state = to.mirror.queue.lock(caller)?;
        state.stream.queue.fill((&*to.mirror.buffer, to.offset), element, self.bytes())?;
        to.storage.set_place(Place::Device);
        Ok(true)
    }

    /// Copies an array of the same type, if that can be done on a device that has both.
    pub fn copy_on_device(&self, source: &Self, caller: &mut dyn Caller) -> Result<bool, Error> {
        let (Some(to), Some(from)) = (self.mirror_slice(), source.mirror_slice()) else {
            return Ok(false);
        };
        let can_copy = !self.is_read_only
            && std::ptr::eq(to.mirror.queue, from.mirror.queue)
            && self.axes().eq(source.axes())
            && !intersect(&self.span(), &source.span());
        if can_copy {
            let state = to.mirror.queue.lock(caller)?;
            let (from, place) =
                ((&*from.mirror.buffer, from.offset), (&*to.mirror.buffer, to.offset));
            state.stream.queue.copy(from, place, self.bytes())?;
            to.storage.set_place(Place::Device);
        }
        Ok(can_copy)
    }

    /// The same elements where the GPU has them, if they are exported.
    pub fn on_gpu(&self) -> Option<Self> {
        let storage = self.storage.as_ref().filter(|storage| storage.is_exported())?;
        let mirror = storage.mirror.lock().clone()?;
        let interop = mirror.queue.interop?;
        let offset = self.address.wrapping_sub(base_of(&storage.span));
        let address = interop.address(&*mirror.buffer).ok()?.wrapping_add(offset);
        Some(Self { address, gpu: Some(interop.ordinal()), storage: None, ..self.clone() })
    }

    /// As [`Self::on_gpu`], after exporting for good an array that is on a GPU already.
    pub(crate) fn pin_to_gpu(&self) -> Option<Self> {
        let storage = self.storage.as_ref().filter(|it| self.is_exclusive && it.is_on_device())?;
        let mirror = storage.mirror.lock().clone().filter(|it| it.queue.interop.is_some())?;
        std::mem::forget(Export::new(storage, mirror));
        self.on_gpu()
    }
}
