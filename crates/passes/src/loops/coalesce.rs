//! Load and store vectorisation, for iterations that run side by side along a row.
//!
//! The pass finds the unit-stride accesses, and makes each use a small array instead. The schedule
//! fills or empties that array with whole words.
//!
//! ```text
//! v = image[i, j + 1]            v = loaded[column]
//! out[i, j] = v // 2       =>    stored[column] = v // 2
//! ```

use granum_ir::{ArrayId, Block, Element, ExprId, Kernel, LocalId, Stmt, StmtKind};

use crate::analysis::{Affine, Definitions, input_accesses, written_arrays};
use crate::edit;

/// An access that every iteration makes, each next to that of the one before.
pub struct Stream {
    /// In terms of the kernel's indices.
    pub element: Element,
    pub is_store: bool,
    /// What the body now uses in its place.
    pub buffer: ArrayId,
}

/// For iterations that differ in `column`. Each uses element `position` of buffers of this length.
pub fn coalesce(
    kernel: &mut Kernel,
    body: &mut Block,
    column: LocalId,
    (position, length): (ExprId, usize),
) -> Result<Vec<Stream>, String> {
    // All loads will come before the body and all stores after it.
    let (definitions, written) = (Definitions::of(&kernel.exprs, body, &[]), written_arrays(body));
    let uses: Vec<_> =
        input_accesses(kernel, body).iter().map(|(it, at)| (at.array, it.is_load())).collect();
    if !kernel.layout.is_disjoint
        || uses.iter().any(|(array, is_load)| *is_load && written.contains(array))
    {
        return Err("it may read what it writes".to_owned());
    }
    if granum_ir::contains(body, &Stmt::can_fail) {
        return Err("it has checks".to_owned());
    }
    let mut streams = Vec::new();
    for stmt in body.iter_mut() {
        let is_store = !stmt.is_load();
        let (StmtKind::Load { element, .. } | StmtKind::Store { element, .. }) = &mut stmt.kind
        else {
            continue;
        };
        let (array, unit_axis) = (element.array, kernel.unit_axis(element.array));
        let is_only_use = uses.iter().filter(|it| it.0 == array).count() == 1;
        let expanded = definitions.expand_element(&mut kernel.exprs, element);
        let is_straight = |(axis, &index): (usize, &ExprId)| {
            let slope = Affine::of(&kernel.exprs, index).slope(&kernel.exprs, column);
            definitions.is_outer(&kernel.exprs, index)
                && slope == Some((Some(axis) == unit_axis).into())
        };
        let is_stream = unit_axis.is_some() && expanded.indices.iter().enumerate().all(is_straight);
        if is_stream && kernel.is_input(array) && (!is_store || is_only_use) {
            let buffer = kernel.temporary_for(array, length);
            *element = Element::at(buffer, position);
            streams.push(Stream { element: expanded, is_store, buffer });
        }
    }
    edit::validate_after("coalesce", kernel, body, &[]);
    Ok(streams)
}
