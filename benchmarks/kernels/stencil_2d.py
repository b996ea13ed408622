"""One Jacobi sweep of the five-point stencil over the interior of a grid."""

import numpy as np

import granum as pk

from ..case import Goal, Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange


@benchmark("stencil-2d", goals=[Goal("cpu", "numba", 0.9)])
def case(real, size):
    n, m = size(small=(21, 37), cpu=(4000, 4000), gpu=(6000, 6000))
    u = uniform((n, m), real)
    above, below, beside = u[:-2, 1:-1], u[2:, 1:-1], u[1:-1]
    expected = by_rows(
        lambda rows: 0.25 * (above[rows] + below[rows] + beside[rows, :-2] + beside[rows, 2:]),
        n - 2,
        m,
    )
    arguments = {"u": u, "v": Output((n, m), real)}
    return Problem(arguments, expected, 2 * u.nbytes, checked=np.s_[1:-1, 1:-1])


@case.version("granum")
def with_granum(workunit, u, v):
    @workunit
    def sweep(i, j, u, v):
        v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    n, m = u.shape
    return lambda: sweep[pk.MDRangePolicy([1, 1], [n - 1, m - 1])](u, v)


@case.version("numba")
def with_numba(jit, u, v):
    real = u.dtype.type

    @jit
    def sweep(u, v):
        n, m = u.shape
        for i in prange(n - 2):
            above, row, below, out = u[i], u[i + 1], u[i + 2], v[i + 1]
            for j in range(m - 2):
                out[j + 1] = real(0.25) * (above[j + 1] + below[j + 1] + row[j] + row[j + 2])

    return lambda: sweep(u, v)


@case.version("taichi")
def with_taichi(ti, u, v):
    array = ti.types.ndarray()

    @ti.kernel
    def sweep(u: array, v: array):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    return lambda: sweep(u, v)


@case.version("cupy-raw")
def with_cuda_c(build, u, v):
    source = """
    KERNEL sweep(IN(real) u, OUT(real) v, int n, int m) {
        int j = THREAD(x);
        if (j < 1 || j >= m - 1) return;
        #pragma unroll
        for (int row = 0; row < 4; ++row) {
            int i = 1 + 4 * blockIdx.y + row, at = i * m + j;
            if (i < n - 1) v[at] = real(0.25) * (u[at - m] + u[at + m] + u[at - 1] + u[at + 1]);
        }
    }"""
    n, m = u.shape
    return build(source, (blocks(m), blocks(n - 2, 4)), BLOCK, u, v, n, m)


@case.version("numba-cuda")
def with_numba_cuda(cuda, u, v):
    real = u.dtype.type

    @cuda.jit
    def sweep(u, v):
        j, i = cuda.grid(2)
        if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
            v[i, j] = real(0.25) * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    n, m = u.shape
    return lambda: sweep[(blocks(m, 64), blocks(n, 4)), (64, 4)](u, v)
