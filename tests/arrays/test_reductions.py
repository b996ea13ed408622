"""Reductions, running totals, sorting, sets and products, against array-api-strict."""

import hypothesis.strategies as st
import numpy as np
import pytest

import granum as pk
import granum.array_api as xp
from arrays.support import (
    ALL,
    FLOATS,
    NUMERIC,
    REAL,
    Dtype,
    agree,
    arrays,
    axes_of,
    axis_of,
    examples,
    shapes,
)

CLOSE = {"ulps": 64, "signed_zeros": False}
REDUCTIONS = {
    **dict.fromkeys(["sum", "prod"], NUMERIC),
    **dict.fromkeys(["min", "max"], REAL),
    **dict.fromkeys(["all", "any", "count_nonzero"], ALL),
    **dict.fromkeys(["var", "std"], FLOATS),
    "mean": [*FLOATS, "complex64"],
}


@pytest.mark.parametrize("name", REDUCTIONS)
@examples(12)
def test_reductions(name, data):
    is_extreme = name in ("min", "max")
    x = data.draw(arrays(REDUCTIONS[name], shapes(min_side=int(is_extreme)), tame=not is_extreme))
    options = {"axis": data.draw(axes_of(x)), "keepdims": data.draw(st.booleans())}
    if name in ("var", "std") and x.size and min(x.shape, default=0) > 1 and options["axis"]:
        options["correction"] = 1
    agree(name, x, **options, **CLOSE)


def test_nan_and_infinity_in_reductions():
    x = np.array([[1, np.nan, 3], [np.inf, 0, 1], [-np.inf, np.inf, 2]])
    for name in ("sum", "prod", "min", "max", "mean", "var", "argmin", "argmax"):
        for axis in (None, 1):
            agree(name, x, axis=axis, signed_zeros=False)


def test_a_sum_converts_first():
    agree("sum", np.array([100.5, 100.5]), dtype=Dtype("int8"))


def test_nothing_has_no_maximum():
    for function in (xp.max, xp.argmax):
        with pytest.raises(ValueError, match="no elements"):
            function(xp.ones((2, 0)), axis=1)


@pytest.mark.parametrize("shape", [(3, 70001), (700, 300), (5000, 2, 7)])
def test_large_arrays(shape):
    x = np.random.default_rng(0).integers(-50, 50, shape).astype(float)
    for axis in (None, 0, -1):
        for name in ("sum", "argmax"):
            agree(name, x, axis=axis, signed_zeros=False)
    for axis in (None, 0, -1):
        agree("mean", x + 2j * x[::-1], axis=axis, **CLOSE)
    agree("mean", x.T, axis=(0, -1), **CLOSE)
    agree("cumulative_sum", x, axis=1, signed_zeros=False)
    agree("cumulative_sum", x.ravel(), include_initial=True, signed_zeros=False)
    agree("argsort", x, descending=True)
    agree("nonzero", x)


def test_columns_that_are_folded_in_pieces():
    x = np.random.default_rng(0).integers(-128, 128, (1031, 2050), np.int8)
    for shape, axis in [((2, 205, 5155), 1), ((1031, 5, 410), (0, 1)), ((-1, 50), 0)]:
        agree("sum", x.reshape(shape), axis=axis)
    agree(lambda xp, x: [xp.sum(x, axis=0), xp.min(x[1:, :], axis=0), xp.all(x, axis=0)], x)
    agree("prod", np.where(x[:5].ravel() > 0, 1j, -1), signed_zeros=False)


def test_the_first_extreme_of_a_long_array():
    x = np.zeros(2**21 + 77, np.float32)
    for places, value in [
        ([-1], 1),
        ([-70, -9], 1),
        ([2**20, 2**20 + 5], 1),
        ([9001, 10**6], np.nan),
    ]:
        x[places] = value
        agree("argmax", x)
        agree("argmin", -x[:-77].reshape(256, -1), axis=1, keepdims=True)


