//! Peels the edges off a reversed launch whose subscripts wrap round or are clamped there. In the
//! interior they are then those of a plain stencil.
//!
//! ```text
//! parallel i in range(n):                      parallel i in range(1, n - 1):
//!     use(u@[i - 1], u@[(i + 1) % n])    =>        use(u@[i - 1], u@[i + 1])
//!                                              the launch as it was, on range(0, 1) and range(n - 1, n)
//! ```

use granum_ir::{BinaryOp, Block, Expr, ExprId, LocalId, Nested, NestedAxis, Scalar, StmtKind};
use granum_passes::analysis::Affine;

use crate::analysis::{Subscript, Subscripts};
use crate::build::Builder;

/// An index is `counter + offset`, as long as that lies from `least` up to `end`.
struct Wrap {
    counter: LocalId,
    offset: i64,
    least: ExprId,
    end: Option<ExprId>,
}

/// Shrinks a launch to its interior, and simplifies its subscripts. Tells whether it changed.
pub fn keep_interior(b: &mut Builder, launch: &mut Nested, out: &mut Block) -> bool {
    let whole = b.nested(launch.clone());
    let (subscripts, mut wraps) = (Subscripts::of(b, &whole), Vec::new());
    granum_ir::walk_mut(&mut launch.body, &mut |stmt| {
        let StmtKind::Index { local, index, extent, .. } = stmt.kind else { return };
        let position = b.read(local);
        if subscripts.classify(b, position) == Subscript::Other
            && let Some(wrap) = as_wrap(b, &subscripts, &launch.axes, [index, extent])
            && let StmtKind::Index { index, .. } = &mut stmt.kind
        {
            let counter = b.read(wrap.counter);
            *index = b.plus(counter, wrap.offset);
            wraps.push(wrap);
        }
    });
    for axis in &mut launch.axes {
        let (mut begin, mut end) = (axis.begin, axis.end);
        for wrap in wraps.iter().filter(|wrap| wrap.counter == axis.index) {
            let least = b.plus(wrap.least, -wrap.offset);
            begin = b.binary(BinaryOp::Max, begin, least);
            if let Some(limit) = wrap.end {
                let limit = b.plus(limit, -wrap.offset);
                end = b.binary(BinaryOp::Min, end, limit);
            }
        }
        (axis.begin, axis.end) = (b.name("begin", begin, out), b.name("end", end, out));
    }
    !wraps.is_empty()
}

fn as_wrap(
    b: &mut Builder,
    subscripts: &Subscripts,
    axes: &[NestedAxis],
    [index, extent]: [ExprId; 2],
) -> Option<Wrap> {
    let (zero, whole) = (b.int(0), subscripts.expand(b, index));
    let (line, op, limit) = match b[whole] {
        Expr::Binary(op @ (BinaryOp::Mod | BinaryOp::Min | BinaryOp::Max), line, limit) => {
            let is_swapped = op != BinaryOp::Mod && subscripts.is_outer(b, line);
            let (line, limit) = if is_swapped { (limit, line) } else { (line, limit) };
            (line, Some(op), subscripts.fixed(b, limit)?)
        }
        _ => (whole, None, zero),
    };
    let Affine { mut terms, constant: offset } = Affine::of(b, line);
    // `(i - 1 + n) % n` is `(i - 1) % n`.
    terms.retain(|term| op != Some(BinaryOp::Mod) || term.0 != limit);
    let [(term, 1)] = terms[..] else { return None };
    let axis = axes.iter().find(|axis| b.as_local(term) == Some(axis.index) && offset != 0)?;
    let (least, end) = match op {
        // With any other divisor, most of the range might be edge.
        Some(BinaryOp::Mod) => (zero, Some([axis.end, extent].contains(&limit).then_some(limit)?)),
        Some(BinaryOp::Min) => (zero, Some(b.plus(limit, 1))),
        _ => (b.with(BinaryOp::Max, limit, 0), None),
    };
    Some(Wrap { counter: axis.index, offset, least, end })
}

/// Runs a launch on all of its range outside `interior`, which counts only if `is_done`. Its totals
/// are added to `sums`.
pub fn run_edges(
    b: &mut Builder,
    launch: Nested,
    (interior, is_done): (&[NestedAxis], ExprId),
    sums: &[LocalId],
) -> Block {
    let (side, mut body) = (b.kernel.add_local("side", Scalar::I64), Block::new());
    let (number, mut edge, mut tests) = (b.read(side), launch.clone(), Vec::new());
    // Sides `2 * k` and `2 * k + 1` lie before and after the interior on axis `k`, within it on the
    // earlier axes, and anywhere on the later ones.
    for (k, (axis, inner)) in (0..).zip(edge.axes.iter_mut().zip(interior)) {
        let first = b.binary(BinaryOp::Min, inner.begin, axis.end);
        let last = b.binary(BinaryOp::Max, inner.end, first);
        let [first, last] = [first, last].map(|it| b.select(is_done, it, axis.begin));
        let [is_later, is_before, is_after] =
            [(BinaryOp::Lt, 0), (BinaryOp::Eq, 0), (BinaryOp::Eq, 1)]
                .map(|(op, plus)| b.with(op, number, 2 * k + plus));
        let choices = [[axis.begin, axis.begin, last, first], [axis.end, first, axis.end, last]];
        [axis.begin, axis.end] = choices.map(|[later, before, after, earlier]| {
            let bound = b.select(is_after, after, earlier);
            let bound = b.select(is_before, before, bound);
            let bound = b.select(is_later, later, bound);
            b.name("bound", bound, &mut body)
        });
        tests.push(b.lt(axis.begin, axis.end));
    }
    let mut then = vec![b.nested(edge)];
    let totals = b.isolate(&mut then);
    for &sum in sums {
        let total = b.read(totals[&sum]);
        then.push(b.increase(sum, total));
    }
    let has_iterations = b.all(tests);
    body.push(b.when(has_iterations, then));
    let (zero, count) = (b.int(0), b.int(2 * launch.axes.len() as i64));
    vec![b.range(side, zero, count, body)]
}
