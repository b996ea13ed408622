"""What has no derivative is an exception, which shows the line if one is at fault."""

import math

import numpy as np
import pytest

import granum as pk
from functions.plain import reported_line
from gradients.differences import noise


@pk.jit
def race(x):
    for i in pk.prange(1, len(x)):
        x[i] = x[i - 1] * x[i]  # refused
    return x[-1]


@pk.jit
def lost_updates(x):
    bins = np.zeros(2)
    for i in pk.prange(len(x)):
        bins[int(x[i])] += x[i]  # refused
    return bins[0]


@pk.jit
def result_of_an_atomic(x):
    total = np.zeros(1)
    for i in pk.prange(len(x)):
        x[i] = pk.atomic_fetch_add(total, 0, x[i])  # refused
    return x[0]


@pk.jit
def place_from_an_atomic(x):
    count, out = np.zeros(1, np.int64), np.zeros(len(x))
    for i in pk.prange(len(x)):
        at = pk.atomic_fetch_add(count, 0, 1)  # refused
        out[at] = x[i]
    return out[0]


@pk.jit
def atomic_maximum(x):
    highest = np.zeros(1)
    for i in pk.prange(len(x)):
        pk.atomic_fetch_max(highest, 0, x[i])  # refused
    return highest[0]


@pk.jit
def gamma(x):
    harmless = math.lgamma(pk.stop_gradient(x[1])) + (math.gamma(x[2]) > 1)
    return harmless * math.lgamma(x[0])  # refused


@pk.jit
def solution(x):
    harmless = np.linalg.inv(np.eye(len(x))) * x
    return np.linalg.solve(harmless, x)[0]  # refused


@pk.jit
def half_precision(x):
    small = np.zeros(1, np.float16)
    small[0] = x[0]  # refused
    return float(small[0])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (race, "iteration"),
        (lost_updates, "iteration"),
        (result_of_an_atomic, "result of this atomic"),
        (place_from_an_atomic, "result of this atomic"),
        (atomic_maximum, "only addition and subtraction"),
        (gamma, "no derivative of `math.lgamma`"),
        (solution, "no derivative of `numpy.linalg.solve`"),
        (half_precision, "16-bit float"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_refusal_shows_its_line(function, message):
    for _ in range(2):
        with pytest.raises(pk.TranslationError, match=message) as caught:
            pk.grad(function)(noise(9))
        assert caught.value.code == "no-derivative"
        assert "# refused" in reported_line(caught.value)


def test_forward_mode_refuses_a_race_too():
    with pytest.raises(pk.TranslationError) as caught:
        pk.jvp(race, (noise(9),), (noise(9),))
    assert "# refused" in reported_line(caught.value)


@pk.jit
def doubled(x, y):
    y[:] = 2 * x
    return y


def test_arguments_that_share_memory():
    x = noise(4)
    with pytest.raises(ValueError, match="`x` and `y` share memory"):
        pk.vjp(doubled, x[1:], x[:-1])
    with pytest.raises(ValueError, match="elements of `x` share memory"):
        pk.vjp(doubled, np.broadcast_to(1.0, 4), x)
    assert (x == noise(4)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pk.grad(np.sin), "decorated with `pk.jit`"),
        (lambda: pk.grad(pk.grad(gamma)), "not another derivative"),
        (lambda: pk.grad(doubled)(noise(2), noise(2)), "must return a float"),
        (lambda: pk.grad(race)(np.arange(3.0).astype(complex)), "must be a float, or an array"),
        (lambda: pk.grad(race, 1)(noise(2)), "among the 1 that are passed by position"),
        (lambda: pk.grad(race, (0, -1))(noise(2)), "distinct arguments"),
        (lambda: pk.vjp(doubled, noise(2), np.zeros(2, complex)), "not made of real numbers"),
        (lambda: pk.jvp(race, (noise(2),), ()), "1 arguments but 0 tangents"),
    ],
)
def test_a_call_that_makes_no_sense(call, message):
    with pytest.raises(TypeError, match=message):
        call()
