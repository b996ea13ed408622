"""Random functions agree with NumPy, and so do a few of kinds that the generator seldom writes.

`python -m tests.random_functions` runs more of them.
"""

import os
import traceback

import numpy as np
import pytest

import granum as pk
from random_functions.check import check, describe
from random_functions.functions import generate

COUNT = 12
DEVICE, SCHEDULE = os.environ.get("GRANUM_DEVICE"), os.environ.get("GRANUM_SCHEDULE")
# Each schedule takes seeds of its own, which tries more functions in the same time.
FIRST = COUNT * (SCHEDULE == "gpu")

pytestmark = pytest.mark.skipif(DEVICE == "debug", reason="tests the compiler")


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_function_agrees_with_the_interpreter(seed):
    case = generate(seed)
    problem = check(case)
    assert not problem, describe(case, problem)


@pk.workunit
def shift(i, source, target):
    target[i] = source[i - 1]


def test_a_launch_gets_an_expression_as_it_was_before():
    @pk.jit
    def rotate(x):
        shift[1 : len(x)](x + 1, x)

    x = np.arange(5.0) ** 2
    rotate(x)
    assert x.tolist() == [0, 1, 2, 5, 10]


def test_a_failure_in_a_fused_expression_shows_its_own_line():
    @pk.jit
    def total(x, divisors):
        quotients = x // divisors
        return quotients.sum()

    with pytest.raises(ZeroDivisionError) as caught:
        total(np.arange(9), np.arange(9))
    shown = "".join(traceback.format_exception(caught.value))
    assert "x // divisors" in shown
    assert "quotients.sum()" not in shown


def test_a_copy_of_float16_numbers_keeps_their_type():
    def copies(halves, doubles):
        copy = halves.copy()
        copy[0] = 0.1
        return copy, doubles.astype(np.float16)

    doubles = np.arange(5) / 7
    arguments = doubles.astype(np.float16), doubles
    for actual, expected in zip(pk.jit(copies)(*arguments), copies(*arguments), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_comprehension_over_flat_serves_every_shape():
    flatten = pk.jit(lambda matrix: [item + 1 for item in matrix.flat])
    matrices = [np.arange(rows * 7.0).reshape(rows, 7) for rows in (5, 200)]
    for matrix in matrices:
        assert flatten(matrix) == (matrix + 1).ravel().tolist()
    assert len({pk.source(flatten, matrix) for matrix in matrices}) == 1


def test_a_list_may_be_read_above_its_first_append():
    def decreasing(x):
        stack, flags = [], []
        for i in range(len(x)):
            while stack and stack[-1][1] <= x[i]:
                stack.pop()
                flags.pop()
            stack.append((i, x[i]))
            flags.append(i > 2)
        return stack, flags

    x = np.array([3.0, 7, 2, 5, 1])
    stack, flags = pk.jit(decreasing)(x)
    assert (stack, flags) == decreasing(x)
    assert {type(flag) for flag in flags} == {bool}


@pytest.mark.parametrize("is_data_dependent", [False, True])
def test_a_small_array_may_grow_in_a_parallel_loop(is_data_dependent):
    def totals(n, k):
        out = np.zeros(n)
        for i in pk.prange(n):
            v = np.arange(3)
            for j in range(k):
                v = np.concatenate((np.arange(i + j) if is_data_dependent else v[:2] + i, v))
            out[i] = v.sum()
        return out

    np.testing.assert_array_equal(pk.jit(totals)(5, 3), totals(5, 3))


def test_a_list_of_arrays_names_both_types():
    def mixed(x):
        arrays = [x + 1]
        for _ in range(len(x)):
            arrays.append(x.astype(np.int32))
        return arrays

    with pytest.raises(pk.TranslationError, match=r"int32, because it holds .* float64"):
        pk.jit(mixed)(np.ones(5))
