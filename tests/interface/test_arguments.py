"""Other libraries' arrays as arguments."""

import array
import ctypes
import dataclasses
import warnings

import numpy as np
import pytest

import granum as pk
from granum._interop import _foreign


@pk.workunit
def double(i, x, y):
    y[i] = 2 * x[i]


class OnlyDlpack:
    def __init__(self, data):
        self.data = data

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


class OnlyArray:
    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return self.data


class OnDevice:
    """Has the methods of Numba's device arrays."""

    @property
    def __cuda_array_interface__(self):
        return {}

    def __init__(self, data):
        self.data, self.uploads = data, 0

    def copy_to_host(self):
        return self.data.copy()

    def copy_to_device(self, contents):
        self.data, self.uploads = contents.copy(), self.uploads + 1


def test_host_arrays_are_written_in_place(tmp_path):
    x = np.arange(3.0)
    mapped = np.memmap(tmp_path / "mapped", np.float64, "w+", shape=3)
    raw = memoryview(bytearray(24)).cast("d")
    for y in (array.array("d", [0] * 3), (ctypes.c_double * 3)(), raw, mapped):
        pk.parallel_for(3, double, x=x, y=y)
        assert list(y) == [0, 2, 4]
    for wrap in (OnlyDlpack, OnlyArray):
        y = np.zeros(3)
        pk.parallel_for(3, double, x=wrap(x), y=wrap(y))
        assert list(y) == [0, 2, 4]


def test_a_buffer_of_another_type_is_translated_anew():
    for code in "df":
        y = array.array(code, [0] * 3)
        pk.parallel_for(3, double, x=bytes([1, 2, 3]), y=y)
        assert list(y) == [2, 4, 6]


@pytest.mark.parametrize("space", [pk.Default, pk.Debug])
def test_cuda_arrays_go_through_the_host(monkeypatch, space):
    monkeypatch.setattr(_foreign, "_has_warned", False)
    x, y, policy = OnDevice(np.arange(3.0)), OnDevice(np.zeros(3)), pk.RangePolicy(space, 0, 3)
    with pytest.warns(RuntimeWarning, match="through the host") as seen:
        pk.parallel_for(policy, double, x=x, y=y)
    assert len(seen) == 1 and list(y.data) == [0, 2, 4]
    assert space is pk.Debug or x.uploads == 0
    y.data += 1
    with warnings.catch_warnings(action="error"):
        pk.parallel_for(policy, double, x=y, y=y)
    assert list(y.data) == [2, 6, 10]


def test_scalars_keep_their_own_types():
    @pk.workunit
    def store(i, out, value):
        out[i] = value

    for value in (np.uint64(2**64 - 1), 2**64 - 1, np.longlong(-(2**63)), np.float32(0.1), True):
        out = np.zeros(1, np.asarray(value).dtype)
        pk.parallel_for(np.int32(1), store, out=out, value=value)
        assert out[0] == value


@dataclasses.dataclass
class Walker:
    step: float
    trail: list = dataclasses.field(default_factory=lambda: [1.0, 2.0])

    @staticmethod
    def halved(x):
        return x / 2


def test_static_methods_and_default_factories():
    def body(i, acc, given):
        made = Walker(4.0)
        acc += made.halved(made.step) + made.trail[1] + given.halved(given.trail[0])

    assert pk.parallel_reduce(1, body, given=Walker(0.0)) == 4.5
