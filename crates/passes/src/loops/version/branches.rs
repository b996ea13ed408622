//! Speculates that a group of trips takes no rare branch, so that searches can run in lanes.
//!
//! A branch is rare if it leaves the loop, or if it sets a record that its own condition tests, as
//! in an `argmax`. It becomes a check. A group that fails the check bails out, and the scalar loop
//! runs those trips in order.
//!
//! ```text
//! for k in range(n):               for each group of k:
//!     if x[k] > best:        =>        bail out if x[k] > best in any lane
//!         best, at = x[k], k
//! ```

use granum_ir::{Block, Kernel, LocalId, NestedAxis, Stmt, StmtKind, exposed_locals};

use super::runs::silent_message;
use crate::analysis::{
    Definitions, InnerLoop, Mentions, Reduction, assigned_locals, inner_reductions, outer_exits,
};
use crate::edit;

/// A trip that does what the loop's own does, as long as none of its checks fails.
pub struct UsualTrip {
    pub body: Block,
    pub reductions: Vec<Reduction>,
    /// The locals that only the scalar loop assigns, in the branches that were taken out.
    pub records: Vec<LocalId>,
    /// Whether the scalar loop must run the last trip, since later code reads what that computes.
    pub leaves_last: bool,
}

impl UsualTrip {
    /// For an innermost loop. `everywhere` is of the whole iteration.
    pub fn of(
        kernel: &mut Kernel,
        axis: NestedAxis,
        trip: &[Stmt],
        everywhere: &Mentions,
    ) -> Option<Self> {
        // Lanes run ahead of the trip that would have stopped them, so their indices need checks.
        if !kernel.options.check_bounds || granum_ir::contains(trip, &Stmt::is_loop) {
            return None;
        }
        let mut outliving = everywhere.escaping(kernel, trip, &[]);
        outliving.extend(kernel.accumulator_locals());
        let (mut body, mut arms) = (trip.to_vec(), Vec::new());
        remove_rare_arms(kernel, &mut body, &outliving, &mut arms);
        (!arms.is_empty()).then_some(())?;
        // What each trip computes afresh, even one that leaves the loop, such as the counter's copy.
        let assigns =
            |block: &[Stmt], local: &LocalId| block.iter().any(|it| it.assigned().contains(local));
        let opening = &trip[..trip.iter().take_while(|stmt| stmt.blocks().is_empty()).count()];
        let (carried, mut fresh) = (exposed_locals(kernel, trip), outliving.clone());
        fresh.retain(|local| {
            let is_sure = |arm: &Block| assigns(arm, local) || outer_exits(arm).is_empty();
            !carried.contains(local)
                && assigns(&body, local)
                && (assigns(opening, local) || arms.iter().all(is_sure))
        });
        let rare = arms.concat();
        outliving.retain(|local| !fresh.contains(local));
        let mut own = assigned_locals(&body);
        own.retain(|local| !outliving.contains(local));
        edit::rename(kernel, &mut body, &own);

        let mentions = Mentions::of(kernel, &body).and_later(&outliving);
        let inner = InnerLoop { axis, body: &body, keeps_signs: true };
        let reductions = inner_reductions(kernel, inner, &mentions).ok()?;
        // Lanes hold part of each reduction until the loop ends in the usual way.
        let parts: Vec<_> = reductions.iter().flat_map(Reduction::locals).collect();
        let needs_whole = !outer_exits(&rare).is_empty()
            || granum_ir::contains(&rare, &|stmt| stmt.mentions_any(&kernel.exprs, &parts));
        let (records, leaves_last) = (assigned_locals(&rare), !fresh.is_empty());
        (parts.is_empty() || !needs_whole).then_some(Self {
            body,
            reductions,
            records,
            leaves_last,
        })
    }
}

/// Replaces each branch that has a rare arm by a check and its other arm.
fn remove_rare_arms(
    kernel: &mut Kernel,
    block: &mut Block,
    outliving: &[LocalId],
    rare: &mut Vec<Block>,
) {
    let (definitions, leaving) =
        (Definitions::of(&kernel.exprs, block, outliving), outer_exits(block));
    edit::replace_each(block, &mut |stmt, out| {
        let StmtKind::If { condition, ref then, ref otherwise } = stmt.kind else {
            return out.push(stmt);
        };
        let tested = definitions.expand_exactly(&mut kernel.exprs, condition);
        let is_rare = |arm: &Block| {
            let is_record = |it| outliving.contains(&it) && kernel.exprs.reads(tested, it);
            let leaves = |it: &Stmt| matches!(it.kind, StmtKind::Exit(to) if leaving.contains(&to));
            arm.iter().any(|it| leaves(it) || it.assigned().into_iter().any(is_record))
        };
        let (holds, usual, unusual) = match (is_rare(then), is_rare(otherwise)) {
            (true, false) => (kernel.exprs.not(condition), otherwise, then),
            (false, true) => (condition, then, otherwise),
            _ => return out.push(stmt),
        };
        let failure = silent_message(kernel);
        out.push(StmtKind::Check { holds, failure, values: Vec::new() }.at(stmt.span));
        out.extend_from_slice(usual);
        rare.push(unusual.clone());
    });
}
