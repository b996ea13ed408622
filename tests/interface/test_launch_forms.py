"""Each way to write a launch, compiled and in the Debug space."""

import concurrent.futures
import copy
import multiprocessing
import pickle

import numpy as np
import pytest

import granum as pk


@pytest.fixture(params=[pk.OpenMP, pk.Debug], autouse=True)
def space(request):
    before = pk.get_default_space()
    pk.set_default_space(request.param)
    yield request.param
    pk.set_default_space(before)


@pk.workunit
def axpy(i, x, y, a=2.0):
    y[i] += a * x[i]


@pk.workunit
def dot(i, acc: pk.Acc[float], x, y):
    acc += x[i] * y[i]


@pk.workunit
def grid(i, j, out):
    out[i, j] = 10 * i + j


@pk.workunit
def prefix(i, acc: pk.Acc[int], is_final, out):
    acc += i
    if is_final:
        out[i] = acc


def test_labels_and_policies():
    x, y = np.ones(4), np.zeros(4)
    assert pk.parallel_for("label", 4, axpy, x=x, y=y) is None
    pk.parallel_for(None, np.int64(3), axpy, y=y, x=x)
    instance = pk.ExecutionSpaceInstance(pk.Default)
    pk.parallel_for(pk.RangePolicy(instance, np.int32(1), 2), axpy, x=x, y=y)
    pk.parallel_for(0, axpy, x=x, y=y)
    assert y.tolist() == [4, 6, 4, 2]
    out = np.zeros((2, 3))
    rank = pk.Rank(2, pk.Iterate.Left, pk.Iterate.Right)
    pk.parallel_for(pk.MDRangePolicy([0, 1], [2, 3], [1, 1], rank=rank), grid, out=out)
    assert out.tolist() == [[0, 1, 2], [0, 11, 12]]


def test_initial_is_joined_once():
    def least(i, acc: pk.Min[float]):
        acc.join(i + 5)

    x, out = np.ones(100), np.zeros(4, np.int64)
    assert pk.parallel_reduce(100, dot, 0.5, x=x, y=x) == 100.5
    assert pk.parallel_reduce("label", 0, dot, 7, x=x, y=x) == 7
    assert [pk.parallel_reduce(3, least, initial) for initial in (2, 9)] == [2, 5]
    total = pk.parallel_scan(4, prefix, 10, out=out)
    assert (total, type(total), out.tolist()) == (16, int, [0, 1, 3, 6])


def test_lambdas():
    out = pk.View([4], int)
    pk.parallel_for("label", 4, lambda i: i * i, out)
    assert pk.parallel_reduce(4, lambda i, acc: acc + out[i]) == 14


def test_list_form():
    x, y = np.arange(4.0), np.zeros(4)
    pk.parallel_for(4, [axpy, axpy], args_0={"x": x, "y": y}, args_1={"x": y, "y": x, "a": 1})
    assert (y.tolist(), x.tolist()) == ([0, 2, 4, 6], [0, 3, 6, 9])
    both = {"x": x, "y": y}
    expected = x @ (y + 2 * x)
    assert pk.parallel_reduce(4, [axpy, dot], args_0=both, args_1=both) == expected


def test_parameters_may_have_the_launch_s_own_names():
    @pk.workunit
    def add(i, acc, name, policy, workunit, self):
        acc += name + policy + workunit + self

    assert pk.parallel_reduce(1, add, name=1, policy=2, workunit=3, self=4) == 10


def test_short_launch():
    x, y, out = np.ones(4), np.zeros(4), np.zeros((2, 3))
    assert axpy[4](x, y) is None
    axpy[pk.RangePolicy(2, 4)](x, y, a=1.0)
    axpy[1](x, y, 5.0)
    assert y.tolist() == [7, 2, 3, 3]
    assert dot[4](x, y) == 15
    grid[2, np.int64(3)](out)
    assert out.tolist() == [[0, 1, 2], [10, 11, 12]]
    with pytest.raises(TypeError):
        axpy[4](x, y, 1.0, 2.0)


