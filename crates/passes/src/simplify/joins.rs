//! Skips the join of a minimum or maximum with location when the new value loses outright.
//!
//! The full join also settles ties and NaN. Nearly every value loses, which one comparison shows.

use granum_ir::{Accumulator, BinaryOp, Block, Expr, ExprId, Kernel, Reducer, Stmt, StmtKind};

pub fn guard_joins(kernel: &mut Kernel, block: &mut Block) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| guard_joins(kernel, inner));
    for accumulator in kernel.accumulators.clone() {
        let mut at = 0;
        while let Some(join) = block.get(at..at + 3) {
            if let Some(condition) = may_win(kernel, accumulator, join) {
                let (span, then) = (join[0].span, block.drain(at..at + 3).collect());
                let kind = StmtKind::If { condition, then, otherwise: Block::new() };
                block.insert(at, Stmt { kind, span });
            }
            at += 1;
        }
    }
}

/// If `stmts` are one join into `accumulator`: a condition without which they change nothing.
fn may_win(kernel: &mut Kernel, accumulator: Accumulator, stmts: &[Stmt]) -> Option<ExprId> {
    let assignment = |stmt: &Stmt| match stmt.kind {
        StmtKind::Assign { local, value } => Some((local, value)),
        _ => None,
    };
    let [(temporary, place), (value_local, value), (place_local, copy)] =
        [assignment(&stmts[0])?, assignment(&stmts[1])?, assignment(&stmts[2])?];
    let (&Expr::Select(_, new, _), &Expr::Select(_, new_place, _)) =
        (&kernel.exprs[value], &kernel.exprs[place])
    else {
        return None;
    };
    if accumulator.locals()[..] != [value_local, place_local]
        || kernel.exprs.as_local(copy) != Some(temporary)
    {
        return None;
    }
    let held = [value_local, place_local].map(|local| kernel.read(local));
    let exprs = &mut kernel.exprs;
    let (low, high) =
        if accumulator.reducer == Reducer::MinLoc { (held[0], new) } else { (new, held[0]) };
    let loses = exprs.binary(BinaryOp::Lt, low, high);
    (accumulator.reducer.join(exprs, &held, &[new, new_place])[..] == [value, place])
        .then(|| exprs.not(loses))
}
