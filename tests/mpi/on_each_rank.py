"""Checks that every rank of a job runs. The first failure ends the job."""

import itertools
import math
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk
from granum import mpi

WORLD = MPI.COMM_WORLD


def whole(view):
    return WORLD.bcast(view.gather())


def spread(array, **options):
    view = mpi.View(array.shape, array.dtype, **options)
    view.scatter(array if WORLD.rank == WORLD.size - 1 else None, root=WORLD.size - 1)
    return view


def check_heat():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "heat_mpi.py"))
    field = example["main"]((13, 11, 7), 10)
    if WORLD.rank == 0:
        np.save("field.npy", field)


def check_ghosts():
    array = np.arange(1, 9 * 11 * 3 + 1, dtype=np.int32).reshape(9, 11, 3)
    for periodic, layout in itertools.product([False, True], [pk.LayoutRight, pk.LayoutLeft]):
        view = spread(array, ghosts=(2, 1, 0), periodic=(periodic, True, False), layout=layout)
        padded = np.pad(array, [(2, 2), (0, 0), (0, 0)], "wrap" if periodic else "constant")
        padded = np.pad(padded, [(0, 0), (1, 1), (0, 0)], "wrap")
        rows, columns, _ = view.block
        for i in range(rows.start - 2, rows.stop + 2):
            for j in range(columns.start - 1, columns.stop + 1):
                assert view[i, j, 2] == view[i][j][2] == padded[i + 2, j + 1, 2]
        assert_array_equal(view.local, array[view.block])
        assert_array_equal(whole(view), array)
        for outside in rows.start - 3, rows.stop + 2:
            with pytest.raises(IndexError, match=f"index {outside} "):
                view[outside, columns.start, 0]


def check_large_faces():
    """A rank in a GPU space packs its faces, and its neighbour on the host does not."""
    array = np.arange(70.0 * 9 * 66).reshape(70, 9, 66)
    padded = np.pad(array, [(1, 1), (2, 2), (1, 1)], "wrap")
    space = pk.CudaSpace if WORLD.rank == 1 else pk.HostSpace
    for axis, layout in itertools.product(range(3), [pk.LayoutRight, pk.LayoutLeft]):
        ranks = np.roll([WORLD.size, 1, 1], axis)
        options = {"ranks": ranks, "layout": layout, "space": space}
        view = spread(array, ghosts=(1, 2, 1), periodic=True, **options)
        rims = zip(view.block, (2, 4, 2), strict=True)
        expected = padded[tuple(slice(part.start, part.stop + rim) for part, rim in rims)]
        assert_array_equal(view._granum_held, expected)


@pk.workunit
def neighbours(i, j, u, out):
    out[i, j] = u[i - 1, j - 1] + 2 * u[i + 1, j] + 4 * u[i, j + 1]


def given_memory(zeros, to_host):
    """The blocks are the caller's own arrays, so results and ghosts must show in those."""
    array = np.arange(41.0 * 37).reshape(41, 37)
    expected = (
        np.roll(array, (1, 1), (0, 1)) + 2 * np.roll(array, -1, 0) + 4 * np.roll(array, -1, 1)
    )
    for ranks in (WORLD.size, 1), (1, WORLD.size):
        made = []

        def remembered(shape):
            made.append(zeros(shape))
            return made[-1]

        options = {"ghosts": 1, "periodic": True, "ranks": ranks, "array": remembered}
        u, out = (mpi.View(array.shape, **options) for _ in range(2))
        u.scatter(array)
        mpi.parallel_for(array.shape, neighbours, u=u, out=out)
        out.exchange()
        with_ghosts = tuple(slice(part.start, part.stop + 2) for part in out.block)
        assert_array_equal(to_host(made[1]), np.pad(expected, 1, "wrap")[with_ghosts])
        assert_array_equal(whole(out), expected)
    with pytest.raises(ValueError, match="with its ghosts"):
        mpi.View(array.shape, array=zeros((2, 2)))


def check_given_memory():
    given_memory(np.zeros, np.asarray)


def gpu_arrays():
    import cupy
    import torch

    given_memory(cupy.zeros, cupy.asnumpy)
    given_memory(lambda shape: torch.zeros(shape, dtype=torch.float64).cuda(), torch.Tensor.cpu)


@pk.workunit
def every_reducer(
    i,
    total: pk.Acc[float],
    wrapped: pk.Acc[pk.int32],
    product: pk.Prod[int],
    least: pk.Min[float],
    most: pk.Max[float],
    lowest: pk.MinLoc[float],
    highest: pk.MaxLoc[float],
    x: pk.View1D[float],
):
    total += x[i]
    wrapped += 2**30 + i
    product *= i + 1
    least.join(x[i])
    most.join(x[i])
    lowest.join(x[i], i)
    highest.join(x[i], i)


