//! One call of a whole function: runs its serial code, and does what that asks for. The interpreter's
//! lock is taken only for what needs Python.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use granum_ir::{Const, Contents, MessageId, Service, Space, Span};
use granum_launch::status::Record;
use granum_runtime::{Access, Array, Completion, Device, Heap, Storage};
use granum_schedule::Site;
use pyo3::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::arguments::{Foreign, Memory, Place};
use super::compiled::Compiled;
use super::library;
use crate::launcher::{Launcher, Operands};
use crate::{errors, gpu, host, message};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub type Words = SmallVec<[u64; 32]>;

pub struct Call<'a> {
    pub compiled: &'a Compiled,
    pub memory: &'a mut Memory,
    pub heap: Heap,
    is_serial: bool,
    polled: Option<Instant>,
    /// Of the last launch that was left running on another library's stream.
    completion: Option<Completion>,
    /// Whether a launch that is still queued could fail.
    must_wait: bool,
    /// Whether a kernel would not stop, so that no memory may be freed.
    pub is_abandoned: bool,
    /// The lines that have been named for making a copy.
    logged: Vec<(String, u32)>,
}

impl<'a> Call<'a> {
    pub fn new(compiled: &'a Compiled, memory: &'a mut Memory, is_serial: bool) -> Self {
        let (heap, (polled, completion, is_abandoned, logged)) =
            (Heap::new(compiled.is_on_gpu()), Default::default());
        Self {
            compiled,
            memory,
            heap,
            is_serial,
            polled,
            completion,
            must_wait: false,
            is_abandoned,
            logged,
        }
    }

    /// Leaves the words of the result in `result`.
    ///
    /// # Safety
    /// The inputs describe `self.memory`, which is live.
    pub unsafe fn run(&mut self, inputs: &[u64], result: &mut Words) -> PyResult<()> {
        let Compiled { serial, routine, .. } = self.compiled;
        let (mut words, mut exchange) = (Words::new(), Words::new());
        serial.words(inputs).chain([0; 2]).for_each(|word| words.push(word));
        (0..serial.exchange_words + 2).for_each(|_| exchange.push(0));
        let mut outcome = Ok(());
        let mut serve = |site: usize, words: &mut [u64]| {
            let site = &serial.sites[site];
            if site.service == Service::Return {
                result.extend_from_slice(&words[..site.arguments]);
                return false;
            }
            errors::guarded(|| self.serve(site, words))
                .map_err(|error| outcome = Err(error))
                .is_ok()
        };
        // SAFETY: passed on to the caller; `Serial` gave the sites and the number of words.
        host::detached(None, |caller| unsafe {
            routine.run(&mut words, &mut exchange, &mut serve, caller)
        })?;
        if self.must_wait && !self.is_abandoned {
            // A launch's failure came before anything that the serial code met.
            host::detached(None, granum_runtime::fence)?;
        }
        outcome
    }

    fn serve(&mut self, site: &Site, words: &mut [u64]) -> PyResult<()> {
        let (main, given) = (&self.compiled.serial.main, &words[..site.arguments]);
        let record =
            |message: MessageId| Record { message: message.index(), values: given.to_vec() };
        match site.service {
            Service::Keep => self.heap.keep(given),
            Service::Allocate { contents, failure } => {
                let no_room = || errors::raised(main, &record(failure));
                words[0] = self.allocate(given[0] as usize, contents)?.ok_or_else(no_room)? as u64;
            }
            Service::Launch(kernel) => self.launch(kernel, words)?,
            Service::Library(call) => Python::attach(|py| library::call(py, self, call, words))?,
            Service::Fetch { writes } => {
                self.fetch(given[0] as usize, access(writes), site.span)?
            }
            Service::IsOnHost { writes } => {
                words[0] = self.try_access(given[0] as usize, access(writes)).into()
            }
            Service::Poll => self.poll()?,
            Service::Print(text) => {
                Python::attach(|py| message::write(py, &message::text(py, main, &record(text))?))?
            }
            Service::Fail => {
                return Err(errors::raised(
                    main,
                    &Record { message: given[0] as usize, values: given[1..].to_vec() },
                ));
            }
            Service::Return | Service::Reserve { .. } | Service::Bind(_) | Service::Word(_) => {}
        }
        Ok(())
    }

    pub fn allocate(&mut self, bytes: usize, contents: Contents) -> PyResult<Option<usize>> {
        let (is_zeroed, holds_addresses) =
            (contents != Contents::Anything, contents == Contents::References);
        host::detached(None, |caller| self.heap.allocate(bytes, is_zeroed, holds_addresses, caller))
    }

