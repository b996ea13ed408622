//! Packed copies of arrays that a device cannot use where they are, or should not.
//!
//! Kernels need aligned elements, and a device with its own memory is not sent the gaps in a
//! strided array. Only an array's own elements are ever written back.

use std::borrow::Cow;
use std::ptr;

use granum_launch::Kernel;
use smallvec::SmallVec;

use crate::error::zeroed_words;
use crate::{Access, Array, Caller, Error, Storage};

/// The arrays of a launch, some of them replaced.
pub struct Packing<'a> {
    originals: &'a [Array],
    arrays: Cow<'a, [Array]>,
    /// The memory of each packed copy, and its position.
    memory: Vec<(usize, Vec<u64>)>,
    /// The written views that another library shares on a GPU. One that the launch itself puts in a
    /// graph is not among them: the host's copy of that is stale.
    exported: Vec<&'a Storage>,
}

impl<'a> Packing<'a> {
    /// Chooses and allocates the packed copies, without filling them.
    pub(crate) fn new(
        originals: &'a [Array],
        kernel: &dyn Kernel,
        skips_gaps: bool,
    ) -> Result<Self, Error> {
        let (arrays, memory, exported) = (Cow::Borrowed(originals), Vec::new(), Vec::new());
        let mut packing = Self { originals, arrays, memory, exported };
        for (position, array) in originals.iter().enumerate() {
            let storage = array.storage.as_deref();
            packing
                .exported
                .extend(storage.filter(|it| it.is_exported() && kernel.writes(position)));
            if array.gpu.is_some() {
                if array.is_aligned() {
                    continue;
                }
                let message = "a GPU array's elements are not aligned; pass a copy of it";
                return Err(Error::Unfit(message.to_owned()));
            }
            let has_gaps = || !array.is_exclusive && array.bytes() < array.span().len();
            if array.is_aligned() && !(skips_gaps && has_gaps()) {
                continue;
            }
            let is_aliased = (kernel.writes(position) && array.may_overlap_itself())
                || originals.iter().enumerate().any(|(index, other)| {
                    (kernel.writes(position) || kernel.writes(index))
                        && array.may_overlap(other)
                        && !array.has_same_elements(other)
                });
            if !is_aliased {
                packing.replace(position)?;
            } else if !array.is_aligned() {
                let message = "an array whose elements are not aligned overlaps another argument \
                               or itself, and one of them is written; pass a copy of it";
                return Err(Error::Unfit(message.to_owned()));
            }
        }
        Ok(packing)
    }

    /// The arrays that the kernel will see.
    pub fn arrays(&self) -> &[Array] {
        &self.arrays
    }

    /// Whether an array that the kernel writes may share memory with another, or with itself.
    pub fn is_overlapping(&self, kernel: &dyn Kernel) -> bool {
        let arrays = self.arrays();
        (0..arrays.len()).any(|first| {
            let is_written = kernel.writes(first);
            (is_written && arrays[first].may_overlap_itself())
                || (0..first).any(|second| {
                    (is_written || kernel.writes(second))
                        && arrays[first].may_overlap(&arrays[second])
                })
        })
    }

    /// Whether the aligned 32-bit words that hold an array's elements reach outside it, in memory
    /// that is not granum's own.
    pub fn has_partial_words(&self) -> bool {
        self.originals.iter().filter(|array| array.gpu.is_some() && array.element_bytes < 4).any(
            |array| {
                let span = array.span();
                !array.is_dense() || (span.start | span.end) % 4 != 0
            },
        )
    }

    pub(crate) fn refuse_read_only(&self, kernel: &dyn Kernel) -> Result<(), Error> {
        let is_forbidden =
            |&array: &usize| self.originals[array].is_read_only && kernel.writes(array);
        (0..self.originals.len())
            .find(is_forbidden)
            .map_or(Ok(()), |array| Err(Error::ReadOnly { array }))
    }

