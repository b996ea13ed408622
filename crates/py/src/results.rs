//! Turns a kernel's accumulators into what a launch returns, and gives the warnings about it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use granum_front::{Notes, Origin, Reduction, Warning};
use granum_ir::{Arena, Const, Kernel, Reducer, Source, Space};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::call::Call;
use crate::number;
use crate::objects::helper;
use crate::trace::{Reached, Slot};

pub struct Results {
    /// A tuple of `_reductions.Reduction`.
    reductions: Py<PyTuple>,
    /// Whether the parts are the result as they are, so that no Python need run.
    is_plain: bool,
    /// The keyword argument that is the initial value.
    initial: Option<Slot>,
    warnings: Vec<(Warning, AtomicBool)>,
}

impl Results {
    pub fn new(py: Python<'_>, notes: Notes) -> PyResult<Self> {
        let is_plain = notes.reductions.iter().all(|reduction| {
            matches!(reduction.reducer, Reducer::Sum | Reducer::Prod)
                || reduction.origin == Origin::Annotation
        });
        Ok(Self {
            reductions: described(py, &notes.reductions)?.unbind(),
            is_plain,
            initial: notes.initial.map(|object| object.0 as Slot),
            warnings: notes.warnings.into_iter().map(|it| (it, AtomicBool::new(false))).collect(),
        })
    }

    /// Gives each `ResultWarning` once, at the first launch that it applies to.
    pub fn warn(&self, py: Python<'_>, space: &Space, sources: &Arena<Source>) -> PyResult<()> {
        for (warning, is_given) in &self.warnings {
            let applies = !(warning.needs_parallel && space.serial);
            if applies && !is_given.load(Relaxed) {
                helper(py, "_launching._reductions", "warn")?.call1(report(warning, sources))?;
                is_given.store(true, Relaxed);
            }
        }
        Ok(())
    }

    /// What the launch returns.
    pub fn of<'py>(
        &self,
        call: &Call<'_, 'py>,
        reached: &Reached<'py>,
        kernel: &Kernel,
        parts: &[Const],
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = call.workunit.py();
        let initial = call.initial.or_else(|| reached[self.initial?].as_ref());
        let mut parts = parts.iter().map(|&part| number::to_python(py, part));
        if !self.is_plain || initial.is_some() || call.is_partial {
            let parts = PyTuple::new(py, parts.collect::<PyResult<Vec<_>>>()?)?;
            let make = helper(
                py,
                "_launching._reductions",
                if call.is_partial { "Partial" } else { "finish" },
            );
            return make?.call1((&self.reductions, parts, initial));
        }
        let mut results = SmallVec::new();
        for accumulator in &kernel.accumulators {
            let own = parts.by_ref().take(accumulator.locals().len()).collect::<PyResult<_>>()?;
            results.push(one_or_tuple(py, own)?);
        }
        one_or_tuple(py, results)
    }
}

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

/// The text of a warning, its file and its line.
pub fn report(warning: &Warning, sources: &Arena<Source>) -> (String, String, u32) {
    let span = warning.diagnostic.primary.span;
    let source = &sources[span.source];
    (warning.diagnostic.render(sources, false), source.filename.clone(), source.line_of(span.start))
}

pub fn described<'py>(py: Python<'py>, all: &[Reduction]) -> PyResult<Bound<'py, PyTuple>> {
    let describe = |reduction: &Reduction| {
        let (reducer, unset) = match reduction.reducer {
            Reducer::Sum => ("Sum", None),
            Reducer::Prod => ("Prod", None),
            Reducer::Min => ("Min", None),
            Reducer::Max => ("Max", None),
            Reducer::MinLoc => ("MinLoc", None),
            Reducer::MaxLoc => ("MaxLoc", None),
            Reducer::And => ("BAnd", None),
            Reducer::Or => ("BOr", None),
            Reducer::Xor => ("BXor", None),
            Reducer::Flag(unset) => ("Flag", Some(number::to_python(py, unset)?)),
        };
        let origin = match reduction.origin {
            Origin::Annotation => "annotation",
            Origin::Keyword => "keyword",
            Origin::Body => "body",
        };
        let Reduction { name, line, ty, takes_result, keyword, .. } = reduction;
        let reducer = keyword.unwrap_or(reducer);
        let fields = (name, reducer, ty.to_string(), origin, unset, line, takes_result);
        helper(py, "_launching._reductions", "Reduction")?.call1(fields)
    };
    PyTuple::new(py, all.iter().map(describe).collect::<PyResult<Vec<_>>>()?)
}
