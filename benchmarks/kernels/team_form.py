"""`y' A x` in Kokkos' manner: a team for each row, whose threads share the columns."""

import numpy as np

import granum as pk

from ..case import BANDWIDTH, Goal, Problem, benchmark
from ..data import uniform
from ..peers import prange


@benchmark("team-yax", dtypes=[np.float64], in_suite=False, goals=[Goal("gpu", BANDWIDTH, 0.8)])
def case(real, size):
    n = size(small=21, cpu=4096, gpu=16384)
    a, x, y = uniform((n, n), real), uniform(n, real, seed=1), uniform(n, real, seed=2)
    return Problem({"y": y, "a": a, "x": x}, y @ (a @ x), a.nbytes)


@case.version("granum")
def with_granum(workunit, y, a, x):
    @workunit
    def form(team: pk.TeamMember, acc: pk.Acc[float], y, a, x):
        i = team.league_rank()

        def product(j, partial):
            partial += a[i, j] * x[j]

        row = pk.parallel_reduce(pk.TeamThreadRange(team, len(x)), product)
        if team.team_rank() == 0:
            acc += y[i] * row

    return lambda: pk.parallel_reduce(pk.TeamPolicy(len(y), pk.AUTO), form, y=y, a=a, x=x)


@case.version("numba")
def with_numba(jit, y, a, x):
    @jit
    def form(y, a, x):
        total = 0.0
        for i in prange(len(y)):
            row = 0.0
            for j in range(len(x)):
                row += a[i, j] * x[j]
            total += y[i] * row
        return total

    return lambda: form(y, a, x)


@case.version("cupy")
def with_cupy(cp, y, a, x):
    return lambda: y.dot(a.dot(x)).item()
