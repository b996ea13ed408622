//! If-conversion of stores: a branch that may replace an element stores it back in any case.
//!
//! Lanes can then store a whole vector, and scalar code has no branch to mispredict. That is legal
//! if no other iteration writes the element, since a stale value could undo its store.
//!
//! ```text
//! old = a[i, k]                    old = new = a[i, k]
//! if x > old:              =>      if x > old: new = x
//!     a[i, k] = x                  a[i, k] = new
//! ```

use granum_ir::{ArrayId, Block, Element, Kernel, Stmt, StmtKind, Storage, statements};

use crate::analysis::{Definitions, outer_exits};

/// Returns whether anything changed.
pub fn convert_stores(kernel: &mut Kernel, body: &mut Block) -> bool {
    if !kernel.layout.is_disjoint {
        return false;
    }
    let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    let owned = owned_arrays(kernel, body, &definitions);
    convert_in(kernel, body, &definitions, &owned)
}

/// The arrays in which each iteration writes only its own element or row, and with no atomic.
fn owned_arrays(kernel: &mut Kernel, body: &[Stmt], definitions: &Definitions) -> Vec<ArrayId> {
    let mut owners: Vec<(ArrayId, Option<Vec<usize>>)> = Vec::new();
    for stmt in statements(body) {
        let Some(Element { array, indices }) = stmt.written() else { continue };
        let indices = indices.iter().map(|&index| definitions.expand(&mut kernel.exprs, index));
        let indices: Vec<_> = indices.collect();
        let axis_of =
            |&local| indices.iter().position(|&it| kernel.exprs.as_local(it) == Some(local));
        let axes = match kernel.arrays[*array].storage {
            _ if stmt.is_atomic() || kernel.has_teams => None,
            Storage::Work => Some(Vec::new()),
            Storage::Input(_) | Storage::Bound { .. } => {
                kernel.indices.iter().map(axis_of).collect()
            }
            _ => None,
        };
        match owners.iter_mut().find(|it| it.0 == *array) {
            Some((_, known)) => _ = known.take_if(|known| Some(&*known) != axes.as_ref()),
            None => owners.push((*array, axes)),
        }
    }
    owners.into_iter().filter_map(|(array, axes)| axes.map(|_| array)).collect()
}

fn convert_in(
    kernel: &mut Kernel,
    block: &mut Block,
    definitions: &Definitions,
    owned: &[ArrayId],
) -> bool {
    let mut has_changed = false;
    for mut stmt in std::mem::take(block) {
        for inner in stmt.blocks_mut() {
            has_changed |= convert_in(kernel, inner, definitions, owned);
        }
        let store = sink_store(kernel, block, &mut stmt, definitions, owned);
        has_changed |= store.is_some();
        block.push(stmt);
        block.extend(store);
    }
    has_changed
}

/// Takes the store out of a branch that writes only one element, if `before` has loaded the
/// element.
fn sink_store(
    kernel: &mut Kernel,
    before: &mut Block,
    branch: &mut Stmt,
    definitions: &Definitions,
    owned: &[ArrayId],
) -> Option<Stmt> {
    let StmtKind::If { .. } = branch.kind else { return None };
    let written: Vec<_> = statements(branch.alone()).filter_map(Stmt::written).collect();
    let element =
        written.first().filter(|&first| written.iter().all(|it| it == first)).copied()?.clone();
    let uses = |stmt: &Stmt| stmt.array() == Some(element.array);
    let uses_other = |stmt: &Stmt| uses(stmt) && stmt.element() != Some(&element);
    let is_simple = !branch.contains(|it| it.is_loop() || it.can_fail() || uses_other(it))
        && outer_exits(branch.alone()).is_empty()
        && owned.contains(&element.array)
        && element.indices.iter().all(|&it| definitions.is_stable_expr(&kernel.exprs, it));
    let writes = |stmt: &Stmt| stmt.contains(|it| uses(it) && it.written().is_some());
    let mut since_write = before.iter().rev().take_while(|stmt| !writes(stmt));
    let load = since_write.find(|it| it.is_load() && it.element() == Some(&element))?;
    let old = load.assigned()[0];
    (is_simple && definitions.is_stable(old)).then_some(())?;

    let (local, span) = (kernel.copy_local(old), branch.span);
    kernel.applied(span, "if-converted", "the element is stored whether or not it changes");
    before.push(Stmt::assign(local, kernel.read(old), span));
    let held = kernel.read(local);
    granum_ir::walk_mut(std::slice::from_mut(branch), &mut |stmt| match stmt.kind {
        StmtKind::Store { value, .. } => stmt.kind = StmtKind::Assign { local, value },
        StmtKind::Load { local, .. } if uses(stmt) => {
            stmt.kind = StmtKind::Assign { local, value: held }
        }
        _ => {}
    });
    Some(StmtKind::Store { element, value: held }.at(span))
}
