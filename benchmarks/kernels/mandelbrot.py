"""Escape times of the Mandelbrot set: neighbouring points take very different times."""

import numpy as np

from ..case import Goal, Output, Problem, benchmark
from ..peers import blocks, prange

#: Numba and Taichi give each thread one run of iterations, so their rows are dealt out by a prime.
SHUFFLE = 257


@benchmark("mandelbrot", goals=[Goal("cpu", "numba", 2)])
def case(real, size):
    n, every = size(small=(24, 1), cpu=(1024, 13), gpu=(4096, 101))
    xs, ys = np.linspace(-2, 0.6, n, dtype=real), np.linspace(-1.1, 1.3, n, dtype=real)
    limit = 200
    c = xs + 1j * ys[::every, None]
    z, expected = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for _ in range(limit):
        inside = z.real**2 + z.imag**2 <= 4
        z = np.where(inside, z * z + c, z)
        expected += inside
    arguments = {"xs": xs, "ys": ys, "limit": limit, "counts": Output((n, n), np.int32)}
    return Problem(arguments, expected, checked=np.s_[::every], outliers=0.005)


@case.version("granum")
def with_granum(workunit, xs, ys, limit, counts):
    @workunit
    def escape(i, j, xs, ys, limit, counts):
        x = y = 0.0
        count = 0
        while count < limit and x * x + y * y <= 4:
            x, y = x * x - y * y + xs[j], 2 * x * y + ys[i]
            count += 1
        counts[i, j] = count

    return lambda: escape[counts.shape](xs, ys, limit, counts)


def typed_escape_time(real):
    def escape_time(cx, cy, limit):
        x = y = real(0)
        for count in range(limit):
            if x * x + y * y > real(4):
                return count
            x, y = x * x - y * y + cx, real(2) * x * y + cy
        return limit

    return escape_time


@case.version("numba")
def with_numba(jit, xs, ys, limit, counts):
    escape_time = jit.helper(typed_escape_time(xs.dtype.type))

    @jit
    def escape(xs, ys, limit, counts):
        for turn in prange(len(ys)):
            i = np.int64(turn) * SHUFFLE % len(ys)
            for j in range(len(xs)):
                counts[i, j] = escape_time(xs[j], ys[i], limit)

    return lambda: escape(xs, ys, limit, counts)


@case.version("taichi")
def with_taichi(ti, xs, ys, limit, counts):
    array = ti.types.ndarray()

    @ti.kernel
    def escape(xs: array, ys: array, limit: int, counts: array):
        for turn, j in ti.ndrange(ys.shape[0], xs.shape[0]):
            i = turn * SHUFFLE % ys.shape[0]
            cx, cy, x, y, count = xs[j], ys[i], 0.0, 0.0, 0
            while count < limit and x * x + y * y <= 4:
                x, y = x * x - y * y + cx, 2 * x * y + cy
                count += 1
            counts[i, j] = count

    return lambda: escape(xs, ys, limit, counts)


@case.version("cupy-raw")
def with_cuda_c(build, xs, ys, limit, counts):
    source = """
    KERNEL escape(IN(real) xs, IN(real) ys, int limit, OUT(int) counts, int n, int m) {
        int j = THREAD(x), i = THREAD(y), count = 0;
        if (i >= n || j >= m) return;
        real cx = xs[j], cy = ys[i], x = 0, y = 0;
        for (; count < limit && x * x + y * y <= 4; ++count) {
            real next = x * x - y * y + cx;
            y = 2 * x * y + cy, x = next;
        }
        counts[i * m + j] = count;
    }"""
    n, m = counts.shape
    return build(source, (blocks(m, 8), blocks(n, 16)), (8, 16), xs, ys, limit, counts, n, m)


@case.version("numba-cuda")
def with_numba_cuda(cuda, xs, ys, limit, counts):
    escape_time = cuda.jit(device=True)(typed_escape_time(xs.dtype.type))

    @cuda.jit
    def escape(xs, ys, limit, counts):
        j, i = cuda.grid(2)
        if i < len(ys) and j < len(xs):
            counts[i, j] = escape_time(xs[j], ys[i], limit)

    grid = blocks(len(xs), 8), blocks(len(ys), 16)
    return lambda: escape[grid, (8, 16)](xs, ys, np.int32(limit), counts)
