//! Says how the subscripts inside a loop or a launch move with its counters.

use granum_ir::{
    BinaryOp, Descriptor, Expr, ExprId, Exprs, LocalId, NestedAxis, Stmt, StmtKind, UnaryOp,
};
use granum_passes::analysis::{Affine, Definitions, assigned_locals};
use rustc_hash::FxHashMap;

use crate::build::Builder;

/// The expressions in it can be evaluated before the loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscript {
    /// The same in every trip.
    Fixed(ExprId),
    /// `slope * counter + offset`, if no index on the way to it is negative, which `premise` tests.
    Line {
        counter: LocalId,
        slope: i64,
        offset: ExprId,
        premise: ExprId,
    },
    Other,
}

impl Subscript {
    pub fn as_fixed(&self) -> Option<ExprId> {
        if let Self::Fixed(value) = *self { Some(value) } else { None }
    }
}

pub struct Subscripts {
    inside: Definitions,
    /// The counters whose bounds are known before the loop.
    axes: FxHashMap<LocalId, NestedAxis>,
    /// The index and the extent behind each position.
    indices: FxHashMap<LocalId, [ExprId; 2]>,
}

impl Subscripts {
    /// `stmt` is a `For` or a launch.
    pub fn of(b: &mut Builder, stmt: &Stmt) -> Self {
        let (axes, indices) = Default::default();
        let mut variables = assigned_locals(stmt.alone());
        variables.retain(|local| b.variables.contains(local));
        let mut all = Self { inside: Definitions::of(b, stmt.alone(), &variables), axes, indices };
        for stmt in granum_ir::statements(stmt.alone()) {
            match stmt.kind {
                StmtKind::Nested(ref nested) => {
                    all.axes.extend(nested.axes.iter().map(|axis| (axis.index, *axis)));
                }
                StmtKind::For { counter: index, start, stop, .. } => {
                    if let (Some(begin), Some(end)) = (all.fixed(b, start), all.fixed(b, stop)) {
                        all.axes.insert(index, NestedAxis { index, begin, end });
                    }
                }
                StmtKind::Index { local, index, extent, .. } if all.inside.is_stable(local) => {
                    all.indices.insert(local, [index, extent]);
                }
                _ => {}
            }
        }
        all
    }

    pub fn is_outer(&self, exprs: &Exprs, id: ExprId) -> bool {
        self.inside.is_outer(exprs, id)
    }

    /// An expression in terms of what is known before the loop, if it is the same in each trip.
    pub fn fixed(&self, b: &mut Builder, id: ExprId) -> Option<ExprId> {
        self.classify(b, id).as_fixed()
    }

    /// An expression with the loop's values written out.
    pub fn expand(&self, exprs: &mut Exprs, id: ExprId) -> ExprId {
        self.inside.expand_exactly(exprs, id)
    }

    /// Of a counter, if they are known before the loop.
    pub fn bounds(&self, counter: LocalId) -> Option<NestedAxis> {
        self.axes.get(&counter).copied()
    }

    pub fn classify(&self, b: &mut Builder, position: ExprId) -> Subscript {
        let (mut whole, mut premise) = (self.inside.expand_exactly(b, position), b.bool(true));
        let through = b.locals_in(&[whole]).filter(|local| self.indices.contains_key(local));
        for local in crate::build::sorted(through) {
            let [index, extent] = self.indices[&local];
            let value = match (self.classify(b, index), self.fixed(b, extent)) {
                (Subscript::Fixed(index), Some(extent)) => {
                    let (is_negative, wrapped) =
                        (b.with(BinaryOp::Lt, index, 0), b.add(index, extent));
                    b.select(is_negative, wrapped, index)
                }
                (Subscript::Line { counter, slope, offset, premise: earlier }, _) => {
                    let (zero, [least, _]) = (b.int(0), self.ends(b, counter, slope, offset));
                    let tests = [premise, earlier, b.le(zero, least)];
                    premise = b.all(tests);
                    let counter = b.read(counter);
                    let distance = b.with(BinaryOp::Mul, counter, slope);
                    b.add(distance, offset)
                }
                _ => return Subscript::Other,
            };
            whole = b.substitute(whole, &|it| (it == local).then_some(value));
        }
        if self.is_outer(b, whole) {
            return Subscript::Fixed(whole);
        }
        let Affine { terms, constant } = Affine::of(b, whole);
        let (outer, moving): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|it| self.is_outer(b, it.0));
        let offset = outer.into_iter().fold(b.int(constant), |sum, (term, factor)| {
            let term = b.with(BinaryOp::Mul, term, factor);
            b.add(sum, term)
        });
        match moving[..] {
            [(term, slope)] if b.as_int(premise) != Some(0) => match b[term] {
                Expr::Local(counter) if self.axes.contains_key(&counter) => {
                    Subscript::Line { counter, slope, offset, premise }
                }
                _ => Subscript::Other,
            },
            _ => Subscript::Other,
        }
    }

    /// The least and the greatest value of a line, if its loop has any trips.
    pub fn ends(
        &self,
        b: &mut Builder,
        counter: LocalId,
        slope: i64,
        offset: ExprId,
    ) -> [ExprId; 2] {
        let NestedAxis { begin, end, .. } = self.axes[&counter];
        let last = b.plus(end, -1);
        (if slope > 0 { [begin, last] } else { [last, begin] }).map(|at| {
            let distance = b.with(BinaryOp::Mul, at, slope);
            b.add(distance, offset)
        })
    }
}

/// A test that no two positions of an array are one element, as they are after broadcasting.
pub fn has_distinct_elements(b: &mut Builder, descriptor: &Descriptor) -> ExprId {
    let size = |&stride: &ExprId| {
        let negated = b.unary(UnaryOp::Neg, stride);
        b.binary(BinaryOp::Max, stride, negated)
    };
    let steps: Vec<_> = descriptor.strides.iter().map(size).collect();
    let (zero, mut tests) = (b.int(0), Vec::new());
    // Each axis must step beyond all that the axes with smaller steps reach together.
    for (axis, (&step, &extent)) in steps.iter().zip(&descriptor.extents).enumerate() {
        let mut reach = zero;
        for other in (0..steps.len()).filter(|&other| other != axis) {
            let last = b.plus(descriptor.extents[other], -1);
            let (is_smaller, distance) = (b.le(steps[other], step), b.mul(steps[other], last));
            let distance = b.select(is_smaller, distance, zero);
            reach = b.add(reach, distance);
        }
        let (is_beyond, is_single) = (b.lt(reach, step), b.with(BinaryOp::Le, extent, 1));
        tests.push(b.binary(BinaryOp::Or, is_beyond, is_single));
    }
    let (all, count) = (b.all(tests), b.product(descriptor.extents.iter().copied()));
    let is_empty = b.with(BinaryOp::Eq, count, 0);
    b.binary(BinaryOp::Or, all, is_empty)
}
