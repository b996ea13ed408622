//! Lets trips that may use the same element run in lanes, if they are far enough apart or meet in a
//! harmless order. That is so in many tables that are filled in place.
//!
//! Lanes run each statement for the whole group before the next. The *distance* of two accesses is
//! how many trips later the one that comes first in the body reaches the other's element. Only a
//! distance between 1 and the group's length changes the order in which they reach it.
//!
//! ```text
//! for k in range(w, n):                 bail out if 0 < w < lanes
//!     a[k] += a[k - w]          =>      for each group of k: a[k] += a[k - w]
//! ```

use granum_ir::{BinaryOp, Element, ExprId, Kernel, Scalar, Stmt, StmtKind};

use crate::analysis::{Affine, Definitions, conflicting_pairs};
use crate::loops::VectorLoop;

/// Each pair of accesses costs a test for each run.
const MOST_TESTS: usize = 8;

/// Adds a test of each distance to the loop's edges. Returns false if one is unknown or harmful.
pub fn check_distances(kernel: &mut Kernel, vector: &mut VectorLoop) -> bool {
    let Some(tests) = tests(kernel, vector).filter(|tests| tests.len() <= MOST_TESTS) else {
        return false;
    };
    let (failure, span) = (vector.bailouts.in_body, kernel.span);
    let check = |holds| StmtKind::Check { holds, failure, values: Vec::new() }.at(span);
    vector.edges.extend(tests.into_iter().map(check));
    true
}

fn tests(kernel: &mut Kernel, vector: &VectorLoop) -> Option<Vec<ExprId>> {
    let (body, mut tests) = (&vector.body, Vec::new());
    (!granum_ir::contains(body, &Stmt::is_loop)).then_some(())?;
    let definitions = Definitions::of(&kernel.exprs, body, &[]);
    for pair in conflicting_pairs(body) {
        let distance = distance(kernel, &definitions, vector, pair)?;
        let exprs = &mut kernel.exprs;
        let (earlier, least) = (exprs.plus(distance, -1), exprs.int(vector.lanes as i64 - 1));
        let [earlier, least] = [earlier, least].map(|it| exprs.cast(it, Scalar::U64));
        let is_harmless = exprs.le(least, earlier);
        match exprs.as_const(is_harmless) {
            Some(known) => known.is_true().then_some(())?,
            None => tests.extend(Some(is_harmless).filter(|it| !tests.contains(it))),
        }
    }
    Some(tests)
}

/// Along an axis on which both accesses move by one element, in the same direction.
fn distance(
    kernel: &mut Kernel,
    definitions: &Definitions,
    vector: &VectorLoop,
    [first, second]: [&Element; 2],
) -> Option<ExprId> {
    let (start, exprs) = (kernel.read(vector.first), &mut kernel.exprs);
    first.indices.iter().zip(&second.indices).find_map(|(&a, &b)| {
        let [a, b] = [a, b].map(|index| definitions.expand_exactly(exprs, index));
        let [slope, other] = [a, b].map(|it| Affine::of(exprs, it).slope(exprs, vector.counter));
        let is_known = definitions.is_outer(exprs, a) && definitions.is_outer(exprs, b);
        let (low, high) = match slope.filter(|_| is_known && slope == other)? {
            1 => (a, b),
            -1 => (b, a),
            _ => return None,
        };
        let gap = exprs.binary(BinaryOp::Sub, high, low);
        Some(match Affine::of(exprs, gap) {
            Affine { terms, constant } if terms.is_empty() => exprs.int(constant),
            _ => exprs.substitute(gap, &|local| (local == vector.counter).then_some(start)),
        })
    })
}
