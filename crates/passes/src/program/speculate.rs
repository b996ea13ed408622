//! Finds the plain `range` loops whose trips may turn out to be independent.
//!
//! That often depends on which arrays are passed. So such a loop is outlined as a parallel one is,
//! and each launch first asks the dependence test. If the launch is declined, the loop runs in place.
//!
//! ```text
//!                              if n * weight < LEAST_WORK or not launch(0, n, ...):
//! for i in range(n):               for i in range(n):
//!     y@[i] = f(x@[i])   =>            y@[i] = f(x@[i])
//! ```

use granum_ir::{
    Block, Descriptor, Kernel, Launching, Level, NestedAxis, Stmt, StmtKind, statements,
};

use crate::analysis::{Definitions, InnerLoop, Mentions, scalar_reductions};
use crate::{loops, simplify};

/// The loop as a pattern, and after it the statements that add on its totals. `None` if its locals
/// or a glance at its stores rule that out.
pub(super) fn as_parallel(main: &mut Kernel, stmt: &Stmt, mentions: &Mentions) -> Option<Block> {
    let StmtKind::For { counter, start, stop, ref body, .. } = stmt.kind else { return None };
    let (axis, inside) = (
        NestedAxis { index: counter, begin: start, end: stop },
        Definitions::of(&main.exprs, body, &[]),
    );
    let is_users_launch = |it: &Stmt| {
        it.as_nested().is_some_and(|nested| nested.level == Level::Launch(Launching::Loop))
    };
    // A copy, as of a list that has grown, gains too little to repay a build.
    let is_copy = matches!(&body[..], [load, store] if load.is_load() && store.written().is_some());
    if is_copy || granum_ir::contains(body, &|it| it.is_atomic() || is_users_launch(it)) {
        return None;
    }
    for element in statements(body).filter_map(Stmt::written) {
        let is_shared = main.is_heap(element.array)
            && inside.is_outer(&main.exprs, Descriptor::of(element).0.memory);
        let mut moves = |&index| {
            let index = inside.expand(&mut main.exprs, index);
            main.exprs.reads(index, counter)
        };
        (!is_shared || element.indices.iter().any(&mut moves)).then_some(())?;
    }
    let reductions =
        scalar_reductions(main, InnerLoop { axis, body, keeps_signs: false }, mentions).ok()?;
    let mut body = body.clone();
    simplify::serialise_teams(main, &mut body);
    let inner = InnerLoop { axis, body: &body, keeps_signs: false };
    Some(loops::as_pattern(main, inner, &reductions, stmt.span))
}
