//! What the form of an access says about its purpose, where the dependence test cannot tell a
//! mistake from a deliberate choice.

use granum_ir::{BinaryOp, Expr, ExprId, Scalar, UnaryOp};

use crate::analysis::Affine;
use crate::analysis::dependence::{Access, Accesses, Symbol, Symbols};

/// A store that depends on what its own element held before.
#[derive(Clone, Copy, Debug)]
pub(super) struct Update {
    /// The number of the access that read it.
    pub load: usize,
    /// Whether the new value is computed from the old, which otherwise only guards the store.
    pub uses_value: bool,
    /// Whether it keeps the lesser or the greater of two values.
    pub is_extreme: bool,
}

impl Update {
    pub fn of(accesses: &Accesses, store: &Access, value: ExprId) -> Option<Self> {
        let (symbols, exprs) = (&accesses.symbols, &accesses.symbols.exprs);
        let own_load = |id| {
            let Symbol::Loaded(number) = symbols.symbol(id)? else { return None };
            let load = &accesses.list[number];
            // One subscript can be evaluated twice; both accesses then come from the same text.
            let is_same = load.subscripts == store.subscripts || load.span == store.span;
            (load.array == store.array && is_same).then_some(number)
        };
        let find = |root| exprs.parts(&[root]).find_map(own_load);
        let in_value = find(value);
        let load = in_value.or_else(|| find(store.guard))?;
        let is_old = |id| own_load(id).is_some();
        let is_extreme = match exprs[value] {
            Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b) | Expr::Select(_, a, b)
                if is_old(a) || is_old(b) =>
            {
                true
            }
            Expr::Call(builtin, ref arguments) if in_value.is_some() => {
                matches!(builtin.row().name, "fmin" | "fmax" | "minimum" | "maximum")
                    && arguments.iter().copied().any(is_old)
            }
            _ => exprs.any(store.guard, |part| {
                matches!(exprs[part], Expr::Binary(BinaryOp::Lt | BinaryOp::Le, a, b)
                    if (is_old(a) && b == value) || (is_old(b) && a == value))
            }),
        };
        Some(Self { load, uses_value: in_value.is_some(), is_extreme })
    }
}

/// Whether a guard may choose one iteration, or every other one, as opposed to most.
pub(super) fn singles_out(symbols: &Symbols, guard: ExprId) -> bool {
    let exprs = &symbols.exprs;
    exprs.any(guard, |part| {
        let is_narrow = match exprs[part] {
            Expr::Binary(BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Mod, ..) => true,
            Expr::Binary(BinaryOp::And, ..) => exprs.ty(part).is_integer(),
            Expr::Binary(BinaryOp::Lt, _, limit) => exprs.as_int(limit) == Some(1),
            Expr::Cast(_) | Expr::Local(_) => exprs.ty(part) == Scalar::Bool,
            _ => false,
        };
        is_narrow && symbols.origin(part).distinguishes != 0
    })
}

/// Whether a guard requires something like `colour[i] == c`, for an argument `c`. Such a launch
/// runs one class of iterations, which its author may have chosen so that they never meet.
pub(super) fn selects_class(symbols: &Symbols, guard: ExprId) -> bool {
    let exprs = &symbols.exprs;
    let compares = |a: ExprId, b: ExprId| {
        [(a, b), (b, a)].into_iter().any(|(class, chosen)| {
            !exprs.ty(class).is_float()
                && symbols.origin(class).varies
                && !symbols.origin(chosen).varies
                && exprs.as_const(chosen).is_none()
        })
    };
    match exprs[guard] {
        Expr::Binary(BinaryOp::And, a, b) => selects_class(symbols, a) || selects_class(symbols, b),
        Expr::Binary(BinaryOp::Eq, a, b) => symbols.origin(guard).is_data && compares(a, b),
        Expr::Unary(UnaryOp::Not, test) => matches!(exprs[test], Expr::Binary(BinaryOp::Ne, a, b)
            if symbols.origin(test).is_data && compares(a, b)),
        _ => false,
    }
}

/// Whether two accesses keep the same distance in every iteration, as those of a stencil do.
pub(super) fn move_together(accesses: &Accesses, first: &Access, second: &Access) -> bool {
    let symbols = &accesses.symbols;
    let moving_terms = |&subscript: &ExprId| {
        let mut terms = Affine::of(&symbols.exprs, symbols.index_of(subscript)).terms;
        terms.retain(|term| symbols.origin(term.0).varies);
        terms
    };
    first.subscripts.iter().map(moving_terms).eq(second.subscripts.iter().map(moving_terms))
}
