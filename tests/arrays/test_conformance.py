"""What the standard demands beyond agreement with array-api-strict on ordinary arrays."""

import inspect
import math
import operator

import numpy as np
import pytest
from hypothesis.extra.array_api import make_strategies_namespace

import granum as pk
import granum.array_api as xp
from arrays.support import ALL, FLOATS, INTEGERS, Dtype, agree, assert_close, examples, strict

INF, NAN = math.inf, math.nan
xps = make_strategies_namespace(xp)


def test_arrays_have_the_standard_methods():
    ours, theirs = xp.ones((1, 1)), strict.ones((1, 1))
    members = inspect.getmembers(theirs, inspect.ismethod)
    for name, method in members:
        # Classes have these two from Python 3.12.
        if name.endswith("buffer__"):
            continue
        if name.endswith("__") or not name.startswith("_"):
            assert callable(getattr(ours, name))
        if name in ("__array_namespace__", "__dlpack__", "to_device"):
            found, expected = map(inspect.signature, (getattr(ours, name), method))
            assert list(found.parameters) == list(expected.parameters)


def test_types_are_told_apart_and_hashable():
    types = [getattr(xp, name) for name in ALL]
    assert len(set(types)) == len(types)
    for dtype in types:
        assert [other == dtype for other in types].count(True) == 1
        assert {dtype: 1}[xp.zeros(1, dtype=dtype).dtype] == 1
    floats, integers = xp.finfo(xp.ones(1)), xp.iinfo(xp.uint64)
    assert {type(it) for it in (floats.eps, floats.max, floats.smallest_normal)} == {float}
    assert {type(it) for it in (floats.bits, integers.bits, integers.max)} == {int}


@examples(40)
def test_hypothesis_builds_arrays_that_read_back(data):
    dtype = data.draw(xps.scalar_dtypes())
    x = data.draw(xps.arrays(dtype, xps.array_shapes(min_dims=0, min_side=0, max_side=3)))
    values = np.array(x)
    assert x.dtype == dtype
    for index in np.ndindex(x.shape):
        element = x[index]
        assert (element.shape, element.dtype) == ((), dtype)
        np.testing.assert_equal(type(values[index].item())(element), values[index].item())
    key = data.draw(xps.indices(x.shape, allow_newaxis=True))
    np.testing.assert_array_equal(np.asarray(x[key]), values[key], strict=True)


def test_elements_are_read_and_written_without_a_kernel():
    x = xp.zeros((3, 4), dtype=xp.uint64)
    before = pk.stats()["launches"]
    x[1, -1] = 2**64 - 1
    x[0, 0] = x[1, 3]
    assert [int(x[0, 0]), operator.index(x[1][3]), bool(x[2, 2])] == [2**64 - 1, 2**64 - 1, False]
    assert pk.stats()["launches"] == before
    with pytest.raises(OverflowError):
        x[0, 0] = -1


def test_a_single_result_is_an_array_like_any_other():
    def use(xp, x):
        total, greatest = xp.sum(x), xp.max(x)
        scaled, both = x / total, x[1] + total
        total += 1
        greatest[...] = xp.astype(xp.argmax(x), x.dtype)
        return [scaled, both, xp.stack([total, greatest]), xp.sum(x[0]), xp.max(x[2]), x[0][None]]

    agree(use, np.float32([1, 2, 5]))


@pytest.mark.parametrize(
    ("names", "values", "scalar"),
    [
        ("add atan2 copysign divide floor_divide hypot less logaddexp", np.float32([-1.5, 4]), 2),
        ("maximum nextafter not_equal pow remainder subtract", np.float32([1.5, 4]), 0.25),
        ("bitwise_and bitwise_left_shift floor_divide minimum pow", np.uint8([1, 3]), 5),
        ("bitwise_xor equal logical_and logical_or", np.array([True, False]), True),
    ],
)
def test_functions_take_a_python_scalar_on_either_side(names, values, scalar):
    for name in names.split():
        agree(name, values, scalar, ulps=16)
        agree(name, scalar, values, ulps=16)


