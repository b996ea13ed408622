//! Divides the arrays of a launch among buffers: one for each range of host memory, so that
//! arrays which overlap on the host overlap on the device too.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::array::intersect;
use crate::storage::base_of;
use crate::{Array, Storage};

pub(super) struct Region<'a> {
    /// Host addresses.
    pub span: Range<usize>,
    /// The positions of the arrays in it.
    pub arrays: SmallVec<[usize; 2]>,
    /// The storage that it covers, if its contents stay on the device.
    pub storage: Option<&'a Arc<Storage>>,
}

impl Region<'_> {
    pub fn base(&self) -> usize {
        base_of(&self.span)
    }
}

/// Empty arrays, and those that are on the GPU already, are in no region.
pub(super) fn regions(arrays: &[Array]) -> SmallVec<[Region<'_>; 6]> {
    let mut regions: SmallVec<[Region; 6]> = SmallVec::new();
    for (position, array) in
        arrays.iter().enumerate().filter(|(_, array)| !array.is_empty() && array.gpu.is_none())
    {
        let storage = array.storage.as_ref().filter(|_| array.is_exclusive);
        let span = storage.map_or_else(|| array.span(), |storage| storage.span.clone());
        let mut region = Region { span, arrays: smallvec![position], storage };
        while let Some(index) =
            regions.iter().position(|other| intersect(&other.span, &region.span))
        {
            let other = regions.swap_remove(index);
            region.span =
                region.span.start.min(other.span.start)..region.span.end.max(other.span.end);
            region.arrays.extend(other.arrays);
            region.storage = region
                .storage
                .filter(|&own| other.storage.is_some_and(|other| Arc::ptr_eq(own, other)));
        }
        regions.push(region);
    }
    regions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(span: Range<usize>) -> Array {
        let (extents, strides) = (smallvec![span.len() as i64], smallvec![1]);
        Array { address: span.start, element_bytes: 1, extents, strides, ..Array::default() }
    }

    #[test]
    fn an_array_joins_all_that_it_bridges() {
        let arrays = [100..110, 120..130, 130..140, 105..125, 105..105].map(bytes);
        let mut found: Vec<_> =
            regions(&arrays).iter().map(|it| (it.span.clone(), it.arrays.len())).collect();
        found.sort_by_key(|(span, _)| span.start);
        assert_eq!(found, [(100..130, 3), (130..140, 1)]);
    }
}
