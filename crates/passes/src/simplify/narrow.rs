//! Computes in 16 or 32 bits what cannot need 64.
//!
//! Arithmetic on small integers is defined in int64, but an image filter in int64 lanes does a
//! quarter of the work per instruction. The types of the loaded values bound every result.

use granum_ir::{BinaryOp, Block, Expr, ExprId, Exprs, Kernel, LocalId, Scalar, StmtKind, UnaryOp};
use rustc_hash::FxHashMap;

use crate::analysis::{Definitions, Interval};

pub(crate) type Ranges = FxHashMap<LocalId, Interval>;

pub(crate) fn narrow_integers(kernel: &mut Kernel, body: &mut Block, narrowest: Scalar) {
    let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    let mut ranges = FxHashMap::default();
    let mut widened: FxHashMap<LocalId, ExprId> = FxHashMap::default();
    granum_ir::walk_mut(body, &mut |stmt| {
        for operand in stmt.operands_mut() {
            *operand = kernel.exprs.rewrite(*operand, &mut |exprs, id| match exprs.as_local(id) {
                Some(local) => widened.get(&local).copied().unwrap_or(id),
                None => narrowed(exprs, &ranges, id, narrowest).unwrap_or(id),
            });
        }
        if let StmtKind::Assign { local, value } = &mut stmt.kind
            && definitions.is_stable(*local)
            && kernel.exprs.ty(*value) == Scalar::I64
            && let Expr::Cast(inner) = kernel.exprs[*value]
            && let ty = kernel.exprs.ty(inner)
            && ty.is_integer()
        {
            let narrow = kernel.add_local(&kernel.locals[*local].name.clone(), ty);
            let read = kernel.read(narrow);
            ranges.insert(narrow, range(&kernel.exprs, &ranges, inner));
            widened.insert(*local, kernel.exprs.cast(read, Scalar::I64));
            (*local, *value) = (narrow, inner);
        }
    });
}

/// The same int64 operation done in a type that holds its operands and its result.
pub(crate) fn narrowed(
    exprs: &mut Exprs,
    ranges: &Ranges,
    id: ExprId,
    narrowest: Scalar,
) -> Option<ExprId> {
    let mut operands = exprs[id].operands();
    let is_wide = |exprs: &Exprs, id| exprs.ty(id) == Scalar::I64;
    if matches!(exprs[id], Expr::Cast(_))
        || !operands.last().is_some_and(|&last| is_wide(exprs, last))
    {
        return None;
    }
    // Only values that are narrow already are worth it; cutting a wide one costs an instruction.
    let is_ready = |&operand: &ExprId| {
        !is_wide(exprs, operand) || matches!(exprs[operand], Expr::Cast(_) | Expr::Const(_))
    };
    let spans = operands.iter().map(|&operand| range(exprs, ranges, operand));
    let all = spans.fold(range(exprs, ranges, id), Interval::hull);
    let fits = |&ty: &Scalar| all.fits(ty) && operands.iter().all(is_ready);
    let ty = [narrowest, Scalar::I32].into_iter().find(fits)?;
    for operand in &mut operands {
        if is_wide(exprs, *operand) {
            *operand = exprs.cast(*operand, ty);
        }
    }
    let (narrow, result) = (exprs.rebuild(id, &operands), exprs.ty(id));
    Some(exprs.cast(narrow, result))
}

pub(crate) fn range(exprs: &Exprs, ranges: &Ranges, id: ExprId) -> Interval {
    let ty = exprs.ty(id);
    if ty.is_float() {
        return Interval::ANY;
    }
    let of = |operand| range(exprs, ranges, operand);
    let found = match exprs[id] {
        Expr::Const(value) => value.as_int().map_or(Interval::ANY, Interval::exactly),
        Expr::Local(local) => ranges.get(&local).copied().unwrap_or(Interval::ANY),
        Expr::Cast(value) => of(value).wrapped(ty),
        Expr::Binary(op, a, b) if !op.is_comparison() && op != BinaryOp::Pow => {
            of(a).binary(op, of(b), ty)
        }
        Expr::Select(_, a, b) => of(a).hull(of(b)),
        Expr::Unary(UnaryOp::Neg, value) => of(value).negated().wrapped(ty),
        Expr::Call(builtin, ref arguments) if builtin.row().name == "abs" => {
            of(arguments[0]).absolute().wrapped(ty)
        }
        _ => Interval::ANY,
    };
    found.meet(Interval::new(ty.range().0, ty.range().1))
}
