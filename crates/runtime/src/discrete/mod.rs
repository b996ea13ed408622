//! Launches on a device with memory of its own.
//!
//! Borrowed arrays are copied there and back around each launch. Views that nothing else can
//! reach stay there, and a launch that has only those and returns nothing is just queued. Other
//! libraries' GPU arrays are used where they are, and a launch on them waits if it can fail.

mod capture;
mod direct;
mod export;
mod regions;
mod repeats;

use std::sync::Arc;

use granum_launch::{Launch, Parameter, status};
use smallvec::{SmallVec, smallvec};

use self::regions::{Region, regions};
use crate::backend::{Argument, Backend, Memory};
use crate::error::zeroed_words;
use crate::packing::copy_elements;
use crate::queue::{DeviceQueue, Direction, ForeignStreams, State, Wanted};
use crate::storage::{Mirror, Place};
use crate::work::{Outcome, Words, Work};
use crate::{Access, Array, Caller, Error, Printed, Storage, profile};

pub(crate) struct Discrete {
    workers: usize,
    pub queue: DeviceQueue,
}

impl Discrete {
    pub fn new(
        backend: &'static dyn Backend,
        memory: &'static dyn Memory,
        threads: usize,
    ) -> Result<Self, Error> {
        let queue = DeviceQueue::new(backend, memory, threads)?;
        Ok(Self { workers: backend.target().compute_units, queue })
    }

    /// # Safety
    /// As for [`crate::Device::launch`].
    pub unsafe fn run(
        &'static self,
        work: Work,
        printed: &mut Printed,
        caller: &mut dyn Caller,
    ) -> Result<Outcome, Error> {
        let Some(interop) = self.queue.interop.filter(|_| !work.streams.is_empty()) else {
            // SAFETY: passed on to the caller.
            return unsafe { self.run_in_queue(work, printed, caller) };
        };
        for &stream in work.streams {
            if interop.is_capturing(stream)?
                && let State { stream: own, graphs: Some(graphs), .. } =
                    &mut *self.queue.lock_in_capture(caller)?
            {
                // Replays are not ordered with granum's queue, which may still be writing a view.
                if work.arrays.iter().any(|array| array.gpu.is_none()) {
                    own.drain(caller)?;
                }
                // SAFETY: a graph's user keeps its arrays alive, as for any captured kernel.
                return unsafe { capture::capture(graphs, work, stream) }
                    .map(|()| Outcome::default());
            }
        }
        if work.arrays.iter().all(|array| array.gpu.is_some())
            && !profile::is_recording()
            && let dispatch = work.launch.dispatch(0, self.workers).map_err(Error::Unfit)?
            && direct::is_self_contained(&work, &dispatch)
            && let Some(streams) = ForeignStreams::of(interop, work.streams, false)?
        {
            let address = |parameter| match parameter {
                Parameter::Array(position) => work.arrays[position].span().start,
                _ => 0,
            };
            // SAFETY: the caller vouches for the arrays, and the kernel touches nothing else.
            streams.in_order(None, |queue| unsafe {
                direct::enqueue(queue, &work, &dispatch, address)
            })?;
            return Ok(Outcome {
                words: Words::new(),
                completion: Some(streams.completion(work.build)?),
            });
        }
        // SAFETY: passed on to the caller.
        match unsafe { self.run_in_queue(work, printed, caller) } {
            // The kernel is still running, on another library's memory.
            Err(Error::Interrupted) => Err(Error::Abandoned),
            outcome => outcome,
        }
    }

