"""Races that only a launch's numbers or memory reveal, and the cures that warnings show.

`crates/passes/tests/races.rs` has the forms of kernel that do and do not get a warning.
"""

import contextlib

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import granum as pk

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("error::granum.RaceWarning")]


def warns(*texts):
    """The warning is an error here, so the launch does not run and the next one warns again."""
    return pytest.raises(pk.RaceWarning, match="(?s)" + ".*".join(texts))


def test_a_distance_that_is_an_argument_warns_only_when_iterations_meet():
    @pk.workunit
    def shift(i, a, d):
        a[i] += a[i - d]

    a, upper = np.ones(16), pk.RangePolicy(8, 16)
    for d in 0, 8, 0, 8:
        shift[upper](a, d)
    assert_array_equal(a, [1] * 8 + [7] * 8)
    for d in 1, 7:
        with warns("neighbour-race", r"a\[i - d\]", "help: read from one array"):
            shift[upper](a, d)


def test_many_harmless_launches_do_not_hide_a_later_race():
    @pk.workunit
    def shift(i, a, d):
        a[i] += a[i + d]

    a = np.zeros(100)
    for d in [*range(8, 40)] * 50:
        shift[8](a, d)
    with warns("neighbour-race"):
        shift[8](a, 3)


def test_a_stencil_warns_when_it_is_given_one_array_twice():
    @pk.workunit
    def smooth(i, old, new):
        new[i + 1] = (old[i] + old[i + 2]) / 2

    u, v, view = np.ones(20), np.ones(20), pk.View([20])
    smooth[18](u, v)
    smooth[18](v, u)
    smooth[8](u[:10], u[10:])
    for old, new in (u, u), (view, view), (u[::-1], u), (u[:], u[:]):
        with warns("`old` and `new` share memory", r"help: .*old\.copy\(\)"):
            smooth[18](old, new)


def test_shared_memory_is_no_race_if_each_iteration_keeps_to_its_own():
    @pk.workunit
    def double(i, j, x, y):
        y[i, j] = 2 * x[i, j]

    a = np.ones((6, 6))
    double[6, 6](a, a)
    double[6, 3](a[:, :3], a[:, 3:])
    double[6, 1](a[:, :3], a[:, 1:4])
    assert_array_equal(a, np.tile([2, 4, 2, 4, 4, 4], (6, 1)))
    for x, y in (a.T, a), (a[1:], a[:-1]), (a[:, :-1], a[:, 1:]):
        with warns("`x` and `y` share memory"):
            double[x.shape](x, y)


def test_an_element_with_two_indices_is_one_element():
    @pk.workunit
    def count(i, a):
        a[i] += 1

    a = np.zeros(8)
    count[pk.RangePolicy(-4, 4)](a)
    assert_array_equal(a, 1)
    with warns("unsynchronised-update"):
        count[pk.RangePolicy(-1, 8)](a)
    with warns("unsynchronised-update"):
        count[8](as_strided(a, strides=(0,)))


@pytest.mark.parametrize("shape", [(10, 10), (11, 8)])
def test_red_black_sweeps_warn_only_where_a_ring_of_odd_length_joins_one_colour(shape):
    @pk.workunit
    def sweep(i, jj, u, c):
        j = 1 + 2 * jj + (i + c) % 2
        u[i, j] = (u[i - 1, j] + u[(i + 1) % len(u), j] + u[i, j - 1] + u[i, j + 1]) / 4

    rows, columns = shape
    for c in 0, 1:
        with warns("neighbour-race") if rows % 2 else contextlib.nullcontext():
            sweep[rows, columns // 2 - 1](np.ones(shape), c)


def test_teams_race_with_each_other_but_share_their_own_rows():
    @pk.workunit
    def totals(team, a, out, step):
        e = team.league_rank()

        def double(j):
            a[e, j] *= 2

        pk.parallel_for(pk.TeamThreadRange(team, a.shape[1]), double)
        team.team_barrier()
        if team.team_rank() == 0:
            out[e * step] += a[e, 0] + a[e, -1]

    a, out, league = np.ones((3, 5)), np.zeros(3), pk.TeamPolicy(3, pk.AUTO)
    totals[league](a, out, 1)
    assert_array_equal(out, 4)
    with warns("unsynchronised-update"):
        totals[league](a, out, 0)


def test_a_row_or_an_array_for_each_iteration_cures_a_shared_work_array():
    @pk.workunit
    def local(i, x):
        work = np.zeros(100_000)
        work[0] = 2 * x[i]
        x[i] = work[0]

    @pk.workunit
    def shared(i, x, work):
        work[0] = 2 * x[i]
        x[i] = work[0]

    @pk.workunit
    def by_rows(i, x, work):
        work[i, 0] = 2 * x[i]
        x[i] = work[i, 0]

    x = np.arange(4.0)
    with warns("shared-work-array", r"a row of its own, as in `work\[i, k\]`"):
        shared[4](x, np.zeros(1))
    by_rows[4](x, np.zeros((4, 1)))
    local[4](x)
    assert_array_equal(x, [0, 4, 8, 12])
