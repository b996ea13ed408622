//! Decides how a team runs, and leaves in its body only the patterns that work-items share.
//!
//! An automatic team means what a team of one thread means, as it does on a CPU: its rank is 0,
//! its size 1, and its body takes effect once. Work-items still share its nested patterns, and wait
//! for each other after each. No team can observe its vector length either. So a pattern that
//! could tell the difference, say by assigning a variable outside it, runs as a plain loop.

use granum_ir::{
    Block, Expr, ExprId, Exprs, Kernel, Level, LocalId, Nested, Stmt, StmtKind, TeamQuery,
    TeamShape, accumulator_locals,
};
use granum_launch::{Schedule, Target};
use granum_passes::analysis::Mentions;
use granum_passes::simplify::{assume_one_thread, serialise_teams};

use super::shared::Sharing;
use crate::context::{Context, Unfit};
use crate::gpu::memory::{level_bytes, usual_exchange_bytes};
use crate::gpu::tuning::{WARP, group_size};
use crate::parameters::Pool;

/// Local memory that a driver may keep for itself.
const RESERVED_BYTES: usize = 256;

/// What a launch asks of its teams, as far as the code depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TeamRequest {
    threads: Option<u32>,
    /// The lanes asked for, where they are compiled in or are too many.
    lanes: Option<u32>,
    pub scratch_is_local: bool,
}

impl TeamRequest {
    pub fn of(shape: TeamShape, target: &Target) -> Self {
        let threads = shape.threads.map(|threads| threads.max(1));
        let lanes = match target.schedule {
            Schedule::Cpu => Some(1),
            Schedule::Gpu => shape
                .lanes
                .filter(|&lanes| threads > Some(1) || lanes as usize > target.max_group_size),
        };
        let mut request = Self { threads, lanes, scratch_is_local: false };
        let count = threads.unwrap_or(1) as usize;
        let sizes = match count {
            1 => [group_size(target); 2],
            _ => [count, count * request.lanes(target)],
        };
        let exchange = sizes.map(|size| usual_exchange_bytes(size, target.has_ptx));
        let room = target.local_bytes.saturating_sub(exchange[0].max(exchange[1]) + RESERVED_BYTES);
        request.scratch_is_local = level_bytes(&shape, 0, count as u64) <= room as u64;
        request
    }

    /// The lanes of each thread in a team of several: a power of two, and at most a warp.
    fn lanes(&self, target: &Target) -> usize {
        let filling = group_size(target) / self.threads.unwrap_or(1) as usize;
        1 << self.lanes.map_or(filling, |lanes| lanes as usize).clamp(1, WARP).ilog2()
    }

    fn check(&self, target: &Target) -> Result<(), Unfit> {
        let (threads, lanes) = (self.threads.unwrap_or(1), self.lanes.unwrap_or(1));
        let limit = target.max_group_size;
        let message = match lanes {
            _ if u64::from(threads) * u64::from(lanes) <= limit as u64 => return Ok(()),
            1 => format!("the team size is {threads}, and this device allows at most {limit}"),
            _ => format!(
                "the team size is {threads} and the vector length {lanes}, and this device allows \
                 their product to be at most {limit}"
            ),
        };
        Err(Unfit { message, span: None })
    }
}

/// Gives `None` if a team is left with nothing that one work-item could not do.
pub(super) fn arrange(
    cx: &mut Context,
    body: &mut Block,
    request: TeamRequest,
) -> Result<Option<Sharing>, Unfit> {
    request.check(cx.target)?;
    let threads = request.threads.unwrap_or(1) as usize;
    let kernel = &mut cx.kernel;
    let mut pass = Arrange {
        mentions: Mentions::of(kernel, body),
        open: accumulator_locals(&kernel.accumulators),
        has_threads: threads > 1,
        shares_threads: request.threads.is_none() && !has_state_per_thread(kernel, body),
        shares_lanes: true,
    };
    if threads > 1 {
        let lanes = request.lanes(cx.target);
        pass.shares_lanes = lanes > 1 && !pass.needs_one_lane(kernel, body);
        pass.block(kernel, body, None);
        let is_lane_work = |stmt: &Stmt| stmt.as_nested().is_some_and(|it| it.level == Level::Lane);
        let lanes = if granum_ir::contains(body, &is_lane_work) { lanes } else { 1 };
        return Ok(Some(Sharing::Threads { threads, lanes }));
    }
    assume_one_thread(kernel, body);
    pass.mentions = Mentions::of(kernel, body);
    pass.block(kernel, body, None);
    let has_scratch = !Pool::all(kernel).is_empty();
    let has_two_levels =
        granum_ir::contains(body, &|stmt| stmt.as_nested().is_some_and(|it| has_pattern(&it.body)));
    Ok(match has_pattern(body) {
        true if has_scratch || has_two_levels => Some(Sharing::Group(group_size(cx.target))),
        true => Some(Sharing::Rows),
        false => has_scratch.then_some(Sharing::Group(1)),
    })
}

