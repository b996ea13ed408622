//! What a running program asks of the cache. Nothing here fails: trouble becomes a miss, and the
//! first trouble with the folder a warning.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::container::{self, Damage, Sections, Tag};
use crate::folder::{self, FolderError, Name};
use crate::{BadSize, Entry, Key, parse_size};

const DEFAULT_LIMIT: u64 = 1 << 30;
/// A process fills only this fraction of the room it last saw before it measures the folder
/// again, since others may be filling it too.
const WRITERS_ALLOWED_FOR: u64 = 64;
const NOTE: Tag = *b"NOTE";

pub struct Store {
    folder: Option<PathBuf>,
    limit: Result<u64, BadSize>,
    /// Bytes that may be written before the limit is enforced again.
    allowance: AtomicU64,
    warning: OnceLock<String>,
    has_warned: AtomicBool,
}

impl Store {
    /// A cache of at most `limit` bytes. The folder is created by the first write.
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self::with(Some(folder), Ok(limit))
    }

    /// The cache that `GRANUM_CACHE_DIR` and `GRANUM_CACHE_MAX` now describe.
    pub fn shared() -> Arc<Self> {
        type Settings = [Option<OsString>; 2];
        static SHARED: Mutex<Option<(Settings, Arc<Store>)>> = Mutex::new(None);

        let settings = ["GRANUM_CACHE_DIR", "GRANUM_CACHE_MAX"]
            .map(|name| env::var_os(name).filter(|value| !value.is_empty()));
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        shared.take_if(|(known, _)| *known != settings);
        let (_, store) = shared.get_or_insert_with(|| {
            let [folder, limit] = settings.clone();
            let limit = limit.map_or(Ok(DEFAULT_LIMIT), |text| parse_size(&text.to_string_lossy()));
            (settings, Arc::new(Self::with(locate(folder), limit)))
        });
        Arc::clone(store)
    }

    fn with(folder: Option<PathBuf>, limit: Result<u64, BadSize>) -> Self {
        let (allowance, warning, has_warned) = Default::default();
        Self { folder, limit, allowance, warning, has_warned }
    }

    pub fn folder(&self) -> Result<&Path, FolderError> {
        self.folder.as_deref().ok_or(FolderError::NoHome)
    }

    pub fn limit(&self) -> Result<u64, BadSize> {
        self.limit.clone()
    }

    /// The intact entry under `key`, which now counts as the most recently used.
    pub fn get(&self, key: &Key) -> Option<Entry> {
        self.load(Name::Entry(*key), |bytes| Entry::decode(key, bytes))
    }

    pub fn put(&self, key: &Key, entry: &Entry) {
        self.save(Name::Entry(*key), &entry.encode(key));
    }

    /// Drops an entry that the driver refused.
    pub fn remove(&self, key: &Key) {
        if let Some(folder) = self.trusted_folder() {
            // If it stays, the rebuilt entry replaces it or warns.
            let _ = std::fs::remove_file(Name::Entry(*key).within(folder));
        }
    }

    /// A note is a small fact that is slow to find out, such as that a driver works.
    pub fn get_note(&self, key: &Key) -> Option<Vec<u8>> {
        self.load(Name::Note(*key), |bytes| decode_note(key, bytes))
    }

    pub fn put_note(&self, key: &Key, note: &[u8]) {
        self.save(Name::Note(*key), &container::encode(key, &[(NOTE, note)]));
    }

    /// The first trouble met so far, handed out once.
    pub fn take_warning(&self) -> Option<String> {
        self.warning.get().filter(|_| !self.has_warned.swap(true, Relaxed)).cloned()
    }

    fn load<T>(&self, name: Name, decode: impl Fn(&[u8]) -> Result<T, Damage>) -> Option<T> {
        let (file, bytes) = folder::read(&name.within(self.trusted_folder()?)).ok()??;
        let content = decode(&bytes).ok()?;
        folder::mark_used(&file);
        Some(content)
    }

    fn save(&self, name: Name, bytes: &[u8]) {
        let size = bytes.len() as u64;
        // Making room for what cannot stay would empty the cache.
        if self.limit.as_ref().is_ok_and(|limit| size > *limit) {
            return;
        }
        let written = self.folder().and_then(|folder| folder::write(folder, name, bytes));
        self.or_warn(written.and_then(|()| self.hold_limit(size)));
    }

    fn hold_limit(&self, written: u64) -> Result<(), FolderError> {
        match &self.limit {
            // A misspelt limit may have meant more than the default, so nothing is deleted.
            Err(bad) => self.warn(format!("GRANUM_CACHE_MAX: {bad}. The cache has no limit now.")),
            Ok(limit) => {
                let spend = |left: u64| left.checked_sub(written);
                if self.allowance.fetch_update(Relaxed, Relaxed, spend).is_err() {
                    let room = limit - self.shrink(*limit)?.bytes_left;
                    self.allowance.store(room / WRITERS_ALLOWED_FOR, Relaxed);
                }
            }
        }
        Ok(())
    }

    fn trusted_folder(&self) -> Option<&Path> {
        self.or_warn(self.folder().and_then(|path| Ok(folder::check(path)?.then_some(path))))?
    }

    fn or_warn<T>(&self, outcome: Result<T, FolderError>) -> Option<T> {
        let consequence = "Until then, kernels are compiled again in every run.";
        outcome.map_err(|error| self.warn(format!("{error}. {consequence}"))).ok()
    }

    fn warn(&self, message: String) {
        self.warning.get_or_init(|| message);
    }
}

pub(crate) fn decode_note(key: &Key, bytes: &[u8]) -> Result<Vec<u8>, Damage> {
    Ok(Sections::decode(key, bytes)?.get(NOTE)?.to_vec())
}

/// Absolute, so that the cache stays put when the program changes folder.
fn locate(setting: Option<OsString>) -> Option<PathBuf> {
    let Some(folder) = setting.map(PathBuf::from) else {
        return Some(dirs::cache_dir()?.join("granum"));
    };
    // Only shells expand a tilde; `os.environ` and job scripts pass it on.
    match folder.strip_prefix("~") {
        Ok(rest) => Some(dirs::home_dir()?.join(rest)),
        Err(_) => Some(std::path::absolute(&folder).unwrap_or(folder)),
    }
}
