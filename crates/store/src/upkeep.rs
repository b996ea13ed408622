//! Listing and deleting. Only regular files with one of granum's names are ever touched, and any
//! of them may vanish meanwhile.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use crate::folder::{self, FolderError, Name, OwnFile};
use crate::store::decode_note;
use crate::{Damage, Entry, Key, Metadata, Store};

/// A temporary file of this age has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct Listed {
    pub key: Key,
    pub path: PathBuf,
    pub bytes: u64,
    pub last_used: SystemTime,
    pub content: Result<Metadata, Damage>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Removed {
    pub entries: usize,
    /// Includes notes and temporary files.
    pub bytes: u64,
    pub bytes_left: u64,
}

impl Store {
    /// The keys of all entries, without reading any.
    pub fn keys(&self) -> Result<Vec<Key>, FolderError> {
        let files = folder::own_files(self.folder()?)?;
        Ok(files.iter().filter_map(OwnFile::entry_key).collect())
    }

    /// Every entry, verified, most recently used first.
    pub fn list(&self) -> Result<Vec<Listed>, FolderError> {
        let describe = |file: OwnFile| {
            let key = file.entry_key()?;
            let OwnFile { path, bytes, last_used, .. } = file;
            let content = self.inspect(&key).transpose()?.map(|entry| entry.metadata);
            Some(Listed { key, path, bytes, last_used, content })
        };
        Ok(folder::own_files(self.folder()?)?.into_iter().filter_map(describe).collect())
    }

    /// Reads an entry without counting that as a use.
    pub fn inspect(&self, key: &Key) -> Result<Option<Entry>, Damage> {
        let Ok(folder) = self.folder() else { return Ok(None) };
        let file = folder::read(&Name::Entry(*key).within(folder))?;
        file.map(|(_, bytes)| Entry::decode(key, &bytes)).transpose()
    }

    /// Deletes what is damaged or abandoned, then the least recently used down to `limit` bytes.
    pub fn prune(&self, limit: u64) -> Result<Removed, FolderError> {
        self.sweep(limit, |file| is_abandoned(file) || is_damaged(file))
    }

    pub fn clear(&self) -> Result<Removed, FolderError> {
        self.sweep(0, |_| true)
    }

    /// As [`Store::prune`], without reading any file.
    pub(crate) fn shrink(&self, limit: u64) -> Result<Removed, FolderError> {
        self.sweep(limit, is_abandoned)
    }

    fn sweep(&self, limit: u64, is_waste: fn(&OwnFile) -> bool) -> Result<Removed, FolderError> {
        let folder = self.folder()?;
        let mut files = folder::own_files(folder)?;
        // Notes are tiny and slow to make again, so they go last.
        files.sort_by_key(|file| !matches!(file.name, Some(Name::Note(_))));
        let mut removed = Removed::default();
        let mut is_full = false;
        for file in files {
            if !is_waste(&file) {
                if file.name.is_none() {
                    continue;
                }
                is_full |= removed.bytes_left + file.bytes > limit;
                if !is_full {
                    removed.bytes_left += file.bytes;
                    continue;
                }
            }
            match fs::remove_file(&file.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                outcome => outcome.map_err(folder::failure(folder))?,
            }
            removed.entries += usize::from(file.entry_key().is_some());
            removed.bytes += file.bytes;
        }
        Ok(removed)
    }
}

fn is_abandoned(file: &OwnFile) -> bool {
    file.name.is_none() && file.last_used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
}

fn is_damaged(file: &OwnFile) -> bool {
    let verdict = folder::read(&file.path).and_then(|opened| match (file.name, opened) {
        (Some(Name::Entry(key)), Some((_, bytes))) => Entry::decode(&key, &bytes).map(drop),
        (Some(Name::Note(key)), Some((_, bytes))) => decode_note(&key, &bytes).map(drop),
        _ => Ok(()),
    });
    !matches!(verdict, Ok(()) | Err(Damage::OtherVersion(_)))
}
