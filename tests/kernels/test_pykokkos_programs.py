"""Whole programs in PyKokkos' style, compiled and in the Debug space."""

# ruff: noqa: F821, UP006, UP035

import copy
import math
from typing import List

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk

pytestmark = pytest.mark.usefixtures("compiled_and_debug")


@pk.workload(y=pk.ViewTypeInfo(layout=pk.LayoutRight), A=pk.ViewTypeInfo(space=pk.HostSpace))
class Bilinear:
    """y'Ax over several matrices, at each depth of nesting."""

    def __init__(self, y, A, x):
        self.E: int = len(A)
        self.N: int = A.shape[1]
        self.M: int = A.shape[2]
        self.nrepeat: float = 2
        self.y: pk.View2D[pk.double] = pk.array(y)
        self.x: pk.View2D[pk.double] = pk.array(x)
        self.A: pk.View3D[pk.double] = pk.View(A.shape, pk.double)
        for e in range(self.E):
            for j in range(self.N):
                for i in range(self.M):
                    self.A[e][j][i] = A[e, j, i]
        self.staged: float = 0
        self.boxed: float = 0
        self.flat: float = 0
        self.seconds: float = 0

    @pk.main
    def run(self):
        timer = pk.Timer()
        room: int = pk.ScratchView1D[float].shmem_size(M)
        for i in range(self.nrepeat):
            self.staged = pk.parallel_reduce(
                "staged",
                pk.TeamPolicy(self.E, "auto", 32).set_scratch_size(0, pk.PerTeam(room)),
                self.through_scratch,
            )
        self.boxed = pk.parallel_reduce(pk.TeamPolicy(E, 2), self.over_a_box)
        self.flat = pk.parallel_reduce(
            pk.MDRangePolicy([0, 0, 0], [E, N, M], [1, 2, 2]),
            lambda e, j, i, acc: acc + y[e][j] * A[e][j][i] * self.x[e][i],
        )
        pk.fence()
        self.seconds = timer.seconds()

    @pk.workunit
    def through_scratch(self, team: pk.TeamMember, acc: pk.Acc[float]):
        e: int = team.league_rank()
        near: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(0), M)

        def stage(i: int):
            near[i] = x[e][i]

        if team.team_rank() == 0:
            pk.parallel_for(pk.ThreadVectorRange(team, M), stage)
        team.team_barrier()

        def row(j: int, row_acc: pk.Acc[float]):
            def element(i: int, element_acc: pk.Acc[float]):
                element_acc += A[e][j][i] * near[i]

            product: float = pk.parallel_reduce(pk.ThreadVectorRange(team, M), element)
            row_acc += y[e][j] * product

        total: float = pk.parallel_reduce(pk.TeamThreadRange(team, N), row)

        def add():
            nonlocal acc
            acc += total

        pk.single(pk.PerTeam(team), add)

    @pk.workunit
    def over_a_box(self, team: pk.TeamMember, acc: pk.Acc[float]):
        e: int = team.league_rank()

        def term(j: int, i: int, inner: pk.Acc[float]):
            inner += y[e][j] * A[e][j][i] * x[e][i]

        total: float = pk.parallel_reduce(pk.TeamThreadMDRange(team, N, M), term)
        if team.team_rank() == 0:
            acc += total


@pytest.mark.oclgrind
def test_bilinear_forms():
    random = np.random.default_rng(0).random
    y, a, x = random((3, 4)), random((3, 4, 5)), random((3, 5))
    workload = Bilinear(y, a, x)
    pk.execute(pk.ExecutionSpace.Default, workload)
    expected = np.einsum("ej,eji,ei", y, a, x)
    assert_allclose([workload.staged, workload.boxed, workload.flat], expected)
    assert 1 / workload.seconds > 0


class Points(pk.View):
    def __init__(self, x=0, y=3):
        super().__init__([x, y], pk.double, layout=pk.Layout.LayoutRight)


