//! Chooses the lanes of the loops in a whole function's serial code.

use granum_ir::{ExitId, Stmt, StmtKind};
use granum_passes::analysis::Mentions;
use granum_passes::program::Prepared;
use rustc_hash::FxHashMap;

use super::{Hints, Lanes};
use crate::context::Context;

/// For each loop that may have lanes: its own as [`Lanes::outer`], and those of the loops inside it.
pub(crate) type SerialLanes = FxHashMap<ExitId, Lanes>;

pub(crate) fn choose(cx: &mut Context, body: &[Stmt], prepared: &Prepared) -> SerialLanes {
    let (mentions, mut all) = (Mentions::of(&cx.kernel, body), SerialLanes::default());
    cx.kernel.layout.is_disjoint = true;
    for stmt in granum_ir::statements(body) {
        let StmtKind::For { exit, counter, ref body, .. } = stmt.kind else { continue };
        if !prepared.versioned.contains(&exit) {
            continue;
        }
        let (mut lanes, mut remarks) = (Lanes::default(), Vec::new());
        if let Some(accumulators) = prepared.independent.get(&exit) {
            cx.kernel.accumulators.clone_from(accumulators);
            (lanes, remarks) = Lanes::of(cx, body, counter, true);
            remarks[0].span = stmt.span;
            cx.kernel.accumulators.clear();
            // Only a launch can report a failure from a lane, or has arrays large enough for hints.
            if lanes.outer.iter().any(|it| it.vector.fails_in_lanes()) {
                lanes.outer.clear();
                remarks[0].outcome = Err("it checks an index after a store".to_owned());
            }
            lanes
                .outer
                .iter_mut()
                .for_each(|it| (it.hints, it.alternates) = (Hints::default(), false));
        } else {
            lanes.with_inner_lanes(cx, stmt.alone(), &mentions, &mut remarks);
            lanes.outer = lanes.inner.remove(&exit).unwrap_or_default();
        }
        // Nothing times serial code.
        let inner = lanes.inner.values_mut().flatten();
        lanes.outer.iter_mut().chain(inner).for_each(|it| it.is_on_trial = false);
        cx.kernel.remarks.extend(remarks);
        all.insert(exit, lanes);
    }
    cx.kernel.layout.is_disjoint = false;
    all
}
