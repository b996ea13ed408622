//! A device's copy of host memory, and what the host does to a view's without a kernel.

use std::sync::Arc;

use super::Discrete;
use super::buffers::Lease;
use super::regions::base_of;
use super::stream::Wanted;
use super::transfer::Direction;
use crate::array::intersect;
use crate::storage::Place;
use crate::{Access, Array, Caller, Error, Storage};

pub(crate) struct Mirror {
    pub(super) engine: &'static Discrete,
    pub(super) buffer: Lease,
}

impl Mirror {
    /// See [`Storage::access`].
    ///
    /// # Safety
    /// This is the mirror of `storage`, whose memory is live.
    pub unsafe fn fetch(
        &self,
        storage: &Storage,
        access: Access,
        caller: &mut dyn Caller,
    ) -> Result<(), Error> {
        let mut state = self.engine.lock(caller)?;
        state.stream.wait(Wanted::default(), caller)?;
        let is_exported = storage.is_exported();
        if let Some(interop) = self.engine.interop.filter(|_| is_exported) {
            interop.synchronise()?;
        }
        if storage.place() == Place::Device && access != Access::Overwrite {
            let span = storage.span.clone();
            // SAFETY: passed on to the caller.
            unsafe {
                state.copy(Direction::ToHost, self, span.start - base_of(&span), span, None)
            }?;
        }
        match (access, storage.place()) {
            _ if is_exported => {}
            (Access::Read, Place::Device) => storage.set_place(Place::Both),
            (Access::Read, _) => {}
            _ => storage.set_place(Place::Host),
        }
        Ok(())
    }
}

/// An array that is one stretch of an up-to-date mirror.
struct Stretch<'a> {
    storage: &'a Storage,
    mirror: Arc<Mirror>,
    offset: usize,
}

impl Array {
    fn stretch(&self) -> Option<Stretch<'_>> {
        let storage = self.storage.as_deref().filter(|storage| storage.is_on_device())?;
        let is_stretch =
            self.is_exclusive && self.is_dense() && self.is_aligned() && !self.is_empty();
        let mirror = storage.mirror.lock().clone().filter(|_| is_stretch)?;
        Some(Stretch { storage, mirror, offset: self.span().start - base_of(&storage.span) })
    }

    /// Sets each element to `element`, if that can be done on a device that has the array.
    pub fn fill_on_device(&self, element: &[u8], caller: &mut dyn Caller) -> Result<bool, Error> {
        let Some(to) = self.stretch().filter(|_| !self.is_read_only) else { return Ok(false) };
        let state = to.mirror.engine.lock(caller)?;
        state.stream.queue.fill((&*to.mirror.buffer, to.offset), element, self.bytes())?;
        to.storage.set_place(Place::Device);
        Ok(true)
    }

    /// Copies an array of the same type, if that can be done on a device that has both.
    pub fn copy_on_device(&self, source: &Self, caller: &mut dyn Caller) -> Result<bool, Error> {
        let (Some(to), Some(from)) = (self.stretch(), source.stretch()) else { return Ok(false) };
        let can_copy = !self.is_read_only
            && std::ptr::eq(to.mirror.engine, from.mirror.engine)
            && self.axes().eq(source.axes())
            && !intersect(&self.span(), &source.span());
        if can_copy {
            let state = to.mirror.engine.lock(caller)?;
            let (from, place) =
                ((&*from.mirror.buffer, from.offset), (&*to.mirror.buffer, to.offset));
            state.stream.queue.copy(from, place, self.bytes())?;
            to.storage.set_place(Place::Device);
        }
        Ok(can_copy)
    }
}
