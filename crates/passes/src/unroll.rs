//! Unrolls short constant loops.

use granum_ir::{Block, Exit, Kernel, Stmt, StmtKind, Storage};
use rustc_hash::FxHashMap;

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
        has_loop |= stmt.is_loop();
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

pub(crate) fn with_fresh_exits(kernel: &mut Kernel, block: &[Stmt]) -> Block {
    let (mut copy, mut renamed) = (block.to_vec(), FxHashMap::default());
    granum_ir::walk_mut(&mut copy, &mut |stmt| match &mut stmt.kind {
        StmtKind::For { exit, .. } | StmtKind::Loop { exit, .. } | StmtKind::Scope { exit, .. } => {
            *exit = *renamed.entry(*exit).or_insert(kernel.exits.push(Exit));
        }
        StmtKind::Exit(exit) => *exit = renamed.get(exit).copied().unwrap_or(*exit),
        _ => {}
    });
    copy
}
