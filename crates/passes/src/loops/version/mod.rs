//! Loop versioning: a faster copy of a loop that is right in the usual case, beside the original.
//!
//! | Module | The usual case | Tested |
//! |---|---|---|
//! | `runs` | No index wraps and no comparison flips within a run of trips | At the run's ends |
//! | `guards` | A guard has the outcome that it has away from the edges | For each iteration of a batch |
//! | `counted` | A count stays short of its limit for several trips | Before those trips |
//! | `checks` | No check fails | As the copy runs, before it has any effect |

mod checks;
mod counted;
mod guards;
mod runs;
mod usual;

pub use checks::{predicate_checks, sink_stores};
pub use counted::version_counted;
pub use guards::FastPath;
pub use runs::Bailouts;
pub(super) use runs::speculate;
pub(super) use usual::usual_value;
pub use usual::{in_bounds, remainder};
