//! The translations made so far, filed by the code of the workunit that was launched.
//!
//! The lock is held only for a look-up and never while Python runs, so it can neither deadlock with
//! the interpreter's lock nor be held across a `fork`.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use crate::call::Arguments;
use crate::objects::Objects;
use crate::resolver::History;
use crate::specialisation::{Form, Specialisation, translate};
use crate::trace::{Guard, Reached, changed, replay};

// These bound the memory of programs that generate kernels. What is dropped is translated again.
const MOST_SITES: usize = 4096;
const MOST_PER_SITE: usize = 128;

#[derive(Default)]
struct Site {
    /// Newest first.
    specialisations: Arc<[Arc<Specialisation>]>,
    history: History,
}

/// The specialisation for this launch, translated if need be. It leaves in `reached` the objects
/// of its steps.
pub fn find<'py>(
    form: Form,
    arguments: &Arguments<'py>,
    objects: &'static Objects,
    reached: &mut Reached<'py>,
) -> PyResult<Arc<Specialisation>> {
    let site = arguments.site(objects)?;
    let look_up = |reached: &mut Reached<'py>| -> PyResult<_> {
        for known in specialisations(site).iter().flat_map(|all| all.iter()) {
            if known.matches(&form, arguments, objects, reached)? {
                return Ok(Some(known.clone()));
            }
        }
        Ok(None)
    };
    if let Some(known) = look_up(reached)? {
        return Ok(known);
    }
    let (recorder, translation) = translate(form, arguments, objects, history(site))?;
    // Another thread may have finished the same translation meanwhile.
    if let Some(known) = look_up(reached)? {
        return Ok(known);
    }
    let py = arguments.objects[0].py();
    reached.clear();
    reached.extend((0..recorder.steps.len()).map(|slot| Some(recorder.object(py, slot))));
    let history = recorder.history.clone();
    let made = Arc::new(Specialisation::new(form, arguments, recorder, translation)?);
    add(py, site, made.clone(), history);
    // The translation ran on a thread of its own, whose current streams are not this one's.
    if made.steps.iter().any(|step| matches!(step.guard, Guard::Gpu(_)))
        && !replay(&made.steps, &arguments.objects, objects, reached)?
    {
        return Err(changed());
    }
    Ok(made)
}

fn sites() -> MutexGuard<'static, FxHashMap<usize, Site>> {
    static SITES: LazyLock<Mutex<FxHashMap<usize, Site>>> = LazyLock::new(Mutex::default);
    SITES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn specialisations(site: usize) -> Option<Arc<[Arc<Specialisation>]>> {
    sites().get(&site).map(|site| site.specialisations.clone())
}

fn history(site: usize) -> History {
    sites().get(&site).map(|site| site.history.clone()).unwrap_or_default()
}

/// Also drops the translations, and so the binaries, of functions that no longer exist.
fn add(py: Python<'_>, site: usize, specialisation: Arc<Specialisation>, history: History) {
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
