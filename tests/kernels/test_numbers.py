"""Arithmetic, promotion and conversion."""

import itertools
import math
import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

NAN, INF = math.nan, math.inf


def pairs(left, right, dtype):
    """Two arrays that hold every combination."""
    return (np.array(column, dtype) for column in zip(*itertools.product(left, right), strict=True))


def wrapped(value):
    return (value + 2**63) % 2**64 - 2**63


@pytest.mark.oclgrind
def test_integer_division_floors():
    @pk.workunit
    def divide(i, a, b, rest, quotient):
        rest[i] = a[i] % b[i]
        quotient[i] = a[i] // b[i]

    a, b = pk.array(np.array([-9, 9], np.int32)), pk.array(np.array([4, -4], np.int32))
    rest, quotient = pk.View([2], int), pk.View([2], int)
    pk.parallel_for(2, divide, a=a, b=b, rest=rest, quotient=quotient)
    assert list(rest) == [3, -3]
    assert list(quotient) == [-3, -3]


def test_integer_operators_are_pythons_but_wrap():
    def results(a, b):
        return (
            a + b, a - b, a * b, a // b, a % b, a & b, a | b, a ^ b, -a, ~a, abs(a),
            min(a, b), max(a, b), a // 8, a % 8, a // -3, a % -3, a // 7, a % 7, a**3,
        )  # fmt: skip

    @pk.workunit
    def apply(i, a, b, out):
        for k, value in enumerate(results(a[i], b[i])):
            out[i, k] = value

    edges = [-(2**63), -(2**40) - 1, -9, -8, -1, 1, 2, 7, 2**31, 2**53 + 1, 2**63 - 1]
    a, b = pairs([0, *edges], edges, np.int64)
    expected = [list(map(wrapped, results(int(x), int(y)))) for x, y in zip(a, b, strict=True)]
    out = np.zeros_like(expected)
    pk.parallel_for(len(a), apply, a=a, b=b, out=out)
    assert out.tolist() == expected


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.uint64])
def test_sized_integers_wrap_as_in_numpy(dtype):
    def results(a, b):
        return a + b, a - b, a * b, a // b, a % b, a * 3, a + 1, ~a, -a, a << 3, a >> 3

    @pk.workunit
    def apply(i, a, b, out):
        for k, value in enumerate(results(a[i], b[i])):
            out[k, i] = value

    limits = np.iinfo(dtype)
    a, b = pairs([limits.min, 0, 5, limits.max], [limits.min + 1, 3, 77, limits.max], dtype)
    out = np.zeros((11, len(a)), np.uint64 if dtype is np.uint64 else np.int64)
    pk.parallel_for(len(a), apply, a=a, b=b, out=out)
    assert_array_equal(out, results(a, b))


def test_shifts_and_powers_beyond_the_width():
    @pk.workunit
    def apply(i, a, count, out):
        out[i, 0] = a[i] << count[i]
        out[i, 1] = a[i] >> count[i]
        out[i, 2] = a[i] ** count[i]
        out[i, 3] = 1 << count[i]

    a, count = pairs([-5, -1, 0, 1, 3, 2**62], [0, 1, 31, 32, 63, 64, 65, 200], np.int64)
    out = np.zeros((len(a), 4), np.int64)
    pk.parallel_for(len(a), apply, a=a, count=count, out=out)
    for row, x, n in zip(out.tolist(), a.tolist(), count.tolist(), strict=True):
        assert row == [wrapped(value) for value in (x << n, x >> n, x**n, 1 << n)]


@pytest.mark.oclgrind
def test_narrow_integers_widen_until_stored():
    @pk.workunit
    def combine(i, word, byte, other, wide, narrow):
        wide[0] = word[i] - byte[i]
        wide[1] = byte[i] + other[i]
        wide[2] = other[i] - byte[i]
        wide[3] = byte[i] * byte[i] * byte[i] * byte[i] * byte[i]
        wide[4] = byte[i] << 8
        wide[5] = -byte[i]
        narrow[0] = byte[i] + other[i]
        narrow[1] = (byte[i] + other[i]) // 2
        narrow[2] = ~byte[i]

    wide, narrow = pk.View([6], pk.int64), pk.View([3], pk.uint8)
    word, byte, other = np.uint16([500]), np.uint8([200]), np.uint8([100])
    pk.parallel_for(1, combine, word=word, byte=byte, other=other, wide=wide, narrow=narrow)
    assert list(wide) == [300, 300, -100, 200**5, 200 << 8, -200]
    assert list(narrow) == [44, 150, 55]


