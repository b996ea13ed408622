//! One translation of a whole function, with the trace that says which calls it is right for.

use std::sync::{Arc, Mutex, PoisonError};

use granum_front::{ArrayFacts, HostId, Interface, Translation};
use granum_ir::{Const, Kernel, Scalar};
use granum_runtime::{Device, Routine};
use granum_schedule::Serial;
use pyo3::prelude::*;
use pyo3::types::PyString;
use smallvec::SmallVec;

use super::arguments::Memory;
use super::derivative::Derivation;
use super::library;
use super::services::Words;
use crate::call::{Arguments, Role};
use crate::decorated::Function;
use crate::foreign::ForeignOutput;
use crate::launcher::Launcher;
use crate::number::Number;
use crate::objects::{Objects, Place};
use crate::policy::Policy;
use crate::resolver::{History, Recorder};
use crate::results::Results;
use crate::specialisation::{gpu_of_arrays, record};
use crate::trace::{self, Reached, Slot, Step, at, changed};
use crate::{devices, errors, explain, host};

/// What is dropped beyond this is translated again.
const MOST_TRANSLATIONS: usize = 128;

/// The device that the default space asks for.
#[derive(Clone, Copy)]
pub struct Where {
    device: &'static Device,
    /// Whether other libraries' GPU arrays are used in place, and so choose the device.
    uses_gpu_arrays: bool,
}

impl Where {
    /// `None` in the Debug space.
    pub fn of(py: Python<'_>, policy: &Policy) -> PyResult<Option<Self>> {
        let device = devices::serving(py, policy.place)?;
        Ok(device.map(|device| Self {
            device,
            uses_gpu_arrays: devices::uses_gpu_arrays(policy, device),
        }))
    }

    /// For what needs compiled code, and so uses the CPU if the default space is Debug.
    pub fn for_code(py: Python<'_>, policy: &Policy) -> PyResult<Self> {
        let place = if policy.place == Place::Debug { Place::Cpu } else { policy.place };
        let no_code = "functions run in the Debug space here, and it generates no code";
        let device =
            devices::serving(py, place)?.ok_or_else(|| errors::DeviceError::new_err(no_code))?;
        Ok(Self { device, uses_gpu_arrays: devices::uses_gpu_arrays(policy, device) })
    }
}

/// The translations of one function, or of one of its derivatives.
#[derive(Default)]
pub struct Known(Mutex<(Arc<[Arc<Compiled>]>, History)>, Option<Derivation>);

/// An array of the running program.
pub struct Argument {
    pub slot: Slot,
    /// The object that the user gave, which may have been converted.
    pub original: Slot,
    pub facts: ArrayFacts,
    pub element_bytes: usize,
}

pub struct Compiled {
    place: Where,
    roles: Vec<Role<Py<PyString>>>,
    steps: Vec<Step>,
    /// For each input, the number that it is, unless it is a word of a descriptor.
    numbers: Vec<(Option<Slot>, Scalar)>,
    /// As [`Interface::arrays`].
    pub arrays: Vec<Argument>,
    pub foreign_outputs: Vec<ForeignOutput>,
    pub results: Results,
    pub interface: Interface,
    /// NumPy's function for each of [`Interface::library`].
    pub functions: Vec<Py<PyAny>>,
    /// Where kernels run.
    pub device: &'static Device,
    pub serial: Serial,
    pub routine: Routine,
    /// For each outlined kernel, one for each setting of its switches that has occurred.
    launchers: Vec<Mutex<Vec<Switched>>>,
    /// What runs on the inputs that this saves, for `pk.vjp`.
    pub pullback: Option<Box<Compiled>>,
    /// A loop with a race has no derivative.
    refuses_races: bool,
}

type Switches = SmallVec<[bool; 16]>;
type Switched = (Switches, Arc<Launcher>);

impl Known {
    pub fn of_derivative(derivation: Derivation) -> Self {
        Self(Mutex::default(), Some(derivation))
    }

    pub fn derivation(&self) -> Option<&Derivation> {
        self.1.as_ref()
    }

