//! Loads one driver into this process and lists its devices.

use std::ffi::{OsStr, c_char, c_void};
use std::path::PathBuf;
use std::{mem, ptr};

use libloading::Library;
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR};
use opencl3::platform::platform::CL_PLATFORM_NAME;
use opencl3::types::{cl_int, cl_platform_id, cl_uint};

use super::api::{Api, CallError, check, query_text};
use super::device::Device;
use super::pocl;
use super::signals::KeepSignals;
use super::symbols::file_holding;
use crate::process::ForkHazard;

type GetPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
type GetFunction = unsafe extern "C" fn(*const c_char) -> *mut c_void;

/// Part of a platform's name, and the short name that users know its driver by.
const DRIVER_NAMES: [(&str, &str); 4] = [
    ("Portable Computing Language", "PoCL"),
    ("NVIDIA", "NVIDIA"),
    ("Intel", "Intel"),
    ("AMD", "AMD"),
];

#[derive(Debug, thiserror::Error)]
pub(super) enum LoadError {
    #[error("the library cannot be loaded: {0}")]
    Open(#[from] libloading::Error),
    #[error("the library is not an OpenCL 1.2 driver: it lacks {0}")]
    Lacks(&'static str),
    #[error("the driver cannot list its devices: {0}")]
    Listing(#[from] CallError),
    #[error("the driver lists no CPU or GPU")]
    NoDevice,
}

pub(super) struct Loaded {
    /// The file that the dynamic linker chose, where it tells.
    pub file: Option<PathBuf>,
    /// At least one.
    pub devices: Vec<Device>,
}

/// The library is never unloaded: drivers leave threads and exit handlers behind.
pub(super) fn load(name: &OsStr) -> Result<Loaded, LoadError> {
    let _signals = KeepSignals::new();
    let library: &'static Library = Box::leak(Box::new(open(name)?));
    mem::forget(ForkHazard::new());

    let (get_platforms, is_icd) = entry_point(library)?;
    // SAFETY: `list` passes room for `room` handles.
    let platforms =
        list("clGetPlatformIDs", |room, ids, count| unsafe { get_platforms(room, ids, count) })?;
    let mut devices = Vec::new();
    let mut failure = LoadError::NoDevice;
    for platform in platforms {
        let api = match is_icd {
            // SAFETY: the platform came from `clIcdGetPlatformIDsKHR`.
            true => unsafe { Api::of_platform(platform) },
            false => Api::of_exports(library),
        };
        let listed = api.map_err(LoadError::Lacks);
        match listed.and_then(|api| devices_of(Box::leak(Box::new(api)), platform)) {
            Ok(found) => devices.extend(found),
            Err(error) => failure = error,
        }
    }
    if devices.is_empty() {
        return Err(failure);
    }
    let file = file_holding(get_platforms as *const c_void);
    Ok(Loaded { file: file.or_else(|| std::fs::canonicalize(name).ok()), devices })
}

fn open(name: &OsStr) -> Result<Library, libloading::Error> {
    #[cfg(windows)]
    if std::path::Path::new(name).is_absolute() {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        // SAFETY: as below. The flag finds the driver's own libraries beside it.
        return unsafe { Library::load_with_flags(name, LOAD_WITH_ALTERED_SEARCH_PATH) }
            .map(Into::into);
    }
    // SAFETY: this runs the driver's initialisers, which is why a child process goes first.
    unsafe { Library::new(name) }
}

/// The function that lists platforms, and whether they carry function tables. They need not where
/// the library is a loader, Apple's framework or Oclgrind, which export every function instead.
fn entry_point(library: &Library) -> Result<(GetPlatforms, bool), LoadError> {
    let icd_name = c"clIcdGetPlatformIDsKHR";
    // SAFETY: the standard fixes the signature that goes with each of these names.
    unsafe {
        let by_query = library.get::<GetFunction>(b"clGetExtensionFunctionAddress").ok();
        let address = by_query.map(|get| get(icd_name.as_ptr())).filter(|found| !found.is_null());
        if let Some(address) = address {
            return Ok((mem::transmute::<*mut c_void, GetPlatforms>(address), true));
        }
        let exported = |name: &[u8], is_icd| library.get(name).map(|symbol| (*symbol, is_icd));
        exported(b"clGetPlatformIDs", false)
            .or_else(|_| exported(icd_name.to_bytes(), true))
            .map_err(|_| LoadError::Lacks("clGetPlatformIDs"))
    }
}

fn devices_of(api: &'static Api, platform: cl_platform_id) -> Result<Vec<Device>, LoadError> {
    // SAFETY: the platform is live, and `query_text` passes a buffer of `size` bytes.
    let platform_name = query_text(|size, text, needed| unsafe {
        (api.clGetPlatformInfo)(platform, CL_PLATFORM_NAME, size, text, needed)
    });
    let platform_name = platform_name.unwrap_or_default();
    let short = DRIVER_NAMES.iter().find(|(part, _)| platform_name.contains(part));
    let driver = short.map_or(platform_name.as_str(), |(_, name)| name);

    let _settings = (driver == "PoCL").then(pocl::Settings::apply);
    // SAFETY: the platform is live, and `list` passes room for `room` handles.
    let ids = list("clGetDeviceIDs", |room, ids, count| unsafe {
        (api.clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, room, ids, count)
    })?;
    Ok(ids.iter().filter_map(|id| Device::query(api, *id, driver)).collect())
}

/// Asks for the number of handles, and then for the handles.
fn list(
    call: &'static str,
    get: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> cl_int,
) -> Result<Vec<*mut c_void>, CallError> {
    let mut count = 0;
    match get(0, ptr::null_mut(), &mut count) {
        CL_DEVICE_NOT_FOUND | CL_PLATFORM_NOT_FOUND_KHR => return Ok(Vec::new()),
        code => check(code, call)?,
    }
    let mut handles = vec![ptr::null_mut(); count as usize];
    if count > 0 {
        check(get(count, handles.as_mut_ptr(), ptr::null_mut()), call)?;
    }
    handles.retain(|handle| !handle.is_null());
    Ok(handles)
}