    fn replace(&mut self, position: usize) -> Result<(), Error> {
        let original = &self.originals[position];
        let mut packed = self.memory.iter().map(|(earlier, _)| *earlier);
        let duplicate = packed.find(|&earlier| self.originals[earlier].has_same_elements(original));
        let mut words = zeroed_words(duplicate.map_or(original.bytes().div_ceil(8), |_| 0))?;
        let mut strides = original.extents.clone();
        strides.iter_mut().rfold(original.element_bytes as i64, |size, extent| {
            size * std::mem::replace(extent, size)
        });
        self.arrays.to_mut()[position] = Array {
            address: duplicate
                .map_or(words.as_mut_ptr() as usize, |duplicate| self.arrays[duplicate].address),
            strides,
            storage: None,
            is_exclusive: false,
            ..original.clone()
        };
        self.memory.push((position, words));
        Ok(())
    }

    /// Fills the packed copies.
    ///
    /// # Safety
    /// The original arrays describe live memory.
    pub(crate) unsafe fn gather(
        &self,
        kernel: &dyn Kernel,
        caller: &mut dyn Caller,
    ) -> Result<(), Error> {
        for &(position, _) in &self.memory {
            let original = &self.originals[position];
            // SAFETY: the caller vouches for the original, and the copy has the same extents.
            unsafe {
                original.bring_to_host(Access::of(kernel, position), caller)?;
                copy_elements(original, &self.arrays[position]);
            }
        }
        Ok(())
    }

    /// Writes back the copies that the kernel may have written, and then publishes the views.
    ///
    /// # Safety
    /// The original arrays describe live memory.
    pub(crate) unsafe fn scatter(
        &self,
        kernel: &dyn Kernel,
        caller: &mut dyn Caller,
    ) -> Result<(), Error> {
        for &(position, _) in self.memory.iter().filter(|(position, _)| kernel.writes(*position)) {
            // SAFETY: as in `gather`.
            unsafe { copy_elements(&self.arrays[position], &self.originals[position]) };
        }
        // SAFETY: an array's storage is the allocation that it lies in.
        self.exported.iter().try_for_each(|storage| unsafe { storage.publish(caller) })
    }
}

/// # Safety
/// The arrays are live and disjoint, with equal extents and element sizes.
pub(crate) unsafe fn copy_elements(from: &Array, to: &Array) {
    if from.is_empty() {
        return;
    }
    let axis = |axis: usize| Axis {
        extent: from.extents[axis] as isize,
        from: from.strides[axis] as isize,
        to: to.strides[axis] as isize,
    };
    let axes: SmallVec<[Axis; 8]> = (0..from.extents.len()).map(axis).collect();
    let (source, target) = (from.address as *const u8, to.address as *mut u8);
    // SAFETY: the axes visit the elements of the two arrays, and no others.
    unsafe {
        match from.element_bytes {
            1 => copy_axes::<1>(source, target, &axes),
            2 => copy_axes::<2>(source, target, &axes),
            4 => copy_axes::<4>(source, target, &axes),
            8 => copy_axes::<8>(source, target, &axes),
            _ => copy_axes::<16>(source, target, &axes),
        }
    }
}

struct Axis {
    extent: isize,
    from: isize,
    to: isize,
}

unsafe fn copy_axes<const BYTES: usize>(source: *const u8, target: *mut u8, axes: &[Axis]) {
    // SAFETY: see `copy_elements`.
    unsafe {
        let Some((axis, inner)) = axes.split_first() else {
            return ptr::copy_nonoverlapping(source, target, BYTES);
        };
        for index in 0..axis.extent {
            let (source, target) =
                (source.offset(index * axis.from), target.offset(index * axis.to));
            if inner.is_empty() {
                ptr::copy_nonoverlapping(source, target, BYTES);
            } else {
                copy_axes::<BYTES>(source, target, inner);
            }
        }
    }
}
