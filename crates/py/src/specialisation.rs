//! One translation, with the trace that says which launches it is right for.

use granum_front::{HostId, Outline, Pattern, Refusal, Request, Translation};
use granum_ir::{Options, Scalar, Space};
use granum_runtime::Device;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::call::{Arguments, Role};
use crate::foreign::ForeignOutput;
use crate::launcher::Launcher;
use crate::objects::{Objects, helper};
use crate::policy::Policy;
use crate::resolver::{History, Recorder};
use crate::results::Results;
use crate::trace::{self, Guard, Path, Reached, Slot, Step, replay};
use crate::{devices, errors};

/// What tells launches of one workunit apart, other than their arguments.
#[derive(Clone, Copy)]
pub struct Form {
    pattern: Pattern,
    rank: usize,
    has_teams: bool,
    device: &'static Device,
    /// Whether other libraries' GPU arrays are used in place, and so choose the device.
    uses_gpu_arrays: bool,
    uses_lanes: bool,
}

impl Form {
    pub fn new(pattern: Pattern, policy: &Policy, device: &'static Device) -> Self {
        let (space, uses_gpu_arrays) = (&policy.space, devices::uses_gpu_arrays(policy, device));
        Self {
            pattern,
            rank: space.bounds.len(),
            has_teams: space.team.is_some(),
            device,
            uses_gpu_arrays,
            uses_lanes: devices::uses_lanes(),
        }
    }

    fn equals(&self, other: &Self) -> bool {
        (self.pattern, self.rank, self.has_teams) == (other.pattern, other.rank, other.has_teams)
            && std::ptr::eq(self.device, other.device)
            && (self.uses_gpu_arrays, self.uses_lanes) == (other.uses_gpu_arrays, other.uses_lanes)
    }
}

pub struct Specialisation {
    form: Form,
    roles: Vec<Role<Py<PyString>>>,
    pub steps: Vec<Step>,
    pub launcher: Launcher,
    pub results: Results,
    pub inputs: Vec<(Slot, Scalar)>,
    /// Each input array, with the size of its elements.
    pub arrays: Vec<(Slot, usize)>,
    pub foreign_outputs: Vec<ForeignOutput>,
    /// The random pools that the kernel draws from.
    pub pools: Vec<Slot>,
}

/// Runs the front end, and records what it asked.
pub fn translate(
    form: Form,
    arguments: &Arguments<'_>,
    objects: &'static Objects,
    history: History,
) -> PyResult<(Recorder, Translation)> {
    let py = arguments.objects[0].py();
    record(arguments, objects, history, form.uses_gpu_arrays, |recorder| {
        let request = request(form.pattern, form.rank, form.has_teams, arguments, recorder)?;
        Ok(py.detach(|| granum_front::translate(&request, recorder)))
    })
}

/// Makes a recorder for `translate`, and tries again if that needs other constants.
pub fn record(
    arguments: &Arguments<'_>,
    objects: &'static Objects,
    history: History,
    uses_gpu_arrays: bool,
    translate: impl Fn(&mut Recorder) -> PyResult<Result<Translation, Refusal>>,
) -> PyResult<(Recorder, Translation)> {
    let attempt = |history, folds_all| -> PyResult<(Recorder, Result<Translation, Refusal>)> {
        let mut recorder = Recorder::new(objects, &arguments.objects, history, folds_all);
        recorder.uses_gpu_arrays = uses_gpu_arrays;
        let outcome = translate(&mut recorder)?;
        if let Some(failure) = recorder.failure.take() {
            return Err(failure);
        }
        for number in outcome.iter().flat_map(|translation| &translation.pinned) {
            recorder.pin(number.0 as Slot);
        }
        Ok((recorder, outcome))
    };
    let (mut recorder, mut outcome) = attempt(history, false)?;
    if outcome.is_err() && recorder.withheld_constant {
        // A number that changed while it did not matter may be one that this kernel needs to know.
        (recorder, outcome) = attempt(recorder.history, true)?;
        if outcome.is_ok() {
            (recorder, outcome) = attempt(recorder.history, false)?;
        }
    }
    let translation = outcome.map_err(|refusal| errors::refused(recorder.with_remedy(refusal)))?;
    Ok((recorder, translation))
}

/// Translates a launch only to learn about its results. That needs no device, and is not kept.
pub fn outline(
    pattern: Pattern,
    space: &Space,
    arguments: &Arguments<'_>,
    objects: &'static Objects,
) -> PyResult<Outline> {
    let mut recorder = Recorder::new(objects, &arguments.objects, History::default(), true);
    let (rank, has_teams) = (space.bounds.len(), space.team.is_some());
    let request = request(pattern, rank, has_teams, arguments, &mut recorder)?;
    let py = arguments.objects[0].py();
    let outline = py.detach(|| granum_front::outline(&request, &mut recorder));
    recorder.failure.map_or(Ok(outline), Err)
}

