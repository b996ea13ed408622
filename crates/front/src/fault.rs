//! Why the translation of an expression or statement ended early.
//!
//! A [`Fault`] travels up to the nearest piece of syntax, which records it with its own span and
//! passes [`Stop::Silent`] on. So each mistake is reported once, and nothing that follows from it.

use granum_ir::{Label, Span};

pub type Outcome<T> = Result<T, Stop>;

#[derive(Debug)]
pub enum Stop {
    Fault(Box<Fault>),
    /// The reason is already recorded, or a value is unknown.
    Silent,
    /// The code raises on every path, so nothing after it runs.
    Diverged,
}

#[derive(Debug)]
pub struct Fault {
    pub code: Code,
    pub message: String,
    pub label: String,
    pub related: Vec<Label>,
    pub help: Option<String>,
}

macro_rules! codes {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($variant),* }

        /// Every code that a translation error can have. Each has an entry in `docs/errors.md`.
        pub const CODES: &[&str] = &[$($name),*];
    };
}

codes! {
    Accumulator "accumulator",
    Aliasing "aliasing",
    BadCall "bad-call",
    BadFormat "bad-format",
    BadIndex "bad-index",
    Internal "internal",
    NoSource "no-source",
    NotConstant "not-constant",
    ReadOnly "read-only",
    Recursion "recursion",
    Shape "shape-mismatch",
    Syntax "syntax",
    Team "team",
    TooLarge "too-large",
    TypeConflict "type-conflict",
    TypeMismatch "type-mismatch",
    Unassigned "unassigned",
    UnknownAttribute "unknown-attribute",
    UnknownName "unknown-name",
    Unsupported "unsupported",
    UnusedResult "unused-result",
}

impl Code {
    pub fn name(self) -> &'static str {
        CODES[self as usize]
    }

    pub fn says(self, message: impl Into<String>) -> Stop {
        let (message, label) = (message.into(), String::new());
        Stop::Fault(Box::new(Fault { code: self, message, label, related: Vec::new(), help: None }))
    }
}

impl Stop {
    fn amend(mut self, change: impl FnOnce(&mut Fault)) -> Self {
        if let Self::Fault(fault) = &mut self {
            change(fault);
        }
        self
    }

    pub fn help(self, text: impl Into<String>) -> Self {
        self.amend(|fault| fault.help = Some(text.into()))
    }

    /// Sets the text under the faulty code.
    pub fn label(self, text: impl Into<String>) -> Self {
        self.amend(|fault| fault.label = text.into())
    }

    /// Points at another place that explains the fault.
    pub fn also(self, span: Span, text: impl Into<String>) -> Self {
        self.amend(|fault| fault.related.push(Label { span, text: text.into() }))
    }

    /// Replaces the help with the candidate that `name` is a likely typo of, if there is one.
    pub fn suggest(self, name: &str, candidates: impl IntoIterator<Item: AsRef<str>>) -> Self {
        match nearest(name, candidates) {
            Some(near) => self.help(format!("did you mean `{near}`?")),
            None => self,
        }
    }
}

/// The candidate that `name` is most likely a typo of. The earliest wins a tie.
pub fn nearest(name: &str, candidates: impl IntoIterator<Item: AsRef<str>>) -> Option<String> {
    let lower = name.to_lowercase();
    let allowed = name.chars().count() / 3;
    let distance = |other: &str| strsim::osa_distance(&lower, &other.to_lowercase());
    (candidates.into_iter())
        .filter(|other| other.as_ref() != name && other.as_ref().len().abs_diff(name.len()) < 16)
        .map(|other| (distance(other.as_ref()), other))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, other)| other.as_ref().to_owned())
}

/// A number with its noun, as in "1 argument" and "2 arguments".
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
