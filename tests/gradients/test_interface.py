"""What `grad`, `value_and_grad`, `vjp`, `jvp` and `stop_gradient` take and give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk
from gradients.differences import noise


@pk.jit
def weighted(x, y, scale=1.0):
    return scale * (x * x * y).sum()


def test_positions_keywords_and_the_types_of_gradients():
    x, y = noise(4), noise(5)[1:]
    value, (by_scale, by_x) = pk.value_and_grad(weighted, (-1, 0))(x, y, 3.0)
    assert type(by_scale) is float and type(by_x) is np.ndarray
    assert_allclose([value, by_scale], np.array([3, 1]) * (x * x * y).sum())
    assert_allclose(by_x, 6 * x * y)
    assert_allclose(pk.grad(weighted, 1)(x, y, scale=2.0), 2 * x * x)


def test_a_pullback_holds_keywords_fixed():
    x, y = noise(4), noise(5)[1:]
    by_x, _ = pk.vjp(weighted, x, y, scale=2.0)[1](1.0)
    assert_allclose(by_x, 4 * x * y)


def test_a_gradient_can_be_explained():
    @pk.jit
    def f(x):
        for k in range(1, len(x)):
            x[k] *= x[k - 1]
        return x[-1]

    assert "checkpointed" in pk.explain(pk.grad(f), noise(3))
    assert pk.source(pk.grad(f), noise(3)) != pk.source(f, noise(3))


def test_one_array_given_twice_has_a_derivative_for_each_place():
    x = noise(4)
    assert_allclose(pk.grad(weighted, (0, 1))(x, x), [2 * x * x, x * x])


def test_float32_strided_and_broadcast_arguments():
    x, y = noise(6, 8).astype(np.float32)[::-2, 1::3].T, np.broadcast_to(np.float32(2), (1, 3))
    assert_allclose(pk.grad(weighted)(x, y), 4 * x, rtol=1e-6, strict=True)


def test_views_give_views():
    x = noise(4)
    gradient = pk.grad(weighted)(pk.array(x), pk.array(x))
    assert isinstance(gradient, pk.View)
    assert_allclose(np.asarray(gradient), 2 * x * x)


FACTORS, CALLS = np.array([2.0, 3]), np.zeros(1)


def test_a_pullback_is_for_the_call_as_it_was_and_can_be_repeated(capfd):
    @pk.jit
    def f(x, n):
        print("called")
        CALLS[0] += 1
        x *= x * FACTORS
        return x, n, (x[0] * CALLS[0],)

    x = np.array([1.0, 2])
    result, pullback = pk.vjp(f, x, 7)
    assert result[0] is x and result[1:] == (7, (2,))
    x[:] = FACTORS[:] = 0
    for weight in 1, 10:
        by_x, by_n = pullback((np.array([0, weight]), None, (weight,)))
        assert by_x.tolist() == [4 * weight, 12 * weight] and by_n is None
    assert CALLS[0] == 1 and not x.any() and capfd.readouterr().out == "called\n"
    with pytest.raises(ValueError, match="the shape of its result"):
        pullback((np.ones(3), None, (1,)))
    with pytest.raises(TypeError, match="a tuple of 3 items"):
        pullback(np.ones(2))


def test_tangents_may_be_none_and_must_fit():
    x = np.array([1.0, 2])
    assert pk.jvp(weighted, (x, x, 2), ([1, 0], None, 0)) == (18, 4)
    for tangent, message in (np.ones(3), "shape of its argument"), (np.ones((2, 1)), "a 1-D array"):
        with pytest.raises(ValueError, match=message):
            pk.jvp(weighted, (x, x, 2), (tangent, None, None))
    with pytest.raises(TypeError, match="argument 2 of `weighted` must be a float"):
        pk.jvp(weighted, (x, x, 2), (None, None, 1.0))


def test_stop_gradient_of_numbers_and_arrays():
    @pk.jit
    def f(x):
        return (x * pk.stop_gradient(x)).sum() + np.float64(pk.stop_gradient(x[0]))

    x = noise(3)
    assert_allclose([f(x), f.py_func(x)], x @ x + x[0])
    assert_array_equal(pk.grad(f)(x), x)


def test_a_failure_is_the_functions_own():
    @pk.jit
    def f(x, k):
        return x[k]

    with pytest.raises(IndexError):
        pk.grad(f)(np.ones(2), 2)
    assert pk.grad(f)(np.ones(2), -1).tolist() == [0, 1]
