//! The memory of one call of a whole function.
//!
//! The function names the blocks that it still uses, and the rest become spares for its next
//! allocations. So a loop's temporaries come from the system only in its first trips.

use std::alloc::{Layout, alloc, alloc_zeroed, dealloc};
use std::slice::from_raw_parts;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::array::Array;
use crate::caller::Caller;
use crate::error::Error;
use crate::storage::{Access, Storage};

const ALIGNMENT: usize = 64;
/// A block of this size would come straight from the system, which clears each page at its first
/// use. That takes as long as a simple kernel does, so such blocks are kept between calls too.
const LARGE_BYTES: usize = 128 << 10;
const MOST_SPARES: usize = 32;
const MOST_SPARE_BYTES: usize = 512 << 20;
const MOST_SMALL_SPARE_BYTES: usize = 32 << 20;
/// Collections that visit no more blocks and words than this happen at each allocation.
const CHEAP_COLLECTION: usize = 64;

static LARGE_SPARES: Mutex<Vec<Allocation>> = Mutex::new(Vec::new());

struct Allocation {
    start: *mut u8,
    layout: Layout,
    /// Of the aligned part.
    address: usize,
    bytes: usize,
}

// SAFETY: it owns its memory.
unsafe impl Send for Allocation {}
// SAFETY: a shared reference gives access to nothing but numbers.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn new(bytes: usize, is_zeroed: bool) -> Option<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        // Arrays that start at the same place in a page would compete for the same lines of the cache.
        let stagger =
            if bytes < LARGE_BYTES { 0 } else { COUNT.fetch_add(1, Relaxed) % 8 * 5 * ALIGNMENT };
        let layout = Layout::from_size_align(bytes.checked_add(ALIGNMENT + stagger)?, 8).ok()?;
        // SAFETY: the size is not zero.
        let start = unsafe { if is_zeroed { alloc_zeroed(layout) } else { alloc(layout) } };
        let address = start.expose_provenance().next_multiple_of(ALIGNMENT) + stagger;
        #[cfg(target_os = "linux")]
        if bytes >= 4 << 20 && !start.is_null() {
            let page = address.next_multiple_of(4096);
            // SAFETY: the range lies in the allocation, and the advice changes no contents.
            unsafe { libc::madvise(page as *mut _, bytes - (page - address), libc::MADV_HUGEPAGE) };
        }
        (!start.is_null()).then(|| Self { start, layout, address, bytes })
    }

    fn fits(&self, bytes: usize) -> bool {
        self.bytes >= bytes && self.bytes - bytes <= (bytes / 2).max(4 * ALIGNMENT)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it so.
        unsafe { dealloc(self.start, self.layout) };
    }
}

/// Memory that the heap gave out.
pub struct Block {
    allocation: Option<Allocation>,
    /// Tracks a copy on a GPU.
    pub storage: Option<Arc<Storage>>,
    holds_addresses: bool,
    /// The mark of a collection that is under way.
    is_used: bool,
}

impl Block {
    /// `is_tracked` gives it a storage.
    pub fn new(bytes: usize, is_zeroed: bool, is_tracked: bool) -> Option<Self> {
        let bytes = rounded(bytes)?;
        let take = |mut spares: parking_lot::MutexGuard<Vec<Allocation>>| {
            let position = spares.iter().rposition(|spare| spare.fits(bytes))?;
            Some(spares.remove(position))
        };
        // A child of `fork` may find the lock held for good. A GPU makes its own zeros.
        let spare = (bytes >= LARGE_BYTES && !is_tracked)
            .then(|| LARGE_SPARES.try_lock().and_then(take))
            .flatten();
        if let Some(spare) = spare.as_ref().filter(|_| is_zeroed) {
            // SAFETY: nothing else refers to a spare.
            unsafe { (spare.address as *mut u8).write_bytes(0, bytes) };
        }
        let allocation = spare.or_else(|| Allocation::new(bytes, is_zeroed || is_tracked))?;
        let storage = is_tracked
            .then(|| Arc::new(Storage::new(allocation.address..allocation.address + bytes, true)));
        Some(Self { allocation: Some(allocation), storage, holds_addresses: false, is_used: false })
    }

    pub fn address(&self) -> usize {
        self.allocation.as_ref().map_or(0, |it| it.address)
    }

    pub fn bytes(&self) -> usize {
        self.allocation.as_ref().map_or(0, |it| it.bytes)
    }

    fn clear(&self, bytes: usize, caller: &mut dyn Caller) -> Result<(), Error> {
        if let Some(storage) = &self.storage {
            let (extents, strides) = (vec![self.bytes() as i64 / 8].into(), vec![8].into());
            let array = Array {
                address: self.address(),
                element_bytes: 8,
                extents,
                strides,
                ..Array::default()
            };
            if (Array { storage: Some(storage.clone()), is_exclusive: true, ..array })
                .fill_on_device(&[0; 8], caller)?
            {
                return Ok(());
            }
            // SAFETY: the block is live.
            unsafe { storage.access(Access::Overwrite, caller) }?;
        }
        // SAFETY: the block has that many bytes.
        unsafe { (self.address() as *mut u8).write_bytes(0, bytes) };
        Ok(())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let is_kept = |it: &mut Allocation| (LARGE_BYTES..=MOST_SPARE_BYTES).contains(&it.bytes);
        if let Some(allocation) =
            self.allocation.take_if(is_kept).filter(|_| self.storage.is_none())
            && let Some(mut spares) = LARGE_SPARES.try_lock()
        {
            spares.push(allocation);
            trim(&mut spares, |it| it.bytes);
        }
    }
}

