//! The errors that one attempt has found.
//!
//! Each has a span and the calls that led there. A span gets at most one error of each code, however
//! often its code is inlined or its loop is translated. This part also knows whether code was
//! skipped without an error, so that a kernel with a gap is never taken for a finished one.

use granum_ir::{Diagnostic, Label, Severity, Span};

use super::calls::CallStack;
use crate::fault::{Code, Stop};

const MAX_DIAGNOSTICS: usize = 50;
/// How many calls a report shows on the way to a fault.
const MAX_CALLERS_SHOWN: usize = 4;

#[derive(Default)]
pub struct Diagnostics {
    found: Vec<Diagnostic>,
    is_incomplete: bool,
}

impl Diagnostics {
    /// Turns a fault into a diagnostic at `span`, and gives the stop to pass on in its place.
    pub fn record(&mut self, stop: Stop, span: Span, calls: &CallStack) -> Stop {
        // A silent stop with no error before it would leave code out unnoticed.
        self.is_incomplete |= matches!(stop, Stop::Silent) && self.found.is_empty();
        let Stop::Fault(fault) = stop else { return stop };
        let is_repeat =
            |known: &Diagnostic| known.primary.span == span && known.code == fault.code.name();
        if self.found.len() < MAX_DIAGNOSTICS && !self.found.iter().any(is_repeat) {
            let mut related = fault.related;
            related.extend(
                calls
                    .callers()
                    .take(MAX_CALLERS_SHOWN)
                    .map(|(span, name)| Label { span, text: format!("in this call of `{name}`") }),
            );
            self.found.push(Diagnostic {
                severity: Severity::Error,
                code: fault.code.name(),
                message: fault.message,
                primary: Label { span, text: fault.label },
                related,
                help: fault.help,
            });
        }
        Stop::Silent
    }

    /// Skips the current code without an error, for the next attempt to translate.
    pub fn postpone(&mut self) -> Stop {
        self.is_incomplete = true;
        Stop::Silent
    }

    /// Whether some code was skipped without an error.
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    pub fn has(&self, code: Code) -> bool {
        self.found.iter().any(|found| found.code == code.name())
    }

    pub fn count(&self) -> usize {
        self.found.len()
    }

    /// Removes and returns all but the first `count` errors.
    pub fn take_after(&mut self, count: usize) -> Vec<Diagnostic> {
        self.found.split_off(count)
    }

    /// Withdraws the errors of this code, apart from those among the first `count` errors.
    pub fn withdraw_after(&mut self, count: usize, code: Code) {
        let later = self.take_after(count).into_iter();
        self.found.extend(later.filter(|found| found.code != code.name()));
    }
}
