"""Functors and workloads, written as PyKokkos programs are."""

# ruff: noqa: F821, UP006, UP035

import math
import traceback
from typing import List

import numpy as np
import pytest

import granum as pk

pytestmark = pytest.mark.parametrize("space", [pk.Default, pk.Serial, pk.Debug])

size = "a global that members hide"
COUNT = 10


@pk.workload
class Average:
    def __init__(self, n):
        self.size: pk.int = n
        self.whole: float = float(n)
        self.scale: float = 3
        self.data: pk.View1D[pk.double] = pk.View([n], pk.double)
        self.total: float = 0
        self.count: int = 0
        self.events = []

    @pk.main
    def run(self):
        timer = pk.Timer()
        root: int = sqrt(size) + 1
        root += 0.9
        half: double = 1
        steps: List[int] = [1.5, 2]
        pk.parallel_for(self.whole, lambda i: i * scale + root, data)
        for _ in range(2):
            pk.parallel_for(size, self.double)
            self.scale += 1
        self.total = pk.parallel_reduce(size, lambda i, acc: acc + data[i] * fabs(-scale))
        self.total /= size
        self.count = pk.parallel_reduce(pk.RangePolicy(0, size), lambda i, acc: acc + 0.5)
        count += 1
        printf("%d %s %s\n", root, half, steps)
        self.events.append(pk.get_default_space())
        self.seconds = timer.seconds()

    @pk.workunit
    def double(self, i: int):
        data[i] *= 2

    @pk.callback
    def second(self):
        self.events.append("second")

    @pk.callback
    def first(self):
        self.events.append("first")


def test_main(space, capsys):
    default, workload = pk.get_default_space(), Average(5)
    assert pk.execute(space, workload) is None
    expected = (np.arange(5) * 3 + 3) * 4
    assert list(workload.data) == list(expected)
    assert (workload.total, workload.count, workload.scale) == (expected.mean() * 5, 3, 5)
    assert workload.events == [default if space is pk.Default else space, "second", "first"]
    assert capsys.readouterr().out == "3 1.0 [1, 2]\n"
    assert workload.seconds > 0 and pk.get_default_space() is default


@pk.classtype
class Point:
    def __init__(self, x: float, y: float):
        self.x: float = x
        self.y: float = y

    def norm(self) -> float:
        return math.sqrt(self.x * self.x + self.y * self.y)


class Base:
    def __init__(self):
        self.n: int = 4
        self.__secret = 2

    @pk.main
    def run(self):
        def body(i: int, acc: pk.Acc[float]):
            p: Point = Point(3, n)
            acc += p.norm()

        self.result = pk.parallel_reduce(n, body) * self.__secret
        self.ratio = 1 // (n - self.limit)


def test_inherited_main_with_a_nested_function(space):
    @pk.workload
    class Derived(Base):
        limit = 0

    workload = Derived()
    pk.execute(space, workload)
    assert workload.result == 40
    workload.limit = 4
    with pytest.raises(ZeroDivisionError) as caught:
        pk.execute(space, workload)
    assert traceback.extract_tb(caught.tb)[-1].line == "self.ratio = 1 // (n - self.limit)"
    assert pk.get_default_space() is pk.OpenMP


@pk.functor
class Draws:
    def __init__(self, seed):
        self.pool: pk.Random_XorShift64_Pool = pk.Random_XorShift64_Pool(seed, 8)
        self.out: pk.View1D[float] = pk.View([500], float)

    @pk.workunit
    def draw(self, i: int):
        self.out[i] = pk.rand(float)


def test_a_pool_moves_on_and_repeats_from_its_seed(space):
    def two_launches(seed):
        draws, results = Draws(seed), []
        for _ in range(2):
            pk.parallel_for(pk.RangePolicy(space, 0, 500), draws.draw)
            results.append(list(draws.out))
        return results

    first, second = two_launches(1)
    assert len({*first, *second, *two_launches(2)[0]}) == 1500
    assert [first, second] == two_launches(1)
    assert min(first) >= 0 and max(first) < 1 and abs(np.mean(first) - 0.5) < 0.06


@pk.workload
class Rows:
    def __init__(self, matrix):
        self.matrix: pk.View2D[float] = pk.array(matrix)
        self.total: float = 0

    @pk.main
    def run(self):
        room: int = pk.ScratchView1D[float].shmem_size(3)
        policy = pk.TeamPolicy(4, "auto", 8).set_scratch_size(0, pk.PerTeam(room))
        self.total = pk.parallel_reduce("rows", policy, self.row)

    @pk.workunit
    def row(self, team: pk.TeamMember, acc: pk.Acc[float]):
        squares: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(0), 3)

        def square(j: int):
            squares[j] = self.matrix[team.league_rank()][j] ** 2

        def add():
            nonlocal acc
            acc += squares[0] + squares[1] + squares[2]

        pk.parallel_for(pk.TeamThreadRange(team, 3), square)
        team.team_barrier()
        pk.single(pk.PerTeam(team), add)


def test_teams_with_scratch(space):
    matrix = np.arange(12.0).reshape(4, 3)
    workload = Rows(matrix)
    pk.execute(space, workload)
    assert workload.total == (matrix**2).sum()


@pk.workload
class Loose:
    def __init__(self):
        self.n: int = 6
        self.out: pk.View1D[float] = pk.View([6], float)

    @pk.main
    def run(self):
        pk.parallel_for(pk.RangePolicy(0, n / 2), fill)
        self.total = pk.parallel_reduce(n, lambda i, acc: acc + self.shifted(i))
        self.largest = math.fmax(n, 2) + math.round(1.2)

    @pk.function
    def shifted(self, i: int) -> int:
        return i + n

    @pk.workunit
    def fill(self, i: int):
        table: List[List[int]] = [[1.5, 2], [3, 4]]
        table[1][0] = 7.9
        lacking: float = math.fmax(i, 1) + math.fmin(i, 1) + math.tgamma(3) + math.round(1.2)
        out[i] = shifted(i) + table[0][0] + table[1][0] + lacking


def test_bare_methods_whole_floats_and_the_math_that_python_lacks(space):
    workload = Loose()
    pk.execute(space, workload)
    assert list(workload.out) == pytest.approx([18, 20, 22, 0, 0, 0])
    assert (workload.total, workload.largest) == (51, 7)


class Unmarked:
    def __init__(self):
        self.COUNT = 1

    @pk.workunit
    def add(self, i, acc, other):
        acc += COUNT + other.count()


class Passed:
    def __init__(self):
        self.COUNT: int = 2

    def count(self):
        return COUNT


def test_only_a_functors_annotated_members_hide_globals(space):
    policy = pk.RangePolicy(space, 0, 1)
    assert pk.parallel_reduce(policy, Unmarked().add, other=Passed()) == 2 * COUNT
