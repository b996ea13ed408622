//! From generated source to functions that a device can run, through the disk cache.
//!
//! Only a binary that built is stored. One that the driver refuses is built again from source.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use granum_codegen::Program;
use granum_ir::{Kernel, Span};
use granum_store::{Entry, Key, Metadata, Recipe, Store};
use opencl_sys::CL_OUT_OF_HOST_MEMORY;
use parking_lot::Mutex;

use crate::driver::{CallError, Found, KeepSignals};
use crate::handles::{Binary, Function};
use crate::profile::{self, Activity};
use crate::{Device, Error, Host, stats};

/// PoCL has been seen to refuse a good source, naming no error, while many processes built it at
/// once. After a pause, one of them has usually stored the binary.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_secs(1)];

pub(crate) struct Built {
    binary: Binary,
    entries: Vec<CString>,
    /// Sets with a function for each entry. A launch needs a set to itself for its arguments.
    idle: Mutex<Vec<Vec<Function>>>,
}

/// One source on one device, shared by all the kernels that come to that source.
pub(crate) struct Build {
    key: Key,
    options: String,
    built: OnceLock<Built>,
    /// Held while building, so that threads which arrive together build once.
    building: Mutex<()>,
}

/// The builds that some kernel still uses.
#[derive(Default)]
pub(crate) struct Builds(Mutex<HashMap<Key, Weak<Build>>>);

impl Builds {
    /// Builds nothing yet.
    pub fn find(&self, found: &Found, program: &Program) -> Arc<Build> {
        let options = program.build_options.clone();
        let key = Key::new(&Recipe {
            source: &program.source,
            options: &options,
            device: &found.name,
            driver: &found.driver,
            driver_version: &found.driver_version,
        });
        let mut builds = self.0.lock();
        builds.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let build = Arc::new(Build {
                key,
                options,
                built: OnceLock::new(),
                building: Mutex::default(),
            });
            builds.retain(|_, build| build.strong_count() > 0);
            builds.insert(key, Arc::downgrade(&build));
            build
        })
    }
}

impl Build {
    pub fn is_done(&self) -> bool {
        self.built.get().is_some()
    }

    /// Builds at the first call that succeeds.
    pub fn get(
        &self,
        device: &Device,
        kernel: &Kernel,
        program: &Program,
        host: &mut dyn Host,
    ) -> Result<&Built, Error> {
        if let Some(built) = self.built.get() {
            return Ok(built);
        }
        let building = self.building.lock();
        if let Some(built) = self.built.get() {
            return Ok(built);
        }
        let built = retrying(
            || self.load_or_compile(device, kernel, program),
            |error| if let Error::Build { log, .. } = error { Some(log) } else { None },
        )?;
        let built = self.built.get_or_init(|| built);
        drop(building);
        if let Some(warning) = Store::shared().take_warning() {
            host.warn(&warning);
        }
        Ok(built)
    }

    fn load_or_compile(
        &self,
        device: &Device,
        kernel: &Kernel,
        program: &Program,
    ) -> Result<Built, Error> {
        let (found, Self { key, options, .. }) = (device.found, self);
        let build = |binary: &Binary| binary.build(found, &c_string(options));
        let (store, name) = (Store::shared(), &kernel.name);
        let _signals = KeepSignals::new();

        let start = Instant::now();
        if let Some(entry) = store.get(key) {
            let binary = device.context.binary_from_bytes(found, &entry.binary);
            match binary.and_then(|binary| build(&binary).and_then(|()| Built::of(binary, program)))
            {
                Ok(built) => {
                    stats::DISK_HITS.fetch_add(1, Relaxed);
                    log::info!("loaded {name} from the cache in {:.1?} ({key})", start.elapsed());
                    profile::record(Activity::Load, Some(name), start, start.elapsed(), 0);
                    return Ok(built);
                }
                Err(error) => {
                    log::info!("the driver refused the cached binary of {name}: {error}");
                    store.remove(key);
                }
            }
        }

        let start = Instant::now();
        let binary = device.context.binary_from_source(&program.source)?;
        build(&binary).map_err(|error| refusal(error, binary.log(found), kernel, program))?;
        let built = Built::of(binary, program)?;
        // PoCL makes its machine code here, so this counts as building.
        let exported = built.binary.export();
        let duration = start.elapsed();
        stats::COMPILES.fetch_add(1, Relaxed);
        log::info!("compiled {name} in {duration:.1?} ({key})");
        profile::record(Activity::Compile, Some(name), start, duration, 0);

        if let Some(binary) = exported.ok().filter(|binary| !binary.is_empty()) {
            let source = &kernel.sources[kernel.span.source];
            let metadata = Metadata {
                kernel: name.clone(),
                file: source.filename.clone(),
                line: source.line_of(kernel.span.start),
                device: found.name.clone(),
                driver: found.driver.clone(),
                driver_version: found.driver_version.clone(),
                options: options.clone(),
                build_seconds: duration.as_secs_f64(),
            };
            store.put(key, &Entry { metadata, source: program.source.clone(), binary });
        }
        Ok(built)
    }
}