@pytest.mark.parametrize("dtype", FLOATS)
def test_real_special_cases_in_which_numpy_departs(dtype):
    def array(*values):
        return xp.asarray(values, dtype=getattr(xp, dtype))

    x, y = array(INF, INF, -INF, -INF, 1, -1, 1, INF), array(2, -2, 2, -2, -INF, INF, INF, INF)
    quotients = np.array([INF, -INF, -INF, INF, -0.0, -0.0, 0, NAN], dtype)
    assert_close(np.asarray(x // y), quotients)
    assert_close(np.asarray(array(-INF, -0.0, -1, 4) ** 0.5), np.array([INF, 0, NAN, 2], dtype))
    zeros = array(0.0, -0.0)
    assert_close(np.asarray(xp.nextafter(zeros, -zeros)), np.array([-0.0, 0.0], dtype))


COMPLEX_CASES = {
    "expm1": [
        ((-0.0, 0), (0, 0)),
        ((1, INF), (NAN, NAN)),
        ((INF, 0), (INF, 0)),
        ((-INF, 1), (-1, 0)),
        ((-INF, INF), (-1, 0)),
        ((-INF, NAN), (-1, 0)),
        ((INF, NAN), (INF, NAN)),
        ((NAN, 0), (NAN, 0)),
    ],
    "log1p": [
        ((-1, 0), (-INF, 0)),
        ((1, INF), (INF, math.pi / 2)),
        ((-INF, 1), (INF, math.pi)),
        ((INF, INF), (INF, math.pi / 4)),
        ((NAN, INF), (INF, NAN)),
        ((1, NAN), (NAN, NAN)),
    ],
    "sign": [((-0.0, -0.0), (0, 0)), ((NAN, 1), (NAN, NAN)), ((INF, NAN), (NAN, NAN))],
    "tanh": [((INF, 1), (1, 0)), ((INF, 2), (1, 0)), ((0, INF), (0, NAN)), ((NAN, 0), (NAN, 0))],
}


@pytest.mark.parametrize("name", COMPLEX_CASES)
def test_complex_special_cases_of_the_standard(name):
    given, expected = np.array([[complex(*z) for z in case] for case in COMPLEX_CASES[name]]).T
    assert_close(np.asarray(getattr(xp, name)(xp.asarray(given.copy()))), expected, 2)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_divide_over_their_whole_range(dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    x, y = rng.integers(info.min, info.max, (2, 4000), dtype, endpoint=True)
    y >>= rng.integers(0, info.bits, y.shape, dtype)
    x[::2] -= x[::2] % np.where(y[::2], y[::2], 1) + rng.integers(0, 2, 2000, dtype)
    agree(lambda _, x, y: [x // y, x % y], x, y)


def test_ranges_reach_the_ends_of_their_types():
    agree("arange", 2**64 - 3, 2**64, dtype=Dtype("uint64"))
    agree("arange", 127, -129, -85, dtype=Dtype("int8"))
    agree("arange", 0, 2**31, 100000, dtype=Dtype("uint32"))
    assert xp.arange(1e308, -1e308, 1e-300).shape == (0,)
    agree("arange", 0, 1e-300, 1e300)
    ends = xp.linspace(-1e308, 1e308, 3)
    np.testing.assert_array_equal(ends, [-1e308, 0, 1e308])


def test_many_axes():
    x = np.arange(2.0**9).reshape((1,) * 20 + (2,) * 9)
    agree("add", x, x.T.squeeze())
    agree("sum", x, axis=tuple(range(0, x.ndim, 2)))


def test_dlpack_keywords():
    x = xp.arange(3)
    options = {"max_version": (1, 0), "dl_device": x.__dlpack_device__(), "copy": False}
    assert "dltensor_versioned" in repr(x.__dlpack__(**options))
    assert np.shares_memory(xp.from_dlpack(x, device=x.device, copy=False), x)
    for copy in (xp.from_dlpack(x, copy=True), np.from_dlpack(x, copy=True)):
        assert not np.shares_memory(copy, x)
    assert x.to_device(x.device) is x and xp.astype(x, x.dtype, copy=False) is x
