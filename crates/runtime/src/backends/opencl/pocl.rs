//! PoCL's settings, which it takes only from the environment. The user's own always stand.

use std::env;
use std::ffi::OsString;

use crate::backend::Description;
use crate::installation::setting;

/// With this on, PoCL 7 repeats loads of local memory on the far side of a barrier.
const REMATERIALISE: &str = "POCL_PREGION_VALUE_REMAT";

/// Lives while PoCL first lists its devices. It then unsets what PoCL reads only once, so that
/// child processes do not inherit it.
pub(super) struct Settings(Vec<&'static str>);

impl Settings {
    pub(super) fn apply() -> Self {
        // Otherwise exporting a binary generates its code a second time. Read at every build.
        set_default("POCL_WORK_GROUP_SPECIALIZATION", || Some("0".into()));
        set_default(REMATERIALISE, || Some("0".into()));
        // granum's own threads on this device launch some ten times sooner than PoCL's pool.
        let devices = set_default("POCL_DEVICES", || Some("basic".into()));
        let cache = set_default("POCL_CACHE_DIR", spare_cache);
        Self(devices.into_iter().chain(cache).collect())
    }
}

/// Returns `name` if it was set here.
fn set_default(name: &str, value: fn() -> Option<OsString>) -> Option<&str> {
    let value = setting(name).is_none().then(value)??;
    // SAFETY: as sound as an assignment to `os.environ`: only foreign code that reads the
    // environment at this moment could be upset, and PoCL offers no other way.
    unsafe { env::set_var(name, value) };
    Some(name)
}

impl Drop for Settings {
    fn drop(&mut self) {
        for name in &self.0 {
            // SAFETY: as for setting it.
            unsafe { env::remove_var(name) };
        }
    }
}

/// Build options that change no code. They keep a binary made with rematerialisation, as earlier
/// releases stored them, from being found in granum's cache or in PoCL's own.
pub(super) fn extra_options(device: &Description) -> String {
    let is_off = setting(REMATERIALISE).is_some_and(|value| value == "0");
    if device.driver == "PoCL" && is_off { format!(" -D{REMATERIALISE}=0") } else { String::new() }
}

pub(super) fn runs_on_caller(device_name: &str) -> bool {
    device_name.starts_with("basic") || device_name.starts_with("cpu-minimal")
}

/// A private folder for PoCL's own cache, if the usual one is unwritable: it would list no device.
#[cfg(unix)]
fn spare_cache() -> Option<OsString> {
    use std::os::unix::ffi::OsStringExt;
    use std::path::PathBuf;

    let is_writable = |folder: PathBuf| {
        std::fs::create_dir_all(&folder).is_ok()
            && std::ffi::CString::new(folder.into_os_string().into_vec())
                // SAFETY: `path` is a C string.
                .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0)
    };
    let caches = setting("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(setting("HOME")?).join(".cache")));
    if caches.is_some_and(|caches| is_writable(caches.join("pocl/kcache"))) {
        return None;
    }
    // SAFETY: `geteuid` has no preconditions.
    let spare = env::temp_dir().join(format!("granum-pocl-{}", unsafe { libc::geteuid() }));
    granum_store::make_private(&spare).ok().map(|()| spare.into())
}

#[cfg(not(unix))]
fn spare_cache() -> Option<OsString> {
    None
}
