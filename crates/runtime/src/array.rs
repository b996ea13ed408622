//! An array as a launch receives it: host memory with any strides.

use std::ops::Range;
use std::sync::Arc;

use granum_ir::ArrayLayout;
use smallvec::SmallVec;

use crate::Storage;

/// One entry of [`granum_ir::Launch::arrays`]. It need not be aligned, and may overlap others.
#[derive(Clone, Default)]
pub struct Array {
    /// The address of the element whose indices are all zero.
    pub address: usize,
    pub element_bytes: usize,
    pub extents: SmallVec<[i64; 4]>,
    /// In bytes.
    pub strides: SmallVec<[i64; 4]>,
    pub is_read_only: bool,
    /// What tracks the copies of this memory, if it belongs to a view.
    pub storage: Option<Arc<Storage>>,
    /// Whether the host reaches this memory only after asking `storage`, so that it may stay on
    /// a device.
    pub is_exclusive: bool,
}

impl Array {
    pub(crate) fn is_empty(&self) -> bool {
        self.extents.contains(&0)
    }

    /// The size of the elements themselves.
    pub(crate) fn bytes(&self) -> usize {
        let times = |bytes: usize, &extent| bytes.saturating_mul(extent as usize);
        self.extents.iter().fold(self.element_bytes, times)
    }

    /// The extent and stride of each axis that has more than one element.
    pub(crate) fn axes(&self) -> impl Iterator<Item = (i64, i64)> {
        let axes = self.extents.iter().copied().zip(self.strides.iter().copied());
        axes.filter(|&(extent, _)| extent > 1)
    }

    /// The addresses from the lowest element to the end of the highest.
    pub(crate) fn span(&self) -> Range<usize> {
        if self.is_empty() {
            return self.address..self.address;
        }
        let mut span = self.address..self.address + self.element_bytes;
        for (extent, stride) in self.axes() {
            let end = if stride < 0 { &mut span.start } else { &mut span.end };
            *end = end.wrapping_add_signed(((extent - 1) * stride) as isize);
        }
        span
    }

    /// Whether all of `other` lies between the lowest and the highest element.
    pub fn surrounds(&self, other: &Self) -> bool {
        let (outer, inner) = (self.span(), other.span());
        other.is_empty() || (outer.start <= inner.start && inner.end <= outer.end)
    }

    pub(crate) fn is_aligned(&self) -> bool {
        let bits = self.axes().fold(self.address, |bits, (_, stride)| bits | stride as usize);
        bits & (self.element_bytes - 1) == 0 || self.is_empty()
    }

    /// Whether each byte of the span belongs to exactly one element.
    pub(crate) fn is_dense(&self) -> bool {
        let mut axes: SmallVec<[_; 4]> = self.axes().collect();
        axes.sort_by_key(|(_, stride)| stride.abs());
        let next = |size: i64, &(extent, stride): &(i64, i64)| {
            (stride.abs() == size).then(|| size * extent)
        };
        axes.iter().try_fold(self.element_bytes as i64, next).is_some()
    }

    pub(crate) fn has_same_elements(&self, other: &Self) -> bool {
        (self.address, self.element_bytes) == (other.address, other.element_bytes)
            && (&self.extents, &self.strides) == (&other.extents, &other.strides)
    }

    /// False only if no byte is in both. It tells apart arrays that interleave, like two columns.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        if !intersect(&self.span(), &other.span()) {
            return false;
        }
        let strides = self.axes().chain(other.axes()).map(|(_, stride)| stride.unsigned_abs());
        let period = strides.fold(0, greatest_common_divisor) as i64;
        let distance = other.address.wrapping_sub(self.address) as i64;
        distance.checked_rem_euclid(period).is_none_or(|phase| {
            phase < self.element_bytes as i64 || phase + other.element_bytes as i64 > period
        })
    }

    /// The layout in a buffer that starts at the span. The array is aligned.
    pub(crate) fn layout(&self) -> ArrayLayout {
        let shift = self.element_bytes.trailing_zeros();
        ArrayLayout {
            offset: ((self.address - self.span().start) >> shift) as i64,
            extents: SmallVec::from_slice(&self.extents),
            strides: self.strides.iter().map(|stride| stride >> shift).collect(),
        }
    }
}

pub(crate) fn intersect(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.start.max(second.start) < first.end.min(second.end)
}

fn greatest_common_divisor(first: u64, second: u64) -> u64 {
    if second == 0 { first } else { greatest_common_divisor(second, first % second) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doubles(address: usize, axes: &[(i64, i64)]) -> Array {
        let (extents, strides) = axes.iter().copied().unzip();
        Array { address, element_bytes: 8, extents, strides, ..Array::default() }
    }

    #[test]
    fn a_reversed_array_starts_at_its_last_element() {
        let reversed = doubles(1016, &[(3, -8)]);
        assert_eq!(reversed.span(), 1000..1024);
        assert_eq!(reversed.layout().offset, 2);
        assert!(reversed.is_dense());
    }

    #[test]
    fn repeats_do_not_make_up_for_gaps() {
        assert!(doubles(0, &[(2, 8), (3, 16)]).is_dense());
        assert!(!doubles(0, &[(2, 0), (2, 24)]).is_dense());
    }

    #[test]
    fn columns_overlap_rows_but_not_each_other() {
        let column = |index: usize| doubles(800 + 8 * index, &[(5, 24)]);
        assert!(!column(0).may_overlap(&column(2)));
        assert!(!column(1).may_overlap(&column(0)));
        assert!(column(1).may_overlap(&column(1)));
        assert!(column(1).may_overlap(&doubles(824, &[(3, 8)])));
        assert!(!column(0).may_overlap(&doubles(800, &[(0, 8)])));
    }
}
