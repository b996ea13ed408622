//! A device's copy of a range of host memory. Its buffer starts at the address [`base_of`] gives.

use std::ops::Range;

use super::{Access, Place, Storage};
use crate::queue::{DeviceQueue, Direction, Lease, Wanted};
use crate::{Caller, Error};

/// Buffers start at host addresses that are multiples of this, which keeps elements aligned.
const ALIGNMENT: usize = 16;

/// The host address that corresponds to the start of a buffer for `span`.
pub(crate) fn base_of(span: &Range<usize>) -> usize {
    span.start - span.start % ALIGNMENT
}

pub(crate) struct Mirror {
    pub queue: &'static DeviceQueue,
    pub buffer: Lease,
}

impl Mirror {
    /// See [`Storage::access`].
    ///
    /// # Safety
    /// This is the mirror of `storage`, whose memory is live.
    pub(super) unsafe fn fetch(
        &self,
        storage: &Storage,
        access: Access,
        caller: &mut dyn Caller,
    ) -> Result<(), Error> {
        let mut state = self.queue.lock(caller)?;
        state.stream.wait(Wanted::default(), caller)?;
        let is_exported = storage.is_exported();
        if let Some(interop) = self.queue.interop.filter(|_| is_exported) {
            interop.synchronise()?;
        }
        if storage.place() == Place::Device && access != Access::Overwrite {
            let span = storage.span.clone();
            // SAFETY: passed on to the caller.
            unsafe {
                state.copy(
                    Direction::ToHost,
                    &*self.buffer,
                    span.start - base_of(&span),
                    span,
                    None,
                )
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
