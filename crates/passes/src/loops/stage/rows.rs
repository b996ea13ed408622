//! Holds each iteration's rows in windows from its start to its end.
//!
//! ```text
//!                                     copy counts[i, :] to row
//! for k in range(n):                  for k in range(n):
//!     counts[i, x[k]] += 1     =>         row[x[k]] += 1
//!                                     copy row to counts[i, :]
//! ```

use granum_ir::{ArrayId, Block, Element, Kernel};

use super::{StagedCode, Window, has_own_rows, in_range};
use crate::analysis::{Definitions, written_arrays};

/// Stages those of `arrays` in which each iteration has its own row. A row is all the axes after
/// those of the range, and a launch must see to it that it is row-major with no gaps. The body may
/// have no atomics, and the arrays must not overlap.
pub fn stage_rows(kernel: &mut Kernel, body: &mut Block, arrays: &[ArrayId]) -> Option<StagedCode> {
    let (definitions, written) =
        (Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals()), written_arrays(body));
    let mut windows = Vec::new();
    for &array in arrays {
        if has_own_rows(kernel, &definitions, body, array) {
            windows.push(hold(kernel, body, array, written.contains(&array)));
        }
    }
    (!windows.is_empty()).then_some(())?;
    let (stage, stmt) = StagedCode::around(kernel, windows, std::mem::take(body), kernel.span);
    body.push(stmt);
    Some(stage)
}

fn hold(kernel: &mut Kernel, body: &mut Block, array: ArrayId, is_written: bool) -> Window {
    let (outer, rank) = (kernel.indices.len(), kernel.arrays[array].rank);
    let (copy, exprs) = (kernel.temporary_for(array, 0), &mut kernel.exprs);
    let (zero, extents) =
        (exprs.int(0), Vec::from_iter((outer..rank).map(|it| exprs.extent(array, it))));
    granum_ir::walk_mut(body, &mut |stmt| {
        if let Some(element) = stmt.element_mut().filter(|it| it.array == array) {
            let places = element.indices[outer..].iter().zip(&extents);
            let slot = places.fold(zero, |rows, (&index, &extent)| {
                let before = exprs.mul(rows, extent);
                exprs.add(before, index)
            });
            *element = Element::at(copy, slot);
        }
    });
    let length = extents.iter().fold(exprs.int(1), |product, &extent| exprs.mul(product, extent));
    let own = kernel.indices.clone().into_iter().map(|index| kernel.read(index));
    let first = Element { array, indices: own.chain(extents.iter().map(|_| zero)).collect() };
    let exists = in_range(kernel, &first, 0..outer);
    let slots = [zero, kernel.exprs.select(exists, length, zero)];
    Window { copy, first, length, fetched: Some(slots), flushed: is_written.then_some(slots) }
}
