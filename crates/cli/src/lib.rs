//! The command line. Results go to standard output, complaints to standard error.
//!
//! `run` and `explain` need the interpreter, so they are only parsed here, and Python carries them
//! out.

mod cache;
mod check;
mod doctor;
mod output;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, Parser};
use granum_runtime::driver;

#[derive(Parser)]
#[command(name = "granum", bin_name = "granum", version, no_binary_name = true)]
#[command(about = "Runs Python functions as parallel kernels on CPUs and GPUs")]
#[command(after_help = "Exit status: 0 fine, 1 a fault was found, 2 bad usage.")]
enum Command {
    /// Run a program as `python` would, with `pykokkos` as an alias of granum
    #[command(
        override_usage = "granum run [--profile] [--numba] SCRIPT [ARGS]...\n       granum run [--profile] [--numba] -m MODULE [ARGS]..."
    )]
    Run(Program),
    /// Run a program, and then show what the compiler did with each loop of its own code
    #[command(
        override_usage = "granum explain [--profile] [--numba] SCRIPT [ARGS]...\n       granum explain [--profile] [--numba] -m MODULE [ARGS]..."
    )]
    Explain(Program),
    /// Report translation errors in workunits and compiled functions, without running the files
    Check {
        /// Python files, or folders to search for them
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    /// Inspect or empty the cache of compiled kernels
    #[command(subcommand)]
    Cache(cache::Command),
    /// Try every OpenCL driver, and say how to repair those that fail
    Doctor(Format),
    #[command(name = driver::PROBE_COMMAND, hide = true)]
    Probe { library: OsString, first_device: usize },
}

/// What follows `run` or `explain`.
#[derive(Args)]
#[command(args_override_self = true)]
pub struct Program {
    /// Afterwards, print the time taken by each kernel to standard error
    #[arg(long)]
    pub profile: bool,
    /// Make `numba` an alias of granum's own `jit`, `prange`, `vectorize` and `guvectorize`
    #[arg(long)]
    pub numba: bool,
    /// Run a module instead of a script
    #[arg(short = 'm')]
    pub is_module: bool,
    /// The script or module, and the arguments to pass on
    #[arg(value_name = "SCRIPT", required = true, trailing_var_arg = true)]
    pub arguments: Vec<OsString>,
}

/// Turns the bytes of a Python file into its text, or says why they are none.
pub type Decode<'d> = &'d dyn Fn(&[u8]) -> Result<String, String>;

/// What is left to do after [`run`].
pub enum Next {
    Exit(u8),
    Run { program: Program, is_explained: bool },
}

#[derive(Args, Clone, Copy)]
struct Format {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Fine = 0,
    Fault = 1,
    BadUsage = 2,
}

impl Status {
    fn fault_if(is_fault: bool) -> Self {
        if is_fault { Self::Fault } else { Self::Fine }
    }
}

/// Why a command could not do its work.
enum Stop {
    Fault(String),
    BadUsage(String),
    Output(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl From<granum_store::FolderError> for Stop {
    fn from(error: granum_store::FolderError) -> Self {
        Self::Fault(error.to_string())
    }
}

/// Runs one command. `arguments` leaves out the program's name.
pub fn run(mut arguments: Vec<OsString>, decode: Decode) -> Next {
    detach_module(&mut arguments);
    let out = &mut io::stdout();
    let outcome = match Command::try_parse_from(arguments) {
        Ok(Command::Run(program)) => return Next::Run { program, is_explained: false },
        Ok(Command::Explain(program)) => return Next::Run { program, is_explained: true },
        Ok(Command::Check { paths, format }) => check::run(&paths, format, decode, out),
        Ok(Command::Cache(command)) => cache::run(command, out),
        Ok(Command::Doctor(format)) => doctor::run(format, out),
        Ok(Command::Probe { library, first_device }) => {
            driver::serve_probe(&library, first_device);
            Ok(Status::Fine)
        }
        Err(error) => usage(error),
    };
    Next::Exit(finish(outcome, out))
}

/// Turns `run -mname` into `run -m name`. As a flag, `-m` lets the module's own options through.
fn detach_module(arguments: &mut Vec<OsString>) {
    let is_option = |argument: &&OsString| *argument == "--profile" || *argument == "--numba";
    let at = 1 + arguments.iter().skip(1).take_while(is_option).count();
    let attached = arguments.get(at).and_then(|it| it.to_str()?.strip_prefix("-m"));
    let runs_program = arguments.first().is_some_and(|it| it == "run" || it == "explain");
    if let Some(name) = attached.filter(|name| !name.is_empty() && runs_program) {
        let detached = ["-m", name].map(OsString::from);
        arguments.splice(at..=at, detached);
    }
}

/// Reports how a command ended, and returns its exit status.
fn finish(outcome: Result<Status, Stop>, out: &mut dyn Write) -> u8 {
    let (status, message) = match outcome.and_then(|status| Ok(out.flush().map(|()| status)?)) {
        Ok(status) => return status as u8,
        // The reader, such as `head`, has seen enough.
        Err(Stop::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => return 0,
        Err(Stop::Output(error)) => (Status::Fault, format!("cannot write the output: {error}")),
        Err(Stop::Fault(message)) => (Status::Fault, message),
        Err(Stop::BadUsage(message)) => (Status::BadUsage, message),
    };
    output::complain(&message);
    status as u8
}

fn usage(error: clap::Error) -> Result<Status, Stop> {
    error.print()?;
    Ok(if error.use_stderr() { Status::BadUsage } else { Status::Fine })
}
