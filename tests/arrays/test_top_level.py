"""PyKokkos' array functions, and the operators of views."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk
import granum.array_api as xp
from granum.linalg.l3_blas import dgemm

RNG = np.random.default_rng(0)
VECTOR, MATRIX = RNG.uniform(0.1, 3, 4), RNG.uniform(0.1, 3, (3, 4))


def same(view, expected):
    assert type(view) is pk.View
    expected = np.asarray(expected)
    assert (view.shape, view.dtype.np_equiv) == (expected.shape, expected.dtype.type)
    assert_allclose(view, expected, rtol=1e-14)


def test_the_library_is_imported_on_first_use():
    script = """
import sys, granum as pk
assert "granum.array_api" not in sys.modules
assert pk.pi > 3 and "where" in dir(pk) and pk.lib.ufuncs.sin is pk.sin
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", "log log2 log10 log1p sqrt exp exp2 sin cos tan tanh".split())
def test_float32_is_rounded_once(name):
    values = RNG.uniform(0.1, 9, (30, 40)).astype(np.float32)
    expected = getattr(np, name)(values.astype(float)).astype(np.float32)
    assert_array_equal(getattr(pk, name)(view=pk.array(values)), expected, strict=True)


@pytest.mark.parametrize("name", "true_divide power fmod fmax fmin logaddexp2 subtract".split())
def test_binary_functions_broadcast(name):
    found = getattr(pk, name)(viewA=pk.array(MATRIX), viewB=pk.array(VECTOR))
    same(found, getattr(np, name)(MATRIX, VECTOR))


UNARY = """reciprocal log log2 log10 log1p sqrt sign negative positive square sin cos tan tanh exp
    exp2 logical_not isnan isinf isfinite round trunc ceil floor mean var argmax unique"""
BINARY = """add subtract multiply divide true_divide power fmod floor_divide fmax fmin logaddexp
    logaddexp2 greater logical_and logical_or logical_xor"""


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_function_gives_numpys_values(dtype):
    x, y = np.arange(-2, 10, dtype=dtype) / 2, np.full(12, 5, dtype)
    for name in (UNARY + " " + BINARY).split():
        operands = {"view": x} if name in UNARY.split() else {"viewA": x, "viewB": y}
        found = getattr(pk, name)(**{key: pk.array(it)[:] for key, it in operands.items()})
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(*(it.astype(float) for it in operands.values()))
        assert_allclose(found, expected, rtol=6e-8 if dtype is np.float32 else 1e-14, err_msg=name)
    assert_array_equal(x, np.arange(-2, 10) / 2)


