//! Passes over a whole function. They run in the order of [`prepare`].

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

pub use outline::Outlined;
pub(crate) use work::place_work_arrays;
pub use work::{WorkBound, WorkBytes};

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

/// Leaves serial code with no patterns, whose loops step by one. `is_on_gpu` says whether kernels
/// run on a device with memory of its own.
pub fn prepare(main: &mut Kernel, is_on_gpu: bool) -> Prepared {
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
    run(main, "hoist invariants", invariants::hoist);
    run(main, "simplify", simplify::simplify);
    if is_on_gpu {
        run(main, "launch single accesses", residency::launch_single_accesses);
    }
    let (kernels, mut independent) =
        run(main, "outline", |kernel, body| outline::outline(kernel, body, !is_on_gpu));
    if is_on_gpu {
        run(main, "fetch for loops", residency::fetch_for_loops);
    } else {
        run(main, "reuse blocks", reuse::reuse_blocks);
    }
    run(main, "poll", |kernel, body| polls::add_polls(kernel, body, &independent));
    let versioned =
        run(main, "version", |kernel, body| version::version(kernel, body, &mut independent));
    run(main, "free", liveness::free_unused);
    Prepared { kernels, versioned, independent }
}
