//! Decides whether the trips of a loop inside an iteration may run together.

use granum_ir::{
    Accumulator, BinaryOp, Expr, ExprId, Exprs, Kernel, LocalId, Reducer, Stmt, StmtKind,
};

use super::Reduction;
use crate::access::is_private;
use crate::{Affine, Definitions, Mentions, assigned_locals, outer_exits};

/// What the trips of the `For` with this counter and body hand to each other, or why they must
/// run in order. `everywhere` is of the whole iteration.
pub fn inner_reductions(
    kernel: &mut Kernel,
    counter: LocalId,
    body: &[Stmt],
    everywhere: &Mentions,
    overlapping: bool,
) -> Result<Vec<Reduction>, String> {
    if !outer_exits(body).is_empty() {
        return Err("it can end early".to_owned());
    }
    let mut assigned = assigned_locals(body);

    let inside = Mentions::of(kernel, body);
    let mut reductions = Vec::new();
    for accumulator in &kernel.accumulators {
        // A scan reads its accumulator, so there it is a local like any other.
        if assigned.contains(&accumulator.value) && kernel.final_pass.is_none() {
            assigned.retain(|local| !accumulator.locals().contains(local));
            reductions.push(Reduction::Joined(*accumulator));
        }
    }
    let totals = crate::accumulator_locals(kernel);
    for local in assigned
        .into_iter()
        .filter(|local| inside.count(*local) != everywhere.count(*local) || totals.contains(local))
    {
        let name = &kernel.locals[local].name;
        reductions.push(
            reduction(&mut kernel.exprs, body, local)
                .ok_or_else(|| format!("each trip needs `{name}` from the one before"))?,
        );
    }
    let carried: Vec<_> = reductions.iter().flat_map(Reduction::locals).collect();
    check_memory(kernel, counter, body, &Definitions::of(body, &carried), overlapping)?;
    Ok(reductions)
}

/// A local that the loop only ever updates in one way, and otherwise never reads.
fn reduction(exprs: &mut Exprs, body: &[Stmt], local: LocalId) -> Option<Reduction> {
    let mut updates = Vec::new();
    granum_ir::walk(body, &mut |stmt| {
        let mut is_mentioned = false;
        stmt.mentions(exprs, &mut |other| is_mentioned |= other == local);
        match stmt.kind {
            StmtKind::Assign { local: target, value } if target == local => {
                updates.push(Some(value))
            }
            _ if is_mentioned => updates.push(None),
            _ => {}
        }
    });
    let joined = |reducer| Reduction::Joined(Accumulator { reducer, value: local, location: None });
    // A nested reduction with `Min` or `Max` is a loop of joins by now.
    if let [Some(value)] = updates[..]
        && let Expr::Select(_, new, held) = exprs[value]
        && exprs.as_local(held) == Some(local)
        && !exprs.reads(new, local)
    {
        let is_join = |reducer: &Reducer| reducer.join(exprs, &[held], &[new])[0] == value;
        return [Reducer::Min, Reducer::Max].into_iter().find(is_join).map(joined);
    }
    let mut ops: Vec<_> = updates.iter().map(|&value| update(exprs, value?, local)).collect();
    ops.dedup();
    match ops[..] {
        [Some(BinaryOp::Add)] => Some(joined(Reducer::Sum)),
        [Some(op)] => Some(Reduction::Extreme(local, op)),
        _ => None,
    }
}

/// `Add`, `Min` or `Max`, if `value` is that applied to `local` and values that do not read it.
fn update(exprs: &Exprs, value: ExprId, local: LocalId) -> Option<BinaryOp> {
    let Expr::Binary(op, a, b) = exprs[value] else { return None };
    // The order of a float minimum's operands decides what becomes of NaN.
    let (kind, commutes) = match op {
        BinaryOp::Add | BinaryOp::Sub => (BinaryOp::Add, op == BinaryOp::Add),
        BinaryOp::Min | BinaryOp::Max => (op, exprs.ty(value).is_integer()),
        _ => return None,
    };
    let continues = |held, other| {
        !exprs.reads(other, local)
            && (exprs.as_local(held) == Some(local) || update(exprs, held, local) == Some(kind))
    };
    (continues(a, b) || (commutes && continues(b, a))).then_some(kind)
}

/// Each trip must keep to its own elements of every array that the loop stores in.
fn check_memory(
    kernel: &mut Kernel,
    counter: LocalId,
    body: &[Stmt],
    definitions: &Definitions,
    overlapping: bool,
) -> Result<(), String> {
    let mut accesses = Vec::new();
    granum_ir::walk(body, &mut |stmt| {
        accesses.extend(stmt.element().map(|element| (element, stmt)))
    });
    let mut written: Vec<_> = crate::written_arrays(body).into_iter().collect();
    written.sort_unstable();
    for array in written {
        let own = accesses.iter().filter(|(element, _)| element.array == array);
        let is_atomic = own.clone().any(|(_, stmt)| matches!(stmt.kind, StmtKind::Atomic { .. }));
        let separates = |axis: usize| {
            let exprs = &mut kernel.exprs;
            let mut indices: Vec<_> = own
                .clone()
                .map(|(element, _)| definitions.expand(exprs, element.indices[axis]))
                .collect();
            indices.dedup();
            let slope = Affine::of(exprs, indices[0]).slope(exprs, counter);
            indices.len() == 1
                && definitions.is_outer(exprs, indices[0])
                && slope.is_some_and(|slope| slope != 0 && slope.unsigned_abs() < 1 << 20)
        };
        let is_apart = (0..kernel.arrays[array].rank).any(separates);
        if overlapping || is_atomic || !is_apart || is_private(kernel, array) {
            let name = &kernel.arrays[array].name;
            return Err(format!("its trips may use the same element of `{name}`"));
        }
    }
    Ok(())
}
