//! The order of the range's axes, and the numbers with which a kernel finds its indices.
//!
//! Dividing is slow on a GPU. So the host prepares a multiplier and a shift for each divisor
//! (Granlund and Montgomery's method). A dividend's top bit is clear, so the method's addition
//! cannot overflow.

use granum_ir::Launch;
use granum_passes::analysis::AxisOrder;

use crate::parameters::{Divisor, DivisorPart, Param, Params};

#[derive(Clone, Debug)]
pub(super) struct Axes {
    /// From the one that changes fastest.
    pub order: Vec<usize>,
    /// Whether some arrays are contiguous along the first of them and some along the second.
    pub is_crossed: bool,
    /// An axis, and how many neighbours on it count as one place.
    pub band: Option<(usize, u64)>,
    /// Whether tiles start at an aligned column, even if that is before the range.
    pub has_lead: bool,
}

impl From<AxisOrder> for Axes {
    fn from(AxisOrder { axes, is_crossed }: AxisOrder) -> Self {
        Self { order: axes, is_crossed, band: None, has_lead: false }
    }
}

impl Axes {
    pub fn inner(&self) -> usize {
        self.order[0]
    }

    /// The places on an axis.
    pub fn count(&self, launch: &Launch, axis: usize) -> u64 {
        let band = self.band.filter(|band| band.0 == axis).map_or(1, |band| band.1);
        launch.space.extent(axis).div_ceil(band)
    }

    pub fn lay_out(&self, launch: &Launch, is_narrow: bool, params: &mut Params) {
        for &axis in &self.order[..self.order.len() - 1] {
            Divisor::Axis(axis).lay_out(self.count(launch, axis), is_narrow, params);
        }
    }
}

/// Tiles of the range whose size is compiled in.
#[derive(Clone, Debug)]
pub(super) struct Grid {
    pub axes: Axes,
    /// The columns, and the rows if the range has them.
    pub sides: Vec<Side>,
}

impl Grid {
    pub fn new(axes: Axes, sides: Vec<Side>) -> Self {
        let band = sides.get(1).map(|rows| (rows.axis, rows.length() as u64));
        Self { axes: Axes { band, ..axes }, sides }
    }

    pub fn group_size(&self) -> usize {
        self.sides.iter().map(|side| side.work_items).product()
    }

    pub fn width(&self) -> u64 {
        self.sides[0].length() as u64
    }
}

/// How the columns of a tile, or its rows, are dealt out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Side {
    pub axis: usize,
    pub work_items: usize,
    /// The iterations of each, and how many of those are neighbours.
    pub places: usize,
    pub run: usize,
}

impl Side {
    pub fn length(self) -> usize {
        self.work_items * self.places
    }

    /// The distance between trips in local memory. The excess spreads a transposing store over
    /// banks.
    pub fn pitch(self) -> usize {
        self.length() + self.run
    }
}

impl Divisor {
    pub(super) fn params(self) -> [Param; 3] {
        [DivisorPart::Value, DivisorPart::Multiplier, DivisorPart::Shift]
            .map(|part| Param::Divisor(self, part))
    }

    pub(super) fn lay_out(self, divisor: u64, is_narrow: bool, params: &mut Params) {
        let (multiplier, shift) = reciprocal(divisor.max(1), if is_narrow { 32 } else { 64 });
        for (param, value) in self.params().into_iter().zip([divisor, multiplier, shift]) {
            params.set(param, value);
        }
    }
}

fn reciprocal(divisor: u64, bits: u32) -> (u64, u64) {
    let power = u128::from(divisor).next_power_of_two();
    let multiplier = ((power - u128::from(divisor)) << bits) / u128::from(divisor) + 1;
    (multiplier as u64, power.ilog2().into())
}

#[cfg(test)]
mod tests {
    use super::reciprocal;

    #[test]
    fn multiplying_by_the_reciprocal_divides() {
        for bits in [32, 64] {
            let top = (1_u64 << (bits - 1)) - 1;
            for divisor in (1..200).chain([641, 65535, 65537, top / 3, top / 2 + 2, top]) {
                let (multiplier, shift) = reciprocal(divisor, bits);
                let last = top / divisor * divisor;
                for value in [0, 1, divisor - 1, divisor, last - 1, last, top] {
                    let high = ((u128::from(value) * u128::from(multiplier)) >> bits) as u64;
                    assert_eq!((high + value) >> shift, value / divisor, "{value} / {divisor}");
                }
            }
        }
    }
}