def test_special_values_are_numpys():
    x = np.array([np.nan, np.inf, -np.inf, -0.0, 2.5, -1])
    with np.errstate(all="ignore"):
        for name in ("sign", "round", "log", "isnan", "isinf", "isfinite"):
            same(getattr(pk, name)(pk.array(x), profiler_name="label"), getattr(np, name)(x))
        same(pk.floor_divide(pk.array(x), pk.array(x[::-1])), x // x[::-1])


def test_integers_and_high_ranks():
    counts = np.arange(1, 13, dtype=np.int16).reshape(2, 1, 3, 1, 2)
    view = pk.array(counts)
    for name in ("sign", "square", "positive", "negative", "floor", "isfinite"):
        same(getattr(pk, name)(view), getattr(np, name)(counts))
    same(pk.sqrt(view), np.sqrt(counts.astype(float)))
    same(pk.equal(view1=view, view2=pk.array(np.int64([1, 4]))), counts == [1, 4])
    same(pk.multiply(pk.array(MATRIX), pk.array(VECTOR)), MATRIX * VECTOR)


def test_filled_views_and_limits():
    model = pk.View([2, 3], pk.int16)
    for made, expected in [
        (pk.zeros(3), np.zeros(3)),
        (pk.ones(3), np.ones(3)),
        (pk.ones((2, 1), dtype=pk.uint8), np.ones((2, 1), np.uint8)),
        (pk.full([2], 0.5), np.full(2, 0.5)),
        (pk.zeros_like(model), np.zeros((2, 3), np.int16)),
        (pk.ones_like(model, dtype=pk.float), np.ones((2, 3), np.float32)),
    ]:
        same(made, expected)
    integers, floats = pk.iinfo(pk.int16), pk.finfo(pk.float)
    assert (integers.bits, integers.min, integers.max) == (16, -32768, 32767)
    greatest = np.finfo(np.float32).max
    assert (floats.bits, floats.max, floats.min) == (32, greatest, -greatest)
    assert [type(it) for it in (pk.e, pk.pi, pk.inf, pk.nan)] == [float] * 4


def test_functions_pickle():
    for function in (pk.zeros, pk.where, pk.sin, pk.sum, xp.zeros, xp.sin):
        assert pickle.loads(pickle.dumps(function)) is function


def test_result_types():
    v, counts = pk.array(VECTOR), pk.array(np.arange(4, dtype=np.int32))
    assert pk.log(1.0) == 0 and pk.sqrt(4) == 2
    assert pk.round(counts) is counts
    assert pk.isnan(v).dtype is pk.bool
    same(pk.greater(v, 1.0), (VECTOR > 1).astype(np.uint8))
    same(pk.logical_xor(v, counts), np.uint8([1, 0, 0, 0]))
    same(pk.power(2, v), 2**VECTOR)
    same(pk.subtract(pk.ones(2, dtype=pk.float), 0.5), np.float32([0.5, 0.5]))
    same(pk.argmax(v), np.int32(VECTOR.argmax()))
    same(pk.unique(counts), np.arange(4.0))
    same(pk.in1d(counts, [1, 3]), np.int8([0, 1, 0, 1]))
    same(pk.zeros([2], dtype=int), np.int32([0, 0]))


def test_reductions():
    v, m = pk.array(VECTOR), pk.array(MATRIX)
    for name in ("sum", "mean", "var", "average"):
        total = getattr(pk, name)(v)
        assert type(total) is float and total == pytest.approx(getattr(np, name)(VECTOR))
        same(getattr(pk, name)(m, 0), getattr(np, name)(MATRIX, 0))
    same(pk.average(m, 1, weights=v), np.average(MATRIX, 1, VECTOR))
    assert pk.find_max(v) == VECTOR.max()
    assert "abc"[pk.searchsorted([0.1, 0.5, 0.9], 0.3)] == "b"
    assert [pk.searchsorted(pk.array(np.uint8([0, 255])), it) for it in (-1, 256)] == [0, 2]
    assert pk.all(v > 0) and not pk.any(v < 0) and pk.all([1, 2])
    assert pk.sum(m) == pytest.approx(MATRIX.sum())
    same(pk.any(m > 2, axis=1, keepdims=True), (MATRIX > 2).any(1, keepdims=True))
    same(pk.argmax(m, axis=1), MATRIX.argmax(1).astype(np.int32))


def test_making_and_rearranging():
    v, m = pk.array(VECTOR), pk.array(MATRIX)
    same(pk.arange(0, 2**31, 100000, dtype=pk.uint32), np.arange(0, 2**31, 100000, np.uint32))
    same(pk.linspace(0, 1), np.linspace(0, 1))
    same(pk.logspace(0, 2, 3), [1.0, 10, 100])
    same(pk.full_like(v, 2), np.full(4, 2.0))
    same(pk.where(v > 1, v, 0), np.where(VECTOR > 1, VECTOR, 0))
    same(pk.reshape(m, (2, -1), order="F"), MATRIX.reshape((2, -1), order="F"))
    same(pk.ravel(m, "F"), MATRIX.ravel("F"))
    same(pk.hstack(m, m), np.hstack([MATRIX, MATRIX]))
    same(pk.hstack(v, v[:1]), np.r_[VECTOR, VECTOR[0]])
    same(pk.transpose(m), MATRIX.T)
    same(pk.expand_dims(v, axis=1), VECTOR[:, None])
    same(pk.col(m, 1), MATRIX[:, 1])
    same(pk.index(v, pk.array(np.int32([2, 0]))), VECTOR[[2, 0]])
    same(pk.broadcast_view(v, m), np.broadcast_to(VECTOR, (3, 4)))
    same(pk.atleast_2d(v), VECTOR[None])
    assert pk.transpose(v) is v
    for copy in (pk.transpose(m), pk.expand_dims(m), pk.reshape(m, (12,))):
        assert not np.shares_memory(copy, MATRIX)
    target = pk.View([3, 4])
    assert pk.copyto(target, v) is None
    same(target, np.broadcast_to(VECTOR, (3, 4)))


def test_products():
    v, m, t = pk.array(VECTOR), pk.array(MATRIX), pk.array(MATRIX.T)
    for total in (pk.dot(v, v), pk.np_matmul(v, v), pk.matmul(v, pk.array(VECTOR[:, None]))):
        assert type(total) is float and total == pytest.approx(VECTOR @ VECTOR)
    same(pk.np_matmul(m, v), MATRIX @ VECTOR)
    same(dgemm(2, m, t, beta=3, view_c=pk.ones([3, 3])), 2 * MATRIX @ MATRIX.T + 3)
    same(pk.np_matmul(v, t), VECTOR @ MATRIX.T)
    c = pk.ones([3, 3])
    same(dgemm(alpha=1, view_a=m, view_b=t, beta=1, view_c=c), MATRIX @ MATRIX.T + 1)
    same(c, np.ones((3, 3)))
    same(dgemm(1, pk.View([2, 0]), pk.View([0, 3])), np.zeros((2, 3)))


def test_a_float32_product_sums_in_float32_in_index_order():
    terms = pk.array(np.float32([[2**24, 1, 1, -(2**24)]]))
    same(pk.np_matmul(terms, pk.ones([4, 1], dtype=pk.float)), np.float32([[0]]))


def test_exception_types():
    v, m = pk.array(VECTOR), pk.array(MATRIX)
    for error, words, action in [
        (RuntimeError, "mismatch in its core dimension.*4.*3", lambda: pk.matmul(v, m)),
        (RuntimeError, "not compatible for multiplication", lambda: pk.np_matmul(m, m)),
        (RuntimeError, "float32", lambda: pk.np_matmul(v, pk.ones(4, dtype=pk.float))),
        (RuntimeError, "integers", lambda: pk.index(v, v)),
        (RuntimeError, "cannot join", lambda: pk.hstack(m, m[:2, :])),
        (ValueError, "shape", lambda: pk.copyto(v, m)),
        (ValueError, "broadcast|dimensions", lambda: pk.broadcast_view(m, v)),
        (NotImplementedError, "kinds", lambda: pk.result_type(pk.int8, pk.float)),
        (ValueError, "Second dimensions", lambda: dgemm(1, m, m)),
        (RuntimeError, "broadcast", lambda: pk.add(m, m[:2, :])),
        (ValueError, "broadcast", lambda: pk.subtract(m, m[:2, :])),
        (ValueError, "expected a view", lambda: pk.copyto(v, 1)),
        (ValueError, "cannot be compared", lambda: v == "a"),
        (NotImplementedError, "kinds", lambda: pk.result_type(pk.int8, pk.uint8)),
        (NotImplementedError, "views", lambda: pk.result_type(v)),
    ]:
        with pytest.raises(error, match=words):
            action()
    assert pk.result_type(pk.uint8, pk.uint32) is pk.uint32


def test_operators_on_views():
    v, m = pk.array(VECTOR), pk.array(MATRIX.copy())
    same(2 * m - v / m[:1, :], 2 * MATRIX - VECTOR / MATRIX[:1])
    same(m @ v, MATRIX @ VECTOR)
    same(m[pk.array([0, 1, 0]) == 0, :], MATRIX[::2])
    assert not (v != VECTOR)[0] and {v: 1}[v] == 1
    m[:, 1:] += 0.5
    same(m, MATRIX + np.array([0, 0.5, 0.5, 0.5]))


def test_a_result_keeps_the_layout():
    view = pk.View([30, 40], layout=pk.LayoutLeft) + 1
    assert view.layout is pk.LayoutLeft and view.data.flags.f_contiguous


def test_views_and_arrays_share_memory():
    view = pk.View([3], pk.int32)
    x = xp.asarray(view)
    x[0] = 1
    pk.asarray(x)[1] = 2
    same(view, np.int32([1, 2, 0]))
    assert isinstance(view + x, xp.Array)
