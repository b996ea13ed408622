//! Which clang to use, and its command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use granum_store::{Key, Store};

use super::child::{self, Outcome};
use crate::backends::log::refusal;
use crate::caller::Caller;
use crate::error::Error;
use crate::installation::{INSTALLATION, setting};
use crate::stamp::Stamp;

pub(super) const SETTING: &str = "GRANUM_CLANG";

/// Compile OpenCL C, with none of clang's headers, to code that runs at any address and needs no
/// library's support. The loader reads the sizes of the stack frames.
pub(super) const OPTIONS: &[&str] = &[
    "-xcl",
    "-cl-no-stdinc",
    "-nostdinc",
    "-Xclang",
    "-cl-ext=-all,+cl_khr_fp64,+cl_khr_byte_addressable_store,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics",
    "-O2",
    // Or the optimiser turns loops into calls of the C library, such as `strlen`.
    "-fno-builtin",
    "-fsigned-char",
    "-fno-strict-aliasing",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-stack-protector",
    "-fno-asynchronous-unwind-tables",
    "-fno-unwind-tables",
    "-fstack-size-section",
    "-fno-crash-diagnostics",
];

pub(super) enum Clang {
    /// The `zig` program of the `ziglang` package, if that is installed.
    Packaged(Option<PathBuf>),
    /// A path, or a command on `PATH`.
    Named(OsString),
}

impl Clang {
    /// `None` if the user wants no host back end.
    pub fn chosen() -> Option<Self> {
        let Some(name) = setting(SETTING) else {
            let folder = INSTALLATION.get().and_then(|it| it.ziglang.as_ref());
            let program = format!("zig{}", std::env::consts::EXE_SUFFIX);
            return Some(Self::Packaged(folder.map(|folder| folder.join(program))));
        };
        (!name.eq_ignore_ascii_case("none")).then_some(Self::Named(name))
    }

    /// Its name, and what gave that name.
    pub fn describe(&self) -> (String, String) {
        let (name, origin) = match self {
            Self::Packaged(None) => ("ziglang".into(), "the ziglang package"),
            Self::Packaged(Some(path)) => (path.to_string_lossy(), "the ziglang package"),
            Self::Named(name) => (name.to_string_lossy(), SETTING),
        };
        (name.into_owned(), origin.to_owned())
    }

    fn program(&self) -> Result<PathBuf, Error> {
        match self {
            Self::Packaged(path) => {
                path.clone().ok_or_else(|| "the ziglang package is not installed".to_owned())
            }
            Self::Named(name) => which::which(name).map_err(|error| format!("{name:?}: {error}")),
        }
        .map_err(Error::Device)
    }

    fn run(
        &self,
        arguments: &[&str],
        input: &str,
        caller: &mut dyn Caller,
    ) -> Result<Outcome, Error> {
        let program = self.program()?;
        let is_zig = program.file_stem().is_some_and(|name| name == "zig");
        let mut command = Command::new(program);
        command.args(is_zig.then_some("clang")).args(arguments);
        // This variable edits clang's command line, which the cache's key would miss.
        command.env_remove("CCC_OVERRIDE_OPTIONS");
        child::run(command, input, caller)
    }

    /// The cache remembers it, so that a program whose kernels are all stored starts no compiler.
    pub fn version(&self, caller: &mut dyn Caller) -> Result<String, Error> {
        let (store, stamp) = (Store::shared(), Stamp::of(&self.program()?));
        let key = stamp.map(|stamp| Key::of_note(format!("clang {stamp:?}").as_bytes()));
        if let Some(note) = key.and_then(|key| store.get_note(&key)) {
            return Ok(String::from_utf8_lossy(&note).into_owned());
        }
        let Outcome { output, log, failure } = self.run(&["--version"], "", caller)?;
        let output = String::from_utf8_lossy(&output);
        let version = output.lines().next().filter(|line| line.contains("clang version"));
        let Some(version) = version.map(|line| line.replace("clang version", "clang")) else {
            let failure = failure.unwrap_or_else(|| "is not clang".to_owned());
            return Err(Error::Device(
                format!("{} {failure} {log}", self.describe().0).trim().into(),
            ));
        };
        key.inspect(|key| store.put_note(key, version.as_bytes()));
        Ok(version)
    }

    /// Gives an object file.
    pub fn compile(
        &self,
        options: &[&str],
        source: &str,
        caller: &mut dyn Caller,
    ) -> Result<Vec<u8>, Error> {
        let arguments = [options, &["-c", "-", "-o", "-"]].concat();
        match self.run(&arguments, source, caller)? {
            Outcome { output, failure: None, .. } => Ok(output),
            Outcome { log, failure: Some(failure), .. } => {
                Err(refusal(log, format!("the compiler {failure}")))
            }
        }
    }
}
