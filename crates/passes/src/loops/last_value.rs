//! A local that some trips overwrite, and none reads, becomes a maximum: that of those trips'
//! numbers. Trips can then run in any order. Flags and "the last index at which" are such locals.
//!
//! ```text
//!                             last = -1
//! for k in range(n):          for k in range(n):
//!     if x[k] > 0:      =>        if x[k] > 0: last = max(last, k)
//!         at = k              if last >= 0: at = last
//! ```

use granum_ir::{BinaryOp, Block, Kernel, NestedAxis, Scalar, Stmt, StmtKind};

use crate::analysis::{Definitions, InnerLoop, Mentions, scalar_reductions};
use crate::edit;

/// For loops that step by one.
pub fn reduce_last_values(kernel: &mut Kernel, body: &mut Block) {
    let everywhere = Mentions::of(kernel, body);
    edit::replace_each(body, &mut |stmt, out| {
        out.extend(reduced(kernel, &stmt, &everywhere).unwrap_or_else(|| vec![stmt]));
    });
}

/// `None` unless that leaves no local that keeps the trips in order.
fn reduced(kernel: &mut Kernel, stmt: &Stmt, everywhere: &Mentions) -> Option<Block> {
    let StmtKind::For { exit, counter, start, stop, step, ref body } = stmt.kind else {
        return None;
    };
    (!granum_ir::contains(body, &|it| it.is_loop() || it.is_collective())).then_some(())?;
    let inside = Definitions::of(&kernel.exprs, stmt.alone(), &[]);
    inside.is_outer(&kernel.exprs, start).then_some(())?;
    let (mentions, totals) = (Mentions::of(kernel, body), kernel.accumulator_locals());
    let mut outliving = everywhere.escaping(kernel, body, &[]);
    let (mut trip, mut before, mut after) = (body.clone(), Block::new(), Block::new());
    let (zero, none, current) = (kernel.exprs.int(0), kernel.exprs.int(-1), kernel.read(counter));
    for branch in trip.iter_mut().flat_map(Stmt::blocks_mut) {
        granum_ir::walk_mut(branch, &mut |it| {
            let Some((local, value)) = it.as_assignment() else { return };
            let value = inside.expand_exactly(&mut kernel.exprs, value);
            if mentions.count(local) != 1
                || !outliving.contains(&local)
                || totals.contains(&local)
                || kernel.exprs.reads_any(value, |it| it != counter && inside.is_assigned(it))
            {
                return;
            }
            let last = kernel.add_local("last", Scalar::I64);
            let (held, exprs) = (kernel.read(last), &mut kernel.exprs);
            let (number, then) = (exprs.sub(current, start), exprs.add(start, held));
            let value = exprs.substitute(value, &|it| (it == counter).then_some(then));
            before.push(Stmt::assign(last, none, it.span));
            after.push(Stmt::assign(local, value, it.span).only_if(exprs.le(zero, held)));
            it.kind =
                StmtKind::Assign { local: last, value: exprs.binary(BinaryOp::Max, held, number) };
            outliving.push(last);
        });
    }
    (!before.is_empty()).then_some(())?;
    let axis = NestedAxis { index: counter, begin: start, end: stop };
    let later = Mentions::of(kernel, &trip).and_later(&outliving);
    scalar_reductions(kernel, InnerLoop { axis, body: &trip, keeps_signs: false }, &later).ok()?;
    kernel.applied(stmt.span, "reduced", "only the last trip to set a variable matters");
    let changed = StmtKind::For { exit, counter, start, stop, step, body: trip }.at(stmt.span);
    Some([before, vec![changed], after].concat())
}
