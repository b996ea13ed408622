//! Which copy of a view's memory is up to date: the host's, a device's, or both.
//!
//! A storage does not own the host's memory, and touches it only during calls whose caller
//! vouches for it. All of it moves at once, so that a loop over elements costs one transfer.

mod export;
mod mirror;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

use granum_launch::Kernel;
use parking_lot::Mutex;

pub use self::export::Export;
pub(crate) use self::mirror::{Mirror, base_of};
use crate::{Caller, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reading and writing.
    Write,
    /// Writing all of the storage, so that its contents do not matter.
    Overwrite,
}

impl Access {
    pub(crate) fn of(kernel: &dyn Kernel, array: usize) -> Self {
        if kernel.writes(array) { Self::Write } else { Self::Read }
    }
}

/// Where the current contents are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Host,
    /// On the host, and all zero, which a device can make for itself.
    Untouched,
    Both,
    Device,
}

pub struct Storage {
    pub(crate) span: Range<usize>,
    place: AtomicU8,
    pub(crate) mirror: Mutex<Option<Arc<Mirror>>>,
    /// How many exports share the mirror. While any does, the place is `Device`.
    exports: AtomicUsize,
}

impl Storage {
    /// Tracks the host memory at these addresses.
    pub fn new(span: Range<usize>, is_zero: bool) -> Self {
        let place = if is_zero { Place::Untouched } else { Place::Host };
        Self {
            span,
            place: AtomicU8::new(place as u8),
            mirror: Mutex::new(None),
            exports: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        const PLACES: [Place; 4] = [Place::Host, Place::Untouched, Place::Both, Place::Device];
        PLACES[usize::from(self.place.load(Ordering::Acquire)) % PLACES.len()]
    }

    pub(crate) fn set_place(&self, place: Place) {
        self.place.store(place as u8, Ordering::Release);
    }

    /// Whether a device has the current contents.
    pub fn is_on_device(&self) -> bool {
        matches!(self.place(), Place::Both | Place::Device)
    }

    /// Does what [`Self::access`] does, if that needs no device.
    #[inline]
    pub fn try_access(&self, access: Access) -> bool {
        match (self.place(), access) {
            (Place::Host, _) | (Place::Untouched | Place::Both, Access::Read) => true,
            (Place::Untouched, _) => {
                self.set_place(Place::Host);
                true
            }
            (Place::Both | Place::Device, _) => false,
        }
    }

    /// Makes the host's memory fit for `access` until the next launch. It may wait for queued
    /// launches, and report the failure of one.
    ///
    /// # Safety
    /// The memory is still allocated.
    pub unsafe fn access(&self, access: Access, caller: &mut dyn Caller) -> Result<(), Error> {
        if self.try_access(access) {
            return Ok(());
        }
        let mirror = self.mirror.lock().clone();
        // SAFETY: passed on to the caller.
        mirror.map_or(Ok(()), |mirror| unsafe { mirror.fetch(self, access, caller) })
    }
}
