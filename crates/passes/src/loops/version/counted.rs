//! Takes the test of a count out of a loop that may also end early.
//!
//! While the count is far from its limit, every comparison of the two has one outcome, however it
//! is spelled. So several trips can run with none. The original loop runs the last few.
//!
//! ```text
//! while n <= limit and z < 4:          while limit - n >= 2:
//!     z = f(z)                             if not z < 4: goto done
//!     n += 1                     =>        z = f(z); n += 1
//!                                          if not z < 4: goto done
//!                                          z = f(z); n += 1
//!                                      (the original loop)
//!                                    done:
//! ```

use granum_ir::{
    BinaryOp, Block, Const, Exit, ExitId, Expr, ExprId, Kernel, Scalar, Span, Stmt, StmtKind,
};

use crate::analysis::{Definitions, outer_exits};
use crate::edit;
use crate::loops::normalise::{Induction, inductions};

/// Versions each loop whose body `pays`, with `trips` trips between two tests.
pub fn version_counted(
    kernel: &mut Kernel,
    block: &mut Block,
    trips: usize,
    pays: &impl Fn(&Kernel, &[Stmt]) -> bool,
) {
    for stmt in block {
        stmt.blocks_mut().into_iter().for_each(|inner| version_counted(kernel, inner, trips, pays));
        let (Some(exit), true) = (stmt.exit(), stmt.is_loop()) else { continue };
        if outer_exits(stmt.blocks()[0]).is_empty() || !pays(kernel, stmt.blocks()[0]) {
            continue;
        }
        let (mut versions, body) = as_while(kernel, stmt, exit);
        let Some(rounds) = rounds(kernel, &body, trips, stmt.span) else { continue };
        let original = StmtKind::Loop { exit, body }.at(stmt.span);
        versions.push(rounds);
        versions.extend(edit::with_fresh_exits(kernel, &[original]));
        stmt.kind = StmtKind::Scope { exit, body: versions };
        kernel.applied(stmt.span, "versioned", format!("tests its count once in {trips} trips"));
    }
}

/// What comes before a loop that is written as a `Loop`, and that one's body.
fn as_while(kernel: &mut Kernel, stmt: &Stmt, exit: ExitId) -> (Block, Block) {
    let StmtKind::For { counter, start, stop, ref body, .. } = stmt.kind else {
        return (Block::new(), stmt.blocks()[0].clone());
    };
    let end = kernel.add_local("stop", Scalar::I64);
    let assign = |local, value| Stmt::assign(local, value, stmt.span);
    let (count, limit) = (kernel.read(counter), kernel.read(end));
    let is_over = kernel.exprs.le(limit, count);
    let test = StmtKind::Exit(exit).at(stmt.span).only_if(is_over);
    let step = assign(counter, kernel.exprs.plus(count, 1));
    (vec![assign(end, stop), assign(counter, start)], [&[test], &body[..], &[step]].concat())
}

/// The loop whose every round is `trips` trips, if the body tests a count.
fn rounds(kernel: &mut Kernel, body: &[Stmt], trips: usize, span: Span) -> Option<Stmt> {
    let (induction, limit) = find_limit(kernel, body)?;
    let count = kernel.read(induction.local);
    let (low, high) = if induction.step > 0 { (count, limit) } else { (limit, count) };
    let mut trip = body.to_vec();
    edit::rewrite(kernel, &mut trip, &mut |exprs, id| match exprs[id] {
        Expr::Binary(op, a, b)
            if op.is_comparison() && [(low, high), (high, low)].contains(&(a, b)) =>
        {
            let [a, b] = [a, b].map(|side| Const::int(Scalar::I64, (side == high).into()));
            exprs.constant(a.binary(op, b))
        }
        _ => id,
    });
    // A comparison after the step sees the count one step further on.
    let after = induction.position + 1;
    let operands = |block| granum_ir::statements(block).flat_map(Stmt::operands);
    let compares_after = operands(&trip[after..]).ne(operands(&body[after..]));
    let reach = (trips - usize::from(!compares_after)) as i128 * i128::from(induction.step).abs();
    trip.retain(|stmt| {
        !matches!(&stmt.kind, StmtKind::If { condition, otherwise, .. }
            if kernel.exprs.as_int(*condition) == Some(0) && otherwise.is_empty())
    });

    let exprs = &mut kernel.exprs;
    let distance = exprs.sub(high, low);
    let (distance, reach) = (exprs.cast(distance, Scalar::U64), exprs.int_of(Scalar::U64, reach));
    let tests = [exprs.le(high, low), exprs.le(distance, reach)];
    let (is_near, exit) = (exprs.binary(BinaryOp::Or, tests[0], tests[1]), kernel.exits.push(Exit));
    let mut round = vec![StmtKind::Exit(exit).at(span).only_if(is_near)];
    (0..trips).for_each(|_| round.extend(edit::with_fresh_exits(kernel, &trip)));
    Some(StmtKind::Loop { exit, body: round }.at(span))
}

/// A count, and a value that stays the same, which a test that can end the loop compares.
fn find_limit(kernel: &Kernel, body: &[Stmt]) -> Option<(Induction, ExprId)> {
    let (exprs, definitions) = (&kernel.exprs, Definitions::of(&kernel.exprs, body, &[]));
    let (counts, mut found) = (inductions(exprs, body), None);
    for stmt in body.iter().filter(|stmt| !outer_exits(stmt.alone()).is_empty()) {
        let StmtKind::If { condition, .. } = stmt.kind else { continue };
        exprs.walk(condition, &mut |test| {
            let Expr::Binary(op, a, b) = exprs[test] else { return };
            for (count, limit) in [(a, b), (b, a)] {
                let count = counts.iter().find(|it| exprs.as_local(count) == Some(it.local));
                let is_limit = op.is_comparison() && definitions.is_outer(exprs, limit);
                found = found.or(count.filter(|_| is_limit).map(|&count| (count, limit)));
            }
        });
    }
    found
}
