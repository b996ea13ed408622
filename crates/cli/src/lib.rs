//! The command line. Results go to standard output, complaints to standard error.
//!
//! `granum run` needs the interpreter, so Python takes it over; only its help and usage errors
//! come from here.

mod cache;
mod check;
mod doctor;
mod output;
mod python_text;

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
        override_usage = "granum run [--profile] SCRIPT [ARGS]...\n       granum run [--profile] -m MODULE [ARGS]..."
    )]
    Run(Run),
    /// Report translation errors in workunits, without running the files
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

#[derive(Args)]
struct Run {
    /// Afterwards, print the time taken by each kernel to standard error
    #[arg(long)]
    profile: bool,
    /// Run a module instead of a script
    #[arg(short, value_name = "MODULE")]
    module: Option<OsString>,
    /// The script, and the arguments to pass on
    #[arg(value_name = "SCRIPT", required_unless_present = "module", trailing_var_arg = true)]
    arguments: Vec<OsString>,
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

/// Runs one command and returns its exit status. `arguments` leaves out the program's name.
pub fn run(arguments: Vec<OsString>) -> u8 {
    let out = &mut io::stdout();
    let outcome = Command::try_parse_from(arguments).map_or_else(usage, |it| execute(it, out));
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

fn execute(command: Command, out: &mut dyn Write) -> Result<Status, Stop> {
    match command {
        Command::Run(_) => Err(Stop::BadUsage("name a script, or a module after -m".to_owned())),
        Command::Check { paths, format } => check::run(&paths, format, out),
        Command::Cache(command) => cache::run(command, out),
        Command::Doctor(format) => doctor::run(format, out),
        Command::Probe { library, first_device } => {
            driver::serve_probe(&library, first_device);
            Ok(Status::Fine)
        }
    }
}
