//! The cache's folder: which files in it are granum's, and how they are read and written.
//!
//! Entries are machine code, so both the folder and each opened file must be the user's own and
//! closed to other writers. Files appear whole, by rename. They are not synced: after a power cut
//! the checksum turns a torn one into a miss.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Damage, Key};

const TEMPORARY_PREFIX: &str = ".granum-";
const TEMPORARY_SUFFIX: &str = ".tmp";
const TEMPORARY_LETTERS: usize = 12;

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("there is no home folder to keep the cache in; set GRANUM_CACHE_DIR")]
    NoHome,
    #[error(
        "the cache folder {0:?} belongs to another user or others can write to it; \
         `chmod go-w` it, or set GRANUM_CACHE_DIR to a private folder"
    )]
    NotPrivate(PathBuf),
    #[error("cannot use the cache folder {0:?}: {1}; set GRANUM_CACHE_DIR to another")]
    Io(PathBuf, io::Error),
}

/// The name of a file that granum wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    Entry(Key),
    Note(Key),
}

impl Name {
    pub(crate) fn within(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Entry(key) => format!("{key}.granum"),
            Self::Note(key) => format!("{key}.granum-note"),
        })
    }

    fn parse(name: &str) -> Option<Self> {
        match name.split_once('.')? {
            (key, "granum") => Key::parse(key).map(Self::Entry),
            (key, "granum-note") => Key::parse(key).map(Self::Note),
            _ => None,
        }
    }
}

pub(crate) struct OwnFile {
    /// `None` for a write that is under way or was cut off.
    pub name: Option<Name>,
    pub path: PathBuf,
    pub bytes: u64,
    pub last_used: SystemTime,
}

impl OwnFile {
    pub(crate) fn entry_key(&self) -> Option<Key> {
        if let Some(Name::Entry(key)) = self.name { Some(key) } else { None }
    }
}

/// Creates `folder` for its user alone, or checks that the existing one is private.
pub fn make_private(folder: &Path) -> Result<(), FolderError> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(failure(folder))?;
    check(folder).map(drop)
}

/// Whether `folder` exists; an error if it does and cannot be trusted.
pub(crate) fn check(folder: &Path) -> Result<bool, FolderError> {
    match fs::metadata(folder) {
        Ok(found) if !found.is_dir() => Err(failure(folder)(io::ErrorKind::NotADirectory.into())),
        Ok(found) if is_private(&found) => Ok(true),
        Ok(_) => Err(FolderError::NotPrivate(folder.to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(failure(folder)(error)),
    }
}

/// The file and its content, or `None` if it does not exist.
pub(crate) fn read(path: &Path) -> Result<Option<(File, Vec<u8>)>, Damage> {
    let unreadable = |error: io::Error| Damage::Unreadable(error.to_string());
    let mut options = File::options();
    // A pipe under an entry's name must not block the launch.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        libc::O_NOFOLLOW | libc::O_NONBLOCK,
    );
    // Windows sets a file's time only through a handle that can write.
    let mut file = match options.read(true).write(cfg!(windows)).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(unreadable)?,
    };
    let found = file.metadata().map_err(unreadable)?;
    if !found.is_file() {
        return Err(Damage::NotAnEntry);
    }
    if !is_private(&found) {
        return Err(Damage::NotPrivate);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(Some((file, bytes)))
}

pub(crate) fn write(folder: &Path, name: Name, bytes: &[u8]) -> Result<(), FolderError> {
    let attempt = || {
        let mut file = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .rand_bytes(TEMPORARY_LETTERS)
            .suffix(TEMPORARY_SUFFIX)
            .tempfile_in(folder)?;
        file.as_file_mut().write_all(bytes)?;
        mark_used(file.as_file());
        file.persist(name.within(folder)).map(drop).map_err(io::Error::from)
    };
    make_private(folder)?;
    match attempt() {
        // The cache was cleared meanwhile, which is no fault of the folder.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(failure(folder)),
    }
}

pub(crate) fn mark_used(file: &File) {
    // A read-only cache is still worth reading.
    let _ = file.set_modified(SystemTime::now());
}

/// granum's regular files in `folder`, most recently used first.
pub(crate) fn own_files(folder: &Path) -> Result<Vec<OwnFile>, FolderError> {
    if !check(folder)? {
        return Ok(Vec::new());
    }
    let describe = |item: io::Result<fs::DirEntry>| {
        let item = item.ok()?;
        let text = item.file_name().into_string().ok()?;
        let name = if is_temporary(&text) { None } else { Some(Name::parse(&text)?) };
        let found = item.metadata().ok().filter(fs::Metadata::is_file)?;
        let last_used = found.modified().ok()?;
        Some(OwnFile { name, path: item.path(), bytes: found.len(), last_used })
    };
    let items = fs::read_dir(folder).map_err(failure(folder))?;
    let mut files: Vec<_> = items.filter_map(describe).collect();
    files.sort_by_key(|file| std::cmp::Reverse(file.last_used));
    Ok(files)
}

pub(crate) fn failure(folder: &Path) -> impl Fn(io::Error) -> FolderError {
    move |error| FolderError::Io(folder.to_owned(), error)
}

fn is_temporary(name: &str) -> bool {
    name.strip_prefix(TEMPORARY_PREFIX)
        .and_then(|rest| rest.strip_suffix(TEMPORARY_SUFFIX))
        .is_some_and(|letters| letters.len() == TEMPORARY_LETTERS)
}

#[cfg(unix)]
fn is_private(found: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` has no preconditions.
    found.uid() == unsafe { libc::geteuid() } && found.mode() & 0o022 == 0
}

/// Windows' user cache folder is private by inheritance; access lists are not inspected.
#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}
