//! Finds an OpenCL device, probing and loading as few drivers as will settle the question.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use granum_launch::Schedule;

use super::backend::OpenCl;
use super::device::Device;
use super::library;
use super::probe::{self, Outcome, Verdict};
use super::search::{self, Candidate, Family};
use crate::backend::{Description, Kind};
use crate::error::Error;
use crate::installation::forced_schedule;
use crate::process::{self, ForkHazard};

/// What this process has learnt, by library.
struct Known {
    outcomes: BTreeMap<OsString, Outcome>,
    loaded: BTreeMap<OsString, &'static [OpenCl]>,
}

static KNOWN: Mutex<Known> =
    Mutex::new(Known { outcomes: BTreeMap::new(), loaded: BTreeMap::new() });

pub(crate) struct Drivers {
    known: MutexGuard<'static, Known>,
    schedule: Option<Schedule>,
    /// Last, so that it outlives the lock.
    _hazard: ForkHazard,
}

impl Drivers {
    pub fn lock() -> Result<Self, Error> {
        let schedule = forced_schedule()?;
        if matches!(KNOWN.try_lock(), Err(TryLockError::WouldBlock)) {
            process::refuse_if_forked()?;
        }
        let _hazard = ForkHazard::new();
        Ok(Self { known: KNOWN.lock().unwrap_or_else(PoisonError::into_inner), schedule, _hazard })
    }

    /// Probes whatever may be remembered.
    pub(super) fn probe_afresh(&mut self, candidate: &Candidate) -> Outcome {
        let outcome = probe::probe(candidate);
        self.known.outcomes.insert(candidate.library.clone(), outcome.clone());
        outcome
    }

    pub fn of_kind(&mut self, kind: Kind) -> Option<&'static OpenCl> {
        let mut candidates = search::candidates();
        if kind == Kind::Gpu {
            candidates.sort_by_key(|candidate| candidate.family() != Family::Other);
        }
        self.first(&candidates, |device| device.kind == kind && device.has_float64)
            .or_else(|| self.first(&candidates, |device| device.kind == kind))
    }

    /// A driver's name goes first, since PoCL's device on a Xeon is called "Intel" too.
    pub fn named(&mut self, part: &str, kind: Kind) -> Option<&'static OpenCl> {
        let mut candidates = search::candidates();
        candidates.sort_by_key(|candidate| !candidate.file_name().contains(part));
        let has_part = |name: &str| name.to_lowercase().contains(part);
        let by_driver = self.first(&candidates, |device| has_part(&device.driver));
        let device =
            by_driver.or_else(|| self.first(&candidates, |found| has_part(&found.name)))?;
        let named = &device.device.description;
        if by_driver.is_none() || named.kind == kind {
            return Some(device);
        }
        // One maker may have a driver for each kind.
        self.first(&candidates, |other| other.kind == kind && other.driver == named.driver)
            .or(Some(device))
    }

    fn first(
        &mut self,
        candidates: &[Candidate],
        suits: impl Fn(&Description) -> bool,
    ) -> Option<&'static OpenCl> {
        candidates.iter().find_map(|candidate| {
            let is_worth_loading = self.working(candidate).any(&suits);
            is_worth_loading
                .then(|| self.load(candidate))?
                .iter()
                .find(|it| suits(&it.device.description))
        })
    }

    /// Every device that passed its trial. This loads no driver.
    pub fn all(&mut self) -> Vec<Description> {
        let mut devices = Vec::new();
        for candidate in search::candidates() {
            devices.extend(self.working(&candidate).cloned());
        }
        devices
    }

    pub fn load_all(&mut self) -> Vec<&'static OpenCl> {
        let candidates = search::candidates();
        let devices = candidates.iter().flat_map(|candidate| self.load(candidate));
        // One library may be named both by its path and by its bare name.
        let mut seen = HashSet::new();
        devices.filter(|it| seen.insert(it.device.id)).collect()
    }

    fn outcome(&mut self, candidate: &Candidate) -> &Outcome {
        let find_out = || probe::remembered(candidate).unwrap_or_else(|| probe::probe(candidate));
        self.known.outcomes.entry(candidate.library.clone()).or_insert_with(find_out)
    }

    fn working(&mut self, candidate: &Candidate) -> impl Iterator<Item = &Description> {
        let devices = self.outcome(candidate).devices.iter();
        devices.filter(|(_, verdict)| matches!(verdict, Verdict::Works { .. })).map(|(it, _)| it)
    }

    /// The candidate's working devices. A driver with none is never loaded.
    fn load(&mut self, candidate: &Candidate) -> &'static [OpenCl] {
        if let Some(devices) = self.known.loaded.get(&candidate.library) {
            return devices;
        }
        if self.working(candidate).next().is_none() {
            return &[];
        }
        let listed = library::load(&candidate.library).map(|loaded| loaded.devices);
        let listed = listed.inspect_err(|error| log::info!("{error}")).unwrap_or_default();
        let tried = &self.outcome(candidate).devices;
        let mut pairs = tried.iter().zip(&listed);
        if tried.len() != listed.len()
            || !pairs.all(|((tried, _), it)| tried.vouches_for(&it.description))
        {
            self.probe_afresh(candidate);
        }
        let schedule = self.schedule;
        let admit = |(mut device, (tried, verdict)): (Device, &(Description, Verdict))| {
            let Verdict::Works { shares_memory } = *verdict else { return None };
            device.target.shares_memory = shares_memory && tried.driver != super::device::RUSTICL;
            device.target.schedule = schedule.unwrap_or(device.target.schedule);
            tried.vouches_for(&device.description).then(|| OpenCl::new(device))
        };
        let verdicts = &self.outcome(candidate).devices;
        let devices = listed.into_iter().zip(verdicts).filter_map(admit).collect::<Vec<_>>().leak();
        self.known.loaded.insert(candidate.library.clone(), devices);
        devices
    }
}
