//! Runs one launch. When it is warm, no Python runs between here and the driver.

use granum_front::Pattern;
use granum_ir::{Const, Kernel};
use granum_runtime::Array;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::call::{Arguments, Call};
use crate::launcher::Operands;
use crate::ndarray::Ndarray;
use crate::number::{self, Number};
use crate::objects::{Objects, Place, helper, objects};
use crate::policy::Policy;
use crate::specialisation::{self, Form, Specialisation};
use crate::trace::{Reached, Slot};
use crate::view::ViewBase;
use crate::{devices, errors};

/// Runs `call` over `policy`, and gives the result of its accumulators.
pub fn run<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let py = policy.py();
    let objects = objects(py)?;
    let Policy { space, place } = Policy::read(policy, objects)?;
    let mut arguments = Arguments::default();
    arguments.fill(call)?;
    let Some(device) = devices::serving(py, place)? else { return interpret(policy, call) };
    let mut reached = Reached::new();
    let form = Form::new(call.pattern, &space, device);
    let kernel = specialisation::find(form, &arguments, objects, &mut reached)?;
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
    results(py, launcher.plan().kernel(), &parts)
}

/// The OpenCL C that [`run`] would use.
pub fn source<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<String> {
    let py = policy.py();
    let objects = objects(py)?;
    let Policy { space, place } = Policy::read(policy, objects)?;
    let mut arguments = Arguments::default();
    arguments.fill(call)?;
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

fn interpret<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let pattern = match call.pattern {
        Pattern::For => "for",
        Pattern::Reduce => "reduce",
        Pattern::Scan => "scan",
        Pattern::ForOrReduce => "auto",
    };
    let launch = (pattern, policy, call.workunit, call.positional, call.keywords, call.output);
    helper(policy.py(), "_launch", "interpret")?.call1(launch)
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

fn results<'py>(py: Python<'py>, kernel: &Kernel, parts: &[Const]) -> PyResult<Bound<'py, PyAny>> {
    fn one_or_tuple<'py>(
        py: Python<'py>,
        mut values: SmallVec<[Bound<'py, PyAny>; 2]>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match values.len() {
            0 => Ok(py.None().into_bound(py)),
            1 => Ok(values.remove(0)),
            _ => Ok(PyTuple::new(py, values)?.into_any()),
        }
    }
    let mut parts = parts.iter().map(|&part| number::to_python(py, part));
    let mut results = SmallVec::new();
    for accumulator in &kernel.accumulators {
        let own = parts.by_ref().take(accumulator.locals().len()).collect::<PyResult<_>>()?;
        results.push(one_or_tuple(py, own)?);
    }
    one_or_tuple(py, results)
}
