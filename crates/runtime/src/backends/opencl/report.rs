//! What `granum doctor` says of OpenCL: every driver, tried afresh, and what would repair it.

use std::collections::HashSet;

use super::drivers::Drivers;
use super::probe::Verdict;
use super::search::{self, Candidate, Family};
use crate::backends::Finding;
use crate::error::Error;
use crate::installation::{pip, setting};

/// Loads no driver into this process.
pub fn examine() -> Result<Vec<Finding>, Error> {
    let mut drivers = Drivers::lock()?;
    let mut findings = Vec::new();
    let mut files = HashSet::new();
    for candidate in search::candidates() {
        let outcome = drivers.probe_afresh(&candidate);
        if outcome.file().is_some_and(|file| !files.insert(file)) {
            continue;
        }
        let finding = |device, problem: Option<String>| Finding {
            library: candidate.library.to_string_lossy().into_owned(),
            origin: candidate.origin.clone(),
            device,
            fix: problem.is_some().then(|| repair(&candidate)),
            problem,
        };
        findings.extend(outcome.devices.into_iter().map(|(device, verdict)| match verdict {
            Verdict::Works { .. } => finding(Some(device), None),
            Verdict::Fails(problem) => finding(Some(device), Some(problem)),
        }));
        if outcome.problem.is_some() && !(candidate.is_guess && outcome.is_absent) {
            findings.push(finding(None, outcome.problem));
        }
    }
    Ok(findings)
}

/// Sentences that say how to get a CPU driver on this machine.
pub fn install_advice() -> String {
    let advice = advice_for(std::env::consts::OS, std::env::consts::ARCH);
    match setting("OCL_ICD_VENDORS") {
        Some(_) => format!("Unset OCL_ICD_VENDORS, which hides every other driver. {advice}"),
        None => advice,
    }
}

fn advice_for(os: &str, arch: &str) -> String {
    let conda = "`conda install -c conda-forge pocl-cpu`";
    let pocl = match os {
        "linux" => format!("`sudo apt install pocl-opencl-icd` or {conda}"),
        "macos" => format!("`brew install pocl` or {conda}"),
        _ => conda.to_owned(),
    };
    if arch == "x86_64" && matches!(os, "linux" | "windows") {
        let intel = pip("\"granum[cpu]\"");
        format!("Install Intel's CPU runtime with {intel}, or PoCL with {pocl}.")
    } else {
        format!("Install PoCL with {pocl}.")
    }
}

fn repair(candidate: &Candidate) -> String {
    match candidate.family() {
        Family::IntelCpu => {
            format!("Run {}.", pip("--force-reinstall intel-opencl-rt intel-cmplr-lib-rt"))
        }
        Family::Pocl => "PoCL needs the system's linker, and a release that knows this CPU: \
                         `sudo apt install --reinstall pocl-opencl-icd gcc`, \
                         or `conda install -c conda-forge pocl-cpu`."
            .to_owned(),
        Family::Other if candidate.file_name().contains("nvidia") => {
            "Check that `nvidia-smi` works and that CUDA_VISIBLE_DEVICES hides nothing; \
             give a container `--gpus all`."
                .to_owned()
        }
        Family::Other | Family::Oclgrind => {
            format!("Reinstall this driver, or remove it from {}.", candidate.origin)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::advice_for;

    #[test]
    fn intel_is_advised_only_where_it_exists() {
        assert!(advice_for("linux", "x86_64").contains("granum[cpu]"));
        for (os, arch, system) in [("linux", "aarch64", "apt"), ("macos", "x86_64", "brew")] {
            let advice = advice_for(os, arch);
            assert!(advice.contains(system) && advice.contains("conda-forge"), "{advice}");
            assert!(!advice.contains("granum[cpu]"), "{advice}");
        }
    }
}
