//! Turns inner loops into nested `parallel_for` or `parallel_reduce`, which work-items share.
//!
//! A loop qualifies if its trips are independent but for sums, minima and maxima, or if
//! [runs of them](super::shrink) are. One that does not stays, around those inside it. But each
//! innermost loop must be in a pattern, or else all work-items would wait for one to run it.
//!
//! ```text
//! for k in range(n):          part = parallel_reduce(n, lambda k, part: part + a[i, k])
//!     s += a[i, k]      =>    s += part
//! ```
//!
//! Atomics that only add to an array, or only take its minimum or maximum, may run in any order.
//!
//! If the total starts from an element that the kernel writes, that load moves below the pattern.
//! One work-item then loads, adds and stores. Above it, the group would wait to be told the value,
//! and each work-item would hold it in a register throughout the loop.

use granum_ir::{
    Accumulator, ArrayId, BinaryOp, Block, ExprId, Exprs, Kernel, Level, Nested, NestedAxis,
    Reducer, Span, Stmt, StmtKind,
};
use rustc_hash::FxHashSet;

use super::atomic_updates;
use super::shrink::independent_trips;
use super::strip_mine::in_chunks;
use crate::analysis::{
    Affine, Definitions, InnerLoop, Mentions, Reduction, assigned_locals, check_memory,
    outer_exits, scalar_reductions, written_arrays,
};
use crate::edit;

/// The body with its loops as patterns, or the first loop that cannot be one and why.
pub fn parallelise(kernel: &mut Kernel, body: &[Stmt]) -> Result<Block, (Span, String)> {
    let (mut shared, mentions) = (body.to_vec(), Mentions::of(kernel, body));
    let updates = atomic_updates(kernel, body).into_iter();
    let unordered = updates.filter_map(|(array, merge)| merge.and(Ok(array)).ok()).collect();
    share_loops(kernel, &mut shared, &Whole { mentions, unordered })?;
    sink_loads(kernel, &mut shared, &written_arrays(body));
    edit::validate_after("parallelise", kernel, &shared, &[]);
    Ok(shared)
}

/// What is known of the whole iteration.
struct Whole {
    mentions: Mentions,
    /// The arrays whose atomics may run in any order.
    unordered: Vec<ArrayId>,
}

fn share_loops(
    kernel: &mut Kernel,
    block: &mut Block,
    whole: &Whole,
) -> Result<(), (Span, String)> {
    for mut stmt in std::mem::take(block) {
        let outcome = match stmt.kind {
            StmtKind::Loop { .. } => Err("its length is not known when it starts".to_owned()),
            StmtKind::For { counter, start, stop, ref body, .. } => {
                let axis = NestedAxis { index: counter, begin: start, end: stop };
                share(kernel, &stmt, InnerLoop { axis, body, keeps_signs: false }, whole)
            }
            _ => Err(String::new()),
        };
        match outcome {
            Ok(shared) => block.extend(shared),
            Err(why) if stmt.is_innermost_loop() => {
                return Err((stmt.span, why));
            }
            Err(_) => {
                for inner in stmt.blocks_mut() {
                    share_loops(kernel, inner, whole)?;
                }
                block.push(stmt);
            }
        }
    }
    Ok(())
}

/// The code that stands for one `For`, or why its trips must run in order.
fn share(
    kernel: &mut Kernel,
    stmt: &Stmt,
    inner: InnerLoop,
    whole: &Whole,
) -> Result<Block, String> {
    let (span, mut out) = (stmt.span, Block::new());
    let reductions = scalar_reductions(kernel, inner, &whole.mentions)?;
    let body = &without_scatters(&mut kernel.exprs, inner, &whole.unordered);
    match independence(kernel, InnerLoop { body, ..inner }, &reductions) {
        Ok(None) => out = as_pattern(kernel, inner, &reductions, span),
        Ok(Some(condition)) => {
            let (then, otherwise) =
                (as_pattern(kernel, inner, &reductions, span), vec![stmt.clone()]);
            out.push(StmtKind::If { condition, then, otherwise }.at(span));
        }
        Err(why) => {
            let most = independent_trips(kernel, inner).ok_or(why)?;
            let (most, range) = (
                edit::name(kernel, "most", most, span, &mut out),
                [inner.axis.begin, inner.axis.end],
            );
            in_chunks(
                kernel,
                (range, span),
                |_, _| most,
                &mut out,
                |kernel, [begin, count], chunk| {
                    let axis =
                        NestedAxis { begin, end: kernel.exprs.add(begin, count), ..inner.axis };
                    chunk.extend(as_pattern(
                        kernel,
                        InnerLoop { axis, ..inner },
                        &reductions,
                        span,
                    ));
                },
            );
            kernel.applied(
                span,
                "cut into runs",
                "trips that share an element are in different runs",
            );
        }
    }
    Ok(out)
}

/// Moves below each pattern what it does not need, if that includes a load from `written`.
fn sink_loads(kernel: &Kernel, block: &mut Block, written: &FxHashSet<ArrayId>) {
    let reloads = |it: &Stmt| it.array().is_some_and(|array| written.contains(&array));
    for position in 0..block.len() {
        if !matches!(block[position].kind, StmtKind::Nested(_)) {
            block[position].blocks_mut().into_iter().for_each(|it| sink_loads(kernel, it, written));
            continue;
        }
        let (mut passed, mut sunk) = (vec![block[position].clone()], Block::new());
        for stmt in block[..position].iter().rev() {
            let part = if can_sink(kernel, stmt, &passed) { &mut sunk } else { &mut passed };
            part.insert(0, stmt.clone());
        }
        if granum_ir::contains(&sunk, &reloads) {
            block.splice(..=position, passed.into_iter().chain(sunk));
        }
    }
}