@pk.workunit
def squares(i, acc):
    acc += i * i


def check_reducers():
    ties = np.arange(23.0) % 5 - 1
    for x in ties, np.where(ties == 3, np.nan, ties), ties[:2]:
        counts = np.arange(len(x))
        expected = (
            x.sum(),
            (2**30 + counts).sum(dtype=np.int32),
            (counts + 1).prod(),
            x.min(),
            x.max(),
            (x.min(), x.argmin()),
            (x.max(), x.argmax()),
        )
        np.testing.assert_equal(mpi.parallel_reduce(len(x), every_reducer, x=spread(x)), expected)
    assert mpi.parallel_reduce("no views", pk.RangePolicy(3, 10), squares, 100) == 380
    assert mpi.parallel_reduce(0, squares) == 0


@pk.workunit
def running(i, total: pk.Acc[int], highest: pk.MaxLoc[int], final, x, before, record):
    highest.join(x[i], i)
    if final:
        before[i] = total
        record[i] = highest
    total += x[i]


@pk.workunit
def inclusive(i, acc, final, x, scale=1):
    acc += scale * x[i]
    if final:
        x[i] = acc


class Counter:
    def __init__(self):
        self.counts = mpi.View(11, pk.int32)

    def count(self, i, acc: pk.int32, final):
        if final:
            self.counts[i] = acc
        acc += 1


def check_scan():
    sums = spread(np.arange(11.0))
    assert mpi.parallel_scan(None, 11, inclusive, x=sums) == 55
    assert_array_equal(whole(sums), np.arange(11).cumsum())
    counter = Counter()
    assert mpi.parallel_scan(11, counter.count) == 11
    assert_array_equal(whole(counter.counts), np.arange(11))
    x = np.random.default_rng(0).integers(-9, 99, 29)
    for begin, end in (0, 29), (16, 20):
        before, record = mpi.View(29, pk.int64), mpi.View(29, pk.int64)
        views = {"x": spread(x), "before": before, "record": record}
        result = mpi.parallel_scan(pk.RangePolicy(begin, end), running, **views)
        part, rim = x[begin:end], (begin, 29 - end)
        assert result == (part.sum(), (part.max(), begin + part.argmax()))
        assert_array_equal(whole(before), np.pad(part.cumsum() - part, rim))
        assert_array_equal(whole(record), np.pad(np.maximum.accumulate(part), rim))


def span(i, acc: pk.Acc[int], x):
    if x[i] < acc.min_val:
        acc.min_val, acc.min_loc = x[i], i
    if x[i] > acc.max_val:
        acc.max_val, acc.max_loc = x[i], i


def running_low(i, acc, final, x, out):
    acc = min(acc, x[i])
    if final:
        out[i] = acc


def check_named_and_inferred_reducers():
    values = np.random.default_rng(1).integers(2, 9, 23)
    x, out = spread(values), mpi.View(23)
    for space in pk.Default, pk.Debug:
        policy = pk.RangePolicy(space, 0, 23)
        found = mpi.parallel_reduce(policy, span, reducer=pk.MinMaxLoc, x=x)
        assert found == (values.min(), values.argmin(), values.max(), values.argmax())
        assert mpi.parallel_reduce(policy, lambda i, acc: acc or x[i] == 8, reducer=pk.LOr) is True
        assert mpi.parallel_reduce(policy, lambda i, acc: max(acc, x[i])) == values.max()
        assert mpi.parallel_reduce(policy, lambda i, acc: acc * 2, 3) == 3 * 2**23
        assert mpi.parallel_reduce(policy, lambda i, acc: 1 if i == 20 else acc, -1) == 1
        assert mpi.parallel_reduce(policy, squares, acc=1) == 1 + sum(i * i for i in range(23))
        assert mpi.parallel_scan(policy, running_low, 4, x=x, out=out) == values.min()
        assert_array_equal(whole(out), np.minimum(np.minimum.accumulate(values), 4))


class Rows:
    def __init__(self, array):
        self.rows = spread(array, ghosts=(1, 0), periodic=True, ranks=(WORLD.size, 1))
        self.sums = mpi.View(len(array))

    @pk.workunit
    def add_up(self, i):
        for j in range(self.rows.extent(1)):
            pk.atomic_add(self.sums, [i], self.rows[i - 1][j] * len(self.rows))


