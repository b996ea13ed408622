//! The functions and objects through which Python launches kernels.

use granum_front::{Outline, Pattern};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use crate::call::{Call, PATTERNS};
use crate::errors::guarded;
use crate::launcher::Launcher;
use crate::objects::helper;
use crate::workunit::ShortLaunch;
use crate::{launch, results};

/// parallel_for([label,] policy, workunit, **arguments)
///
/// Runs `workunit` once for each index of `policy`, which is a count or a policy object.
///
/// With `parallel_for(policy, lambda i: value, view)`, each value is stored in `view[i]`. With a
/// list of workunits, each index runs them in order, and `args_0`, `args_1`, ... hold their
/// arguments.
#[pyfunction]
#[pyo3(signature = (*arguments, **keywords))]
pub fn parallel_for<'py>(
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    dispatch(Pattern::For, "parallel_for", arguments, keywords)
}

/// parallel_reduce([label,] policy, workunit[, initial], **arguments)
///
/// Runs `workunit` once for each index of `policy`, and returns the value of its accumulator joined
/// with `initial`. Several accumulators give a tuple, in the order of the parameters.
///
/// `reducer=pk.Max`, or another `Reducer`, says where the accumulator starts and how it is joined.
#[pyfunction]
#[pyo3(signature = (*arguments, **keywords))]
pub fn parallel_reduce<'py>(
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    dispatch(Pattern::Reduce, "parallel_reduce", arguments, keywords)
}

/// parallel_scan([label,] policy, workunit[, initial], **arguments)
///
/// Runs `workunit(i, acc, is_final, ...)` as a prefix sum, and returns the total plus `initial`.
///
/// An index may run more than once. In the one call whose flag is true, `acc` starts as the sum of
/// all earlier indices.
#[pyfunction]
#[pyo3(signature = (*arguments, **keywords))]
pub fn parallel_scan<'py>(
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    dispatch(Pattern::Scan, "parallel_scan", arguments, keywords)
}

fn dispatch<'py>(
    pattern: Pattern,
    name: &str,
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let count = arguments.len();
    let usage = || format!("{name} takes ([label,] policy, workunit, **arguments)");
    if !(2..=4).contains(&count) {
        let message = format!("{}, but got {count} positional arguments", usage());
        return Err(PyValueError::new_err(message));
    }
    let first = arguments.get_borrowed_item(0)?;
    let start = usize::from(count > 2 && (first.is_none() || first.is_instance_of::<PyString>()));
    if count - start > 3 {
        let message = format!("{}; a label is a string, and arguments go by keyword", usage());
        return Err(PyTypeError::new_err(message));
    }
    let policy = arguments.get_borrowed_item(start)?;
    let workunit = arguments.get_borrowed_item(start + 1)?;
    let last = (count - start == 3).then(|| arguments.get_item(count - 1)).transpose()?;
    let last = last.filter(|last| !last.is_none());
    let (output, initial) = if pattern == Pattern::For { (last, None) } else { (None, last) };
    if let Some(initial) = &initial {
        helper(arguments.py(), "_launching._reductions", "check_initial")?.call1((initial,))?;
    }
    let (output, initial) = (output.as_ref(), initial.as_ref());
    guarded(|| {
        launch::run(&policy, &Call { output, initial, ..Call::new(pattern, &workunit, keywords) })
    })
}

fn pattern_named(name: &str) -> Pattern {
    PATTERNS.into_iter().find(|(own, _)| *own == name).map_or(Pattern::For, |(_, pattern)| pattern)
}

/// The OpenCL C of a launch of this pattern: `"for"`, `"reduce"` or `"scan"`.
#[pyfunction]
pub fn source<'py>(
    pattern: &str,
    policy: &Bound<'py, PyAny>,
    workunit: &Bound<'py, PyAny>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<String> {
    let call = Call::new(pattern_named(pattern), workunit, Some(keywords));
    guarded(|| launch::describe(policy, &call, Launcher::source))
}

/// What the schedule does with each loop in such a launch.
#[pyfunction]
pub fn explain<'py>(
    pattern: &str,
    policy: &Bound<'py, PyAny>,
    workunit: &Bound<'py, PyAny>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<String> {
    let call = Call::new(pattern_named(pattern), workunit, Some(keywords));
    guarded(|| launch::describe(policy, &call, Launcher::explain))
}

/// Runs one rank's part of a reduction or scan, and gives a `_reductions.Partial`.
#[pyfunction]
pub fn launch_part<'py>(
    pattern: &str,
    policy: &Bound<'py, PyAny>,
    workunit: &Bound<'py, PyAny>,
    keywords: &Bound<'py, PyDict>,
    initial: Option<&Bound<'py, PyAny>>,
    carry: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let call = Call::new(pattern_named(pattern), workunit, Some(keywords));
    guarded(|| launch::run(policy, &Call { initial, carry, is_partial: true, ..call }))
}

/// For the Debug space: a launch's own reductions, its nested ones, and its warnings.
#[pyfunction]
pub fn outline<'py>(
    pattern: &str,
    policy: &Bound<'py, PyAny>,
    workunit: &Bound<'py, PyAny>,
    positional: &Bound<'py, PyTuple>,
    keywords: &Bound<'py, PyDict>,
    output: Option<&Bound<'py, PyAny>>,
    initial: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyTuple>> {
    let (py, call) = (policy.py(), Call::new(pattern_named(pattern), workunit, Some(keywords)));
    let call = Call { positional: Some(positional), output, initial, ..call };
    let Outline { notes, sources } = guarded(|| launch::outline(policy, &call))?;
    let warnings: Vec<_> = notes.warnings.iter().map(|it| results::report(it, &sources)).collect();
    let [own, nested] = [notes.reductions, notes.nested].map(|all| results::described(py, &all));
    (own?, nested?, warnings).into_pyobject(py)
}

#[pymethods]
impl ShortLaunch {
    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        let (workunit, positional) = (self.workunit.bind(py), Some(arguments));
        let call = Call { positional, ..Call::new(Pattern::ForOrReduce, workunit, keywords) };
        guarded(|| launch::run(self.policy.bind(py), &call))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let getitem = py.import("operator")?.getattr("getitem")?;
        (getitem, (&self.workunit, &self.policy)).into_pyobject(py)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("{}[{}]", self.workunit.bind(py).repr()?, self.policy.bind(py).repr()?))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.workunit)?;
        visit.call(&self.policy)
    }
}
