//! Kernel IR to kernel IR.
//!
//! | Module | Holds |
//! |---|---|
//! | [`analysis`] | Questions about a kernel. They change nothing |
//! | [`simplify`] | Rewrites of statements and expressions |
//! | [`loops`] | Loop transformations. Each tests that it is legal; a schedule judges if it pays |
//! | [`program`] | The passes of a whole function |
//! | `lint` | Warnings about races |
//!
//! [`optimise`] runs once per translation and [`specialise`] once per variant. A schedule then
//! calls the other loop transformations itself. In tests, the IR is validated after every pass.

pub mod analysis;
pub mod edit;
mod lint;
pub mod loops;
pub mod program;
pub mod simplify;

use granum_ir::{Block, Kernel, Scalar};

pub use lint::Races;

/// Simplifies a kernel in ways that hold for every launch.
pub fn optimise(kernel: &mut Kernel) {
    simplify_fully(kernel);
    run(kernel, "place work arrays", program::place_work_arrays);
}

/// What [`optimise`] does for a whole function too.
pub fn simplify_fully(kernel: &mut Kernel) {
    run(kernel, "name shared parts", simplify::name_shared_parts);
    run(kernel, "simplify", simplify::simplify);
    run_and_simplify(kernel, "count while loops", loops::count_while_loops);
    // Unrolling an outer loop can make the bounds of an inner one constant.
    for _ in 0..3 {
        if !run_and_simplify(kernel, "unroll", loops::unroll) {
            break;
        }
    }
    run_and_simplify(kernel, "scalarise", simplify::scalarise_arrays);
    run_and_simplify(kernel, "freeze", simplify::freeze_tables);
}

/// Prepares a kernel whose `layout` is known for a schedule, with no arithmetic in a type below
/// `narrowest`. Afterwards loops are in normal form: each `For` steps by one, and an element that a
/// loop keeps updating is a local.
pub fn specialise(kernel: &mut Kernel, narrowest: Scalar) {
    run(kernel, "unit steps", loops::use_unit_steps);
    run(kernel, "simplify", simplify::simplify);
    run_and_simplify(kernel, "nest conditions", simplify::nest_conditions);
    run_and_simplify(kernel, "reuse tested loads", simplify::reuse_tested_loads);
    run(kernel, "hoist subscripts", loops::hoist_subscripts);
    run_and_simplify(kernel, "promote", loops::promote_updates);
    run(kernel, "last values", loops::reduce_last_values);
    run(kernel, "narrow", |kernel, body| simplify::narrow_integers(kernel, body, narrowest));
}

/// Runs a pass on the kernel's own body.
pub fn run<T>(
    kernel: &mut Kernel,
    name: &str,
    pass: impl FnOnce(&mut Kernel, &mut Block) -> T,
) -> T {
    let mut body = std::mem::take(&mut kernel.body);
    let result = pass(kernel, &mut body);
    kernel.body = body;
    if granum_ir::is_validating()
        && let Err(invalid) = granum_ir::validate(kernel)
    {
        panic!("after the pass `{name}`: {invalid}\n{kernel}");
    }
    result
}

/// For a pass that returns whether it changed anything.
pub fn run_and_simplify(
    kernel: &mut Kernel,
    name: &str,
    pass: fn(&mut Kernel, &mut Block) -> bool,
) -> bool {
    let has_changed = run(kernel, name, pass);
    if has_changed {
        run(kernel, "simplify", simplify::simplify);
    }
    has_changed
}
