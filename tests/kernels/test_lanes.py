"""Kernels shaped to reach each of the CPU schedule's optimisations, at sizes around their edges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk

SIZES = [1, 2, 15, 16, 17, 63, 130, 2100]


def integers(*shape, high=100, dtype=np.int64):
    return np.random.default_rng(shape).integers(0, high, shape).astype(dtype)


@pytest.mark.oclgrind
def test_indices_that_wrap_or_clamp_at_the_ends():
    @pk.workunit
    def neighbours(i, a, out, n):
        out[0, i] = a[i - 1] + a[-1 - i]
        out[1, i] = a[(i + 3) % n] + a[i // n]
        out[2, i] = a[min(i + 1, n - 1)] + a[max(i - 2, 0)]
        after = i + 1
        if after >= n:
            after = 0
        out[3, i] = a[after] + a[i - 1 if i > 0 else 0]
        if i < n // 2:
            out[4, i] = a[2 * i]

    for n in SIZES:
        a = integers(n)
        out, expected = np.zeros((2, 5, n), int)
        neighbours[n](a, out, n)
        for i in range(n):
            neighbours(i, a, expected, n)
        assert_array_equal(out, expected)


def test_sums_down_columns_and_along_rows():
    @pk.workunit
    def columns(j, a, x, y):
        total = 0.0
        for i in range(len(x)):
            total += a[i, j] * x[i]
        y[j] = total

    @pk.workunit
    def rows(i, a, x, y):
        total = 0.0
        for j in range(len(x)):
            total += a[i, j] * x[j]
        y[i] = total

    for n, m in zip(SIZES, SIZES[::-1], strict=True):
        a, x, y = (integers(*shape, high=9, dtype=np.float32) for shape in [(n, m), (n,), (m,)])
        by_column, by_row = np.empty_like(y), np.empty_like(x)
        columns[m](a, x, by_column)
        rows[n](a, y, by_row)
        assert_array_equal(by_column, x @ a)
        assert_array_equal(by_row, a @ y)


def test_inner_loops_that_search_and_store():
    @pk.workunit
    def softmax(i, a, out):
        top = -np.inf
        for j in range(a.shape[1]):
            if a[i, j] > top:
                top = a[i, j]
        total = 0.0
        for j in range(a.shape[1]):
            out[i, j] = np.exp(a[i, j] - top)
            total += out[i, j]
        for j in range(a.shape[1]):
            out[i, j] /= total

    for m in SIZES:
        a = integers(35, m, dtype=float)
        out, weights = np.empty_like(a), np.exp(a - a.max(axis=1, keepdims=True))
        softmax[len(a)](a, out)
        assert_allclose(out, weights / weights.sum(axis=1, keepdims=True), rtol=1e-12)


def test_transposes_and_products_in_strips():
    @pk.workunit
    def transpose(i, j, a, out):
        out[i, j] = a[j, i]

    @pk.workunit
    def product(i, j, a, b, out):
        total = 0
        for k in range(len(b)):
            total += a[i, k] * b[k, j]
        out[i, j] = total

    for n, m in [(1, 1), (3, 700), (300, 131), (700, 65)]:
        a, b = integers(m, n), integers(m, 70)
        turned, out = np.zeros((n, m), int), np.zeros((n, 70), int)
        transpose[n, m](a, turned)
        product[n, 70](turned, b, out)
        assert_array_equal(turned, a.T)
        assert_array_equal(out, a.T @ b)


def test_small_integers_at_their_limits():
    @pk.workunit
    def mix(i, a, b, small, large):
        edge = abs(a[i] - 2 * a[i + 1] + a[i + 2])
        small[i] = min(edge, 255) if a[i] > 7 else (a[i + 1] * 129 + 3) // 128
        large[i] = (b[i] * b[i + 1] - (a[i] << 9)) % 1001 + b[i] * b[i] * b[i]

    for n in SIZES:
        a = np.array([0, 1, 128, 255], np.uint8)[integers(n + 2, high=4)]
        b = np.array([-32768, -1, 0, 32767], np.int16)[integers(n + 1, high=4)]
        small, large, wide_small, wide_large = np.empty(n, np.uint8), *np.empty((3, n), int)
        mix[n](a, b, small, large)
        for i in range(n):
            mix(i, a.astype(int), b.astype(int), wide_small, wide_large)
        assert_array_equal(small, wide_small.astype(np.uint8))
        assert_array_equal(large, wide_large)


def test_histograms_small_enough_to_copy_and_not():
    @pk.workunit
    def tally(i, x, y, counts, least):
        pk.atomic_add(counts, [x[i], y[i]], 1)
        pk.atomic_fetch_min(least, [x[i]], 0.5 * i)

    for rows in [3, 40_000]:
        x, y = integers(50_000, high=rows), integers(50_001, high=2)[1:]
        counts, least = np.ones((2, rows), np.int32).T, np.full(rows, 9e3)
        expected_counts, expected_least = counts.copy(), least.copy()
        tally[len(x)](x, y, counts, least)
        np.add.at(expected_counts, (x, y), 1)
        np.minimum.at(expected_least, x, 0.5 * np.arange(len(x)))
        assert_array_equal(counts, expected_counts)
        assert_array_equal(least, expected_least)


def test_outputs_too_large_for_the_cache_at_any_alignment():
    @pk.workunit
    def double(i, x, out):
        out[i] = 2 * x[i]

    x = np.arange(2**22 + 3.0)
    for start in (0, 1):
        out = np.zeros(len(x) + 2)
        double[len(x)](x, out[start:])
        assert np.array_equal(out, np.pad(2 * x, (start, 2 - start)))


def test_the_lowest_failure_wins_after_lanes_have_stored():
    @pk.workunit
    def twice(i, a, first, second, out):
        out[i] = 1
        out[i] += a[first[i]]
        out[i] += np.exp(a[second[i]])

    first, second = np.zeros((2, 64), int)
    first[21], second[18] = 77, 55
    with pytest.raises(IndexError, match="index 55"):
        twice[64](np.ones(5), first, second, np.zeros(64))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_that_a_square_root_gives(dtype):
    @pk.workunit
    def powers(i, x, out):
        out[i] = x[i] ** 1.5, x[i] ** 2.5, x[i] ** -0.5, x[i] ** -1.5, x[i] ** -2.5

    x = np.array([0, -0.0, np.inf, -np.inf, np.nan, -2, *np.geomspace(1e-9, 1e9, 40)], dtype)
    out = np.empty((len(x), 5), dtype)
    powers[len(x)](x, out)
    with np.errstate(all="ignore"):
        expected = np.float_power(x[:, None], [1.5, 2.5, -0.5, -1.5, -2.5])
    assert_allclose(out, expected, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
def test_division_by_constants(dtype):
    @pk.workunit
    def divide(i, x, quotients, rests):
        quotients[i], rests[i] = x[i] // 7, x[i] % 9

    limits = np.iinfo(dtype)
    x = np.append(np.arange(-40, 40).astype(dtype), np.array([limits.min, limits.max], dtype))
    quotients, rests = np.empty_like(x), np.empty_like(x)
    divide[len(x)](x, quotients, rests)
    assert_array_equal(quotients, x // 7)
    assert_array_equal(rests, x % 9)


def test_a_count_that_outgrows_32_bits_in_float32_lanes():
    @pk.workunit
    def count(i, x, out, trips):
        total, left = 2**29 - 5, x[i]
        for _ in range(trips):
            if left > 0:
                total += 16
        out[i] = total / 16

    x, out, trips = np.float32([1, 0] * 8), np.zeros(16, np.float32), 2**27
    count[16](x, out, trips)
    assert_allclose(out, 2**25 + trips * x, rtol=1e-6)


def test_sums_that_overflow_in_the_middle_of_a_run():
    @pk.workunit
    def divide(i, out, start, n):
        out[0, i], out[1, i] = (i + start) % n, (i + start) // n

    @pk.workunit
    def compare(i, out, start, limit):
        out[2, i], out[3, i] = i + start == limit, i + start < limit

    start, n, limit, out = 2**63 - 100, 1_000_003, 2**63 - 20, np.zeros((4, 400), int)
    divide[400](out, start, n)
    compare[400](out, start, limit)
    sums = np.arange(400) + start
    assert_array_equal(out, [sums % n, sums // n, sums == limit, sums < limit])


def test_a_lane_rounds_as_a_single_iteration_does():
    """Which iterations get lanes can follow an address, or the number of threads."""

    @pk.workunit
    def shift(i, x, out, a, b):
        out[0, i], out[1, i], out[2, i] = a * b + x[i], x[i] * x[i] - a * b, -(a * b) + x[i]

    x, (together, singly) = np.linspace(0.1, 3, 64), np.zeros((2, 3, 64))
    shift[64](x, together, 1.37, 0.731)
    for i in range(64):
        pk.parallel_for(pk.RangePolicy(i, i + 1), shift, x=x, out=singly, a=1.37, b=0.731)
    assert_array_equal(together, singly)
