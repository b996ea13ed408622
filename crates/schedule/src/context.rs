//! What a schedule is given, and how it refuses.

use granum_ir::{Kernel, Span};
use granum_launch::Target;

pub(crate) struct Context<'a> {
    /// Without its body, which the schedule holds while passes add locals and expressions here.
    pub kernel: Kernel,
    pub target: &'a Target,
    /// Whether the iterations must run one at a time, in order.
    pub is_serial: bool,
    /// Whether the words that hold an array of 8- or 16-bit elements may reach beyond it.
    pub has_partial_words: bool,
}

impl Context<'_> {
    /// Leaves a remark on the kernel's range.
    pub fn remark(&mut self, topic: &'static str, outcome: Result<String, String>) {
        self.kernel.remark(self.kernel.span, topic, outcome);
    }

    /// What was chosen, if anything. Otherwise a remark says what stood in the way.
    pub fn attempt<T>(
        &mut self,
        span: Span,
        topic: &'static str,
        outcome: Result<T, String>,
    ) -> Option<T> {
        outcome.map_err(|obstacle| self.kernel.remark(span, topic, Err(obstacle))).ok()
    }
}

/// A kernel or launch that the device cannot run.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Unfit {
    pub message: String,
    /// The line to blame, if it is the kernel and not the launch.
    pub span: Option<Span>,
}
