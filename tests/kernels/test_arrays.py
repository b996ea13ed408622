"""Arrays as arguments: strides, overlap, alignment, and views that stay on a device."""

import os
import traceback

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

small = pytest.mark.oclgrind
compiled = pytest.mark.skipif(os.environ.get("GRANUM_DEVICE") == "debug", reason="needs a driver")


@pk.workunit
def number(i, v):
    v[i] = i + 1


@pk.workunit
def add(i, total, part):
    total[i] += part[i]


@pk.workunit
def set_then_add(i, x, y):
    x[i] = 1
    y[i] += 2


@pk.workunit
def shift(i, out, a):
    out[i] = a[i + 1]


@pk.workunit
def add_up(i, acc, x):
    acc += x[i]


def moved(action):
    before = pk.stats()
    action()
    pk.fence()
    after = pk.stats()
    return tuple(after[name] - before[name] for name in ("bytes_to_device", "bytes_to_host"))


@pytest.fixture(scope="module")
def copies():
    """1 if the device has memory of its own, and 0 if it works on the host's."""
    return int(moved(lambda: pk.parallel_for(4, number, v=np.zeros(4))) != (0, 0))


@small
def test_only_an_arrays_own_elements_change():
    base = np.zeros(6)
    pk.parallel_for(3, number, v=base[::2])
    assert_array_equal(base, [1, 0, 2, 0, 3, 0])
    base = np.zeros(3)
    pk.parallel_for(3, number, v=base[::-1])
    assert_array_equal(base, [3, 2, 1])
    base = np.full(5, 9.0)
    pk.parallel_for(2, number, v=base[1:4])
    assert_array_equal(base, [9, 1, 2, 9, 9])


@small
def test_any_strides_in_several_dimensions():
    @pk.workunit
    def double(i, j, to, source):
        to[i][j] = 2 * source[i, j]

    source = np.arange(60, dtype=np.int16).reshape(6, 10)[::-2, 1:9:2]
    expected = np.zeros((8, 3), np.int16)
    expected[::-2].T[:] = 2 * source
    view = pk.View([8, 3], pk.int16, layout=pk.LayoutLeft)
    for target in np.zeros((8, 3), np.int16), view:
        pk.parallel_for(
            pk.MDRangePolicy([0, 0], [3, 4]), double, to=np.asarray(target)[::-2].T, source=source
        )
        assert_array_equal(target, expected)


@small
def test_a_read_only_array_may_only_be_read():
    frozen, total = np.broadcast_to(5.0, 3), np.ones(3)
    pk.parallel_for(3, add, total=total, part=frozen)
    assert_array_equal(total, [6, 6, 6])
    total.flags.writeable = False
    for argument in total, pk.array(total):
        with pytest.raises(ValueError, match="total"):
            pk.parallel_for(3, add, total=argument, part=frozen)
    assert_array_equal(total, [6, 6, 6])


@small
def test_one_array_as_two_arguments():
    for base in np.zeros(200), pk.View([200]):
        pk.parallel_for(100, set_then_add, x=base[:100], y=base[:100])
        pk.parallel_for(50, set_then_add, x=base[100::2], y=base[100::2])
        assert_array_equal(base, [3] * 100 + [3, 0] * 50)
    view = pk.View([100])
    pk.parallel_for(100, set_then_add, x=view, y=view.data)
    assert_array_equal(view, [3] * 100)


@small
def test_arrays_that_overlap_in_part():
    for base in np.ones(9), pk.array(np.ones(9)):
        pk.parallel_for(pk.RangePolicy(pk.Serial, 0, 4), add, total=base[2::2], part=base[::2])
        assert_array_equal(base, [1, 1, 2, 1, 3, 1, 4, 1, 5])
    table = np.zeros((4, 3))
    pk.parallel_for(4, set_then_add, x=table[:, 0], y=table[:, 2])
    assert_array_equal(table, [[1, 0, 2]] * 4)


@small
@compiled
def test_unaligned_arrays():
    records = np.zeros(20, [("tag", "u1"), ("x", "f8"), ("y", "f8")])
    records["tag"] = 7
    pk.parallel_for(20, set_then_add, x=records["x"], y=records["y"])
    assert records.tolist() == [(7, 1, 2)] * 20
    pk.parallel_for(20, set_then_add, x=records["x"], y=records["x"])
    assert records.tolist() == [(7, 3, 2)] * 20
    with pytest.raises((ValueError, pk.GranumError), match="not aligned"):
        pk.parallel_for(19, add, total=records["x"][1:], part=records["x"])


@small
def test_an_index_error_leaves_everything_usable():
    out, a = pk.View([5]), pk.array(np.arange(5.0))
    for look in pk.fence, lambda: out[0], lambda: np.asarray(out):
        with pytest.raises(IndexError) as caught:
            pk.parallel_for(5, shift, out=out, a=a)
            pk.parallel_for(5, number, v=out)
            look()
        report = "".join(traceback.format_exception(caught.value))
        assert "a[i + 1]" in report and "index 5" in report and "extent 5" in report
        pk.parallel_for(4, shift, out=out, a=a)
        assert_array_equal(out[:4], [1, 2, 3, 4])