    /// The translation for this call, made if need be. It leaves in `reached` the objects of its
    /// steps, and in `memory` its arrays.
    pub fn find<'py>(
        &self,
        place: Where,
        arguments: &Arguments<'py>,
        objects: &'static Objects,
        reached: &mut Reached<'py>,
        memory: &mut Memory,
    ) -> PyResult<Arc<Compiled>> {
        // The lock is never held while Python runs.
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let all = lock().0.clone();
        for known in all.iter() {
            if known.matches(place, arguments, objects, reached, memory)? {
                return Ok(known.clone());
            }
        }
        let history = lock().1.clone();
        let (made, history) = Compiled::new(place, arguments, objects, history, self.derivation())?;
        let made = Arc::new(made);
        let kept =
            [made.clone()].into_iter().chain(all.iter().take(MOST_TRANSLATIONS - 1).cloned());
        let replacement = (kept.collect(), history);
        let _replaced = std::mem::replace(&mut *lock(), replacement);
        if made.matches(place, arguments, objects, reached, memory)? {
            Ok(made)
        } else {
            Err(changed())
        }
    }
}

impl Compiled {
    fn new(
        place: Where,
        arguments: &Arguments<'_>,
        objects: &'static Objects,
        history: History,
        derivation: Option<&Derivation>,
    ) -> PyResult<(Self, History)> {
        let py = arguments.objects[0].py();
        let options = arguments.objects[0].cast::<Function>()?.get().options;
        let call =
            granum_front::Call { is_differentiated: derivation.is_some(), ..request(arguments)? };
        let translate = |history, is_on_gpu| {
            record(arguments, objects, history, place.uses_gpu_arrays, |recorder| {
                Ok(py.detach(|| {
                    granum_front::translate_function(&call, options, is_on_gpu, recorder)
                }))
            })
        };
        let (mut recorder, mut translation) = translate(history, is_apart(place.device))?;
        let arrays = translation
            .interface
            .arrays
            .iter()
            .map(|it| (&it.name, recorder.plain(it.object.0 as Slot)));
        let device = gpu_of_arrays(py, arrays, &recorder)?.unwrap_or(place.device);
        if is_apart(device) != is_apart(place.device) {
            (recorder, translation) = translate(recorder.history, is_apart(device))?;
        }
        let mut pullback = None;
        if let Some(derivation) = derivation {
            (translation, pullback) =
                derivation.apply(py, translation, &mut recorder, is_apart(device))?;
        }
        let lower = |translation, recorder| {
            let made = Self::lower(py, translation, recorder, place, device)?;
            PyResult::Ok(Self { refuses_races: derivation.is_some(), ..made })
        };
        let compiled = Self {
            pullback: pullback.map(|it| lower(it, None).map(Box::new)).transpose()?,
            roles: arguments.own_roles()?,
            ..lower(translation, Some(&recorder))?
        };
        Ok((Self { steps: recorder.steps, ..compiled }, recorder.history))
    }

    /// With no trace. Objects that `recorder` has not reached are taken as they are.
    fn lower(
        py: Python<'_>,
        translation: Translation,
        recorder: Option<&Recorder>,
        place: Where,
        device: &'static Device,
    ) -> PyResult<Self> {
        let Translation { kernel, inputs, notes, interface, .. } = translation;
        let (arrays, foreign_outputs) = arrays_of(py, &interface, recorder)?;
        let is_array = |object: HostId| interface.arrays.iter().any(|it| it.object == object);
        let number = |(&object, (_, input)): (&HostId, (_, &granum_ir::Input))| {
            ((!is_array(object)).then_some(object.0 as Slot), input.ty)
        };
        let numbers = inputs.iter().zip(kernel.inputs.iter()).map(number).collect();

        let host = host::blocking(py, granum_runtime::host)?;
        let heading = Arc::new(Heading::of(&kernel));
        let serial = py.detach(|| Serial::new(kernel, host.target(), is_apart(device)));
        explain::record_text(&serial.main, || Some(serial.explain().to_owned()));
        Ok(Self {
            place,
            roles: Vec::new(),
            steps: Vec::new(),
            numbers,
            arrays,
            foreign_outputs,
            results: Results::new(py, notes)?,
            functions: interface
                .library
                .iter()
                .map(|it| library::find(py, &it.name))
                .collect::<PyResult<_>>()?,
            interface,
            device,
            routine: Routine::new(host, heading, serial.module.clone()),
            launchers: serial.kernels.iter().map(|_| Mutex::default()).collect(),
            serial,
            pullback: None,
            refuses_races: false,
        })
    }

