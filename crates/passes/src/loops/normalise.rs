//! Puts loops in a normal form, so that later passes need not know how the user spelled them.
//!
//! A `while` that only counts becomes a `For`:
//!
//! ```text
//! while k <= n:              for t in range(k, n + 1, 2):
//!     s += x[k]        =>        s += x[t]
//!     k += 2                 k = (where it would have ended)
//! ```
//!
//! And every `For` comes to step by one, so that no counter can overflow past its end:
//!
//! ```text
//! for k in range(a, b, 2):    =>    for t in range(len(range(a, b, 2))):
//!                                       k = a + 2 * t
//! ```

use granum_ir::{
    BinaryOp, Block, ExitId, Expr, ExprId, Exprs, Kernel, LocalId, Scalar, Stmt, StmtKind, UnaryOp,
};

use crate::analysis::{Affine, Definitions, Mentions, outer_exits};
use crate::edit;

/// With a longer step, a few trips could take a count past the end of its type.
const LONGEST_STEP: u64 = 1 << 32;

/// An int64 to which each trip of a loop adds a constant, and which nothing else in it assigns.
#[derive(Clone, Copy)]
pub(super) struct Induction {
    pub local: LocalId,
    pub step: i64,
    /// Of the statement that adds it.
    pub position: usize,
}

pub(super) fn inductions(exprs: &Exprs, body: &[Stmt]) -> Vec<Induction> {
    let is_assigned_once = |local| {
        granum_ir::statements(body).filter(|stmt| stmt.assigned().contains(&local)).count() == 1
    };
    let induction = |(position, stmt): (usize, &Stmt)| {
        let (local, value) = stmt.as_assignment().filter(|it| exprs.ty(it.1) == Scalar::I64)?;
        let step = Affine::increment(exprs, value, local)?;
        let is_count = (1..=LONGEST_STEP).contains(&step.unsigned_abs()) && is_assigned_once(local);
        is_count.then_some(Induction { local, step, position })
    };
    body.iter().enumerate().filter_map(induction).collect()
}

/// Returns whether anything changed.
pub fn count_while_loops(kernel: &mut Kernel, body: &mut Block) -> bool {
    let everywhere = Mentions::of(kernel, body);
    count_in(kernel, body, &everywhere)
}

fn count_in(kernel: &mut Kernel, block: &mut Block, everywhere: &Mentions) -> bool {
    let mut has_changed = false;
    for stmt in std::mem::take(block) {
        let counted = as_counted(kernel, &stmt, everywhere);
        has_changed |= counted.is_some();
        block.extend(counted.unwrap_or_else(|| vec![stmt]));
    }
    for inner in block.iter_mut().flat_map(Stmt::blocks_mut) {
        has_changed |= count_in(kernel, inner, everywhere);
    }
    has_changed
}

/// A `Loop` that opens with a test of a count, as a `For` that keeps the count up to date.
fn as_counted(kernel: &mut Kernel, stmt: &Stmt, everywhere: &Mentions) -> Option<Block> {
    let StmtKind::Loop { exit, ref body } = stmt.kind else { return None };
    let body = &split_test(kernel, body, exit, everywhere).unwrap_or_else(|| body.clone());
    let StmtKind::If { condition, ref then, ref otherwise } = body.first()?.kind else {
        return None;
    };
    if !matches!(then[..], [Stmt { kind: StmtKind::Exit(it), .. }] if it == exit)
        || !otherwise.is_empty()
    {
        return None;
    }
    let (definitions, counts) =
        (Definitions::of(&kernel.exprs, body, &[]), inductions(&kernel.exprs, body));
    let (exprs, mut tests) = (&mut kernel.exprs, Vec::new());
    conjuncts(exprs, condition, false, &mut tests);
    let as_limit = |(position, &test): (usize, &ExprId)| {
        let Expr::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), low, high) = exprs[test] else {
            return None;
        };
        counts.iter().find_map(|&count| {
            let (own, limit) = if count.step > 0 { (low, high) } else { (high, low) };
            (exprs.as_local(own) == Some(count.local) && definitions.is_outer(exprs, limit))
                .then_some((position, count, op, limit))
        })
    };
    let (position, count, op, limit) = tests.iter().enumerate().find_map(as_limit)?;
    tests.remove(position);
    let ends_early = !tests.is_empty() || !outer_exits(&body[1..]).is_empty();
    // A second counter beside one that outlives the loop would only add work, unless it lets
    // subscripts be checked ahead. And with a `break`, `<=` may run up to the last int64, which `range` cannot.
    let outlives =
        everywhere.count(count.local) > Mentions::of(kernel, body).count(count.local) + 1;
    // Without its step the count is stable, so the indices that come from it can be expanded.
    let rest = [&body[..count.position], &body[count.position + 1..]].concat();
    let rest = Definitions::of(&kernel.exprs, &rest, &[]);
    let is_subscript = |&index| {
        let index = rest.expand(&mut kernel.exprs, index);
        kernel.exprs.reads(index, count.local)
    };
    let elements = granum_ir::statements(body).filter_map(Stmt::element);
    let outlives = outlives && !elements.flat_map(|it| &it.indices).any(is_subscript);
    if ends_early && (outlives || op == BinaryOp::Le) {
        return None;
    }

    let assign = |local, value| Stmt::assign(local, value, stmt.span);
    let (first, counter) = (kernel.add_local("first", Scalar::I64), kernel.copy_local(count.local));
    let [before, start, current] = [count.local, first, counter].map(|local| kernel.read(local));
    let (exprs, mut trip) = (&mut kernel.exprs, vec![assign(count.local, current)]);
    let step = exprs.int(count.step);
    let stop = if op == BinaryOp::Le { just_past(exprs, limit, count.step) } else { limit };
    if !tests.is_empty() {
        let goes_on = exprs.all(tests);
        trip.push(StmtKind::when(exprs.not(goes_on), then.clone()).at(body[0].span));
    }
    trip.extend_from_slice(&body[1..]);
    let counted = StmtKind::For { exit, counter, start, stop, step, body: trip };
    let mut block = vec![assign(first, before), counted.at(stmt.span)];
    if !ends_early {
        let trips = trips(exprs, start, stop, step);
        let travelled = exprs.mul(trips, step);
        block.push(assign(count.local, exprs.add(start, travelled)));
    }
    kernel.applied(stmt.span, "normalised", "only counts, so it is a `for` loop");
    Some(block)
}

