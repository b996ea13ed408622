"""Creation, manipulation, indexing and inspection, against array-api-strict."""

import copy
import inspect
import pickle

import hypothesis.extra.numpy as hnp
import hypothesis.strategies as st
import numpy as np
import pytest

import granum.array_api as xp
from arrays.support import (
    ALL,
    FLOATS,
    Dtype,
    agree,
    arrays,
    axes_of,
    axis_of,
    examples,
    shapes,
    strict,
)

#: Elements move by their width, so these stand for all types.
WIDTHS = ["bool", "int16", "float64", "complex64"]


def some(min_dims=0, min_side=0):
    return arrays(WIDTHS, shapes(min_dims, min_side=min_side))


def test_every_name_has_the_standard_signature():
    extras = {"__version__", "Device", "fft", "linalg", "broadcast_shapes", "isin"}
    names = {name for name in strict.__all__ if "strict" not in name.lower()} - extras
    assert names <= set(xp.__all__)

    def parameters(function):
        listed = inspect.signature(function).parameters.values()
        # The reference marks some defaults of `None` with an object of its own.
        plain = (bool, int, float, str, type)
        return [(it.name, it.kind, isinstance(it.default, plain) and [it.default]) for it in listed]

    for name in sorted(names - {"__array_namespace_info__", "expand_dims"}):
        if inspect.isfunction(expected := getattr(strict, name)):
            assert parameters(getattr(xp, name)) == parameters(expected), name
            assert getattr(xp, name).__doc__
    # The reference has the next version's signature.
    assert xp.expand_dims(xp.ones(2)).shape == (1, 2)


def test_type_questions():
    for name in ALL:
        ours, theirs = getattr(xp, name), getattr(strict, name)
        for kind in ("bool", "integral", "real floating", ("signed integer", "complex floating")):
            assert xp.isdtype(ours, kind) == strict.isdtype(theirs, kind)
        for other in ALL:
            pairs = (ours, getattr(xp, other)), (theirs, getattr(strict, other))
            assert xp.can_cast(*pairs[0]) == strict.can_cast(*pairs[1])
            if strict.can_cast(*pairs[1]):
                assert xp.result_type(*pairs[0], *pairs[0]) is pairs[0][1]
        if name != "bool":
            function = "iinfo" if "int" in name else "finfo"
            found, expected = getattr(xp, function)(ours), getattr(strict, function)(theirs)
            assert vars(found) | {"dtype": None} == vars(expected) | {"dtype": None}
    assert xp.result_type(xp.int8, xp.ones(1, dtype=xp.uint8), 1) is xp.int16
    assert xp.finfo(xp.complex64).dtype is xp.float32


def test_inspection():
    info = xp.__array_namespace_info__()
    assert info.capabilities() == strict.__array_namespace_info__().capabilities()
    assert sorted(info.dtypes()) == sorted(ALL)
    assert sorted(info.dtypes(kind="real floating")) == FLOATS
    assert info.default_dtypes()["real floating"] is xp.ones(1).dtype
    assert info.default_device() == xp.ones(1).device == info.devices()[0]
    assert xp.ones(1).__array_namespace__(api_version="2024.12") is xp


@examples(20)
def test_filled_arrays(data):
    x = data.draw(arrays(shape=shapes(max_side=9)))
    dtype = data.draw(st.none() | st.sampled_from(ALL).map(Dtype))
    for name in ("zeros", "ones"):
        agree(name, x.shape, dtype=dtype)
        agree(f"{name}_like", x, dtype=dtype)
    agree("full", x.shape, data.draw(st.sampled_from([True, -3, -0.0, np.nan, 1j])))
    agree("full_like", x, True if x.dtype == bool else 3)
    agree(lambda xp, x: [xp.zeros_like(xp.empty_like(x)), xp.zeros_like(xp.empty(x.shape))], x)
    agree("asarray", x.tolist())
    agree("asarray", x, copy=True)
    agree("from_dlpack", x)


@examples(25)
def test_ranges(data):
    start, stop = (data.draw(st.integers(-40, 40)) for _ in range(2))
    step = data.draw(st.sampled_from([1, -3, 7, 0.3, -1.5]))
    names = FLOATS if isinstance(step, float) else ["int8", "int64", "float32"]
    dtype = data.draw(st.none() | st.sampled_from(names).map(Dtype))
    agree("arange", start, stop, step, dtype=dtype, ulps=64, signed_zeros=False)
    count, endpoint = data.draw(st.integers(0, 9)), data.draw(st.booleans())
    agree(
        "linspace",
        start / 3,
        data.draw(st.sampled_from([stop, 2j])),
        count,
        endpoint=endpoint,
        ulps=64,
        signed_zeros=False,
    )


@examples(15)
def test_matrices_and_grids(data):
    x, k = data.draw(some(2)), data.draw(st.integers(-5, 5))
    agree("eye", *x.shape[:2], k=k, dtype=Dtype(x.dtype.name))
    agree(data.draw(st.sampled_from(["tril", "triu"])), x, k=k)
    vectors = [np.arange(extent) for extent in x.shape]
    agree(
        lambda xp, *v, **o: list(xp.meshgrid(*v, **o)),
        *vectors,
        indexing=data.draw(st.sampled_from(["xy", "ij"])),
    )


