//! Launches on a device with memory of its own.
//!
//! Borrowed arrays are copied there and back around each launch. Views that nothing else can
//! reach stay there, and a launch that has only those and returns nothing is just queued. Other
//! libraries' GPU arrays are used where they are, and a launch on them waits if it can fail.

mod buffers;
mod events;
mod export;
mod graphs;
mod mirror;
mod postbox;
mod regions;
mod repeats;
mod stream;
mod streams;
mod transfer;

use std::cell::Cell;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Acquire;

use granum_launch::{Launch, Parameter, status};
use parking_lot::{Mutex, MutexGuard};
use smallvec::{SmallVec, smallvec};

use self::buffers::Allocator;
pub use self::export::Export;
use self::graphs::Graphs;
pub(crate) use self::mirror::Mirror;
use self::regions::{Region, regions};
use self::stream::{Stream, Wanted};
use self::streams::Streams;
use self::transfer::{Direction, Staging, Transfer};
use crate::backend::{Argument, Backend, Interop, Memory};
use crate::caller::POLL_INTERVAL;
use crate::error::zeroed_words;
use crate::packing::copy_elements;
use crate::storage::Place;
use crate::work::{Outcome, Printed, Words, Work};
use crate::{Access, Array, Caller, Error, Storage, process, profile};

pub(crate) struct Discrete {
    workers: usize,
    allocator: Allocator,
    interop: Option<&'static dyn Interop>,
    state: Mutex<State>,
    /// Whether an export has ended since the last wait for other libraries' kernels.
    must_synchronise: AtomicBool,
}

struct State {
    stream: Stream,
    staging: Staging,
    graphs: Option<Graphs>,
}

thread_local! {
    /// A wait runs signal handlers, which must not wait for the lock that their thread holds.
    static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) };
}

struct Locked<'a>(MutexGuard<'a, State>);

impl Discrete {
    pub fn new(
        backend: &'static dyn Backend,
        memory: &'static dyn Memory,
        threads: usize,
    ) -> Result<Self, Error> {
        let target = backend.target();
        // NVIDIA's driver starts a kernel unasked, and a flush would add a tenth to the launch.
        let stream = Stream::new(memory, target.cuda_capability.is_none())?;
        let interop = memory.interop();
        let graphs = interop.map(|it| Graphs::new(memory, it, &*stream.queue)).transpose()?;
        let state = Mutex::new(State { stream, staging: Staging::new(memory, threads), graphs });
        let allocator = Allocator::new(&backend.description().name, memory);
        let must_synchronise = AtomicBool::new(false);
        Ok(Self { workers: target.compute_units, allocator, interop, state, must_synchronise })
    }