/// Whether a statement only computes and loads, and would do the same after `passed`.
fn can_sink(kernel: &Kernel, stmt: &Stmt, passed: &[Stmt]) -> bool {
    let written = written_arrays(passed);
    let is_tied = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Assign { .. } | StmtKind::If { .. } => false,
        StmtKind::Load { element, .. } => written.contains(&element.array),
        _ => true,
    };
    let changes = |writer: &[Stmt], user: &[Stmt]| {
        let mentions = Mentions::of(kernel, user);
        assigned_locals(writer).into_iter().any(|local| mentions.count(local) > 0)
    };
    kernel.layout.is_disjoint
        && !stmt.contains(is_tied)
        && !granum_ir::contains(passed, &Stmt::is_atomic)
        && outer_exits(passed).is_empty()
        && !changes(stmt.alone(), passed)
        && !changes(passed, stmt.alone())
}

/// A loop's body without its atomics on `unordered` arrays. One that keeps to a single element
/// stays, since work-items would only queue for it.
fn without_scatters(exprs: &mut Exprs, inner: InnerLoop, unordered: &[ArrayId]) -> Block {
    let inside = Definitions::of(exprs, inner.body, &[inner.axis.index]);
    let mut rest = inner.body.to_vec();
    edit::replace_each(&mut rest, &mut |stmt, out| {
        let element = stmt.element().filter(|it| unordered.contains(&it.array));
        let moves = element.iter().flat_map(|it| &it.indices).any(|&index| {
            let index = inside.expand(exprs, index);
            !inside.is_outer(exprs, index)
        });
        out.extend((!moves).then_some(stmt));
    });
    rest
}

/// The condition under which trips keep to their own elements, unless they always do.
fn independence(
    kernel: &mut Kernel,
    inner: InnerLoop,
    reductions: &[Reduction],
) -> Result<Option<ExprId>, String> {
    check_memory(kernel, inner, reductions).map(|()| None).or_else(|why| {
        check_memory(kernel, InnerLoop { keeps_signs: true, ..inner }, reductions)?;
        keeps_signs(&mut kernel.exprs, inner).ok_or(why).map(Some)
    })
}

/// The pattern, which starts each total afresh, and then the statements that add those on.
pub(crate) fn as_pattern(
    kernel: &mut Kernel,
    inner: InnerLoop,
    reductions: &[Reduction],
    span: Span,
) -> Block {
    let (axes, mut body) = (vec![inner.axis], inner.body.to_vec());
    let (mut accumulators, mut block) = (Vec::new(), Block::new());
    for &reduction in reductions {
        let (local, reducer, op) = match reduction {
            // Every lane's part of the kernel's own accumulators counts as it is.
            Reduction::Joined(it) if kernel.accumulator_locals().contains(&it.value) => continue,
            Reduction::Joined(it) => (it.value, it.reducer, None),
            Reduction::Extreme(local, op @ BinaryOp::Min) => (local, Reducer::Min, Some(op)),
            Reduction::Extreme(local, op) => (local, Reducer::Max, Some(op)),
        };
        let part = edit::rename(kernel, &mut body, &[local])[0];
        let (held, new) = (kernel.read(local), kernel.read(part));
        let value = match op {
            Some(op) => kernel.exprs.binary(op, held, new),
            None => reducer.join(&mut kernel.exprs, &[held], &[new])[0],
        };
        accumulators.push(Accumulator { reducer, value: part, location: None });
        block.push(Stmt::assign(local, value, span));
    }
    let nested = Nested { level: Level::Lane, axes, accumulators, final_pass: None, body };
    block.insert(0, StmtKind::Nested(nested).at(span));
    block
}

/// The condition that each index into a written array has one sign in all trips, if all those
/// indices are linear in the counter.
fn keeps_signs(exprs: &mut Exprs, InnerLoop { axis, body, .. }: InnerLoop) -> Option<ExprId> {
    let (definitions, written) = (Definitions::of(exprs, body, &[]), written_arrays(body));
    let elements = granum_ir::statements(body).filter_map(Stmt::element);
    let stored = elements.filter(|element| written.contains(&element.array));
    let subscripts: Vec<_> = stored.flat_map(|element| exprs.locals_in(&element.indices)).collect();
    let indices = granum_ir::statements(body).filter_map(|stmt| match stmt.kind {
        StmtKind::Index { local, index, .. } if subscripts.contains(&local) => Some(index),
        _ => None,
    });
    let (zero, one, mut all) = (exprs.int(0), exprs.int(1), exprs.bool(true));
    let ends = [axis.begin, exprs.sub(axis.end, one)];
    for index in indices {
        let index = definitions.expand_exactly(exprs, index);
        let slope = Affine::of(exprs, index).slope(exprs, axis.index);
        if slope.filter(|_| definitions.is_outer(exprs, index))? != 0 {
            let [first, last] = ends.map(|trip| {
                let value = exprs.substitute(index, &|local| (local == axis.index).then_some(trip));
                exprs.lt(value, zero)
            });
            let same = exprs.binary(BinaryOp::Eq, first, last);
            all = exprs.binary(BinaryOp::And, all, same);
        }
    }
    Some(all)
}
