"""Arrays of a run-time size inside workunits."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk
from functions.plain import noise
from kernels.interpreter import agrees_with_the_interpreter


def time_warping(i, x, y, out):
    n, m = x.shape[1], len(y)
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0
    for a in range(n):
        for b in range(m):
            best = min(cost[a, b], cost[a, b + 1], cost[a + 1, b])
            cost[a + 1, b + 1] = abs(x[i, a] - y[b]) + best
    out[i] = cost[n, m]


def test_time_warping_of_long_series():
    for n, m in (300, 300), (1100, 70):
        agrees_with_the_interpreter(time_warping, 2, noise(2, n), noise(m), np.zeros(2))


@pytest.mark.oclgrind
def test_time_warping_of_many_series(compiled_and_debug):
    agrees_with_the_interpreter(time_warping, 70, noise(70, 5), noise(6), np.zeros(70))


@pytest.mark.oclgrind
def test_lengths_that_come_from_data(compiled_and_debug):
    def describe(i, x, start, out):
        row = x[start[i] : start[i + 1]]
        centred = row - row.mean()
        above = centred[centred >= 0]
        centred[centred < 0] = 0
        order = np.argsort(row)
        out[i] = np.median(row), np.sort(above)[0], order[-1], len(above), centred.sum()

    start = np.cumsum([0, 1, 2, 17, 150, 3])
    agrees_with_the_interpreter(describe, 5, noise(start[-1]), start, np.zeros((5, 5)))


def test_names_share_and_swap_arrays(compiled_and_debug):
    def pascal(i, n, out):
        old, new = np.zeros(n + i), np.zeros(n + i)
        chosen = old if i % 2 else new
        chosen[0] = old[1] = 1
        for _ in range(n):
            new[1:] = old[1:] + old[:-1]
            old, new = new, old
        out[i] = old[n // 2], chosen.sum()

    agrees_with_the_interpreter(pascal, 4, 9, np.zeros((4, 2)))


def test_a_long_row_is_sorted():
    @pk.workunit
    def sort_rows(i, x):
        x[i] = np.sort(x[i])

    x = noise(3, 200_000)
    sort_rows[3](x)
    assert_array_equal(x, np.sort(noise(3, 200_000)))


def test_a_loop_reuses_the_room_of_its_arrays():
    @pk.workunit
    def count(i, acc: pk.Acc[int], n, trips):
        for trip in range(trips):
            work = np.empty(n + trip % 2, np.int64)
            work[trip] = 1
            acc += work[trip * (i + 1) // (i + 1)]

    # Together they would take 16 GB.
    assert count[2](100_000, 20_000) == 40_000


def test_exhaustion_is_a_memory_error(compiled_and_debug):
    @pk.workunit
    def ends(i, lengths, out):
        work = np.zeros(lengths[i])
        work[-1] = i
        out[i] = work[len(work) // (i + 2)] + work[-1]

    out = np.zeros(2)
    with pytest.raises(MemoryError):
        ends[2](np.array([5, 2**56]), out)
    with pytest.raises(ValueError, match=r"negative|-1"):
        ends[2](np.array([5, -1]), out)
    ends[2](np.array([5, 9]), out)
    assert out.tolist() == [0, 1]


@pytest.mark.once
def test_a_team_has_none():
    @pk.workunit
    def body(team, out, n):
        work = np.ones(n)
        work[0] = 2
        out[team.league_rank()] = work.sum()

    with pytest.raises(pk.TranslationError, match="scratch"):
        pk.parallel_for(pk.TeamPolicy(2, 1), body, out=np.zeros(2), n=5000)