    /// Afterwards only granum uses the buffers that are not exported.
    fn lock(&self, caller: &mut dyn Caller) -> Result<Locked<'_>, Error> {
        let state = self.lock_in_capture(caller)?;
        if let Some(interop) = self.interop
            && self.must_synchronise.swap(false, Acquire)
        {
            interop.synchronise()?;
        }
        Ok(state)
    }

    fn lock_in_capture(&self, caller: &mut dyn Caller) -> Result<Locked<'_>, Error> {
        process::refuse_if_forked()?;
        if HOLDS_LOCK.get() {
            let message = "a signal handler cannot use the device while a launch is waiting for it";
            return Err(Error::Device(message.to_owned()));
        }
        loop {
            if let Some(state) = self.state.try_lock_for(POLL_INTERVAL) {
                HOLDS_LOCK.set(true);
                return Ok(Locked(state));
            }
            if caller.is_interrupted() {
                return Err(Error::Interrupted);
            }
        }
    }

    pub fn fence(&self, is_exit: bool, caller: &mut dyn Caller) -> Result<(), Error> {
        let State { stream, graphs, .. } = &mut *self.lock(caller)?;
        if is_exit && stream.was_interrupted {
            return Ok(());
        }
        stream.wait(Wanted::default(), caller)?;
        graphs.as_ref().map_or(Ok(()), |graphs| graphs.fence(&*stream.queue))
    }

    /// # Safety
    /// As for [`crate::Device::launch`].
    pub unsafe fn run(
        &'static self,
        work: Work,
        printed: &mut Printed,
        caller: &mut dyn Caller,
    ) -> Result<Outcome, Error> {
        let Some(interop) = self.interop.filter(|_| !work.streams.is_empty()) else {
            // SAFETY: passed on to the caller.
            return unsafe { self.run_in_queue(work, printed, caller) };
        };
        for &stream in work.streams {
            if interop.is_capturing(stream)?
                && let State { stream: own, graphs: Some(graphs), .. } =
                    &mut *self.lock_in_capture(caller)?
            {
                // Replays are not ordered with granum's queue, which may still be writing a view.
                if work.arrays.iter().any(|array| array.gpu.is_none()) {
                    own.drain(caller)?;
                }
                // SAFETY: a graph's user keeps its arrays alive, as for any captured kernel.
                return unsafe { graphs.capture(work, stream) }.map(|()| Outcome::default());
            }
        }
        if work.arrays.iter().all(|array| array.gpu.is_some())
            && !profile::is_recording()
            && let dispatch = work.launch.dispatch(0, self.workers).map_err(Error::Unfit)?
            && streams::is_self_contained(&work, &dispatch)
            && let Some(streams) = Streams::of(interop, &work, false)?
        {
            let address = |parameter| match parameter {
                Parameter::Array(position) => work.arrays[position].span().start,
                _ => 0,
            };
            // SAFETY: the caller vouches for the arrays, and the kernel touches nothing else.
            streams.in_order(None, |queue| unsafe {
                streams::enqueue(queue, &work, &dispatch, address)
            })?;
            return Ok(Outcome {
                words: Words::new(),
                completion: Some(streams.completion(&work)?),
            });
        }
        // SAFETY: passed on to the caller.
        match unsafe { self.run_in_queue(work, printed, caller) } {
            // The kernel goes on, in memory that is not ours.
            Err(Error::Interrupted) => Err(Error::Abandoned),
            outcome => outcome,
        }
    }

    /// A launch that takes its turn in granum's own queue.
    unsafe fn run_in_queue(
        &'static self,
        work: Work,
        printed: &mut Printed,
        caller: &mut dyn Caller,
    ) -> Result<Outcome, Error> {
        let regions = regions(work.arrays);
        repeats::warn_of_repeats(&regions, caller);
        // SAFETY: passed on to the caller.
        let homes = unsafe { self.place_arrays(work.arrays, work.launch, &regions, caller) }?;

        let state = &mut *self.lock(caller)?;
        state.stream.make_room(caller)?;
        let mut mirrors: SmallVec<[Arc<Mirror>; 6]> = SmallVec::new();
        for region in &regions {
            // SAFETY: a region is memory that its arrays, or their storage, cover.
            mirrors.push(unsafe { self.send(state, region, Some(&work), caller) }?);
        }
        let dispatch =
            work.launch.dispatch(state.stream.next_slot(), self.workers).map_err(Error::Unfit)?;
        let lease = |is_needed: bool, words: usize| {
            is_needed
                .then(|| self.allocator.lease(&*state.stream.queue, words.saturating_mul(8)))
                .transpose()
        };
        let workspace = lease(dispatch.workspace_words > 0, dispatch.workspace_words)?;
        let output = lease(work.module.prints, status::OUTPUT_WORDS)?;
        let indirect = lease(work.module.has_indirect_words, dispatch.words.len())?;
        if let Some(buffer) = indirect.as_deref() {
            let (address, bytes) = (dispatch.words.as_ptr() as usize, 8 * dispatch.words.len());
            // The write would wait for earlier launches too, but deaf to Ctrl-C.
            state.stream.drain(caller)?;
            // SAFETY: the words are borrowed until the write has ended.
            unsafe { state.stream.queue.write((buffer, 0), address, bytes) }?.wait()?;
        }

        let mut functions = work.built.take_functions()?;
        for step in &dispatch.steps {
            let function = &mut functions[step.entry];
            let words =
                indirect.as_deref().map_or(Argument::Words(&dispatch.words), Argument::Buffer);
            function.set_argument(0, words)?;
            for (index, parameter) in (1..).zip(&work.module.parameters) {
                let buffer = match *parameter {
                    Parameter::Status => None,
                    Parameter::Workspace => workspace.as_deref(),
                    Parameter::Output => output.as_deref().or(Some(&*state.stream.postbox.buffer)),
                    Parameter::Array(position) if work.arrays[position].gpu.is_some() => {
                        let start = work.arrays[position].span().start as u64;
                        function.set_argument(index, Argument::Words(&[start]))?;
                        continue;
                    }
                    Parameter::Array(position) => {
                        homes[position].map(|home| &*mirrors[home].buffer)
                    }
                    Parameter::Local => {
                        function.set_argument(index, Argument::Local(dispatch.local_bytes))?;
                        continue;
                    }
                };
                // Any buffer serves for one that is never touched.
                function.set_argument(
                    index,
                    Argument::Buffer(buffer.unwrap_or(&*state.stream.status)),
                )?;
            }
        }
        let streams = self.interop.map(|it| Streams::of(it, &work, state.stream.is_timed));
        let streams = streams.transpose()?.flatten();
        // SAFETY: the buffers were sized by the regions and the dispatch.
        unsafe { state.stream.push(&work, &dispatch, &functions, streams.as_ref()) }?;
        work.built.give_back(functions);
        for region in regions
            .iter()
            .filter(|region| region.arrays.iter().any(|&array| work.kernel.writes(array)))
        {
            region.storage.inspect(|storage| storage.set_place(Place::Device));
        }

        let mut words: Words = smallvec![0; dispatch.result_words];
        let has_gpu_arrays = work.arrays.iter().any(|array| array.gpu.is_some());
        let is_resident = (has_gpu_arrays || !regions.is_empty())
            && regions.iter().all(|region| region.storage.is_some());
        let must_report = has_gpu_arrays && work.module.can_fail;
        let mut completion = None;
        if is_resident && !must_report && words.is_empty() && output.is_none() {
            completion =
                streams.filter(|_| has_gpu_arrays).map(|it| it.completion(&work)).transpose()?;
        } else {
            let results =
                workspace.as_deref().filter(|_| !words.is_empty()).map(|it| (it, &mut words[..]));
            state.stream.wait(
                Wanted { results, output: output.as_deref().map(|it| (it, printed)) },
                caller,
            )?;
        }
        for (region, mirror) in
            regions.iter().zip(&mirrors).filter(|(region, _)| region.storage.is_none())
        {
            // SAFETY: passed on to the caller.
            unsafe { state.copy_back(&work, region, mirror) }?;
        }
        Ok(Outcome { words, completion })
    }

    /// Sets each array's offset in its region, brings it to the host unless this device keeps it,
    /// and gives the number of that region.
    unsafe fn place_arrays(
        &self,
        arrays: &[Array],
        launch: &mut dyn Launch,
        regions: &[Region],
        caller: &mut dyn Caller,
    ) -> Result<SmallVec<[Option<usize>; 6]>, Error> {
        let mut homes: SmallVec<_> = smallvec![None; arrays.len()];
        for (index, region) in regions.iter().enumerate() {
            for &position in &region.arrays {
                let array = &arrays[position];
                homes[position] = Some(index);
                launch.set_offset(
                    position,
                    ((array.address - region.base()) / array.element_bytes) as i64,
                );
                if region.storage.is_none_or(|storage| self.is_elsewhere(storage)) {
                    // SAFETY: passed on to the caller.
                    unsafe { array.bring_to_host(Access::Write, caller) }?;
                }
            }
        }
        Ok(homes)
    }

    fn is_elsewhere(&self, storage: &Storage) -> bool {
        storage.mirror.lock().as_ref().is_some_and(|mirror| !std::ptr::eq(mirror.engine, self))
    }

    /// Gives the region a buffer with the contents that the kernel, if there is one, needs.
    unsafe fn send(
        &'static self,
        state: &mut State,
        region: &Region,
        work: Option<&Work>,
        caller: &mut dyn Caller,
    ) -> Result<Arc<Mirror>, Error> {
        let kept = region.storage.and_then(|storage| storage.mirror.lock().clone());
        let mirror = match kept.filter(|mirror| std::ptr::eq(mirror.engine, self)) {
            Some(mirror) => mirror,
            None => {
                let buffer =
                    self.allocator.lease(&*state.stream.queue, region.span.end - region.base())?;
                let mirror = Arc::new(Mirror { engine: self, buffer });
                region.storage.inspect(|storage| *storage.mirror.lock() = Some(mirror.clone()));
                mirror
            }
        };
        let is_overwritten = || match (work, &region.arrays[..]) {
            (Some(work), &[only]) => {
                let array = &work.arrays[only];
                array.span() == region.span && array.is_dense() && work.launch.overwrites(only)
            }
            _ => false,
        };
        match region.storage.map_or(Place::Host, |storage| storage.place()) {
            Place::Both | Place::Device => return Ok(mirror),
            Place::Host | Place::Untouched if is_overwritten() => return Ok(mirror),
            Place::Untouched => {
                state.stream.queue.clear((&*mirror.buffer, 0), mirror.buffer.bytes)?
            }
            Place::Host => {
                // The transfer would wait for earlier launches too, but deaf to Ctrl-C.
                state.stream.wait(Wanted::default(), caller)?;
                let offset = region.span.start - region.base();
                // SAFETY: passed on to the caller.
                unsafe {
                    state.copy(
                        Direction::ToDevice,
                        &mirror,
                        offset,
                        region.span.clone(),
                        work.and_then(Work::name),
                    )
                }?;
            }
        }
        region.storage.inspect(|storage| storage.set_place(Place::Both));
        Ok(mirror)
    }
}

