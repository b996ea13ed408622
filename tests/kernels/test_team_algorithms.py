"""Scratch memory that a decorator reserves, and Kokkos' algorithms on it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

pytestmark = pytest.mark.usefixtures("compiled_and_debug")


@pk.workunit(scratch=[(pk.int64, lambda p: p.a.shape[1]), (pk.float32, lambda p: p.team_size, 1)])
def search_sums(team: pk.TeamMember, a, size, sums, bounds, ranks):
    r, n = team.league_rank(), a.shape[1]
    running: pk.ScratchView1D[pk.int64] = pk.ScratchView1D(team.team_scratch(0), n)
    ones: pk.ScratchView1D[pk.float32] = pk.ScratchView1D(team.team_scratch(1), team.team_size())

    def load(j):
        running[j] = a[r, j]

    def store(j):
        sums[r, j] = running[j]
        bounds[0, r, j] = pk.lower_bound(running, size, 2 * j - 1)
        bounds[1, r, j] = pk.upper_bound(running, size, 2 * j - 1)

    pk.parallel_for(pk.TeamThreadRange(team, n), load)
    pk.inclusive_scan(team, running, size)
    pk.parallel_for(pk.TeamThreadRange(team, n), store)
    ones[team.team_rank()] = 0.5
    pk.inclusive_scan(team, ones)
    ranks[r, team.team_rank()] = ones[team.team_rank()]


@pytest.mark.oclgrind
@pytest.mark.parametrize("threads", ["auto", 4])
def test_a_team_scans_and_searches_its_scratch(threads):
    a = np.random.default_rng(2).integers(0, 4, (3, 70))
    policy = pk.TeamPolicy(pk.get_default_space(), 3, threads, 2)
    for size in 70, 33, 0:
        sums, bounds, ranks = np.zeros_like(a), np.zeros((2, 3, 70)), np.zeros((3, 4))
        search_sums[policy](a, size, sums, bounds, ranks)
        assert_array_equal(sums, np.hstack([a[:, :size].cumsum(1), a[:, size:]]))
        for side, found in zip(("left", "right"), bounds, strict=True):
            wanted = 2 * np.arange(70) - 1
            assert_array_equal(found, [row[:size].searchsorted(wanted, side) for row in sums])
        assert ranks[2].tolist() == ([0.5, 1, 1.5, 2] if threads == 4 else [0.5, 0, 0, 0])


def test_scratch_sizes_are_checked():
    with pytest.raises(TypeError, match=r"\(dtype, size\)"):
        pk.workunit(scratch=(int, 4))
    with pytest.raises(ValueError, match="level"):
        pk.workunit(scratch=[(int, 4, 2)])
    kernel = pk.workunit(scratch=[(int, lambda p: p.n - p.league_size)])(lambda team, n: None)
    with pytest.raises(ValueError, match="negative, but it is -1"):
        pk.parallel_for(pk.TeamPolicy(3, 1), kernel, n=2)


def test_a_view_may_still_be_called_scratch():
    @pk.workunit(scratch=pk.ViewTypeInfo(trait=pk.Atomic))
    def count(i, scratch):
        scratch[0] += 1

    total = pk.array(np.zeros(1), space=pk.HostSpace)
    count[500](total)
    assert total[0] == 500


def test_a_scratch_size_sees_default_arguments():
    @pk.workunit(scratch=[(int, lambda p: p.n)])
    def fill(team, out, n=50):
        row = pk.ScratchView1D[int](team.team_scratch(0), n)
        row[n - 1] = 7
        out[0] = row[n - 1]

    out = np.zeros(1)
    pk.parallel_for(pk.TeamPolicy(1, 1), fill, out=out)
    assert out[0] == 7
