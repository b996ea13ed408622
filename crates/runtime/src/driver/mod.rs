//! Finds OpenCL drivers and chooses a device.
//!
//! Drivers are loaded one by one and called through their own function tables, with no ICD loader
//! between. A loader would load every driver at once, the broken and the slow among them; it would
//! miss one that pip installed; and some GPU hosts have none.
//!
//! `search` lists libraries, `probe` tries each in a child process before `library` loads it here,
//! and `choice` stops at the first one that serves.

mod api;
mod choice;
mod device;
mod library;
mod pocl;
mod probe;
mod report;
mod search;
mod signals;
mod trial;

use std::path::PathBuf;
use std::sync::OnceLock;

pub(crate) use api::{Api, CallError, check};
pub use choice::{Choice, ChoiceError, choose, usable};
pub use device::{Description, Found, Kind};
pub use probe::{PROBE_COMMAND, serve_probe};
pub use report::{Finding, examine, install_advice};
pub(crate) use signals::KeepSignals;

/// The Python installation that granum runs in.
#[derive(Clone, Debug)]
pub struct Installation {
    /// `None` where no child interpreter can be started; drivers are then tried in this process.
    pub python: Option<PathBuf>,
    /// The file of the extension module.
    pub extension: PathBuf,
    /// Where pip or conda may have installed a driver.
    pub prefixes: Vec<PathBuf>,
}

static INSTALLATION: OnceLock<Installation> = OnceLock::new();

/// Only the first call counts.
pub fn set_installation(installation: Installation) {
    INSTALLATION.get_or_init(|| installation);
}

/// The interpreter that runs granum, if another like it can be started.
pub fn host_python() -> Option<&'static PathBuf> {
    INSTALLATION.get()?.python.as_ref()
}

/// An environment variable; an empty one counts as unset.
fn setting(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
