//! How many threads a launch on the CPU may use, and on which CPUs they may run.
//!
//! Under `OMP_PROC_BIND`, an OpenMP library pins the thread that loads it to one CPU, and threads
//! started from there inherit that. So such libraries are asked which CPUs the process had.

use std::num::NonZero;
use std::sync::OnceLock;

use crate::error::Error;

const MAX_THREADS: usize = 1024;

/// The threads that a launch on the CPU uses: `GRANUM_THREADS`, else `OMP_NUM_THREADS`, else the
/// CPUs that affinity and the control group allow.
pub fn threads() -> Result<usize, Error> {
    static THREADS: OnceLock<usize> = OnceLock::new();
    if let Some(&threads) = THREADS.get() {
        return Ok(threads);
    }
    let variable = |name| std::env::var(name).ok().filter(|text| !text.trim().is_empty());
    let parse = |text: &str| text.trim().parse::<NonZero<usize>>().ok();
    let threads = match variable("GRANUM_THREADS") {
        Some(text) => Some(parse(&text).ok_or_else(|| {
            Error::Device(format!("GRANUM_THREADS must be a positive integer, not {text:?}"))
        })?),
        // OpenMP allows a list, with a count for each level of nesting.
        None => variable("OMP_NUM_THREADS").and_then(|text| parse(text.split(',').next()?)),
    };
    let threads = threads.or_else(available);
    Ok(*THREADS.get_or_init(|| threads.map_or(1, NonZero::get).min(MAX_THREADS)))
}

fn available() -> Option<NonZero<usize>> {
    let count = || std::thread::available_parallelism().ok();
    if !is_binding_requested() {
        return count();
    }
    // The calling thread stays where OpenMP put it.
    let unpinned = std::thread::Builder::new().spawn(move || {
        unpin();
        count()
    });
    unpinned.ok()?.join().ok()?
}

fn is_binding_requested() -> bool {
    ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
}

/// Lets this thread also run on every CPU that an OpenMP library has divided into places.
pub(crate) fn unpin() {
    #[cfg(target_os = "linux")]
    if is_binding_requested() {
        let size = size_of::<libc::cpu_set_t>();
        // SAFETY: all zeros is an empty set, the calls are given its size, and each CPU is in range.
        unsafe {
            let mut allowed: libc::cpu_set_t = std::mem::zeroed();
            libc::sched_getaffinity(0, size, &mut allowed);
            for cpu in openmp::cpus().into_iter().filter(|&cpu| cpu < 8 * size) {
                libc::CPU_SET(cpu, &mut allowed);
            }
            libc::sched_setaffinity(0, size, &allowed);
        }
    }
}

#[cfg(target_os = "linux")]
mod openmp {
    use std::collections::BTreeSet;
    use std::ffi::c_int;

    use libloading::os::unix::{Library, RTLD_LAZY};

    /// The CPUs in the places of the loaded libraries. Wheels bring their own, under any name.
    pub fn cpus() -> Vec<usize> {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
        let is_openmp =
            |file: &&str| ["/libgomp", "/libomp", "/libiomp"].iter().any(|it| file.contains(it));
        let libraries: BTreeSet<_> = files.filter(is_openmp).collect();
        libraries.into_iter().flat_map(|file| cpus_of(file).unwrap_or_default()).collect()
    }

    fn cpus_of(file: &str) -> Result<Vec<usize>, libloading::Error> {
        // SAFETY: the library is loaded already, and OpenMP 4.5 fixes these signatures. Each place
        // is given room for as many numbers as it says that it has.
        unsafe {
            let library = Library::open(Some(file), RTLD_LAZY | libc::RTLD_NOLOAD)?;
            let places = library.get::<extern "C" fn() -> c_int>(b"omp_get_num_places")?;
            let size = library.get::<extern "C" fn(c_int) -> c_int>(b"omp_get_place_num_procs")?;
            let list =
                library.get::<extern "C" fn(c_int, *mut c_int)>(b"omp_get_place_proc_ids")?;
            let members = |place| {
                let mut cpus = vec![0; size(place).max(0) as usize];
                list(place, cpus.as_mut_ptr());
                cpus
            };
            Ok((0..places()).flat_map(members).map(|cpu| cpu as usize).collect())
        }
    }
}
