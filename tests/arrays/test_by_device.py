"""Functions that have one algorithm for a CPU and another for a GPU, at sizes that reach both.

With no GPU, the CPU serves `pk.Cuda` and still takes the GPU's algorithm.
"""

import numpy as np
import pytest

import granum as pk
import granum.array_api as xp

pytestmark = pytest.mark.filterwarnings("ignore:no usable GPU")

BOTH = pytest.mark.parametrize("device", [pk.OpenMP, pk.Cuda], ids=["cpu", "gpu"])
#: Even pieces, overlapping ones, pieces of rows, and rows too many for a piece each.
LARGE = [(2**20,), (2**20 + 4099,), (3, 67, 5227), (4100, 512)]


def on(device, values):
    return xp.asarray(values, copy=True, device=device)


def same_bits(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(*(it.view(f"u{it.itemsize}") for it in (found, expected)))


def to_sort(dtype, shape):
    """Has repeats, near ties, the extremes, and zeros and NaNs of both signs."""
    random = np.random.default_rng(0)
    if np.issubdtype(dtype, np.integer):
        least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
        special = np.array([least, least + 1, 0, 1, greatest - 1, greatest], dtype)
        usual = random.integers(least, greatest, shape, dtype)
    else:
        close = 1 + np.arange(9, dtype=dtype) * np.finfo(dtype).eps
        special = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, *close, *-close], dtype)
        usual = random.normal(size=shape).astype(dtype)
    return np.where(random.random(shape) < 0.3, random.choice(special, shape), usual)


@BOTH
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint64, np.int32, np.int8])
@pytest.mark.parametrize(("shape", "axis"), [((3001,), 0), ((37, 70), 1), ((70, 3, 9), 0)])
def test_a_sort_is_stable_to_the_bit(device, dtype, shape, axis):
    values = to_sort(dtype, shape)
    x = on(device, values)
    ascending = np.argsort(values, axis, kind="stable")
    backwards = np.argsort(np.flip(values, axis), axis, kind="stable")
    for descending, order in (False, ascending), (True, shape[axis] - 1 - np.flip(backwards, axis)):
        same_bits(xp.argsort(x, axis=axis, descending=descending), order)
        expected = np.take_along_axis(values, order, axis)
        same_bits(xp.sort(x, axis=axis, descending=descending), expected)
    same_bits(x, values)


def test_keys_of_a_narrow_range_and_keys_in_order():
    random = np.random.default_rng(0)
    few = random.integers(-5, 5, (2, 2000))
    for values in few, np.sort(few), 1 + random.random(2000), np.zeros(2000):
        same_bits(xp.argsort(xp.asarray(values)), np.argsort(values, kind="stable"))


@BOTH
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
def test_matrix_products(device, dtype):
    # Small whole numbers add up exactly in any order.
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 3, 41, 41)).astype(dtype)
    if dtype is np.complex128:
        a, b = a + 1j * b, b - 1j * a
    x, y = on(device, a), on(device, b)
    for product in (
        lambda a, b: (2 * a) @ b[0].T,
        lambda a, b: a[1, ::2] @ b[0, :, 3],
        lambda a, b: a[0, 0] @ b,
    ):
        found = product(x, y)
        assert found.device is device and found.dtype == x.dtype
        np.testing.assert_array_equal(found, product(a, b))


@pytest.mark.filterwarnings("error")
def test_a_product_overflows_silently():
    x = xp.full((3, 3), 1e200)
    np.testing.assert_array_equal(x @ x, np.full((3, 3), np.inf))


def test_a_float32_product_with_a_vector_sums_in_64_bits():
    terms = np.float32([[2**24, *[1] * 62, -(2**24)]] * 2)
    found = xp.asarray(terms) @ xp.ones(64, dtype=xp.float32)
    np.testing.assert_array_equal(found, terms.sum(axis=1, dtype=np.float64))


def test_results_from_numpy_fuse():
    x = on(None, np.random.default_rng(0).random((40, 40)))
    results = xp.sort(x, axis=0, descending=True), xp.argsort(x), x @ x
    before = pk.stats()["launches"]
    chains = [it + it for it in results]
    assert len(chains) == 3 and pk.stats()["launches"] == before


@pytest.mark.parametrize("shape", LARGE)
def test_large_totals_on_a_gpu(shape):
    values = np.random.default_rng(0).integers(-100, 101, shape).astype(np.float32)
    x, wide = on(pk.Cuda, values), values.astype(np.float64)
    same_bits(xp.sum(x), np.float32(wide.sum()))
    same_bits(xp.mean(x, keepdims=True), wide.mean(keepdims=True).astype(np.float32))
    same_bits(xp.count_nonzero(x > 0), np.int64(np.count_nonzero(values > 0)))
    same_bits(xp.prod(xp.where(x > 0, x / x, -1)), np.prod(np.where(values > 0, 1, -1), dtype="f"))
    same_bits(xp.sum(x * x[..., :1]), np.float32((wide * wide[..., :1]).sum()))
    same_bits(xp.sum(x, dtype=xp.int8), values.sum(dtype=np.int64).astype(np.int8))
    assert bool(xp.any(x == 100)) and not bool(xp.all(x < 100))


@pytest.mark.parametrize("shape", LARGE)
def test_large_extremes_on_a_gpu(shape):
    values = np.random.default_rng(0).integers(-100, 101, shape).astype(np.float64)
    last = values.size - 1
    for places, value in ([], 0), ([last], 200), ([last - 4100], -200), ([70_001, last], np.nan):
        values.flat[places] = value
        x = on(pk.Cuda, values)
        for name in "min", "max", "argmin", "argmax":
            np.testing.assert_array_equal(getattr(xp, name)(x), getattr(np, name)(values))
    assert xp.argmax(x, keepdims=True).shape == (1,) * len(shape)


def test_large_totals_on_a_gpu_have_one_order_and_their_own_memory():
    values = np.random.default_rng(0).random(LARGE[2])
    x, strided = on(pk.Cuda, values), on(pk.Cuda, values.repeat(2, axis=-1))[..., ::2]
    fused, plain = xp.sum(x * 1.1 + 0.3), xp.sum(x)
    same_bits(fused, xp.sum(xp.reshape(x * 1.1 + 0.3, x.shape)))
    same_bits(plain, xp.sum(strided))
    assert float(plain) == pytest.approx(values.sum())
