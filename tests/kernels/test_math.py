"""The functions of `math` and NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk

# OpenCL allows its least exact functions an error of 16 units in the last place.
ULPS = 16


def from_math(x, y):
    return (
        math.acos(x), math.acosh(y), math.asin(x), math.asinh(x), math.atan(x), math.atan2(x, y),
        math.atanh(x), math.cbrt(x), math.copysign(y, x), math.cos(y), math.cosh(x),
        math.degrees(x), math.erf(x), math.erfc(x), math.exp(y), math.exp2(y), math.expm1(x),
        math.fabs(x), math.fmod(y, x), math.gamma(y), math.hypot(x, y), math.lgamma(y + 3),
        math.log(y), math.log(y, 3), math.log10(y), math.log1p(x), math.log2(y), math.pow(y, x),
        math.radians(y), math.remainder(y, x), math.sin(y), math.sinh(x), math.sqrt(y),
        math.tan(x), math.tanh(x), y**x, x**2, y**-2,
    )  # fmt: skip


def from_numpy(x, y):
    return (
        np.arccos(x), np.arcsinh(x), np.arctan2(x, y), np.abs(x), np.ceil(y), np.floor(x),
        np.trunc(y), np.rint(y), np.sign(x), np.square(x), np.exp(x), np.log(y), np.sqrt(y),
        np.power(y, x), np.minimum(x, y), np.fmin(x, y), np.fmod(y, x), np.mod(y, x),
        np.logaddexp(x, y), np.logaddexp2(x, y), np.heaviside(x, y), np.deg2rad(y),
        np.add(x, y), np.negative(x), np.reciprocal(y),
    )  # fmt: skip


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_agree_with_the_interpreter(dtype):
    @pk.workunit
    def apply(i, x, y, first, second):
        for k, value in enumerate(from_math(x[i], y[i])):
            first[i, k] = value
        for k, value in enumerate(from_numpy(x[i], y[i])):
            second[i, k] = value

    x, y = np.linspace(-0.9, 0.95, 19, dtype=dtype), np.linspace(1.1, 7.3, 19, dtype=dtype)
    rows = list(zip(x.tolist(), y.tolist(), strict=True))
    expected = [np.array([function(*row) for row in rows]) for function in (from_math, from_numpy)]
    first, second = (np.zeros_like(table, dtype) for table in expected)
    pk.parallel_for(len(x), apply, x=x, y=y, first=first, second=second)
    assert_allclose(first, expected[0], rtol=ULPS * np.finfo(dtype).eps)
    assert_allclose(second, expected[1], rtol=ULPS * np.finfo(dtype).eps)


@pytest.mark.oclgrind
def test_floats_never_raise():
    @pk.workunit
    def edges(i, zero, out):
        out[0] = math.log(zero)
        out[1] = math.sqrt(zero - 1)
        out[2] = 1 / zero
        out[3] = zero / zero
        out[4] = math.exp(zero + 1000)
        out[5] = (zero - 8) ** 0.5
        out[6] = zero**-1.0
        out[7] = math.acos(zero + 2)
        out[8] = 1.0 % zero

    out = np.zeros(9)
    pk.parallel_for(1, edges, zero=0.0, out=out)
    inf, nan = math.inf, math.nan
    assert_array_equal(out, [-inf, nan, inf, nan, inf, nan, inf, nan, nan])


def test_predicates():
    @pk.workunit
    def classify(i, x, out):
        out[0, i] = math.isnan(x[i])
        out[1, i] = math.isinf(x[i])
        out[2, i] = np.isfinite(x[i])
        out[3, i] = np.signbit(x[i])
        out[4, i] = x[i] != x[i]
        out[5, i] = not x[i] <= 0

    x = np.tile([math.nan, math.inf, -math.inf, -0.0, 1.5], 7)
    out = np.zeros((6, len(x)), np.int32)
    pk.parallel_for(len(x), classify, x=x, out=out)
    assert_array_equal(out, [x != x, np.isinf(x), np.isfinite(x), np.signbit(x), x != x, ~(x <= 0)])


def test_functions_of_integers():
    @pk.workunit
    def apply(i, a, out):
        out[0, i] = math.gcd(a[i], 12)
        out[1, i] = np.sign(a[i])
        out[2, i] = np.maximum(a[i], 2)
        out[3, i] = np.fmod(a[i], 4)
        out[4, i] = math.sqrt(a[i] * a[i])
        out[5, i] = max(a[i], -3, i - 12)
        out[6, i], out[7, i] = divmod(a[i], 4)
        out[8, i] = pow(a[i], 2)

    a, out = np.arange(-10, 11), np.zeros((9, 21), np.int64)
    pk.parallel_for(21, apply, a=a, out=out)
    numpys = [np.gcd(a, 12), np.sign(a), np.maximum(a, 2), np.fmod(a, 4), abs(a)]
    assert_array_equal(out, [*numpys, np.maximum(a, -3), *divmod(a, 4), a**2])
