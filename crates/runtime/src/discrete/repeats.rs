//! Notices a large borrowed array that is copied to the device at launch after launch.

use std::ops::Range;

use parking_lot::Mutex;

use super::regions::Region;
use crate::Caller;

/// Copying less costs about as much as the launch itself.
const LARGE_BYTES: usize = 1 << 20;
const TOO_OFTEN: u32 = 10;
const MOST_REMEMBERED: usize = 32;

/// The latest large spans and how often each came, until the warning has been given.
type Counts = Option<Vec<(Range<usize>, u32)>>;
static COUNTS: Mutex<Counts> = Mutex::new(Some(Vec::new()));

pub(super) fn warn_of_repeats(regions: &[Region], caller: &mut dyn Caller) {
    let borrowed = regions.iter().filter(|region| region.storage.is_none());
    for span in borrowed.map(|region| &region.span).filter(|span| span.len() >= LARGE_BYTES) {
        if is_too_often(span) {
            caller.warn(&format!(
                "an array of {} MiB has been copied between host and device for {TOO_OFTEN} launches; \
                 to keep it on the device, copy it into a pk.View and hold no NumPy alias of that",
                span.len() >> 20
            ));
        }
    }
}

fn is_too_often(span: &Range<usize>) -> bool {
    let mut guard = COUNTS.lock();
    let Some(counts) = &mut *guard else { return false };
    let known = counts.iter().position(|(seen, _)| seen == span);
    let count = known.map_or(0, |position| counts.remove(position).1) + 1;
    if counts.len() == MOST_REMEMBERED {
        counts.remove(0);
    }
    counts.push((span.clone(), count));
    guard.take_if(|_| count == TOO_OFTEN).is_some()
}
