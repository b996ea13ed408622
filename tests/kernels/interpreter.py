"""Compares a launch with calling its function in a Python loop."""

import copy

import numpy as np
from numpy.testing import assert_allclose

import granum as pk


def agrees_with_the_interpreter(function, shape, *arguments, rtol=1e-11):
    """Every array among the arguments must end up the same."""
    shape = shape if isinstance(shape, tuple) else (shape,)
    expected, found = copy.deepcopy(arguments), copy.deepcopy(arguments)
    for indices in np.ndindex(shape):
        function(*indices, *expected)
    pk.workunit(function)[shape](*found)
    for left, right in zip(found, expected, strict=True):
        if isinstance(left, np.ndarray):
            for field in left.dtype.names or [...]:
                assert_allclose(left[field], right[field], rtol=rtol, atol=1e-13)
