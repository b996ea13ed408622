//! A tape that the iterations of a launch share, for a loop that has as many trips in each.
//!
//! A tape in work arrays would keep the launch from being vectorised. Here each iteration has a
//! column of one array, so neighbouring lanes and work-items use neighbouring elements. The range
//! runs in batches, which use that array in turn.
//!
//! ```text
//! parallel i in range(n):           tape = allocate(steps * size)
//!     tape = allocate(steps)        for first in range(0, n, size):
//!     for t in range(steps):   =>       parallel i in range(first, min(first + size, n)):
//!         tape@[t] = x                      for t in range(steps): tape@[t, i - first] = x
//! ```

use granum_ir::{
    ArrayId, BinaryOp, Block, Contents, ExprId, Launching, Level, LocalId, Nested, NestedAxis,
    Scalar, Stmt, StmtKind,
};
use granum_passes::edit;

use crate::build::{Builder, retain};

/// A tape of this size stays in a CPU's cache.
const CACHED_BYTES: i64 = 8 << 20;
/// A batch has this many iterations all the same, to keep the threads busy.
const LEAST_ON_CPU: i64 = 512;
const LEAST_ON_GPU: i64 = 1 << 20;
/// Unless its tape would then be larger than this.
const MOST_BYTES: i64 = 512 << 20;

pub struct Batches {
    /// The position of an iteration in its batch, and the number of those.
    column: LocalId,
    columns: LocalId,
    /// Where a batch begins on the first axis.
    first: LocalId,
    /// Each array of the tape, with its address and the length of a column.
    arrays: Vec<(ArrayId, LocalId, ExprId)>,
    /// For each loop that is cut in [segments](super::segments), the test that it has several.
    pub reruns: Vec<ExprId>,
}

impl Batches {
    pub fn new(b: &mut Builder) -> Self {
        let [column, columns, first] =
            ["column", "columns", "first"].map(|it| b.kernel.add_local(it, Scalar::I64));
        Self { column, columns, first, arrays: Vec::new(), reruns: Vec::new() }
    }

    /// Gives the address of an array with this many items for each iteration.
    pub fn add(&mut self, b: &mut Builder, array: ArrayId, length: ExprId) -> ExprId {
        let address = b.kernel.add_local("tape", Scalar::U64);
        self.arrays.push((array, address, length));
        b.read(address)
    }

    pub fn has(&self, array: ArrayId) -> bool {
        self.arrays.iter().any(|it| it.0 == array)
    }

    /// An iteration's column, and the number of columns.
    pub fn column(&self, b: &mut Builder) -> [ExprId; 2] {
        [self.column, self.columns].map(|local| b.read(local))
    }

    /// The statement with which an iteration finds its column.
    pub fn find_column(&self, b: &mut Builder, axes: &[NestedAxis]) -> Stmt {
        let mut column = b.int(0);
        for (position, axis) in axes.iter().enumerate() {
            let begin = if position == 0 { b.read(self.first) } else { axis.begin };
            let (length, index) = (b.length(axis.begin, axis.end), b.read(axis.index));
            let (before, own) = (b.mul(column, length), b.sub(index, begin));
            column = b.add(before, own);
        }
        b.assign(self.column, column)
    }

    /// The code that `run` gives for a launch, repeated for each batch if the launch uses the tape.
    pub fn run(
        mut self,
        b: &mut Builder,
        mut launch: Nested,
        is_on_gpu: bool,
        run: impl Fn(&mut Builder, Nested) -> Block,
    ) -> Block {
        self.arrays
            .retain(|it| granum_ir::contains(&launch.body, &|stmt| stmt.array() == Some(it.0)));
        if self.arrays.is_empty() {
            return run(b, launch);
        }
        let lengths = Vec::from_iter(launch.axes.iter().map(|it| b.length(it.begin, it.end)));
        let (row, mut out) = (b.product(lengths[1..].iter().copied()), Block::new());
        let size = self.size(b, lengths[0], row, is_on_gpu);
        let size = b.name("size", size, &mut out);
        let columns = b.mul(size, row);
        out.push(b.assign(self.columns, columns));
        for &(array, address, length) in &self.arrays {
            let (items, size) = (b.mul(length, columns), b.kernel.element_bytes(array) as i64);
            let bytes = b.with(BinaryOp::Mul, items, size);
            out.push(b.allocate_into(address, bytes, Contents::Anything));
        }

        let (batch, NestedAxis { begin, end, .. }) =
            (b.kernel.add_local("batch", Scalar::I64), launch.axes[0]);
        let (number, first) = (b.read(batch), b.read(self.first));
        let (before, after) = (b.mul(number, size), b.add(first, size));
        let (start, stop) = (b.add(begin, before), b.binary(BinaryOp::Min, after, end));
        let mut body = vec![b.assign(self.first, start)];
        (launch.axes[0].begin, launch.axes[0].end) = (first, b.name("end", stop, &mut body));
        body.extend(self.by_length(b, launch, run));
        let (zero, count) = (b.int(0), b.ceiling(lengths[0], size));
        out.push(b.range(batch, zero, count, body));
        out
    }

    /// A kernel that never runs a segment again is smaller, and gets more lanes.
    fn by_length(
        &self,
        b: &mut Builder,
        mut short: Nested,
        run: impl Fn(&mut Builder, Nested) -> Block,
    ) -> Block {
        if self.reruns.is_empty() {
            return run(b, short);
        }
        let long = Nested { level: Level::Launch(Launching::RareStatement), ..b.twin(&short) };
        let (never, mut condition) = (b.bool(false), b.bool(false));
        edit::rewrite(&mut b.kernel, &mut short.body, &mut |_, id| {
            if self.reruns.contains(&id) { never } else { id }
        });
        retain(
            &mut short.body,
            &mut |stmt| !matches!(stmt.kind, StmtKind::If { condition, .. } if condition == never),
        );
        self.reruns.iter().for_each(|&test| condition = b.binary(BinaryOp::Or, condition, test));
        let (then, otherwise) = (run(b, long), run(b, short));
        vec![StmtKind::If { condition, then, otherwise }.at(b.span)]
    }

    /// The positions on the first axis that a batch has. Each has `row` iterations.
    fn size(&self, b: &mut Builder, length: ExprId, row: ExprId, is_on_gpu: bool) -> ExprId {
        let mut bytes = b.int(1);
        for &(array, _, items) in &self.arrays {
            let size = b.kernel.element_bytes(array) as i64;
            let own = b.with(BinaryOp::Mul, items, size);
            bytes = b.add(bytes, own);
        }
        let [cached, most] = [CACHED_BYTES, MOST_BYTES].map(|limit| {
            let limit = b.int(limit);
            b.binary(BinaryOp::FloorDiv, limit, bytes)
        });
        let wanted =
            b.with(BinaryOp::Max, cached, if is_on_gpu { LEAST_ON_GPU } else { LEAST_ON_CPU });
        // Rows of whole vectors, whose distance is no large power of two, share no lines of the cache.
        let wanted = b.with(BinaryOp::And, wanted, !31);
        let wanted = b.plus(wanted, 16);
        let (iterations, row) =
            (b.binary(BinaryOp::Min, wanted, most), b.with(BinaryOp::Max, row, 1));
        let size = b.binary(BinaryOp::FloorDiv, iterations, row);
        let size = b.binary(BinaryOp::Min, size, length);
        b.with(BinaryOp::Max, size, 1)
    }
}
