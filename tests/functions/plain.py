"""Compares a call of a `jit` function with a call of its plain Python function."""

import copy
import dataclasses
import inspect
import linecache

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def assert_same(found, expected):
    if isinstance(expected, tuple | list):
        assert type(found) is type(expected) and len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif dataclasses.is_dataclass(expected):
        assert type(found) is type(expected)
        assert_same(dataclasses.astuple(found), dataclasses.astuple(expected))
    elif isinstance(expected, np.ndarray | np.generic | int | float | complex):
        assert isinstance(found, np.ndarray) == isinstance(expected, np.ndarray)
        if np.asarray(expected).dtype.kind in "fc":
            rtol = 1e-4 if np.asarray(expected).dtype.char in "fF" else 1e-9
            assert_allclose(np.asarray(found), expected, rtol=rtol, atol=rtol / 100, strict=True)
        else:
            assert_array_equal(np.asarray(found), expected, strict=True)
    else:
        assert found == expected


def agrees(function, *arguments, **keywords):
    """The results must be the same, and so must the arguments afterwards. Gives the result."""
    theirs, ours = copy.deepcopy(arguments), copy.deepcopy(arguments)
    expected, found = function.py_func(*theirs, **keywords), function(*ours, **keywords)
    assert_same(found, expected)
    assert_same(ours, theirs)
    return found


def line_of(function, text):
    """The number of the one line of a function that holds `text`."""
    lines, first = inspect.getsourcelines(function)
    (number,) = (first + offset for offset, line in enumerate(lines) if text in line)
    return number


def reported_line(error):
    return linecache.getline(error.filename, error.lineno)


def noise(*shape):
    return np.random.default_rng(shape).random(shape)
