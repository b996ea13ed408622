//! Lowers teams of one thread with one lane: nested patterns become plain loops.
//!
//! ```text
//! s = parallel_reduce(TeamThreadRange(team, n), f)    =>    s = 0; for k in range(n): f(k, s)
//! ```

use granum_ir::{Block, Exit, Expr, Kernel, Nested, Span, Stmt, StmtKind, TeamQuery};

use crate::edit;

/// Replaces the rank of each thread by 0, and the size of its team by 1.
pub fn assume_one_thread(kernel: &mut Kernel, body: &mut Block) {
    edit::rewrite(kernel, body, &mut |exprs, id| match exprs[id] {
        Expr::Team(TeamQuery::TeamRank) => exprs.int(0),
        Expr::Team(TeamQuery::TeamSize) => exprs.int(1),
        _ => id,
    });
}

/// Makes each pattern in a block run on one thread. `Scratch` is then the only statement of
/// teams that is left.
pub fn serialise_teams(kernel: &mut Kernel, block: &mut Block) {
    edit::replace_each(block, &mut |stmt, out| match stmt.kind {
        StmtKind::Barrier => {}
        StmtKind::Single { body, .. } => out.extend(body),
        StmtKind::Nested(nested) => out.extend(as_loops(kernel, nested, stmt.span)),
        _ => out.push(stmt),
    });
}

/// A nested pattern as one thread would run it alone. A scan needs only its final pass.
fn as_loops(kernel: &mut Kernel, nested: Nested, span: Span) -> Block {
    let mut block = Block::new();
    // The bounds are evaluated once, before anything that the pattern assigns.
    let mut bound = |value| edit::name(kernel, "bound", value, span, &mut block);
    let bounds: Vec<_> =
        nested.axes.iter().map(|axis| [axis.begin, axis.end].map(&mut bound)).collect();
    for accumulator in &nested.accumulators {
        let identity = accumulator.reducer.identity(kernel.locals[accumulator.value].ty);
        for (local, part) in accumulator.locals().into_iter().zip(identity) {
            block.push(Stmt::assign(local, kernel.exprs.constant(part), span));
        }
    }
    block.extend(nested.final_pass.map(|flag| Stmt::assign(flag, kernel.exprs.bool(true), span)));
    let mut body = nested.body;
    for (axis, [start, stop]) in nested.axes.iter().zip(bounds).rev() {
        let (exit, step) = (kernel.exits.push(Exit), kernel.exprs.int(1));
        body = vec![StmtKind::For { exit, counter: axis.index, start, stop, step, body }.at(span)];
    }
    block.extend(body);
    block
}
