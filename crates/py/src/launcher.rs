//! One kernel on one device: picks the variant for each launch, and hands it to the runtime.

mod independence;
mod races;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use granum_ir::{ArrayLayout, Const, Kernel, Launch, Space, on_large_stack};
use granum_runtime::{Array, Completion, Device, Error, Executable, Packing, Printed, Request};
use granum_schedule::{Plan, Planned, Program, Variant};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::{devices, errors, explain, host, message};
use independence::Independence;
use races::RaceCheck;

const RECENT_LAUNCHES: usize = 4;

/// A kernel, and the programs generated from it for one device.
pub struct Launcher {
    device: &'static Device,
    plan: Arc<Plan>,
    races: Option<RaceCheck>,
    independence: OnceLock<Independence>,
    /// Locked only for a look-up, and never while Python runs.
    variants: Mutex<Variants>,
}

#[derive(Default)]
struct Variants {
    all: HashMap<Variant, Arc<Compiled>>,
    /// The latest launches that differed, newest first. Repeating one skips the bounds proof
    /// and the search for races.
    recent: Vec<(Launch, Arc<Compiled>)>,
}

struct Compiled {
    program: Program,
    executable: Executable,
    has_partial_words: bool,
}

/// What a launch passes to its kernel.
pub struct Operands<'a> {
    pub space: Space,
    pub inputs: SmallVec<[Const; 8]>,
    pub arrays: &'a [Array],
    /// CUDA streams, as [`Request`] takes them.
    pub streams: &'a [usize],
}

impl Launcher {
    /// Builds nothing yet.
    pub fn new(device: &'static Device, kernel: Kernel, may_race: bool) -> Self {
        let plan = Arc::new(Plan::new(kernel, devices::target_of(device)));
        Self {
            device,
            races: may_race.then(|| on_large_stack(|| RaceCheck::new(plan.clone()))),
            plan,
            independence: OnceLock::new(),
            variants: Mutex::default(),
        }
    }

    /// Makes a race a `TranslationError`, if `is_refused`.
    pub fn refusing_races(mut self, is_refused: bool) -> Self {
        self.races.iter_mut().for_each(|races| races.is_refused = is_refused);
        self
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Runs the kernel, and returns the parts of each accumulator, in order. With `py`, it lets go
    /// of the interpreter meanwhile; without, the caller has done so.
    ///
    /// # Safety
    /// Every array must describe live memory until the completion, if there is one, and for ever
    /// if `is_abandoned` is set.
    pub unsafe fn launch(
        &self,
        py: Option<Python<'_>>,
        operands: Operands,
        is_abandoned: &mut bool,
    ) -> PyResult<(SmallVec<[Const; 2]>, Option<Completion>)> {
        let Operands { arrays, streams, .. } = operands;
        let (packing, launch) = self.prepare(operands)?;
        let has_partial_words = packing.has_partial_words();
        let recent = self.recent(&launch, has_partial_words);
        // Which elements overlap depends on addresses, and recent launches may have had others.
        if let Some(races) = self.races.as_ref().filter(|_| recent.is_none() || launch.overlapping)
        {
            races.warn(&launch, arrays)?;
        }
        let compiled = recent.map_or_else(|| self.remember(&launch, has_partial_words), Ok)?;
        let Compiled { program, executable, .. } = &*compiled;
        let mut printed = Printed::default();
        let run = || {
            host::detached(Some((self.plan.kernel(), program)), |caller| {
                let mut planned = Planned { plan: &self.plan, program, launch };
                let launch = (planned.launch.space.size() > 0).then_some(&mut planned as _);
                let request = Request { arrays: packing, launch, streams };
                // SAFETY: passed on to the caller.
                let outcome =
                    unsafe { self.device.launch(executable, request, &mut printed, caller) };
                *is_abandoned = matches!(outcome, Err(Error::Abandoned));
                outcome
            })
        };
        let outcome = match py {
            Some(py) => py.detach(run),
            None => run(),
        };
        if printed.is_cut || !printed.records.is_empty() {
            Python::attach(|py| message::print(py, self.plan.kernel(), &printed))?;
        }
        outcome.map(|outcome| (program.results(&outcome.words), outcome.completion))
    }

    /// Whether a recent launch had checks left in it.
    pub fn may_have_failed(&self) -> bool {
        self.variants().recent.iter().any(|(_, known)| known.program.module.can_fail)
    }

    /// Whether a launch is sure to do what its iterations would do in order. After a failure that
    /// is not so, which matters only if the caller can then see what was written.
    pub fn is_like_loop(&self, operands: Operands, is_observed: bool) -> PyResult<bool> {
        let (arrays, (_, launch)) = (operands.arrays, self.prepare(operands)?);
        let independence =
            self.independence.get_or_init(|| on_large_stack(|| Independence::new(&self.plan)));
        Ok(independence.holds(&self.plan, &launch, arrays)
            && self.plan.has_small_work_arrays(&launch)
            && (!is_observed || self.plan.cannot_fail(&launch)))
    }

    /// The OpenCL C that this launch would use.
    pub fn source(&self, operands: Operands) -> PyResult<String> {
        let (packing, launch) = self.prepare(operands)?;
        Ok(self.compiled(&launch, packing.has_partial_words())?.program.module.source.clone())
    }

    /// What the schedule would do with each loop in this launch.
    pub fn explain(&self, operands: Operands) -> PyResult<String> {
        let (packing, launch) = self.prepare(operands)?;
        let variant = self.variant(&launch, packing.has_partial_words());
        self.plan.explain(&variant).map_err(|unfit| errors::unfit(unfit, self.plan.kernel()))
    }

    fn variant(&self, launch: &Launch, has_partial_words: bool) -> Variant {
        let mut variant = self.plan.variant(launch);
        variant.has_partial_words = has_partial_words;
        variant
    }

    fn prepare<'a>(
        &self,
        Operands { space, inputs, arrays, .. }: Operands<'a>,
    ) -> PyResult<(Packing<'a>, Launch)> {
        let packing = self.device.admit(&*self.plan, arrays);
        let packing =
            packing.map_err(|error| Python::attach(|py| errors::from_runtime(py, error, None)))?;
        let arrays = packing.arrays().iter().map(layout).collect();
        let launch =
            Launch { space, inputs, arrays, overlapping: packing.is_overlapping(&*self.plan) };
        Ok((packing, launch))
    }

