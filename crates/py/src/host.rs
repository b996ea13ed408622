//! Calls into the runtime, and serves what it asks in return: Ctrl-C, output and warnings.

use granum_codegen::status::Record;
use granum_ir::Kernel;
use granum_runtime::{Error, Host};
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;

use crate::{errors, message};

#[derive(Default)]
struct Interpreter {
    /// What Python raised while it served the runtime. It wins over the runtime's own outcome.
    raised: Option<PyErr>,
}

impl Interpreter {
    fn serve(&mut self, action: impl FnOnce(Python<'_>) -> PyResult<()>) -> bool {
        let Some(Err(error)) = Python::try_attach(action) else { return true };
        self.raised.get_or_insert(error);
        false
    }

    fn finish<T>(
        self,
        py: Python<'_>,
        kernel: Option<&Kernel>,
        outcome: Result<T, Error>,
    ) -> PyResult<T> {
        match self.raised {
            Some(error) => Err(error),
            None => outcome.map_err(|error| errors::from_runtime(py, error, kernel)),
        }
    }
}

impl Host for Interpreter {
    fn is_interrupted(&mut self) -> bool {
        !self.serve(|py| py.check_signals())
    }

    fn print(&mut self, kernel: &Kernel, records: Vec<Record>, is_cut: bool) {
        self.serve(|py| {
            let texts = records.iter().map(|record| message::text(py, kernel, record));
            let text: String = texts.collect::<PyResult<_>>()?;
            let stdout = py.import("sys")?.getattr("stdout")?;
            if !stdout.is_none() {
                stdout.call_method1("write", (text,))?;
            }
            Ok(())
        });
        if is_cut {
            self.warn(&format!(
                "`{}` printed more than one launch can hold; some is lost",
                kernel.name
            ));
        }
    }

    fn warn(&mut self, message: &str) {
        self.serve(|py| {
            let category = py.get_type::<PyRuntimeWarning>();
            py.import("warnings")?.call_method1("warn", (message, category)).map(drop)
        });
    }
}

/// Runs something that may wait, while other Python threads go on.
pub fn blocking<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&mut dyn Host) -> Result<T, Error> + Send,
) -> PyResult<T> {
    errors::guarded(|| blocking_for(py, None, work))
}

/// As [`blocking`], for work whose errors may point into `kernel`.
pub fn blocking_for<T: Send>(
    py: Python<'_>,
    kernel: Option<&Kernel>,
    work: impl FnOnce(&mut dyn Host) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let mut host = Interpreter::default();
    let outcome = py.detach(|| work(&mut host));
    host.finish(py, kernel, outcome)
}

/// Runs something that does not wait.
pub fn at_once<T>(
    py: Python<'_>,
    work: impl FnOnce(&mut dyn Host) -> Result<T, Error>,
) -> PyResult<T> {
    let mut host = Interpreter::default();
    let outcome = work(&mut host);
    host.finish(py, None, outcome)
}
