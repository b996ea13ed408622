//! Integer narrowing in vector lanes: holds int64 locals in 32 bits, which halves their registers
//! and gives them the CPU's vector multiplication and conversions.
//!
//! Some provably fit, such as a random generator's state that is masked at each step. Counts
//! and loop positions are speculated to fit. That is tested once per trip, and the group bails out
//! if it fails.
//!
//! ```text
//! n = 0                       n = int32(0); drift = 0
//! while z < 4:          =>    while z < 4:
//!     n += 1                      drift += 1; bail out if drift > 2**29
//!                                 n += int32(1)
//! ```

use granum_ir::{
    BinaryOp, Block, Expr, ExprId, Exprs, Kernel, LocalId, MessageId, Scalar, Stmt, StmtKind,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Affine, Interval, Shape, Uniformity, has_effect};
use crate::edit;
use crate::simplify::{Ranges, narrowed, range};

/// A value is speculated to stay this near zero, which leaves room for steps between two tests.
const BOUND: i128 = 1 << 29;
const LARGEST_STEP: u64 = 16;
const SMALL: Interval = Interval::new(-BOUND, BOUND);
const COUNT: Interval = Interval::new(-2 * BOUND, 2 * BOUND);
/// A range that still grows after this many rounds is given up.
const ROUNDS: usize = 4;

/// Returns whether it changed anything. `bailout` is the failure that gives a group to the
/// scalar loop.
pub(super) fn narrow_locals(
    kernel: &mut Kernel,
    body: &mut Block,
    uniformity: &Uniformity,
    carried: &[LocalId],
    mask: Scalar,
    bailout: MessageId,
) -> bool {
    // Under masks of 64 bits, a narrower local costs a conversion at each blend.
    let speculation_pays = mask.bytes() <= 4;
    let harmless = body.iter().position(|stmt| has_effect(kernel, stmt));
    let harmless = if speculation_pays { harmless.unwrap_or(body.len()) } else { 0 };
    let (mut ranges, counts) = find_ranges(kernel, body, harmless, uniformity, carried);

    let mut twins = FxHashMap::default();
    let mut candidates: Vec<_> = ranges.iter().map(|(&local, &range)| (local, range)).collect();
    candidates.sort_unstable_by_key(|candidate| candidate.0);
    for (local, held) in candidates {
        if uniformity.local(local) == Shape::Varying
            && (speculation_pays || !uniformity.spares_lanes(local))
            && let Some(ty) = fitting(held)
        {
            let narrow = kernel.add_local(&kernel.locals[local].name.clone(), ty);
            ranges.insert(narrow, held);
            twins.insert(local, narrow);
        }
    }
    if twins.is_empty() {
        return false;
    }
    let mut rest = body.split_off(harmless);
    let drift = kernel.add_local("drift", Scalar::I32);
    let steps =
        Tests { kernel, ranges: &ranges, counts: &counts, failure: bailout, drift }.place(body);
    if !counts.is_empty() {
        body.insert(0, Stmt::assign(drift, kernel.exprs.int_of(Scalar::I32, steps), kernel.span));
    }
    body.append(&mut rest);
    substitute(kernel, body, uniformity, &ranges, &twins);
    true
}

/// Puts each local of `twins` in the place of its wide twin, and computes in as few bits as it can.
fn substitute(
    kernel: &mut Kernel,
    body: &mut Block,
    uniformity: &Uniformity,
    ranges: &Ranges,
    twins: &FxHashMap<LocalId, LocalId>,
) {
    let reads: FxHashMap<_, _> =
        twins.iter().map(|(&local, &narrow)| (local, (narrow, kernel.locals[narrow].ty))).collect();
    let is_uniform = |exprs: &Exprs, id| {
        uniformity.is_uniform(exprs, &[id]) && !twins.values().any(|&it| exprs.reads(id, it))
    };
    edit::rewrite(kernel, body, &mut |exprs, id| {
        let Some(&(narrow, ty)) = exprs.as_local(id).and_then(|local| reads.get(&local)) else {
            return narrow_operation(exprs, ranges, id, is_uniform).unwrap_or(id);
        };
        let read = exprs.intern(Expr::Local(narrow), ty);
        exprs.cast(read, Scalar::I64)
    });
    granum_ir::walk_mut(body, &mut |stmt| {
        if let StmtKind::Assign { local, value } = &mut stmt.kind
            && let Some(&(narrow, ty)) = reads.get(local)
        {
            (*local, *value) = (narrow, truncated(&mut kernel.exprs, ranges, *value, ty));
        }
    });
}

