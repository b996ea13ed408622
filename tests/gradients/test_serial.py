"""Derivatives of serial code: every form of loop, and memory that is overwritten."""

import cmath
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import granum as pk
from gradients.differences import check, difference, noise


@pk.jit
def product(x):
    p = 1.0
    for value in x:
        p *= value
    return p


@pytest.mark.parametrize("x", [[2.0, 3, 5], [2.0, 0, 5], [0.0, 3, 0], []])
def test_a_running_product_may_have_zeros(x):
    x = np.array(x)
    others = [np.delete(x, k).prod() for k in range(len(x))]
    assert pk.grad(product)(x).tolist() == others


def test_a_long_loop_has_many_checkpoints():
    x = 1 + (noise(100_000) - 1) / 100
    assert_allclose(pk.grad(product)(x), x.prod() / x, rtol=1e-10)


def test_continue_and_break_in_a_loop_of_dynamic_length():
    @pk.jit
    def f(x, limit):
        s, k = 0.5, -1
        while s < limit:
            k += 1
            value = x[k % len(x)]
            if value < 0.8:
                continue
            s = s + math.sin(s * value) ** 2 + 0.1
            if k > 1000:
                break
        return s

    check(f, noise(7), 9.0)
    check(f, noise(7), 0.1)


def test_nested_loops_of_dependent_length_with_an_early_return():
    @pk.jit
    def f(x, n):
        s = 1.0
        for i in range(n):
            for j in range(i, int(4 * x[i]) + i, 2):
                s = math.cos(s * x[j % n]) + x[i]
                if s > 2.3:
                    return s * x[0]
            for j in range(i, -1, -1):
                s *= x[j]
        return s

    for n in 0, 3, 12:
        check(f, noise(12), n)


def test_an_argument_that_is_overwritten_at_each_step():
    @pk.jit
    def f(u, rate, steps):
        for _ in range(steps):
            for i in range(1, len(u)):
                u[i] += rate * math.sin(u[i - 1] * u[i])
        return u[-1] * u[2]

    check(f, noise(30), 0.01, 150)


def test_arrays_that_are_made_and_swapped_in_a_while_loop():
    @pk.jit
    def f(x, v, dt):
        t, old = 0.0, x
        while t < 1:
            old, x = x, x + dt * v
            v = v - dt * np.sin(x) * old
            t += 0.0101
        return x, old

    check(f, noise(200), noise(201)[1:], 0.01)


def test_a_branch_that_is_not_taken_leaks_no_nan():
    @pk.jit
    def f(x):
        roots = np.sqrt(x)
        s = np.where(x > 0, roots * x, 0).sum() + np.maximum(np.sqrt(abs(x)), 1).sum()
        for value in x:
            if value > 0:
                s += math.sqrt(value)
        return s

    x, expected = np.array([4.0, 0, -0.25]), [3 + 0.25 + 0.25, 0, 0]
    assert pk.grad(f)(x).tolist() == expected
    assert pk.jvp(f, (x,), (np.ones(3),))[1] == sum(expected)


def test_lists_records_and_complex_numbers_inside():
    @pk.jit
    def f(x, k):
        weights, z = [x[0], 2.0, x[1] * x[2]], complex(x[0], x[1])
        for i in range(len(x)):
            weights[(i + k) % 3] *= x[i]
            z = z * z / abs(z) + weights[i % 3]
        log = []
        log.append(k)
        return z.real + z.imag * weights[k] * len(log)

    check(f, noise(5), 1)


def test_complex_functions_on_the_axes_where_they_have_special_cases():
    @pk.jit
    def f(x, y, power):
        z = complex(x, y)
        values = (
            *(
                cmath.exp(z),
                np.expm1(z),
                cmath.sqrt(z),
                cmath.log(z),
                z**power,
                cmath.rect(x + 2, y),
            ),
            *(
                cmath.sin(z),
                cmath.cos(z),
                cmath.tan(z),
                cmath.sinh(z),
                cmath.cosh(z),
                cmath.tanh(z),
            ),
            *(cmath.asin(z), cmath.acos(z), cmath.atan(z), cmath.asinh(z), cmath.atanh(z)),
            cmath.acosh(z + 2),
        )
        return sum([(k + 1) * (it.real + it.imag / 3) for k, it in enumerate(values)])

    for x, y in (0.4, 0.0), (-0.0, 0.6), (0.3, -0.5):
        check(f, x, y, 2.0)


