//! Gives a translation's `RaceWarning`s, at the first launch in which iterations really meet.
//!
//! Some races depend on the launch: a distance that is an argument, or one array given twice. Each
//! launch that differs from the earlier ones is therefore tested.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use granum_front::Refusal;
use granum_ir::{Const, Diagnostic, Launch, Severity, Space};
use granum_passes::Races;
use granum_passes::analysis::dependence::{Arguments, Memory};
use granum_runtime::Array;
use granum_schedule::Plan;
use pyo3::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use crate::errors;

/// A program whose launches all differ, as when a step's number is an argument, must not pay for a
/// test each time. So tests are rate-limited: each such launch earns one credit, and a test spends
/// credit for each step of the solver. The initial credit pays for a hundred tests of a small
/// kernel, and later about one launch in ten thousand is tested.
const FIRST_CREDIT: i64 = 1_000_000;
const CREDIT_PER_STEP: i64 = 16;
/// What a test costs before the solver starts.
const LEAST_STEPS: i64 = 50;

/// Pairs of positions in a launch's arrays.
type Overlaps = SmallVec<[(usize, usize); 4]>;

pub struct RaceCheck {
    plan: Arc<Plan>,
    races: Races,
    /// Whether the launch is part of a derivative, which a race would make wrong even on one thread.
    pub is_refused: bool,
    has_warned: AtomicBool,
    /// Hashes of the latest launches, addresses included, each in the slot that it picks.
    recent: [AtomicU64; 8],
    /// Hashes of the launches that were tested.
    tested: Mutex<FxHashSet<u64>>,
    credit: AtomicI64,
}

impl RaceCheck {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            races: Races::of(plan.kernel()),
            plan,
            is_refused: false,
            has_warned: AtomicBool::new(false),
            recent: Default::default(),
            tested: Mutex::default(),
            credit: AtomicI64::new(FIRST_CREDIT),
        }
    }

    pub fn warn(&self, launch: &Launch, arrays: &[Array]) -> PyResult<()> {
        let Launch { space, inputs, overlapping, .. } = launch;
        if self.has_warned.load(Relaxed)
            || (space.serial && !self.is_refused)
            || space.size() < 2
            || !self.races.are_possible(space, *overlapping)
        {
            return Ok(());
        }
        let numbers = hash_numbers(space, inputs, arrays);
        let whole =
            arrays.iter().fold(numbers, |all, it| FxBuildHasher.hash_one((all, it.address)));
        let slot = &self.recent[whole as usize % self.recent.len()];
        if slot.load(Relaxed) == whole || self.credit.fetch_add(1, Relaxed) < 0 {
            return Ok(());
        }
        let warnings = self.test(numbers, launch, arrays);
        if warnings.is_empty() {
            slot.store(whole, Relaxed);
            return Ok(());
        }
        let sources = &self.plan.kernel().sources;
        if self.is_refused {
            let error = |race| Diagnostic {
                severity: Severity::Error,
                code: granum_autodiff::CODE,
                ..race
            };
            let (diagnostics, sources) =
                (warnings.into_iter().map(error).collect(), sources.clone());
            return Err(errors::refused(Refusal::Invalid { diagnostics, sources }));
        }
        Python::attach(|py| {
            warnings.iter().try_for_each(|race| errors::warn_of_race(py, race, sources))
        })?;
        self.has_warned.store(true, Relaxed);
        Ok(())
    }

    /// `numbers` is the launch's [`hash_numbers`].
    fn test(&self, numbers: u64, launch: &Launch, arrays: &[Array]) -> Vec<Diagnostic> {
        let overlaps =
            if launch.overlapping { overlaps(&self.plan, arrays) } else { Overlaps::new() };
        let key = overlaps.iter().fold(numbers, |all, &(a, b)| {
            FxBuildHasher.hash_one((all, a, b, arrays[a].address.wrapping_sub(arrays[b].address)))
        });
        // A child of `fork` may find the lock held for good.
        let Ok(mut tested) = self.tested.try_lock() else { return Vec::new() };
        if tested.contains(&key) {
            return Vec::new();
        }
        let (Launch { space, inputs, .. }, memory) =
            (launch, Vec::from_iter(arrays.iter().map(memory)));
        let (warnings, steps) =
            self.races.find(Arguments { space, inputs, arrays: &memory, overlaps: &overlaps });
        if warnings.is_empty() {
            tested.insert(key);
            self.credit.fetch_sub((steps as i64 + LEAST_STEPS) * CREDIT_PER_STEP, Relaxed);
        }
        warnings
    }
}

/// The pairs of arrays that may share an element that is written.
pub(super) fn overlaps(plan: &Plan, arrays: &[Array]) -> Overlaps {
    let pairs = (0..arrays.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
    let overlap = |&(a, b): &(usize, usize)| match a == b {
        true => arrays[a].may_overlap_itself(),
        false => arrays[a].may_overlap(&arrays[b]),
    };
    pairs.filter(|&(a, b)| plan.writes(a) || plan.writes(b)).filter(overlap).collect()
}

/// Of all that the dependence test looks at, apart from addresses.
fn hash_numbers(space: &Space, inputs: &[Const], arrays: &[Array]) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    hasher.write_u32(space.team.and_then(|team| team.threads).unwrap_or(0));
    let bounds = space.bounds.iter().flat_map(|&(begin, end)| [begin, end]);
    bounds.for_each(|bound| hasher.write_i64(bound));
    let integers = inputs.iter().filter(|input| !input.ty().is_float());
    integers.for_each(|input| hasher.write_u64(input.bits()));
    for array in arrays {
        array.extents.iter().chain(&array.strides).for_each(|&number| hasher.write_i64(number));
    }
    hasher.finish()
}

pub(super) fn memory(array: &Array) -> Memory<'_> {
    let Array { address, element_bytes, ref extents, ref strides, .. } = *array;
    Memory { address, element_bytes, extents, strides }
}
