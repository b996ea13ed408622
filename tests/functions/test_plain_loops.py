"""Plain `range` loops, which may be launched, and the blocks that their temporaries reuse."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk
from functions.plain import agrees, noise

LARGE = 200_000


@pytest.fixture
def on_cpu():
    if pk.get_default_space() is not pk.OpenMP or pk.devices()[0].kind != "cpu":
        pytest.skip("only a CPU launches plain loops")


def launches_of(function, *arguments):
    before = pk.stats()["launches"]
    agrees(function, *arguments)
    return pk.stats()["launches"] - before


@pk.jit
def shifted(target, source, distance):
    for i in range(len(target) - 1):
        target[i] = source[i + distance] / 2 + 1


def test_independent_trips_are_launched_only_if_there_are_many(on_cpu):
    assert launches_of(shifted, noise(100), noise(100), 1) == 0
    assert launches_of(shifted, noise(LARGE), noise(LARGE), 1) == 1


@pytest.mark.parametrize("distance", [-1, 0, 1])
def test_overlapping_arguments_keep_the_order(distance):
    found, expected = noise(LARGE), noise(LARGE)
    shifted(found, found, distance)
    shifted.py_func(expected, expected, distance)
    assert_array_equal(found, expected)


def test_an_argument_decides_whether_rows_are_independent(on_cpu):
    @pk.jit
    def eliminate(a, pivot, first):
        for i in range(first, len(a)):
            for j in range(a.shape[1]):
                a[i, j] -= a[pivot, j] / 4

    a = noise(400 * 300).reshape(400, 300)
    assert launches_of(eliminate, a, 3, 4) == 1
    assert launches_of(eliminate, a, 200, 4) == 0
    assert launches_of(eliminate, a, -1, 4) == 0


def test_a_negative_start_may_reach_an_element_twice():
    @pk.jit
    def count(x):
        for i in range(-len(x), len(x)):
            x[i] = x[i] * 2 + i

    agrees(count, np.arange(LARGE // 2))


def test_totals_go_on_from_their_earlier_values():
    @pk.jit
    def summary(x):
        total, high = 7, 5
        for i in range(len(x)):
            total += x[i] * x[i] % 5
            high = max(high, x[i] % 1001)
        return total, high

    agrees(summary, np.arange(LARGE))


def test_nothing_is_stored_after_an_error():
    @pk.jit
    def gather(out, x, at):
        for i in range(len(at)):
            out[i] = x[at[i]] + 1

    out, at = np.zeros(LARGE), np.zeros(LARGE, int)
    at[1000] = 9
    with pytest.raises(IndexError, match="9"):
        gather(out, np.zeros(3), at)
    assert_array_equal(out, np.arange(LARGE) < 1000)


def test_a_temporary_does_not_take_a_block_that_is_still_in_use():
    @pk.jit
    def history(x, steps):
        older, old, best = x.copy(), x.copy(), x.copy()
        for step in range(steps):
            new = np.zeros(len(x))
            new[step % 3 :: 2] += (older + old)[step % 3 :: 2]
            if step == 2:
                best = new[1:]
            older, old = old, new
        return older, old, best

    agrees(history, noise(7), 9)


def test_a_temporary_in_a_list_keeps_its_block():
    @pk.jit
    def prefixes(x):
        found = []
        for length in range(len(x), 0, -1):
            found.append(x[:length] * length)
        return found

    agrees(prefixes, noise(9))