struct Arrange {
    mentions: Mentions,
    /// The accumulators of the kernel and of the patterns around this point.
    open: Vec<LocalId>,
    /// Whether the user asked for several threads.
    has_threads: bool,
    /// Whether work-items may share a pattern of each level unseen.
    shares_threads: bool,
    shares_lanes: bool,
}

impl Arrange {
    /// `within` is the level of the shared pattern around the block.
    fn block(&mut self, kernel: &mut Kernel, block: &mut Block, within: Option<Level>) {
        for mut stmt in std::mem::take(block) {
            match &mut stmt.kind {
                StmtKind::Barrier if !self.has_threads || within == Some(Level::Lane) => continue,
                StmtKind::Single { level: Level::Thread, body }
                    if self.has_threads && within.is_none() =>
                {
                    serialise_teams(kernel, body);
                }
                StmtKind::Single { body, .. } => {
                    self.block(kernel, body, within);
                    block.append(body);
                    continue;
                }
                StmtKind::Nested(nested) if self.is_shared(kernel, nested, within) => {
                    kernel.applied(stmt.span, "shared", "work-items take neighbouring indices");
                    let outer = self.open.len();
                    self.open.extend(accumulator_locals(&nested.accumulators));
                    match nested.final_pass {
                        // Only one work-item has the running total.
                        Some(_) => serialise_teams(kernel, &mut nested.body),
                        None => self.block(kernel, &mut nested.body, Some(nested.level)),
                    }
                    self.open.truncate(outer);
                }
                StmtKind::Nested(nested) => {
                    let why =
                        "its team has no work-items left to share it, or the program could tell";
                    kernel.remark(stmt.span, "shared", Err(why.to_owned()));
                    let mut body = std::mem::take(&mut nested.body);
                    self.block(kernel, &mut body, within);
                    block.extend(as_loops(kernel, stmt, body));
                    continue;
                }
                _ => stmt.blocks_mut().into_iter().for_each(|it| self.block(kernel, it, within)),
            }
            block.push(stmt);
        }
    }

    fn is_shared(&self, kernel: &Kernel, nested: &Nested, within: Option<Level>) -> bool {
        let may_share = match nested.level {
            _ if within >= Some(nested.level) => return false,
            Level::Thread if self.has_threads => return true,
            Level::Thread => self.shares_threads,
            Level::Lane => self.shares_lanes,
            Level::Launch(_) => return false,
        };
        may_share
            && !granum_ir::contains(&nested.body, &Stmt::is_print)
            && !self.leaks(kernel, nested)
    }

    /// Whether a pattern leaves something behind in the work-item that runs it.
    fn leaks(&self, kernel: &Kernel, Nested { body, accumulators, .. }: &Nested) -> bool {
        let ignored = [accumulator_locals(accumulators), self.open.clone()].concat();
        !self.mentions.escaping(kernel, body, &ignored).is_empty()
            || self.mentions.shares_private_array(kernel, body)
            || granum_ir::contains(body, &Stmt::is_scratch)
    }

    /// Whether what a thread does on one lane would leave its other lanes behind.
    fn needs_one_lane(&self, kernel: &Kernel, body: &[Stmt]) -> bool {
        granum_ir::contains(body, &|stmt| match &stmt.kind {
            StmtKind::Nested(nested) => nested.level == Level::Thread && self.leaks(kernel, nested),
            StmtKind::Single { body, .. } => self.mentions.shares_private_array(kernel, body),
            _ => false,
        })
    }
}

/// A pattern that has lost its body as plain loops around `body`, whose own patterns stay.
fn as_loops(kernel: &mut Kernel, pattern: Stmt, mut body: Block) -> Block {
    let mut loops = vec![pattern];
    serialise_teams(kernel, &mut loops);
    granum_ir::walk_mut(&mut loops, &mut |stmt| match &mut stmt.kind {
        StmtKind::For { body: inner, .. } if inner.is_empty() => inner.append(&mut body),
        _ => {}
    });
    loops
}

fn has_pattern(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &|stmt| stmt.as_nested().is_some())
}

/// Whether threads may keep things in memory of their own, which a team of one has only once.
fn has_state_per_thread(kernel: &Kernel, body: &[Stmt]) -> bool {
    Pool::all(kernel).iter().any(|pool| pool.per_thread)
        || granum_ir::contains(body, &|stmt| {
            stmt.operands().into_iter().any(|id| computes_with_rank(&kernel.exprs, id))
        })
}

/// Whether an expression does more with the thread's rank than compare it.
fn computes_with_rank(exprs: &Exprs, id: ExprId) -> bool {
    match &exprs[id] {
        Expr::Team(query) => *query == TeamQuery::TeamRank,
        Expr::Binary(op, ..) if op.is_comparison() => false,
        node => node.operands().into_iter().any(|operand| computes_with_rank(exprs, operand)),
    }
}
