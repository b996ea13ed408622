//! Passes over a whole function. They run in the order of [`prepare`].

mod copier;
mod invariants;
mod liveness;
mod outline;
mod polls;
mod residency;
mod reuse;
mod speculate;
mod version;
mod work;

use granum_ir::{Accumulator, ExitId, Kernel, Stmt, StmtKind};
use rustc_hash::FxHashMap;

pub use copier::stretch_condition;
pub use invariants::hoist;
pub use liveness::free_unused;
pub use outline::{Outlined, outline};
pub use polls::add_polls;
pub use residency::{fetch_for_loops, launch_single_accesses};
pub use reuse::reuse_blocks;
pub use version::version;
pub use work::{WorkBound, WorkBytes, place_work_arrays};

use crate::{loops, run, simplify};

/// For each loop whose trips the user has promised to be independent, what they reduce.
pub type Independent = FxHashMap<ExitId, Vec<Accumulator>>;

/// What is left to a schedule, beside the serial code.
pub struct Prepared {
    pub kernels: Vec<Outlined>,
    /// The loops that may run in lanes. No array that they write overlaps another.
    pub versioned: Vec<ExitId>,
    pub independent: Independent,
}

/// Simplifies a program, and leaves loops that step by one and no pattern inside another.
pub fn normalise(main: &mut Kernel) {
    run(main, "serialise inner launches", |kernel, body| {
        granum_ir::walk_mut(body, &mut |stmt: &mut Stmt| {
            if let StmtKind::Nested(nested) = &mut stmt.kind {
                simplify::serialise_teams(kernel, &mut nested.body);
            }
        });
    });
    crate::simplify_fully(main);
    run(main, "unit steps", loops::use_unit_steps);
    run(main, "simplify", simplify::simplify);
    run(main, "hoist invariants", hoist);
    run(main, "simplify", simplify::simplify);
}

/// Leaves serial code with no patterns, whose loops step by one. `is_on_gpu` says whether kernels
/// run on a device with memory of its own.
pub fn prepare(main: &mut Kernel, is_on_gpu: bool) -> Prepared {
    normalise(main);
    if is_on_gpu {
        run(main, "launch single accesses", launch_single_accesses);
    }
    let (kernels, mut independent) =
        run(main, "outline", |kernel, body| outline(kernel, body, !is_on_gpu));
    if is_on_gpu {
        run(main, "fetch for loops", fetch_for_loops);
    } else {
        run(main, "reuse blocks", reuse_blocks);
    }
    run(main, "poll", |kernel, body| add_polls(kernel, body, &independent));
    let versioned = run(main, "version", |kernel, body| version(kernel, body, &mut independent));
    run(main, "shorten recurrences", loops::shorten_recurrences);
    run(main, "free", free_unused);
    Prepared { kernels, versioned, independent }
}
