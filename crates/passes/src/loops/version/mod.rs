//! Loop versioning: a faster copy of a loop that is right in the usual case, beside the original.
//!
//! | Module | The usual case | Tested |
//! |---|---|---|
//! | `runs` | No index wraps and no comparison flips within a run of trips | At the run's ends |
//! | `ranges` | Each index that follows the counter is in range | Before the loop |
//! | `branches` | No trip of a group leaves the loop or sets a record | As the group runs, before it has any effect |
//! | `distances` | Trips that use the same element are in different groups | Before each run |
//! | `guards` | A guard has the outcome that it has away from the edges | For each iteration of a batch |
//! | `counted` | A count stays short of its limit for several trips | Before those trips |
//! | `checks` | No check fails | As the copy runs, before it has any effect |

mod branches;
mod checks;
mod counted;
mod distances;
mod guards;
mod ranges;
mod runs;
mod usual;

pub use branches::UsualTrip;
pub use checks::{predicate_checks, sink_stores};
pub use counted::version_counted;
pub use distances::check_distances;
pub use guards::FastPath;
pub(crate) use ranges::assume_in_range;
pub use ranges::version_ranges;
pub use runs::Bailouts;
pub(super) use runs::speculate;
pub(super) use usual::usual_value;
pub use usual::{in_bounds, remainder};
