//! From a place in the range to the kernel's indices, without dividing.
//!
//! The host prepares a multiplier and a shift for each divisor (Granlund and Montgomery's method).
//! A dividend's top bit is clear, so the sum in it cannot overflow.

use granum_ir::Launch;

use crate::c::{Printer, Word, emit};
use crate::parameters::{Divisor, DivisorPart, Param, Params};

/// The C type of a place in the range.
pub(super) fn place_type(p: &Printer) -> &'static str {
    if p.variant.is_narrow { "uint" } else { "ulong" }
}

/// Opens the loop in which `tile` numbers each tile of this work-group.
pub(super) fn open_tiles(p: &mut Printer) {
    let (ty, tiles) = (place_type(p), p.param(Param::Tiles));
    emit!(
        p,
        "for ({ty} tile = get_group_id(0); tile < ({ty}){tiles}; tile += get_num_groups(0)) {{"
    );
}

impl Divisor {
    fn params(self) -> [Param; 3] {
        [DivisorPart::Value, DivisorPart::Multiplier, DivisorPart::Shift]
            .map(|part| Param::Divisor(self, part))
    }

    pub fn lay_out(self, divisor: u64, is_narrow: bool, params: &mut Params) {
        let (multiplier, shift) = reciprocal(divisor.max(1), if is_narrow { 32 } else { 64 });
        for (param, value) in self.params().into_iter().zip([divisor, multiplier, shift]) {
            params.set(param, value);
        }
    }

    /// Declares the quotient of the variable `value`. Gives its name, and the remainder.
    pub fn divide(self, p: &mut Printer, value: &str) -> (String, String) {
        let [divisor, multiplier, shift] = self.params().map(|it| p.param(it));
        let (ty, quotient) = (place_type(p), p.fresh("quotient"));
        emit!(
            p,
            "const {ty} {quotient} = (mul_hi({value}, ({ty}){multiplier}) + {value}) >> {shift};"
        );
        let remainder = format!("({value} - {quotient} * ({ty}){divisor})");
        (quotient, remainder)
    }
}

fn reciprocal(divisor: u64, bits: u32) -> (u64, u64) {
    let power = u128::from(divisor).next_power_of_two();
    let multiplier = ((power - u128::from(divisor)) << bits) / u128::from(divisor) + 1;
    (multiplier as u64, power.ilog2().into())
}

/// The axes of the range, from the one that changes fastest.
#[derive(Clone, Debug)]
pub(super) struct Axes {
    pub order: Vec<usize>,
    /// Whether some arrays are contiguous along the first of them and some along the second.
    pub is_crossed: bool,
    /// An axis, and how many neighbours on it count as one place.
    pub band: Option<(usize, u64)>,
    /// Whether tiles start at an aligned column, even if that is before the range.
    pub has_lead: bool,
}

impl Axes {
    pub fn row_major(p: &Printer) -> Self {
        Self {
            order: (0..p.kernel.indices.len()).rev().collect(),
            is_crossed: false,
            band: None,
            has_lead: false,
        }
    }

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

/// Declares the indices of `axes`, given a variable that counts through them, the first fastest.
pub(super) fn set_indices(p: &mut Printer, axes: &[usize], place: &str) {
    let mut rest = place.to_owned();
    for (count, &axis) in axes.iter().enumerate() {
        let mut offset = rest.clone();
        if count + 1 < axes.len() {
            (rest, offset) = Divisor::Axis(axis).divide(p, &rest);
        }
        let begin = p.word(Word::Begin(axis));
        p.forget(p.kernel.indices[axis]);
        p.set(p.kernel.indices[axis], &format!("{begin} + (long){offset}"));
    }
}

/// The row-major number of the iteration whose indices are set.
pub(super) fn iteration(p: &mut Printer) -> String {
    let mut number = String::new();
    for (axis, index) in p.kernel.indices.clone().into_iter().enumerate() {
        let offset = format!("({} - {})", p.local_name(index), p.word(Word::Begin(axis)));
        number = match axis {
            0 => offset,
            _ => format!("({number} * {} + {offset})", p.word(Word::Count(axis))),
        };
    }
    number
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
