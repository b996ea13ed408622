//! Tries a driver in a child process, where a crash or a hang costs nothing, and remembers one
//! that works.
//!
//! The child reports each step as it completes, so a crash is blamed on the device under trial, and
//! another child takes up the rest. Failure is never remembered: a repair needs no further step.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use granum_store::{Key, Store};
use serde::{Deserialize, Serialize};

use super::library::{self, LoadError};
use super::search::Candidate;
use super::trial::Trial;
use crate::backend::{Description, Kind};
use crate::installation::{self, INSTALLATION, setting};
use crate::stamp::Stamp;

/// The hidden command that must reach [`serve_probe`], with a library and a device's index.
pub const PROBE_COMMAND: &str = "_probe";

/// Loads the extension alone: importing the package would import NumPy too.
const CHILD_SCRIPT: &str = "\
import importlib.util as util, sys
spec = util.spec_from_file_location('granum._native', sys.argv[1])
native = util.module_from_spec(spec)
spec.loader.exec_module(native)
native.run_cli(sys.argv[2:])";
/// Marks the child's reports, to tell them from whatever the driver prints.
const MARK: &str = "granum-probe ";
/// For one step, on a loaded machine with a cold network disk.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);
/// These decide which file a library's name means, or whether the driver can start.
const RELEVANT_SETTINGS: [&str; 4] =
    ["LD_LIBRARY_PATH", "POCL_DEVICES", "CUDA_VISIBLE_DEVICES", "CONDA_PREFIX"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Verdict {
    Works { shares_memory: bool },
    Fails(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    file: Option<Stamp>,
    /// In the driver's order.
    pub devices: Vec<(Description, Verdict)>,
    /// Why there is no device.
    pub problem: Option<String>,
    /// The library could not even be opened.
    pub is_absent: bool,
}

#[derive(Serialize, Deserialize)]
enum Step {
    Started,
    Absent(String),
    Refused(String),
    Listed(Option<Stamp>, Vec<Description>),
    /// The verdict on the next device.
    Tried(Verdict),
    /// The device that was just tried can read host memory.
    SharesMemory,
}

/// The outcome of an earlier probe, if the driver is still the same file.
pub(super) fn remembered(candidate: &Candidate) -> Option<Outcome> {
    let outcome: Outcome =
        serde_json::from_slice(&Store::shared().get_note(&key(candidate))?).ok()?;
    let is_current = outcome.file.iter().all(Stamp::is_current);
    (is_current && outcome.is_success()).then_some(outcome)
}

pub(super) fn probe(candidate: &Candidate) -> Outcome {
    log::info!("trying the driver {:?}", candidate.library);
    let mut progress = Progress::default();
    while progress.outcome.problem.is_none() && progress.is_unfinished() {
        let before = progress.outcome.devices.len();
        let ending = run_child(&candidate.library, before, &mut progress);
        if progress.outcome.devices.len() == before && progress.outcome.problem.is_none() {
            progress.record(match progress.listed {
                Some(_) => Step::Tried(Verdict::Fails(format!("on a trivial kernel, {ending}"))),
                None => Step::Refused(format!("while loading, {ending}")),
            });
        }
    }
    let (store, outcome) = (Store::shared(), progress.outcome);
    for (device, verdict) in &outcome.devices {
        if let Verdict::Fails(reason) = verdict {
            log::info!("passing over {}: {reason}", device.name);
        }
    }
    if let Some(problem) = outcome.problem.as_ref().filter(|_| !outcome.is_absent) {
        log::info!("passing over {:?}: {problem}", candidate.library);
    }
    // A failure is written only to undo an earlier success.
    if (outcome.is_success() || store.get_note(&key(candidate)).is_some())
        && let Ok(note) = serde_json::to_vec(&outcome)
    {
        store.put_note(&key(candidate), &note);
    }
    outcome
}

impl Outcome {
    /// The file that the library's name turned out to mean.
    pub(super) fn file(&self) -> Option<PathBuf> {
        self.file.as_ref()?.file().canonicalize().ok()
    }

    fn is_success(&self) -> bool {
        let works = |(_, verdict): &(_, Verdict)| matches!(verdict, Verdict::Works { .. });
        self.problem.is_none() && self.devices.iter().all(works)
    }
}

fn key(candidate: &Candidate) -> Key {
    let settings = RELEVANT_SETTINGS.map(setting);
    let subject = ("driver", env!("CARGO_PKG_VERSION"), &candidate.library, settings);
    Key::of_note(format!("{subject:?}").as_bytes())
}

#[derive(Default)]
struct Progress {
    listed: Option<Vec<Description>>,
    outcome: Outcome,
    has_started: bool,
}

impl Progress {
    fn is_unfinished(&self) -> bool {
        self.listed.as_ref().is_none_or(|listed| self.outcome.devices.len() < listed.len())
    }

    fn record(&mut self, step: Step) {
        let Outcome { file, devices, problem, is_absent } = &mut self.outcome;
        match step {
            Step::Started => self.has_started = true,
            Step::Absent(reason) => (*problem, *is_absent) = (Some(reason), true),
            Step::Refused(reason) => *problem = Some(reason),
            Step::Listed(stamp, listed) => (*file, self.listed) = (stamp, Some(listed)),
            Step::Tried(verdict) => {
                let next = self.listed.iter().flatten().nth(devices.len());
                devices.extend(next.map(|device| (device.clone(), verdict)));
            }
            Step::SharesMemory => {
                if let Some((_, Verdict::Works { shares_memory })) = devices.last_mut() {
                    *shares_memory = true;
                }
            }
        }
    }
}

/// Records a child's steps, and says how it ended.
fn run_child(library: &OsStr, first_device: usize, progress: &mut Progress) -> String {
    let ending = watch_child(library, first_device, progress);
    if !progress.has_started {
        // With no child, the driver is tried here. Host memory is not, since that may crash.
        log::info!("no child process ({ending:?}), so the driver is tried in this one");
        take_steps(library, first_device, false, &mut |step| progress.record(step));
    }
    ending.unwrap_or_else(|error| format!("the trial could not be run: {error}"))
}

fn watch_child(
    library: &OsStr,
    first_device: usize,
    progress: &mut Progress,
) -> io::Result<String> {
    let (installation, python) =
        INSTALLATION.get().zip(installation::python()).ok_or(io::ErrorKind::Unsupported)?;
    let (output, writer) = io::pipe()?;
    let mut command = Command::new(python);
    command.args(["-P", "-S", "-c", CHILD_SCRIPT]).arg(&installation.extension).arg(PROBE_COMMAND);
    command.arg(library).arg(first_device.to_string());
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    // Out of reach of Ctrl-C, which would be taken for the driver's fault.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);

    let (sender, lines) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        BufReader::new(output)
            .split(b'\n')
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    })?;
    let mut child = command.spawn()?;
    // The pipe ends only when the command's copies of it are closed too.
    drop(command);

    let mut last_words = String::new();
    loop {
        let line = match lines.recv_timeout(STEP_TIMEOUT) {
            Ok(line) => String::from_utf8_lossy(&line).into_owned(),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                child.kill().and_then(|()| child.wait())?;
                return Ok(format!("the driver hung for {} seconds", STEP_TIMEOUT.as_secs()));
            }
        };
        match line.strip_prefix(MARK).and_then(|step| serde_json::from_str(step).ok()) {
            Some(step) => progress.record(step),
            None if line.trim().is_empty() => {}
            None => last_words = format!("\n{}", line.trim()),
        }
    }
    Ok(format!("the driver crashed ({}){last_words}", child.wait()?))
}

