//! Lists the libraries that may be drivers, without loading any.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::installation::{INSTALLATION, setting};

/// What a library's name suggests. It only orders the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Family {
    IntelCpu,
    Pocl,
    Other,
    Oclgrind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Candidate {
    /// A path, or a name for the dynamic linker to find.
    pub library: OsString,
    /// The file or variable that names it.
    pub origin: String,
    /// Nothing says that it is installed, so its absence is no fault.
    pub is_guess: bool,
}

impl Candidate {
    fn new(library: impl Into<OsString>, origin: impl ToString) -> Self {
        Self { library: library.into(), origin: origin.to_string(), is_guess: false }
    }

    fn guess(library: &str) -> Self {
        Self { is_guess: true, ..Self::new(library, "the system's libraries") }
    }

    pub(super) fn file_name(&self) -> String {
        Path::new(&self.library).file_name().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    pub(super) fn family(&self) -> Family {
        let name = self.file_name();
        [("intelocl", Family::IntelCpu), ("pocl", Family::Pocl), ("oclgrind", Family::Oclgrind)]
            .into_iter()
            .find_map(|(part, family)| name.contains(part).then_some(family))
            .unwrap_or(Family::Other)
    }
}

/// Each library once, the preferred CPU driver first.
pub(super) fn candidates() -> Vec<Candidate> {
    if let Some(simulator) = preloaded_oclgrind() {
        return vec![simulator];
    }
    let named = setting("OCL_ICD_FILENAMES").unwrap_or_default();
    let mut all: Vec<_> = env::split_paths(&named)
        .filter(|library| !library.as_os_str().is_empty())
        .map(|library| Candidate::new(library, "OCL_ICD_FILENAMES"))
        .collect();
    match setting("OCL_ICD_VENDORS") {
        Some(vendors) => all.extend(from_vendors_setting(Path::new(&vendors))),
        None => {
            all.extend(in_python_environment());
            all.extend(from_folder(&system_folder(), None));
            all.extend(guesses(&all));
            all.extend(requested_oclgrind());
        }
    }
    // Intel's packages register an FPGA emulator too.
    all.retain(|candidate| !candidate.file_name().contains("_emu."));
    let mut seen = std::collections::HashSet::new();
    all.retain(|Candidate { library, .. }| {
        seen.insert(fs::canonicalize(library).unwrap_or_else(|_| library.into()))
    });
    all.sort_by_key(Candidate::family);
    all
}

fn in_python_environment() -> Vec<Candidate> {
    let in_prefix = |prefix: &PathBuf| {
        let (root, libraries, intel) = match cfg!(windows) {
            true => (prefix.join("Library"), "bin", "intelocl64.dll"),
            false => (prefix.clone(), "lib", "libintelocl.so"),
        };
        let libraries = root.join(libraries);
        let mut found = from_folder(&root.join("etc/OpenCL/vendors"), Some(&libraries));
        let intel = libraries.join(intel);
        found.extend(intel.exists().then(|| Candidate::new(intel, libraries.display())));
        found
    };
    INSTALLATION.get().iter().flat_map(|it| &it.prefixes).flat_map(in_prefix).collect()
}

/// Whether the program runs under `oclgrind`, which asks for every kernel to be simulated.
pub(crate) fn is_simulated() -> bool {
    preloaded_oclgrind().is_some()
}

/// `oclgrind CMD` preloads a library that stands in for all of OpenCL.
fn preloaded_oclgrind() -> Option<Candidate> {
    ["LD_PRELOAD", "DYLD_INSERT_LIBRARIES"].into_iter().find_map(|name| {
        let preloaded = setting(name)?.into_string().ok()?;
        let library = preloaded.split([':', ' ']).find(|path| path.contains("liboclgrind-rt"))?;
        Some(Candidate::new(library, name))
    })
}

/// Oclgrind is rarely registered, being too slow to pick by accident. It lies near its command.
fn requested_oclgrind() -> Option<Candidate> {
    setting("GRANUM_DEVICE").filter(|wanted| wanted.eq_ignore_ascii_case("oclgrind"))?;
    let path = setting("PATH")?;
    let commands = env::split_paths(&path).find(|folder| folder.join("oclgrind").is_file())?;
    let libraries = ["../lib/oclgrind", "../lib", "../lib64"]
        .map(|folder| commands.join(folder).join("liboclgrind-rt.so"));
    Some(Candidate::new(libraries.into_iter().find(|it| it.is_file())?, "GRANUM_DEVICE"))
}

fn system_folder() -> PathBuf {
    setting("OPENCL_VENDOR_PATH").unwrap_or_else(|| "/etc/OpenCL/vendors".into()).into()
}

/// As the common loaders read it: a folder, an `.icd` file, or a library.
fn from_vendors_setting(vendors: &Path) -> Vec<Candidate> {
    if vendors.is_dir() {
        from_folder(vendors, None)
    } else if is_icd(vendors) {
        let file = if vendors.exists() { vendors.into() } else { system_folder().join(vendors) };
        from_icd(&file, None).into_iter().collect()
    } else {
        vec![Candidate::new(vendors, "OCL_ICD_VENDORS")]
    }
}

fn guesses(registered: &[Candidate]) -> Vec<Candidate> {
    if cfg!(windows) {
        // Drivers are listed in the registry there, which the system's loader reads.
        return vec![Candidate::guess("OpenCL.dll")];
    }
    if cfg!(target_os = "macos") {
        let homebrew = ["/opt/homebrew/etc/OpenCL/vendors", "/usr/local/etc/OpenCL/vendors"];
        let installed = homebrew.iter().flat_map(|folder| from_folder(Path::new(folder), None));
        let apple = Candidate::guess("/System/Library/Frameworks/OpenCL.framework/OpenCL");
        return installed.chain([apple]).collect();
    }
    let mut guesses = Vec::new();
    // Containers are given NVIDIA's libraries, but not its `.icd` file.
    if !registered.iter().any(|candidate| candidate.file_name().contains("nvidia")) {
        guesses.push(Candidate::guess("libnvidia-opencl.so.1"));
    }
    // A distribution may build its loader to look elsewhere, as NixOS does.
    if registered.is_empty() && !system_folder().exists() {
        guesses.push(Candidate::guess("libOpenCL.so.1"));
    }
    guesses
}

fn is_icd(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("icd"))
}

fn from_folder(folder: &Path, libraries: Option<&Path>) -> Vec<Candidate> {
    let items = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = items.map(|item| item.path()).filter(|path| is_icd(path)).collect();
    files.sort();
    files.iter().filter_map(|file| from_icd(file, libraries)).collect()
}

/// A library in `libraries` wins over the path in the file, which in a wheel is the packager's.
fn from_icd(file: &Path, libraries: Option<&Path>) -> Option<Candidate> {
    let text = fs::read_to_string(file).ok()?;
    let named = Path::new(text.lines().map(str::trim).find(|line| !line.is_empty())?);
    let beside = libraries.zip(named.file_name()).map(|(folder, name)| folder.join(name));
    let library = beside.filter(|path| !named.is_file() && path.is_file());
    Some(Candidate::new(library.as_deref().unwrap_or(named), file.display()))
}
