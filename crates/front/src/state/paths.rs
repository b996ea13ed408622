//! Where the translator is in the control flow: whether this point is reachable, how many branches
//! and loops enclose it, and which scopes `break`, `continue` and `return` can jump out of.
//!
//! An open scope collects the jumps to its end, each with the variables' values at the jump.
//! `control::flow` joins them when the scope closes. Scopes are named by their position among the
//! open ones, and close in reverse order.

use granum_ir::ExitId;

use super::variables::{CellId, Changes, Mark, Variables};
use crate::fault::{Outcome, Stop};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Live,
    /// A check has failed for certain. The IR's validator still treats what follows as reachable.
    Failed,
    /// An exit was taken.
    Left,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Break,
    Continue,
    /// With the cell for the result.
    Return(CellId),
    /// No statement of the user's jumps here.
    Hidden,
}

/// A jump has an exit id of its own until its scope closes.
type Jump = (ExitId, Changes);

/// An open scope, and the jumps to its end so far.
struct Target {
    role: Role,
    start: Mark,
    /// How many branches and loops were open at its start.
    conditions: usize,
    jumps: Vec<Jump>,
}

pub struct Paths {
    flow: Flow,
    /// How many branches and loops are open.
    conditions: usize,
    targets: Vec<Target>,
}

impl Paths {
    pub fn new() -> Self {
        Self { flow: Flow::Live, conditions: 0, targets: Vec::new() }
    }

    /// Goes on with a path in another state, and returns the state of the previous one.
    pub fn resume(&mut self, flow: Flow) -> Flow {
        std::mem::replace(&mut self.flow, flow)
    }

    /// Ends the path after a check that cannot hold.
    pub fn diverge(&mut self) -> Stop {
        self.flow = Flow::Failed;
        Stop::Diverged
    }

    /// Whether every iteration that has not failed gets here.
    pub fn is_always_reached(&self) -> bool {
        self.conditions == 0 && self.targets.iter().all(|target| target.jumps.is_empty())
    }

    /// Whether every path that has entered an open scope, and not failed, gets here.
    pub fn is_only_path(&self, target: usize) -> bool {
        self.conditions == self.targets[target].conditions
            && self.targets[target..].iter().all(|target| target.jumps.is_empty())
    }

    /// Fails if no path leads here.
    pub fn reached(&self) -> Outcome<()> {
        if self.flow == Flow::Live { Ok(()) } else { Err(Stop::Diverged) }
    }

    /// Starts one side of a branch, or the body of a loop.
    pub fn open_branch(&mut self) {
        self.conditions += 1;
    }

    /// Returns how the side ended, and goes back to the live path before it.
    pub fn close_branch(&mut self) -> Flow {
        self.conditions -= 1;
        self.resume(Flow::Live)
    }

    pub fn open_scope(&mut self, role: Role, start: Mark) -> usize {
        self.targets.push(Target { role, start, conditions: self.conditions, jumps: Vec::new() });
        self.targets.len() - 1
    }

    /// Closes the innermost scope, and returns the jumps to its end.
    pub fn close_scope(&mut self) -> Vec<Jump> {
        self.targets.pop().map(|target| target.jumps).unwrap_or_default()
    }

    /// Hides a loop's scope from `break`, which in the loop's `else` belongs to an outer loop.
    pub fn hide(&mut self, target: usize) {
        self.targets[target].role = Role::Hidden;
    }

    /// The innermost scope with this role in the current function.
    pub fn loop_target(&self, role: Role) -> Option<usize> {
        let is_candidate = |own: Role| own == role || matches!(own, Role::Return(_));
        let found = self.targets.iter().rposition(|target| is_candidate(target.role));
        found.filter(|&target| self.targets[target].role == role)
    }

    /// The scope of the current function, and the cell for its result.
    pub fn return_target(&self) -> Option<(usize, CellId)> {
        self.targets.iter().enumerate().rev().find_map(|(at, target)| match target.role {
            Role::Return(result) => Some((at, result)),
            _ => None,
        })
    }

    /// Whether nothing has jumped to the end of the innermost scope.
    pub fn has_no_jumps(&self) -> bool {
        self.targets.last().is_some_and(|target| target.jumps.is_empty())
    }

    /// Ends the path with a jump, and returns how many changed cells it carries. A `return` leaves
    /// the function's own variables behind, unless its frame `is_captured`.
    pub fn jump(
        &mut self,
        target: usize,
        site: ExitId,
        variables: &Variables,
        is_captured: bool,
    ) -> usize {
        let Target { role, start, jumps, .. } = &mut self.targets[target];
        // A function's variables are the cells made between its result's cell and its scope.
        let ended = match role {
            Role::Return(result) if !is_captured => result.index() + 1..start.cells(),
            _ => 0..0,
        };
        let changes = variables.changes_since(*start, ended);
        let count = changes.len();
        jumps.push((site, changes));
        self.flow = Flow::Left;
        count
    }

    /// How many jumps each open scope has, for [`Self::forget_jumps`].
    pub fn jump_counts(&self) -> Vec<usize> {
        self.targets.iter().map(|target| target.jumps.len()).collect()
    }

    /// Drops the jumps made since `counts`, for code that is about to be translated again.
    pub fn forget_jumps(&mut self, counts: &[usize]) {
        for (target, &count) in self.targets.iter_mut().zip(counts) {
            target.jumps.truncate(count);
        }
    }
}
