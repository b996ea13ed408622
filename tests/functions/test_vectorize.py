"""`pk.vectorize` and `pk.guvectorize`, against NumPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk


def random(*shape):
    return np.random.default_rng(len(shape)).random(shape)


@pk.vectorize
def larger(a, b):
    if a > b:
        return a
    return b


@pk.vectorize(["float32(float32, float32)", "float64(float64, float64)"], identity=0)
def add(a, b):
    return a + b


@pk.guvectorize("(n),()->(n)")
def running(row, start, sums):
    total = start
    for k in range(len(row)):
        total += row[k]
        sums[k] = total


@pk.guvectorize(["(int64[:], int64[:], int64[:])", "(f8[:], f8[:], f8[:])"], "(n),(n)->()")
def inner(a, b, result):
    result[0] = (a * b).sum()


@pk.guvectorize("(m,n),(n)->(m),()")
def product(matrix, vector, result, peak):
    for i in range(len(matrix)):
        result[i] = np.dot(matrix[i], vector)
    peak[0] = result.max()


def test_a_function_of_numbers_broadcasts():
    a, b = random(5, 1), random(7)
    assert_array_equal(larger(a, b), np.maximum(a, b), strict=True)
    assert_array_equal(larger([1, 5], 3), np.array([3, 5]), strict=True)
    assert larger(2, 3) == 3
    assert_array_equal(larger.outer(a[:, 0], b), np.maximum.outer(a[:, 0], b))
    with pytest.raises(ValueError, match="broadcast"):
        larger(random(2, 3), b)


def test_out_is_filled_and_returned():
    a, out = random(9), np.zeros(9)
    assert larger(a, 0.5, out=out) is out
    assert_array_equal(out, np.maximum(a, 0.5))
    expected = np.maximum(a, a[::-1])
    assert larger(a, a[::-1], a) is a
    assert_array_equal(a, expected)


@pytest.mark.parametrize(
    ("given", "computed"), [("int16", "float32"), ("int64", "float64"), ("float32", "float32")]
)
def test_the_first_signature_that_holds_the_arguments_is_used(given, computed):
    a = np.arange(4, dtype=given)
    assert_array_equal(add(a, 1), (a + 1).astype(computed), strict=True)


def test_pythons_numbers_adapt_only_to_arrays():
    @pk.vectorize(["i4(i4, i4)", "f4(f4, f4)", "f8(f8, f8)"])
    def plus(a, b):
        return a + b

    assert float(plus(0.1, 2)) == 0.1 + 2
    for a in np.ones(2, np.int32), np.ones(2, np.float32):
        assert_array_equal(plus(a, 2), a + 2, strict=True)


def test_arguments_that_no_signature_holds_are_refused():
    with pytest.raises(TypeError, match="no signature"):
        add(np.ones(2, complex), 1.0)
    with pytest.raises(TypeError, match="no signature"):
        inner(np.ones(2, complex), np.ones(2))


def test_folds_along_an_axis():
    a = random(4, 6)
    assert_array_equal(larger.reduce(a, axis=1), a.max(axis=1))
    assert_allclose(add.reduce(a, axis=None), a.sum())
    assert_allclose(add.accumulate(a), a.cumsum(axis=0))
    assert add.reduce(np.empty(0)) == 0
    with pytest.raises(ValueError, match="identity"):
        larger.reduce(np.empty((0, 2)))


def test_loop_axes_broadcast():
    a, starts = random(3, 1, 6), random(5)
    assert_allclose(running(a, starts), a.cumsum(axis=-1) + starts[:, None], strict=True)
    assert_allclose(running([1.0, 2.0], 1), [2, 4])
    assert running(np.empty((0, 4)), 0.0).shape == (0, 4)


def test_axis_and_axes_choose_the_core_axes():
    a, vector = random(5, 7), random(5)
    assert_allclose(running(a, 0.0, axis=0), a.cumsum(axis=0))
    result, peak = product(a, vector, axes=[(1, 0), 0, 0, ()])
    assert_allclose(result, vector @ a)
    assert_allclose(peak, (vector @ a).max())


def test_outputs_may_be_given_converted_and_overlapping():
    a = random(5, 7)
    expected, narrow = np.vecdot(a, a), np.zeros(5, np.float32)
    assert inner(a, a, out=narrow) is narrow
    assert_allclose(narrow, expected, rtol=1e-6)
    single = np.zeros(())
    inner(a[0], a[0], single)
    assert_allclose(single, expected[0])
    expected = a[:, ::-1].cumsum(axis=1)
    running(a[:, ::-1], 0.0, out=a)
    assert_allclose(a, expected)


def test_inputs_are_converted_to_the_signature():
    a = np.full((2, 3), 100, np.int8)
    assert inner.types == [f"{np.dtype(np.int64).char * 2}->{np.dtype(np.int64).char}", "dd->d"]
    assert_array_equal(inner(a, a), np.array([30_000, 30_000]), strict=True)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: inner(np.ones(2), np.ones(3)), ValueError, "core dimension `n`"),
        (lambda: inner(np.ones((2, 3)), np.ones((4, 3))), ValueError, "broadcast"),
        (lambda: inner(1.0, np.ones(3)), ValueError, "needs axes"),
        (lambda: inner(np.ones((2, 3)), np.ones(3), np.ones(1)), ValueError, "loop shape"),
        (lambda: inner(np.ones(3), np.ones(3), np.ones((), int)), TypeError, "holds int64"),
        (lambda: inner(np.ones(3), np.ones(3), axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda: inner(np.ones(3)), TypeError, "takes 2 inputs"),
        (lambda: product(np.ones((2, 2)), np.ones(2), axis=0), TypeError, "single core axis"),
        (lambda: pk.guvectorize("(n)->(m)")(larger.py_func)(np.ones(3)), ValueError, "pass `out=`"),
        (lambda: pk.guvectorize("n->n")(larger.py_func), ValueError, "not a layout"),
        (lambda: pk.guvectorize("(n)")(larger.py_func), TypeError, "a parameter for each"),
        (lambda: pk.vectorize(["f8(f8)"])(larger.py_func), TypeError, "has 2 parameters"),
        (lambda: pk.vectorize(["f8(f8[:])"]), TypeError, "guvectorize"),
        (lambda: pk.vectorize(["f8(quad)"]), TypeError, "no type `quad`"),
    ],
)
def test_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_views_give_views():
    a = random(5, 7)
    for result, expected in [
        (larger(pk.array(a), 0.5), np.maximum(a, 0.5)),
        (running(pk.array(a), 1.0, axis=0), a.cumsum(axis=0) + 1),
    ]:
        assert isinstance(result, pk.ViewType)
        assert_allclose(result, expected)


def test_an_output_may_overlap_a_view():
    a = random(5, 7)
    view = pk.array(a.copy())
    running(view[:, ::-1], 0.0, out=view)
    assert_allclose(view, a[:, ::-1].cumsum(axis=1))


def test_compiled_code_calls_both():
    @pk.jit
    def both(a, length):
        sums = np.empty((len(a), length))
        running(larger(a, 0.5), larger(1.0, 2.0), sums)
        return sums

    a = random(5, 7)
    assert_allclose(both(a, 7), np.maximum(a, 0.5).cumsum(axis=1) + 2)
    with pytest.raises(ValueError, match=r"layout|core dimension"):
        both(a, 8)


def test_both_are_pickled_by_name():
    assert pickle.loads(pickle.dumps((larger, inner))) == (larger, inner)
