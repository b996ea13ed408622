"""Helpers, closures and outer names."""

import functools
import os
from math import sqrt as root

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

SCALE = 2
WEIGHTS = np.array([1.0, 10.0])

compiled = pytest.mark.skipif(
    os.environ.get("GRANUM_DEVICE") == "debug", reason="the interpreter can call any function"
)


@pk.function
def clamp(value, low=0, *, high=10):
    if value < low:
        return low
    if value > high:
        return high
    return value


def first_factor(n):
    for k in range(2, n):
        if n % k == 0:
            return k, n // k
    return n, 1


def add_to(row, k, amount):
    amount *= 2
    row[k] += amount


@pk.function
def truncated(x: float) -> int:
    return x * 1.5


@pytest.mark.oclgrind
def test_helpers_take_defaults_and_keywords_and_return_tuples():
    @pk.workunit
    def call(i, out):
        out[i, 0] = clamp(i - 5) + clamp(i, high=20) + clamp(high=9, low=3, value=i)
        out[i, 1], out[i, 2] = first_factor(i)
        amount = first_factor(i + 1)[0]
        add_to(out[i], 3, amount)
        out[i, 4] = amount

    out, expected = np.ones((2, 40, 5), np.int64)
    pk.parallel_for(40, call, out=out)
    for i in range(40):
        call(i, expected)
    assert_array_equal(out, expected)


@pytest.mark.once
def test_a_helper_is_typed_at_each_call_and_by_its_annotations():
    def twice(value):
        return value + value

    @pk.workunit
    def call(i, byte, out):
        out[0] = twice(byte[0])
        out[1] = twice(0.25)
        out[2] = truncated(3)
        out[3] = root(16)

    out = np.zeros(4)
    pk.parallel_for(1, call, byte=np.uint8([200]), out=out)
    assert out.tolist() == [400, 0.5, 4, 4]


def test_calls_with_effects_run_once_and_in_order():
    def next_ticket(counter, i):
        counter[i] += 1
        return counter[i]

    @pk.workunit
    def order(i, counter, out):
        out[i, 0] = counter[i] * 100 + next_ticket(counter, i) * 10 + counter[i]
        out[i, next_ticket(counter, i)] += 5
        out[i, 1] = 0 < next_ticket(counter, i) < 9
        if i % 2 and next_ticket(counter, i):
            out[i, 3] = counter[i]

    out, expected = np.zeros((2, 19, 4), np.int64)
    pk.parallel_for(19, order, counter=np.zeros(19, np.int64), out=out)
    for i in range(19):
        order(i, np.zeros(19, np.int64), expected)
    assert_array_equal(out, expected)


@pytest.mark.once
def test_nested_functions_see_and_change_the_enclosing_locals():
    @pk.workunit
    def nest(i, out):
        total, factor = 0, 2

        def add(amount):
            nonlocal total
            if amount % 3 == 0:
                return
            total += amount * factor

        shifted = lambda value, by=1: value + i + by
        add(i)
        factor = 5
        for k in range(i % 4):
            add(shifted(k))
        out[i] = shifted(total, by=7)

    out, expected = np.zeros((2, 35), np.int64)
    pk.parallel_for(35, nest, out=out)
    for i in range(35):
        nest(i, expected)
    assert_array_equal(out, expected)


@pytest.mark.once
def test_outer_names_are_read_at_each_launch(monkeypatch):
    offset = 0

    def adjust(value):
        return value + 3

    @pk.workunit
    def weigh(i, acc):
        acc += adjust(SCALE * WEIGHTS[i]) + offset

    assert pk.parallel_reduce(2, weigh) == 2 * 11 + 6
    monkeypatch.setitem(globals(), "SCALE", 5)
    assert pk.parallel_reduce(2, weigh) == 5 * 11 + 6
    monkeypatch.setitem(globals(), "WEIGHTS", WEIGHTS.copy())
    WEIGHTS[0] = 2
    assert pk.parallel_reduce(2, weigh) == 5 * 12 + 6
    offset = 0.5
    assert pk.parallel_reduce(2, weigh) == 5 * 12 + 7

    def adjust(value):  # noqa: F811
        return value + 7

    assert pk.parallel_reduce(2, weigh) == 5 * 12 + 15


@pytest.mark.once
def test_lambdas_as_kernels():
    x, out = np.arange(20.0), pk.View([20])
    pk.parallel_for(20, lambda i: x[i] * SCALE, out)
    assert_array_equal(out, x * SCALE)
    assert pk.parallel_reduce(20, lambda i, acc: acc + x[i]) == x.sum()


def test_decorators_keep_their_meaning(compiled_and_debug):
    @functools.lru_cache(maxsize=8)
    def cached(x, by=2):
        return x * by

    @np.errstate(all="ignore")
    @functools.cache
    def quiet(x):
        return x + 1

    def negated(function):
        @functools.wraps(function)
        def wrapper(x):
            return -function(x)

        return wrapper

    opposite = negated(cached)

    @pk.workunit
    def kernel(i, out):
        out[i] = cached(i), quiet(i), opposite(i)

    out = np.zeros((5, 3))
    kernel[5](out)
    assert_array_equal(out, [[2 * i, i + 1, -2 * i] for i in range(5)])


@compiled
def test_a_decorator_that_changes_the_meaning_is_not_dropped():
    def half(x):
        return x / 2

    for helper in np.errstate(all="raise")(half), np.vectorize(half, otypes=[int]):
        with pytest.raises(pk.TranslationError):
            pk.parallel_reduce(3, lambda i, acc: acc + helper(i))


def test_scipys_special_functions():
    special = pytest.importorskip("scipy.special")
    names = "cbrt erf erfc exp2 expm1 gamma gammaln log1p"
    functions = tuple(getattr(special, name) for name in names.split())

    @pk.workunit
    def kernel(i, x, out):
        for k, function in enumerate(functions):
            out[k, i] = function(x[i])
        out[-1, i] = special.erf(x[:3]).sum()

    x = np.array([-2.5, -1, -0.3, -0.0, 0, 1e-9, 0.5, 4, 200, np.inf, np.nan])
    out = np.zeros((len(functions) + 1, len(x)))
    kernel[len(x)](x, out)
    np.testing.assert_allclose(out[:-1], [function(x) for function in functions], rtol=1e-13)
    np.testing.assert_allclose(out[-1], special.erf(x[:3]).sum(), rtol=1e-13)


@compiled
def test_scipys_other_functions_are_refused_by_name():
    special = pytest.importorskip("scipy.special")
    with pytest.raises(pk.TranslationError, match=r"cannot call `scipy\.special\.jv`"):
        pk.parallel_reduce(3, lambda i, acc: acc + special.jv(0, i))
