//! Reports that point at the user's Python.

use crate::{Arena, Source, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// The heading of its entry in `docs/errors.md`, such as `unknown-name`.
    pub code: &'static str,
    pub message: String,
    /// Where the fault is.
    pub primary: Label,
    /// Other places that explain it, possibly in other files.
    pub related: Vec<Label>,
    pub help: Option<String>,
}

impl Diagnostic {
    /// The whole report, with the lines it points at.
    pub fn render(&self, sources: &Arena<Source>, _colour: bool) -> String {
        let source = &sources[self.primary.span.source];
        let line = source.line_of(self.primary.span.start);
        format!("{}:{line}: {}", source.filename, self.message)
    }
}
