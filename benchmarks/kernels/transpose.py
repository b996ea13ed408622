"""A transposed copy of a matrix. The peers go tile by tile."""

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import uniform
from ..peers import blocks, prange

TILE = 32


@benchmark("transpose")
def case(real, size):
    n, m = size(small=(21, 37), cpu=(3000, 4000), gpu=(5600, 6400))
    a = uniform((n, m), real)
    return Problem({"a": a, "b": Output((m, n), real)}, a.T, 2 * a.nbytes)


@case.version("granum")
def with_granum(workunit, a, b):
    @workunit
    def transpose(i, j, a, b):
        b[i, j] = a[j, i]

    return lambda: transpose[b.shape](a, b)


@case.version("numba")
def with_numba(jit, a, b):
    @jit
    def transpose(a, b):
        n, m = b.shape
        for band in prange((n + TILE - 1) // TILE):
            for left in range(0, m, TILE):
                for i in range(band * TILE, min(n, (band + 1) * TILE)):
                    for j in range(left, min(m, left + TILE)):
                        b[np.uintp(i), np.uintp(j)] = a[np.uintp(j), np.uintp(i)]

    return lambda: transpose(a, b)


@case.version("taichi")
def with_taichi(ti, a, b):
    array = ti.types.ndarray()

    @ti.kernel
    def transpose(a: array, b: array, rows: int, columns: int):
        for row, column in ti.ndrange(rows, columns):
            for i in range(row * TILE, ti.min(b.shape[0], (row + 1) * TILE)):
                for j in range(column * TILE, ti.min(b.shape[1], (column + 1) * TILE)):
                    b[i, j] = a[j, i]

    return lambda: transpose(a, b, blocks(b.shape[0], TILE), blocks(b.shape[1], TILE))


@case.version("cupy-raw")
def with_cuda_c(build, a, b):
    source = """
    KERNEL transpose(IN(real) a, OUT(real) b, int n, int m) {
        __shared__ real tile[TILE][TILE + 1];
        int top = blockIdx.y * TILE, left = blockIdx.x * TILE, x = threadIdx.x;
        #pragma unroll
        for (int step = 0; step < TILE; step += 8) {
            int y = threadIdx.y + step;
            if (top + y < n && left + x < m) tile[y][x] = a[(top + y) * m + left + x];
        }
        __syncthreads();
        #pragma unroll
        for (int step = 0; step < TILE; step += 8) {
            int y = threadIdx.y + step;
            if (left + y < m && top + x < n) b[(left + y) * n + top + x] = tile[x][y];
        }
    }"""
    n, m = a.shape
    return build(source, (blocks(m, TILE), blocks(n, TILE)), (TILE, 8), a, b, n, m, TILE=TILE)


@case.version("numba-cuda")
def with_numba_cuda(cuda, a, b):
    real, padded = a.dtype.type, TILE + 1

    @cuda.jit
    def transpose(a, b):
        tile = cuda.shared.array((TILE, padded), real)
        n, m = a.shape
        top, left, x = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE, cuda.threadIdx.x
        for step in range(0, TILE, 8):
            y = cuda.threadIdx.y + step
            if top + y < n and left + x < m:
                tile[y, x] = a[top + y, left + x]
        cuda.syncthreads()
        for step in range(0, TILE, 8):
            y = cuda.threadIdx.y + step
            if left + y < m and top + x < n:
                b[left + y, top + x] = tile[x, y]

    n, m = a.shape
    return lambda: transpose[(blocks(m, TILE), blocks(n, TILE)), (TILE, 8)](a, b)
