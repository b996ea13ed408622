//! Calls of whole functions. When one is warm, no Python runs between here and its serial code.

mod arguments;
mod compiled;
mod derivative;
mod library;
mod results;
mod services;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use self::arguments::Memory;
use self::compiled::{Compiled, Known, Where};
pub use self::derivative::{Derivative, Pullback};
use self::services::{Call, Words};
use crate::call::{self, Arguments};
use crate::decorated::Function;
use crate::errors::guarded;
use crate::foreign;
use crate::objects::{helper, objects};
use crate::policy::Policy;
use crate::trace::Reached;

/// What `pk.jit` returns.
#[pyclass(frozen, subclass, extends = Function, module = "granum._native")]
pub struct JitBase {
    known: Known,
}

#[pymethods]
impl JitBase {
    #[new]
    #[pyo3(signature = (function, options, traits, signatures, locals))]
    fn new(
        function: Py<PyAny>,
        options: (bool, bool),
        traits: (bool, bool, bool),
        signatures: Vec<Vec<granum_front::Declared>>,
        locals: Vec<(String, String)>,
    ) -> PyClassInitializer<Self> {
        let (is_parallel, is_numba, is_elementwise) = traits;
        let decoration =
            granum_front::Decoration { is_parallel, is_numba, is_elementwise, signatures, locals };
        let options =
            granum_ir::Options { check_bounds: options.0, fastmath: options.1, contract: true };
        let function = Function { function, options, decoration: decoration.into() };
        PyClassInitializer::from(function).add_subclass(Self { known: Known::default() })
    }

    #[pyo3(signature = (*positional, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        positional: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        guarded(|| run(this, positional, keywords))
    }

    /// The OpenCL C of the serial code for these arguments, and what is done with its loops.
    fn _describe<'py>(
        this: &Bound<'py, Self>,
        positional: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<(String, String)> {
        describe(this, &this.get().known, positional, keywords)
    }
}

fn flatten<'py>(
    function: &Bound<'py, JitBase>,
    positional: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
    arguments: &mut Arguments<'py>,
) {
    let call = call::Call::new(granum_front::Pattern::For, function.as_any(), keywords);
    arguments.fill_single(&call::Call { positional: Some(positional), ..call });
}

fn run<'py>(
    function: &Bound<'py, JitBase>,
    positional: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, objects) = (function.py(), objects(function.py())?);
    let policy = Policy::of_default_space(py, objects)?;
    let Some(place) = Where::of(py, &policy)? else {
        return helper(py, "_functions._debugging", "interpret")?
            .call1((function, positional, keywords));
    };
    // These are large, and moving them would be a good part of a small call's time.
    let mut arguments = Arguments::default();
    let mut reached = Reached::new();
    let mut memory = Memory::default();
    flatten(function, positional, keywords, &mut arguments);
    let compiled =
        function.get().known.find(place, &arguments, objects, &mut reached, &mut memory)?;
    execute(py, &compiled, &policy, &mut reached, &mut memory)
}

/// Runs a translation on the objects and arrays that were found for it.
#[inline]
fn execute<'py>(
    py: Python<'py>,
    compiled: &Compiled,
    policy: &Policy,
    reached: &mut Reached<'py>,
    memory: &mut Memory,
) -> PyResult<Bound<'py, PyAny>> {
    let objects = objects(py)?;
    let mut inputs = Words::new();
    let mut words = Words::new();
    compiled.results.warn(py, &policy.space, &compiled.serial.main.sources)?;
    foreign::before_stores(py, &compiled.foreign_outputs, reached)?;
    compiled.read_inputs(reached, objects, &mut inputs)?;
    memory.arrange(py, compiled, reached, policy.request, &mut inputs)?;

    let mut call = Call::new(compiled, memory, policy.space.serial);
    // SAFETY: `reached` and `memory` hold the owner of every array, and for ever if a kernel will not stop.
    let outcome = py.detach(|| unsafe { call.run(&inputs, &mut words) });
    if call.is_abandoned {
        std::mem::forget(call);
        std::mem::forget((std::mem::take(reached), std::mem::take(memory)));
        return outcome.map(|()| py.None().into_bound(py));
    }
    let result = outcome.and_then(|()| results::export(py, &mut call, reached, &words));
    // What was stored before an exception stays stored.
    let finished = call
        .finish(py)
        .and_then(|()| foreign::after_stores(py, &compiled.foreign_outputs, reached));
    result.and_then(|result| finished.map(|()| result))
}

/// The C and the explanation of a call of the function itself, or of a derivative.
fn describe<'py>(
    this: &Bound<'py, JitBase>,
    known: &Known,
    positional: &Bound<'py, PyTuple>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<(String, String)> {
    guarded(|| {
        let (py, objects) = (this.py(), objects(this.py())?);
        let place = Where::for_code(py, &Policy::of_default_space(py, objects)?)?;
        let mut arguments = Arguments::default();
        flatten(this, positional, Some(keywords), &mut arguments);
        let compiled =
            known.find(place, &arguments, objects, &mut Reached::new(), &mut Memory::default())?;
        Ok((compiled.serial.module.source.clone(), compiled.serial.explain().to_owned()))
    })
}
