//! Staging through local memory, for iterations that each work on a row of their own.
//!
//! Neighbouring work-items then use memory far apart, which a GPU does slowly. So the code uses a
//! *window* instead: a private copy of a stretch of the row. The schedule has the whole work-group
//! copy each window in and out, so that neighbours touch neighbouring elements.
//!
//! [`stage_rows`] holds short rows whole, and allows any subscripts. [`stage_loops`] slides windows
//! along long rows.

mod loops;
mod rows;

use granum_ir::{ArrayId, Block, Element, Exit, ExitId, ExprId, Kernel, Span, Stmt, StmtKind};

pub use self::loops::stage_loops;
pub use self::rows::stage_rows;
use crate::analysis::{Definitions, input_accesses};

/// Code that runs between the copying in and the copying out of some windows.
pub struct StagedCode {
    /// Names a `Scope` that starts with a `Barrier`, and that nothing leaves.
    pub exit: ExitId,
    pub windows: Vec<Window>,
}

/// Its expressions can be evaluated where its stage starts.
pub struct Window {
    /// What the code uses instead of the launch's array.
    pub copy: ArrayId,
    /// The element that its first slot stands for. The next slots follow that in memory.
    pub first: Element,
    /// The number of slots, which is the same in all iterations.
    pub length: ExprId,
    /// The begin and end of the slots to copy in, and of those to copy out. All have an element.
    pub fetched: Option<[ExprId; 2]>,
    pub flushed: Option<[ExprId; 2]>,
}

impl StagedCode {
    /// Also gives the statement that runs `body` as this stage.
    fn around(kernel: &mut Kernel, windows: Vec<Window>, body: Block, span: Span) -> (Self, Stmt) {
        let (exit, body) = (kernel.exits.push(Exit), [vec![StmtKind::Barrier.at(span)], body]);
        (Self { exit, windows }, StmtKind::Scope { exit, body: body.concat() }.at(span))
    }
}

/// Whether the first subscripts of every access to an array are the kernel's indices. Then no
/// iteration can tell if another stores elements of its own row that it has not changed.
fn has_own_rows(
    kernel: &mut Kernel,
    definitions: &Definitions,
    body: &[Stmt],
    array: ArrayId,
) -> bool {
    let accesses = input_accesses(kernel, body).into_iter().filter(|it| it.1.array == array);
    kernel.unit_axis(array) >= Some(kernel.indices.len())
        && accesses.into_iter().all(|(_, element)| {
            let element = definitions.expand_element(&mut kernel.exprs, element);
            let mut pairs = kernel.indices.iter().zip(element.indices);
            pairs.all(|(&index, subscript)| kernel.exprs.as_local(subscript) == Some(index))
        })
}

/// The condition that an element's subscripts on some axes are in range.
fn in_range(kernel: &mut Kernel, element: &Element, axes: impl Iterator<Item = usize>) -> ExprId {
    let tests = axes.map(|axis| {
        let extent = kernel.exprs.extent(element.array, axis);
        super::in_bounds(kernel, element.indices[axis], extent)
    });
    let tests = Vec::from_iter(tests);
    kernel.exprs.all(tests)
}
