"""The optimisations that a run should reach, and how to tell that a kernel did."""

import re

#: By name, a pattern that an optimisation of the CPU schedule leaves in the C.
CPU_TRACES = {
    "lanes": "// lanes",
    "inner lanes": "trips at once",
    "versioned runs": r"long lead_",
    "overlapping last group": "is_new",
    "alternate halves": "long middle",
    "unroll-and-jam": "// jammed",
    "interchange": "// interchanged",
    "strips": "strip_stop",
    "narrowed counts": "drift_",
    "reloaded indices": "reloaded",
    "prefetch": "__builtin_prefetch",
    "streaming": "nontemporal",
    "lanes on trial": "is_scalar|_challenge",
    "second kernel function": "_challenge",
    "work arrays in lanes": "work_has_lanes",
    "queued updates": r"queue_length\w* \+= ",
    "shortened recurrences": "product_",
}
#: The same for the GPU schedule.
GPU_TRACES = {
    "batched loops": "uint rounds = ",
    "guarded trips": r"\n\s+is_usual_\w* = true",
    "loads shared by rows": r"<= copy_",
    "explicit teams": "uint team_rank",
    "ballots": "ballot",
    "local scratch": r"__local uchar \*(const )?pool",
    "global scratch": r"__global uchar \*(const )?pool",
}
#: A GPU kernel may be compiled in two forms, so only the log of its launch says which one ran.
#: NVIDIA's devices also have the "single-pass scan".
GPU_FORMS = (
    *("tiles", "batches", "privatised", "register tiles", "local tiles", "words", "jammed columns"),
    *("shared rows", "shared columns", "teams", "scan", "final reduction"),
    *("staged rows", "staged loops"),
)
#: Passes that leave no trace in the C, by the remark that they log.
REMARKS = ("normalised", "promoted", "unrolled", "versioned")
#: Likewise for the GPU schedule alone.
GPU_REMARKS = ("cut into runs",)
#: By name, the text of a remark that no run on a simulator logs.
CPU_REMARKS = {
    "specialised": ": specialised: ",
    "last values": ": reduced: ",
    "forwarded": ": forwarded: ",
    "if-converted": ": if-converted: ",
    "checked at its ends": ": checked at its ends: ",
    "searches": "none finds anything",
    "checked distances": "are far apart",
    "short inner loops": "loops are short",
}


def in_source(source):
    traces = CPU_TRACES | GPU_TRACES
    return frozenset(name for name, trace in traces.items() if re.search(trace, source))


def in_log(log):
    remarks = [name for name in REMARKS + GPU_REMARKS if re.search(rf"line \d+: {name}: ", log)]
    remarks += [name for name, text in CPU_REMARKS.items() if text in log]
    return frozenset([*remarks, *re.findall(r"launching \d+ work-groups? as (.+)", log)])
