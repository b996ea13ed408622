"""Reductions and scans."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

# Either side of the widths of lanes, work-groups and blocks.
SIZES = [1, 2, 7, 8, 9, 33, 255, 256, 257, 1025, 4099]


@pk.workunit
def extremes(
    i, low: pk.Min[float], high: pk.Max[float], first: pk.MinLoc[float], last: pk.MaxLoc[float], x
):
    low.join(x[i])
    high.join(x[i])
    first.join(x[i], i)
    last.join(x[i], i)


@pk.workunit
def prefix_sums(i, acc: pk.Acc[int], final, x, before):
    if final:
        before[i] = acc
    acc += x[i]
    if final:
        x[i] = acc


@pytest.mark.oclgrind
def test_every_update_of_a_sum_counts():
    @pk.workunit
    def count(i, acc):
        acc += 1
        if i >= 15:
            acc += 2

    total = pk.parallel_reduce(20, count)
    assert (total, type(total)) == (30, float)
    assert pk.parallel_reduce("labelled", 20, count, 12) == 42


def test_sums_in_loops_branches_and_before_a_return():
    @pk.workunit
    def tally(i, acc: pk.Acc[int], x):
        for k in range(i % 5):
            acc = acc + k * x[i]
        if x[i] % 3 == 0:
            acc -= 2**40
            return
        acc += 1

    for n in SIZES:
        x = np.random.default_rng(n).integers(-99, 99, n)
        terms = [sum(range(i % 5)) * v + (1 if v % 3 else -(2**40)) for i, v in enumerate(x)]
        total = pk.parallel_reduce(n, tally, x=x)
        assert (total, type(total)) == (sum(terms), int)


def test_accumulators_have_their_own_types_and_come_back_in_order():
    @pk.workunit
    def several(i, plain, word: pk.Acc[pk.int32], product: pk.Prod[int], low: pk.Min[pk.uint8], x):
        plain += x[i]
        word += 2**30
        product *= i % 3 + 1
        low.join(200 - i)

    x = np.full(37, 0.1, np.float32)
    plain, word, product, low = pk.parallel_reduce(37, several, x=x)
    assert plain == x.sum(dtype=np.float64)
    assert (word, product, low) == (2**30, math.prod(i % 3 + 1 for i in range(37)), 164)
    assert pk.parallel_reduce(0, several, x=x) == (0, 0, 1, 255)


@pytest.mark.oclgrind
def test_extremes_take_the_lowest_index_of_a_tie():
    for n in SIZES:
        x = np.random.default_rng(n).integers(-20, 20, n).astype(float)
        expected = (x.min(), x.max(), (x.min(), x.argmin()), (x.max(), x.argmax()))
        assert pk.parallel_reduce(n, extremes, x=x) == expected


def test_nan_wins_an_extreme_and_infinity_has_a_place():
    x = np.arange(300.0)
    x[[77, 203]] = math.nan
    low, high, first, last = pk.parallel_reduce(300, extremes, x=x)
    assert_array_equal([low, high, *first, *last], [x.min(), x.max(), *[math.nan, 77] * 2])
    assert pk.parallel_reduce(50, extremes, x=np.full(50, math.inf))[2] == (math.inf, 0)


def test_integer_extremes_are_exact():
    @pk.workunit
    def bounds(i, low: pk.MinLoc[int], high: pk.Max[pk.uint64], x):
        if i % 2:
            low.join(x[i], 1000 - i)
        high.join(x[i])

    x = 2**62 + np.arange(100) % 7
    assert pk.parallel_reduce(100, bounds, x=x) == ((2**62, 1000 - 91), 2**62 + 6)


def test_a_float_sum_is_accurate_and_the_same_every_time():
    @pk.workunit
    def dot(i, acc, x, y):
        acc += x[i] * y[i]

    x, y = np.random.default_rng(0).random((2, 20_011))
    totals = {pk.parallel_reduce(len(x), dot, x=x, y=y) for _ in range(4)}
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(math.fsum(x * y), rel=1e-13)


def test_serial_has_one_running_accumulator():
    @pk.workunit
    def compact(i, count: pk.Acc[int], x, kept):
        if x[i] % 3 == 0:
            kept[count] = x[i]
            count += 1

    x, kept = np.random.default_rng(0).integers(0, 99, 3000), np.zeros(3000, np.int64)
    count = pk.parallel_reduce(pk.RangePolicy(pk.Serial, 0, 3000), compact, x=x, kept=kept)
    assert_array_equal(kept[:count], x[x % 3 == 0])


@pytest.mark.oclgrind
def test_scans_exclusive_and_inclusive_in_place():
    for n in SIZES:
        values = np.random.default_rng(n).integers(-9, 99, n)
        x, before = values.copy(), np.zeros(n, np.int64)
        assert pk.parallel_scan(n, prefix_sums, x=x, before=before) == values.sum()
        assert_array_equal(x, values.cumsum())
        assert_array_equal(before, values.cumsum() - values)


def test_a_scan_compacts_part_of_a_range():
    @pk.workunit
    def select(i, acc, final, x, kept):
        if x[i] < 0.3:
            if final:
                kept[int(acc)] = i
            acc += 1

    x, kept = np.random.default_rng(1).random(9001), np.zeros(9001, np.int32)
    count = pk.parallel_scan(pk.RangePolicy(100, 9001), select, x=x, kept=kept)
    assert_array_equal(kept[: int(count)], 100 + np.flatnonzero(x[100:] < 0.3))


def test_a_scan_of_products():
    @pk.workunit
    def factorials(i, acc: pk.Prod[int], final, out):
        acc *= i + 1
        if final:
            out[i] = acc

    out = np.zeros(20, np.int64)
    assert pk.parallel_scan(20, factorials, out=out) == math.factorial(20)
    assert out.tolist() == [math.factorial(n) for n in range(1, 21)]


@pytest.mark.oclgrind
def test_empty_ranges_run_nothing_and_give_the_identity():
    @pk.workunit
    def fill(i, x):
        x[i] = 1

    nothing, untouched = np.zeros(0, np.int64), np.zeros(5, np.int64)
    pk.parallel_for(0, fill, x=nothing)
    pk.parallel_for(pk.RangePolicy(4, 2), fill, x=untouched)
    assert not untouched.any()
    assert pk.parallel_scan(0, prefix_sums, x=nothing, before=nothing.copy()) == 0
    assert pk.parallel_reduce(0, lambda i, acc: acc + nothing[i]) == 0
    assert pk.parallel_reduce(0, extremes, x=np.zeros(0))[:2] == (math.inf, -math.inf)
