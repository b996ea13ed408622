//! Unrolls short loops of constant length, which lets small arrays move into registers.
//!
//! ```text
//! for k in range(2):          k = 0; t[k] = x[i] * k
//!     t[k] = x[i] * k    =>   k = 1; t[k] = x[i] * k
//! ```

use granum_ir::{ArrayId, Block, ExprId, Exprs, Kernel, LocalId, Stmt, StmtKind, Storage};
use rustc_hash::FxHashSet;

use crate::edit::with_fresh_exits;

/// The most trips, and statements after unrolling. A loop over a small array gets more room,
/// since unrolling it can move the array into registers.
const PLAIN_LIMITS: (i128, i128) = (16, 400);
const ARRAY_LIMITS: (i128, i128) = (32, 1500);
const MOST_NEST_SIZE: i128 = 600;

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
    let [start, step, trips] = progression(&kernel.exprs, [start, stop, step])?;
    let is_small = |array: ArrayId| {
        matches!(kernel.arrays[array].storage, Storage::Private { .. } | Storage::Constant { .. })
    };
    let uses_small_array = granum_ir::statements(body).filter_map(Stmt::array).any(is_small);
    // Copies of an inner loop take long to build. They pay if they can then be unrolled too, as in a
    // triangular nest, or if an array leaves memory.
    let pays = counts_in_private_array(kernel, body, counter)
        || granum_ir::contains(body, &Stmt::is_loop)
            && straight_size(&mut kernel.exprs, stmt.alone(), &[]).is_some();
    let must_stay = |it: &Stmt| it.is_collective() || it.is_scratch() || it.is_loop() && !pays;
    let size = granum_ir::statements(body).count() as i128;
    let (most_trips, most_size) = if uses_small_array { ARRAY_LIMITS } else { PLAIN_LIMITS };
    if trips > most_trips || trips * size > most_size || granum_ir::contains(body, &must_stay) {
        return None;
    }
    let mut copies = Block::new();
    for trip in 0..trips {
        let value = kernel.exprs.int((start + trip * step) as i64);
        copies.push(Stmt::assign(counter, value, stmt.span));
        copies.extend(with_fresh_exits(kernel, body));
    }
    kernel.applied(stmt.span, "unrolled", format!("its {trips} trips are written out"));
    Some(StmtKind::Scope { exit, body: copies })
}

/// The first value, the step and the number of trips of a loop with constant bounds.
fn progression(exprs: &Exprs, bounds: [ExprId; 3]) -> Option<[i128; 3]> {
    let [start, stop, step] = bounds.map(|id| exprs.as_int(id));
    let (start, stop, step) = (start?, stop?, step.filter(|&step| step != 0)?);
    Some([start, step, ((stop - start + step - step.signum()) / step).max(0)])
}

/// The statements of a block with all its loops unrolled, if that is within the limits. `counters`
/// are those of the loops around it, with their values.
fn straight_size(
    exprs: &mut Exprs,
    block: &[Stmt],
    counters: &[(LocalId, ExprId)],
) -> Option<i128> {
    let mut size = 0;
    for stmt in block {
        size += 1;
        if let StmtKind::For { counter, start, stop, step, ref body, .. } = stmt.kind {
            let value = |local| counters.iter().find(|it| it.0 == local).map(|it| it.1);
            let bounds = [start, stop, step].map(|bound| exprs.substitute(bound, &value));
            let [start, step, trips] =
                progression(exprs, bounds).filter(|it| it[2] <= PLAIN_LIMITS.0)?;
            for trip in 0..trips {
                let own = [(counter, exprs.int((start + trip * step) as i64))];
                size += straight_size(exprs, body, &[counters, &own].concat())?;
            }
        } else {
            (!stmt.is_loop()).then_some(())?;
            stmt.blocks()
                .into_iter()
                .try_for_each(|it| straight_size(exprs, it, counters).map(|it| size += it))?;
        }
        (size <= MOST_NEST_SIZE).then_some(())?;
    }
    Some(size)
}

/// Whether the subscript of some private array is computed from the counter.
fn counts_in_private_array(kernel: &Kernel, body: &[Stmt], counter: LocalId) -> bool {
    let mut derived = FxHashSet::from_iter([counter]);
    granum_ir::statements(body).any(|stmt| {
        let is_derived =
            |ids: &[ExprId]| kernel.exprs.locals_in(ids).any(|it| derived.contains(&it));
        let counts =
            stmt.element().is_some_and(|it| kernel.is_private(it.array) && is_derived(&it.indices));
        // What is loaded from an argument stays unknown.
        if is_derived(&stmt.operands()) && !stmt.array().is_some_and(|it| kernel.is_input(it)) {
            derived.extend(stmt.assigned());
        }
        counts
    })
}
