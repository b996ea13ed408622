//! An inspector: a small launch that finds out whether each iteration has a stretch of an array to
//! itself. That is so for the rows of a sparse matrix, and for subscripts like `i * m + j`.
//!
//! ```text
//! parallel i in range(n):                        parallel i in range(n - 1):
//!     for k in range(s@[i], s@[i + 1]):    =>        faults += not 0 <= low(i) <= high(i) <= low(i + 1)
//!         atomic d_a@[k] += f(k)                 if faults == 0: the launch, with plain additions
//! ```

use granum_ir::{
    Accumulator, BinaryOp, Block, Descriptor, ExprId, LocalId, Nested, NestedAxis, Scalar, Stmt,
    StmtKind,
};
use granum_passes::analysis::{Affine, Definitions};

use super::sites::Group;
use crate::boundary::Boundary;
use crate::build::Builder;
use crate::cleanup::slice;

/// The positions on one axis that an iteration uses.
pub struct Stretch {
    /// The part of an iteration that assigns their begin and end.
    code: Block,
    ends: [LocalId; 2],
}

impl Stretch {
    /// For a launch with one axis, and sites that all move together in one of its loops.
    pub fn of(
        b: &mut Builder,
        boundary: &Boundary,
        launch: &Nested,
        group: &Group,
    ) -> Option<Self> {
        let first = group.sites.first().filter(|_| launch.axes.len() == 1 && group.is_alone)?;
        let place = launch.body.iter().position(|it| it.contains(|it| first.is(it)))?;
        let stmt = &launch.body[place];
        let StmtKind::For { counter, start, stop, .. } = stmt.kind else { return None };
        let [whole, inside] =
            [&launch.body[..], stmt.alone()].map(|it| Definitions::of(b, it, &[]));
        let mut indices = Vec::new();
        for site in &group.sites {
            let own = site.stmt.element().filter(|_| stmt.contains(|it| site.is(it)))?;
            indices.push(Vec::from_iter(
                Descriptor::of(own).1.iter().map(|&it| whole.expand_index(b, it)),
            ));
        }
        let (index, slope) = indices[0].iter().enumerate().find_map(|(axis, &index)| {
            let is_known = !b.reads_any(index, |it| it != counter && inside.is_assigned(it));
            let slope = Affine::of(b, index).slope(b, counter).filter(|it| it.abs() == 1)?;
            (is_known && indices.iter().all(|it| it[axis] == index)).then_some((index, slope))
        })?;

        let (ends, mut code) = (
            ["low", "high"].map(|it| b.kernel.add_local(it, Scalar::I64)),
            launch.body[..place].to_vec(),
        );
        for (end, trip) in
            ends.into_iter().zip(if slope > 0 { [start, stop] } else { [stop, start] })
        {
            let value = b.substitute(index, &|it| (it == counter).then_some(trip));
            let value = b.plus(value, i64::from(slope < 0));
            code.push(b.assign(end, value));
        }
        slice(b, boundary, &mut code, &|it| it.assigned().iter().any(|it| ends.contains(it)));
        let is_cheap = !granum_ir::contains(&code, &|it| it.is_loop() || it.written().is_some());
        is_cheap.then_some(Self { code, ends })
    }

    /// Adds the inspector to `out`, and gives the condition that no two stretches overlap.
    pub fn inspect(&self, b: &mut Builder, axis: NestedAxis, out: &mut Block) -> ExprId {
        let (faults, count) = (b.variable("faults", Scalar::I64), b.length(axis.begin, axis.end));
        let pairs = b.plus(count, -1);
        let launch = b.launch(&[pairs], &mut |b, at, body| {
            let [[low, high], [next, _]] = [0, 1].map(|further| {
                let position = b.add(axis.begin, at[0]);
                let position = b.plus(position, further);
                let mut own: Vec<Stmt> =
                    [vec![b.assign(axis.index, position)], self.code.clone()].concat();
                let renamed = b.isolate(&mut own);
                body.extend(own);
                self.ends.map(|end| b.read(renamed[&end]))
            });
            let zero = b.int(0);
            let tests = [b.le(zero, low), b.le(low, high), b.le(high, next)];
            let is_in_order = b.all(tests);
            let is_fault = b.not(is_in_order);
            let amount = b.cast(is_fault, Scalar::I64);
            body.push(b.increase(faults, amount));
        });
        let accumulators = vec![Accumulator::sum(faults)];
        out.push(b.nested(Nested { accumulators, ..launch }));
        let found = b.copy(faults, out);
        b.with(BinaryOp::Eq, found, 0)
    }
}
