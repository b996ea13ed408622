//! Skips the join of a minimum or maximum with location when the new value loses outright.
//!
//! The full join also settles ties and NaN. Nearly every value loses, which one comparison shows.

use granum_ir::{Accumulator, Block, Expr, ExprId, Kernel, Reducer, Stmt, StmtKind};

pub fn guard_joins(kernel: &mut Kernel, block: &mut Block) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| guard_joins(kernel, inner));
    for accumulator in kernel.accumulators.clone() {
        let mut at = 0;
        while let Some(join) = block.get(at..at + 3) {
            if let Some(condition) = may_win(kernel, accumulator, join) {
                let (span, then) = (join[0].span, block.drain(at..at + 3).collect());
                block.insert(at, StmtKind::when(condition, then).at(span));
            }
            at += 1;
        }
    }
}

/// If `stmts` are one join into `accumulator`: a condition without which they change nothing.
fn may_win(kernel: &mut Kernel, accumulator: Accumulator, stmts: &[Stmt]) -> Option<ExprId> {
    let [(temporary, place), (value_local, value), (place_local, copy)] =
        [stmts[0].as_assignment()?, stmts[1].as_assignment()?, stmts[2].as_assignment()?];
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
    let loses = exprs.lt(low, high);
    (accumulator.reducer.join(exprs, &held, &[new, new_place])[..] == [value, place])
        .then(|| exprs.not(loses))
}
