//! The cache, in temporary folders and with no driver.

mod damage;
mod format;
mod limit;
#[cfg(unix)]
mod processes;
#[cfg(unix)]
mod trust;

use std::path::PathBuf;

use granum_store::{Entry, Key, Metadata, Recipe, Store};

const RECIPE: Recipe = Recipe {
    source: "kernel void fill(global long *out) { out[get_global_id(0)] = 1; }\n",
    options: "-cl-std=CL1.2",
    device: "Example CPU",
    driver: "Example",
    driver_version: "1.0",
};
const NO_LIMIT: u64 = u64::MAX;

fn key(number: usize) -> Key {
    Key::new(&Recipe { options: &number.to_string(), ..RECIPE })
}

fn entry(binary_bytes: usize) -> Entry {
    let metadata = Metadata {
        kernel: "füll".to_owned(),
        file: "example.py".to_owned(),
        line: 7,
        device: RECIPE.device.to_owned(),
        driver: RECIPE.driver.to_owned(),
        driver_version: RECIPE.driver_version.to_owned(),
        options: RECIPE.options.to_owned(),
        build_seconds: 0.25,
    };
    let binary = (0..binary_bytes).map(|at| at as u8).collect();
    Entry { metadata, source: RECIPE.source.to_owned(), binary }
}

/// A store whose folder does not exist yet.
struct Scratch {
    store: Store,
    folder: PathBuf,
    root: tempfile::TempDir,
}

impl Scratch {
    fn new(limit: u64) -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("caches/granum");
        Self { store: Store::new(folder.clone(), limit), folder, root }
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{key}.granum"))
    }

    fn file_count(&self) -> usize {
        std::fs::read_dir(&self.folder).unwrap().count()
    }

    /// Edits a file's content and gives it a matching checksum.
    fn reseal(&self, key: &Key, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = std::fs::read(self.path(key)).unwrap();
        bytes.truncate(bytes.len() - blake3::OUT_LEN);
        edit(&mut bytes);
        bytes.extend(*blake3::hash(&bytes).as_bytes());
        std::fs::write(self.path(key), bytes).unwrap();
    }
}
