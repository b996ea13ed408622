//! The runtime's timeline, for `pk.profile`.

use granum_runtime::profile::{self, Activity};
use pyo3::prelude::*;

/// Records for as long as it lives.
#[pyclass(frozen, module = "granum._native")]
pub struct Recording(profile::Recording);

#[pymethods]
impl Recording {
    #[new]
    fn new() -> Self {
        Self(profile::Recording::start())
    }

    /// The activity, kernel, start, seconds and bytes of each record so far.
    fn records(&self) -> Vec<(&'static str, Option<String>, f64, f64, usize)> {
        let describe = |record: profile::Record| {
            let activity = match record.activity {
                Activity::Compile => "compile",
                Activity::Load => "load",
                Activity::Launch => "launch",
                Activity::ToDevice => "to_device",
                Activity::ToHost => "to_host",
            };
            let (start, seconds) = (record.start.as_secs_f64(), record.duration.as_secs_f64());
            (activity, record.kernel, start, seconds, record.bytes)
        };
        self.0.records().into_iter().map(describe).collect()
    }
}
