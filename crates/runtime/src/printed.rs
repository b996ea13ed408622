//! The records that a kernel printed, as the runtime hands them back for formatting.

use granum_launch::status;

/// What a launch printed, whether or not it failed.
#[derive(Default)]
pub struct Printed {
    pub records: Vec<status::Record>,
    /// Whether some was lost.
    pub is_cut: bool,
}

impl Printed {
    /// `words` is the start of the output buffer, and `length` the room that the kernel asked for.
    pub(crate) fn new(words: &[u64], length: u64) -> Self {
        Self { records: status::output(words), is_cut: length > words.len() as u64 }
    }
}
