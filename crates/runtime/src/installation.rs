//! The Python installation that granum runs in, and the settings in its environment.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use granum_launch::Schedule;

use crate::error::Error;

#[derive(Clone, Debug)]
pub struct Installation {
    /// `None` where no child interpreter can be started; drivers are then tried in this process.
    pub python: Option<PathBuf>,
    /// The file of the extension module.
    pub extension: PathBuf,
    /// Where pip or conda may have installed a driver.
    pub prefixes: Vec<PathBuf>,
    /// The folder of the `ziglang` package, which holds a clang.
    pub ziglang: Option<PathBuf>,
    /// The folders of the `nvidia` package, which may hold NVRTC.
    pub nvidia_packages: Vec<PathBuf>,
}

pub(crate) static INSTALLATION: OnceLock<Installation> = OnceLock::new();

/// Only the first call counts.
pub fn set_installation(installation: Installation) {
    INSTALLATION.get_or_init(|| installation);
}

/// The interpreter that runs granum, if another like it can be started.
pub(crate) fn python() -> Option<&'static PathBuf> {
    INSTALLATION.get()?.python.as_ref()
}

/// The command that installs packages here, in backquotes.
pub(crate) fn pip(arguments: &str) -> String {
    let python = python().map_or(Cow::from("python"), |path| path.to_string_lossy());
    let quote = if python.contains(' ') { "\"" } else { "" };
    format!("`{quote}{python}{quote} -m pip install {arguments}`")
}

/// An environment variable; an empty one counts as unset.
pub(crate) fn setting(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// A setting that is one word, in lower case.
pub(crate) fn word(name: &str) -> Option<String> {
    let word = setting(name)?.to_string_lossy().trim().to_lowercase();
    (!word.is_empty()).then_some(word)
}

/// The schedule that `GRANUM_SCHEDULE` forces.
pub(crate) fn forced_schedule() -> Result<Option<Schedule>, Error> {
    match word("GRANUM_SCHEDULE").as_deref() {
        None => Ok(None),
        Some("cpu") => Ok(Some(Schedule::Cpu)),
        Some("gpu") => Ok(Some(Schedule::Gpu)),
        Some(other) => {
            Err(Error::Device(format!("GRANUM_SCHEDULE is {other:?}; it must be `cpu` or `gpu`")))
        }
    }
}
