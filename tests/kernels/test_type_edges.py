"""Numbers that a type cannot hold: at joins of paths, in atomics and in counting functions."""

import math
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk


def interpreted_and_launched(kernel, count, shape, *arguments):
    expected, found = np.zeros((2, count, *shape))
    with np.errstate(over="ignore"):
        for i in range(count):
            kernel(i, expected, *arguments)
    kernel[count](found, *arguments)
    return found, expected


def test_a_float_beyond_float32_survives_a_join_with_one(compiled_and_debug):
    @pk.workunit
    def join(i, out, x, limit):
        best, tiny, given, nested = 1e300, 1e-300, limit, 0.0
        if i % 2:
            nested = -sys.float_info.max
        if x[i] > 0:
            best = tiny = given = nested = x[i]
        least = 1e300
        for k in range(i):
            least = min(least, x[k])
        listed, shown = [1e300, 2.0], [x[i], 1e300]
        listed[1] = x[i]
        out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4] = best, tiny, given, nested, least
        out[i, 5], out[i, 6], out[i, 7] = listed[i % 2], shown[i % 2], (x[i], 1e300)[i % 2]
        out[i, 8], out[i, 9] = max(x[i], 1e300), x[i] if i < 2 else -1e300
        out[i, 10] = (x[i] if i < 2 else 1e300 + 1j).real
        out[i, 11] = math.copysign(1e300, x[i])

    x = np.float32([-1, 2, -3, -4, 5])
    for limit in (7.0, 1e200, 7.0):
        assert_array_equal(*interpreted_and_launched(join, 5, [12], x, limit))


def test_ordinary_joins_stay_in_float32():
    @pk.workunit
    def fold(i, out, x, start):
        total, least, greatest, near = 0.0, math.inf, -1e30, start
        for k in range(len(x)):
            total += x[k]
            least, greatest = min(least, x[k]), max(greatest, x[k])
            near = near * 0.3 if x[k] > 0.1 else x[k]
        out[i, 0], out[i, 1] = isinstance(total, np.float32), isinstance(least, np.float32)
        out[i, 2], out[i, 3] = isinstance(greatest, np.float32), isinstance(near, np.float32)

    assert_array_equal(*interpreted_and_launched(fold, 1, [4], np.float32([0, 2, 3]), 0.1))


def test_a_negative_constant_survives_a_join_with_a_uint64(compiled_and_debug):
    @pk.workunit
    def join(i, out, x):
        found, listed = -1, [-1, -1]
        for k in range(i):
            if x[k] > 5:
                found = x[k]
        listed[0] = x[i]
        out[i, 0], out[i, 1], out[i, 2] = x[i] if i % 2 else -1, found, listed[i % 2]
        out[i, 3] = x[found % len(x)] if found >= 0 else 0

    assert_array_equal(*interpreted_and_launched(join, 4, [4], np.uint64([3, 2**62, 7, 0])))


def test_a_uint64_that_fits_no_join_raises():
    @pk.workunit
    def join(i, x, out):
        out[i] = x[i] if i else -1

    out = np.zeros(2)
    join[1](np.uint64([2**63, 2**63]), out)
    assert out[0] == -1
    with pytest.raises(OverflowError, match="no integer type holds both"):
        join[2](np.uint64([2**63, 2**63]), out)


def test_a_uint64_is_not_divided_by_a_negative_literal(compiled_and_debug):
    with pytest.raises(OverflowError, match="-2 is out of bounds for uint64"):
        pk.parallel_reduce(1, lambda i, acc: acc + np.uint64(i) // -2)


def test_counts_beyond_64_bits_raise():
    @pk.workunit
    def count(i, out, n):
        out[i] = math.comb(n, n // 2) if i else math.factorial(n)

    out = np.zeros(2, np.int64)
    count[2](out, 20)
    assert out.tolist() == [math.factorial(20), math.comb(20, 10)]
    for indices, n in (pk.RangePolicy(0, 1), 21), (pk.RangePolicy(1, 2), 67):
        with pytest.raises(OverflowError, match="does not fit"):
            count[indices](out, n)


@pytest.mark.parametrize("dtype", [np.int8, np.uint32])
def test_atomics_take_operands_beyond_the_elements_type(dtype, compiled_and_debug):
    @pk.workunit
    def update(i, x, low, high):
        pk.atomic_fetch_max(x, [0], low)
        pk.atomic_fetch_min(x, [1], high)
        pk.atomic_fetch_div(x, [2], high)
        pk.atomic_fetch_mod(x, [3], high)
        pk.atomic_fetch_rshift(x, [4], high)
        pk.atomic_fetch_mul(x, [5], 0.5)
        pk.atomic_fetch_max(x, [6], math.nan)
        pk.atomic_compare_exchange(x, [7], high + 62, 1)
        pk.atomic_fetch_max(x, [8], high)

    compiled, host = np.full((2, 9), 64, dtype)
    update[3](compiled, -129, 2**32 + 2)
    for i in range(3):
        update(i, host, -129, 2**32 + 2)
    assert_array_equal([compiled, host], [[64, 64, 0, 64, 0, 8, 64, 64, np.iinfo(dtype).max]] * 2)


def test_the_atomic_trait_divides_as_the_interpreter_does():
    @pk.workunit
    def halve(i, x):
        x[i] /= 2

    x = pk.View([2], pk.int32, trait=pk.Atomic)
    x[0], x[1] = -7, 7
    halve[2](x)
    assert list(x) == [int(-7 / 2), int(7 / 2)]
