"""What the Debug space offers beyond a kernel's meaning, which tests/kernels checks."""

import sys
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import granum as pk


@pytest.fixture(autouse=True)
def _in_the_debug_space():
    previous = pk.get_default_space()
    pk.set_default_space(pk.Debug)
    yield
    pk.set_default_space(previous)


def test_a_debugger_sees_the_users_lines_and_locals(monkeypatch):
    def halve(value):
        half = value // 2
        breakpoint()
        return half

    @pk.workunit
    def count(i, acc):
        acc += halve(i)

    def record():
        helper, kernel = sys._getframe(1), sys._getframe(2)
        lines = [entry.line for entry in traceback.extract_stack(helper, 2)]
        seen.append((*lines, helper.f_locals["half"], kernel.f_locals["acc"]))

    seen = []
    monkeypatch.setattr(sys, "breakpointhook", record)
    assert pk.parallel_reduce(pk.RangePolicy(4, 7), count) == 7
    lines = ("acc += halve(i)", "breakpoint()")
    assert seen == [(*lines, 2, 0), (*lines, 2, 2), (*lines, 3, 4)]


@pytest.mark.parametrize("size", [pk.AUTO, 3])
def test_teams_share_scratch_and_meet_at_barriers(size):
    @pk.workunit
    def mirror(team: pk.TeamMember, acc: pk.Acc[int], x, out):
        row, n = team.league_rank(), x.extent(1)
        tile: pk.ScratchView1D[pk.int32] = pk.ScratchView1D(team.team_scratch(0), n)

        def fill(k: int):
            tile[k] = x[row][k]

        def running(k: int, total: pk.Acc[int], final: bool):
            total += tile[n - 1 - k]
            if final:
                out[row][k] = total

        def add_total():
            acc += total  # noqa: F823

        acc += 1000
        pk.parallel_for(pk.TeamThreadRange(team, n), fill)
        team.team_barrier()
        pk.parallel_scan(pk.TeamThreadRange(team, n), running)
        total: int = pk.parallel_reduce(pk.ThreadVectorRange(team, n), lambda k, s: s + tile[k])
        pk.single(pk.PerTeam(team), add_total)

    x, out = np.arange(28.5, 0, -1)[:28].reshape(4, 7), np.zeros((4, 7))
    policy = pk.TeamPolicy(4, size).set_scratch_size(0, pk.PerTeam(32))
    threads = 4 * (1 if size is pk.AUTO else size)
    assert pk.parallel_reduce(policy, mirror, x=x, out=out) == 1000 * threads + np.floor(x).sum()
    assert_array_equal(out, np.floor(x)[:, ::-1].cumsum(axis=1))


def test_a_failing_thread_releases_its_team():
    @pk.workunit
    def overrun(team, out):
        team.team_barrier()
        out[team.team_rank()] = 1
        team.team_barrier()

    with pytest.raises(IndexError, match="index 2"):
        pk.parallel_for(pk.TeamPolicy(1, 4), overrun, out=np.zeros(2))


def test_bare_names_mean_members_and_math():
    @pk.functor
    class Waves:
        def __init__(self):
            self.sum: pk.int = 2.9
            self.data: pk.View2D[pk.real] = pk.View([3, 40], pk.float32)

        @pk.function
        def scaled(self, value: pk.real) -> pk.real:
            return value * sum

        @pk.workunit
        def fill(self, i: int):
            data[0][i] = self.scaled(floor(i / 3) + fmax(i, 0.5))  # noqa: F821
            data[1][i] = pk.cyl_bessel_j0(i * 2.0 - 9)  # noqa: F821
            data[2][i] = pk.cyl_bessel_j1(9 - i * 2.0)  # noqa: F821

    waves, i = Waves(), np.arange(40)
    pk.parallel_for(40, waves.fill)
    expected = [2 * (i // 3 + np.fmax(i, 0.5)), special.j0(2 * i - 9), special.j1(9 - 2 * i)]
    assert_allclose(waves.data, expected, rtol=1e-6)


def test_bad_arguments_are_named():
    @pk.workunit
    def scale(i, target: pk.View1D[pk.double], factor: float):
        target[i] *= factor

    frozen = np.broadcast_to(1.0, 3)
    for error, name, arguments in [
        (TypeError, "fator", {"target": np.ones(3), "fator": 2}),
        (TypeError, "factor", {"target": np.ones(3)}),
        (TypeError, "factor", {"target": np.ones(3), "factor": "2"}),
        (TypeError, "target", {"target": np.ones((3, 1)), "factor": 2}),
        (TypeError, "target", {"target": np.ones(3, np.float32), "factor": 2}),
        (ValueError, "target", {"target": frozen, "factor": 2}),
    ]:
        with pytest.raises(error, match=name):
            pk.parallel_for(3, scale, **arguments)


def test_a_reduction_without_source_says_so():
    body = eval("lambda i, total: total + i")
    with pytest.raises(pk.TranslationError, match="no source"):
        pk.parallel_reduce(pk.RangePolicy(pk.Debug, 0, 2), body)


def test_a_debugger_sees_a_whole_functions_lines_and_locals(monkeypatch):
    @pk.jit
    def running(x):
        sums = np.cumsum(x)
        for i in pk.prange(len(x)):
            breakpoint()
        return sums

    def record():
        frame = sys._getframe(1)
        line = traceback.extract_stack(frame, 1)[0].line
        seen.append((line, frame.f_locals["sums"][frame.f_locals["i"]]))

    seen = []
    monkeypatch.setattr(sys, "breakpointhook", record)
    running(np.array([3, 4]))
    assert seen == [("breakpoint()", 3), ("breakpoint()", 7)]


def test_broadcasting_functions_follow_their_types():
    @pk.vectorize(["int32(int32, int32)", "float32(float32, float64)"])
    def halved_sum(a, b):
        return (a + b) / 2 if a > 0 else 0

    column, row, out = np.int32([[0], [3]]), np.int16([2, 4]), np.zeros(2)
    assert_array_equal(halved_sum(column, row), np.int32([[0, 0], [2, 3]]), strict=True)
    assert_array_equal(halved_sum(np.float32([]), 1.0), np.float32([]), strict=True)
    assert halved_sum(row, 0.5, out=out) is out and out.tolist() == [1.25, 2.25]
    assert pk.jit(lambda x: halved_sum(x, x).sum())(row) == 6
    with pytest.raises(TypeError, match="no signature"):
        halved_sum(np.ones(2), 1)
