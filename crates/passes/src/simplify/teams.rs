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
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().into_iter().for_each(|inner| serialise_teams(kernel, inner));
        match stmt.kind {
            StmtKind::Barrier => {}
            StmtKind::Single { body, .. } => block.extend(body),
            StmtKind::Nested(nested) => block.extend(as_loops(kernel, nested, stmt.span)),
            _ => block.push(stmt),
        }
    }
}

/// A nested pattern as one thread would run it alone. A scan needs only its final pass.
fn as_loops(kernel: &mut Kernel, nested: Nested, span: Span) -> Block {
    let mut block = Block::new();
    let mut assign =
        |local, value| block.push(Stmt { kind: StmtKind::Assign { local, value }, span });
    // The bounds are evaluated once, before anything that the pattern assigns.
    let mut bounds = Vec::new();
    for axis in &nested.axes {
        bounds.push([axis.begin, axis.end].map(|value| {
            let local = kernel.add_local("bound", kernel.exprs.ty(value));
            assign(local, value);
            kernel.read(local)
        }));
    }
    for accumulator in &nested.accumulators {
        let identity = accumulator.reducer.identity(kernel.locals[accumulator.value].ty);
        for (local, part) in accumulator.locals().into_iter().zip(identity) {
            assign(local, kernel.exprs.constant(part));
        }
    }
    if let Some(flag) = nested.final_pass {
        assign(flag, kernel.exprs.bool(true));
    }
    let mut body = nested.body;
    for (axis, [start, stop]) in nested.axes.iter().zip(bounds).rev() {
        let (exit, step) = (kernel.exits.push(Exit), kernel.exprs.int(1));
        let kind = StmtKind::For { exit, counter: axis.index, start, stop, step, body };
        body = vec![Stmt { kind, span }];
    }
    block.extend(body);
    block
}
