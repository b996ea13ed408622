"""The math functions that granum writes itself on a CPU, against a wider type."""

import math

import numpy as np
import pytest

import granum as pk

ALLOWED_ULPS = {"exp": 3, "log": 3, "sin": 4, "cos": 4, "tanh": 5, "erf": 16}


@pk.workunit
def evaluate(i, x, out):
    out[0, i] = math.exp(x[i])
    out[1, i] = math.log(x[i])
    out[2, i] = math.sin(x[i])
    out[3, i] = math.cos(x[i])
    out[4, i] = math.tanh(x[i])
    out[5, i] = math.erf(x[i])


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
        assert (np.signbit(got) == np.signbit(rounded))[x == 0].all(), name
        assert ulps[~is_special].max() <= allowed, name