@pk.workload
class Cells:
    """Sorts points into cells, lists each one's neighbours, and grows the list if it is short."""

    def __init__(self, points, cutoff):
        self.N: int = len(points)
        self.x: pk.View2D[pk.double] = Points()
        self.id: pk.View1D[pk.int32] = pk.View([self.N + 2], pk.int32)
        self.x.resize(0, self.N + 2)
        self.x[: self.N, :] = points
        self.id[:] = range(self.N + 2)
        self.cutoff: float = cutoff
        self.side: int = 1 / cutoff
        self.order: pk.View1D[pk.int32] = pk.View([0], pk.int32)
        self.count_1d: pk.View1D[pk.int32] = pk.View([1], pk.int32)
        self.offsets_1d: pk.View1D[pk.int32] = pk.View([1], pk.int32)
        self.count: pk.View3D[pk.int32] = pk.View([3, 3, 3], pk.int32)
        self.offsets: pk.View3D[pk.int32] = pk.View([3, 3, 3], pk.int32)
        self.found: pk.View1D[pk.int32] = pk.View([self.N], pk.int32)
        self.neighbours: pk.View2D[pk.int32] = pk.View([self.N, 1], pk.int32)
        self.resize: pk.View1D[pk.int32] = pk.View([1], pk.int32)
        self.sort: bool = True
        self.passes = 0

    def build(self):
        while True:
            self.resize[0] = 0
            self.found.fill(0)
            pk.execute(pk.Default, self)
            if self.resize[0] <= self.neighbours.extent(1):
                return
            self.sort = False
            self.neighbours = pk.View([self.N, self.resize[0]], pk.int32)

    @pk.main
    def run(self) -> None:
        if sort:
            counts: List[int] = [side, side, side]
            low: List[float] = [0, 0, 0]
            high: List[float] = [1, 1, 1]
            keys = self.x[0 : self.N, :]
            op = pk.BinOp3D(keys, counts, low, high)
            sorter = pk.BinSort(keys, op)
            sorter.create_permute_vector()
            self.order = sorter.get_permute_vector()
            self.count_1d = sorter.get_bin_count()
            self.offsets_1d = sorter.get_bin_offsets()
            pk.parallel_for("unflatten", side * side * side, self.unflatten)
            sorter.sort(x)
            sorter.sort(id)
        pk.parallel_for("search", pk.TeamPolicy(side * side * side, "auto", 8), self.search)

    @pk.callback
    def count_passes(self):
        self.passes += 1

    @pk.workunit
    def unflatten(self, i: int) -> None:
        ix: int = i / (side * side)
        iy: int = (i // side) % side
        iz: int = i % side
        count[ix][iy][iz] = count_1d[i]
        offsets[ix][iy][iz] = offsets_1d[i]

    @pk.function
    def distance(self, i: int, j: int) -> float:
        dx: float = x[i][0] - x[j][0]
        dy: float = x[i][1] - x[j][1]
        dz: float = x[i][2] - x[j][2]
        return sqrt(dx * dx + dy * dy + dz * dz)

    @pk.workunit
    def search(self, team: pk.TeamMember) -> None:
        bx: int = team.league_rank() / (side * side)
        by: int = (team.league_rank() // side) % side
        bz: int = team.league_rank() % side
        first: int = offsets[bx][by][bz]

        def each_point(bi: int):
            i: int = first + bi
            if i >= N:
                return
            for cx in range(bx - 1, bx + 2):
                for cy in range(by - 1, by + 2):
                    for cz in range(bz - 1, bz + 2):
                        if cx < 0 or cy < 0 or cz < 0 or cx >= side or cy >= side or cz >= side:
                            continue
                        other: int = offsets[cx][cy][cz]

                        def each_other(bj: int):
                            j: int = other + bj
                            if i != j and self.distance(i, j) <= cutoff:
                                n: int = pk.atomic_fetch_add(found, [i], 1)
                                if n < neighbours.extent(1):
                                    neighbours[i][n] = j

                        pk.parallel_for(pk.ThreadVectorRange(team, count[cx][cy][cz]), each_other)

            def report():
                pk.atomic_fetch_max(resize, [0], found[i])

            pk.single(pk.PerThread(team), report)

        pk.parallel_for(pk.TeamThreadRange(team, count[bx][by][bz]), each_point)


def test_neighbour_lists_over_sorted_cells():
    points = np.random.default_rng(1).random((40, 3))
    cells = Cells(points, 0.3)
    twin = copy.deepcopy(cells)
    cells.build()
    order = cells.id[:40].data
    assert_array_equal(twin.x[:40, :], points[order])
    assert (cells.passes, len(cells.order), len(cells.count_1d)) == (2, 40, 27)
    distances = np.linalg.norm(points[order, None] - points[order], axis=2)
    for i, row in enumerate(cells.neighbours):
        near = set(np.flatnonzero(distances[i] <= 0.3)) - {i}
        assert sorted(row[: cells.found[i]]) == sorted(near)


@pk.workload
class Darts:
    def __init__(self, n):
        self.n: int = n
        self.pool: pk.Random_XorShift1024_Pool = pk.Random_XorShift1024_Pool(7, 16)
        self.first: pk.View1D[float] = pk.View([n], float)
        self.second: pk.View1D[float] = pk.View([n], float)
        self.dice: pk.View1D[pk.int32] = pk.View([n], pk.int32)
        self.hits: int = 0
        self.pi: float = 0

    @pk.main
    def run(self):
        pk.parallel_for(n, lambda i: pk.rand(float), first)
        pk.parallel_for(n, lambda i: pk.rand(float), second)
        pk.parallel_for(n, self.roll)
        self.hits = pk.parallel_reduce(n, lambda i, acc: acc + (hypot(first[i], second[i]) < 1))
        self.pi = self.area(hits)

    @pk.function
    def area(self, inside: int) -> float:
        whole: int = sqrt(16.5)
        return whole * inside / n

    @pk.workunit
    def roll(self, i: int):
        self.dice[i] = pk.rand(pk.uint32) % 6 + pk.rand(pk.int64) % 1


def test_a_pool_serves_the_lambdas_of_main_and_functions_run_on_the_host():
    darts = Darts(1000)
    pk.execute(pk.Default, darts)
    assert len({*darts.first, *darts.second}) == 2000 and set(darts.dice) == set(range(6))
    assert darts.pi == 4 * (np.hypot(darts.first, darts.second) < 1).sum() / 1000
    assert abs(darts.pi - math.pi) < 0.2


@pk.workload
class Compaction:
    def __init__(self, values):
        self.n: int = len(values)
        self.data: pk.View1D[int] = pk.array(np.int32(values))
        self.kept: pk.View1D[int] = pk.View([self.n], int)
        self.count: int = 0
        self.total: float = 0
        self.limit: int = 2

    @pk.main
    def run(self):
        self.count = pk.parallel_scan(self.n, self.keep)
        self.total = pk.parallel_scan("inclusive", n, self.accumulate)
        if self.count > n:
            limit: float = 0.5
            printf("never %f\n", limit)
        else:
            printf("%d of %d above %d\n", count, n, limit)
        for k in range(abs(-1)):
            pk.printf("%2.f %d\n", floor(total / 2) + log(1), k)
        pk.parallel_for(1, lambda i: pk.printf("%d\n", kept[i]))
        pk.fence()

    @pk.workunit
    def keep(self, i: int, acc: pk.Acc[int], last_pass: bool):
        if data[i] > limit:
            if last_pass:
                kept[acc] = data[i]
            acc += 1

    @pk.workunit
    def accumulate(self, i: int, acc: pk.Acc[pk.double], last_pass: bool):
        acc += self.data[i]
        if last_pass:
            self.data[i] = acc


def test_scans_and_output_in_main(capsys):
    workload = Compaction([3, 1, 4, 1, 5])
    pk.execute(pk.Default, workload)
    assert (list(workload.kept), list(workload.data)) == ([3, 4, 5, 0, 0], [3, 4, 8, 9, 14])
    assert capsys.readouterr().out == "3 of 5 above 2\n 7 0\n3\n"


@pk.workunit
def transpose_tiles(team, a, b, order, tile):
    across: int = (order + tile - 1) // tile
    top: int = team.league_rank() // across * tile
    left: int = team.league_rank() % across * tile
    unused: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(0))

    def row(i: int):
        def column(j: int):
            if top + i < order and left + j < order:
                b[top + i][left + j] += a[left + j][top + i]

        pk.parallel_for(pk.ThreadVectorRange(team, tile), column)

    pk.parallel_for(pk.TeamThreadRange(team, tile), row)


@pk.workunit
def block_prefix(team: pk.TeamMember, view: pk.View1D[int], size: int):
    rank: int = team.team_rank()
    at: int = team.league_rank() * team.team_size() + rank
    shared: pk.ScratchView1D[int] = pk.ScratchView1D(team.team_scratch(0), team.team_size())
    shared[rank] = view[at] if at < size else 0
    team.team_barrier()
    step: int = 1
    while step < team.team_size():
        earlier: int = 0
        if rank >= step:
            earlier = shared[rank - step]
        team.team_barrier()
        shared[rank] += earlier
        team.team_barrier()
        step *= 2
    if at < size:
        view[at] = shared[rank]


@pytest.mark.oclgrind
def test_standalone_team_workunits():
    a, b = np.arange(25.0).reshape(5, 5), np.zeros((5, 5))
    policy = pk.TeamPolicy(pk.ExecutionSpaceInstance(pk.Default), 4, 2, 8)
    pk.parallel_for(policy, transpose_tiles, a=a, b=b, order=np.int32(5), tile=3)
    assert_array_equal(b, a.T)
    view = pk.array(np.ones(40, np.int32))
    room = pk.PerTeam(pk.ScratchView1D[int].shmem_size(16))
    pk.parallel_for(
        pk.TeamPolicy(3, 16).set_scratch_size(0, room), block_prefix, view=view, size=40
    )
    assert_array_equal(view, np.arange(40) % 16 + 1)


@pytest.mark.filterwarnings("ignore:.*GPU")
def test_every_space_runs_and_the_switches_change_nothing(monkeypatch):
    @pk.workunit
    def double(i, acc, view):
        view[i] *= 2
        acc += view[i]

    for name in "PK_LOOP_FUSE", "PK_MEM_FUSE", "PK_RESTRICT", "PK_FUSE_ARGS", "PK_FUSION":
        monkeypatch.setenv(name, "trace")
    view = pk.View([4], float, pk.CudaSpace)
    view.fill(1)
    for times, space in enumerate(pk.ExecutionSpace, 1):
        total = pk.parallel_reduce(pk.RangePolicy(space, 0, 4), double, view=view)
        pk.flush()
        assert total == 4 * view[3] == 4 * 2**times