@examples(25)
def test_rearranging(data):
    x = data.draw(some(1))
    axis = data.draw(axis_of(x))
    agree("broadcast_to", x, (2, *x.shape))
    agree(lambda xp, *x: list(xp.broadcast_arrays(*x)), x, np.ones((2, *[1] * x.ndim)))
    agree("expand_dims", x, axis=axis)
    agree("squeeze", x[None], axis=0)
    agree("flip", x, axis=data.draw(axes_of(x)))
    agree("moveaxis", x, axis, data.draw(axis_of(x)))
    agree("permute_dims", x, tuple(data.draw(st.permutations(range(x.ndim)))))
    agree("reshape", x, tuple(data.draw(st.permutations([1, *x.shape]))))
    agree("reshape", x, (-1,))
    agree("unstack", x, axis=axis)
    agree(lambda xp, x: [xp.matrix_transpose(x), x.mT], x[None])


@examples(20)
def test_joining_and_repeating(data):
    x = data.draw(some(1))
    axis = data.draw(axis_of(x))
    maybe_axis = data.draw(st.sampled_from([axis, None]))
    agree("concat", [x, np.flip(x)], axis=maybe_axis)
    agree("stack", [x, np.flip(x)], axis=axis)
    agree("roll", x, data.draw(st.integers(-5, 5)), axis=maybe_axis)
    agree("roll", x, (1, -2), axis=(0, -1))
    agree("tile", x, data.draw(shapes(max_side=3)))
    agree("repeat", x, data.draw(st.integers(0, 3)), axis=maybe_axis)
    agree(
        "repeat",
        x,
        data.draw(hnp.arrays("int32", x.shape[axis], elements=st.integers(0, 3))),
        axis=axis,
    )


def test_joining_promotes():
    agree("concat", [np.ones(2, "int8"), np.ones(3, "uint8")])


@examples(15)
def test_take(data):
    x = data.draw(some(1, min_side=1))
    axis = data.draw(axis_of(x))
    places = st.integers(-x.shape[axis], x.shape[axis] - 1)
    agree("take", x, data.draw(hnp.arrays("int16", shapes(1, 1), elements=places)), axis=axis)
    shape = list(x.shape)
    shape[axis] = data.draw(st.integers(0, 3))
    agree(
        "take_along_axis",
        x,
        data.draw(hnp.arrays("int64", tuple(shape), elements=places)),
        axis=axis,
    )


@st.composite
def keys(draw, shape):
    """Any kind of NumPy index, with no place named twice."""
    options = [hnp.basic_indices(shape, allow_newaxis=True), hnp.arrays(bool, shape)]
    if shape:
        options.append(hnp.arrays(bool, shape[:1]))
    if len(shape) > 1 and min(shape):
        rows = st.permutations(range(-shape[0], 0)).map(np.array)
        options.append(
            st.tuples(rows, st.sampled_from([slice(None), ...]), st.just(...)).map(lambda k: k[:2])
        )
        options.append(st.tuples(rows, st.just(...), st.just(np.array([0]))))
        options.append(st.tuples(st.just(slice(1, None)), hnp.arrays(bool, shape[1:2])))
    return draw(st.one_of(options))


@examples(80)
def test_indexing_is_numpys(data):
    expected = data.draw(arrays(["int16"], shapes()))
    x, key = xp.asarray(expected, copy=True), data.draw(keys(expected.shape))
    np.testing.assert_array_equal(np.asarray(x[key]), expected[key], strict=True)
    value = data.draw(st.just(7) | arrays(["int16"], expected[key].shape))
    x[key] = expected[key] = value
    np.testing.assert_array_equal(np.asarray(x), expected)


def test_index_arrays_broadcast():
    x, rows, columns = np.arange(12.0).reshape(3, 4), np.array([[2], [-3]]), np.array([1, 1, 3])
    agree(lambda _, x, rows, columns: [x[rows, columns], x[1, columns]], x, rows, columns)


def test_bad_indices():
    x = xp.ones((2, 3))
    for key in (2, (0, 0, 0), (0, xp.asarray([3])), xp.ones(3, dtype=xp.bool), xp.ones(1), 0.5):
        with pytest.raises(IndexError):
            x[key]
    with pytest.raises(IndexError):
        xp.take(x, xp.asarray([0, 3]), axis=1)
    with pytest.raises(ValueError, match="shape"):
        x[0, :] = x


def test_an_overlapping_assignment_reads_first():
    x = xp.arange(1000)
    x[1:] = x[:-1]
    x += xp.flip(x)
    expected = np.r_[0, 0:999]
    np.testing.assert_array_equal(x, expected + expected[::-1])


def test_an_element_is_a_copy_and_a_slice_is_not():
    x = xp.asarray([1, 2, 3])
    tail = x[1:]
    x[0], x[1] = x[1], x[0]
    assert [int(item) for item in tail] == [1, 3]


def test_copy_argument():
    values = np.arange(6.0).reshape(2, 3)
    assert np.shares_memory(xp.asarray(values), values)
    assert np.shares_memory(np.from_dlpack(xp.reshape(xp.from_dlpack(values), (6,))), values)
    x = xp.asarray(values)
    for made in (xp.asarray(x, copy=True), copy.copy(x), pickle.loads(pickle.dumps(x))):
        assert not np.shares_memory(made, values)
        np.testing.assert_array_equal(made, values)
    with pytest.raises(ValueError, match="copy"):
        xp.reshape(x.T, (6,), copy=False)
    with pytest.raises(ValueError, match="copy"):
        xp.asarray(x, dtype=xp.float32, copy=False)
