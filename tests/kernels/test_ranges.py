"""Each index of a range runs once, and no other does."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk


@pytest.mark.oclgrind
def test_a_range_may_begin_anywhere():
    @pk.workunit
    def visit(i, visits, origin):
        visits[i - origin] += 1

    for begin, size in [(0, 1), (3, 15), (-7, 16), (5, 17), (2**40, 129), (-(2**40), 1031)]:
        visits = np.zeros(size + 2, np.int32)
        pk.parallel_for(pk.RangePolicy(begin, begin + size), visit, visits=visits, origin=begin - 1)
        assert visits.tolist() == [0, *[1] * size, 0]


@pytest.mark.oclgrind
@pytest.mark.parametrize("order", ["C", "F"])
def test_two_axes(order):
    @pk.workunit
    def visit(i, j, grid):
        grid[i, j] += 100 * i + j + 1

    boxes = [([0, 0], [40, 70]), ([1, 3], [39, 20]), ([5, 9], [6, 70]), ([2, 4], [37, 5])]
    for begin, end in [*boxes, ([3, 3], [3, 9]), ([9, 9], [2, 2])]:
        grid, expected = np.zeros((40, 70), np.int64, order), np.zeros((40, 70), np.int64)
        pk.parallel_for(pk.MDRangePolicy(begin, end), visit, grid=grid)
        box = tuple(map(slice, begin, end))
        expected[box] = np.add.outer(100 * np.arange(40), np.arange(70) + 1)[box]
        assert_array_equal(grid, expected)


def test_a_stencil_on_three_axes():
    @pk.workunit
    def laplace(i, j, k, u, out):
        along_k = u[i, j, k - 1] + u[i, j, (k + 1) % u.shape[2]]
        out[i, j, k] = u[i - 1, j, k] + u[i + 1, j, k] + u[i][j - 1][k] + along_k - 5 * u[i, j, k]

    u = np.random.default_rng(0).integers(0, 99, (6, 5, 19)).astype(float)
    out = np.zeros_like(u)
    pk.parallel_for(pk.MDRangePolicy([1, 0, 0], [5, 5, 19]), laplace, u=u, out=out)
    shifts = [(1, 0), (-1, 0), (1, 1), (1, 2), (-1, 2)]
    assert_array_equal(out[1:5], (sum(np.roll(u, *shift) for shift in shifts) - 5 * u)[1:5])
    assert not out[[0, 5]].any()


def test_a_reduction_on_five_axes():
    @pk.workunit
    def weigh(a, b, c, d, e, total: pk.Acc[int], top: pk.Max[int], x):
        total += x[a, b, c, d, e] * (a + e)
        top.join(x[a, b, c, d, e])

    x = np.random.default_rng(0).integers(0, 10**6, (3, 2, 4, 3, 9))
    result = pk.parallel_reduce(pk.MDRangePolicy([0, 0, 1, 0, 2], x.shape), weigh, x=x)
    a, *_, e = np.indices(x.shape)
    assert result == ((x * (a + e))[:, :, 1:, :, 2:].sum(), x[:, :, 1:, :, 2:].max())


def test_serial_runs_in_ascending_order():
    @pk.workunit
    def accumulate(i, x):
        x[i] += x[i - 1]

    x = np.arange(5000)
    pk.parallel_for(pk.RangePolicy(pk.Serial, 1, 5000), accumulate, x=x)
    assert_array_equal(x, np.arange(5000).cumsum())


@pytest.mark.skipif(os.environ.get("GRANUM_DEVICE") == "debug", reason="hours in the interpreter")
def test_more_indices_than_32_bits_can_count():
    @pk.workunit
    def mark_last(i, n, out):
        if i == n - 1:
            out[0] = i

    out = pk.View([1], pk.int64)
    pk.parallel_for(2**31 + 8, mark_last, n=2**31 + 8, out=out)
    assert out[0] == 2147483655