    /// A launch that goes through granum's own queue.
    unsafe fn run_in_queue(
        &'static self,
        work: Work,
        printed: &mut Printed,
        caller: &mut dyn Caller,
    ) -> Result<Outcome, Error> {
        let regions = regions(work.arrays);
        repeats::warn_of_repeats(&regions, caller);
        // SAFETY: passed on to the caller.
        let region_of = unsafe { self.place_arrays(work.arrays, work.launch, &regions, caller) }?;

        let state = &mut *self.queue.lock(caller)?;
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
                .then(|| self.queue.allocator.lease(&*state.stream.queue, words.saturating_mul(8)))
                .transpose()
        };
        let workspace = lease(dispatch.workspace_words > 0, dispatch.workspace_words)?;
        let output = lease(work.module.prints, status::OUTPUT_WORDS)?;
        let indirect = lease(work.module.has_indirect_words, dispatch.words.len())?;
        if let Some(buffer) = indirect.as_deref() {
            let (address, bytes) = (dispatch.words.as_ptr() as usize, 8 * dispatch.words.len());
            // The write would wait for earlier launches too, but would ignore Ctrl-C.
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
                    Parameter::Output => {
                        output.as_deref().or(Some(&*state.stream.mapped_results.buffer))
                    }
                    Parameter::Array(position) if work.arrays[position].gpu.is_some() => {
                        let start = work.arrays[position].span().start as u64;
                        function.set_argument(index, Argument::Words(&[start]))?;
                        continue;
                    }
                    Parameter::Array(position) => {
                        region_of[position].map(|region| &*mirrors[region].buffer)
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
        let streams = self
            .queue
            .interop
            .map(|it| ForeignStreams::of(it, work.streams, state.stream.is_timed));
        let streams = streams.transpose()?.flatten();
        // SAFETY: the buffers were sized by the regions and the dispatch.
        unsafe {
            state.stream.push(
                work.kernel,
                work.module,
                work.build,
                &dispatch,
                &functions,
                streams.as_ref(),
            )
        }?;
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
            completion = streams
                .filter(|_| has_gpu_arrays)
                .map(|it| it.completion(work.build))
                .transpose()?;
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
            unsafe { copy_back(state, &work, region, mirror) }?;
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
        let mut region_of: SmallVec<_> = smallvec![None; arrays.len()];
        for (index, region) in regions.iter().enumerate() {
            for &position in &region.arrays {
                let array = &arrays[position];
                region_of[position] = Some(index);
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
        Ok(region_of)
    }

    fn is_elsewhere(&self, storage: &Storage) -> bool {
        storage
            .mirror
            .lock()
            .as_ref()
            .is_some_and(|mirror| !std::ptr::eq(mirror.queue, &self.queue))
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
        let mirror = match kept.filter(|mirror| std::ptr::eq(mirror.queue, &self.queue)) {
            Some(mirror) => mirror,
            None => {
                let buffer = self
                    .queue
                    .allocator
                    .lease(&*state.stream.queue, region.span.end - region.base())?;
                let mirror = Arc::new(Mirror { queue: &self.queue, buffer });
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
                // The transfer would wait for earlier launches too, but would ignore Ctrl-C.
                state.stream.wait(Wanted::default(), caller)?;
                let offset = region.span.start - region.base();
                // SAFETY: passed on to the caller.
                unsafe {
                    state.copy(
                        Direction::ToDevice,
                        &*mirror.buffer,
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

/// Brings back the elements of the written arrays, and nothing between them.
unsafe fn copy_back(
    state: &mut State,
    work: &Work,
    region: &Region,
    mirror: &Mirror,
) -> Result<(), Error> {
    for &position in region.arrays.iter().filter(|&&position| work.kernel.writes(position)) {
        let array = &work.arrays[position];
        let span = array.span();
        let mut bounce = zeroed_words(if array.is_dense() { 0 } else { span.len().div_ceil(8) })?;
        let start = if bounce.is_empty() { span.start } else { bounce.as_mut_ptr() as usize };
        let offset = span.start - region.base();
        // SAFETY: the span is the caller's memory, or the bounce buffer, which is as long.
        unsafe {
            state.copy(
                Direction::ToHost,
                &*mirror.buffer,
                offset,
                start..start + span.len(),
                work.name(),
            )?;
            if !bounce.is_empty() {
                let address = start + (array.address - span.start);
                copy_elements(&Array { address, ..array.clone() }, array);
            }
        }
    }
    Ok(())
}