    fn variants(&self) -> MutexGuard<'_, Variants> {
        self.variants.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn recent(&self, launch: &Launch, has_partial_words: bool) -> Option<Arc<Compiled>> {
        let is_alike = |(seen, known): &&(Launch, Arc<Compiled>)| {
            has_same_variant(seen, launch) && known.has_partial_words == has_partial_words
        };
        self.variants().recent.iter().find(is_alike).map(|(_, known)| known.clone())
    }

    fn remember(&self, launch: &Launch, has_partial_words: bool) -> PyResult<Arc<Compiled>> {
        let compiled = self.compiled(launch, has_partial_words)?;
        let recent = &mut self.variants().recent;
        recent.truncate(RECENT_LAUNCHES - 1);
        recent.insert(0, (launch.clone(), compiled.clone()));
        Ok(compiled)
    }

    fn compiled(&self, launch: &Launch, has_partial_words: bool) -> PyResult<Arc<Compiled>> {
        let variant = self.variant(launch, has_partial_words);
        let general = self.generate(variant.clone())?;
        variant.refined(&general.program, launch).map_or(Ok(general), |it| self.generate(it))
    }

    /// Nothing is built until it is launched.
    fn generate(&self, variant: Variant) -> PyResult<Arc<Compiled>> {
        let has_partial_words = variant.has_partial_words;
        let known = self.variants().all.get(&variant).cloned();
        Ok(match known {
            Some(known) => known,
            None => {
                let program = Python::attach(|py| py.detach(|| self.plan.program(&variant)));
                let program = program.map_err(|unfit| errors::unfit(unfit, self.plan.kernel()))?;
                Python::attach(|_| {
                    explain::record_text(self.plan.kernel(), || self.plan.explain(&variant).ok())
                });
                let executable = self.device.executable(self.plan.clone(), program.module.clone());
                let compiled = Arc::new(Compiled { program, executable, has_partial_words });
                self.variants().all.entry(variant).or_insert(compiled).clone()
            }
        })
    }
}

/// The layout of an aligned array in a buffer that starts at its lowest element.
fn layout(array: &Array) -> ArrayLayout {
    let shift = array.element_bytes.trailing_zeros();
    ArrayLayout {
        offset: array.offset(),
        extents: SmallVec::from_slice(&array.extents),
        strides: array.strides.iter().map(|stride| stride >> shift).collect(),
    }
}

/// Compares all that [`Plan::variant`] looks at.
fn has_same_variant(first: &Launch, second: &Launch) -> bool {
    let mut inputs = first.inputs.iter().zip(&second.inputs);
    let mut arrays = first.arrays.iter().zip(&second.arrays);
    (&first.space, first.overlapping) == (&second.space, second.overlapping)
        && inputs.all(|(first, second)| first == second || first.ty().is_float())
        && arrays.all(|(first, second)| {
            first.extents == second.extents && first.strides == second.strides
        })
}
