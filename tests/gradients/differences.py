"""Compares the derivatives of a `jit` function with finite differences of its plain function."""

import copy

import numpy as np
from numpy.testing import assert_allclose

import granum as pk

STEP = 1e-5


def noise(*shape):
    return np.random.default_rng(shape).uniform(0.5, 1.5, shape)


def is_float(value):
    return isinstance(value, float) or getattr(value, "dtype", None) == np.float64


def direction(value, rng):
    """A random tangent or cotangent."""
    if isinstance(value, tuple):
        return tuple(direction(item, rng) for item in value)
    return rng.normal(size=np.shape(value) or None) if is_float(value) else None


def flat(value):
    """The floats of a result or a tangent, in one vector."""
    if isinstance(value, tuple):
        return np.concatenate([flat(item) for item in value])
    return np.ravel(value) if is_float(value) else np.zeros(0)


def difference(function, arguments, tangents, step=STEP):
    def moved(distance):
        pairs = zip(copy.deepcopy(arguments), tangents, strict=True)
        return flat(function(*(x if t is None else x + distance * t for x, t in pairs)))

    return (8 * (moved(step) - moved(-step)) - moved(2 * step) + moved(-2 * step)) / (12 * step)


def assert_close(found, expected, tolerance):
    scale = np.abs(expected).max(initial=1)
    assert_allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def check(function, *arguments, forward=True):
    """Checks the result, what is stored, and both modes along a random direction."""
    rng = np.random.default_rng(0)
    after = copy.deepcopy(arguments)
    result, tangents = function.py_func(*after), direction(arguments, rng)
    expected = difference(function.py_func, arguments, tangents)

    def call(derivative):
        given = copy.deepcopy(arguments)
        value, second = derivative(given)
        assert_close(flat(value), flat(result), 1e-10)
        assert_close(flat(given), flat(after), 1e-10)
        return second

    if forward:
        tangent = call(lambda given: pk.jvp(function, given, tangents))
        assert_close(flat(tangent), expected, 1e-6)
    if isinstance(result, float):
        positions = [at for at, argument in enumerate(arguments) if is_float(argument)]
        cotangent, gradients = 1.0, call(lambda it: pk.value_and_grad(function, positions)(*it))
    else:
        cotangent = direction(result, rng)
        gradients = call(lambda given: pk.vjp(function, *given))(cotangent)
    product = flat(gradients) @ flat(tangents)
    assert_close(product, flat(cotangent) @ expected, 1e-6 * len(expected) ** 0.5)
    if forward:
        assert_close(product, flat(cotangent) @ flat(tangent), 1e-9)
