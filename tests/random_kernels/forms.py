"""The optimisations that a run should reach, and how to tell that a kernel did."""

import re

#: By name, a pattern that an optimisation of the CPU schedule leaves in the C.
CPU_TRACES = {
    "lanes": "// lanes",
    "inner lanes": "trips at once",
    "edge tests": r"long reach_",
    "reaching back": "is_new",
    "hauls": "haul--",
    "alternate halves": "long middle",
    "jam": "// jammed",
    "sweeps": "// sweeps",
    "strips": "long strip = 0",
    "slim counts": "drift_",
    "reloaded indices": r"volatile __global const",
    "residents": "changed_",
    "tallies": "tallies_",
    "prefetch": "__builtin_prefetch",
    "streaming": "nontemporal",
}
#: The same for the GPU schedule.
GPU_TRACES = {
    "batched loops": "uint left = is_usual",
    "counted while": r"#pragma unroll 1\s+while \(\S+ < \S+ && \(ulong\)",
    "interior": "is_inside &=",
    "guarded trips": "is_usual = true",
    "loads shared by rows": r"= copy >= \d",
    "explicit teams": "uint team_rank",
    "votes": r"ballot\+\+",
    "local scratch": r"__local uchar \*\w+_pool",
    "global scratch": r"__global uchar \*\w+_pool",
}
#: A GPU kernel may be compiled in two forms, so only the log of its launch says which one ran.
#: NVIDIA's devices also have the "single-pass scan".
GPU_FORMS = (
    *("tiles", "batches", "local bins", "patches", "staged patches", "packs", "pairs"),
    *("shared rows", "shared columns", "teams", "scan", "final reduction"),
)


def in_source(source):
    traces = CPU_TRACES | GPU_TRACES
    return frozenset(name for name, trace in traces.items() if re.search(trace, source))


def in_log(log):
    return frozenset(re.findall(r"launching \d+ work-groups? as (.+)", log))
