//! Runs a work-group on one thread.
//!
//! If the kernel has a barrier, each work-item is a coroutine that yields there, and the thread
//! resumes them in turn. Otherwise the work-items simply run one after another.

use std::cell::Cell;
use std::ops::Range;
use std::ptr;

use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use memmap2::MmapMut;

use crate::error::{Error, zeroed_words};

/// Room beside the kernel's own frames, for the math library and for signal handlers.
const SPARE_STACK_BYTES: usize = 48 << 10;
/// Stacks a whole number of pages apart would compete for the same few cache sets.
const STAGGER_BYTES: usize = 320;
const LOCAL_ALIGNMENT_WORDS: usize = 16;

/// A kernel function, in the calling convention of ELF systems. It takes the argument words and
/// local memory.
#[cfg(target_arch = "x86_64")]
pub(crate) type Entry = unsafe extern "sysv64" fn(*const u64, *mut u64);
#[cfg(not(target_arch = "x86_64"))]
pub(crate) type Entry = unsafe extern "C" fn(*const u64, *mut u64);

/// One step of a launch.
pub(super) struct Call {
    pub entry: Entry,
    pub words: *const u64,
    pub local_bytes: usize,
    /// The stack that a work-item needs, if it may wait at a barrier.
    pub stack_bytes: Option<usize>,
    pub group_size: usize,
    pub groups: usize,
}

/// What the running work-item may ask about itself.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub local_id: usize,
    pub group_id: usize,
    pub group_size: usize,
    pub groups: usize,
}

thread_local! {
    pub(super) static ITEM: Cell<Item> =
        const { Cell::new(Item { local_id: 0, group_id: 0, group_size: 1, groups: 1 }) };
    /// That of the running coroutine, or null.
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(ptr::null()) };
}

/// Returns when every work-item of the group has got here.
pub(super) fn barrier() {
    let own = YIELDER.get();
    // SAFETY: a yielder lives on its coroutine's stack, which is the one that is running.
    if let Some(yielder) = unsafe { own.as_ref() } {
        yielder.suspend(());
        YIELDER.set(own);
    }
}

/// The memory of one thread's work-groups.
#[derive(Default)]
pub(super) struct Groups {
    local: Vec<u64>,
    stacks: Option<MmapMut>,
}

impl Groups {
    /// # Safety
    /// The call's words describe live memory.
    pub unsafe fn run(&mut self, call: &Call, groups: Range<usize>) -> Result<(), Error> {
        let &Call { entry, words, group_size, .. } = call;
        let local = self.local_memory(call.local_bytes)?;
        let become_item = |group_id, local_id| {
            ITEM.set(Item { local_id, group_id, group_size, groups: call.groups });
        };
        let Some(stack_bytes) = call.stack_bytes.filter(|_| group_size > 1) else {
            for (group, item) in groups.flat_map(|group| (0..group_size).map(move |it| (group, it)))
            {
                become_item(group, item);
                // SAFETY: passed on to the caller.
                unsafe { entry(words, local) };
            }
            return Ok(());
        };
        let size = (stack_bytes + SPARE_STACK_BYTES).next_multiple_of(4096) + STAGGER_BYTES;
        let start = self.stacks(size * group_size)?;
        let mut running = Vec::with_capacity(group_size);
        for group in groups {
            running.extend((0..group_size).map(|item| {
                let stack = Slice(start + item * size..start + (item + 1) * size);
                let body = move |yielder: &Yielder<(), ()>, ()| {
                    YIELDER.set(yielder);
                    // SAFETY: passed on to the caller. Every coroutine ends in the loop below.
                    unsafe { entry(words, local) };
                };
                (item, Coroutine::with_stack(stack, body))
            }));
            while !running.is_empty() {
                running.retain_mut(|(item, coroutine)| {
                    become_item(group, *item);
                    matches!(coroutine.resume(()), CoroutineResult::Yield(()))
                });
            }
        }
        YIELDER.set(ptr::null());
        Ok(())
    }

    fn local_memory(&mut self, bytes: usize) -> Result<*mut u64, Error> {
        let words = bytes.div_ceil(8) + LOCAL_ALIGNMENT_WORDS;
        if self.local.len() < words {
            self.local = zeroed_words(words)?;
        }
        let skipped = (self.local.as_ptr().addr() / 8).wrapping_neg() % LOCAL_ALIGNMENT_WORDS;
        Ok(self.local[skipped..].as_mut_ptr())
    }

    /// The address of room for all stacks. One mapping for each, with its guard page, would pass
    /// the system's limit on mappings; they need no guard, since their sizes are known.
    fn stacks(&mut self, bytes: usize) -> Result<usize, Error> {
        let stacks = match self.stacks.take().filter(|stacks| stacks.len() >= bytes) {
            Some(stacks) => stacks,
            None => MmapMut::map_anon(bytes).map_err(|error| {
                Error::OutOfMemory(format!(
                    "cannot allocate {bytes} bytes for a team's stacks: {error}"
                ))
            })?,
        };
        Ok(self.stacks.insert(stacks).as_mut_ptr().expose_provenance())
    }
}

/// The addresses of one work-item's stack.
struct Slice(Range<usize>);

// SAFETY: the range is aligned, writable, and no other coroutine's. It has no guard page, but is
// larger than all the kernel's frames together, and kernels do not recurse.
unsafe impl Stack for Slice {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0.end).unwrap_or(StackPointer::MAX)
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.0.start).unwrap_or(StackPointer::MIN)
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        corosensei::stack::StackTebFields {
            StackBase: self.0.end,
            StackLimit: self.0.start,
            DeallocationStack: self.0.start,
            GuaranteedStackBytes: 0,
        }
    }

    #[cfg(windows)]
    fn update_teb_fields(&mut self, _: usize, _: usize) {}
}
