"""The math functions that granum writes itself on a CPU, against a wider type."""

import math

import numpy as np
import pytest

import granum as pk

ALLOWED_ULPS = {"exp": 3, "log": 3, "sin": 4, "cos": 4, "tanh": 5, "erf": 16, "tan": 5}
ALLOWED_ULPS |= {"expm1": 3, "log1p": 2, "sinh": 4, "cosh": 4}
ALLOWED_ULPS |= {"arcsinh": 4, "arccosh": 4, "arctanh": 5}
ALLOWED_ULPS |= {"exp2": 3, "log2": 3, "log10": 3, "cbrt": 2, "erfc": 16}
ALLOWED_ULPS |= {"arcsin": 4, "arccos": 4, "arctan": 5}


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
    out[14, i] = math.exp2(x[i])
    out[15, i] = math.log2(x[i])
    out[16, i] = math.log10(x[i])
    out[17, i] = math.cbrt(x[i])
    out[18, i] = math.erfc(x[i])
    out[19, i] = math.asin(x[i])
    out[20, i] = math.acos(x[i])
    out[21, i] = math.atan(x[i])


@pk.workunit
def polar(i, x, y, out):
    out[0, i] = math.hypot(x[i], y[i])
    out[1, i] = math.atan2(y[i], x[i])


@pk.workunit
def undo_powers(i, tens, twos, cubes, out):
    out[0, i] = math.log10(tens[i])
    out[1, i] = math.log2(twos[i])
    out[2, i] = math.cbrt(cubes[i])
    out[3, i] = math.log2(math.exp2(out[1, i]))


@pk.workunit(fastmath=True)
def evaluate_fast(i, x, out):
    out[i] = math.exp(x[i]) + math.sin(x[i]) * math.log(x[i])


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
            rng.uniform(7, 28, count // 4),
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
            if name in ("erf", "erfc"):
                exact = np.array([getattr(math, name)(value) for value in x])
            else:
                exact = getattr(np, name)(x.astype(np.longdouble))
            rounded = exact.astype(dtype)
            ulps = abs(got - exact) / abs(np.spacing(rounded))
        is_special = ~np.isfinite(rounded) | (x == 0)
        np.testing.assert_array_equal(got[is_special], rounded[is_special], err_msg=name)
        assert (np.signbit(got) == np.signbit(rounded))[rounded == 0].all(), name
        assert ulps[~is_special].max() <= allowed, name


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_polar_coordinates(dtype):
    edges = np.array([0, 1e-40, 1, 3, np.finfo(dtype).max, np.inf, np.nan], dtype)
    spread = arguments(dtype, 300)
    pairs = (spread, np.random.default_rng(1).permutation(spread))
    x, y = (
        np.concatenate(it, axis=None)
        for it in zip(pairs, np.meshgrid(*[np.r_[edges, -edges]] * 2), strict=True)
    )
    out = np.empty((2, len(x)), dtype)
    polar[len(x)](x, y, out)
    with np.errstate(all="ignore"):
        for function, got, allowed in (np.hypot, out[0], 4), (np.arctan2, out[1], 6):
            exact = function(y.astype(np.longdouble), x.astype(np.longdouble))
            rounded = exact.astype(dtype)
            is_special = ~np.isfinite(rounded) | (exact == 0)
            np.testing.assert_array_equal(got[is_special], rounded[is_special])
            assert (np.signbit(got) == np.signbit(rounded))[~np.isnan(rounded)].all()
            assert np.nanmax((abs(got - exact) / abs(np.spacing(rounded)))[~is_special]) <= allowed


@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 11), (np.float64, 23)])
def test_whole_logarithms_and_roots_are_exact(dtype, count):
    k = np.arange(200) % count
    tens, out = np.array([10 ** int(it) for it in k], dtype), np.empty((4, len(k)), dtype)
    operands = {"tens": tens, "twos": (2.0**-k).astype(dtype), "cubes": (k**3).astype(dtype)}
    if "log10_" not in pk.source(undo_powers, **operands, out=out):
        pytest.skip("OpenCL allows a driver's own functions an error here")
    pk.parallel_for(len(k), undo_powers, **operands, out=out)
    assert out.tolist() == np.array([k, -k, k, -k]).tolist()


def test_fast_math_keeps_half_the_digits():
    """That is all that Intel's fast functions give."""
    x, out = np.linspace(0.5, 20, 1000), np.empty(1000)
    evaluate_fast[len(x)](x, out)
    np.testing.assert_allclose(out, np.exp(x) + np.sin(x) * np.log(x), rtol=1e-7)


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
    # On Windows and Apple's CPUs, a long double is only a float64.
    is_wider = np.finfo(np.longdouble).eps < info.eps
    if is_wider and "pow_" in pk.source(power, x=x, y=y, out=got):
        # granum's own version is closer, and exact for whole numbers.
        assert ulps[~is_special].max() < 2
        is_whole = (x == np.rint(x)) & (exact == rounded)
        np.testing.assert_array_equal(got[is_whole], rounded[is_whole])
