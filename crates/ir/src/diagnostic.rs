//! Reports that point at the user's Python.

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError,
    MietteSpanContents, Report, SourceCode, SourceSpan, SpanContents, ThemeStyles,
};

use crate::{Arena, Source, Span};

/// How many characters of a very long line are shown on each side of a label's start.
const REACH: usize = 160;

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
    /// The whole report, with the lines it points at. It ends with a line break.
    ///
    /// No character of the user's text can control a terminal.
    pub fn render(&self, sources: &Arena<Source>, colour: bool) -> String {
        let (word, ansi) = match self.severity {
            Severity::Error => ("error", 31),
            Severity::Warning => ("warning", 33),
        };
        let paint = |text: &str, ansi| match colour {
            true => format!("\x1b[1;{ansi}m{text}\x1b[0m"),
            false => text.to_owned(),
        };
        let heading = paint(&format!("{word}[{}]", self.code), ansi);
        let mut report = format!("{heading}: {}\n", harmless(&self.message, &['\n', '\t']));
        let mut excerpts: Vec<Excerpt> = Vec::new();
        for label in [&self.primary].into_iter().chain(&self.related) {
            let new = Excerpt::of(label, sources);
            let is_same = |old: &&mut Excerpt| old.place() == new.place();
            match excerpts.iter_mut().find(is_same) {
                Some(old) => old.add(new.labels),
                None => excerpts.push(new),
            }
        }
        report.extend(excerpts.into_iter().map(|excerpt| excerpt.draw(colour)));
        if let Some(help) = &self.help {
            report += &format!("  {}: {}\n", paint("help", 36), harmless(help, &[]));
        }
        report
    }
}

/// Replaces each character that moves the cursor or reorders text, apart from those `allowed`.
fn harmless(text: &str, allowed: &[char]) -> String {
    let is_bidirectional = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_harmful = |c: char| (c.is_control() || is_bidirectional(c)) && !allowed.contains(&c);
    text.replace(is_harmful, "\u{fffd}")
}

/// One line of source and its labels, of which the first gives the column in the heading.
struct Excerpt {
    filename: String,
    line: u32,
    /// The characters of the line before `text`.
    skipped: usize,
    text: String,
    labels: Vec<LabeledSpan>,
}

impl Excerpt {
    /// A span of several lines is shown by its first.
    fn of(label: &Label, sources: &Arena<Source>) -> Self {
        let source = &sources[label.span.source];
        let (before, after) =
            source.text.split_at(source.text.floor_char_boundary(label.span.start as usize));
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.split('\n').next().unwrap_or_default();
        let marked = &after
            [..after.floor_char_boundary(label.span.end.saturating_sub(label.span.start) as usize)];
        let skipped = before.chars().count().saturating_sub(REACH);
        let shown = |text: &str| harmless(&text.chars().take(REACH).collect::<String>(), &['\t']);
        let before = shown(&before.chars().skip(skipped).collect::<String>());
        let text = Some(harmless(&label.text, &[])).filter(|text| !text.is_empty());
        Self {
            filename: harmless(&source.filename, &[]),
            line: source.line_of(label.span.start),
            skipped,
            labels: vec![LabeledSpan::new_primary_with_span(
                text,
                (before.len(), shown(marked).len()),
            )],
            text: format!("{before}{}\n", shown(after)),
        }
    }

    fn place(&self) -> (&str, u32, usize, &str) {
        (&self.filename, self.line, self.skipped, &self.text)
    }

    fn add(&mut self, labels: Vec<LabeledSpan>) {
        for new in labels {
            if self.labels.iter().all(|old| old.inner() != new.inner()) {
                self.labels
                    .push(LabeledSpan::new_with_span(new.label().map(String::from), *new.inner()));
            }
        }
    }

    fn draw(mut self, colour: bool) -> String {
        let styles = if colour { ThemeStyles::ansi() } else { ThemeStyles::none() };
        let handler =
            GraphicalReportHandler::new_themed(GraphicalTheme { styles, ..GraphicalTheme::none() });
        let labelled = MietteDiagnostic::new("").with_labels(std::mem::take(&mut self.labels));
        let mut drawn = String::new();
        // Writing to a string cannot fail.
        handler
            .render_report(&mut drawn, Report::new(labelled).with_source_code(self).as_ref())
            .ok();
        // What precedes the frame is miette's heading for the empty message.
        let frame = drawn.lines().skip_while(|line| !line.contains(",-["));
        frame.map(|line| format!("{}\n", line.trim_end())).collect()
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let column = self.skipped
            + self.text.get(..span.offset()).map_or(0, |before| before.chars().count());
        let (name, line) = (self.filename.clone(), self.line.saturating_sub(1) as usize);
        let whole = (0, self.text.len()).into();
        Ok(Box::new(MietteSpanContents::new_named(
            name,
            self.text.as_bytes(),
            whole,
            line,
            column,
            1,
        )))
    }
}
