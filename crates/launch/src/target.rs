//! What code generation knows about a device.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Schedule {
    /// A few work-items, each running blocks of the range in vector lanes.
    Cpu,
    /// A work-item for every index or few.
    Gpu,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub schedule: Schedule,
    /// The size of a CPU's vector registers. With 0, no loop gets lanes.
    pub vector_bytes: usize,
    pub compute_units: usize,
    pub max_group_size: usize,
    pub local_bytes: usize,
    /// The most bytes that a kernel function's parameters may have together.
    pub parameter_bytes: usize,
    pub has_float64: bool,
    pub has_int64_atomics: bool,
    /// Whether `-cl-fp32-correctly-rounded-divide-sqrt` is accepted.
    pub has_exact_float32: bool,
    /// Whether NVIDIA's inline assembly is accepted.
    pub has_ptx: bool,
    /// NVIDIA's compute capability, such as 90 for 9.0.
    pub cuda_capability: Option<u32>,
    /// Whether the compiler brings math functions that work on whole vectors.
    pub has_vector_math: bool,
    /// Whether kernels run on this process's own threads, so that host addresses work in them.
    pub shares_memory: bool,
}
