"""What is remembered about one expression must serve only those that are like it."""

import gc
import weakref

import numpy as np
import pytest

import granum as pk
import granum.array_api as xp


def pair(shape=(30, 30), dtype=np.float64, seed=0):
    values = np.random.default_rng(seed).uniform(1, 100, shape).astype(dtype)
    return xp.asarray(values, copy=True), values


def same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


def copying(u, v):
    v[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    u[:] = v


def overlapping(u, v):
    u[1:-1, 1:-1] = u[1:-1, 1:-1] + 0.1 * (u[2:, 1:-1] - u[1:-1, :-2])


def augmented(u, v):
    u[1:, :] += 0.5 * u[:-1, :]
    u[:, 1:] -= u[:, :-1]


def shifting(u, v):
    u[1:] = u[:-1]
    u[:, ::-1] = u
    u[0, :] = v[:, 1]
    v[:, 1] = 7


@pytest.mark.parametrize("step", [copying, overlapping, augmented, shifting])
@pytest.mark.parametrize("side", [9, 50, 120])
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_time_loop_with_slices(step, side, is_shared):
    (u, a), (v, b) = pair((side, side)), pair((side, side), seed=1)
    if is_shared:
        u, v = xp.asarray(a.copy()), xp.asarray(b.copy())
    for _ in range(4):
        step(u, v)
        step(a, b)
    same(u, a)
    same(v, b)


def test_an_overlapping_assignment_computes_its_value_once():
    u, _ = pair((120, 120))
    before = pk.stats()["launches"]
    overlapping(u, None)
    assert pk.stats()["launches"] - before == 2


def test_operands_that_coincide_in_one_round_only():
    (x, a), (y, b), (z, c) = (pair(seed=seed) for seed in range(3))
    for picks in [(0, 1, 2), (0, 0, 1), (0, 1, 0), (0, 1, 1), (0, 0, 0), (2, 1, 0)] * 2:
        (p, q, r), (s, t, u) = ([arrays[it] for it in picks] for arrays in ((x, y, z), (a, b, c)))
        same((p - 2 * q) / (r + p), (s - 2 * t) / (u + s))


def test_a_number_of_the_same_class_may_need_other_code():
    (x, a), (small, b), (large, c) = pair(), pair(dtype=np.int8), pair(dtype=np.uint64)
    for exponent in 1.0, 2.0, 0.5, 1.0:
        np.testing.assert_allclose(np.asarray(x**exponent), a**exponent, rtol=1e-15)
    for bound in 50, 1000, -1000, 50:
        same(small < bound, b < bound)
        same(large > np.int64(bound), c > np.int64(bound))
    same(small + 1, b + 1)
    with pytest.raises(OverflowError):
        small + 1000


def test_a_number_is_weak_and_an_array_of_one_number_is_not():
    (x, a), (y, b) = pair(dtype=np.float32), pair()
    for _ in range(2):
        same(x * 0.1, a * 0.1)
        same(x * x[0, 0], a * a[0, 0])
        same(y * np.float32(0.1), b * np.float32(0.1))
        same(y * x[0, 0], b * a[0, 0])
        same(x * y[0, 0], a * b[0, 0])


def test_a_repeated_operation_still_reads_shared_memory_at_once():
    x, a = pair()
    same(x + x, a + a)
    alias = np.asarray(x)
    result = x + x
    alias[:] = 0
    same(result, a + a)


def test_a_result_that_is_its_own_operand_stays_small():
    x, a = pair()
    for _ in range(200):
        x, a = (x + x) * 0.5, (a + a) * 0.5
    same(x, a)


def test_a_slice_taken_again_sees_later_writes_and_is_checked_again():
    x, a = pair()
    for value in range(3):
        x[2, 5] = a[2, 5] = value
        for key in np.s_[1:4], np.s_[1:4, 5], np.s_[1, 4:5], np.s_[1:4:2], np.s_[np.int8(1) : 4]:
            same(x[key], a[key])
    with pytest.raises(TypeError):
        x[1.0:4]


def test_slices_that_are_kept_take_little_memory():
    x = rest = xp.zeros(5000)
    before = sum(type(it) is xp.Array for it in gc.get_objects())
    for start in range(4000):
        rest = rest[1:]
        assert x[start:].shape == (5000 - start,)
    assert sum(type(it) is xp.Array for it in gc.get_objects()) - before < 100


def test_a_reshaping_taken_again_shares_memory_unless_it_is_a_copy():
    x, a = pair()
    for value in range(3):
        xp.reshape(x, (-1, 9))[1, 2] = a.reshape(-1, 9)[1, 2] = value
        xp.reshape(x, (-1, 9), copy=True)[...] = -1
        same(xp.reshape(x, (-1, 9)), a.reshape(-1, 9))
    transposed = x.T
    for value in range(3):
        x[0, 1] = a[0, 1] = value
        same(xp.reshape(transposed, (-1,)), a.T.reshape(-1))
        with pytest.raises(ValueError, match="without a copy"):
            xp.reshape(transposed, (-1,), copy=False)


def test_an_expression_built_again_has_its_own_numbers_and_memory():
    x, a = pair(dtype=np.float32)
    for number in [0.0, -0.0, 2, 2.0, np.float64(2), np.float32(2), 0.1, np.float32(0.1)] * 2:
        for found, expected in (number * x[1:], number * a[1:]), (x[1:] * number, a[1:] * number):
            same(found, expected)
            same(xp.signbit(found), np.signbit(expected))
        same(number - x[1:], number - a[1:])
        same(x[1:] - number, a[1:] - number)
    first, second = x[1:] + x[:-1], x[1:] + x[:-1]
    first += 1
    second[0] = 0
    same(x[1:] + x[:-1], a[1:] + a[:-1])
    same(first, a[1:] + a[:-1] + 1)


def test_a_stencil_with_equal_parts_compiles_in_its_first_round():
    u, _ = pair((37, 41))
    counts = []
    for _ in range(3):
        u[1:-1] = (u[2:] - 3.0 * u[1:-1]) / (u[:-2] + 3.0 * u[1:-1])
        counts.append(pk.stats()["compiles"] + pk.stats()["disk_hits"])
    assert len(set(counts)) == 1


def test_a_sliced_array_keeps_no_other_alive():
    (x, _), (y, _) = pair(), pair()
    for _ in range(2):
        mixed, updated, stored = (x[1:] + y[1:]) * 2, x[1:] * 2, x[1:] * 3
        updated += y[1:]
        results = [mixed, updated * 2, stored[1:] * 2, stored]
    owners = [weakref.ref(np.asarray(it).base) for it in (y, *results)]
    own = weakref.ref(np.asarray(x).base)
    gc.disable()
    try:
        del y, mixed, updated, stored, results
        assert [it() for it in owners] == [None] * 5
        del x
        assert own() is None
    finally:
        gc.enable()


def test_a_sliced_array_keeps_few_expressions():
    x, _ = pair()
    before = len(gc.get_objects())
    for number in range(5000):
        x[1:] * number
    assert len(gc.get_objects()) - before < 3000
