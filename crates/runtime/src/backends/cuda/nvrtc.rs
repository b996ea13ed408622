//! Finds and calls NVRTC, NVIDIA's compiler library.
//!
//! cudarc loads a library only by its bare name, which misses the copies that pip installs, so the
//! few functions are bound here.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::backends::log::refusal;
use crate::error::Error;
use crate::installation::{INSTALLATION, setting, word};

const SETTING: &str = "GRANUM_NVRTC";
const NAMES: [&str; 2] = ["libnvrtc.so.13", "libnvrtc.so.12"];

type Program = *mut c_void;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Bytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Strings = *const *const c_char;

pub(super) struct Nvrtc {
    pub file: PathBuf,
    pub version: (c_int, c_int),
    /// The compute capabilities that it has machine code for, ascending.
    architectures: Vec<c_int>,
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (Size, Bytes),
    cubin: (Size, Bytes),
    ptx: (Size, Bytes),
}

pub(super) fn is_off() -> bool {
    word(SETTING).as_deref() == Some("none")
}

/// The files that may be NVRTC: pip's, conda's, the toolkit's, and any on the library path.
pub(super) fn candidates() -> Vec<PathBuf> {
    if let Some(file) = setting(SETTING) {
        return vec![file.into()];
    }
    let installation = INSTALLATION.get();
    let packages = installation.iter().flat_map(|it| &it.nvidia_packages);
    let wheels =
        packages.flat_map(|folder| ["cu13/lib", "cuda_nvrtc/lib"].map(|it| folder.join(it)));
    let conda = installation.iter().flat_map(|it| &it.prefixes).map(|prefix| prefix.join("lib"));
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(setting).map(PathBuf::from);
    let toolkits = toolkits.chain(["/usr/local/cuda".into()]).map(|folder| folder.join("lib64"));
    let files =
        wheels.chain(conda).chain(toolkits).flat_map(|folder| NAMES.map(|it| folder.join(it)));
    files.filter(|file| file.is_file()).chain(NAMES.map(PathBuf::from)).collect()
}

impl Nvrtc {
    /// The first whose code a driver of this major version can load.
    pub fn first_for(files: Vec<PathBuf>, driver: c_int) -> Result<Option<Self>, Error> {
        let mut problem = None;
        for file in files {
            match Self::load(&file) {
                Ok(nvrtc) if nvrtc.version.0 <= driver => return Ok(Some(nvrtc)),
                Ok(_) => {
                    problem = Some(format!("{file:?} is newer than the driver, of CUDA {driver}"))
                }
                Err(_) if !file.is_absolute() && setting(SETTING).is_none() => {}
                Err(error) => problem = Some(format!("{file:?} cannot be used: {error}")),
            }
        }
        problem.map_or(Ok(None), |problem| Err(Error::Device(problem)))
    }

    fn load(file: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: nvrtc.h fixes these signatures, the answers have room, and nothing is unloaded.
        unsafe {
            let library: &Library = Box::leak(Box::new(Library::new(file)?));
            let (mut major, mut minor, mut count) = (0, 0, 0);
            type Version = extern "C" fn(*mut c_int, *mut c_int) -> c_int;
            type List = extern "C" fn(*mut c_int) -> c_int;
            library.get::<Version>(b"nvrtcVersion")?(&mut major, &mut minor);
            library.get::<List>(b"nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<List>(b"nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            // NVRTC asks for this by its bare name, which finds it only if it is loaded already.
            let builtins = file.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
            std::mem::forget(Library::new(builtins));
            let getter = |what: &str| -> Result<(Size, Bytes), libloading::Error> {
                let (size, bytes) = (format!("nvrtcGet{what}Size"), format!("nvrtcGet{what}"));
                Ok((*library.get(size.as_bytes())?, *library.get(bytes.as_bytes())?))
            };
            Ok(Self {
                file: file.to_owned(),
                version: (major, minor),
                architectures,
                create: *library.get(b"nvrtcCreateProgram")?,
                compile: *library.get(b"nvrtcCompileProgram")?,
                destroy: *library.get(b"nvrtcDestroyProgram")?,
                log: getter("ProgramLog")?,
                cubin: getter("CUBIN")?,
                ptx: getter("PTX")?,
            })
        }
    }

    /// What to compile for: the GPU itself, or for a newer one PTX, which the driver finishes.
    pub fn architecture_for(&self, capability: c_int) -> Option<String> {
        match self.architectures.iter().rfind(|&&known| known <= capability)? {
            &known if known == capability => Some(format!("sm_{known}")),
            known => Some(format!("compute_{known}")),
        }
    }

    /// Gives what `cuModuleLoadData` takes.
    pub fn compile(&self, source: &str, options: &[String]) -> Result<Vec<u8>, Error> {
        // Generated text holds no NUL.
        let text = |text: &str| CString::new(text).unwrap_or_default();
        let (source, options): (_, Vec<_>) =
            (text(source), options.iter().map(|it| text(it)).collect());
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the program, and each answer has the size that NVRTC gave.
        unsafe {
            if (self.create)(&mut program, source.as_ptr(), c"prelude".as_ptr(), 0, null(), null())
                != 0
            {
                return Err(Error::OutOfMemory("NVRTC cannot take another program".to_owned()));
            }
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let fetch = |(size, get): (Size, Bytes)| {
                let mut length = 0;
                size(program, &mut length);
                let mut bytes = vec![0; length];
                (length > 0 && get(program, bytes.as_mut_ptr()) == 0).then_some(bytes)
            };
            let code =
                (status == 0).then(|| fetch(self.cubin).or_else(|| fetch(self.ptx))).flatten();
            let outcome = code.ok_or_else(|| {
                let log =
                    String::from_utf8_lossy(&fetch(self.log).unwrap_or_default()).replace('\0', "");
                refusal(log, format!("NVRTC failed with status {status}"))
            });
            (self.destroy)(&mut program);
            outcome
        }
    }
}
