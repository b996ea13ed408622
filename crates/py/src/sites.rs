//! The translations made so far, filed by the code of the workunit that was launched.
//!
//! The lock is held only for a look-up and never while Python runs, so it can neither deadlock with
//! the interpreter's lock nor be held across a `fork`.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use granum_ir::Const;
use pyo3::Python;
use rustc_hash::FxHashMap;

use crate::specialisation::Specialisation;

// These bound the memory of programs that generate kernels. What is dropped is translated again.
const MOST_SITES: usize = 4096;
const MOST_PER_SITE: usize = 128;

#[derive(Default)]
struct Site {
    /// Newest first.
    specialisations: Arc<[Arc<Specialisation>]>,
    history: History,
}

/// What has been seen of a site's outer numbers, by route.
#[derive(Clone, Default)]
pub struct History(FxHashMap<String, Seen>);

#[derive(Clone, Copy)]
enum Seen {
    Always(Const),
    Changing,
    /// Its value shapes the kernel, so each value needs a translation of its own.
    Pinned,
}

impl History {
    /// Notes a number's value, and says whether it may be compiled in.
    pub fn is_steady(&mut self, route: &str, value: Const) -> bool {
        let seen = self.0.entry(route.to_owned()).or_insert(Seen::Always(value));
        if matches!(*seen, Seen::Always(before) if before != value) {
            *seen = Seen::Changing;
        }
        !matches!(seen, Seen::Changing)
    }

    pub fn pin(&mut self, route: &str) {
        self.0.insert(route.to_owned(), Seen::Pinned);
    }
}

fn sites() -> MutexGuard<'static, FxHashMap<usize, Site>> {
    static SITES: LazyLock<Mutex<FxHashMap<usize, Site>>> = LazyLock::new(Mutex::default);
    SITES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn specialisations(site: usize) -> Option<Arc<[Arc<Specialisation>]>> {
    sites().get(&site).map(|site| site.specialisations.clone())
}

pub fn history(site: usize) -> History {
    sites().get(&site).map(|site| site.history.clone()).unwrap_or_default()
}

/// Also drops the translations, and so the binaries, of functions that no longer exist.
pub fn add(py: Python<'_>, site: usize, specialisation: Arc<Specialisation>, history: History) {
    let mut all = sites();
    let is_dead = |_: &usize, site: &mut Site| site.specialisations.iter().all(|it| it.is_dead(py));
    let _dead: Vec<_> = all.extract_if(is_dead).collect();
    let _evicted = (all.len() >= MOST_SITES).then(|| std::mem::take(&mut *all));
    let earlier = all.remove(&site).unwrap_or_default();
    let kept = earlier
        .specialisations
        .iter()
        .filter(|it| !it.is_dead(py))
        .take(MOST_PER_SITE - 1)
        .cloned();
    let specialisations = std::iter::once(specialisation).chain(kept).collect();
    all.insert(site, Site { specialisations, history });
    // Dropping a trace can run Python, so the lock goes first.
    drop(all);
}