@small
def test_empty_arrays_and_ranges():
    pk.parallel_for(0, number, v=np.zeros(0))
    assert pk.parallel_reduce(0, add_up, x=pk.View([0])) == 0
    with pytest.raises(IndexError):
        pk.parallel_reduce(1, add_up, x=pk.View([4])[2:2])


@small
def test_views_stay_on_the_device(copies):
    total, part = pk.View([100]), pk.array(np.ones(100))

    def launch(times=1):
        for _ in range(times):
            pk.parallel_for(100, add, total=total, part=part)

    assert moved(launch) == (800 * copies, 0)
    assert moved(lambda: launch(300)) == (0, 0)
    assert pk.parallel_reduce(100, add_up, x=total) == 30100
    assert moved(lambda: [total[i] for i in range(100)]) == (0, 800 * copies)
    assert moved(launch) == (0, 0)
    total[3] = 0
    assert moved(launch) == (800 * copies, 0)
    assert (total[2], total[3]) == (303, 1)


@small
def test_a_view_with_an_alias_is_always_up_to_date(copies):
    ones = np.ones(4)
    for make_alias in lambda v: v.data[1], lambda v: v[1], lambda v: np.from_dlpack(v[1, :]):
        view = pk.View([2, 4])
        row = view[1, :]
        pk.parallel_for(4, number, v=row)
        alias = make_alias(view)
        alias[0] = 10
        pk.parallel_for(4, add, total=row, part=ones)
        assert_array_equal(alias, [11, 3, 4, 5])
        alias[1] = 20
        del alias
        assert moved(lambda: pk.parallel_for(4, add, total=row, part=row)) == (64 * copies, 0)
        assert_array_equal(view, [[0, 0, 0, 0], [22, 40, 8, 10]])


@small
def test_borrowed_arrays_move_only_as_needed(copies):
    total, table = np.zeros(100), np.ones((100, 50))
    traffic = moved(lambda: pk.parallel_for(100, add, total=total, part=table[:, 7]))
    assert traffic == (1600 * copies, 800 * copies)
    assert moved(lambda: pk.parallel_for(100, number, v=total)) == (0, 800 * copies)


@small
def test_filling_and_copying_need_no_transfers(copies):
    first, second = pk.View([8]), pk.View([8])
    pk.parallel_for(8, number, v=first)
    pk.parallel_for(8, number, v=second)
    assert moved(lambda: (first[2:5].fill(0.5), pk.deep_copy(second[1:], first[:7]))) == (0, 0)
    assert moved(lambda: pk.deep_copy(first, np.ones(8))) == (0, 0)
    second[::4].fill(0)
    pk.parallel_for(8, add, total=first, part=second)
    assert_array_equal(first, [1, 2, 3, 1.5, 1, 1.5, 7, 8])
    pk.parallel_for(8, number, v=first)
    first.resize(0, 9)
    assert pk.parallel_reduce(9, add_up, x=first) == 36


@small
def test_large_transfers_arrive_whole():
    size = 2**21 + 12345
    total, part = np.arange(size, dtype=float), np.ones(size)
    pk.parallel_for(pk.RangePolicy(size - 9, size), add, total=total, part=part)
    assert_array_equal(total, np.arange(size) + (np.arange(size) >= size - 9))


class OnGpu:
    """As much of a CUDA array as granum uses."""

    def __init__(self, contents):
        self.contents, self.shape = contents, contents.shape
        self.__cuda_array_interface__ = {}
        self.copy_to_host = contents.copy

    def copy_to_device(self, contents):
        self.contents[...] = contents

    def __getitem__(self, key):
        return OnGpu(self.contents[key, ...])


@pytest.mark.filterwarnings("ignore:a CUDA array")
def test_a_wrapped_cuda_array_sees_writes_from_both_sides():
    contents = np.zeros((2, 3))
    view = pk.array(OnGpu(contents))
    contents[1, 0], view[1][1] = 10, 20
    pk.parallel_for(3, add, total=view[1], part=np.ones(3))
    assert_array_equal(contents, [[0, 0, 0], [11, 21, 1]])
    assert_array_equal(view, contents)
    assert (view[1][2], len(view), view.extent(1), view.dtype) == (1, 2, 3, pk.float64)
    assert isinstance(view, pk.View) and isinstance(view, pk.ViewType)
    view += 1
    assert_array_equal(view * view, contents**2)
    pk.deep_copy(view, pk.sqrt(view))
    assert_array_equal(contents, np.sqrt([[1, 1, 1], [12, 22, 2]]))


@compiled
def test_a_range_longer_than_two_to_the_31():
    @pk.workunit
    def last(i, out, size):
        if i == size - 1:
            out[0] = i

    out = pk.View([1], pk.int64)
    pk.parallel_for(2**31 + 8, last, out=out, size=2**31 + 8)
    assert out[0] == 2147483655


def test_an_array_longer_than_two_to_the_31():
    @pk.workunit
    def mark(i, acc, data, step):
        data[i * step] += 1
        acc += data[-1 - i]

    # On a CPU, pages that are never written take no memory.
    data = pk.View([2**31 + 8], pk.uint8)
    data[-2] = 5
    assert pk.parallel_reduce(3, mark, data=data, step=2**30) == 5
    assert [data[0], data[2**30], data[2**31], data[2**31 + 1]] == [1, 1, 1, 0]