    pub fn poll(&mut self) -> PyResult<()> {
        let polled = self.polled.get_or_insert_with(Instant::now);
        if polled.elapsed() < POLL_INTERVAL {
            return Ok(());
        }
        *polled = Instant::now();
        Python::attach(|py| py.check_signals())
    }

    fn launch(&mut self, kernel: usize, words: &mut [u64]) -> PyResult<()> {
        self.poll()?;
        let (outlined, mut rest) = (&self.compiled.serial.kernels[kernel].kernel, &words[..]);
        let mut take = |count: usize| rest.split_off(..count).unwrap_or_default();
        let bounds = take(2 * outlined.indices.len())
            .chunks(2)
            .map(|it| (it[0] as i64, it[1] as i64))
            .collect();
        let values = outlined.inputs.iter().zip(take(outlined.inputs.len()));
        let inputs: SmallVec<_> =
            values.map(|((_, input), &word)| Const::from_bits(input.ty, word)).collect();
        let launcher = self.compiled.launcher(kernel, &inputs)?;
        let (mut arrays, mut writes_argument) = (SmallVec::<[Array; 6]>::new(), false);
        for (array, position) in outlined.input_arrays() {
            let descriptor = take(granum_ir::Descriptor::word_count(outlined.arrays[array].rank));
            let array = described(descriptor, outlined.element_bytes(array));
            let (memory, is_written) = (descriptor[0] as usize, launcher.plan().writes(position));
            writes_argument |=
                is_written && self.memory.places.iter().any(|place| place.0 == memory);
            arrays.push(self.for_kernel(array, memory, is_written)?);
        }
        let space = Space { bounds, serial: self.is_serial, team: None };
        if self.compiled.serial.kernels[kernel].is_speculative {
            let operands = Operands {
                space: space.clone(),
                inputs: inputs.clone(),
                arrays: &arrays,
                streams: &[],
            };
            let runs = !self.is_serial && launcher.is_like_loop(operands, writes_argument)?;
            words[outlined.accumulator_locals().len()] = runs.into();
            if !runs {
                return Ok(());
            }
        }
        let parts = self.run_kernel(&launcher, space, inputs, &arrays)?;
        words.iter_mut().zip(parts).for_each(|(word, part)| *word = part.bits());
        Ok(())
    }

    fn run_kernel(
        &mut self,
        launcher: &Launcher,
        space: Space,
        inputs: SmallVec<[Const; 8]>,
        arrays: &[Array],
    ) -> PyResult<SmallVec<[Const; 2]>> {
        let operands = Operands { space, inputs, arrays, streams: &self.memory.streams };
        // SAFETY: the serial code describes only its arguments and its heap, which outlive the
        // completion, and are leaked if the launch is abandoned.
        let (parts, completion) =
            unsafe { launcher.launch(None, operands, &mut self.is_abandoned) }?;
        // One that has another library's array has already waited.
        self.must_wait |= self.compiled.is_on_gpu()
            && arrays.iter().all(|it| it.gpu.is_none())
            && launcher.may_have_failed();
        self.completion = completion.or(self.completion.take());
        Ok(parts)
    }

    fn foreign(&mut self, memory: usize) -> Option<&mut Foreign> {
        match &mut self.memory.regions.iter_mut().find(|region| region.memory == memory)?.place {
            Place::Foreign(foreign) => Some(foreign),
            _ => None,
        }
    }

    fn storage(&mut self, memory: usize) -> Option<Arc<Storage>> {
        match self.memory.regions.iter().find(|region| region.memory == memory).map(|it| &it.place)
        {
            Some(Place::View(storage) | Place::Borrowed(storage)) => Some(storage.clone()),
            Some(_) => None,
            None => self.heap.find(memory)?.storage.clone(),
        }
    }

    /// An array of the serial code's, as a kernel takes it.
    fn for_kernel(&mut self, array: Array, memory: usize, is_written: bool) -> PyResult<Array> {
        if !self.compiled.is_on_gpu() {
            return Ok(array);
        }
        self.flush(memory)?;
        Ok(match self.foreign(memory) {
            Some(foreign) => {
                foreign.access = foreign.access.filter(|_| !is_written);
                let address =
                    foreign.array.address.wrapping_add(array.address.wrapping_sub(memory));
                Array { address, gpu: foreign.array.gpu, ..array }
            }
            None => {
                let storage = self.storage(memory);
                Array { is_exclusive: storage.is_some(), storage, ..array }
            }
        })
    }

