//! IR to IR: simplification, the bounds proof, and the analyses that schedules decide with.
//!
//! [`optimise`] runs once per translation and [`specialise`] once per variant. Debug builds
//! validate the kernel after every pass.

mod access;
mod affine;
pub mod analysis;
mod control;
mod definitions;
mod interval;
mod jam;
mod joins;
mod lanes;
mod lint;
mod loops;
mod mentions;
mod narrow;
mod place;
mod precision;
mod proof;
mod propagate;
mod prune;
mod ranges;
mod sharing;
mod split;
mod tables;
mod teams;
mod trips;
mod unroll;

use granum_ir::{Block, ExprId, Exprs, Kernel, LocalId, Scalar};

pub use access::{Coverage, is_private, written_arrays};
pub use affine::Affine;
pub use definitions::Definitions;
pub use jam::jam;
pub use joins::guard_joins;
pub use lanes::{InnerLoop, LaneLoop, Reduction, Shape, inner_reductions};
pub use lint::Races;
pub use mentions::{Mentions, assigned_locals, outer_exits};
pub use place::Place;
pub use precision::needless_float64;
pub use proof::Proof;
pub use teams::{flatten_teams, serialise_teams};
pub use trips::TripBound;

/// Simplifies a kernel in ways that hold for every launch.
pub fn optimise(kernel: &mut Kernel) {
    run(kernel, "name shared parts", sharing::name_shared_parts);
    run(kernel, "simplify", |kernel, body| simplify(kernel, body, false));
    // Unrolling an outer loop can make the bounds of an inner one constant.
    for _ in 0..3 {
        if !run(kernel, "unroll", unroll::unroll) {
            break;
        }
        run(kernel, "simplify", |kernel, body| simplify(kernel, body, false));
    }
    for (name, pass) in [
        ("scalarise", tables::scalarise_arrays as fn(&mut _, &mut _) -> _),
        ("freeze", tables::freeze_tables),
    ] {
        if run(kernel, name, pass) {
            run(kernel, "simplify", |kernel, body| simplify(kernel, body, false));
        }
    }
}

/// Prepares a kernel for a schedule, with no arithmetic in a type below `narrowest`. Afterwards
/// every `For` steps by one.
pub fn specialise(kernel: &mut Kernel, overlapping: bool, narrowest: Scalar) {
    run(kernel, "unit steps", loops::use_unit_steps);
    run(kernel, "simplify", |kernel, body| simplify(kernel, body, !overlapping));
    run(kernel, "narrow", |kernel, body| narrow::narrow_integers(kernel, body, narrowest));
}

/// The body of a scan for one of its two passes.
pub fn scan_pass(kernel: &mut Kernel, body: &Block, is_final: bool) -> Block {
    let mut body = body.clone();
    let (flag, value) = (kernel.final_pass, kernel.exprs.bool(is_final));
    rewrite(kernel, &mut body, &mut |exprs, id| {
        if flag.is_some() && exprs.as_local(id) == flag { value } else { id }
    });
    simplify(kernel, &mut body, false);
    body
}

/// `distinct_arrays` promises that no written array overlaps another.
fn simplify(kernel: &mut Kernel, body: &mut Block, distinct_arrays: bool) {
    let carried = accumulator_locals(kernel);
    simplify_part(kernel, body, &carried, distinct_arrays);
}

/// Simplifies a loop's body, where `carried` are the locals that outlive one trip.
fn simplify_part(
    kernel: &mut Kernel,
    body: &mut Block,
    carried: &[LocalId],
    distinct_arrays: bool,
) {
    // Folding a branch leaves fewer assignments, which lets the second round see more constants.
    for _ in 0..2 {
        control::tidy(body);
        split::split_locals(kernel, body, carried);
        propagate::propagate(kernel, body, carried, distinct_arrays);
    }
    control::tidy(body);
    prune::prune(kernel, body, carried);
}

fn accumulator_locals(kernel: &Kernel) -> Vec<LocalId> {
    granum_ir::accumulator_locals(&kernel.accumulators)
}

/// Passes every expression of a block through `replace`, from the leaves up.
pub fn rewrite(
    kernel: &mut Kernel,
    body: &mut Block,
    replace: &mut impl FnMut(&mut Exprs, ExprId) -> ExprId,
) {
    granum_ir::walk_mut(body, &mut |stmt| {
        for operand in stmt.operands_mut() {
            *operand = kernel.exprs.rewrite(*operand, replace);
        }
    });
}

fn run<T>(kernel: &mut Kernel, name: &str, pass: impl FnOnce(&mut Kernel, &mut Block) -> T) -> T {
    let mut body = std::mem::take(&mut kernel.body);
    let result = pass(kernel, &mut body);
    kernel.body = body;
    if cfg!(debug_assertions)
        && let Err(invalid) = granum_ir::validate(kernel)
    {
        panic!("after the pass `{name}`: {invalid}\n{kernel}");
    }
    result
}
