//! Keys: the hash of everything that shapes a binary.

use std::fmt;
use std::sync::OnceLock;

use crate::FORMAT_VERSION;

/// What a driver is asked to build.
#[derive(Clone, Copy, Debug)]
pub struct Recipe<'a> {
    pub source: &'a str,
    pub options: &'a str,
    pub device: &'a str,
    pub driver: &'a str,
    pub driver_version: &'a str,
}

/// Displays as 64 lower-case hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(blake3::Hash);

impl Key {
    /// The key of `recipe` when built on this machine's CPU.
    pub fn new(recipe: &Recipe) -> Self {
        Self::on_cpu(recipe, cpu_model())
    }

    pub fn on_cpu(recipe: &Recipe, cpu: &str) -> Self {
        let Recipe { source, options, device, driver, driver_version } = *recipe;
        Self::hash([source, options, device, driver, driver_version, cpu].map(str::as_bytes))
    }

    /// The key of a note about `subject` on this machine's CPU.
    pub fn of_note(subject: &[u8]) -> Self {
        Self::hash([subject, cpu_model().as_bytes()])
    }

    fn hash<const N: usize>(fields: [&[u8]; N]) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&FORMAT_VERSION.to_le_bytes());
        for field in fields {
            hasher.update(&(field.len() as u64).to_le_bytes()).update(field);
        }
        Self(hasher.finalize())
    }

    /// Accepts only what `Display` writes.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let key = Self(blake3::Hash::from_hex(text).ok()?);
        (key.to_string() == text).then_some(key)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// CPU drivers compile for the host's instruction set, and a home folder may serve many hosts.
fn cpu_model() -> &'static str {
    static MODEL: OnceLock<String> = OnceLock::new();
    MODEL.get_or_init(|| format!("{}\n{}", std::env::consts::ARCH, describe_cpu()))
}

/// Virtual machines often share one model name, so the feature flags count too.
#[cfg(target_os = "linux")]
fn describe_cpu() -> String {
    use std::io::{BufRead, BufReader};

    const FIELDS: [&str; 8] =
        ["model name", "model", "flags", "CPU implementer", "CPU part", "Features", "cpu", "isa"];
    let Ok(file) = std::fs::File::open("/proc/cpuinfo") else { return String::new() };
    let first_processor =
        BufReader::new(file).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    first_processor
        .filter(|line| line.split_once(':').is_some_and(|(name, _)| FIELDS.contains(&name.trim())))
        .collect()
}

#[cfg(target_os = "macos")]
fn describe_cpu() -> String {
    let mut brand = [0u8; 256];
    let mut length = brand.len();
    let name = c"machdep.cpu.brand_string".as_ptr();
    // SAFETY: `length` is the size of `brand`, and no new value is passed.
    unsafe {
        libc::sysctlbyname(name, brand.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0)
    };
    String::from_utf8_lossy(&brand).trim_end_matches('\0').to_owned()
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn describe_cpu() -> String {
    std::env::var("PROCESSOR_IDENTIFIER").unwrap_or_default()
}
