//! The GPU schedule.
//!
//! A kernel takes one of these shapes:
//!
//! - [`range`]: a work-item runs a few iterations, and a work-group a tile of the range.
//! - [`patches`]: a work-item runs a few iterations whose loops share their loads.
//! - [`scan`]: two kernels, in which each warp owns a stretch of the range.
//! - [`shared`]: several work-items share each iteration. That serves teams, and plain kernels
//!   whose inner loops run along the rows of an array ([`rows`]).
//!
//! No barrier sits under a branch that the user wrote: [`lockstep`] turns those into masks. The
//! layout depends on the launch and the device alone, so the same inputs give the same bits.

mod axes;
mod batch;
mod bins;
mod crew;
mod direct;
mod geometry;
mod lockstep;
mod mentions;
mod nested;
mod parts;
mod patches;
mod position;
mod range;
mod rows;
mod scan;
mod scratch;
mod shared;
mod teams;
mod total;
mod trips;
mod warps;

use granum_ir::{Block, Kernel, Launch, Stmt, StmtKind};

pub(crate) use geometry::Geometry;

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
    pub fn of(_kernel: &Kernel, target: &Target, launch: &Launch) -> Self {
        Self { team: launch.space.team.map(|shape| teams::Request::of(shape, target)) }
    }
}

pub(crate) fn generate(mut printer: Printer, mut body: Block) -> Result<Program, Unfit> {
    let p = &mut printer;
    // Intel's CPU runtime can crash on a loop that it has vectorised itself.
    p.keeps_order = p.target.shares_memory;
    direct::expose_constants(p, &mut body);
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
    if !p.kernel.accumulators.is_empty() && !p.target.shares_memory {
        geometry.join_with(total::generate(p));
    }
    Ok(printer.finish(program::Geometry::Gpu(geometry)))
}

/// A form that suits only some sizes is compiled beside the usual one, so that a new size needs no
/// new build. On a CPU it would only make the build longer.
fn plain_kernel(p: &mut Printer, body: &Block) -> Geometry {
    let shared = rows::share_inner_loops(p, body);
    if let Some((shared, Sharing::Rows)) = &shared {
        return shared::generate(p, shared, Sharing::Rows);
    }
    let usual = range::generate(p, body);
    let other = match shared {
        _ if p.target.shares_memory => None,
        Some((shared, sharing)) if p.kernel.indices.len() == 1 => {
            Some(shared::generate(p, &shared, sharing))
        }
        _ => patches::generate(p, body),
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
    granum_ir::contains(block, &|stmt| {
        matches!(stmt.kind, StmtKind::For { .. } | StmtKind::Loop { .. })
    })
}

fn can_fail(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &Stmt::can_fail)
}

fn prints(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &|stmt| matches!(stmt.kind, StmtKind::Print { .. }))
}

fn accumulator_locals(accumulators: &[granum_ir::Accumulator]) -> Vec<granum_ir::LocalId> {
    accumulators.iter().flat_map(|accumulator| accumulator.locals()).collect()
}