fn request(
    pattern: Pattern,
    rank: usize,
    has_teams: bool,
    arguments: &Arguments<'_>,
    recorder: &mut Recorder,
) -> PyResult<Request> {
    let py = arguments.objects[0].py();
    let mut calls: Vec<granum_front::Call> = Vec::new();
    let mut options = Options { check_bounds: false, fastmath: true, contract: true };
    let mut atomic = Vec::new();
    for (slot, role) in arguments.roles.iter().enumerate() {
        let id = HostId(slot as u32);
        let mut parameter = None;
        match (role, calls.last_mut()) {
            (Role::Positional, Some(call)) => {
                if !atomic.is_empty() {
                    let workunit = &arguments.objects[call.workunit.0 as Slot];
                    let place = (workunit, rank, call.positional.len());
                    parameter = helper(py, "_launching._launch", "positional_name")?
                        .call1(place)?
                        .extract()?;
                }
                call.positional.push(id);
            }
            (Role::Keyword(name), Some(call)) => {
                let not_name = |_| PyTypeError::new_err(format!("{name:?} is no argument's name"));
                let name: String = name.extract().map_err(not_name)?;
                call.keywords.push((name.clone(), id));
                parameter = Some(name);
            }
            (Role::Output, Some(call)) => call.output = Some(id),
            (Role::Initial, Some(call)) => call.initial = Some(id),
            (Role::Carry, Some(call)) => call.carry = Some(id),
            _ => {
                helper(py, "_launching._launch", "function_of")?
                    .call1((&arguments.objects[slot],))?;
                let own;
                (own, atomic) = recorder.workunit_options(py, slot)?;
                options.check_bounds |= own.check_bounds;
                options.fastmath &= own.fastmath;
                options.contract &= own.contract;
                calls.push(granum_front::Call::of(id));
            }
        }
        if parameter.is_some_and(|name| atomic.contains(&name)) {
            recorder.make_atomic(slot);
        }
    }
    Ok(Request { pattern, rank, has_teams, options, calls })
}

/// The GPU that holds the kernel's arrays from other libraries, if it has any.
pub fn gpu_of_arrays<'n>(
    py: Python<'_>,
    arrays: impl Iterator<Item = (&'n String, Slot)>,
    recorder: &Recorder,
) -> PyResult<Option<&'static Device>> {
    let mut gpus = arrays.filter_map(|(name, slot)| match recorder.steps[slot].guard {
        Guard::Gpu(kind) => Some((name, kind.ordinal)),
        _ => None,
    });
    let Some((first, ordinal)) = gpus.next() else { return Ok(None) };
    match gpus.find(|&(_, other)| other != ordinal) {
        Some((second, other)) => Err(PyValueError::new_err(format!(
            "`{first}` is on GPU {ordinal} and `{second}` on GPU {other}; move them to one GPU"
        ))),
        None => devices::by_ordinal(py, ordinal),
    }
}

impl Specialisation {
    pub fn new(
        form: Form,
        arguments: &Arguments<'_>,
        recorder: Recorder,
        translation: Translation,
    ) -> PyResult<Self> {
        let py = arguments.objects[0].py();
        let Translation { kernel, inputs, arrays: sources, notes, .. } = translation;
        let results = Results::new(py, notes)?;
        let types = kernel.inputs.iter().map(|(_, input)| input.ty);
        let inputs: Vec<_> = inputs.iter().map(|id| id.0 as Slot).zip(types).collect();
        let mut arrays: Vec<_> =
            sources.iter().map(|id| (recorder.plain(id.0 as Slot), 1)).collect();
        for (array, position) in kernel.input_arrays() {
            arrays[position].1 = kernel.arrays[array].element.bytes();
        }
        let named = kernel
            .input_arrays()
            .map(|(array, position)| (&kernel.arrays[array].name, arrays[position].0));
        let device = gpu_of_arrays(py, named, &recorder)?.unwrap_or(form.device);
        let pool_class = helper(py, "_random", "RandomPool")?;
        let mut pools = Vec::new();
        for &(slot, _) in &inputs {
            if let Path::Attribute(owner, _) = recorder.steps[slot].path
                && !pools.contains(&owner)
                && recorder.object(py, owner).is_instance(&pool_class)?
            {
                pools.push(owner);
            }
        }
        let launcher = py.detach(|| Launcher::new(device, kernel, true));
        let (plan, mut foreign_outputs) = (launcher.plan(), Vec::new());
        for (array, position) in plan.kernel().input_arrays() {
            if plan.writes(position) {
                let (source, name) =
                    (sources[position].0 as Slot, &plan.kernel().arrays[array].name);
                foreign_outputs.extend(ForeignOutput::of(py, &recorder, source, name)?);
            }
        }
        let roles = arguments.own_roles()?;
        let steps = recorder.steps;
        Ok(Self { form, roles, steps, launcher, results, inputs, arrays, foreign_outputs, pools })
    }

    /// Whether it is right for this launch. If so, `reached` has the objects of its steps.
    #[inline]
    pub fn matches<'py>(
        &self,
        form: &Form,
        arguments: &Arguments<'py>,
        objects: &'static Objects,
        reached: &mut Reached<'py>,
    ) -> PyResult<bool> {
        Ok(self.form.equals(form)
            && arguments.has_roles(&self.roles)
            && replay(&self.steps, &arguments.objects, objects, reached)?)
    }

    pub fn is_dead(&self, py: Python<'_>) -> bool {
        trace::is_dead(py, &self.steps)
    }
}