    fn matches<'py>(
        &self,
        place: Where,
        arguments: &Arguments<'py>,
        objects: &'static Objects,
        reached: &mut Reached<'py>,
        memory: &mut Memory,
    ) -> PyResult<bool> {
        Ok(std::ptr::eq(self.place.device, place.device)
            && self.place.uses_gpu_arrays == place.uses_gpu_arrays
            && arguments.has_roles(&self.roles)
            && trace::replay(&self.steps, &arguments.objects, objects, reached)?
            && memory.gather(self, reached, objects)?)
    }

    pub fn is_on_gpu(&self) -> bool {
        is_apart(self.device)
    }

    /// Adds the bits of the function's inputs, with zeros for the words of descriptors.
    pub fn read_inputs(
        &self,
        reached: &Reached,
        objects: &Objects,
        inputs: &mut Words,
    ) -> PyResult<()> {
        for &(slot, ty) in &self.numbers {
            inputs.push(match slot {
                Some(slot) => Number::read(at(reached, slot)?, objects)
                    .ok_or_else(changed)?
                    .value
                    .cast(ty)
                    .bits(),
                None => 0,
            });
        }
        Ok(())
    }

    /// What launches an outlined kernel with these inputs.
    pub fn launcher(&self, kernel: usize, inputs: &[Const]) -> PyResult<Arc<Launcher>> {
        let outlined = &self.serial.kernels[kernel];
        let switches: Switches =
            outlined.switches.iter().map(|it| inputs[it.index()].is_true()).collect();
        let lock = || self.launchers[kernel].lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = lock().iter().find(|(own, _)| *own == switches) {
            return Ok(known.clone());
        }
        let kernel = granum_ir::on_large_stack(|| outlined.with_switches(&switches));
        let launcher = Launcher::new(self.device, kernel, outlined.is_users);
        let launcher = Arc::new(launcher.refusing_races(self.refuses_races));
        Python::attach(|py| crate::precision::warn_once(py, launcher.plan()))?;
        lock().push((switches, launcher.clone()));
        Ok(launcher)
    }
}

fn is_apart(device: &Device) -> bool {
    !device.target().shares_memory
}

fn request(arguments: &Arguments<'_>) -> PyResult<granum_front::Call> {
    let mut call = granum_front::Call::of(HostId(0));
    for (slot, role) in arguments.roles.iter().enumerate() {
        match role {
            Role::Positional => call.positional.push(HostId(slot as u32)),
            Role::Keyword(name) => call.keywords.push((name.extract()?, HostId(slot as u32))),
            _ => {}
        }
    }
    Ok(call)
}

fn arrays_of(
    py: Python<'_>,
    interface: &Interface,
    recorder: Option<&Recorder>,
) -> PyResult<(Vec<Argument>, Vec<ForeignOutput>)> {
    let (mut arrays, mut outputs) = (Vec::new(), Vec::new());
    for array in &interface.arrays {
        let original = array.object.0 as Slot;
        let recorder = recorder.filter(|it| original < it.steps.len());
        arrays.push(Argument {
            slot: recorder.map_or(original, |it| it.plain(original)),
            original,
            facts: array.facts,
            element_bytes: array.element_bytes,
        });
        if let Some(recorder) = recorder.filter(|_| array.may_be_written) {
            outputs.extend(ForeignOutput::of(py, recorder, original, &array.name)?);
        }
    }
    Ok((arrays, outputs))
}

/// How the cache and the profiler name a function's serial code.
#[derive(Debug)]
struct Heading {
    name: String,
    file: String,
    line: u32,
}

impl Heading {
    fn of(main: &Kernel) -> Self {
        let source = &main.sources[main.span.source];
        Self {
            name: main.name.clone(),
            file: source.filename.clone(),
            line: source.line_of(main.span.start),
        }
    }
}

impl granum_launch::Kernel for Heading {
    fn name(&self) -> &str {
        &self.name
    }

    fn place(&self) -> (&str, u32) {
        (&self.file, self.line)
    }

    fn writes(&self, _: usize) -> bool {
        true
    }
}