def test_interpolation_at_a_knot_has_the_slope_of_one_side():
    @pk.jit
    def f(x):
        return np.interp(x, np.arange(3.0), np.array([0.0, 2, 4])).sum()

    assert pk.grad(f)(np.array([0.5, 1])).tolist() == [2, 2]


def test_each_built_in_function():
    @pk.jit
    def f(a, b):
        circular = math.acos(a), math.asin(a), math.atan(a), math.atan2(a, b), math.tan(a)
        hyperbolic = math.acosh(b), math.asinh(a), math.atanh(a), math.cosh(a), math.sinh(a)
        growing = math.exp(a), np.exp2(a), math.expm1(a), math.tanh(a), a**b, math.pow(-b, 3)
        logs = math.log(a), math.log2(a), math.log10(a), math.log1p(a), np.logaddexp(a, b)
        rest = b % a, math.fmod(-b, a), math.remainder(b, a), b // a, np.floor(b) * a
        choices = min(a, b), max(a, b), np.fmin(a, b), np.maximum(a, b), abs(-a), math.fabs(b)
        others = np.cbrt(a), math.hypot(a, b), math.erf(a), math.erfc(a), math.copysign(a, -b)
        more = math.degrees(a), math.radians(a), np.logaddexp2(a, b), math.sin(a) / math.cos(b)
        return circular, hyperbolic, growing, logs, rest, choices, others, more

    check(f, 0.37, 1.9)


def test_a_smooth_sum_of_kinks_and_a_divisor_that_overflows():
    @pk.jit
    def softplus(x):
        return (np.maximum(0, x) + np.log1p(np.exp(-abs(x)))).sum() + max(x[0], 0) - min(x[0], 0)

    @pk.jit
    def logistic(x):
        return (1 / (1 + np.exp(-x))).sum() + np.logaddexp(
            x[2], np.logaddexp(x[0] - np.inf, -np.inf)
        )

    x = np.array([0.0, -0.0, -800])
    for function, expected in (softplus, [0.5, 0.5, 0]), (logistic, [0.25, 0.25, 1]):
        assert pk.grad(function)(x).tolist() == expected
        assert pk.jvp(function, (x,), (np.ones(3),))[1] == sum(expected)


def test_lists_that_grow():
    @pk.jit
    def f(x):
        squares, states, pairs = [], [np.ones(len(x))], [[(0, x[0])]]
        for k, value in enumerate(x):
            squares.append(value * value)
            states.append(np.sin(states[-1] * x) + squares[k // 2])
            states[k][0] *= value
            pairs.append([pairs[-1][-1], (k, states[k][1] * pairs[-1][0][1])])
        squares[3] = squares.pop() * squares[3]
        parts = np.split(np.array(squares[:10]), 2)
        return sum([it.sum() for it in states]) * parts[0][3] + pairs[-1][-1][1], states[2]

    check(f, noise(21))


def test_a_list_that_is_given_is_held_fixed():
    @pk.jit
    def f(x, weights):
        own = weights if len(x) > 2 else [x[0], x[1]]
        joined = own + [x[1] * own[0]]  # noqa: RUF005
        return sum([x[0] * it for it in joined])

    for n in 2, 3:
        x, weights = noise(n), [2.0, 3.0]
        expected = [
            difference(lambda x: f.py_func(x, [2.0, 3.0]), (x,), (it,))[0] for it in np.eye(n)
        ]
        np.testing.assert_allclose(pk.grad(f)(x, weights), expected, atol=1e-7)
