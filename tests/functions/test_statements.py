"""Statements on whole arrays, short enough to stay serial and long enough to be launched."""

import math

import numpy as np
import pytest

import granum as pk
from functions.plain import agrees, noise

pytestmark = pytest.mark.oclgrind


@pk.jit
def smooth(u, steps):
    new = u.copy()
    for _ in range(steps):
        for i in pk.prange(1, len(u) - 1):
            new[i] = (u[i - 1] + u[i + 1]) / 2
        u, new = new, u
    return u, np.abs(u - new).max()


@pk.jit
def overlapping_stores(u, steps):
    for _ in range(steps):
        u[1:-1] = (u[:-2] + u[2:]) / 2
        u[1:] += u[:-1]
    u[:] = u[::-1]


@pk.jit
def values_are_taken_before_a_store(u, k):
    before = u * k
    u[::2] = 0
    return before + u


@pk.jit
def masks_and_index_arrays(u, k):
    u[u < 0.25] = 0
    order = np.arange(len(u))[::-k]
    u[order] = u[: len(order)] + 1
    return u[u > 0.5], u[order]


@pk.jit
def serial_code_between_statements(u, steps):
    for step in range(steps):
        u *= 1.5
        u[step] = u[-1] + u[step + 1]
        u -= u.mean()
    return u[1]


@pk.jit
def arrays_that_change_size(u, steps):
    for _ in range(steps):
        u = np.concatenate((u[::2], u[1:3] * 2))
    return u


@pytest.mark.parametrize(
    "function",
    [
        smooth,
        overlapping_stores,
        values_are_taken_before_a_store,
        masks_and_index_arrays,
        serial_code_between_statements,
        arrays_that_change_size,
    ],
    ids=lambda function: function.__name__,
)
def test_vectors(function, sizes):
    for n in sizes:
        agrees(function, noise(n), 3)


@pk.jit
def heat(u):
    for _ in range(3):
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
        u[0, :] = u[:, -1]


@pk.jit
def softmax(a):
    e = np.exp(a - a.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True), e.mean(axis=0)


@pk.jit
def distances(a):
    p = a[:, :3]
    return np.sqrt(((p[:, None, :] - p[None, :, :]) ** 2).sum(axis=2))


@pk.jit
def transposes(a):
    a += a.T
    return a.T.reshape(-1)[1:] - a.ravel()[:-1], a[..., 0]


@pk.jit
def library_calls(a):
    a = a + len(a) * np.eye(len(a))
    return a @ a, np.linalg.solve(a, a[0] + 1), np.fft.rfft(a[1])


@pytest.mark.parametrize(
    "function",
    [heat, softmax, distances, transposes, library_calls],
    ids=lambda function: function.__name__,
)
def test_matrices(function, sizes):
    for n in sizes:
        agrees(function, noise(math.isqrt(n), math.isqrt(n)))


def test_an_axis_of_length_one_broadcasts(compiled_and_debug):
    add = pk.jit(lambda a, b: a + b)
    for shapes in ((5, 6), (5, 6)), ((5, 1), (1, 6)), ((1, 6), (5, 6)), ((0, 6), (1, 1)):
        agrees(add, *(noise(*shape) for shape in shapes))


def test_whole_arrays_have_numpys_types(compiled_and_debug):
    @pk.jit
    def mixed(image, single, flags):
        np.multiply(single, 3, out=single)
        integers = image + image, image // 3, image[:0] * 2
        return integers, image / 2, single * 0.1, flags + flags, ~flags

    agrees(mixed, np.uint8([200, 100, 7, 0, 9]), np.float32([1, 2, 3, 4, 5]), np.arange(5) > 2)
