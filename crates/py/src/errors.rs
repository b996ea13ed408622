//! Turns the failures of every stage into Python exceptions, a panic included.

use std::any::Any;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use granum_front::{NoSource, Refusal};
use granum_ir::{Arena, Diagnostic, Kernel, Label, MessageId, MessageKind, Severity, Source, Span};
use granum_launch::status::Record;
use granum_runtime::Error;
use granum_schedule::{Plan, Program, Unfit};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::message;
use crate::objects::helper;

pyo3::import_exception!(granum._errors, GranumError);
pyo3::import_exception!(granum._errors, TranslationError);
pyo3::import_exception!(granum._errors, BuildError);
pyo3::import_exception!(granum._errors, DeviceError);

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// Makes a panic in this library print nothing, and keeps its text for [`guarded`].
pub fn silence_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let trace =
            Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured);
        let trace = trace.map(|trace| format!("\n{trace}")).unwrap_or_default();
        *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = format!("{panic}{trace}");
    }));
}

/// Runs `work`. A panic, which is a fault of granum's, becomes an ordinary exception.
pub fn guarded<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let panic = LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
        let message = format!("this is a bug in granum, and not in your code: it {panic}");
        Err(GranumError::new_err(message))
    })
}

fn place(span: Span, sources: &Arena<Source>) -> (String, u32) {
    let source = &sources[span.source];
    (source.filename.clone(), source.line_of(span.start))
}

pub fn refused(refusal: Refusal) -> PyErr {
    match refusal {
        Refusal::Invalid { diagnostics, sources } => {
            let reports: Vec<_> = diagnostics.iter().map(|it| it.render(&sources, false)).collect();
            let (filename, line) = place(diagnostics[0].primary.span, &sources);
            TranslationError::new_err((reports.join("\n"), diagnostics[0].code, filename, line))
        }
        Refusal::NoSource(NoSource { name, filename, line, reason }) => {
            let report = format!(
                "error[no-source]: the source of `{name}` cannot be read\n --> {filename}:{line}\n  = help: {reason}"
            );
            TranslationError::new_err((report, "no-source", filename, line))
        }
        Refusal::Argument(message) => PyTypeError::new_err(message),
    }
}

pub fn warn_of_race(py: Python<'_>, race: &Diagnostic, sources: &Arena<Source>) -> PyResult<()> {
    let (filename, line) = place(race.primary.span, sources);
    let warning =
        (race.render(sources, false), helper(py, "_errors", "RaceWarning")?, filename, line);
    py.import("warnings")?.call_method1("warn_explicit", warning).map(drop)
}

pub fn unfit(Unfit { message, span }: Unfit, kernel: &Kernel) -> PyErr {
    match span {
        Some(span) => {
            DeviceError::new_err(report(kernel, "unfit-device", message, (span, ""), &[]))
        }
        None => PyValueError::new_err(message),
    }
}

/// The kernel being launched, and the program chosen for it.
pub type Origin<'a> = (&'a Kernel, &'a Program);

pub fn from_runtime(py: Python<'_>, error: Error, origin: Option<Origin>) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Device(_) => DeviceError::new_err(text),
        Error::Build { log, line, .. } => {
            let report = origin.map(|(kernel, program)| {
                let span = line.and_then(|line| *program.lines.get(line.checked_sub(1)?)?);
                report(kernel, "build-failed", text.clone(), (span.unwrap_or(kernel.span), ""), &[])
            });
            BuildError::new_err((report.unwrap_or(text), log))
        }
        Error::Unfit(_) => PyValueError::new_err(text),
        Error::OutOfMemory(_) => PyMemoryError::new_err(text),
        Error::ReadOnly { array } => {
            let named = origin.and_then(|(kernel, _)| {
                let (id, _) = kernel.input_arrays().find(|&(_, position)| position == array)?;
                let (kernel, array) = (&kernel.name, &kernel.arrays[id].name);
                Some(format!("`{kernel}` writes to `{array}`, which is read-only"))
            });
            PyValueError::new_err(named.unwrap_or(text))
        }
        Error::Failed { kernel, record } => {
            // A failure depends on the data, so one MPI rank may fail alone. An error in
            // arranging to end the job must not hide the report.
            _ = helper(py, "_abort", "end_job_on_failure").and_then(|it| it.call0());
            match (&*kernel as &dyn Any).downcast_ref::<Plan>() {
                Some(plan) => failure(py, plan.kernel(), &record).unwrap_or_else(|it| it),
                None => GranumError::new_err(text),
            }
        }
        Error::Interrupted | Error::Abandoned => PyKeyboardInterrupt::new_err(()),
    }
}

/// The exception of a failure in a whole function's serial code.
pub fn raised(main: &Kernel, record: &Record) -> PyErr {
    Python::attach(|py| failure(py, main, record).unwrap_or_else(|it| it))
}

/// Shows the line that called a function of NumPy's.
pub fn called_from(main: &Kernel, function: &str, span: Span) -> String {
    let report =
        report(main, "kernel-failed", format!("in this call of `np.{function}`"), (span, ""), &[]);
    report.strip_prefix("error[kernel-failed]: ").unwrap_or(&report).to_owned()
}

/// The built-in exception that a running kernel raised.
fn failure(py: Python<'_>, kernel: &Kernel, record: &Record) -> PyResult<PyErr> {
    let raised = &kernel.messages[MessageId::new(record.message)];
    let name = match &raised.kind {
        MessageKind::Implied(name) => name,
        MessageKind::Raised(name) => name.as_str(),
        MessageKind::Output => "RuntimeError",
    };
    let text = message::text(py, kernel, record)?;
    let text = if text.is_empty() { format!("raised in `{}`", kernel.name) } else { text };
    let report = report(
        kernel,
        "kernel-failed",
        text,
        (raised.span, &iteration(kernel, record)),
        &raised.callers,
    );
    // The exception's class replaces the report's heading.
    let report = report.strip_prefix("error[kernel-failed]: ").unwrap_or(&report);
    Ok(PyErr::from_value(py.import("builtins")?.call_method1(name, (report,))?))
}

/// Says which iteration failed.
fn iteration(kernel: &Kernel, record: &Record) -> String {
    let index = |(position, _): (usize, _)| (record.values[position] as i64).to_string();
    let indices: Vec<_> = kernel.reported_indices().into_iter().map(index).collect();
    match &indices[..] {
        [] => String::new(),
        [rank] if kernel.has_teams => format!("in team {rank}"),
        [index] => format!("in iteration {index}"),
        _ => format!("in iteration ({})", indices.join(", ")),
    }
}

fn report(
    kernel: &Kernel,
    code: &'static str,
    message: String,
    (span, remark): (Span, &str),
    callers: &[Span],
) -> String {
    let label = |span, text: &str| Label { span, text: text.to_owned() };
    let diagnostic = Diagnostic {
        severity: Severity::Error,
        code,
        message,
        primary: label(span, remark),
        related: callers.iter().map(|&call| label(call, "called from here")).collect(),
        help: None,
    };
    diagnostic.render(&kernel.sources, false)
}