/// The child's side: tries the library's devices from `first_device` on.
pub fn serve_probe(library: &OsStr, first_device: usize) {
    #[cfg(unix)]
    // SAFETY: the limit is a valid structure. A crash here is expected, and should leave no core.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    take_steps(library, first_device, true, &mut |step| {
        // If the parent is gone, nobody is left to tell.
        let _ = writeln!(io::stdout(), "\n{MARK}{}", serde_json::json!(step));
    });
}

fn take_steps(name: &OsStr, first_device: usize, may_crash: bool, report: &mut dyn FnMut(Step)) {
    report(Step::Started);
    let loaded = match library::load(name) {
        Ok(loaded) => loaded,
        Err(error @ LoadError::Open(_)) => return report(Step::Absent(error.to_string())),
        Err(error) => return report(Step::Refused(error.to_string())),
    };
    let listed = loaded.devices.iter().map(|device| device.description.clone()).collect();
    report(Step::Listed(loaded.file.as_deref().and_then(Stamp::of), listed));
    for device in loaded.devices.into_iter().skip(first_device) {
        let is_host =
            device.description.kind == Kind::Cpu && device.description.driver != "Oclgrind";
        match Trial::pass(device) {
            Err(failure) => report(Step::Tried(Verdict::Fails(failure.to_string()))),
            Ok(trial) => {
                report(Step::Tried(Verdict::Works { shares_memory: false }));
                if may_crash && is_host && trial.reads_host_memory() {
                    report(Step::SharesMemory);
                }
            }
        }
    }
}
