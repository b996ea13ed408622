//! An array as a launch receives it: memory with any strides.

mod on_device;

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Access, Caller, Error, Storage};

/// One array of a launch. It need not be aligned, and may overlap others.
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
    /// CUDA's number for the GPU that the address belongs to, if it is not the host's.
    pub gpu: Option<u32>,
}

impl Array {
    pub(crate) fn is_empty(&self) -> bool {
        self.extents.contains(&0)
    }

    /// The size of the elements themselves.
    pub fn bytes(&self) -> usize {
        let times = |bytes: usize, &extent| bytes.saturating_mul(extent as usize);
        self.extents.iter().fold(self.element_bytes, times)
    }

    /// The extent and stride of each axis that has more than one element.
    pub(crate) fn axes(&self) -> impl Iterator<Item = (i64, i64)> {
        let axes = self.extents.iter().copied().zip(self.strides.iter().copied());
        axes.filter(|&(extent, _)| extent > 1)
    }

    /// The addresses from the lowest element to the end of the highest.
    pub fn span(&self) -> Range<usize> {
        if self.is_empty() {
            return self.address..self.address;
        }
        self.span_along(|_| true)
    }

    /// The span of the axes whose strides pass the test.
    fn span_along(&self, counts: impl Fn(i64) -> bool) -> Range<usize> {
        let mut span = self.address..self.address + self.element_bytes;
        for (extent, stride) in self.axes().filter(|&(_, stride)| counts(stride)) {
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
        self.nests(|stride, inner| stride == inner)
    }

    /// False only if no two elements share a byte.
    pub fn may_overlap_itself(&self) -> bool {
        !self.nests(|stride, inner| stride >= inner) && !self.is_empty()
    }

    /// Whether each stride fits the bytes that the axes with smaller strides span.
    fn nests(&self, fits: impl Fn(i64, i64) -> bool) -> bool {
        let mut axes: SmallVec<[_; 4]> = self.axes().collect();
        axes.sort_unstable_by_key(|(_, stride)| stride.abs());
        let next = |inner: i64, &(extent, stride): &(i64, i64)| {
            fits(stride.abs(), inner).then(|| inner + (extent - 1) * stride.abs())
        };
        axes.iter().try_fold(self.element_bytes as i64, next).is_some()
    }

    pub(crate) fn has_same_elements(&self, other: &Self) -> bool {
        (self.address, self.element_bytes) == (other.address, other.element_bytes)
            && (&self.extents, &self.strides) == (&other.extents, &other.strides)
    }

    /// False only if no byte is in both. It tells apart arrays that interleave, like columns of a
    /// table or fields of a record, by finding a period in which each keeps to its own part.
    pub fn may_overlap(&self, other: &Self) -> bool {
        if !intersect(&self.span(), &other.span()) {
            return false;
        }
        let strides = || self.axes().chain(other.axes()).map(|(_, stride)| stride.abs());
        let periods = strides().chain([strides().fold(0, greatest_common_divisor)]);
        periods.filter(|&period| period > 0).all(|period| {
            let moves = |stride: i64| stride % period != 0;
            let (own, others) = (self.span_along(moves), other.span_along(moves));
            let phase = (others.start.wrapping_sub(own.start) as i64).rem_euclid(period) as usize;
            phase < own.len() || phase + others.len() > period as usize
        })
    }

    /// How many elements lie below the one whose indices are all zero. The array is aligned.
    pub fn offset(&self) -> i64 {
        ((self.address - self.span().start) >> self.element_bytes.trailing_zeros()) as i64
    }

    /// Whether the elements fill all of `storage`.
    pub fn covers(&self, storage: &Storage) -> bool {
        self.span() == storage.span && self.is_dense()
    }

    /// # Safety
    /// The array describes live memory.
    pub(crate) unsafe fn bring_to_host(
        &self,
        access: Access,
        caller: &mut dyn Caller,
    ) -> Result<(), Error> {
        // SAFETY: an array's storage is the allocation that it lies in.
        self.storage.as_ref().map_or(Ok(()), |storage| unsafe { storage.access(access, caller) })
    }
}

pub(crate) fn intersect(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.start.max(second.start) < first.end.min(second.end)
}

fn greatest_common_divisor(first: i64, second: i64) -> i64 {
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
        assert_eq!(reversed.offset(), 2);
        assert!(reversed.is_dense());
    }

    #[test]
    fn repeats_do_not_make_up_for_gaps() {
        assert!(doubles(0, &[(2, 8), (3, 16)]).is_dense());
        assert!(!doubles(0, &[(2, 0), (2, 24)]).is_dense());
    }

    #[test]
    fn windows_and_repeats_overlap_themselves() {
        assert!(doubles(0, &[(4, 8), (2, 0)]).may_overlap_itself());
        assert!(doubles(0, &[(4, 16), (3, 8)]).may_overlap_itself());
        assert!(!doubles(800, &[(4, -40), (1, 0), (2, 16)]).may_overlap_itself());
        assert!(!doubles(0, &[(0, 0), (3, 0)]).may_overlap_itself());
    }

    #[test]
    fn the_overlap_test_never_misses() {
        let shapes = [(1, 0), (2, 8), (3, -16), (2, 29), (3, 40)];
        let arrays =
            |address| shapes.iter().flat_map(move |&a| shapes.map(|b| doubles(address, &[a, b])));
        let addresses = |array: &Array| {
            let spread = |all: Vec<i64>, (extent, stride)| {
                (0..extent)
                    .flat_map(|index| all.iter().map(move |at| at + index * stride))
                    .collect()
            };
            array.axes().fold(vec![array.address as i64], spread)
        };
        for (first, address) in
            arrays(1000).flat_map(|first| (940..1060).map(move |at| (first.clone(), at)))
        {
            for second in arrays(address).filter(|second| !first.may_overlap(second)) {
                let others = addresses(&second);
                assert!(
                    addresses(&first).iter().all(|a| others.iter().all(|b| (a - b).abs() >= 8))
                );
            }
        }
    }

    #[test]
    fn fields_of_records_do_not_overlap() {
        let positions = doubles(801, &[(19, 25), (2, 8)]);
        assert!(!positions.may_overlap(&doubles(817, &[(19, 25)])));
        assert!(positions.may_overlap(&doubles(809, &[(19, 25)])));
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