def test_an_int_that_is_not_a_literal_keeps_64_bits():
    @pk.workunit
    def offsets(i, column, n, out):
        out[i, 0] = i * n + column[i]
        out[i, 1] = column[i] * n
        out[i, 2] = column[i] + 1
        out[i, 3] = column[i] + 2**40

    column, out = np.full(3, 2**31 - 1, np.int32), np.zeros((3, 4), np.int64)
    pk.parallel_for(3, offsets, column=column, n=2**30, out=out)
    top = 2**31 - 1
    assert out.tolist() == [[i * 2**30 + top, top * 2**30, -(2**31), top + 2**40] for i in range(3)]


def test_python_scalars_are_weak():
    @pk.workunit
    def scale(i, x, alpha, wide, counts, out):
        tenth = 0.1
        out[0, i] = 0.1 * x[i]
        out[1, i] = alpha * x[i]
        out[2, i] = tenth * x[i]
        out[3, i] = i * x[i]
        out[4, i] = x[i] / 3
        out[5, i] = wide * x[i]
        out[6, i] = counts[i] * x[i]
        out[7, i] = math.sqrt(x[i])
        out[8, i] = math.sqrt(alpha) * x[i]

    x, counts = np.linspace(0.3, 9, 21, dtype=np.float32), np.arange(21, dtype=np.int32)
    out, wide = np.zeros((9, 21)), np.float64(0.7)
    pk.parallel_for(21, scale, x=x, alpha=0.7, wide=wide, counts=counts, out=out)
    indices = counts.astype(np.float32)
    narrow = [0.1 * x, 0.7 * x, 0.1 * x, indices * x, x / 3]
    assert_array_equal(out, [*narrow, wide * x, counts * x, np.sqrt(x), math.sqrt(0.7) * x])


def test_hashes_written_with_masks_are_pythons():
    @pk.workunit
    def mix(i, out):
        state = (i * 0x9E3779B97F4A7C15) & ((1 << 64) - 1)
        state = ((state ^ state >> 30) * 0xBF58476D1CE4E5B9) % 2**64
        out[i] = operator.xor(state, state >> 31) / 2**64

    out, expected = np.zeros((2, 40))
    pk.parallel_for(40, mix, out=out)
    for i in range(40):
        mix(i, expected)
    assert_array_equal(out, expected)


