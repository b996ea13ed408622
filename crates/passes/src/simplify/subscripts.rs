//! Spells each subscript that is a local plus a constant as that sum.
//!
//! Neighbours in a row then share one address, and differ by a constant that a load takes for free.
//!
//! ```text
//! k = j + 1            k = j + 1
//! v = a[i, k]    =>    v = a[i, j + 1]
//! ```

use granum_ir::{Block, Kernel, StmtKind};

use crate::analysis::{Affine, Definitions};

pub fn expose_constants(kernel: &mut Kernel, body: &mut Block) {
    let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    let exprs = &mut kernel.exprs;
    granum_ir::walk_mut(body, &mut |stmt| {
        let (StmtKind::Load { element, .. } | StmtKind::Store { element, .. }) = &mut stmt.kind
        else {
            return;
        };
        for index in &mut element.indices {
            let value = exprs.as_local(*index).and_then(|local| definitions.value(exprs, local));
            if let Some(Affine { terms, constant }) = value.map(|value| Affine::of(exprs, value))
                && let [(term, 1)] = terms[..]
                && exprs.as_local(term).is_some()
            {
                *index = exprs.plus(term, constant);
            }
        }
    });
}
