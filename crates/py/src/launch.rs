//! Runs one launch. When it is warm, no Python runs between here and the driver.

use granum_front::Outline;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::call::{Arguments, Call, PATTERNS};
use crate::foreign;
use crate::launcher::{Launcher, Operands};
use crate::objects::{Objects, Place, derives_from, helper, objects};
use crate::operands::{self, Memory};
use crate::policy::Policy;
use crate::specialisation::{self, Form, Specialisation};
use crate::trace::{Reached, at};
use crate::{devices, errors, sites};

/// Runs `call` over `policy`, and gives the result of its accumulators.
pub fn run<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let py = policy.py();
    let objects = objects(py)?;
    let mut arguments = Arguments::default();
    arguments.fill(call)?;
    let larger = with_scratch(policy, call, objects)?;
    let policy = larger.as_ref().unwrap_or(policy);
    let asked = Policy::read(policy, objects)?;
    let Some(device) = devices::serving(py, asked.place)? else { return interpret(policy, call) };
    let mut reached = Reached::new();
    let form = Form::new(call.pattern, &asked, device);
    let Policy { space, request, .. } = asked;
    let kernel = sites::find(form, &arguments, objects, &mut reached)?;
    kernel.results.warn(py, &space, &kernel.launcher.plan().kernel().sources)?;

    foreign::before_stores(py, &kernel.foreign_outputs, &reached)?;
    crate::precision::warn_once(py, kernel.launcher.plan())?;

    let mut memory = Memory::default();
    memory.gather(py, &kernel, &reached, request, objects)?;
    let inputs = operands::inputs(&kernel, &reached, objects)?;
    if !kernel.pools.is_empty() {
        refuse_capture(&kernel, &memory.streams)?;
    }
    for &pool in &kernel.pools {
        let (pool, epoch) = (at(&reached, pool)?, intern!(py, "_epoch"));
        pool.setattr(epoch, pool.getattr(epoch)?.add(1)?)?;
    }
    let (launcher, arrays, streams) = (&kernel.launcher, &memory.arrays[..], &memory.streams[..]);
    let mut is_abandoned = false;
    // SAFETY: `reached` and `memory` hold the owner of every array until the launch has ended, and
    // for ever if it is abandoned.
    let parts = unsafe {
        launcher.launch(Some(py), Operands { space, inputs, arrays, streams }, &mut is_abandoned)
    };
    if is_abandoned {
        std::mem::forget((reached, memory));
        return parts.map(|_| py.None().into_bound(py));
    }
    let (parts, completion) = parts?;
    if let Some(completion) = completion {
        memory.keep_until(py, completion)?;
    }
    foreign::after_stores(py, &kernel.foreign_outputs, &reached)?;
    kernel.results.of(call, &reached, launcher.plan().kernel(), &parts)
}

/// What `show` says of the launch that [`run`] would make.
pub fn describe<'py>(
    policy: &Bound<'py, PyAny>,
    call: &Call<'_, 'py>,
    show: fn(&Launcher, Operands) -> PyResult<String>,
) -> PyResult<String> {
    let py = policy.py();
    let objects = objects(py)?;
    let mut arguments = Arguments::default();
    arguments.fill(call)?;
    let larger = with_scratch(policy, call, objects)?;
    let policy = larger.as_ref().unwrap_or(policy);
    let asked = Policy::read(policy, objects)?;
    let place = if asked.place == Place::Debug { Place::Cpu } else { asked.place };
    let Some(device) = devices::serving(py, place)? else {
        let reason = "kernels run in the Debug space here, and it generates no code";
        return Err(errors::DeviceError::new_err(reason));
    };
    let mut reached = Reached::new();
    let form = Form::new(call.pattern, &asked, device);
    let Policy { space, request, .. } = asked;
    let kernel = sites::find(form, &arguments, objects, &mut reached)?;
    let mut memory = Memory::default();
    memory.gather(py, &kernel, &reached, request, objects)?;
    let inputs = operands::inputs(&kernel, &reached, objects)?;
    show(&kernel.launcher, Operands { space, inputs, arrays: &memory.arrays, streams: &[] })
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
    helper(py, "_launching._launch", "with_scratch")?.call1(launch).map(Some)
}

fn interpret<'py>(policy: &Bound<'py, PyAny>, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let Call { workunit, positional, keywords, output, initial, carry, .. } = *call;
    let pattern = PATTERNS.into_iter().find(|(_, own)| *own == call.pattern).map(|(name, _)| name);
    let launch = (pattern, policy, workunit, positional, keywords, output, initial, carry);
    let partial = helper(policy.py(), "_launching._launch", "interpret")?.call1(launch)?;
    if call.is_partial {
        return Ok(partial);
    }
    helper(policy.py(), "_launching._reductions", "finish")?.call1(partial.cast::<PyTuple>()?)
}

/// Each launch advances a random pool on the host, which a graph's replay would not do.
fn refuse_capture(kernel: &Specialisation, streams: &[usize]) -> PyResult<()> {
    // The launch reports a driver's failure.
    if !streams.iter().any(|&stream| kernel.launcher.device().is_capturing(stream).unwrap_or(false))
    {
        return Ok(());
    }
    Err(errors::DeviceError::new_err(format!(
        "`{}` cannot be captured in a CUDA graph: each replay would draw the same numbers from its \
         pool. Use `pk.Random(seed[0], i)`, with the seed in an array that the graph advances",
        kernel.launcher.plan().kernel().name
    )))
}
