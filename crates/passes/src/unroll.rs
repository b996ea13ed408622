//! Unrolls short constant loops, and keeps small arrays with constant indices in locals.

use granum_ir::{Block, Const, Element, Exit, Exprs, Kernel, Stmt, StmtKind, Storage};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most trips, and statements after unrolling. A loop over a small array gets more room,
/// since unrolling it can move the array into registers.
const PLAIN_LIMITS: (i128, i128) = (9, 400);
const ARRAY_LIMITS: (i128, i128) = (32, 1500);

/// Returns whether anything changed.
pub(crate) fn unroll(kernel: &mut Kernel, block: &mut Block) -> bool {
    let mut changed = false;
    for stmt in block {
        for inner in stmt.blocks_mut() {
            changed |= unroll(kernel, inner);
        }
        if let Some(unrolled) = unrolled(kernel, stmt) {
            stmt.kind = unrolled;
            changed = true;
        }
    }
    changed
}

fn unrolled(kernel: &mut Kernel, stmt: &Stmt) -> Option<StmtKind> {
    let StmtKind::For { exit, counter, start, stop, step, ref body } = stmt.kind else {
        return None;
    };
    let [start, stop, step] = [start, stop, step].map(|id| kernel.exprs.as_int(id));
    let (start, stop, step) = (start?, stop?, step.filter(|&step| step != 0)?);
    let trips = ((stop - start + step - step.signum()) / step).max(0);
    let (mut size, mut uses_small_array, mut has_loop, mut has_team_work) =
        (0, false, false, false);
    granum_ir::walk(body, &mut |stmt| {
        size += 1;
        uses_small_array |= stmt.element().is_some_and(|element| {
            matches!(
                kernel.arrays[element.array].storage,
                Storage::Private { .. } | Storage::Constant { .. }
            )
        });
        has_loop |= matches!(stmt.kind, StmtKind::For { .. } | StmtKind::Loop { .. });
        has_team_work |= crate::teams::is_team_work(stmt);
    });
    let (most_trips, most_size) = if uses_small_array { ARRAY_LIMITS } else { PLAIN_LIMITS };
    if trips > most_trips
        || trips * size > most_size
        || has_team_work
        || (has_loop && !uses_small_array)
    {
        return None;
    }
    let mut copies = Block::new();
    for trip in 0..trips {
        let value = kernel.exprs.int((start + trip * step) as i64);
        copies.push(Stmt { kind: StmtKind::Assign { local: counter, value }, span: stmt.span });
        copies.extend(with_fresh_exits(kernel, body));
    }
    Some(StmtKind::Scope { exit, body: copies })
}

fn with_fresh_exits(kernel: &mut Kernel, block: &Block) -> Block {
    let (mut copy, mut renamed) = (block.clone(), FxHashMap::default());
    granum_ir::walk_mut(&mut copy, &mut |stmt| match &mut stmt.kind {
        StmtKind::For { exit, .. } | StmtKind::Loop { exit, .. } | StmtKind::Scope { exit, .. } => {
            *exit = *renamed.entry(*exit).or_insert(kernel.exits.push(Exit));
        }
        StmtKind::Exit(exit) => *exit = renamed.get(exit).copied().unwrap_or(*exit),
        _ => {}
    });
    copy
}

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

/// Returns whether anything changed.
pub(crate) fn scalarise_arrays(kernel: &mut Kernel, body: &mut Block) -> bool {
    let position = |kernel: &Kernel, element: &Element| match &kernel.arrays[element.array].storage
    {
        Storage::Private { shape } => constant_position(&kernel.exprs, element, shape),
        _ => None,
    };
    let mut in_memory = FxHashSet::default();
    granum_ir::walk(body, &mut |stmt| {
        let is_atomic = matches!(stmt.kind, StmtKind::Atomic { .. });
        let dynamic =
            stmt.element().filter(|element| is_atomic || position(kernel, element).is_none());
        in_memory.extend(dynamic.map(|element| element.array));
    });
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
            let value = kernel.exprs.constant(Const::int(array.element, 0));
            initial.push(Stmt { kind: StmtKind::Assign { local, value }, span: stmt.span });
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
