//! `granum doctor`: a fault is a compiler or driver that fails, no usable device, or an unusable setting.

use std::io::{self, Write};

use granum_runtime::Unattended;
use granum_runtime::driver::{self, Choice, Finding, Kind};
use granum_store::Store;
use serde::Serialize;

use crate::output::{self, printable};
use crate::{Format, Status, Stop, cache};

#[derive(Serialize)]
struct Row<'a> {
    usable: bool,
    name: Option<&'a str>,
    kind: Option<Kind>,
    driver: Option<&'a str>,
    driver_version: Option<&'a str>,
    float64: Option<bool>,
    library: &'a str,
    origin: &'a str,
    problem: Option<&'a str>,
    fix: Option<&'a str>,
}

impl<'a> Row<'a> {
    fn new(finding: &'a Finding) -> Self {
        let device = finding.device.as_ref();
        Self {
            usable: finding.problem.is_none(),
            name: device.map(|device| device.name.as_str()),
            kind: device.map(|device| device.kind),
            driver: device.map(|device| device.driver.as_str()),
            driver_version: device.map(|device| device.driver_version.as_str()),
            float64: device.map(|device| device.has_float64),
            library: &finding.library,
            origin: &finding.origin,
            problem: finding.problem.as_deref(),
            fix: finding.fix.as_deref(),
        }
    }
}

pub(crate) fn run(format: Format, out: &mut dyn Write) -> Result<Status, Stop> {
    let store = Store::shared();
    let limit = cache::limit(&store)?;
    let findings =
        driver::examine(&mut Unattended).map_err(|error| Stop::BadUsage(error.to_string()))?;
    let mut faults = Vec::new();
    if findings.iter().all(|finding| finding.problem.is_some()) {
        faults.push(format!(
            "no usable compiler or OpenCL driver was found. {}",
            driver::install_advice(&mut Unattended)
        ));
    }
    let mut summary = Vec::new();
    for (label, kind) in [("CPU spaces", Kind::Cpu), ("GPU spaces", Kind::Gpu)] {
        match driver::choose(kind, &mut Unattended) {
            Ok(Choice::Device(device) | Choice::Fallback(device)) => {
                summary
                    .push((label, format!("{} ({}, {})", device.name, device.kind, device.driver)));
            }
            Ok(Choice::Debug | Choice::NoDriver(_)) => {
                summary.push((label, "the interpreter".into()))
            }
            Err(error) => faults.push(error.to_string()),
        }
    }
    faults.dedup();
    faults.extend(store.take_warning());
    if let Ok(folder) = store.folder() {
        summary.push(("cache", format!("{}, up to {}", folder.display(), output::size(limit))));
    }

    if format.json {
        output::json(out, &findings.iter().map(Row::new).collect::<Vec<_>>())?;
        faults.iter().for_each(|fault| output::complain(fault));
    } else {
        findings.iter().try_for_each(|finding| describe(finding, out))?;
        summary.iter().try_for_each(|(label, text)| field(out, label, text))?;
        faults.iter().try_for_each(|fault| field(out, "FAULT", fault))?;
    }
    let any_failed = findings.iter().any(|finding| finding.problem.is_some());
    Ok(Status::fault_if(any_failed || !faults.is_empty()))
}

fn describe(finding: &Finding, out: &mut dyn Write) -> io::Result<()> {
    let verdict = if finding.problem.is_none() { "ok" } else { "FAILED" };
    match &finding.device {
        Some(device) => {
            let float64 = if device.has_float64 { "float64" } else { "no float64" };
            field(out, verdict, &format!("{} ({}, {float64})", device.name, device.kind))?;
            field(out, "  driver", &format!("{} {}", device.driver, device.driver_version))?;
            field(out, "  library", &finding.library)?;
        }
        None => field(out, verdict, &finding.library)?,
    }
    field(out, "  from", &finding.origin)?;
    let problem = finding.problem.as_deref().unwrap_or("builds and runs a kernel");
    field(out, "  trial", problem)?;
    finding.fix.iter().try_for_each(|fix| field(out, "  fix", fix))?;
    writeln!(out)
}

fn field(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels
        .zip(text.lines())
        .try_for_each(|(label, line)| writeln!(out, "{label:12}{}", printable(line)))
}
