"""Atomic updates: none is lost, and each returns what it replaced."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

SIZE = 3001


@pytest.mark.parametrize(
    "dtype",
    [
        np.uint8,
        np.int16,
        pytest.param(np.int32, marks=pytest.mark.oclgrind),
        np.uint64,
        np.float32,
        np.float64,
    ],
)
def test_contended_updates_all_land(dtype):
    @pk.workunit
    def gather(i, bins, x, out):
        pk.atomic_add(out, [0, bins[i]], x[i])
        pk.atomic_increment(out, [1, bins[i]])
        pk.atomic_fetch_sub(out, [2, bins[i]], x[i])
        pk.atomic_fetch_min(out, [3, bins[i]], x[i])
        pk.atomic_fetch_max(out, [4, bins[i]], x[i])

    random = np.random.default_rng(0)
    bins, x = random.integers(-7, 7, SIZE), random.integers(1, 120, SIZE).astype(dtype)
    out, expected = np.full((2, 5, 7), 50, dtype)
    pk.parallel_for(SIZE, gather, bins=bins, x=x, out=out)
    ufuncs = [np.add, np.add, np.subtract, np.minimum, np.maximum]
    for row, ufunc, operand in zip(expected, ufuncs, [x, np.ones_like(x), x, x, x], strict=True):
        ufunc.at(row, bins, operand)
    assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64])
def test_each_operation_returns_the_old_value(dtype):
    @pk.workunit
    def apply(i, x, old):
        old[0, i] = pk.atomic_fetch_add(x, [0, i], 3)
        old[1, i] = pk.atomic_fetch_sub(x, [1, i], 3)
        old[2, i] = pk.atomic_fetch_mul(x, [2, i], 3)
        old[3, i] = pk.atomic_fetch_div(x, [3, i], 3)
        old[4, i] = pk.atomic_fetch_mod(x, [4, i], 3)
        old[5, i] = pk.atomic_fetch_min(x, [5, i], 30)
        old[6, i] = pk.atomic_fetch_max(x, [6, i], 30)
        old[7, i] = pk.atomic_fetch_and(x, [7, i], 6)
        old[8, i] = pk.atomic_fetch_or(x, [8, i], 6)
        old[9, i] = pk.atomic_fetch_xor(x, [9, i], 6)
        old[10, i] = pk.atomic_fetch_lshift(x, [10, i], 2)
        old[11, i] = pk.atomic_fetch_rshift(x, [11, i], 2)
        old[12, i] = pk.atomic_compare_exchange(x, [12, i], 25, 1)

    v = np.arange(20, 55, dtype=dtype)
    x, old = np.tile(v, (13, 1)), np.zeros((13, len(v)), dtype)
    pk.parallel_for(len(v), apply, x=x, old=old)
    assert_array_equal(old, np.tile(v, (13, 1)))
    assert_array_equal(x[:7], [v + 3, v - 3, v * 3, v // 3, v % 3, v.clip(max=30), v.clip(min=30)])
    assert_array_equal(x[7:], [v & 6, v | 6, v ^ 6, v << 2, v >> 2, np.where(v == 25, 1, v)])


def test_floats_multiply_divide_and_exchange():
    @pk.workunit
    def scale(i, x, winners):
        pk.atomic_fetch_mul(x, [0], 2)
        pk.atomic_fetch_div(x, [1], 2)
        if pk.atomic_compare_exchange(x, [2], 3.0, -1.0) == 3.0:
            pk.atomic_increment(winners, [0])

    x, winners = np.full(3, 3.0), np.zeros(1, np.int32)
    pk.parallel_for(500, scale, x=x, winners=winners)
    assert [*x, *winners] == [3 * 2.0**500, 3 * 2.0**-500, -1, 1]


@pytest.mark.oclgrind
def test_a_counter_hands_out_distinct_slots():
    @pk.workunit
    def collect(i, count, slots):
        if i % 3 == 0:
            slots[pk.atomic_fetch_add(count, [0], 1)] = i

    count, slots = pk.View([1], int), pk.View([SIZE], int)
    pk.parallel_for(SIZE, collect, count=count, slots=slots)
    assert sorted(np.asarray(slots)[: count[0]]) == list(range(0, SIZE, 3))


def test_the_atomic_trait_covers_plain_updates():
    @pk.workunit
    def histogram(i, counts):
        counts[i * i % 5] += 1

    counts = pk.View([5], pk.int64, trait=pk.Atomic)
    pk.parallel_for(SIZE, histogram, counts=counts)
    assert_array_equal(counts, np.bincount(np.arange(SIZE) ** 2 % 5))


@pytest.mark.once
def test_the_host_divides_integers_as_a_kernel_does():
    x = np.array([-7, 2**62 + 2])
    for at in range(2):
        pk.atomic_fetch_div(x, [at], 2)
    assert x.tolist() == [-7 // 2, 2**61 + 1]


@pytest.mark.parametrize("space", [pk.Debug, pk.ExecutionSpace.Default])
def test_a_uint64_takes_negative_operands_exactly(space):
    @pk.workunit
    def subtract(i, out, x):
        pk.atomic_fetch_sub(out, [0], x[i])

    out, x = np.zeros(1, np.uint64), np.array([3, 4, -2], np.int32)
    pk.parallel_for(pk.RangePolicy(space, 0, 3), subtract, out=out, x=x)
    assert out[0] == 2**64 - 5
