//! The instruction set that kernels are compiled for.

use crate::error::Error;
use crate::installation::word;

const SETTING: &str = "GRANUM_ISA";

#[derive(Clone, Copy)]
struct InstructionSet {
    /// The second is the name in the platform's own standard.
    names: [&'static str; 2],
    option: &'static str,
    vector_bytes: usize,
    is_available: fn() -> bool,
}

pub(super) struct Cpu {
    pub name: String,
    /// The options that make clang compile for it.
    pub options: Vec<&'static str>,
    /// The width of vector that the CPU schedule plans for.
    pub vector_bytes: usize,
}

impl Cpu {
    /// `None` on an architecture that the loader does not know.
    pub fn chosen() -> Result<Option<Self>, Error> {
        let available = || arch::SETS.iter().filter(|set| (set.is_available)());
        let Some(widest) = available().next() else { return Ok(None) };
        let set = match word(SETTING).as_deref() {
            None | Some("native") => InstructionSet { option: arch::NATIVE, ..*widest },
            Some(name) => *available().find(|set| set.names.contains(&name)).ok_or_else(|| {
                let names: Vec<_> = available().map(|set| set.names[0]).collect();
                let names = names.join(", ");
                Error::Device(format!("{SETTING} is {name:?}, and this CPU has: native, {names}"))
            })?,
        };
        let options = arch::OPTIONS.iter().copied().chain([set.option]).collect();
        Ok(Some(Self { name: arch::name(), options, vector_bytes: set.vector_bytes }))
    }
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use super::InstructionSet;

    /// Windows may overwrite the red zone below the stack pointer, and grows a stack only page by
    /// page. By default clang would split 512-bit vectors in two.
    pub const OPTIONS: &[&str] = &[
        "--target=x86_64-linux-gnu",
        "-mno-red-zone",
        "-fstack-clash-protection",
        "-fcf-protection=none",
        "-mprefer-vector-width=512",
    ];
    pub const NATIVE: &str = "-march=native";

    macro_rules! has {
        ($($feature:tt),*) => { || true $(&& is_x86_feature_detected!($feature))* };
    }

    /// The widest first.
    pub const SETS: &[InstructionSet] = &[
        InstructionSet {
            names: ["avx512", "x86-64-v4"],
            option: "-march=x86-64-v4",
            vector_bytes: 64,
            is_available: has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
        },
        InstructionSet {
            names: ["avx2", "x86-64-v3"],
            option: "-march=x86-64-v3",
            vector_bytes: 32,
            is_available: has!("avx2", "fma", "bmi1", "bmi2", "f16c", "lzcnt", "movbe"),
        },
        InstructionSet {
            names: ["sse4", "x86-64-v2"],
            option: "-march=x86-64-v2",
            vector_bytes: 16,
            is_available: has!("sse4.2", "popcnt"),
        },
        InstructionSet {
            names: ["sse2", "x86-64"],
            option: "-march=x86-64",
            vector_bytes: 16,
            is_available: || true,
        },
    ];

    pub fn name() -> String {
        let words = (0x8000_0002..=0x8000_0004).map(std::arch::x86_64::__cpuid);
        let bytes: Vec<u8> = words
            .flat_map(|it| [it.eax, it.ebx, it.ecx, it.edx])
            .flat_map(u32::to_le_bytes)
            .collect();
        String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned()
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use super::InstructionSet;

    /// macOS keeps register 18 for itself.
    pub const OPTIONS: &[&str] = &[
        "--target=aarch64-linux-gnu",
        "-ffixed-x18",
        "-mno-outline-atomics",
        "-mbranch-protection=none",
    ];
    pub const NATIVE: &str = "-mcpu=native";

    /// NEON has 32 registers of 16 bytes. Used in pairs they hold what AVX2's sixteen do, which
    /// the schedule is tuned for, and give the two or four vector pipes independent work.
    pub const SETS: &[InstructionSet] = &[InstructionSet {
        names: ["neon", "armv8-a"],
        option: "-march=armv8-a",
        vector_bytes: 32,
        is_available: || true,
    }];

    pub fn name() -> String {
        "Arm64 CPU".to_owned()
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arch {
    pub const OPTIONS: &[&str] = &[];
    pub const NATIVE: &str = "";
    pub const SETS: &[super::InstructionSet] = &[];

    pub fn name() -> String {
        String::new()
    }
}
