//! Store-to-load forwarding: a value that the next trip loads again stays in a local.
//!
//! A recurrence then waits for its arithmetic alone, and not for a store and a load as well.
//!
//! ```text
//!                                      last = y[0] if n > 1 else 0
//! for i in range(1, n):                for i in range(1, n):
//!     y[i] = x[i] + a * y[i - 1]  =>       y[i] = last = x[i] + a * last
//! ```

use granum_ir::{BinaryOp, Block, Element, Expr, Kernel, LocalId, Stmt, StmtKind, statements};

use crate::analysis::{Affine, Definitions};
use crate::edit;

/// For loops that step by one. Returns whether anything changed.
pub fn forward_stores(kernel: &mut Kernel, block: &mut Block) -> bool {
    let mut has_changed = false;
    for mut stmt in std::mem::take(block) {
        for inner in stmt.blocks_mut() {
            has_changed |= forward_stores(kernel, inner);
        }
        while kernel.layout.is_disjoint && forward_one(kernel, &mut stmt, block).is_some() {
            has_changed = true;
        }
        block.push(stmt);
    }
    has_changed
}

fn forward_one(kernel: &mut Kernel, stmt: &mut Stmt, before: &mut Block) -> Option<()> {
    let (span, inside) = (stmt.span, Definitions::of(&kernel.exprs, stmt.alone(), &[]));
    let StmtKind::For { counter, start, stop, ref mut body, .. } = stmt.kind else { return None };
    // The first trip must be sure to make the load, and a trip that goes on must have made the store.
    let may_stop = |it: &Stmt| it.can_fail() || it.is_exit() || it.is_loop();
    let certain = body.iter().position(|it| it.contains(may_stop)).unwrap_or(body.len());
    let pairs = (0..certain).flat_map(|load| (load..body.len()).map(move |store| (load, store)));
    let (load, store, element) = pairs.into_iter().find_map(|(load, store)| {
        let (read, written) =
            (body[load].element().filter(|_| body[load].is_load())?, body[store].written()?);
        let writers =
            statements(body).filter(|it| it.written().is_some_and(|it| it.array == read.array));
        let is_only_store =
            written.array == read.array && !body[store].is_atomic() && writers.count() == 1;
        let read = (is_only_store && !kernel.is_private(read.array))
            .then(|| trails(kernel, &inside, counter, read, written))??;
        Some((load, store, read))
    })?;
    let StmtKind::Store { value, .. } = body[store].kind else { return None };
    let loaded = body[load].assigned()[0];
    let last = kernel.copy_local(loaded);
    let mut first = vec![StmtKind::Load { local: last, element }.at(span)];
    edit::substitute(kernel, &mut first, &[(counter, start)]);
    before.extend([
        kernel.clear(last, span),
        StmtKind::when(kernel.exprs.lt(start, stop), first).at(span),
    ]);
    body[load].kind = StmtKind::Assign { local: loaded, value: kernel.read(last) };
    body.insert(store + 1, Stmt::assign(last, value, span));
    if kernel.options.contract {
        compare_last(kernel, body, loaded);
    }
    kernel.applied(span, "forwarded", "each trip takes a value from the one before, with no load");
    Some(())
}

/// Makes `min(min(a, late), b)` into `min(min(a, b), late)`, so that the next trip waits for one
/// comparison. NaNs have the same effect in both, and only the sign of a zero can differ.
fn compare_last(kernel: &mut Kernel, body: &mut Block, loaded: LocalId) {
    let inside = Definitions::of(&kernel.exprs, body, &[loaded]);
    let mut late = vec![loaded];
    for (local, value) in body.iter().filter_map(Stmt::as_assignment) {
        if inside.is_stable(local) && kernel.exprs.reads_any(value, |it| late.contains(&it)) {
            late.push(local);
        }
    }
    edit::rewrite(kernel, body, &mut |exprs, id| {
        let is_late = |id| exprs.reads_any(id, |it| late.contains(&it));
        let Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), inner, last) = exprs[id] else {
            return id;
        };
        let (early, late) = match exprs[inner] {
            Expr::Binary(own, a, b) if own == op && is_late(b) => (a, b),
            Expr::Binary(own, a, b) if own == op && is_late(a) && exprs.ty(id).is_integer() => {
                (b, a)
            }
            _ => return id,
        };
        if is_late(last) {
            return id;
        }
        let early = exprs.binary(op, early, last);
        exprs.binary(op, early, late)
    });
}

/// If each trip reads what the one before wrote: that element, in terms of the counter alone.
fn trails(
    kernel: &mut Kernel,
    inside: &Definitions,
    counter: LocalId,
    read: &Element,
    written: &Element,
) -> Option<Element> {
    let (exprs, mut element, mut moves) = (&mut kernel.exprs, read.clone(), false);
    for (index, &other) in element.indices.iter_mut().zip(&written.indices) {
        *index = inside.expand_exactly(exprs, *index);
        let other = inside.expand_exactly(exprs, other);
        let (own, other) = (Affine::of(exprs, *index), Affine::of(exprs, other));
        let slope = own.slope(exprs, counter)?;
        let is_known = !exprs.reads_any(*index, |it| it != counter && inside.is_assigned(it));
        (is_known
            && own.terms == other.terms
            && own.constant.checked_add(slope) == Some(other.constant))
        .then_some(())?;
        moves |= slope != 0;
    }
    moves.then_some(element)
}
