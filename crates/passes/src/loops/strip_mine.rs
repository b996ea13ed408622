//! Strip-mining: cuts a loop's range into chunks.
//!
//! ```text
//!                              for first in range(a, b, most):
//! for k in range(a, b):  =>        count = min(b - first, most)
//!     ...                          ...
//! ```

use granum_ir::{BinaryOp, Block, Exit, ExprId, Exprs, Kernel, Scalar, Span, Stmt, StmtKind};

use crate::edit;

/// Adds to `out` the loop over the chunks. `most` is given a chunk's first trip, and gives a positive
/// limit on its length. `fill` is given that trip and the length, and adds the chunk's statements.
pub(super) fn in_chunks<T>(
    kernel: &mut Kernel,
    ([start, stop], span): ([ExprId; 2], Span),
    most: impl FnOnce(&mut Exprs, ExprId) -> ExprId,
    out: &mut Block,
    fill: impl FnOnce(&mut Kernel, [ExprId; 2], &mut Block) -> T,
) -> T {
    let (exit, counter) = (kernel.exits.push(Exit), kernel.add_local("next", Scalar::I64));
    out.push(Stmt::assign(counter, start, span));
    let end = edit::name(kernel, "end", stop, span, out);
    let (next, exprs) = (kernel.read(counter), &mut kernel.exprs);
    let (left, mut body) =
        (exprs.sub(end, next), vec![StmtKind::Exit(exit).at(span).only_if(exprs.le(end, next))]);
    let most = most(exprs, next);
    let count = exprs.binary(BinaryOp::Min, left, most);
    let [first, count] = [("first", next), ("count", count)]
        .map(|it| edit::name(kernel, it.0, it.1, span, &mut body));
    body.push(Stmt::assign(counter, kernel.exprs.add(first, count), span));
    let result = fill(kernel, [first, count], &mut body);
    out.push(StmtKind::Loop { exit, body }.at(span));
    result
}
