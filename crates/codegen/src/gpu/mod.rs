//! The GPU schedule.
//!
//! A kernel takes one of these shapes:
//!
//! - [`range`]: a work-item runs a few iterations, and a work-group a tile of the range.
//! - [`patches`]: a work-item runs a few iterations whose loops share their loads.
//! - [`pairs`]: the same on one axis, with lanes that share the trips of those loops.
//! - [`packs`]: a work-item runs a few iterations whose narrow elements share words.
//! - [`scan`]: each warp owns a stretch of the range.
//! - [`shared`]: several work-items share each iteration. That serves teams, and plain kernels
//!   whose inner loops run along the rows of an array ([`rows`]).
//!
//! No barrier sits under a branch that the user wrote: [`lockstep`] turns those into masks. The
//! layout depends on the launch and the device alone, so the same inputs give the same bits.

mod address;
mod axes;
mod batch;
mod bins;
mod cells;
mod chain;
mod crew;
mod direct;
mod early;
mod geometry;
mod interior;
mod inverse_roots;
mod lockstep;
mod loops;
mod nested;
mod packs;
mod pairs;
mod parts;
mod patches;
mod position;
mod promote;
mod quotients;
mod range;
mod remainders;
mod rows;
mod scan;
mod scratch;
mod shared;
mod staging;
mod teams;
mod total;
mod trips;
mod tuning;
mod warps;
mod weight;
mod windows;

use granum_ir::{Block, Launch, Stmt, StmtKind, accumulator_locals};

pub(crate) use geometry::Geometry;
pub(crate) use total::posts_results;

use self::shared::Sharing;
use crate::c::Printer;
use crate::{Program, Target, Unfit, program};

/// The work-items that NVIDIA's devices run together, and the most lanes that a thread gets.
const WARP: usize = 32;

/// The schedule's share of a [`crate::Variant`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    team: Option<teams::Request>,
}

impl Variant {
    pub fn of(target: &Target, launch: &Launch) -> Self {
        Self { team: launch.space.team.map(|shape| teams::Request::of(shape, target)) }
    }
}

pub(crate) fn generate(mut printer: Printer, mut body: Block) -> Result<Program, Unfit> {
    let p = &mut printer;
    // Intel's CPU runtime can crash on a loop that it has vectorised itself.
    p.keeps_order = p.target.shares_memory;
    address::expose_constants(p, &mut body);
    if p.kernel.options.fastmath {
        inverse_roots::replace_divisions(&mut p.kernel, &mut body);
    }
    if p.target.has_ptx {
        quotients::isolate(&mut p.kernel, &mut body);
    }
    let mut geometry = if let Some(request) = p.variant.gpu.team {
        match teams::arrange(p, &mut body, request)? {
            Some(sharing) => shared::generate(p, &body, sharing),
            None => range::generate(p, &body),
        }
    } else if p.kernel.final_pass.is_some() {
        scan::generate(p, &body)
    } else {
        plain_kernel(p, &body)
    };
    // A large GPU leaves thousands of partial results, and a CPU too few to repay another kernel.
    if geometry.leaves_partial_results() && !p.target.shares_memory {
        geometry.join_with(total::last_kernel(p));
    }
    Ok(printer.finish(program::Geometry::Gpu(geometry)))
}

/// A form that suits only some sizes is compiled beside the usual one, so that a new size needs no
/// new build. On a CPU it would only make the build longer.
fn plain_kernel(p: &mut Printer, body: &Block) -> Geometry {
    let shared = rows::share_inner_loops(p, body);
    let usual = match &shared {
        Some((shared, Sharing::Rows)) => shared::generate(p, shared, Sharing::Rows),
        _ => range::generate(p, body),
    };
    let other = match (shared, p.kernel.indices.len()) {
        _ if p.target.shares_memory => None,
        (Some((_, Sharing::Rows)), 1) => None,
        (Some((_, Sharing::Rows)), _) => patches::generate(p, body, true),
        (Some((shared, sharing)), 1) => {
            pairs::generate(p, body).or_else(|| Some(shared::generate(p, &shared, sharing)))
        }
        _ if has_loop(body) => patches::generate(p, body, false),
        _ => packs::generate(p, body),
    };
    usual.or_else(other)
}

/// The usual size of a work-group: a power of two.
fn group_size(target: &Target) -> usize {
    1 << target.max_group_size.clamp(1, 256).ilog2()
}

/// Whether the order of the kernel's sums must follow from the range alone, whatever the body.
fn has_fixed_order(p: &Printer) -> bool {
    !p.kernel.options.contract && !p.kernel.accumulators.is_empty()
}

fn has_loop(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &Stmt::is_loop)
}

fn can_fail(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &Stmt::can_fail)
}

fn prints(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &|stmt| matches!(stmt.kind, StmtKind::Print { .. }))
}
