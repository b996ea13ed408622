//! Rewrites of statements and expressions, which leave the loops as they are.

mod conditions;
mod control;
mod divisions;
mod float32;
mod joins;
mod narrow;
mod propagate;
mod prune;
mod sharing;
mod split;
mod subscripts;
mod tables;
mod teams;

use granum_ir::{Block, Kernel, LocalId};

pub(crate) use conditions::{nest_conditions, reuse_tested_loads};
pub use divisions::{is_division_or_root, isolate_divisions, use_inverse_roots};
pub use float32::replace_float64;
pub use joins::guard_joins;
pub(crate) use narrow::{Ranges, narrow_integers, narrowed, range};
pub(crate) use sharing::name_shared_parts;
pub use subscripts::expose_constants;
pub(crate) use tables::{freeze_tables, scalarise_arrays};
pub use teams::{assume_one_thread, serialise_teams};

use crate::edit;

/// Folds constants, and removes what is repeated or never used.
pub fn simplify(kernel: &mut Kernel, body: &mut Block) {
    simplify_part(kernel, body, &kernel.accumulator_locals());
}

/// The same for a loop's body, where `carried` are the locals that outlive one trip.
pub(crate) fn simplify_part(kernel: &mut Kernel, body: &mut Block, carried: &[LocalId]) {
    // Folding a branch leaves fewer assignments, which lets the second round see more constants.
    for _ in 0..2 {
        control::tidy(body);
        split::split_locals(kernel, body, carried);
        propagate::propagate(kernel, body, carried);
    }
    control::tidy(body);
    prune::prune(kernel, body, carried);
}

/// The body of a scan for one of its two passes.
pub fn scan_pass(kernel: &mut Kernel, body: &Block, is_final: bool) -> Block {
    let (mut body, value) = (body.clone(), kernel.exprs.bool(is_final));
    let flag = kernel.final_pass.map(|flag| (flag, value));
    edit::substitute(kernel, &mut body, flag.as_slice());
    simplify(kernel, &mut body);
    edit::validate_after("scan pass", kernel, &body, &[]);
    body
}