def test_constants_keep_every_bit():
    @pk.workunit
    def constants(i, reals, integers, unsigned):
        reals[0], reals[1], reals[2] = math.pi, 0.1, 5e-324
        reals[3], reals[4], reals[5] = -0.0, -math.inf, 1.7976931348623157e308
        integers[0], integers[1] = -9223372036854775808, 9223372036854775807
        unsigned[0] = 0xFFFFFFFFFFFFFFFF

    reals, integers, unsigned = pk.View([6]), np.zeros(2, np.int64), np.zeros(1, np.uint64)
    pk.parallel_for(1, constants, reals=reals, integers=integers, unsigned=unsigned)
    expected = np.array([math.pi, 0.1, 5e-324, -0.0, -INF, 1.7976931348623157e308])
    assert np.asarray(reals).tobytes() == expected.tobytes()
    assert [*integers.tolist(), *unsigned.tolist()] == [-(2**63), 2**63 - 1, 2**64 - 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_division_follows_ieee(dtype):
    @pk.workunit
    def divide(i, a, b, out):
        out[0, i] = a[i] / b[i]
        out[1, i] = a[i] // b[i]
        out[2, i] = a[i] % b[i]
        out[3, i] = math.fmod(a[i], b[i])

    values = [-INF, -7.5, -1.0, -0.0, 0.0, 0.1, 1.0, 2.0, 6.0, INF, NAN]
    # Shuffled, because a driver's vector functions may let one lane disturb another.
    order = np.random.default_rng(0).permutation(8 * len(values) ** 2) % len(values) ** 2
    a, b = (column[order] for column in pairs(values, values, dtype))
    out = np.zeros((4, len(a)), dtype)
    pk.parallel_for(len(a), divide, a=a, b=b, out=out)
    with np.errstate(all="ignore"):
        expected = np.array([a / b, a // b, a % b, np.fmod(a, b)])
    assert_array_equal(out, expected)
    assert_array_equal(np.signbit(out[out == 0]), np.signbit(expected[out == 0]))


def test_true_division_and_negative_powers_of_integers_give_floats():
    @pk.workunit
    def divide(i, a, out):
        out[0, i] = a[i] / 4
        out[1, i] = i / a[i]
        out[2, i] = (i + 1) ** -1
        out[3, i] = a[i] ** 0.5

    a, out = np.arange(1, 10, dtype=np.int32), np.zeros((4, 9))
    pk.parallel_for(9, divide, a=a, out=out)
    np.testing.assert_allclose(out, [a / 4, np.arange(9) / a, 1 / a, np.sqrt(a)], rtol=1e-14)


@pytest.mark.oclgrind
def test_nan_in_minimum_and_maximum():
    @pk.workunit
    def extremes(i, a, b, out):
        out[0, i] = np.maximum(a[i], b[i])
        out[1, i] = np.minimum(a[i], b[i])
        out[2, i] = max(a[i], b[i])
        out[3, i] = min(a[i], b[i])
        out[4, i] = np.fmax(a[i], b[i])

    a, b, out = np.tile([NAN, 2.0], 10), np.tile([2.0, NAN], 10), np.zeros((5, 20))
    pk.parallel_for(20, extremes, a=a, b=b, out=out)
    assert_array_equal(out, np.tile([[NAN, NAN], [NAN, NAN], [NAN, 2], [NAN, 2], [2, 2]], 10))


def test_rounding_is_pythons():
    def roundings(x):
        return round(x), int(x), math.floor(x), math.ceil(x), math.trunc(x), round(x) // 2

    @pk.workunit
    def apply(i, x, out):
        for k, value in enumerate(roundings(x[i])):
            out[i, k] = value

    x = np.array([-2.5, -1.5, -0.5, -0.2, 0.0, 0.49999999999999994, 0.5, 1.5, 2.5, 2.7, 1e15 + 0.5])
    out = np.zeros((len(x), 6), np.int64)
    pk.parallel_for(len(x), apply, x=x, out=out)
    assert out.tolist() == [list(roundings(value)) for value in x.tolist()]


def test_rounding_into_a_float_keeps_inf_and_nan():
    @pk.workunit
    def apply(i, x, out):
        out[0, i] = math.floor(x[i])
        out[1, i] = math.ceil(x[i])
        out[2, i] = round(x[i])

    x, out = np.array([INF, -INF, NAN, 1e300, -2.5]), np.zeros((3, 5))
    pk.parallel_for(5, apply, x=x, out=out)
    assert_array_equal(out, [np.floor(x), np.ceil(x), np.rint(x)])


def test_floats_convert_by_truncating_saturating_and_wrapping():
    @pk.workunit
    def store(i, x, wide, word, byte, flag, single):
        wide[i] = word[i] = byte[i] = flag[i] = single[i] = x[i]

    x = np.array([2.9, -2.9, 300.5, 2.0**32 + 5, 1e30, -1e30, INF, NAN, 0.0, 0.1])
    whole = np.array([2, -2, 300, 2**32 + 5, 2**63 - 1, -(2**63), 2**63 - 1, 0, 0, 0])
    dtypes = {"wide": np.int64, "word": np.int32, "byte": np.uint8, "flag": bool, "single": "f4"}
    out = {name: np.ones(len(x), dtype) for name, dtype in dtypes.items()}
    pk.parallel_for(len(x), store, x=x, **out)
    for name, array in out.items():
        assert_array_equal(array, (x if name in ("flag", "single") else whole).astype(array.dtype))


def test_casts():
    @pk.workunit
    def cast(i, x, n, out):
        out[0] = np.float32(x)
        out[1] = pk.float32(x)
        out[2] = np.uint8(n)
        out[3] = pk.int8(n)
        out[4] = float(n) / 7
        out[5] = bool(x) + bool(n - n)
        out[6] = pk.int32(-x * 25)

    out = np.zeros(7)
    pk.parallel_for(1, cast, x=0.1, n=456, out=out)
    assert out.tolist() == [float(np.float32(0.1))] * 2 + [200, -56, 456 / 7, 1, -2]


def test_comparisons_across_signs_are_exact():
    @pk.workunit
    def compare(i, signed, unsigned, byte, out):
        out[0, i] = signed[i] < unsigned[i]
        out[1, i] = signed[i] == unsigned[i]
        out[2, i] = byte[i] > -1
        out[3, i] = byte[i] < 300
        out[4, i] = unsigned[i] > -i - 1

    signed = np.array([-1, 2**63 - 1, 5, -(2**63)])
    unsigned = np.array([2**64 - 1, 2**63, 5, 2**63], np.uint64)
    out = np.zeros((5, 4), bool)
    pk.parallel_for(4, compare, signed=signed, unsigned=unsigned, byte=np.uint8(signed), out=out)
    assert_array_equal(out[:2], [signed < unsigned, signed == unsigned])
    assert out[2:].all()


def test_booleans_count_as_integers():
    @pk.workunit
    def count(i, x, mask, out):
        out[0, i] = (x[i] > 0) + (x[i] > 2)
        out[1, i] = (x[i] > 0) - (x[i] < 0)
        out[2, i] = (x[i] > 0) & mask[i]
        out[3, i] = mask[i] * x[i]
        out[4, i] = not mask[i]

    x = np.arange(-9, 9)
    mask, out = x % 3 == 0, np.zeros((5, len(x)), np.int64)
    pk.parallel_for(len(x), count, x=x, mask=mask, out=out)
    assert_array_equal(out, [1 * (x > 0) + (x > 2), np.sign(x), (x > 0) & mask, mask * x, ~mask])
