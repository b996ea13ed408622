//! Moves small private arrays out of memory: into locals, or into constant tables.

use std::cell::LazyCell;

use granum_ir::{
    ArrayId, Block, Const, Element, Exprs, Kernel, Level, Stmt, StmtKind, Storage, contains,
    statements,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Mentions, written_arrays};
use crate::edit;

/// The row-major position of an element whose indices are constants within `shape`.
pub(crate) fn constant_position(
    exprs: &Exprs,
    element: &Element,
    shape: &[usize],
) -> Option<usize> {
    element.indices.iter().zip(shape).try_fold(0, |position, (&index, &extent)| {
        let index = usize::try_from(exprs.as_int(index)?).ok().filter(|&index| index < extent)?;
        Some(position * extent + index)
    })
}

/// Keeps an array whose indices are all constant in locals. Returns whether anything changed.
pub(crate) fn scalarise_arrays(kernel: &mut Kernel, body: &mut Block) -> bool {
    let position = |kernel: &Kernel, element: &Element| match &kernel.arrays[element.array].storage
    {
        Storage::Private { shape } => constant_position(&kernel.exprs, element, shape),
        _ => None,
    };
    let mut in_memory = FxHashSet::default();
    granum_ir::walk(body, &mut |stmt| {
        let is_dynamic = |it: &&Element| stmt.is_atomic() || position(kernel, it).is_none();
        in_memory.extend(stmt.element().filter(is_dynamic).map(|element| element.array));
    });
    in_memory.extend(changed_by_launches(kernel, body));
    let (mut locals, mut initial) = (FxHashMap::default(), Block::new());
    granum_ir::walk_mut(body, &mut |stmt| {
        let Some(element) = stmt.element().filter(|element| !in_memory.contains(&element.array))
        else {
            return;
        };
        let place = position(kernel, element).unwrap_or_default();
        let holder = *locals.entry((element.array, place)).or_insert_with(|| {
            let array = kernel.arrays[element.array].clone();
            let local = kernel.add_local(&format!("{}{place}", array.name), array.element);
            initial.push(kernel.clear(local, stmt.span));
            local
        });
        match stmt.kind {
            StmtKind::Load { local, .. } => {
                stmt.kind = StmtKind::Assign { local, value: kernel.read(holder) }
            }
            StmtKind::Store { value, .. } => stmt.kind = StmtKind::Assign { local: holder, value },
            _ => {}
        }
    });
    body.splice(..0, initial);
    !locals.is_empty()
}

/// The arrays that a parallel loop writes and shares with the code around it, if any code reads them.
/// In locals, each trip would get its own.
fn changed_by_launches(kernel: &Kernel, body: &Block) -> Vec<ArrayId> {
    let is_launch =
        |stmt: &&Stmt| stmt.as_nested().is_some_and(|it| matches!(it.level, Level::Launch(_)));
    let all = LazyCell::new(|| Mentions::of(kernel, body));
    let is_read = |array| contains(body, &|it| it.is_load() && it.array() == Some(array));
    let shared = statements(body).filter(is_launch).flat_map(|launch| {
        let (inside, mut written) =
            (Mentions::of(kernel, launch.alone()), written_arrays(launch.alone()));
        written.retain(|&it| kernel.is_private(it) && all.uses(it) > inside.uses(it));
        written
    });
    shared.filter(|&array| is_read(array)).collect()
}

/// Turns a private array that only ever holds one constant in each place into a constant table, so
/// that iterations stop filling it. Returns whether anything changed.
pub(crate) fn freeze_tables(kernel: &mut Kernel, body: &mut Block) -> bool {
    let mut tables: FxHashMap<_, Option<FxHashMap<usize, Const>>> = FxHashMap::default();
    granum_ir::walk(body, &mut |stmt| {
        let Some(element) = stmt.written() else { return };
        let Storage::Private { shape } = &kernel.arrays[element.array].storage else { return };
        let value = match stmt.kind {
            StmtKind::Store { value, .. } => kernel.exprs.as_const(value),
            _ => None,
        };
        let entry = constant_position(&kernel.exprs, element, shape).zip(value);
        let table = tables.entry(element.array).or_insert_with(|| Some(FxHashMap::default()));
        table.take_if(|table| {
            entry.is_none_or(|(at, value)| *table.entry(at).or_insert(value) != value)
        });
    });
    let mut frozen = FxHashSet::default();
    for (id, table) in tables {
        let array = &mut kernel.arrays[id];
        if let (Storage::Private { shape }, Some(table)) = (&array.storage, table) {
            let value = |at| table.get(&at).copied().unwrap_or(Const::int(array.element, 0));
            let values = (0..shape.iter().product()).map(value).collect();
            array.storage = Storage::Constant { shape: shape.clone(), values };
            frozen.insert(id);
        }
    }
    let is_kept = |stmt: &Stmt| stmt.written().is_none_or(|it| !frozen.contains(&it.array));
    edit::replace_each(body, &mut |stmt, out| out.extend(Some(stmt).filter(is_kept)));
    !frozen.is_empty()
}
