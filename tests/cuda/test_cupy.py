"""PyKokkos' uses of CuPy, where there is a CUDA device."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.filterwarnings("ignore:a CUDA array")


@pk.workunit
def add(i: int, view: pk.View1D[pk.int32], amount: int):
    view[i] += amount


@pk.functor
class Doubler:
    def __init__(self, array):
        self.view: pk.View2D[int] = pk.array(array)

    @pk.workunit
    def double(self, i: int, acc: pk.Acc[int]):
        self.view[i][1] *= 2
        acc += self.view[i][1]


def test_a_device_and_a_stream_are_chosen_and_arrays_change_in_place():
    pk.set_device_id(0)
    assert cupy.cuda.Device().id == 0
    array, stream = cupy.arange(4, dtype=cupy.int32), cupy.cuda.Stream()
    policy = pk.RangePolicy(pk.ExecutionSpaceInstance(pk.Cuda, stream), 0, 4)
    pk.parallel_for(policy, add, view=array, amount=1)
    pk.parallel_for(policy, add, view=pk.array(array), amount=10)
    assert_array_equal(array.get(), np.arange(4) + 11)
    with pytest.raises(ValueError, match="stream"):
        pk.ExecutionSpaceInstance(pk.OpenMP, stream)


def test_a_member_wraps_a_cupy_array():
    array = cupy.ones((3, 2), cupy.int32)
    doubler = Doubler(array)
    array[0, 1], doubler.view[2][1] = 5, 7
    assert pk.parallel_reduce(pk.RangePolicy(pk.Cuda, 0, 3), doubler.double) == 26
    assert isinstance(doubler.view, pk.View) and doubler.view[0][1] == 10
    assert_array_equal(doubler.view + 1, array.get() + 1)
    assert array[:, 1].tolist() == [10, 2, 14]
