//! Unrolls short loops of constant length, which lets small arrays move into registers.
//!
//! ```text
//! for k in range(2):          k = 0; t[k] = x[i] * k
//!     t[k] = x[i] * k    =>   k = 1; t[k] = x[i] * k
//! ```

use granum_ir::{Block, Kernel, Stmt, StmtKind, Storage};

use crate::edit::with_fresh_exits;

/// The most trips, and statements after unrolling. A loop over a small array gets more room,
/// since unrolling it can move the array into registers.
const PLAIN_LIMITS: (i128, i128) = (9, 400);
const ARRAY_LIMITS: (i128, i128) = (32, 1500);

/// Returns whether anything changed.
pub fn unroll(kernel: &mut Kernel, block: &mut Block) -> bool {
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
        has_team_work |= stmt.is_collective() || matches!(stmt.kind, StmtKind::Scratch { .. });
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
    kernel.remark(stmt.span, "unrolled", Ok(format!("its {trips} trips are written out")));
    Some(StmtKind::Scope { exit, body: copies })
}
