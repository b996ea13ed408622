"""Chains become one kernel, and nobody can tell that they waited."""

import threading

import numpy as np
import pytest

import granum as pk
import granum.array_api as xp

N = 5003


def owned(seed=0, shape=N, dtype=np.float64):
    values = np.random.default_rng(seed).uniform(0.1, 2, shape).astype(dtype)
    return xp.asarray(values, copy=True), values


def counted(name, action):
    before = pk.stats()
    action()
    after = pk.stats()
    return sum(after[each] - before[each] for each in name.split())


def stored(x):
    return xp.reshape(x, x.shape)


@pk.workunit
def clear(i, x):
    x[i] = 0


def test_a_chain_is_one_launch():
    (x, _), (y, _), (matrix, _) = owned(0), owned(1), owned(2, (7, N))
    tall, _ = owned(3, (N // 5, 99))
    assert counted("launches", lambda: float(xp.sum((2.5 * x + y) ** 2))) == 1
    assert counted("launches", lambda: np.asarray(xp.where(x > y, xp.exp(x), y - matrix))) == 1
    assert counted("launches", lambda: np.asarray(xp.max(matrix * x, axis=1))) == 1
    assert counted("launches", lambda: np.asarray(xp.argmax(tall * 2, axis=1))) == 1
    assert counted("launches", lambda: np.asarray(xp.sum(tall * tall, axis=0))) == 1
    assert counted("launches", lambda: complex(xp.sum(x * 1j + y))) == 1
    views = pk.asarray(x), pk.asarray(y)
    assert counted("launches", lambda: pk.sum((2.5 * views[0] + views[1]) ** 2)) == 1


def test_new_numbers_and_sizes_need_no_new_kernel():
    def run(scale, size):
        x, values = owned(shape=size)
        assert float(xp.sum(scale * x + 1)) == pytest.approx(np.sum(scale * values + 1))

    run(0.5, 1000)
    assert counted("compiles disk_hits", lambda: [run(k, 900 + k) for k in range(5)]) == 0


def test_like_expressions_keep_their_own_arrays_and_layouts():
    (x, a), (y, b) = owned(0, (20, 20)), owned(1, (20, 20))
    for ours, theirs in [
        ((x, y, x), (a, b, a)),
        ((x, y, y), (a, b, b)),
        ((x, y.T, x), (a, b.T, a)),
    ]:
        p, q, r = map(stored, ours)
        np.testing.assert_array_equal((p - q) * r, (theirs[0] - theirs[1]) * theirs[2])


def test_memory_is_used_again_only_once_nothing_sees_it():
    x, values = owned(shape=2**15)
    kept, part = np.asarray(x + 1), (x + 2)[5:]
    address = np.asarray(x + 3).ctypes.data
    assert np.asarray(x + 4).ctypes.data == address
    assert not xp.any(xp.zeros(x.shape))
    np.testing.assert_array_equal(kept, values + 1)
    np.testing.assert_array_equal(part, values[5:] + 2)


def test_a_loop_that_extends_a_chain_settles_on_a_few_kernels():
    x, values = owned()

    def run(rounds):
        nonlocal x, values
        for _ in range(rounds):
            x, values = x * 0.5 + 1, values * 0.5 + 1
            assert float(xp.max(x)) == values.max()

    run(6)
    assert counted("compiles disk_hits", lambda: run(40)) == 0


def test_a_chain_has_a_bounded_length():
    x, values = owned()
    for step in range(1000):
        x, values = x + step, values + step
    assert counted("launches", lambda: np.asarray(x)) == 1
    np.testing.assert_array_equal(x, values)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fused_and_unfused_are_the_same_bits(dtype):
    (x, _), (y, _) = owned(0, (9, N), dtype), owned(1, N, dtype)

    def chain(keep):
        z = keep(keep(keep(x * y) + 0.1) / keep(xp.exp(y)))
        z = keep(keep(xp.log(z)) - keep(keep(xp.sin(x)) * keep(x**y)))
        return [xp.sum(z), xp.sum(z, axis=0), xp.mean(z, axis=1), z]

    for fused, unfused in zip(chain(lambda it: it), chain(stored), strict=True):
        np.testing.assert_array_equal(fused, unfused)


def test_long_columns_sum_in_one_order():
    x, _ = owned(shape=(1027, 2048))
    chain = x
    for step in range(8):
        chain = chain * 1.1 + step
    fused = xp.sum(chain, axis=0)
    np.testing.assert_array_equal(fused, xp.sum(stored(chain), axis=0))


def test_no_fused_multiply_add():
    (x, a), (y, b) = owned(0), owned(1)
    np.testing.assert_array_equal(x * y + x, a * b + a)


def test_narrow_integers_wrap_inside_a_chain():
    values = np.arange(1000).astype(np.uint8)
    x = xp.asarray(values, copy=True)
    np.testing.assert_array_equal((x + x) // 2, (values + values) // 2)


WRITES = {
    "kernel": lambda x: clear[N](x),
    "kernel on a slice": lambda x: clear[5](pk.asarray(x)[:5]),
    "debug kernel": lambda x: clear[pk.RangePolicy(pk.Debug, 0, 5)](x),
    "element": lambda x: x.__setitem__(3, 0),
    "slice": lambda x: x.__setitem__(slice(None), 0),
    "mask": lambda x: x.__setitem__(x > 0, 0),
    "indices": lambda x: x.__setitem__(xp.arange(5), 0),
    "operator": lambda x: x.__imul__(0),
    "numpy": lambda x: np.asarray(x).fill(0),
    "dlpack": lambda x: np.from_dlpack(x).fill(0),
    "view element": lambda x: pk.asarray(x).__setitem__(3, 0),
    "view row": lambda x: pk.asarray(x[None, :])[0].fill(0),
    "view fill": lambda x: pk.asarray(x).fill(0),
    "deep_copy": lambda x: pk.deep_copy(pk.asarray(x), pk.View(N)),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_later_write_does_not_change_a_result(write):
    x, values = owned()
    result = x * 2 + 1
    WRITES[write](x)
    assert float(x[3]) == 0
    np.testing.assert_array_equal(result, values * 2 + 1)


def test_shared_memory_is_read_at_once():
    values = np.ones(N)
    x, _ = owned()
    alias = np.asarray(x)
    expected = alias + 1
    results = xp.asarray(values) + 1, x + 1
    values[:] = alias[:] = 0
    np.testing.assert_array_equal(results[0], 2)
    np.testing.assert_array_equal(results[1], expected)


def test_writing_a_deferred_result_changes_it_alone():
    x, values = owned()
    doubled = x * 2
    later, view = doubled + 1, pk.asarray(doubled)
    doubled += 1
    view[0] = 0
    np.testing.assert_array_equal(later, values * 2 + 1)
    np.testing.assert_array_equal(doubled, np.r_[0, values[1:] * 2 + 1])


def test_a_deferred_result_is_a_kernel_argument():
    x, values = owned()
    result = x + 1
    clear[5](result)
    np.testing.assert_array_equal(result, np.r_[np.zeros(5), values[5:] + 1])


def test_threads_share_a_deferred_result():
    x, _ = owned()
    result = x + 1
    threads = [threading.Thread(target=result.__setitem__, args=(k, 0)) for k in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert int(xp.count_nonzero(result)) == N - 8


@pytest.mark.parametrize("use", [xp.add, lambda y, k: xp.where(y > 0, y, k)])
def test_another_thread_may_write_an_input_while_a_result_is_in_use(use):
    x, values = owned()
    doubled = x * 2
    writer = threading.Thread(target=x.__setitem__, args=(3, 0))

    class Interrupting(int):
        def __float__(self):
            writer.start()
            writer.join(0.2)
            return 0.0

    result = use(doubled, Interrupting())
    writer.join()
    assert float(x[3]) == 0
    np.testing.assert_array_equal(result, values * 2)


def test_a_result_is_computed_on_its_own_device():
    x, _ = owned(shape=300)
    zeros = xp.zeros(300, device=pk.Debug)
    for moved in xp.sinh(x).to_device(pk.Debug), zeros + xp.sinh(x):
        assert moved.device is pk.Debug
        np.testing.assert_array_equal(moved, xp.sinh(x))


def test_fusion_keeps_the_sign_of_an_extreme_zero():
    zeros = np.copysign(0.0, np.random.default_rng(0).normal(size=(8, N)))
    for row in zeros:
        x = xp.asarray(row, copy=True)
        assert np.signbit(float(xp.max(x * 2 * 3 * 4))) == np.signbit(float(xp.max(x)))


def test_teams_of_the_debug_space_read_a_deferred_result():
    x = xp.ones((9, 32), device=pk.Debug)
    np.testing.assert_array_equal(xp.sum(x * 2, axis=1), np.full(9, 64.0))


def test_chains_run_in_the_debug_space():
    x = xp.arange(3.0, device=pk.Debug)
    other, result = x + 1, x * 2
    assert float(xp.sum(result)) == 6 and float(result[2]) == 4
    x[...] = 0
    np.testing.assert_array_equal(other, [1, 2, 3])


def test_lanes_and_the_scalar_tail_are_the_same_bits():
    x, _ = owned(shape=600)

    def chain(x):
        return xp.sinh(x) + xp.atan(x) * xp.cosh(x) ** x

    pieces = [chain(x[start : start + 3]) for start in range(0, x.size, 3)]
    np.testing.assert_array_equal(xp.concat(pieces), chain(x))
