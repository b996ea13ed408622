//! Cycle shrinking: if trips that use one element are always some distance apart, any run of trips
//! that is no longer than that distance is independent.
//!
//! ```text
//!                                  for first in range(w, n, w):
//! for k in range(w, n):      =>        parallel k in range(first, min(first + w, n)):
//!     a[k] += a[k - w]                     a[k] += a[k - w]
//! ```

use granum_ir::{BinaryOp, Element, ExprId, Exprs, Kernel, NestedAxis, Stmt, UnaryOp};

use crate::analysis::{Affine, Definitions, InnerLoop, conflicting_pairs, unfit_array};

/// A shorter distance that is known beforehand leaves too few trips to share.
const LEAST_DISTANCE: u64 = 8;

/// How many neighbouring trips of an innermost loop are independent, as far as arrays go. That is at
/// least one, and can be evaluated before the loop.
pub(super) fn independent_trips(kernel: &mut Kernel, inner: InnerLoop) -> Option<ExprId> {
    let InnerLoop { axis, body, .. } = inner;
    if granum_ir::contains(body, &Stmt::is_loop) || unfit_array(kernel, body).is_some() {
        return None;
    }
    let (definitions, exprs) = (Definitions::of(&kernel.exprs, body, &[]), &mut kernel.exprs);
    let mut limits = Vec::new();
    for pair in conflicting_pairs(body) {
        let limit = limit(exprs, &definitions, axis, pair)?;
        limits.extend(Some(limit).filter(|it| !limits.contains(it)));
    }
    limits.into_iter().reduce(|a, b| exprs.binary(BinaryOp::Min, a, b))
}

/// The same for two accesses, if on some axis both move by one element in the same direction.
fn limit(
    exprs: &mut Exprs,
    definitions: &Definitions,
    NestedAxis { index: counter, begin, end }: NestedAxis,
    [first, second]: [&Element; 2],
) -> Option<ExprId> {
    first.indices.iter().zip(&second.indices).find_map(|(&a, &b)| {
        let indices = [a, b].map(|position| definitions.expand_index(exprs, position));
        let [slope, other] = indices.map(|it| Affine::of(exprs, it).slope(exprs, counter));
        let is_known = indices.iter().all(|&it| definitions.is_outer(exprs, it));
        let slope = slope.filter(|it| is_known && slope == other && it.abs() == 1)?;

        let (zero, one, all) = (exprs.int(0), exprs.int(1), exprs.int(i64::MAX));
        let lowest = if slope > 0 { begin } else { exprs.plus(end, -1) };
        let [a, b] =
            indices.map(|it| exprs.substitute(it, &|it| (it == counter).then_some(lowest)));
        let gap = exprs.sub(indices[0], indices[1]);
        let distance = match Affine::of(exprs, gap) {
            Affine { terms, constant: 0 } if terms.is_empty() => all,
            Affine { terms, constant } if terms.is_empty() => (constant.unsigned_abs()
                >= LEAST_DISTANCE)
                .then(|| exprs.int(constant.saturating_abs()))?,
            _ => {
                let gap = exprs.sub(a, b);
                let (negated, is_same) =
                    (exprs.unary(UnaryOp::Neg, gap), exprs.binary(BinaryOp::Eq, a, b));
                let size = exprs.binary(BinaryOp::Max, gap, negated);
                exprs.select(is_same, all, size)
            }
        };
        // An index that counts from the end could meet any other.
        let tests = [a, b].map(|index| exprs.le(zero, index));
        let is_usual = exprs.all(tests);
        Some(exprs.select(is_usual, distance, one))
    })
}
