//! Python source text and positions in it.

use crate::Id;

pub type SourceId = Id<Source>;

/// Whole lines of a Python file, as written apart from line endings, which are `\n`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub filename: String,
    /// The number in the file, from 1, of the first line of `text`.
    pub first_line: u32,
    pub text: String,
}

impl Source {
    /// The number in the file of the line that holds this byte.
    pub fn line_of(&self, offset: u32) -> u32 {
        let before = self.text.bytes().take(offset as usize);
        self.first_line + before.filter(|&byte| byte == b'\n').count() as u32
    }
}

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub source: SourceId,
    pub start: u32,
    pub end: u32,
}
