//! A target for the tests of the crates that compile for one.

use crate::{Schedule, Target};

pub const AVX2: Target = Target {
    schedule: Schedule::Cpu,
    vector_bytes: 32,
    compute_units: 2,
    max_group_size: 1024,
    local_bytes: 32 << 10,
    has_float64: true,
    has_int64_atomics: true,
    has_exact_float32: true,
    has_ptx: false,
    cuda_capability: None,
    has_vector_math: true,
    parameter_bytes: 4096,
    shares_memory: true,
};
