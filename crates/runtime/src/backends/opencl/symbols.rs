//! Finds the loaded file that an address belongs to, where the dynamic linker can tell.

use std::ffi::c_void;
use std::path::PathBuf;

#[cfg(unix)]
pub(super) fn file_holding(address: *const c_void) -> Option<PathBuf> {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: all zeros is a valid `Dl_info`, and the name it receives is a C string or null.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        std::ffi::CStr::from_ptr(info.dli_fname)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

#[cfg(not(unix))]
pub(super) fn file_holding(_: *const c_void) -> Option<PathBuf> {
    None
}