def test_a_long_mask_is_read_to_its_end():
    mask = np.zeros(2**22, bool)
    for place in (-1, 3):
        mask[place] = True
        agree(lambda xp, x, y: [xp.any(x), xp.all(y), xp.any(y), xp.count_nonzero(y)], mask, ~mask)


@examples(20)
def test_running_totals(data):
    x = data.draw(arrays(NUMERIC, shapes(1), tame=True))
    name = data.draw(st.sampled_from(["cumulative_sum", "cumulative_prod"]))
    axis = data.draw(axis_of(x))
    agree(name, x, axis=axis, include_initial=data.draw(st.booleans()), **CLOSE)
    agree(
        "diff",
        x,
        axis=axis,
        n=data.draw(st.integers(1, 2)),
        append=data.draw(st.sampled_from([None, x])),
        **CLOSE,
    )


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(5,), (5, 2), (20000,)])
def test_running_totals_keep_the_sign_of_zero(shape, dtype):
    x = -np.zeros(shape, dtype)
    x[3] = 0
    agree("cumulative_sum", x, axis=0)


@examples(12)
def test_searching(data):
    x = data.draw(arrays(REAL, shapes(1, min_side=1)))
    options = {"axis": data.draw(st.none() | axis_of(x)), "keepdims": data.draw(st.booleans())}
    agree(data.draw(st.sampled_from(["argmin", "argmax"])), x, **options)
    agree("nonzero", x)
    side, table = data.draw(st.sampled_from(["left", "right"])), x.ravel()
    agree("searchsorted", table, x, side=side, sorter=np.argsort(table))


@examples(20)
def test_sorting(data):
    x = data.draw(arrays(REAL, shapes(1, 2, max_side=20)))
    name = data.draw(st.sampled_from(["sort", "argsort"]))
    agree(
        name, x, axis=data.draw(axis_of(x)), descending=data.draw(st.booleans()), signed_zeros=False
    )


@examples(12)
def test_sets(data):
    x = data.draw(arrays(["bool", "int8", "float64", "complex128"], tame=True))
    for name in ("unique_all", "unique_counts", "unique_inverse"):
        agree(name, x, signed_zeros=False)
    np.testing.assert_array_equal(xp.unique_values(xp.asarray(x)), np.unique(x))


def test_each_nan_is_distinct_and_the_zeros_are_one():
    agree("unique_counts", np.array([np.nan, 0.0, -0.0, np.nan]), signed_zeros=False)


@examples(25)
def test_products(data):
    dtype = [data.draw(st.sampled_from(["int8", "uint32", "float32", "complex128"]))]
    n, k, m = (data.draw(st.integers(0, 6)) for _ in range(3))
    left = data.draw(st.sampled_from([(k,), (n, k), (2, 1, n, k)]))
    right = data.draw(st.sampled_from([(k,), (k, m), (3, k, m)]))
    a, b = (data.draw(arrays(dtype, shape, tame=True)) for shape in (left, right))
    agree(lambda xp, a, b: [xp.matmul(a, b), a @ b], a, b, signed_zeros=False)
    agree("tensordot", a, b, axes=([-1], [max(b.ndim - 2, 0)]), signed_zeros=False)
    agree("tensordot", a, a, axes=a.ndim, signed_zeros=False)
    agree("vecdot", a, np.flip(a), signed_zeros=False)


def test_work_stays_on_the_device():
    x = xp.sin(xp.arange(100_000.0))
    before = pk.stats()
    total = xp.sum(xp.cumulative_sum(xp.sort(x))[xp.argsort(x)[:10]])
    after = pk.stats()
    moved = sum(after[way] - before[way] for way in ("bytes_to_host", "bytes_to_device"))
    assert moved < 10_000
    values = np.asarray(x)
    expected = np.cumsum(np.sort(values))[np.argsort(values)[:10]].sum()
    assert float(total) == pytest.approx(expected)


def test_a_running_sum_keeps_a_negative_zero():
    agree("cumulative_sum", np.array([-0.0, -0.0, 0.0, -0.0]))
