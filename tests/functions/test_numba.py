"""What `granum run --numba` gives a program, here without the alias."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk
from granum._functions import _numba as numba
from granum._functions._signatures import NAMES, parse

float32, float64, int32, uint8 = (NAMES[it] for it in ("float32", "float64", "int32", "uint8"))


@pytest.mark.parametrize(
    "signature",
    [
        "float32(float64[:, ::1], int32)",
        " f4(double[:,::1], intc) ",
        float32(float64[:, ::1], int32),
        [float32(NAMES["Array"](float64, 2, "C"), int32)],
    ],
)
def test_a_signature_has_many_spellings(signature):
    assert repr(parse(signature)) == "[float32(float64[:, ::1], int32)]"


def test_the_real_numbas_signatures_are_read():
    real = pytest.importorskip("numba")
    given = [real.void(real.float32[::1, :], real.boolean), (real.int64, np.uint8)]
    assert repr(parse(given)) == "[none(float32[::1, :], bool), (int64, uint8)]"


def test_a_signature_converts_numbers_and_the_result():
    @numba.jit(["float32(float64[:], int32)"], nopython=True, cache=True, nogil=True)
    def scaled(x, factor):
        return x[0] * factor

    assert scaled(np.array([0.1]), 3.9) == np.float32(0.1 * 3)

    @numba.jit("UniTuple(f8, 2)(f8)")
    def pair(x):
        return x, -x

    assert repr(tuple(map(float, pair(2)))) == "(2.0, -2.0)"


def test_locals_fix_types_and_annotations_do_not():
    @numba.jit(locals={"total": float32})
    def mean(x, scale: int) -> int:
        total = 0
        for value in x:
            total += value
        return total * scale

    assert mean(np.array([0.1]), 0.5) == np.float32(0.1) * 0.5


def test_operators_on_numbers_have_numbas_types():
    @numba.jit
    def widened(x, k):
        total = 0.0
        for value in x:
            total += value
        return total, x[0] * 3, k[0] * k[0], x * x, k + k

    x, k = np.full(1000, 0.1, np.float32), np.array([2**20], np.int32)
    total, triple, square, xs, ks = widened(x, k)
    assert_allclose(total, x.sum(dtype=float), rtol=1e-12)
    assert (float(triple), square) == (float(x[0]) * 3, 2**40)
    assert (xs.dtype, ks.dtype) == (np.float32, np.int32)


def test_types_are_casts_and_dtypes():
    @numba.jit
    def low_bytes(x):
        result = np.zeros(len(x), dtype=uint8)
        for i in range(len(x)):
            result[i] = uint8(int32(x[i]))
        return result, x.astype(float32)

    x = np.array([1.5, 258.0])
    for function in low_bytes, low_bytes.py_func:
        assert_array_equal(function(x)[0], np.array([1, 2], np.uint8), strict=True)
        assert_array_equal(function(x)[1], x.astype(np.float32), strict=True)


def test_prange_is_range_unless_parallel():
    def running(x):
        for i in pk.prange(1, len(x)):
            x[i] += x[i - 1]
        return x

    assert_array_equal(numba.jit(running)(np.ones(100_000)), np.arange(1, 100_001))

    @numba.jit(parallel=True, fastmath={"reassoc"})
    def total(x):
        result = 0.0
        for i in pk.prange(len(x)):
            result += x[i]
        return result

    assert total(np.ones(100_000)) == 100_000


def test_a_parallel_loop_that_carries_a_variable_runs_in_order():
    @numba.jit(parallel=True)
    def alternating(x):
        last = 0.0
        for i in pk.prange(len(x)):
            last = x[i] - last
        return last

    x = np.arange(100_000.0)
    assert alternating(x) == alternating.py_func(x)


def test_a_gufunc_may_declare_a_number_as_an_array_and_have_no_output():
    @numba.guvectorize([(float64[:], int32[:], float64[:])], "(n),()->(n)", target="parallel")
    def shifted(x, shift, result):
        result[:] = x + shift[0]

    @numba.guvectorize("(n),()", writable_args=(0,))
    def fill(x, value):
        x[:] = value

    x = np.arange(6.0).reshape(2, 3)
    assert_allclose(shifted(x, np.array([1, 2], np.int32)), x + np.array([[1], [2]]))
    assert_allclose(shifted(x, 2), x + 2)
    assert_allclose(shifted(x[0], 2), x[0] + 2)
    assert fill(x, np.array([7.0, 8.0])) is None
    assert x.tolist() == [[7] * 3, [8] * 3]


def test_compiled_code_sees_the_thread_count():
    @numba.jit
    def count():
        return numba.get_num_threads()

    space = pk.get_default_space()
    assert count() == numba.MAX_THREADS
    try:
        numba.set_num_threads(1)
        assert count() == 1
    finally:
        numba.set_num_threads(numba.MAX_THREADS)
        pk.set_default_space(space)
    with pytest.raises(ValueError, match="between 1 and"):
        numba.set_num_threads(0)


def test_unknown_options_are_errors():
    with pytest.raises(TypeError, match="no option `paralel`"):
        numba.jit(paralel=True)
    with pytest.raises(ValueError, match="no target 'cuda'"):
        numba.vectorize(target="cuda")


def test_an_inner_prange_runs_in_order():
    def histograms(bins):
        counts = np.zeros((len(bins), 3), np.int64)
        for i in pk.prange(bins.shape[0]):
            for j in pk.prange(bins.shape[1]):
                counts[i, bins[i, j]] += 1
        return counts

    bins = np.arange(160).reshape(4, 40) // 7 % 3
    assert_array_equal(numba.jit(parallel=True)(histograms)(bins), histograms(bins))


def test_a_python_int_widens_a_narrow_array():
    @numba.jit
    def words(high, low, ticks):
        low += 1
        return high * 256 + low, 1000000 * ticks

    found = words(np.uint8([1, 200]), np.uint8([1, 2]), np.int32([5000]))
    assert [it.tolist() for it in found] == [[258, 51203], [5_000_000_000]]


@pytest.mark.parametrize("writable", [0, "a"])
def test_a_converted_writable_argument_is_copied_back(writable):
    @numba.guvectorize(["void(float64[:], float64)"], "(n),()", writable_args=(writable,))
    def scale(a, k):
        a *= k

    a = np.ones((2, 3), np.float32)
    scale(a, 2.0)
    assert (a == 2).all()
