//! The iterations of one block, row by row.

use granum_ir::{Block, LocalId, Stmt, StmtKind};

use super::blocks::status_word;
use super::choice::{self, Choice};
use super::{scratch, tiles, vector};
use crate::c::{Lowering, Plain, Printer, Word, emit};
use crate::status::STOP;

pub(super) struct Iterations {
    body: Block,
    choice: Choice,
    /// The axes of the range from the slowest to the fastest.
    order: Vec<usize>,
    pub has_strips: bool,
}

impl Iterations {
    /// `are_independent` is false if each iteration needs the accumulators of the one before.
    pub fn new(body: Block, p: &mut Printer, inner_axis: usize, are_independent: bool) -> Self {
        let mut order: Vec<_> =
            (0..p.kernel.indices.len()).filter(|&axis| axis != inner_axis).collect();
        if inner_axis == 0 {
            order.reverse();
        }
        order.push(inner_axis);
        let counter = p.kernel.indices[inner_axis];
        let is_ordered =
            p.variant.is_serial || p.kernel.final_pass.is_some() || choice::has_fixed_order(p);
        let has_strips = match order[..] {
            [.., rows, _] if !is_ordered => tiles::pay(p, &body, p.kernel.indices[rows], counter),
            _ => false,
        };
        Self { choice: Choice::of(p, &body, counter, are_independent), body, order, has_strips }
    }

    /// The estimated work of one iteration.
    pub fn cost(&self) -> f64 {
        self.choice.cost
    }

    /// How many iterations each loop takes at once, from the most to the fewest.
    pub fn lanes(&self) -> Vec<u64> {
        self.choice.outer.iter().map(|outer| outer.lanes as u64).collect()
    }

    pub fn print(&self, p: &mut Printer) {
        let indices = p.kernel.indices.clone();
        let [outer @ .., inner] = &self.order[..] else { return };
        let counter = indices[*inner];
        if self.has_strips {
            let (count, width) = (p.word(Word::Count(*inner)), p.named("strip_width"));
            emit!(p, "for (long strip = 0; strip < {count}; strip += {width})");
        }
        emit!(p, "{{\nlong left = block_length, row = block_start;");
        for (depth, &axis) in self.order.iter().enumerate().rev() {
            let (begin, count) = (p.word(Word::Begin(axis)), p.word(Word::Count(axis)));
            if depth == 0 {
                p.set(indices[axis], &format!("{begin} + row"));
            } else {
                p.set(indices[axis], &format!("{begin} + row % {count}"));
                emit!(p, "row /= {count};");
            }
        }
        let (name, end_of_block) = (p.local_name(counter), p.fresh("block_done"));
        if outer.is_empty() {
            emit!(p, "const long row_stop = {name} + left;");
            self.row(p, counter, &end_of_block);
        } else {
            let (begin, count) = (p.word(Word::Begin(*inner)), p.word(Word::Count(*inner)));
            emit!(
                p,
                "while (left > 0) {{\nlong row_stop = {name} + min(left, {count} - ({name} - {begin}));"
            );
            emit!(p, "left -= row_stop - {name};");
            if self.has_strips {
                emit!(p, "{name} = max({name}, {begin} + strip);");
                emit!(
                    p,
                    "row_stop = {begin} + min(row_stop - {begin}, strip + {});",
                    p.named("strip_width")
                );
            }
            self.row(p, counter, &end_of_block);
            emit!(p, "{name} = {begin};");
            for &axis in outer.iter().rev() {
                let (name, begin, count) = (
                    p.local_name(indices[axis]),
                    p.word(Word::Begin(axis)),
                    p.word(Word::Count(axis)),
                );
                emit!(p, "if (++{name} - {begin} < {count}) continue;\n{name} = {begin};");
            }
            emit!(p, "}}");
        }
        emit!(p, "}}");
        if p.can_fail() {
            emit!(p, "{end_of_block}:;");
        }
        indices.into_iter().for_each(|index| p.forget(index));
    }

    fn row(&self, p: &mut Printer, counter: LocalId, end_of_block: &str) {
        let (outer, mut iteration) =
            (&self.choice.outer, |p: &mut Printer| self.iteration(p, end_of_block));
        let condition = self.choice.are_short.map(|are_short| p.expr(are_short));
        let role = vector::Role::Range { condition: condition.as_deref() };
        vector::print_loop(p, counter, outer, "row_stop", role, &mut iteration);
    }

    /// The inside of a scalar loop.
    fn iteration(&self, p: &mut Printer, end_of_block: &str) {
        if p.can_fail() || p.prints() {
            emit!(p, "const ulong iteration = {};", iteration_number(p, None));
        }
        scratch::start_team(p);
        p.failure_exit = p.fresh("failed");
        p.block(&self.body, &mut InnerLanes(&self.choice));
        if p.can_fail() {
            emit!(p, "continue;\n{}:\nreport(status, iteration, failure);", p.failure_exit);
            // In any other order a lower iteration may be still to come.
            if self.order.is_sorted() && !self.has_strips {
                emit!(p, "atomic_xchg({}, 1);\ngoto {end_of_block};", status_word(STOP));
            }
        }
    }
}

/// The row-major number of the present iteration, or of the one `ahead.1` further along the index
/// `ahead.0`.
pub(super) fn iteration_number(p: &mut Printer, ahead: Option<(LocalId, &str)>) -> String {
    let mut number = String::new();
    for (axis, index) in p.kernel.indices.clone().into_iter().enumerate() {
        let step = ahead
            .filter(|ahead| ahead.0 == index)
            .map(|ahead| format!(" + {}", ahead.1))
            .unwrap_or_default();
        let place = format!("{} - {}{step}", p.local_name(index), p.word(Word::Begin(axis)));
        number = if axis == 0 {
            place
        } else {
            format!("({number}) * {} + ({place})", p.word(Word::Count(axis)))
        };
    }
    number
}

/// Scalar code whose inner loops may have lanes.
struct InnerLanes<'a>(&'a Choice);

impl Lowering for InnerLanes<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::For { exit, counter, start, stop, body, .. }
                if let Some(lanes) = self.0.inner.get(exit) =>
            {
                let (start, end) = (p.expr(*start), p.fresh("stop"));
                emit!(p, "const long {end} = {};", p.bare(*stop));
                p.set(*counter, &start);
                vector::print_loop(p, *counter, lanes, &end, vector::Role::Inner, &mut |p| {
                    p.block(body, &mut Plain)
                });
            }
            StmtKind::Scratch { array, extents } => scratch::take(p, *array, extents),
            _ => return false,
        }
        true
    }
}
