"""Derivatives of parallel loops, launches and operations on arrays."""

import math

import numpy as np
import pytest

import granum as pk
from gradients.differences import check, noise


def test_a_stencil_over_time():
    @pk.jit
    def f(u, speed, steps):
        old, new = u.copy(), u.copy()
        for _ in range(steps):
            for i in pk.prange(1, len(u) - 1):
                new[i] = 2 * u[i] - old[i] + 0.1 * speed[i] * (u[i - 1] - 2 * u[i] + u[i + 1])
            old, u, new = u, new, old
        return (u * u).sum()

    check(f, noise(40), noise(41), 60)
    check(f, noise(2), noise(2), 3)


def test_a_stencil_with_a_loop_inside_and_a_periodic_one():
    @pk.jit
    def f(u):
        n, m = u.shape
        v, w = np.zeros((n, m)), np.empty((n, m))
        for i in pk.prange(1, n - 1):
            for j in range(1, m - 1):
                v[i, j] = u[i - 1, j] * u[i + 1, j] + u[i, j - 1] * u[i, j + 1]
        for i in pk.prange(n):
            for j in pk.prange(m):
                w[i, j] = v[i - 1, j] * u[i, (j + 1) % m] + v[min(i + 1, n - 1), max(j - 2, 0)]
        return w

    for shape in (7, 9), (1, 5), (2, 1):
        check(f, noise(*shape))


def test_a_history_with_one_row_for_each_step():
    @pk.jit
    def f(start, steps):
        u = np.zeros((steps + 1, len(start)))
        u[0] = start
        for t in range(steps):
            u[t + 1, 1:-1] = np.sin(u[t, :-2] * u[t, 2:]) + u[t, 1:-1] / 2
        return u.sum()

    check(f, noise(9), 5)


def test_repeated_gather_indices_and_atomic_additions():
    @pk.jit
    def f(x, index, scale):
        bins = np.zeros(3)
        for i in pk.prange(len(index)):
            pk.atomic_add(bins, index[i] % 3, x[index[i]] ** 2 * scale[0])
        x[index[:6]] = x[:6] * scale[1]
        return (bins * bins).sum() + (x[index] ** 3).sum()

    check(f, noise(8), np.array([1, 1, 7, -1, 1, 0, 4, 4]), noise(2))


def test_a_loop_whose_race_no_test_would_find_runs_in_order():
    @pk.jit
    def f(x, parent):
        for i in pk.prange(len(x)):
            x[i] *= x[parent[i]]
        return x.sum()

    check(f, noise(5), np.array([0, 0, 1, 2, 2]), forward=False)


def test_all_pairs_with_enough_work_for_private_copies():
    @pk.jit
    def f(x, softening):
        energy = 0.0
        for i in pk.prange(len(x)):
            for j in range(i):
                energy += 1 / math.sqrt((x[i] - x[j]) ** 2 + softening)
        return energy

    x = noise(2500)
    gaps = x[:, None] - x
    found = pk.grad(f)(x, 0.1)
    np.testing.assert_allclose(found, -(gaps * (gaps**2 + 0.1) ** -1.5).sum(1), atol=1e-8)
    check(f, noise(9), 0.1)


def test_an_ensemble_with_several_batches_and_segments():
    @pk.jit
    def f(start, rate, steps):
        ends = np.empty(len(start))
        for i in pk.prange(len(start)):
            y = start[i]
            for _ in range(steps):
                y /= 1 + rate * y
            ends[i] = y
        return ends.sum()

    start, rate = noise(2500), 1e-3
    for steps in 0, 3, 2049:
        by_start, by_rate = pk.grad(f, (0, 1))(start, rate, steps)
        shrunk = (1 + steps * rate * start) ** -2
        np.testing.assert_allclose(by_start, shrunk, rtol=1e-9)
        np.testing.assert_allclose(by_rate, -steps * start**2 @ shrunk, rtol=1e-9)


