"""A plain copy. The fastest tool's rate is taken as the bandwidth of memory."""

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import uniform
from ..peers import BLOCK, blocks, prange


@benchmark("copy", dtypes=[np.float64], in_suite=False)
def case(real, size):
    n = size(small=1000, cpu=2**24, gpu=2**26)
    x = uniform(n, real)
    return Problem({"x": x, "y": Output((n,), real)}, x, 2 * x.nbytes)


@case.version("granum")
def with_granum(workunit, x, y):
    @workunit
    def copy(i, x, y):
        y[i] = x[i]

    return lambda: copy[len(x)](x, y)


@case.version("numba")
def with_numba(jit, x, y):
    @jit
    def copy(x, y):
        for i in prange(len(x)):
            y[i] = x[i]

    return lambda: copy(x, y)


@case.version("cupy")
def with_cupy(cp, x, y):
    return lambda: cp.copyto(y, x)


@case.version("cupy-raw")
def with_cuda_c(build, x, y):
    source = """
    KERNEL copy(IN(pack) x, OUT(pack) y, int n) {
        if (THREAD(x) < n) y[THREAD(x)] = x[THREAD(x)];
    }"""
    packs = len(x) // build.lanes
    return build(source, blocks(packs), BLOCK, x, y, packs)
