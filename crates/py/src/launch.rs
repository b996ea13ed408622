//! Runs one launch. When it is warm, no Python runs between here and the driver.

use granum_front::Outline;
use granum_ir::Const;
use granum_runtime::Array;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::call::{Arguments, Call, PATTERNS};
use crate::launcher::Operands;
use crate::ndarray::Ndarray;
use crate::number::Number;
use crate::objects::{Objects, Place, derives_from, helper, objects};
use crate::policy::Policy;
use crate::specialisation::{self, Form, Specialisation};
use crate::trace::{Reached, Slot};
use crate::view::ViewBase;
use crate::{devices, errors};

/// Runs `call` over `policy`, and gives the result of its accumulators.
pub fn run<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let py = policy.py();
    let objects = objects(py)?;
    let mut arguments = Arguments::default();
    arguments.fill(call)?;
    let larger = with_scratch(policy, call, objects)?;
    let policy = larger.as_ref().unwrap_or(policy);
    let Policy { space, place } = Policy::read(policy, objects)?;
    let Some(device) = devices::serving(py, place)? else { return interpret(policy, call) };
    let mut reached = Reached::new();
    let form = Form::new(call.pattern, &space, device);
    let kernel = specialisation::find(form, &arguments, objects, &mut reached)?;
    kernel.results.warn(py, &space, &kernel.launcher.plan().kernel().sources)?;
    kernel.warn_of_races(py, &space)?;

    for output in &kernel.foreign_outputs {
        let arrays = (at(&reached, output.original)?, at(&reached, output.converted)?);
        helper(py, "_foreign", "before_stores")?.call1((arrays.0, arrays.1, &output.name))?;
    }
    crate::precision::warn_once(py, kernel.launcher.plan())?;

    let mut memory = Memory::default();
    let inputs = memory.gather(&kernel, &reached, objects)?;
    for &pool in &kernel.pools {
        let (pool, epoch) = (at(&reached, pool)?, intern!(py, "_epoch"));
        pool.setattr(epoch, pool.getattr(epoch)?.add(1)?)?;
    }
    let (launcher, arrays) = (&kernel.launcher, &memory.arrays[..]);
    let mut is_abandoned = false;
    // SAFETY: `reached` and `memory` hold the owner of every array until the launch returns, and
    // for ever if it is abandoned.
    let parts =
        unsafe { launcher.launch(py, Operands { space, inputs, arrays }, &mut is_abandoned) };
    if is_abandoned {
        std::mem::forget((reached, memory));
        return parts.map(|_| py.None().into_bound(py));
    }
    let parts = parts?;
    for output in &kernel.foreign_outputs {
        let copy = at(&reached, output.converted)?;
        if let Some(write_back) = copy.getattr_opt(intern!(py, "write_back"))? {
            write_back.call0()?;
        }
    }
    kernel.results.of(call, &reached, launcher.plan().kernel(), &parts)
}

/// The OpenCL C that [`run`] would use.
pub fn source<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<String> {
    let py = policy.py();
    let objects = objects(py)?;
    let mut arguments = Arguments::default();
    arguments.fill(call)?;
    let larger = with_scratch(policy, call, objects)?;
    let policy = larger.as_ref().unwrap_or(policy);
    let Policy { space, place } = Policy::read(policy, objects)?;
    let place = if place == Place::Debug { Place::Cpu } else { place };
    let Some(device) = devices::serving(py, place)? else {
        let reason = "kernels run in the Debug space here, and it generates no code";
        return Err(errors::DeviceError::new_err(reason));
    };
    let mut reached = Reached::new();
    let form = Form::new(call.pattern, &space, device);
    let kernel = specialisation::find(form, &arguments, objects, &mut reached)?;
    let mut memory = Memory::default();
    let inputs = memory.gather(&kernel, &reached, objects)?;
    kernel.launcher.source(py, Operands { space, inputs, arrays: &memory.arrays })
}

/// What the compiler finds out about the results of a launch that it does not run.
pub fn outline<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<Outline> {
    let objects = objects(policy.py())?;
    let mut arguments = Arguments::default();
    arguments.fill(call)?;
    specialisation::outline(
        call.pattern,
        &Policy::read(policy, objects)?.space,
        &arguments,
        objects,
    )
}

/// Another policy, if the workunit's decorator reserves scratch memory.
fn with_scratch<'py>(
    policy: &Bound<'py, PyAny>,
    call: &Call<'_, 'py>,
    objects: &Objects,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = policy.py();
    let reserves = || call.workunit.getattr(intern!(py, "_scratch")).is_ok_and(|it| !it.is_none());
    if !derives_from(policy, &objects.team_policy) || !(call.is_fused() || reserves()) {
        return Ok(None);
    }
    let launch = (policy, call.workunit, call.positional, call.keywords);
    helper(py, "_launch", "with_scratch")?.call1(launch).map(Some)
}

fn interpret<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let Call { workunit, positional, keywords, output, initial, carry, .. } = *call;
    let pattern = PATTERNS.into_iter().find(|(_, own)| *own == call.pattern).map(|(name, _)| name);
    let launch = (pattern, policy, workunit, positional, keywords, output, initial, carry);
    let partial = helper(policy.py(), "_launch", "interpret")?.call1(launch)?;
    if call.is_partial {
        return Ok(partial);
    }
    helper(policy.py(), "_reductions", "finish")?.call1(partial.cast::<PyTuple>()?)
}

/// A launch's arrays, and the owners of its views' memory, which a `resize` would otherwise free.
#[derive(Default)]
struct Memory<'py> {
    arrays: SmallVec<[Array; 6]>,
    owners: SmallVec<[Bound<'py, PyAny>; 6]>,
}

impl<'py> Memory<'py> {
    /// Takes the arrays from the objects of a trace, and gives the inputs.
    fn gather(
        &mut self,
        kernel: &Specialisation,
        reached: &Reached<'py>,
        objects: &Objects,
    ) -> PyResult<SmallVec<[Const; 8]>> {
        for (position, &(slot, _)) in kernel.arrays.iter().enumerate() {
            if kernel.launcher.plan().writes(position)
                && let object = at(reached, slot)?
                && Ndarray::new(object, objects).is_none()
            {
                object.cast::<ViewBase>()?.get().settle(object.py())?;
            }
        }
        for &(slot, element_bytes) in &kernel.arrays {
            let object = at(reached, slot)?;
            if let Some(array) = Ndarray::new(object, objects) {
                self.arrays.push(array.memory(element_bytes));
            } else {
                let argument = object.cast::<ViewBase>()?.get().argument(object.py())?;
                self.arrays.push(argument.array);
                self.owners.push(argument.owner.into_bound(object.py()));
            }
        }
        let mut inputs = SmallVec::new();
        for &(slot, ty) in &kernel.inputs {
            let number = Number::read(at(reached, slot)?, objects).ok_or_else(changed)?;
            inputs.push(if number.value.ty() == ty { number.value } else { number.value.cast(ty) });
        }
        Ok(inputs)
    }
}

fn at<'a, 'py>(reached: &'a Reached<'py>, slot: Slot) -> PyResult<&'a Bound<'py, PyAny>> {
    reached[slot].as_ref().ok_or_else(changed)
}

fn changed() -> PyErr {
    PyTypeError::new_err("an argument changed while the launch was being prepared")
}