impl Built {
    /// Fails if the binary lacks one of the program's entries.
    fn of(binary: Binary, program: &Program) -> Result<Self, CallError> {
        let entries = program.entries.iter().map(|name| c_string(name)).collect();
        let built = Self { binary, entries, idle: Mutex::default() };
        built.give_back(built.take_functions()?);
        Ok(built)
    }

    pub fn take_functions(&self) -> Result<Vec<Function>, CallError> {
        let idle = self.idle.lock().pop();
        idle.map_or_else(
            || self.entries.iter().map(|name| self.binary.function(name)).collect(),
            Ok,
        )
    }

    pub fn give_back(&self, functions: Vec<Function>) {
        self.idle.lock().push(functions);
    }
}

/// Repeats a build that the driver refused without naming an error. `log_of` finds a refusal's log.
pub(crate) fn retrying<T, E>(
    mut build: impl FnMut() -> Result<T, E>,
    log_of: impl Fn(&E) -> Option<&String>,
) -> Result<T, E> {
    for pause in RETRY_PAUSES {
        match build() {
            Err(error) if log_of(&error).is_some_and(|log| blame(log, &[]).is_none()) => {
                log::info!("the driver gave no reason for refusing a build; trying again");
                std::thread::sleep(pause);
            }
            outcome => return outcome,
        }
    }
    build()
}

/// Generated names and options hold no NUL.
fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

fn refusal(error: CallError, log: String, kernel: &Kernel, program: &Program) -> Error {
    if error.code == CL_OUT_OF_HOST_MEMORY {
        return error.into();
    }
    let (summary, span) = blame(&log, &program.lines).unwrap_or((error.to_string(), None));
    Error::Build { summary, log, span: span.unwrap_or(kernel.span) }
}

/// The first error in a build log, and the Python behind its line. Drivers write
/// `file:LINE:COLUMN: error: text` or `error: file:LINE:COLUMN: text`.
fn blame(log: &str, lines: &[Option<Span>]) -> Option<(String, Option<Span>)> {
    let report = log.lines().find(|line| line.to_ascii_lowercase().contains("error"))?;
    // Inside a macro, PoCL adds a second position that is not in our source.
    let spelling = report
        .split_once(" <Spelling=")
        .and_then(|(before, rest)| Some((before, rest.split_once(">: ")?.1)));
    let report = spelling.map_or(report.to_owned(), |(before, after)| format!("{before}: {after}"));
    let fields: Vec<&str> = report.split(':').collect();
    let number = |field: &str| field.trim().parse::<usize>().ok();
    let is_position = |fields: &[&str]| fields.iter().all(|field| number(field).is_some());
    // A file's name can be a number too, so the last pair counts.
    let Some(at) = fields.windows(2).rposition(is_position) else {
        return Some((report.trim().to_owned(), None));
    };
    let span = number(fields[at]).and_then(|line| *lines.get(line.checked_sub(1)?)?);
    let text = fields[at + 2..].join(":");
    Some((text.trim().trim_start_matches("error:").trim().to_owned(), span))
}

#[cfg(test)]
mod tests {
    use granum_ir::SourceId;

    use super::*;

    #[test]
    fn each_drivers_log_leads_to_the_python() {
        let span = Some(Span { source: SourceId::new(0), start: 3, end: 9 });
        for log in [
            "Compilation started\n1:2:59: error: unknown type\nCompilation failed",
            "error: /tmp/pocl/tempfile_MwAX2U.cl:2:59: unknown type",
            "error: /tmp/a.cl:2:37 <Spelling=<command line>:6:19>: unknown type",
            "<kernel>:1:1: warning: unused\n<kernel>:2:7: error: unknown type",
        ] {
            assert_eq!(blame(log, &[None, span]), Some(("unknown type".to_owned(), span)));
        }
    }

    #[test]
    fn a_log_need_not_name_a_line() {
        let log = "ptxas error : too much shared data";
        assert_eq!(blame(log, &[]), Some((log.to_owned(), None)));
        assert_eq!(blame("a.cl:9:1: error: odd", &[]), Some(("odd".to_owned(), None)));
        assert_eq!(blame("", &[]), None);
    }
}
