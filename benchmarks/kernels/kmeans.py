"""The assignment step of k-means: the nearest of 32 centres to each point."""

import math

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange

CENTRES, DIMENSIONS = 32, 8


@benchmark("kmeans")
def case(real, size):
    n, every = size(small=(40, 1), cpu=(2**18, 7), gpu=(2**22, 101))
    points, centres = uniform((n, DIMENSIONS), real), uniform((CENTRES, DIMENSIONS), real, seed=1)
    some = points[::every, None]
    expected = by_rows(
        lambda part: ((some[part] - centres) ** 2).sum(axis=2).argmin(axis=1),
        len(some),
        centres.size,
    )
    arguments = {"points": points, "centres": centres, "labels": Output((n,), np.int32)}
    return Problem(arguments, expected, checked=np.s_[::every], outliers=1e-4)


@case.version("granum")
def with_granum(workunit, points, centres, labels):
    @workunit
    def assign(i, points, centres, labels):
        least, label = math.inf, 0
        for c in range(len(centres)):
            distance = 0.0
            for d in range(DIMENSIONS):
                distance += (points[i, d] - centres[c, d]) ** 2
            if distance < least:
                least, label = distance, c
        labels[i] = label

    return lambda: assign[len(points)](points, centres, labels)


@case.version("numba")
def with_numba(jit, points, centres, labels):
    real = points.dtype.type

    @jit
    def assign(points, centres, labels, parts):
        # With the centres along the inner loop, it vectorises.
        by_axis = np.ascontiguousarray(centres.T)
        for part in prange(parts):
            distances = np.empty(len(centres), real)
            for index in range(len(labels) * part // parts, len(labels) * (part + 1) // parts):
                i = np.uintp(index)
                for c in range(len(distances)):
                    distance = real(0)
                    for d in range(DIMENSIONS):
                        apart = points[i, d] - by_axis[d, c]
                        distance += apart * apart
                    distances[c] = distance
                least, label = distances[0], 0
                for c in range(len(distances)):
                    if distances[c] < least:
                        least, label = distances[c], c
                labels[i] = label

    return lambda: assign(points, centres, labels, jit.threads)


@case.version("taichi")
def with_taichi(ti, points, centres, labels):
    vectors = ti.types.ndarray(ti.types.vector(DIMENSIONS, float), ndim=1)

    @ti.kernel
    def assign(points: vectors, centres: vectors, labels: ti.types.ndarray()):
        for i in range(labels.shape[0]):
            point, least, label = points[i], 1e30, 0
            for c in range(centres.shape[0]):
                distance = (point - centres[c]).norm_sqr()
                if distance < least:
                    least, label = distance, c
            labels[i] = label

    return lambda: assign(points, centres, labels)


@case.version("cupy-raw")
def with_cuda_c(build, points, centres, labels):
    source = """
    struct alignas(16) point { real at[DIMENSIONS]; };
    KERNEL assign(IN(point) points, IN(point) centres, OUT(int) labels, int n, int count) {
        int i = THREAD(x), label = 0;
        if (i >= n) return;
        point own = points[i];
        real least = 1e30;
        for (int c = 0; c < count; ++c) {
            point centre = centres[c];
            real distance = 0;
            for (int d = 0; d < DIMENSIONS; ++d)
                distance += (own.at[d] - centre.at[d]) * (own.at[d] - centre.at[d]);
            if (distance < least) least = distance, label = c;
        }
        labels[i] = label;
    }"""
    arguments = points, centres, labels, len(points), len(centres)
    return build(source, blocks(len(points)), BLOCK, *arguments, DIMENSIONS=DIMENSIONS)


@case.version("numba-cuda")
def with_numba_cuda(cuda, points, centres, labels):
    real = points.dtype.type

    @cuda.jit
    def assign(points, centres, labels):
        i, least, label = cuda.grid(1), real(math.inf), 0
        if i >= len(labels):
            return
        for c in range(centres.shape[0]):
            distance = real(0)
            for d in range(DIMENSIONS):
                apart = points[i, d] - centres[c, d]
                distance += apart * apart
            if distance < least:
                least, label = distance, c
        labels[i] = label

    return lambda: assign[blocks(len(labels)), BLOCK](points, centres, labels)
