"""`exp(-b) * log(c + 1) + sin(b)`: the speed of the math functions."""

import math

import numpy as np

from ..case import Goal, Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange


@benchmark("transcendental", in_suite=False, goals=[Goal("cpu", "numba", 4)])
def case(real, size):
    n = size(small=200, cpu=2**22, gpu=2**24)
    b, c = uniform(n, real), uniform(n, real, seed=1)
    expected = by_rows(lambda part: np.exp(-b[part]) * np.log(c[part] + 1) + np.sin(b[part]), n)
    return Problem({"a": Output((n,), real), "b": b, "c": c}, expected, 3 * b.nbytes)


@case.version("granum")
def with_granum(workunit, a, b, c):
    @workunit
    def formula(i, a, b, c):
        a[i] = math.exp(-b[i]) * math.log(c[i] + 1) + math.sin(b[i])

    return lambda: formula[len(a)](a, b, c)


@case.version("numba")
def with_numba(jit, a, b, c):
    real = a.dtype.type

    @jit
    def formula(a, b, c):
        for i in prange(len(a)):
            a[i] = math.exp(-b[i]) * math.log(c[i] + real(1)) + math.sin(b[i])

    return lambda: formula(a, b, c)


@case.version("taichi")
def with_taichi(ti, a, b, c):
    array = ti.types.ndarray()

    @ti.kernel
    def formula(a: array, b: array, c: array):
        for i in range(a.shape[0]):
            a[i] = ti.exp(-b[i]) * ti.log(c[i] + 1) + ti.sin(b[i])

    return lambda: formula(a, b, c)


@case.version("cupy-raw")
def with_cuda_c(build, a, b, c):
    source = """
    KERNEL formula(OUT(real) a, IN(real) b, IN(real) c, int n) {
        int i = THREAD(x);
        if (i < n) a[i] = exp(-b[i]) * log(c[i] + 1) + sin(b[i]);
    }"""
    return build(source, blocks(len(a)), BLOCK, a, b, c, len(a))


@case.version("numba-cuda")
def with_numba_cuda(cuda, a, b, c):
    real = a.dtype.type

    @cuda.jit
    def formula(a, b, c):
        i = cuda.grid(1)
        if i < len(a):
            a[i] = math.exp(-b[i]) * math.log(c[i] + real(1)) + math.sin(b[i])

    return lambda: formula[blocks(len(a)), BLOCK](a, b, c)
