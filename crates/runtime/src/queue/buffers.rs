//! Device memory. Allocating it takes a driver up to milliseconds, so freed buffers are kept for
//! reuse, which is safe at once because all commands go through one queue in order.

use std::ops::Deref;

use parking_lot::Mutex;

use crate::Error;
use crate::backend::{Buffer, Memory, Queue};

const MAX_SPARES: usize = 64;

pub(crate) struct Allocator {
    device: &'static str,
    memory: &'static dyn Memory,
    /// With their sizes, oldest first.
    spares: Mutex<Vec<(usize, Box<dyn Buffer>)>>,
}

/// A buffer that returns to its allocator.
pub(crate) struct Lease {
    allocator: &'static Allocator,
    pub bytes: usize,
    buffer: std::mem::ManuallyDrop<Box<dyn Buffer>>,
}

impl Allocator {
    pub fn new(device: &'static str, memory: &'static dyn Memory) -> Self {
        Self { device, memory, spares: Mutex::default() }
    }

    /// At least `bytes`, in whole words, with any contents.
    pub fn lease(&'static self, queue: &dyn Queue, bytes: usize) -> Result<Lease, Error> {
        let out_of_memory = || {
            let (name, memory_bytes) = (self.device, self.memory.total_bytes());
            Error::OutOfMemory(format!(
                "cannot allocate {bytes} bytes on {name}, which has {memory_bytes} in all"
            ))
        };
        if bytes as u64 > self.memory.total_bytes() {
            return Err(out_of_memory());
        }
        let bytes = bytes.max(8).next_multiple_of(8);
        let mut spares = self.spares.lock();
        let fits =
            |(size, _): &(usize, Box<dyn Buffer>)| (bytes..=bytes + bytes / 8).contains(size);
        let spare = spares.iter().rposition(fits).map(|position| spares.remove(position));
        drop(spares);
        let (bytes, buffer) = match spare {
            Some(spare) => spare,
            None => {
                let buffer = self.allocate(queue, bytes).or_else(|_| {
                    self.spares.lock().clear();
                    queue.finish()?;
                    self.allocate(queue, bytes)
                });
                let is_full = |error: &Error| matches!(error, Error::OutOfMemory(_));
                (
                    bytes,
                    buffer
                        .map_err(|error| if is_full(&error) { out_of_memory() } else { error })?,
                )
            }
        };
        Ok(Lease { allocator: self, bytes, buffer: std::mem::ManuallyDrop::new(buffer) })
    }

    fn allocate(&self, queue: &dyn Queue, bytes: usize) -> Result<Box<dyn Buffer>, Error> {
        let buffer = self.memory.allocate(bytes)?;
        // Drivers allocate at the first use, which is too late to recover.
        queue.clear((&*buffer, 0), 8)?;
        Ok(buffer)
    }
}

impl Deref for Lease {
    type Target = dyn Buffer;

    fn deref(&self) -> &dyn Buffer {
        &**self.buffer
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if crate::process::is_forked() {
            return;
        }
        let limit = self.allocator.memory.total_bytes() as usize / 8;
        let mut spares = self.allocator.spares.lock();
        // SAFETY: the field is not used again.
        spares.push((self.bytes, unsafe { std::mem::ManuallyDrop::take(&mut self.buffer) }));
        while spares.len() > MAX_SPARES || spares.iter().map(|spare| spare.0).sum::<usize>() > limit
        {
            spares.remove(0);
        }
    }
}
