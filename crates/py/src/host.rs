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
    errors::guarded(|| py.detach(|| detached(None, work)))
}

/// Runs work on this thread as it is, whether that holds the interpreter or not. Its errors may point
/// into a kernel.
pub fn detached<T>(
    origin: Option<Origin>,
    work: impl FnOnce(&mut dyn Caller) -> Result<T, Error>,
) -> PyResult<T> {
    let mut host = Interpreter::default();
    let outcome = work(&mut host);
    match host.raised {
        Some(error) => Err(error),
        None => {
            outcome.map_err(|error| Python::attach(|py| errors::from_runtime(py, error, origin)))
        }
    }
}