def test_loops_work_arrays_and_updates_inside_an_iteration():
    @pk.jit
    def f(state, rate):
        for i in pk.prange(len(state)):
            work = np.empty(i + 1)
            for k in range(i + 1):
                work[k] = state[i] * rate + k
            while state[i] < 3:
                state[i] += math.sin(work[i] * state[i]) ** 2 + 0.3
                work[i] *= rate
            for k in range(i):
                state[i] += (np.cos(work[:k]) * rate)[::-1].copy().prod()
        return state

    check(f, noise(6), 0.9)


@pk.workunit
def scaled_sum(i, total: pk.Acc[float], x, scale):
    total += scale * x[i] ** 2


@pk.workunit
def running(i, total: pk.Acc[float], is_final, x, out):
    total += x[i] * x[i]
    if is_final:
        out[i] = total * x[i]


def test_launches_reductions_and_scans():
    @pk.jit
    def f(x, scale):
        out, highest, product = np.empty(len(x)), scale, 1.0
        total = pk.parallel_reduce(len(x), scaled_sum, x=x, scale=scale)
        last = pk.parallel_scan(len(x), running, x=x, out=out)
        for i in pk.prange(len(x)):
            highest = max(highest, x[i] * scale)
            product *= x[i]
        return out, total * last, highest, product, x.min(), np.cumsum(x)

    check(f, noise(11), 1.1)


@pytest.mark.parametrize("rows", [5, 1])
def test_broadcasting_products_and_sorting(rows):
    @pk.jit
    def f(a, b, w):
        h = np.tanh((a * b) @ w)
        e = np.exp(h - h.max(axis=1, keepdims=True))
        return (e / e.sum(axis=0)).T[0] @ np.sort(a[:, 0]) + np.linalg.norm(a[a > 1])

    check(f, noise(5, 6), noise(rows, 7)[:, 1:], noise(6, 7) - 1)


def test_products_that_are_large_enough_for_numpy():
    @pk.jit
    def f(h, w, fixed):
        for _ in range(3):
            h = np.tanh(h @ w.T / 40)
            w[0] = h[0]
        square = h.T @ h
        square[1:] *= w[1:]
        return square @ fixed

    check(f, noise(50, 40), noise(40, 80)[:, ::-2], np.arange(1200).reshape(40, 30) % 3)


@pytest.mark.parametrize("shape", [(5, 7), (70, 45)])
def test_plain_loops_whose_trips_are_independent_or_nearly_so(shape):
    @pk.jit
    def f(u, first):
        (n, m), v, total = u.shape, u.copy(), 0.0
        history = np.ones((4, n * m))
        for t in range(3):
            for i in range(1, n - 1):
                for j in range(1, m - 1):
                    v[i, j] = math.sin(u[i - 1, j] * u[i, j + 1]) + v[i, j - 1] / 2
                    total += v[i, j] * u[i + 1, j]
            u, v = v, u
            for k in range(n * m):
                history[t + 1, k] = history[t, k - 1] * u[k // m, k % m]
        for i in range(first, n):
            u[i] *= v[i - 1]
        for i in range(1, n):
            last = v[i, 0] = v[i - 1, 0] * u[i, 1]
        return total / u.size, history[3], u, last

    for first in 0, -2:
        check(f, noise(*shape), first)


def test_steps_that_each_use_a_little_of_an_array_that_changes():
    @pk.jit
    def f(table, pairs):
        for a, b in pairs:
            table[a] -= 0.01 * (table[a] @ table[b]) * table[b]
            table[b, :2] = table[pairs[0], 2] * table[a, 1]
        return table

    check(f, noise(9, 4), np.array([[0, 8], [3, 3], [8, 1], [-1, 0]]))


@pytest.mark.parametrize("starts", [[0, 2, 2, 7, 9], [4, 8, 1, 6, 9], [-3, 0, 2, 8, 9]])
def test_rows_of_a_flat_array_that_may_or_may_not_overlap(starts):
    @pk.jit
    def f(values, starts, m):
        out, total = np.zeros(m * len(starts)), 0.0
        for i in pk.prange(len(starts) - 1):
            row = 1.0
            for k in range(starts[i], starts[i + 1]):
                row = math.sin(row * values[k])
            for j in range(m):
                out[i * m + j] += row * values[j]
            total += row
        return out, total

    check(f, noise(9), np.array(starts), 3)
