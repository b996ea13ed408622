//! Indented lines, each remembering the Python that it came from.

use granum_ir::Span;

#[derive(Default)]
pub(crate) struct Writer {
    pub lines: Vec<(String, Option<Span>)>,
    /// The Python behind the lines written next.
    pub span: Option<Span>,
    depth: usize,
}

impl Writer {
    /// Writes lines. One that starts with `}` or ends with `{` changes the indentation.
    pub fn line(&mut self, text: &str) {
        for line in text.split('\n').map(str::trim) {
            self.depth -= usize::from(line.starts_with('}') && self.depth > 0);
            let indent = if line.is_empty() { 0 } else { 4 * self.depth };
            self.lines.push((format!("{:indent$}{line}", ""), self.span));
            self.depth += usize::from(line.ends_with('{'));
        }
    }

    /// Writes all the lines of another writer at the present indentation.
    pub fn append(&mut self, other: &Self) {
        for (text, span) in &other.lines {
            self.span = *span;
            self.line(text);
        }
        self.span = None;
    }
}
