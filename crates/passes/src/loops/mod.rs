//! Loop transformations. The kernel's range counts as its outermost loop.
//!
//! Each takes kernel IR, tests whether it is legal, and gives kernel IR. Those that make the normal
//! form always pay, so `lib.rs` calls them, and they leave alone what they cannot change.
//!
//! A schedule calls the others where it judges that they pay, so every size and count is a
//! parameter, and a refusal comes with a reason for `explain`. The loop over the range exists only
//! in the low IR. So a pass that restructures it gives blocks, and the schedule builds the loops
//! around them.
//!
//! Iterations of the range are independent, because the user has promised so. The trips of an inner
//! loop are independent only if [`crate::analysis::inner_reductions`] finds so.

mod batch;
mod coalesce;
mod forward;
mod hoist;
mod if_convert;
mod interchange;
mod last_value;
mod narrow;
mod normalise;
mod parallelise;
mod privatise;
mod promote;
mod recurrences;
mod shrink;
mod stage;
mod strip_mine;
mod tile;
mod unroll;
mod unroll_and_jam;
mod vectorise;
mod version;

pub use batch::{Batch, Relation, Run, Stage, Timing};
pub use coalesce::{Stream, coalesce};
pub use forward::forward_stores;
pub use hoist::hoist_subscripts;
pub use if_convert::convert_stores;
pub use interchange::Interchange;
pub use last_value::reduce_last_values;
pub use normalise::{count_while_loops, use_unit_steps};
pub(crate) use parallelise::as_pattern;
pub use parallelise::parallelise;
pub use privatise::{Privatised, Update, atomic_updates, privatise};
pub use promote::promote_updates;
pub use recurrences::{is_product, shorten_recurrences};
pub use stage::{StagedCode, Window, stage_loops, stage_rows};
pub use tile::SharedLoad;
pub use unroll::unroll;
pub use unroll_and_jam::{Iteration, Jam};
pub use vectorise::VectorLoop;
pub(crate) use version::assume_in_range;
pub use version::{
    Bailouts, FastPath, UsualTrip, check_distances, in_bounds, predicate_checks, remainder,
    sink_stores, version_counted, version_ranges,
};
