//! Questions about a kernel that several passes ask. They change no statement.

mod access;
mod affine;
mod cost;
mod definitions;
pub mod dependence;
mod interval;
mod mentions;
mod omega;
mod precision;
mod proof;
mod ranges;
mod reductions;
mod strides;
mod trips;
mod uniformity;

pub(crate) use access::conflicting_pairs;
pub use access::{Coverage, has_effect, input_accesses, own_arrays, written_arrays};
pub use affine::Affine;
pub use cost::{CostTable, Costs, code_size, is_long, radicand};
pub use definitions::Definitions;
pub(crate) use interval::Interval;
pub use mentions::{Mentions, assigned_locals, is_left, outer_exits};
pub use precision::needless_float64;
pub use proof::Proof;
pub(crate) use ranges::Ranges;
pub use reductions::{
    InnerLoop, Reduction, check_memory, inner_reductions, is_only_folded, scalar_reductions,
    unfit_array,
};
pub use strides::{AxisOrder, Motion, Place, ragged_rows};
pub use trips::TripBound;
pub use uniformity::{LaneAccess, Shape, Uniformity};