def test_a_short_launch_takes_slices_and_ranges():
    @pk.workunit
    def digits(i, acc: pk.Acc[int]):
        acc += i * 10 ** abs(i)

    @pk.workunit
    def cells(i, j, acc: pk.Acc[int]):
        acc += 10 * i + j

    assert digits[1:5]() == digits[range(1, 5)]() == digits[:5]() == 43210
    assert (digits[range(-2, 0)](), digits[3:3]()) == (-210, 0)
    assert cells[1:3, 2]() == cells[range(1, 3), 0:2]() == 10 + 11 + 20 + 21
    for policy in np.s_[1:], np.s_[1:-1], np.s_[0:9:2], range(5, 0, -1):
        with pytest.raises(ValueError, match=r"give both ends|steps of 1"):
            digits[policy]()


def test_the_atomic_trait_by_decorator():
    atomic = pk.ViewTypeInfo(trait=pk.Atomic)

    @pk.workunit(count=atomic)
    def increment(i, count):
        count[0] += 1

    @pk.functor(count=atomic)
    class Counter:
        def __init__(self, count):
            self.count: pk.View1D[int] = count

        @pk.workunit
        def increment(self, i):
            self.count[0] += 1

    count, n = pk.View([1], int), 20_000
    pk.parallel_for(n, increment, count=count)
    increment[n](count)
    pk.parallel_for(n, Counter(count).increment)
    assert count[0] == 3 * n


def test_output(capsys):
    @pk.workunit
    def speak(i, x):
        print("x =", x[i], i > 0)
        pk.printf("%d: %.2f %lf 100%%\n", i, x[i], 0.5)

    pk.parallel_for(2, speak, x=np.array([0.1, 2], np.float32))
    pk.fence()
    pk.printf("%ld %5.1lf%%d\n", 1, 2.0)
    lines = ["x = 0.1 False", "0: 0.10 0.500000 100%", "x = 2.0 True", "1: 2.00 0.500000 100%"]
    assert capsys.readouterr().out.splitlines() == [*lines, "1   2.0%d"]


class Summer:
    def __init__(self, step):
        self.step = step

    @pk.workunit
    def total(self, i, acc):
        acc += self.step


def test_workunits_are_still_functions_and_pickle():
    x, y = [1.0], [1.0]
    axpy(0, x, y)
    assert (y, axpy.__name__) == ([3.0], "axpy")
    assert pickle.loads(pickle.dumps(axpy)) is axpy is copy.deepcopy(axpy)
    assert pk.parallel_reduce(3, pickle.loads(pickle.dumps(Summer(2.0).total))) == 6
    policy = pickle.loads(pickle.dumps(pk.RangePolicy(pk.Serial, 1, 2)))
    assert (policy.space, policy.begin, policy.end) == (pk.Serial, 1, 2)


def test_a_workunit_runs_in_another_process(load, space):
    module = load("shared", "import granum as pk\n@pk.workunit\ndef count(i, acc):\n    acc += 1")
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(pk.parallel_reduce, pk.RangePolicy(0, 5), module.count).result(120) == 5


def test_source_is_that_of_the_launch():
    x, out = np.ones(64), np.zeros(64, np.int64)
    sources = [
        pk.source(axpy, x=x, y=x.copy()),
        pk.source(axpy, x=x.astype(np.float32), y=x.astype(np.float32)),
        pk.source(dot, x=x, y=x),
        pk.source(grid, out=np.zeros((4, 4))),
        pk.source(prefix, out=out),
        pk.source(Summer(1.0).total),
    ]
    assert len(set(sources)) == len(sources) and all("kernel" in text for text in sources)
    assert pk.source(axpy, 64, x=x, y=x.copy()) == sources[0]
    assert x.tolist() == [1] * 64 and not out.any()
