//! Rewrites a kernel's float64 as float32, for a device that has nothing wider.

use granum_ir::{
    Accumulator, BinaryOp, Block, Const, Expr, ExprId, Exprs, Kernel, Reducer, Scalar, StmtKind,
    Storage,
};
use rustc_hash::FxHashMap;

/// The greatest float32 below 1.
const BELOW_ONE: f64 = 1.0 - f32::EPSILON as f64 / 2.0;

/// For a kernel that is given no float64 array. A launch's numbers are converted as they are
/// passed.
pub fn replace_float64(kernel: &mut Kernel, body: &mut Block) {
    let narrow = |ty: &mut Scalar| *ty = narrowed(*ty);
    kernel.locals.ids().for_each(|local| narrow(&mut kernel.locals[local].ty));
    kernel.inputs.ids().for_each(|input| narrow(&mut kernel.inputs[input].ty));
    for array in kernel.arrays.ids() {
        let array = &mut kernel.arrays[array];
        narrow(&mut array.element);
        if let Storage::Constant { values, .. } = &mut array.storage {
            values.iter_mut().for_each(|value| *value = value.cast(array.element));
        }
    }
    for message in kernel.messages.ids() {
        for piece in &mut kernel.messages[message].pieces {
            piece.types_mut(&narrow);
        }
    }
    kernel.accumulators.iter_mut().for_each(narrow_flag);
    let mut done = FxHashMap::default();
    granum_ir::walk_mut(body, &mut |stmt| {
        if let StmtKind::Nested(nested) = &mut stmt.kind {
            nested.accumulators.iter_mut().for_each(narrow_flag);
        }
        for operand in stmt.operands_mut() {
            *operand = rewrite(&mut kernel.exprs, *operand, &mut done);
        }
    });
}

fn narrow_flag(accumulator: &mut Accumulator) {
    if let Reducer::Flag(unset) = &mut accumulator.reducer {
        *unset = unset.cast(narrowed(unset.ty()));
    }
}

fn narrowed(ty: Scalar) -> Scalar {
    if ty == Scalar::F64 { Scalar::F32 } else { ty }
}

fn rewrite(exprs: &mut Exprs, id: ExprId, done: &mut FxHashMap<ExprId, ExprId>) -> ExprId {
    if let Some(&known) = done.get(&id) {
        return known;
    }
    let (node, ty) = (exprs[id].clone(), narrowed(exprs.ty(id)));
    let operands: Vec<_> = node.operands().iter().map(|&it| rewrite(exprs, it, done)).collect();
    let mut new = match node {
        Expr::Const(value) => exprs.constant(value.cast(ty)),
        Expr::Local(_) | Expr::Input(_) => exprs.intern(node, ty),
        Expr::Cast(_) => exprs.cast(operands[0], ty),
        _ => exprs.rebuild(id, &operands),
    };
    if let Some((integer, limit)) = fraction(exprs, id) {
        let (integer, limit) = (rewrite(exprs, integer, done), exprs.constant(limit));
        let is_below_one = exprs.le(integer, limit);
        let greatest = exprs.constant(Const::float(ty, BELOW_ONE));
        let held = exprs.binary(BinaryOp::Min, new, greatest);
        new = exprs.select(is_below_one, held, new);
    }
    done.insert(id, new);
    new
}

/// Finds `n * 2.0**-bits`, which is how a random integer becomes a float below 1. In float32 it
/// could round up to 1. Gives `n`, and its greatest value for which the result is below 1.
fn fraction(exprs: &Exprs, id: ExprId) -> Option<(ExprId, Const)> {
    let Expr::Binary(op, left, right) = exprs[id] else { return None };
    let Expr::Cast(integer) = exprs[left] else { return None };
    let (ty, constant) = (exprs.ty(integer), exprs.as_const(right)?.as_f64());
    let divisor = match op {
        BinaryOp::Mul => constant.recip(),
        BinaryOp::Div => constant,
        _ => return None,
    };
    let bits = (f32::MANTISSA_DIGITS + 1..=64).find(|&bits| (1_u128 << bits) as f64 == divisor)?;
    (exprs.ty(id) == Scalar::F64 && ty.is_integer())
        .then(|| (integer, Const::int(ty, ty.range().1.min((1 << bits) - 1))))
}