/// The body of a loop over `while a and b`, where `b` needs statements, with an exit for each test.
///
/// ```text
/// if a: t = b                   if not a: exit
/// else: t = false        =>     t = b
/// if not t: exit                if not t: exit
/// ```
fn split_test(
    kernel: &mut Kernel,
    body: &[Stmt],
    exit: ExitId,
    everywhere: &Mentions,
) -> Option<Block> {
    let [first, second, ..] = body else { return None };
    let StmtKind::If { condition, ref then, ref otherwise } = first.kind else { return None };
    let StmtKind::If { condition: ends, then: ref leaving, .. } = second.kind else { return None };
    let (flag, value) = otherwise.first().filter(|_| otherwise.len() == 1)?.as_assignment()?;
    let ends = kernel.exprs.substitute(ends, &|local| (local == flag).then_some(value));
    let is_split = kernel.exprs.as_int(ends) == Some(1)
        && matches!(leaving[..], [Stmt { kind: StmtKind::Exit(it), .. }] if it == exit)
        && !everywhere.escaping(kernel, body, &[]).contains(&flag);
    let test = StmtKind::when(kernel.exprs.not(condition), leaving.clone()).at(first.span);
    is_split.then(|| [&[test], &then[..], &body[1..]].concat())
}

/// Lists conditions that all hold exactly if `condition` is `outcome`.
fn conjuncts(exprs: &mut Exprs, condition: ExprId, outcome: bool, all: &mut Vec<ExprId>) {
    match (exprs[condition].clone(), outcome) {
        (Expr::Unary(UnaryOp::Not, inner), _) => conjuncts(exprs, inner, !outcome, all),
        (Expr::Binary(BinaryOp::And, a, b), true) | (Expr::Binary(BinaryOp::Or, a, b), false) => {
            [a, b].into_iter().for_each(|part| conjuncts(exprs, part, outcome, all));
        }
        (Expr::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), a, b), false)
            if exprs.ty(a).is_integer() =>
        {
            let opposite = if op == BinaryOp::Lt { BinaryOp::Le } else { BinaryOp::Lt };
            all.push(exprs.binary(opposite, b, a));
        }
        (_, true) => all.push(condition),
        (_, false) => all.push(exprs.not(condition)),
    }
}

/// The `stop` of a range that includes `limit`, without wrapping around. A limit at the very end
/// of int64 is left out: the count would overflow there.
fn just_past(exprs: &mut Exprs, limit: ExprId, step: i64) -> ExprId {
    let (op, end) =
        if step > 0 { (BinaryOp::Min, i64::MAX - 1) } else { (BinaryOp::Max, i64::MIN + 1) };
    let end = exprs.int(end);
    let held = exprs.binary(op, limit, end);
    exprs.plus(held, step.signum())
}

pub fn use_unit_steps(kernel: &mut Kernel, body: &mut Block) {
    edit::replace_each(body, &mut |mut stmt, out| {
        if let StmtKind::For { counter, start, stop, step, body, .. } = &mut stmt.kind
            && kernel.exprs.as_int(*step) != Some(1)
        {
            for (name, bound) in [("first", &mut *start), ("end", stop), ("step", step)] {
                if kernel.exprs.as_const(*bound).is_none() {
                    *bound = edit::name(kernel, name, *bound, stmt.span, out);
                }
            }
            let trip = kernel.add_local("trip", Scalar::I64);
            let (done, exprs) = (kernel.read(trip), &mut kernel.exprs);
            let travelled = exprs.mul(done, *step);
            body.insert(0, Stmt::assign(*counter, exprs.add(*start, travelled), stmt.span));
            (*start, *stop, *step) =
                (exprs.int(0), trips(exprs, *start, *stop, *step), exprs.int(1));
            *counter = trip;
        }
        out.push(stmt);
    });
}

/// `len(range(start, stop, step))`, computed unsigned so that no distance overflows. It stops at
/// the largest int64, since a loop that long can only end early.
fn trips(exprs: &mut Exprs, start: ExprId, stop: ExprId, step: ExprId) -> ExprId {
    let (zero, one) = (exprs.int(0), exprs.int(1));
    let ascends = exprs.lt(zero, step);
    let (low, high) = (exprs.select(ascends, start, stop), exprs.select(ascends, stop, start));
    let backwards = exprs.unary(UnaryOp::Neg, step);
    let stride = exprs.select(ascends, step, backwards);
    let distance = exprs.sub(high, low);
    let inside = exprs.sub(distance, one);
    let [inside, stride] = [inside, stride].map(|value| exprs.cast(value, Scalar::U64));
    let later = exprs.binary(BinaryOp::FloorDiv, inside, stride);
    let most = exprs.int_of(Scalar::U64, i64::MAX - 1);
    let later = exprs.binary(BinaryOp::Min, later, most);
    let later = exprs.cast(later, Scalar::I64);
    let count = exprs.add(later, one);
    let has_any = exprs.lt(low, high);
    exprs.select(has_any, count, zero)
}
