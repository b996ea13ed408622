"""The math functions that granum writes itself on a CPU, against a wider type."""

import math

import numpy as np
import pytest

import granum as pk

ALLOWED_ULPS = {"exp": 3, "log": 3, "sin": 4, "cos": 4, "tanh": 5, "erf": 16, "tan": 5}
ALLOWED_ULPS |= {"expm1": 3, "log1p": 2, "sinh": 4, "cosh": 4}
ALLOWED_ULPS |= {"arcsinh": 4, "arccosh": 4, "arctanh": 5}


@pk.workunit
def evaluate(i, x, out):
    out[0, i] = math.exp(x[i])
    out[1, i] = math.log(x[i])
    out[2, i] = math.sin(x[i])
    out[3, i] = math.cos(x[i])
    out[4, i] = math.tanh(x[i])
    out[5, i] = math.erf(x[i])
    out[6, i] = math.tan(x[i])
    out[7, i] = math.expm1(x[i])
    out[8, i] = math.log1p(x[i])
    out[9, i] = math.sinh(x[i])
    out[10, i] = math.cosh(x[i])
    out[11, i] = math.asinh(x[i])
    out[12, i] = math.acosh(x[i])
    out[13, i] = math.atanh(x[i])


@pk.workunit
def power(i, x, y, out):
    out[i] = x[i] ** y[i]


def arguments(dtype, count):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    exponents = rng.uniform(info.minexp - info.nmant, info.maxexp - 1, count)
    near_zeros = np.concatenate([np.arange(count), rng.integers(0, 10**6, count)]) * (np.pi / 2)
    positive = np.concatenate(
        [
            [0.0, np.inf, np.nan, 1.0, info.max, info.tiny, info.smallest_subnormal],
            np.exp2(exponents),
            rng.uniform(0, 7, count),
            rng.uniform(0, 1.1 * np.log(info.max), count),
            np.log(info.max) + rng.uniform(-1, 1, count // 10),
            rng.uniform(0, 1, count),
            1 + rng.normal(0, 1e-3, count),
            near_zeros,
        ]
    )
    return np.concatenate([positive, -positive]).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_errors_are_within_opencls_bounds(dtype):
    x = arguments(dtype, 1000)
    out = np.empty((len(ALLOWED_ULPS), len(x)), dtype)
    pk.parallel_for(len(x), evaluate, x=x, out=out)

    for (name, allowed), got in zip(ALLOWED_ULPS.items(), out, strict=True):
        with np.errstate(all="ignore"):
            if name == "erf":
                exact = np.array([math.erf(value) for value in x])
            else:
                exact = getattr(np, name)(x.astype(np.longdouble))
            rounded = exact.astype(dtype)
            ulps = abs(got - exact) / abs(np.spacing(rounded))
        is_special = ~np.isfinite(rounded) | (x == 0)
        np.testing.assert_array_equal(got[is_special], rounded[is_special], err_msg=name)
        assert (np.signbit(got) == np.signbit(rounded))[rounded == 0].all(), name
        assert ulps[~is_special].max() <= allowed, name


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    x = np.abs(arguments(dtype, 300))
    edges = np.array([0, 0.5, 1, 2, 3, 2.0**60, info.max, np.inf, np.nan], dtype)
    pairs = [np.meshgrid(*[np.r_[edges, -edges]] * 2), np.meshgrid(range(-12, 13), range(-3, 7))]
    with np.errstate(all="ignore"):
        # The results spread over the type's whole range.
        y = rng.uniform(-1.1, 1.1, len(x)) * np.log(info.max) / np.log(x)
        x, y = (
            np.concatenate(it, axis=None).astype(dtype) for it in zip((x, y), *pairs, strict=True)
        )
        exact = x.astype(np.longdouble) ** y.astype(np.longdouble)
        rounded, got = exact.astype(dtype), np.empty_like(x)
        power[len(x)](x, y, got)
        ulps = abs(got - exact) / abs(np.spacing(rounded))
    is_special = ~np.isfinite(rounded) | (exact == 0)
    np.testing.assert_array_equal(got[is_special], rounded[is_special])
    assert (np.signbit(got) == np.signbit(rounded))[~np.isnan(rounded)].all()
    assert ulps[~is_special].max() <= 16
    if "pow_" in pk.source(power, x=x, y=y, out=got):
        # granum's own version is closer, and exact for whole numbers.
        assert ulps[~is_special].max() < 2
        is_whole = (x == np.rint(x)) & (exact == rounded)
        np.testing.assert_array_equal(got[is_whole], rounded[is_whole])
