//! Chooses a device, probing and loading as few drivers as will settle the question.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use granum_codegen::Schedule;

use super::probe::{self, Outcome, Verdict};
use super::search::{self, Candidate, Family};
use super::{Description, Found, Kind, install_advice, library, setting};
use crate::process::{self, FORKED, ForkHazard};

#[derive(Debug)]
pub enum Choice {
    Device(&'static Found),
    /// There is no device of the kind asked for.
    Fallback(&'static Found),
    /// `GRANUM_DEVICE=debug`.
    Debug,
    /// Holds a warning that says what to install.
    NoDriver(String),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ChoiceError {
    #[error(
        "GRANUM_DEVICE={wanted:?} matches no usable device. Usable devices: {usable}. \
         `granum doctor` explains each driver."
    )]
    NoMatch { wanted: String, usable: String },
    #[error("GRANUM_SCHEDULE is {0:?}; it must be `cpu` or `gpu`")]
    BadSchedule(String),
    #[error("{FORKED}")]
    Forked,
}

/// The device for a space of this kind, unless `GRANUM_DEVICE` says otherwise. The same device is
/// always the same reference.
pub fn choose(kind: Kind) -> Result<Choice, ChoiceError> {
    let wanted = word("GRANUM_DEVICE");
    if wanted.as_deref() == Some("debug") {
        return Ok(Choice::Debug);
    }
    let mut drivers = Drivers::lock()?;
    let choice = match wanted {
        Some(wanted) => {
            let device = match wanted.as_str() {
                "cpu" => drivers.of_kind(Kind::Cpu),
                "gpu" => drivers.of_kind(Kind::Gpu),
                part => drivers.named(part, kind),
            };
            let no_match = || ChoiceError::NoMatch { wanted, usable: drivers.summary() };
            Choice::Device(device.ok_or_else(no_match)?)
        }
        None => {
            let other = if kind == Kind::Cpu { Kind::Gpu } else { Kind::Cpu };
            let device = drivers.of_kind(kind).map(Choice::Device);
            device.or_else(|| drivers.of_kind(other).map(Choice::Fallback)).unwrap_or_else(|| {
                Choice::NoDriver(format!(
                    "no usable OpenCL driver was found, so kernels run in the Python interpreter \
                     and are very slow. {} `granum doctor` says more.",
                    install_advice()
                ))
            })
        }
    };
    if let Choice::Device(device) | Choice::Fallback(device) = choice {
        let Description { name, driver, driver_version, .. } = &device.description;
        log::info!("{kind} spaces use {name} ({driver} {driver_version})");
    }
    Ok(choice)
}

/// Every device that passed its trial; none under `GRANUM_DEVICE=debug`.
pub fn usable() -> Result<Vec<&'static Found>, ChoiceError> {
    if word("GRANUM_DEVICE").as_deref() == Some("debug") {
        return Ok(Vec::new());
    }
    let mut drivers = Drivers::lock()?;
    let candidates = search::candidates();
    let devices = candidates.iter().flat_map(|candidate| drivers.load(candidate));
    // One library may be named both by its path and by its bare name.
    let mut seen = HashSet::new();
    Ok(devices.filter(|device| seen.insert(device.id)).collect())
}

fn word(name: &str) -> Option<String> {
    let word = setting(name)?.to_string_lossy().trim().to_lowercase();
    (!word.is_empty()).then_some(word)
}

/// What this process has learnt, by library.
struct Known {
    outcomes: BTreeMap<OsString, Outcome>,
    loaded: BTreeMap<OsString, &'static [Found]>,
}

static KNOWN: Mutex<Known> =
    Mutex::new(Known { outcomes: BTreeMap::new(), loaded: BTreeMap::new() });

pub(super) struct Drivers {
    known: MutexGuard<'static, Known>,
    schedule: Option<Schedule>,
    /// Last, so that it outlives the lock.
    _hazard: ForkHazard,
}

impl Drivers {
    pub(super) fn lock() -> Result<Self, ChoiceError> {
        let schedule = match word("GRANUM_SCHEDULE").as_deref() {
            None => None,
            Some("cpu") => Some(Schedule::Cpu),
            Some("gpu") => Some(Schedule::Gpu),
            Some(other) => return Err(ChoiceError::BadSchedule(other.to_owned())),
        };
        if process::is_forked() && matches!(KNOWN.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(ChoiceError::Forked);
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

    fn of_kind(&mut self, kind: Kind) -> Option<&'static Found> {
        let mut candidates = search::candidates();
        if kind == Kind::Gpu {
            candidates.sort_by_key(|candidate| candidate.family() != Family::Other);
        }
        self.first(&candidates, |device| device.kind == kind && device.has_float64)
            .or_else(|| self.first(&candidates, |device| device.kind == kind))
    }

    /// A driver's name goes first, since PoCL's device on a Xeon is called "Intel" too.
    fn named(&mut self, part: &str, kind: Kind) -> Option<&'static Found> {
        let mut candidates = search::candidates();
        candidates.sort_by_key(|candidate| !candidate.file_name().contains(part));
        let has_part = |name: &str| name.to_lowercase().contains(part);
        let by_driver = self.first(&candidates, |device| has_part(&device.driver));
        let device =
            by_driver.or_else(|| self.first(&candidates, |found| has_part(&found.name)))?;
        if by_driver.is_none() || device.kind == kind {
            return Some(device);
        }
        // One maker may have a driver for each kind.
        self.first(&candidates, |other| other.kind == kind && other.driver == device.driver)
            .or(Some(device))
    }

    fn first(
        &mut self,
        candidates: &[Candidate],
        suits: impl Fn(&Description) -> bool,
    ) -> Option<&'static Found> {
        candidates.iter().find_map(|candidate| {
            let is_worth_loading = self.working(candidate).any(&suits);
            is_worth_loading.then(|| self.load(candidate))?.iter().find(|device| suits(device))
        })
    }

    fn summary(&mut self) -> String {
        let describe = |device: &Description| {
            format!(
                "{} ({}, {})",
                device.name.escape_debug(),
                device.kind,
                device.driver.escape_debug()
            )
        };
        let mut devices = Vec::new();
        for candidate in search::candidates() {
            devices.extend(self.working(&candidate).map(describe));
        }
        if devices.is_empty() { "none".to_owned() } else { devices.join(", ") }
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
    fn load(&mut self, candidate: &Candidate) -> &'static [Found] {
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
        if tried.len() != listed.len() || !pairs.all(|((tried, _), it)| tried.vouches_for(it)) {
            self.probe_afresh(candidate);
        }
        let schedule = self.schedule;
        let admit = |(mut device, (tried, verdict)): (Found, &(Description, Verdict))| {
            let Verdict::Works { shares_memory } = *verdict else { return None };
            device.target.shares_memory = shares_memory;
            device.target.schedule = schedule.unwrap_or(device.target.schedule);
            tried.vouches_for(&device).then_some(device)
        };
        let verdicts = &self.outcome(candidate).devices;
        let devices = listed.into_iter().zip(verdicts).filter_map(admit).collect::<Vec<_>>().leak();
        self.known.loaded.insert(candidate.library.clone(), devices);
        devices
    }
}
