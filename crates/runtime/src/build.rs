//! From generated source to functions that a device can run, through the disk cache.
//!
//! Only a binary that built is stored. One that the back end refuses is built again from source.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use granum_launch::{Kernel, Module};
use granum_store::{Entry, Key, Metadata, Recipe, Store};
use parking_lot::Mutex;

use crate::backend::{Backend, Binary, Function};
use crate::caller::Caller;
use crate::error::Error;
use crate::process::InterruptibleLock;
use crate::profile::{self, Activity};
use crate::stats;

pub(crate) struct Built {
    /// Idle sets of one function for each entry. Functions hold arguments, so launches share none.
    idle: Mutex<Vec<Functions>>,
    entries: Vec<String>,
    binary: Box<dyn Binary>,
}

pub(crate) type Functions = Vec<Box<dyn Function>>;

/// One source on one device, shared by all the kernels that generate that source.
pub(crate) struct Build {
    key: Key,
    built: OnceLock<Built>,
    /// Held while building, so that threads which arrive together build once.
    building: InterruptibleLock,
}

/// The builds that some kernel still uses.
#[derive(Default)]
pub(crate) struct Builds(Mutex<HashMap<Key, Weak<Build>>>);

impl Builds {
    /// Builds nothing yet.
    pub fn find(&self, backend: &dyn Backend, module: &Module) -> Arc<Build> {
        let device = backend.description();
        let key = Key::new(&Recipe {
            source: &module.source,
            options: &backend.options(module),
            device: &device.name,
            driver: &device.driver,
            driver_version: &device.driver_version,
        });
        let mut builds = self.0.lock();
        builds.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let build = Arc::new(Build {
                key,
                built: OnceLock::new(),
                building: InterruptibleLock::default(),
            });
            builds.retain(|_, build| build.strong_count() > 0);
            builds.insert(key, Arc::downgrade(&build));
            build
        })
    }
}

impl Build {
    /// Builds at the first call that succeeds.
    pub fn get(
        &self,
        backend: &dyn Backend,
        kernel: &dyn Kernel,
        module: &Module,
        caller: &mut dyn Caller,
    ) -> Result<&Built, Error> {
        if let Some(built) = self.built.get() {
            return Ok(built);
        }
        let building = self.building.lock(caller)?;
        if let Some(built) = self.built.get() {
            return Ok(built);
        }
        let built = match self.load(backend, kernel, module) {
            Some(built) => built,
            None => self.compile(backend, kernel, module, caller)?,
        };
        let built = self.built.get_or_init(|| built);
        drop(building);
        if let Some(warning) = Store::shared().take_warning() {
            caller.warn(&warning);
        }
        Ok(built)
    }

    fn load(&self, backend: &dyn Backend, kernel: &dyn Kernel, module: &Module) -> Option<Built> {
        let (store, key, name) = (Store::shared(), &self.key, kernel.name());
        let start = Instant::now();
        let binary = backend.load(module, &store.get(key)?.binary);
        match binary.and_then(|binary| Built::of(binary, module)) {
            Ok(built) => {
                stats::DISK_HITS.fetch_add(1, Relaxed);
                log::info!("loaded {name} from the cache in {:.1?} ({key})", start.elapsed());
                profile::record(Activity::Load, Some(name), start, start.elapsed(), 0);
                Some(built)
            }
            Err(error) => {
                log::info!("the cached binary of {name} was refused: {error}");
                store.remove(key);
                None
            }
        }
    }

    fn compile(
        &self,
        backend: &dyn Backend,
        kernel: &dyn Kernel,
        module: &Module,
        caller: &mut dyn Caller,
    ) -> Result<Built, Error> {
        let (start, name) = (Instant::now(), kernel.name());
        let (binary, bytes) = backend.build(module, caller)?;
        let built = Built::of(binary, module)?;
        let duration = start.elapsed();
        stats::COMPILES.fetch_add(1, Relaxed);
        log::info!("compiled {name} in {duration:.1?} ({})", self.key);
        profile::record(Activity::Compile, Some(name), start, duration, 0);

        if let Some(binary) = bytes {
            let (device, (file, line)) = (backend.description(), kernel.place());
            let metadata = Metadata {
                kernel: name.to_owned(),
                file: file.to_owned(),
                line,
                device: device.name.clone(),
                driver: device.driver.clone(),
                driver_version: device.driver_version.clone(),
                options: backend.options(module),
                build_seconds: duration.as_secs_f64(),
            };
            let entry = Entry { metadata, source: module.source.clone(), binary };
            Store::shared().put(&self.key, &entry);
        }
        Ok(built)
    }
}

impl Built {
    /// Fails if the binary lacks one of the module's entries.
    fn of(binary: Box<dyn Binary>, module: &Module) -> Result<Self, Error> {
        let built = Self { binary, entries: module.entries.clone(), idle: Mutex::default() };
        built.give_back(built.take_functions()?);
        Ok(built)
    }

    pub fn take_functions(&self) -> Result<Functions, Error> {
        let idle = self.idle.lock().pop();
        idle.map_or_else(
            || self.entries.iter().map(|name| self.binary.function(name)).collect(),
            Ok,
        )
    }

    pub fn give_back(&self, functions: Functions) {
        self.idle.lock().push(functions);
    }
}