/// What the int64 locals can hold, and which of them are counts. Speculation is allowed in the
/// first `harmless` statements.
fn find_ranges(
    kernel: &Kernel,
    body: &Block,
    harmless: usize,
    uniformity: &Uniformity,
    carried: &[LocalId],
) -> (Ranges, FxHashSet<LocalId>) {
    let (exprs, mut ranges, mut counts) = (&kernel.exprs, Ranges::default(), FxHashSet::default());
    let (mut assignments, mut opaque) = (Vec::new(), carried.to_vec());
    for (position, top) in body.iter().enumerate() {
        granum_ir::walk(top.alone(), &mut |stmt| match stmt.kind {
            StmtKind::Assign { local, value } if exprs.ty(value) == Scalar::I64 => {
                let is_step = position < harmless
                    && uniformity.local(local) == Shape::Varying
                    && step(exprs, stmt).is_some();
                counts.extend(is_step.then_some(local));
                assignments.push((local, Some(value).filter(|_| !is_step)));
            }
            // A loop that starts or ends far from zero would always bail out.
            StmtKind::For { counter, start, stop, .. }
                if position < harmless
                    && exprs.as_int(start).is_some_and(|start| start.abs() < BOUND)
                    && exprs.as_int(stop).is_none_or(|stop| stop < BOUND)
                    && uniformity.is_uniform(exprs, &[stop]) =>
            {
                ranges.insert(counter, SMALL);
            }
            _ => opaque.extend(stmt.assigned()),
        });
    }
    assignments.retain(|(local, _)| !opaque.contains(local));
    for round in 0.. {
        let mut has_grown = false;
        for &(local, value) in &assignments {
            let known = ranges.get(&local).copied();
            let mut found = value.map_or(COUNT, |value| range(exprs, &ranges, value));
            // A count must start where the bound leaves room for a step.
            if value.is_some() && counts.contains(&local) && found.hull(SMALL) != SMALL {
                found = Interval::ANY;
            }
            let all = known.map_or(found, |known| known.hull(found));
            if known != Some(all) {
                ranges.insert(local, if round < ROUNDS { all } else { Interval::ANY });
                has_grown = true;
            }
        }
        if !has_grown {
            break;
        }
    }
    counts.retain(|local| ranges.get(local) == Some(&COUNT));
    (ranges, counts)
}

/// By how much an assignment changes its local, if that is a small constant.
fn step(exprs: &Exprs, stmt: &Stmt) -> Option<u64> {
    let (local, value) = stmt.as_assignment()?;
    Some(Affine::increment(exprs, value, local)?.unsigned_abs())
        .filter(|&size| size <= LARGEST_STEP)
}

struct Tests<'a> {
    kernel: &'a mut Kernel,
    ranges: &'a Ranges,
    counts: &'a FxHashSet<LocalId>,
    failure: MessageId,
    /// The most that any count can have moved. It is one number for all lanes, and cheap to test.
    drift: LocalId,
}

