//! Tells whether a driver or a compiler is still the file that was once tried.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// A file's path, size and time of change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp(PathBuf, u64, SystemTime);

impl Stamp {
    pub fn of(file: &Path) -> Option<Self> {
        let found = file.metadata().ok()?;
        Some(Self(file.to_str()?.into(), found.len(), found.modified().ok()?))
    }

    pub fn file(&self) -> &Path {
        &self.0
    }

    pub fn is_current(&self) -> bool {
        Self::of(&self.0).as_ref() == Some(self)
    }
}
