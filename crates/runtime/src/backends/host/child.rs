//! Runs a compiler in a child process, which Ctrl-C or a time limit can stop.
//!
//! Its input and output are nameless files, not pipes: a pipe would stay open in any process that
//! another thread forks meanwhile, and the compiler would wait for that process.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::caller::{Caller, sleep_until};
use crate::error::Error;
use crate::installation::word;

const TIMEOUT_SETTING: &str = "GRANUM_BUILD_TIMEOUT";
const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Outcome {
    pub output: Vec<u8>,
    pub log: String,
    /// What went wrong, as a phrase that follows the program's name.
    pub failure: Option<String>,
}

pub(super) fn run(
    mut command: Command,
    input: &str,
    caller: &mut dyn Caller,
) -> Result<Outcome, Error> {
    let limit = timeout()?;
    let mut files = connect(&mut command, input).map_err(no_room)?;
    let failure = match command.spawn() {
        Ok(child) => finish(child, limit, caller)?,
        Err(error) => Some(format!("cannot be started: {error}")),
    };
    let [output, log] = files.each_mut().map(|file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes).map_err(no_room)
    });
    Ok(Outcome { output: output?, log: String::from_utf8_lossy(&log?).into_owned(), failure })
}

fn no_room(error: io::Error) -> Error {
    Error::Device(format!("the compiler's temporary files cannot be used: {error}"))
}

pub(super) fn timeout() -> Result<Duration, Error> {
    let Some(text) = word(TIMEOUT_SETTING) else { return Ok(USUAL_TIMEOUT) };
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0);
    seconds.map(|it| Duration::try_from_secs_f64(it).unwrap_or(Duration::MAX)).ok_or_else(|| {
        Error::Device(format!(
            "{TIMEOUT_SETTING} must be a positive number of seconds, not {text:?}"
        ))
    })
}

/// Gives the files that receive the output and the log.
fn connect(command: &mut Command, input: &str) -> io::Result<[File; 2]> {
    let (mut source, output, log) = (nameless_file()?, nameless_file()?, nameless_file()?);
    source.write_all(input.as_bytes())?;
    source.rewind()?;
    command.stdin(source).stdout(output.try_clone()?).stderr(log.try_clone()?);
    // Ctrl-C is for Python to handle, and it may choose to go on.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW);
    }
    Ok([output, log])
}

/// On Linux it lives in memory, so no folder has to be writable.
#[cfg(target_os = "linux")]
fn nameless_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("granum", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn nameless_file() -> io::Result<File> {
    tempfile::tempfile()
}

fn finish(
    mut child: Child,
    limit: Duration,
    caller: &mut dyn Caller,
) -> Result<Option<String>, Error> {
    let start = Instant::now();
    let ending = sleep_until(caller, || match child.try_wait() {
        Ok(None) => (start.elapsed() > limit).then_some(None),
        // A program that ignores SIGCHLD is given no status, so the output has to tell.
        status => Some(Some(status.ok().flatten().unwrap_or_default())),
    });
    if !matches!(ending, Ok(Some(_))) {
        kill(&mut child);
    }
    Ok(match ending? {
        Some(status) => describe(status),
        None => Some(format!("hung: it was stopped after {limit:?} ({TIMEOUT_SETTING})")),
    })
}

fn describe(status: ExitStatus) -> Option<String> {
    match status.code() {
        Some(0) => None,
        Some(1) => Some(format!("failed ({status})")),
        _ => Some(format!("crashed ({status})")),
    }
}

fn kill(child: &mut Child) {
    // A wrapper script's own children are in its process group.
    #[cfg(unix)]
    // SAFETY: the child has not been waited for, so its number still names its group.
    unsafe {
        libc::killpg(child.id() as libc::pid_t, libc::SIGKILL);
    }
    _ = child.kill();
    _ = child.wait();
}