/// The size of the block for some bytes. Similar sizes share blocks.
fn rounded(bytes: usize) -> Option<usize> {
    bytes.checked_next_multiple_of((bytes / 16).next_power_of_two().max(ALIGNMENT))
}

/// Drops the oldest spares beyond the limits.
fn trim<T>(spares: &mut Vec<T>, bytes: impl Fn(&T) -> usize) {
    while spares.len() > MOST_SPARES || spares.iter().map(&bytes).sum::<usize>() > MOST_SPARE_BYTES
    {
        spares.remove(0);
    }
}

#[derive(Default)]
pub struct Heap {
    /// Whether arrays may move to a GPU.
    is_tracked: bool,
    /// By their addresses.
    live: FxHashMap<usize, Block>,
    /// Those that are large or tracked, oldest first.
    spares: Vec<Block>,
    /// The others by their sizes, and the sum of those. A derivative frees thousands at a time.
    small_spares: FxHashMap<usize, Vec<Block>>,
    small_bytes: usize,
    /// How much more must be allocated before a costly collection is worth repeating.
    debt: usize,
}

impl Heap {
    pub fn new(is_tracked: bool) -> Self {
        Self { is_tracked, ..Self::default() }
    }

    /// The address of a new block, or `None` if there is no room. One that `holds_addresses` keeps
    /// each block whose address it holds.
    pub fn allocate(
        &mut self,
        bytes: usize,
        is_zeroed: bool,
        holds_addresses: bool,
        caller: &mut dyn Caller,
    ) -> Result<Option<usize>, Error> {
        let is_tracked = self.is_tracked && !holds_addresses;
        let mut block = if let Some(spare) = self.take_spare(bytes, is_tracked) {
            is_zeroed
                .then(|| spare.clear(if holds_addresses { spare.bytes() } else { bytes }, caller))
                .transpose()?;
            spare
        } else {
            trim(&mut self.spares, Block::bytes);
            let Some(block) = Block::new(bytes, is_zeroed, is_tracked) else { return Ok(None) };
            block
        };
        let address = block.address();
        block.holds_addresses = holds_addresses;
        self.debt = self.debt.saturating_sub(1 + bytes / 256);
        self.live.insert(address, block);
        Ok(Some(address))
    }

    fn take_spare(&mut self, bytes: usize, is_tracked: bool) -> Option<Block> {
        let size = rounded(bytes)?;
        if size < LARGE_BYTES && !is_tracked {
            return self.small_spares.get_mut(&size)?.pop().inspect(|_| self.small_bytes -= size);
        }
        let fits = |it: &Block| {
            it.storage.is_some() == is_tracked
                && it.allocation.as_ref().is_some_and(|it| it.fits(bytes))
        };
        self.spares.iter().rposition(fits).map(|position| self.spares.remove(position))
    }

    /// Takes back each block that these addresses do not lead to. Other numbers may be among them.
    pub fn keep(&mut self, addresses: &[u64]) {
        if self.debt > 0 {
            return;
        }
        let (mut pending, mut work) = (SmallVec::<[&[u64]; 4]>::from_slice(&[addresses]), 0);
        while let Some(words) = pending.pop() {
            work += words.len() / 4;
            for &word in words {
                if let Some(block) = self.live.get_mut(&(word as usize))
                    && !std::mem::replace(&mut block.is_used, true)
                    && block.holds_addresses
                {
                    // SAFETY: the block is live, and was cleared.
                    pending.push(unsafe { from_raw_parts(word as *const u64, block.bytes() / 8) });
                }
            }
        }
        for (_, block) in self.live.extract_if(|_, block| !std::mem::take(&mut block.is_used)) {
            let size = block.bytes();
            if size >= LARGE_BYTES || block.storage.is_some() {
                self.spares.push(block);
                continue;
            }
            // Sizes that are no longer asked for must not keep others out.
            if self.small_bytes > MOST_SMALL_SPARE_BYTES {
                (self.small_spares, self.small_bytes) = Default::default();
            }
            self.small_bytes += size;
            self.small_spares.entry(size).or_default().push(block);
        }
        self.spares.drain(..self.spares.len().saturating_sub(MOST_SPARES));
        // A collection visits the table's empty places too.
        self.live.shrink_to(4 * self.live.len() + CHEAP_COLLECTION / 4);
        let work = work + self.live.len();
        self.debt = if work > CHEAP_COLLECTION { 2 * work } else { 0 };
    }

    pub fn find(&self, address: usize) -> Option<&Block> {
        self.live.get(&address)
    }

    /// Gives up a block, which lives on outside the heap.
    pub fn take(&mut self, address: usize) -> Option<Block> {
        self.live.remove(&address)
    }
}
