//! Limits on work, so that no source can keep the translator busy for long or overflow its stack.
//!
//! Steps add up over all the attempts at a translation. Once a limit is passed, every later
//! [`Budget::spend`] fails too.

use crate::fault::{Code, Outcome};

/// How many expressions and statements a kernel may have once its calls are inlined.
const MAX_STEPS: usize = 2_000_000;
/// How deep expressions, blocks and calls may nest, all together.
const MAX_DEPTH: usize = 3000;

#[derive(Default)]
pub struct Budget {
    steps: usize,
    depth: usize,
}

impl Budget {
    /// Counts work in a place that cannot fail. The next [`Self::spend`] checks the total.
    pub fn charge(&mut self, steps: usize) {
        self.steps = self.steps.saturating_add(steps);
    }

    /// Counts work, and fails if a limit is passed.
    pub fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.charge(steps);
        let excess = if self.depth > MAX_DEPTH {
            self.steps = usize::MAX;
            format!("expressions, blocks and calls nest more than {MAX_DEPTH} deep")
        } else if self.steps > MAX_STEPS {
            format!("the kernel has more than {MAX_STEPS} operations once its calls are inlined")
        } else {
            return Ok(());
        };
        Err(Code::TooLarge.says(excess).help("use loops, or split the kernel in two"))
    }

    /// Goes one level deeper, until the matching [`Self::ascend`].
    pub fn descend(&mut self) {
        self.depth += 1;
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    pub fn depth(&self) -> usize {
        self.depth
    }
}