impl State {
    unsafe fn copy(
        &mut self,
        direction: Direction,
        mirror: &Mirror,
        offset: usize,
        memory: Range<usize>,
        kernel: Option<&str>,
    ) -> Result<(), Error> {
        let transfer = Transfer { direction, buffer: &*mirror.buffer, offset, memory, kernel };
        // SAFETY: passed on to the caller.
        unsafe { self.staging.copy(&*self.stream.queue, &transfer) }
    }

    /// Brings back the elements of the written arrays, and nothing between them.
    unsafe fn copy_back(
        &mut self,
        work: &Work,
        region: &Region,
        mirror: &Mirror,
    ) -> Result<(), Error> {
        for &position in region.arrays.iter().filter(|&&position| work.kernel.writes(position)) {
            let array = &work.arrays[position];
            let span = array.span();
            let mut landing =
                zeroed_words(if array.is_dense() { 0 } else { span.len().div_ceil(8) })?;
            let start = if landing.is_empty() { span.start } else { landing.as_mut_ptr() as usize };
            let offset = span.start - region.base();
            // SAFETY: the span is the caller's memory, or the landing place, which is as long.
            unsafe {
                self.copy(
                    Direction::ToHost,
                    mirror,
                    offset,
                    start..start + span.len(),
                    work.name(),
                )?;
                if !landing.is_empty() {
                    let address = start + (array.address - span.start);
                    copy_elements(&Array { address, ..array.clone() }, array);
                }
            }
        }
        Ok(())
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        HOLDS_LOCK.set(false);
    }
}