impl Tests<'_> {
    fn require_small(&mut self, value: ExprId) -> StmtKind {
        let exprs = &mut self.kernel.exprs;
        let bound = exprs.int_of(exprs.ty(value), BOUND);
        StmtKind::Check { holds: exprs.le(value, bound), failure: self.failure, values: Vec::new() }
    }

    /// Tests each loop's end before it starts, and the drift at the top of the loops that add to
    /// it. Returns the sum of the steps that `block` takes outside its loops.
    fn place(&mut self, block: &mut Block) -> u64 {
        let mut steps = 0;
        for mut stmt in std::mem::take(block) {
            let (span, is_loop) = (stmt.span, stmt.is_loop());
            match stmt.kind {
                StmtKind::For { counter, stop, .. } if self.ranges.contains_key(&counter) => {
                    block.push(self.require_small(stop).at(span));
                }
                StmtKind::Assign { local, .. } if self.counts.contains(&local) => {
                    steps += step(&self.kernel.exprs, &stmt).unwrap_or(0)
                }
                _ => {}
            }
            for inner in stmt.blocks_mut() {
                let inside = self.place(inner);
                if is_loop && inside > 0 {
                    let (drift, exprs) = (self.kernel.read(self.drift), &mut self.kernel.exprs);
                    let more = exprs.int_of(Scalar::I32, inside);
                    let grow = Stmt::assign(self.drift, exprs.add(drift, more), span);
                    inner.splice(..0, [grow, self.require_small(drift).at(span)]);
                } else {
                    steps += inside;
                }
            }
            block.push(stmt);
        }
        steps
    }
}

/// An operation on int64s with its operands in 32 bits, where that changes nothing.
fn narrow_operation(
    exprs: &mut Exprs,
    ranges: &Ranges,
    id: ExprId,
    is_uniform: impl Fn(&Exprs, ExprId) -> bool,
) -> Option<ExprId> {
    let is_small = |exprs: &Exprs, id| {
        exprs.ty(id) == Scalar::I64
            && !is_uniform(exprs, id)
            && range(exprs, ranges, id).hull(COUNT) == COUNT
    };
    let is_limited =
        |exprs: &Exprs, value, limit| is_small(exprs, value) && is_uniform(exprs, limit);
    match exprs[id] {
        Expr::Cast(value) if exprs.ty(id).is_float() && is_small(exprs, value) => {
            let small = truncated(exprs, ranges, value, Scalar::I32);
            Some(exprs.cast(small, exprs.ty(id)))
        }
        // A limit beyond 32 bits compares with a small value as the nearest within them does.
        Expr::Binary(op, a, b)
            if op.is_comparison() && (is_limited(exprs, a, b) || is_limited(exprs, b, a)) =>
        {
            let [a, b] = [a, b].map(|mut value| {
                if !is_small(exprs, value) {
                    for (op, end) in [(BinaryOp::Max, i32::MIN), (BinaryOp::Min, i32::MAX)] {
                        let end = exprs.int(end.into());
                        value = exprs.binary(op, value, end);
                    }
                }
                truncated(exprs, ranges, value, Scalar::I32)
            });
            Some(exprs.binary(op, a, b))
        }
        _ => narrowed(exprs, ranges, id, Scalar::I16),
    }
}

/// The low 32 bits of an int64, computed without the high ones where those have no say.
fn truncated(exprs: &mut Exprs, ranges: &Ranges, id: ExprId, ty: Scalar) -> ExprId {
    use BinaryOp::{Add, And, Mul, Or, Shl, Shr, Sub, Xor};
    let is_count = |count| exprs.as_int(count).is_some_and(|count| (0..32).contains(&count));
    let working = match exprs[id] {
        Expr::Binary(Add | Sub | Mul | And | Or | Xor, ..) | Expr::Unary(..) | Expr::Select(..) => {
            Some(ty)
        }
        Expr::Binary(Shl, _, count) if is_count(count) => Some(ty),
        Expr::Binary(Shr, value, count) if is_count(count) => fitting(range(exprs, ranges, value)),
        _ => None,
    };
    let Some(working) = working else { return exprs.cast(id, ty) };
    let mut operands = exprs[id].operands();
    for operand in &mut operands {
        if exprs.ty(*operand) == Scalar::I64 {
            *operand = truncated(exprs, ranges, *operand, working);
        }
    }
    let result = exprs.rebuild(id, &operands);
    exprs.cast(result, ty)
}

fn fitting(range: Interval) -> Option<Scalar> {
    [Scalar::I32, Scalar::U32].into_iter().find(|&ty| range.fits(ty))
}
