//! Decides whether the trips of a loop inside an iteration may run together.

use granum_ir::{
    Accumulator, ArrayId, BinaryOp, Expr, ExprId, Exprs, Kernel, LocalId, NestedAxis, Reducer, Stmt,
};

use super::dependence::{Accesses, Test};
use super::{Mentions, assigned_locals, outer_exits};

/// A value that outlives the trips, of which each lane keeps a copy.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    /// Lanes start at the identity.
    Joined(Accumulator),
    /// A running `Min` or `Max`. Lanes start at its present value.
    Extreme(LocalId, BinaryOp),
}

impl Reduction {
    pub fn locals(&self) -> Vec<LocalId> {
        match self {
            Self::Joined(accumulator) => accumulator.locals().to_vec(),
            Self::Extreme(local, _) => vec![*local],
        }
    }
}

/// A `For` that steps by one, and what holds where its trips would run together.
#[derive(Clone, Copy)]
pub struct InnerLoop<'a> {
    pub axis: NestedAxis,
    pub body: &'a [Stmt],
    /// Whether the caller tests that each index that is linear in the counter has one sign in all
    /// the trips that run together. Otherwise `a[j]` is one element for `j = -1` and `j = n - 1`.
    pub keeps_signs: bool,
}

/// What the trips of a loop hand to each other, or why they must run in order. `everywhere` is of
/// the whole iteration.
pub fn inner_reductions(
    kernel: &mut Kernel,
    inner: InnerLoop,
    everywhere: &Mentions,
) -> Result<Vec<Reduction>, String> {
    let reductions = scalar_reductions(kernel, inner, everywhere)?;
    check_memory(kernel, inner, &reductions)?;
    Ok(reductions)
}

/// As [`inner_reductions`], with no regard to arrays.
pub fn scalar_reductions(
    kernel: &mut Kernel,
    inner: InnerLoop,
    everywhere: &Mentions,
) -> Result<Vec<Reduction>, String> {
    let body = inner.body;
    if !outer_exits(body).is_empty() {
        return Err("it can end early".to_owned());
    }
    if granum_ir::contains(body, &Stmt::is_print) {
        return Err("it prints".to_owned());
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
    let totals = kernel.accumulator_locals();
    assigned.retain(|&it| inside.count(it) != everywhere.count(it) || totals.contains(&it));
    for local in assigned {
        let name = &kernel.locals[local].name;
        let obstacle = || format!("each trip needs `{name}` from the one before");
        reductions.push(reduction(&mut kernel.exprs, body, local).ok_or_else(obstacle)?);
    }
    Ok(reductions)
}

/// Whether a loop only folds values into a local, and otherwise never reads it.
pub fn is_only_folded(exprs: &mut Exprs, body: &[Stmt], local: LocalId) -> bool {
    reduction(exprs, body, local).is_some()
}

/// A local that the loop only ever updates in one way, and otherwise never reads.
fn reduction(exprs: &mut Exprs, body: &[Stmt], local: LocalId) -> Option<Reduction> {
    let uses = granum_ir::statements(body).filter(|stmt| stmt.mentions_any(exprs, &[local]));
    let as_update = |stmt: &Stmt| Some(stmt.as_assignment().filter(|it| it.0 == local)?.1);
    let updates: Vec<_> = uses.map(as_update).collect::<Option<_>>()?;
    let joined = |reducer| Reduction::Joined(Accumulator { reducer, value: local, location: None });
    // A nested reduction with `Min` or `Max` is a loop of joins by now.
    if let [value] = updates[..]
        && let Expr::Select(_, new, held) = exprs[value]
        && exprs.as_local(held) == Some(local)
        && !exprs.reads(new, local)
    {
        let is_join = |reducer: &Reducer| reducer.join(exprs, &[held], &[new])[0] == value;
        return [Reducer::Min, Reducer::Max].into_iter().find(is_join).map(joined);
    }
    let mut ops: Vec<_> = updates.iter().map(|&value| update(exprs, value, local)).collect();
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
pub fn check_memory(
    kernel: &Kernel,
    inner: InnerLoop,
    reductions: &[Reduction],
) -> Result<(), String> {
    let carried: Vec<_> = reductions.iter().flat_map(Reduction::locals).collect();
    let conflict = || {
        let accesses = Accesses::of_loop(kernel, inner.axis, inner.body, &carried);
        Test::new(&accesses, None).keeping_signs(inner.keeps_signs).first_conflict()
    };
    match unfit_array(kernel, inner.body).or_else(conflict).map(|array| &kernel.arrays[array].name)
    {
        Some(name) => Err(format!("its trips may use the same element of `{name}`")),
        None => Ok(()),
    }
}

/// An array that lanes cannot write in any order: they neither share a private array nor order their
/// atomics.
pub fn unfit_array(kernel: &Kernel, body: &[Stmt]) -> Option<ArrayId> {
    granum_ir::statements(body).find_map(|stmt| {
        let array = stmt.written()?.array;
        (!kernel.layout.is_disjoint || stmt.is_atomic() || kernel.is_private(array))
            .then_some(array)
    })
}
