//! The words through which a running kernel and the host talk.
//!
//! Each launch in flight has a slot of [`SLOT_WORDS`] in the status buffer. It starts as zeros, and
//! is zeros again when a launch ends that was not stopped and did not fail or print.

pub const SLOT_WORDS: usize = 32;
/// Once this word is not zero, no further block of the range starts. The host may set it.
pub const STOP: usize = 0;
/// The next block of the range that nobody has taken. The host zeroes it after each pool step.
pub const NEXT_BLOCK: usize = 1;
/// How many words of output the kernel has asked room for.
pub const OUTPUT_LENGTH: usize = 2;
/// A bit for each share of the workspace that a worker is using.
pub const SHARES: usize = 3;
/// How many blocks of a scan have passed on their running total.
pub const SCANNED: usize = 4;
/// How much of the room for work arrays has been taken. Its second half counts the workers that have
/// taken room for privatised arrays.
pub const WORK_TAKEN: usize = 5;
/// The unit in which that counts.
pub const WORK_UNIT_WORDS: usize = 8;
/// Set by a failure on a device without 64-bit atomics. Each half of a word of [`FAILURE`] then
/// holds 8 bits of the piece, under a key of its own.
pub const HAS_NARROW_KEYS: usize = 7;
/// The failure: the message, then each value, cut into 16-bit pieces. Each word holds a piece
/// under the complement of the iteration's number and is written by atomic maximum, so that all
/// words come from the lowest failing iteration with no lock.
pub const FAILURE: usize = 8;
/// The most values that a failure has.
pub const FAILURE_VALUES: usize = 5;

/// The size of the buffer for `print`.
pub const OUTPUT_WORDS: usize = 1 << 23;

/// A message with the bits of its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The number of the message in the kernel's list.
    pub message: usize,
    pub values: Vec<u64>,
}

/// The failure of the lowest iteration that had one.
pub fn failure(slot: &[u64]) -> Option<Record> {
    let words = slot.get(FAILURE..FAILURE + 2 + 4 * FAILURE_VALUES)?;
    let piece = |word: u64| match slot[HAS_NARROW_KEYS] {
        0 => word & 0xffff,
        _ => word >> 24 & 0xff00 | word & 0xff,
    };
    let join = |words: &[u64]| words.iter().rev().fold(0, |all, &word| all << 16 | piece(word));
    (words[0] != 0).then(|| Record {
        message: join(&words[..2]) as usize,
        values: words[2..].chunks(4).map(join).collect(),
    })
}

/// What a launch printed, in the order of its iterations, given the first
/// `min(slot[OUTPUT_LENGTH], OUTPUT_WORDS)` words of the output buffer. A longer length means that
/// some output was lost.
pub fn output(mut words: &[u64]) -> Vec<Record> {
    let mut records = Vec::new();
    // An entry is its length and message in one word, its iteration, and its values.
    while let Some(entry) = words.first().and_then(|head| words.get(..(head >> 32) as usize)) {
        let [head, iteration, values @ ..] = entry else { break };
        let message = *head as u32 as usize;
        records.push((*iteration, Record { message, values: values.to_vec() }));
        words = &words[entry.len()..];
    }
    records.sort_by_key(|(iteration, _)| *iteration);
    records.into_iter().map(|(_, record)| record).collect()
}
