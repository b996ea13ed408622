//! Calls into the runtime, and serves what it asks in return: Ctrl-C and warnings.

use granum_runtime::{Caller, Error};
use pyo3::prelude::*;

use crate::errors::{self, Origin};
use crate::message;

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
        origin: Option<Origin>,
        outcome: Result<T, Error>,
    ) -> PyResult<T> {
        match self.raised {
            Some(error) => Err(error),
            None => outcome.map_err(|error| errors::from_runtime(py, error, origin)),
        }
    }
}

impl Caller for Interpreter {
    fn is_interrupted(&mut self) -> bool {
        !self.serve(|py| py.check_signals())
    }

    fn warn(&mut self, text: &str) {
        self.serve(|py| message::warn(py, text));
    }
}

/// Runs something that may wait, while other Python threads go on.
pub fn blocking<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&mut dyn Caller) -> Result<T, Error> + Send,
) -> PyResult<T> {
    errors::guarded(|| blocking_for(py, None, work))
}

/// As [`blocking`], for work whose errors may point into a kernel.
pub fn blocking_for<T: Send>(
    py: Python<'_>,
    origin: Option<Origin>,
    work: impl FnOnce(&mut dyn Caller) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let mut host = Interpreter::default();
    let outcome = py.detach(|| work(&mut host));
    host.finish(py, origin, outcome)
}

/// Runs something that does not wait.
pub fn at_once<T>(
    py: Python<'_>,
    work: impl FnOnce(&mut dyn Caller) -> Result<T, Error>,
) -> PyResult<T> {
    let mut host = Interpreter::default();
    let outcome = work(&mut host);
    host.finish(py, None, outcome)
}
