"""Softmax of each row in three passes: the maximum, the exponentials and their sum, the scaling."""

import math

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange, warp_sum


@benchmark("softmax")
def case(real, size):
    n, m = size(small=(11, 37), cpu=(8192, 500), gpu=(2**15, 1000))
    x = uniform((n, m), real, -5, 5)

    def rows(part):
        powers = np.exp(x[part] - x[part].max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    return Problem({"x": x, "y": Output((n, m), real)}, by_rows(rows, n, m), 2 * x.nbytes)


@case.version("granum")
def with_granum(workunit, x, y):
    @workunit
    def softmax(i, x, y):
        m = x.shape[1]
        top = x[i, 0]
        for j in range(m):
            top = max(top, x[i, j])
        total = 0.0
        for j in range(m):
            y[i, j] = math.exp(x[i, j] - top)
            total += y[i, j]
        for j in range(m):
            y[i, j] /= total

    return lambda: softmax[len(x)](x, y)


@case.version("numba")
def with_numba(jit, x, y):
    real = x.dtype.type

    @jit
    def softmax(x, y):
        for i in prange(len(x)):
            row, out = x[i], y[i]
            top, total = row[0], real(0)
            for j in range(len(row)):
                top = max(top, row[j])
            for j in range(len(row)):
                out[j] = math.exp(row[j] - top)
                total += out[j]
            scale = real(1) / total
            for j in range(len(row)):
                out[j] *= scale

    return lambda: softmax(x, y)


@case.version("taichi")
def with_taichi(ti, x, y):
    array = ti.types.ndarray()

    @ti.kernel
    def softmax(x: array, y: array):
        for i in range(x.shape[0]):
            top, total = x[i, 0], 0.0
            for j in range(x.shape[1]):
                top = ti.max(top, x[i, j])
            for j in range(x.shape[1]):
                power = ti.exp(x[i, j] - top)
                y[i, j] = power
                total += power
            scale = 1 / total
            for j in range(x.shape[1]):
                y[i, j] = y[i, j] * scale

    return lambda: softmax(x, y)


@case.version("cupy-raw")
def with_cuda_c(build, x, y):
    source = """
    KERNEL softmax(IN(real) x, OUT(real) y, int n, int m) {
        int i = THREAD(x) / 32, first = threadIdx.x % 32;
        if (i >= n) return;
        x += i * m, y += i * m;
        real top = x[0], total = 0;
        for (int j = first; j < m; j += 32) top = fmax(top, x[j]);
        for (int step = 16; step; step /= 2) top = fmax(top, __shfl_xor_sync(~0u, top, step));
        for (int j = first; j < m; j += 32) total += y[j] = exp(x[j] - top);
        real scale = 1 / warp_sum(total);
        for (int j = first; j < m; j += 32) y[j] *= scale;
    }"""
    return build(source, blocks(32 * len(x)), BLOCK, x, y, *x.shape)


@case.version("numba-cuda")
def with_numba_cuda(cuda, x, y):
    real, across_warp = x.dtype.type, warp_sum(cuda)

    @cuda.jit
    def softmax(x, y):
        i, first = cuda.grid(1) // 32, cuda.threadIdx.x % 32
        n, m = x.shape
        if i >= n:
            return
        top, total = x[i, 0], real(0)
        for j in range(first, m, 32):
            top = max(top, x[i, j])
        for shift in range(5):
            top = max(top, cuda.shfl_xor_sync(0xFFFFFFFF, top, 1 << shift))
        for j in range(first, m, 32):
            power = math.exp(x[i, j] - top)
            y[i, j] = power
            total += power
        scale = real(1) / across_warp(total)
        for j in range(first, m, 32):
            y[i, j] *= scale

    return lambda: softmax[blocks(32 * len(x)), BLOCK](x, y)