    /// Does what [`Self::fetch`] does, if that copies nothing.
    fn try_access(&mut self, memory: usize, access: Access) -> bool {
        match self.foreign(memory) {
            // To write a whole shadow back for one element would be slower than a launch.
            Some(foreign) => {
                foreign.access == Some(access) || foreign.access == Some(Access::Write)
            }
            None => self.storage(memory).is_none_or(|storage| storage.try_access(access)),
        }
    }

    /// Brings memory up to date on the host.
    pub fn fetch(&mut self, memory: usize, access: Access, span: Span) -> PyResult<()> {
        if !self.compiled.is_on_gpu() || self.try_access(memory, access) {
            return Ok(());
        }
        let main = &self.compiled.serial.main;
        if span != main.span && log::log_enabled!(log::Level::Info) {
            let source = &main.sources[span.source];
            let line = (source.filename.clone(), source.line_of(span.start));
            if !self.logged.contains(&line) {
                log::info!("{}:{}: serial code copies an array from the GPU", line.0, line.1);
                self.logged.push(line);
            }
        }
        if let Some(foreign) = self.foreign(memory) {
            let is_stale = foreign.access.replace(access).is_none();
            return if is_stale { self.copy_shadow(memory, false) } else { Ok(()) };
        }
        let Some(storage) = self.storage(memory) else { return Ok(()) };
        // SAFETY: the memory is an argument's or the heap's.
        host::detached(None, |caller| unsafe { storage.access(access, caller) })
    }

    /// Writes a shadow back, if it was changed.
    fn flush(&mut self, memory: usize) -> PyResult<()> {
        let Some(foreign) = self.foreign(memory).filter(|it| it.access == Some(Access::Write))
        else {
            return Ok(());
        };
        foreign.access = Some(Access::Read);
        self.copy_shadow(memory, true)
    }

    fn copy_shadow(&mut self, memory: usize, to_gpu: bool) -> PyResult<()> {
        let Some(Foreign { array, shadow, .. }) = self.foreign(memory) else { return Ok(()) };
        let mut arrays =
            [array.clone(), Array { address: shadow.address(), gpu: None, ..array.clone() }];
        arrays.swap(0, usize::from(!to_gpu));
        let space =
            Space { bounds: smallvec![(0, arrays[0].extents[0])], serial: false, team: None };
        self.run_kernel(&*copier(self.compiled.device)?, space, SmallVec::new(), &arrays).map(drop)
    }

    /// Puts what the call stored where its owners will look for it.
    pub fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        if !self.compiled.is_on_gpu() && !self.memory.has_views {
            return Ok(());
        }
        py.detach(|| {
            for position in 0..self.memory.regions.len() {
                let region = &self.memory.regions[position];
                match region.place {
                    Place::Borrowed(_) => {
                        self.fetch(region.memory, Access::Read, self.compiled.serial.main.span)?
                    }
                    _ => self.flush(region.memory)?,
                }
            }
            let written = self
                .memory
                .arrays
                .iter()
                .zip(&self.compiled.interface.arrays)
                .filter(|it| it.1.may_be_written && it.0.gpu.is_none());
            for storage in
                written.filter_map(|it| it.0.storage.as_ref()).filter(|it| it.is_exported())
            {
                // SAFETY: `owners` keeps the memory.
                host::detached(None, |caller| unsafe { storage.publish(caller) })?;
            }
            PyResult::Ok(())
        })?;
        let Some(completion) = self.completion.take() else { return Ok(()) };
        gpu::keep_arrays_until(
            py,
            completion,
            &self.memory.arrays,
            self.memory.streams[0],
            std::mem::take(&mut self.memory.owners),
        )
    }
}

fn access(writes: bool) -> Access {
    if writes { Access::Write } else { Access::Read }
}

/// The array that the words of a descriptor describe.
pub fn described(words: &[u64], element_bytes: usize) -> Array {
    let (extents, strides) = words[2..].split_at(words.len() / 2 - 1);
    let signed = |words: &[u64]| words.iter().map(|&word| word as i64).collect();
    let address = words[0].wrapping_add(words[1]) as usize;
    Array {
        address,
        element_bytes,
        extents: signed(extents),
        strides: signed(strides),
        ..Array::default()
    }
}

/// What copies the bytes of its second array to its first.
fn copier(device: &'static Device) -> PyResult<Arc<Launcher>> {
    static COPIERS: Mutex<Vec<Arc<Launcher>>> = Mutex::new(Vec::new());
    let mut all = COPIERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = all.iter().find(|it| std::ptr::eq(it.device(), device)) {
        return Ok(known.clone());
    }
    let kernel = granum_front::copy_kernel().map_err(errors::refused)?;
    all.push(Arc::new(Launcher::new(device, kernel, false)));
    Ok(all[all.len() - 1].clone())
}
