"""One element under two names: views of one buffer, and indices that count from the end."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk
from kernels.interpreter import agrees_with_the_interpreter


@pytest.mark.parametrize(
    ("number", "word"), [(np.float64, np.int64), (np.float32, np.uint32), (np.int64, np.float64)]
)
def test_a_store_through_a_view_of_another_type_is_seen(number, word):
    @pk.workunit
    def clear(i, x, bits, order, out):
        x[i] = 2
        bits[i] = 0
        out[0, i] = x[i]
        k = order[i]
        if k % 3:
            x[i] = 4
            bits[i + k - k] = 0
        out[1, i] = x[i]

    x, out = np.ones(131, number), np.ones((2, 131), number)
    clear[131](x, x.view(word), np.arange(131), out)
    assert_array_equal(out, 0)


def test_a_view_with_narrower_elements_sees_and_changes_the_halves():
    def swap(i, x, halves, out):
        x[i] = i + 0.5
        for k in range(2):
            out[i, k] = halves[2 * i + k]
            halves[2 * i + k] = 0
        out[i, 2] = x[i]

    x, out = np.ones(131), np.ones((131, 3))
    pk.workunit(swap)[131](x, x.view(np.int32), out)
    assert_array_equal(out[:, :2], (np.arange(131) + 0.5).view(np.int32).reshape(131, 2))
    assert_array_equal(out[:, 2], 0)


def from_minus_one(i, a, n):
    for j in range(-1, n):
        a[i, j] += 1


def shifted_below_zero(i, a, n):
    for j in range(n + 3):
        a[i, j - 3] += j


def twice_round(i, a, n):
    for j in range(n - 1, -n - 1, -1):
        a[i, j] = 2 * a[i, j] + j


def odd_and_even_meet(i, a, n):
    for j in range(1, 16):
        a[i, 2 * j] = a[i, 2 * j - 35] + 1


def last_column_by_two_names(i, a, n):
    for j in range(n):
        a[i, -1] += j
        a[i, n - 1] *= 0.5


@pytest.mark.parametrize(
    "function",
    [from_minus_one, shifted_below_zero, twice_round, odd_and_even_meet, last_column_by_two_names],
)
def test_trips_that_meet_through_a_negative_index_keep_their_order(function):
    agrees_with_the_interpreter(function, 200, np.arange(200.0 * 33).reshape(200, 33), 33)


def scale_ragged_rows(i, start, values, totals):
    total = 0.0
    for k in range(start[i, 0], start[i, 1]):
        values[i, k] = 2 * values[i, k] + 1
        total += values[i, k]
    totals[i] = total


def test_only_the_rows_that_wrap_around_need_their_order():
    start = np.array([(0, 33), (-33, 0), (-5, 33), (-33, 33), (7, 2)] * 40)
    values = np.arange(200.0 * 33).reshape(200, 33)
    agrees_with_the_interpreter(scale_ragged_rows, 200, start, values, np.zeros(200))
