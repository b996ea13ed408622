"""The five-point stencil on a torus. granum's is written with `%`; the peers avoid dividing."""

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange


@benchmark("periodic-stencil")
def case(real, size):
    n, m = size(small=(21, 37), cpu=(4000, 4000), gpu=(6000, 6000))
    u = uniform((n, m), real)

    def rows(part):
        i = np.arange(n)[part]
        beside = np.roll(u[part], 1, axis=1) + np.roll(u[part], -1, axis=1)
        return 0.25 * (u[i - 1] + u[(i + 1) % n] + beside)

    return Problem({"u": u, "v": Output((n, m), real)}, by_rows(rows, n, m), 2 * u.nbytes)


@case.version("granum")
def with_granum(workunit, u, v):
    @workunit
    def sweep(i, j, u, v, n, m):
        vertical = u[(i - 1) % n, j] + u[(i + 1) % n, j]
        v[i, j] = 0.25 * (vertical + u[i, (j - 1) % m] + u[i, (j + 1) % m])

    n, m = u.shape
    return lambda: sweep[n, m](u, v, n, m)


@case.version("numba")
def with_numba(jit, u, v):
    real = u.dtype.type

    @jit
    def sweep(u, v):
        n, m = u.shape
        for index in prange(n):
            i = np.int64(index)
            above, row, below, out = u[(i - 1) % n], u[i], u[(i + 1) % n], v[i]
            out[0] = real(0.25) * (above[0] + below[0] + row[-1] + row[1])
            for j in range(m - 2):
                out[j + 1] = real(0.25) * (above[j + 1] + below[j + 1] + row[j] + row[j + 2])
            out[-1] = real(0.25) * (above[-1] + below[-1] + row[-2] + row[0])

    return lambda: sweep(u, v)


@case.version("taichi")
def with_taichi(ti, u, v):
    array = ti.types.ndarray()

    @ti.kernel
    def sweep(u: array, v: array):
        for i in range(u.shape[0]):
            above, below, last = (i - 1) % u.shape[0], (i + 1) % u.shape[0], u.shape[1] - 1
            v[i, 0] = 0.25 * (u[above, 0] + u[below, 0] + u[i, last] + u[i, 1])
            for j in range(1, last):
                v[i, j] = 0.25 * (u[above, j] + u[below, j] + u[i, j - 1] + u[i, j + 1])
            v[i, last] = 0.25 * (u[above, last] + u[below, last] + u[i, last - 1] + u[i, 0])

    return lambda: sweep(u, v)


@case.version("cupy-raw")
def with_cuda_c(build, u, v):
    source = """
    KERNEL sweep(IN(real) u, OUT(real) v, int n, int m) {
        int j = THREAD(x), left = j ? j - 1 : m - 1, right = j + 1 < m ? j + 1 : 0;
        if (j >= m) return;
        #pragma unroll
        for (int row = 0; row < 4; ++row) {
            int i = 4 * blockIdx.y + row, above = i ? i - 1 : n - 1, below = i + 1 < n ? i + 1 : 0;
            if (i >= n) return;
            real vertical = u[above * m + j] + u[below * m + j];
            v[i * m + j] = real(0.25) * (vertical + u[i * m + left] + u[i * m + right]);
        }
    }"""
    n, m = u.shape
    return build(source, (blocks(m), blocks(n, 4)), BLOCK, u, v, n, m)


@case.version("numba-cuda")
def with_numba_cuda(cuda, u, v):
    real = u.dtype.type

    @cuda.jit
    def sweep(u, v):
        j, i = cuda.grid(2)
        n, m = u.shape
        if i < n and j < m:
            below, right = i + 1 if i + 1 < n else 0, j + 1 if j + 1 < m else 0
            v[i, j] = real(0.25) * (u[i - 1, j] + u[below, j] + u[i, j - 1] + u[i, right])

    n, m = u.shape
    return lambda: sweep[(blocks(m, 64), blocks(n, 4)), (64, 4)](u, v)
