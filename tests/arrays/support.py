"""Runs one call on granum and on array-api-strict, and compares the results.

`GRANUM_TEST_EXAMPLES=200` tries that many examples per test, from a new seed each time.
"""

import os
import warnings
from typing import NamedTuple

import array_api_strict as strict
import hypothesis
import hypothesis.extra.numpy as hnp
import hypothesis.strategies as st
import numpy as np

import granum.array_api as xp

strict.set_array_api_strict_flags(api_version="2024.12")

SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float32", "float64"]
COMPLEX = ["complex64", "complex128"]
REAL = INTEGERS + FLOATS
NUMERIC = REAL + COMPLEX
ALL = ["bool", *NUMERIC]

_ASKED = int(os.environ.get("GRANUM_TEST_EXAMPLES", 0))


def examples(count):
    """Makes a test that takes `data` run `count` seeded examples."""
    settings = hypothesis.settings(
        max_examples=_ASKED or count,
        derandomize=not _ASKED,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    return lambda test: settings(hypothesis.given(data=st.data())(test))


class Dtype(NamedTuple):
    """An element type as an argument."""

    name: str


def shapes(min_dims=0, max_dims=3, min_side=0, max_side=4):
    return hnp.array_shapes(
        min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=max_side
    )


def _small_numbers(dtype):
    """Quarters, whose sums and products are exact or nearly so."""
    if dtype.kind == "c":
        return st.builds(complex, *[_small_numbers(np.dtype(float))] * 2)
    return st.integers(-8, 8).map(lambda n: n / 4) if dtype.kind == "f" else None


@st.composite
def arrays(draw, dtypes=ALL, shape=None, tame=False):
    """NumPy arrays that may be reversed, have gaps, or be in Fortran's order."""
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    elements = _small_numbers(dtype) if tame else None
    values = draw(hnp.arrays(dtype, shapes() if shape is None else shape, elements=elements))
    step, order = draw(st.sampled_from([(1, "C"), (1, "F"), (-1, "C"), (2, "C")]))
    room = np.zeros([abs(step) * extent for extent in values.shape], dtype, order)
    strided = room[(*[slice(None, None, step)] * values.ndim, ...)]
    strided[...] = values
    return strided


def axes_of(x):
    """What a reduction takes as its `axis`."""
    single = [st.integers(-x.ndim, x.ndim - 1)] if x.ndim else []
    return st.one_of(*single, hnp.valid_tuple_axes(x.ndim), st.none())


def axis_of(x):
    return st.integers(-x.ndim, x.ndim - 1)


def _for(namespace, value):
    if isinstance(value, Dtype):
        return getattr(namespace, value.name)
    if isinstance(value, np.ndarray):
        return namespace.asarray(value)
    if isinstance(value, list | tuple):
        return type(value)(_for(namespace, item) for item in value)
    return value


def agree(function, *arguments, ulps=0, signed_zeros=True, **keywords):
    """Compares a function of the standard, by name, or one that takes the namespace first."""

    def call(namespace):
        given = _for(namespace, arguments)
        options = {name: _for(namespace, value) for name, value in keywords.items()}
        if isinstance(function, str):
            return getattr(namespace, function)(*given, **options)
        return function(namespace, *given, **options)

    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        expected = call(strict)
    _compare(call(xp), expected, ulps, signed_zeros)


def _compare(found, expected, ulps, signed_zeros):
    if isinstance(expected, list | tuple):
        assert getattr(found, "_fields", type(found)) == getattr(
            expected, "_fields", type(expected)
        )
        for pair in zip(found, expected, strict=True):
            _compare(*pair, ulps, signed_zeros)
        return
    assert isinstance(found, xp.Array)
    expected = np.from_dlpack(expected)
    assert (found.shape, found.dtype) == (expected.shape, getattr(xp, expected.dtype.name))
    assert_close(np.asarray(found), expected, ulps, signed_zeros)


def assert_close(found, expected, ulps=0, signed_zeros=True):
    """An error is measured against the whole of a complex number."""
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind not in "fc":
        np.testing.assert_array_equal(found, expected)
        return
    info = np.finfo(expected.dtype)
    with np.errstate(all="ignore"):
        parts = np.nan_to_num([expected.real, expected.imag], posinf=0, neginf=0)
        allowed = ulps * (abs(parts).max(axis=0) * info.eps + info.smallest_subnormal)
        for a, b in ((found.real, expected.real), (found.imag, expected.imag)):
            is_right = (a == b) | (np.isnan(a) & np.isnan(b)) | (abs(a - b) <= allowed)
            if signed_zeros:
                is_right &= (a != 0) | (b != 0) | (np.signbit(a) == np.signbit(b))
            wrong = np.flatnonzero(~is_right)[:8]
            assert is_right.all(), f"at {wrong}: {found.flat[wrong]}, not {expected.flat[wrong]}"