def check_functors():
    array = np.arange(30.0).reshape(10, 3)
    functor = Rows(array)
    mpi.parallel_for(10, functor.add_up)
    assert_array_equal(whole(functor.sums), 10 * np.roll(array, 1, 0).sum(1))


@pk.workunit
def shifted(i, acc, x, by):
    acc += x[i + by]


def check_indices():
    x = spread(np.arange(1.0, 13), ghosts=1, periodic=True)
    (own,) = x.block
    assert mpi.parallel_reduce(1, shifted, x=x, by=-1) == 12
    assert mpi.parallel_reduce(pk.RangePolicy(-1, 13), shifted, x=x, by=0) == 78 + 12 + 1
    for index in own.start - 2, own.stop + 1, -3, -(2**63), 2**63 - 1:
        holds = rf"index {index} .* holds range\({own.start - 1}, {own.stop + 1}\)"
        with pytest.raises(IndexError, match=holds):
            pk.parallel_reduce(1, shifted, x=x, by=index)


@pk.workunit
def add_one(i, j, u):
    u[i, j] += 1


def check_only_faces_move():
    """In a GPU space kernels copy the faces, even where a CPU serves it."""
    array = np.arange(200.0 * 200).reshape(200, 200)
    u = spread(array, ghosts=1, periodic=True, ranks=(1, WORLD.size))
    mpi.parallel_for(pk.MDRangePolicy(pk.Cuda, [0, 0], u.shape), add_one, u=u)
    pk.fence()
    before = pk.stats()
    u.exchange()
    pk.fence()
    moved = sum(pk.stats()[way] - before[way] for way in ("bytes_to_device", "bytes_to_host"))
    assert moved <= 3 * 8 * (2 * sum(u.local.shape) + 8)
    rows, columns = u.block
    for i, j in itertools.product([rows.start - 1, rows.stop], [columns.start - 1, columns.stop]):
        assert u[i, j] == array[i % 200, j % 200] + 1


@pk.workunit
def number(i, x, start):
    x[i] = start + i


def check_buffer_calls():
    own, total = pk.View([5]), pk.View([5])
    pk.parallel_for(5, number, x=own, start=WORLD.rank)
    WORLD.Allreduce(own, total)
    expected = WORLD.size * np.arange(5) + math.comb(WORLD.size, 2)
    assert_allclose(total, expected)
    assert pk.parallel_reduce(5, shifted, x=total, by=0) == expected.sum()
    request = WORLD.Irecv(total[1:3], (WORLD.rank + 1) % WORLD.size)
    WORLD.Send(own[:2], (WORLD.rank - 1) % WORLD.size)
    request.Wait()
    assert total[1] == (WORLD.rank + 1) % WORLD.size


def check_other_communicators():
    half = WORLD.Split(WORLD.rank % 2)
    x = mpi.View(12, ghosts=1, periodic=True, comm=half)
    x.scatter(np.full(12, WORLD.rank % 2 + 1.0))
    assert mpi.parallel_reduce(12, shifted, x=x, by=1) == 12 * (WORLD.rank % 2 + 1)
    half.Free()


@pk.workunit
def sliced(i, x):
    x[i : i + 1] = 0


def check_mistakes():
    x = mpi.View(12)
    for error, text, mistake in [
        (ValueError, "thinnest block", lambda: mpi.View(4, ghosts=5)),
        (ValueError, "multiply to", lambda: mpi.View([9, 9], ranks=(5, 1))),
        (ValueError, "ghosts has 1 entries", lambda: mpi.View([9, 9], ghosts=[1])),
        (ValueError, r"shape \(3,\) into \(12,\)", lambda: x.scatter(np.zeros(3))),
        (ValueError, "root must be", lambda: x.gather(WORLD.size)),
        (TypeError, "integer indices", lambda: x[1:3]),
        (pk.TranslationError, "cannot be sliced", lambda: mpi.parallel_for(12, sliced, x=x)),
        (TypeError, "TeamPolicy", lambda: mpi.parallel_for(pk.TeamPolicy(2, 1), number)),
        (TypeError, "final", lambda: mpi.parallel_scan(3, squares)),
    ]:
        with pytest.raises(error, match=text):
            mistake()
    if WORLD.size > 1:
        with pytest.raises(ValueError, match="cut alike"):
            mpi.parallel_for(12, number, x=x, start=mpi.View(40))
        with pytest.raises(ValueError, match="cut along axis 1"):
            mpi.parallel_for(2, number, x=mpi.View([2, 400]), start=0)


if __name__ == "__main__":
    checks = [name for name in list(globals()) if name.startswith("check_")]
    for name in sys.argv[1:] or checks:
        globals()[name]()
    print(f"rank {WORLD.rank} passed")
