"""One explicit step of the heat equation, a seven-point stencil, over the interior of a cube."""

import numpy as np

import granum as pk

from ..case import Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import blocks, prange


@benchmark("stencil-3d")
def case(real, size):
    n = size(small=13, cpu=250, gpu=320)
    u = uniform((n, n, n), real)

    def planes(part):
        w = u[part.start : part.stop + 2]
        around = w[:-2, 1:-1, 1:-1] + w[2:, 1:-1, 1:-1] + w[1:-1, :-2, 1:-1] + w[1:-1, 2:, 1:-1]
        return 0.4 * w[1:-1, 1:-1, 1:-1] + 0.1 * (around + w[1:-1, 1:-1, :-2] + w[1:-1, 1:-1, 2:])

    arguments, expected = {"u": u, "v": Output(u.shape, real)}, by_rows(planes, n - 2, n * n)
    return Problem(arguments, expected, 2 * u.nbytes, checked=np.s_[1:-1, 1:-1, 1:-1])


@case.version("granum")
def with_granum(workunit, u, v):
    @workunit
    def step(i, j, k, u, v):
        around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
        v[i, j, k] = 0.4 * u[i, j, k] + 0.1 * (around + u[i, j, k - 1] + u[i, j, k + 1])

    return lambda: step[pk.MDRangePolicy([1, 1, 1], [len(u) - 1] * 3)](u, v)


@case.version("numba")
def with_numba(jit, u, v):
    real = u.dtype.type

    @jit
    def step(u, v):
        n = len(u)
        for i in prange(n - 2):
            back, plane, front, out = u[i], u[i + 1], u[i + 2], v[i + 1]
            for j in range(n - 2):
                for k in range(n - 2):
                    around = back[j + 1, k + 1] + front[j + 1, k + 1]
                    around = around + plane[j, k + 1] + plane[j + 2, k + 1]
                    around = around + plane[j + 1, k] + plane[j + 1, k + 2]
                    out[j + 1, k + 1] = real(0.4) * plane[j + 1, k + 1] + real(0.1) * around

    return lambda: step(u, v)


@case.version("taichi")
def with_taichi(ti, u, v):
    array = ti.types.ndarray()

    @ti.kernel
    def step(u: array, v: array):
        for i, j in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
            for k in range(1, u.shape[2] - 1):
                around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                v[i, j, k] = 0.4 * u[i, j, k] + 0.1 * (around + u[i, j, k - 1] + u[i, j, k + 1])

    return lambda: step(u, v)


@case.version("cupy-raw")
def with_cuda_c(build, u, v):
    source = """
    KERNEL step(IN(real) u, OUT(real) v, int n) {
        int k = THREAD(x), j = THREAD(y);
        if (k < 1 || k >= n - 1 || j < 1 || j >= n - 1) return;
        #pragma unroll
        for (int plane = 0; plane < 4; ++plane) {
            int i = 1 + 4 * blockIdx.z + plane, at = (i * n + j) * n + k;
            if (i >= n - 1) return;
            real around = u[at - n * n] + u[at + n * n] + u[at - n] + u[at + n];
            v[at] = real(0.4) * u[at] + real(0.1) * (around + u[at - 1] + u[at + 1]);
        }
    }"""
    n = len(u)
    return build(source, (blocks(n, 64), blocks(n, 4), blocks(n - 2, 4)), (64, 4), u, v, n)


@case.version("numba-cuda")
def with_numba_cuda(cuda, u, v):
    real = u.dtype.type

    @cuda.jit
    def step(u, v):
        k, j, i = cuda.grid(3)
        last = u.shape[0] - 1
        if 0 < i < last and 0 < j < last and 0 < k < last:
            around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
            around = around + u[i, j, k - 1] + u[i, j, k + 1]
            v[i, j, k] = real(0.4) * u[i, j, k] + real(0.1) * around

    n = len(u)
    return lambda: step[(blocks(n, 64), blocks(n, 4), n), (64, 4, 1)](u, v)
