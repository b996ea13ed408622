"""Every element-wise function and operator, against array-api-strict."""

import inspect
import operator

import hypothesis.extra.numpy as hnp
import hypothesis.strategies as st
import numpy as np
import pytest

import granum.array_api as xp
from arrays.support import (
    ALL,
    COMPLEX,
    FLOATS,
    INTEGERS,
    NUMERIC,
    REAL,
    SIGNED,
    Dtype,
    agree,
    arrays,
    assert_close,
    examples,
    strict,
)

ANALYTIC = """acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 sin sinh sqrt
    tan tanh divide reciprocal"""
TYPES = {
    name: types
    for names, types in [
        (ANALYTIC, FLOATS + COMPLEX),
        ("atan2 copysign hypot logaddexp nextafter signbit", FLOATS),
        ("abs add conj isfinite isinf isnan multiply negative positive pow real round", NUMERIC),
        ("sign square subtract", NUMERIC),
        ("ceil floor trunc floor_divide remainder maximum minimum", REAL),
        ("greater greater_equal less less_equal", REAL),
        ("equal not_equal", ALL),
        ("bitwise_and bitwise_invert bitwise_or bitwise_xor", ["bool", *INTEGERS]),
        ("bitwise_left_shift bitwise_right_shift", INTEGERS),
        ("logical_and logical_not logical_or logical_xor", ["bool"]),
        ("imag", COMPLEX),
    ]
    for name in names.split()
}
INEXACT = {*ANALYTIC.split(), "atan2", "hypot", "logaddexp", "pow"} - {"sqrt", "divide"}
#: The standard leaves the sign of a zero result open.
EITHER_ZERO = {"maximum", "minimum", "sign"}


def arity(name):
    return len(inspect.signature(getattr(strict, name)).parameters)


def special_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = [info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, info.bits, info.max]
        return np.array([value for value in values if value >= info.min], dtype)
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, 1e-9, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 100, info.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], info.dtype)


def grid(values):
    return [axis.ravel() for axis in np.meshgrid(values, values)]


def complex_grid(parts, dtype):
    values = np.empty(len(parts) ** 2, dtype)
    values.real, values.imag = grid(parts)
    return values


def check_real(name, *operands):
    if name.endswith("shift") or (name == "pow" and operands[1].dtype.kind == "i"):
        operands = operands[0], np.asarray(np.maximum(operands[1], 0))
    if name == "floor_divide":
        # With an infinity, the reference departs from the standard.
        operands = [np.where(np.isinf(it), it.dtype.type(3), it) for it in operands]
    ulps = 16 if name in INEXACT else 0
    agree(name, *operands, ulps=ulps, signed_zeros=name not in EITHER_ZERO)


@pytest.mark.parametrize("name", sorted(TYPES))
def test_special_values(name):
    for dtype in map(np.dtype, TYPES[name]):
        if dtype.kind != "c":
            values = special_values(dtype)
            check_real(name, *(grid(values) if arity(name) == 2 else [values]))
            continue
        values = complex_grid([-3, -1, -0.4, -0.0, 0.0, 0.25, 1.25, 2], dtype)
        values = values[values != 0]
        operands = grid(values) if arity(name) == 2 else [values]
        agree(name, *operands, ulps=64 if name == "pow" else 16, signed_zeros=False)


#: Where NumPy passes on to the C library, which has the standard's special cases.
C99 = "acos acosh asin asinh atan atanh cos cosh exp log sin sinh sqrt tan tanh".split()


@pytest.mark.parametrize("name", [*C99, "abs", "isfinite", "isinf", "isnan"])
def test_complex_infinities_and_branch_cuts(name):
    values = complex_grid(special_values(np.dtype(float)), np.complex128)
    agree(name, values[np.isfinite(values)], ulps=16)
    if name in C99:
        agree_but_for_open_signs(name, values[~np.isfinite(values)])
    else:
        agree(name, values, ulps=16)


def agree_but_for_open_signs(name, values):
    """Beside a NaN, the sign of an infinity or a zero is unspecified."""
    with np.errstate(all="ignore"):
        expected = np.array(np.from_dlpack(getattr(strict, name)(strict.asarray(values))))
    found = np.asarray(getattr(xp, name)(xp.asarray(values)))
    for result in (found, expected):
        is_open = np.isnan(result) | (np.isinf(values.real) & ~np.isfinite(values.imag))
        # The standard gives this zero the sign of the argument's part, and C that of its sine.
        is_open |= np.isinf({"tanh": values.real, "tan": values.imag}.get(name, 0))
        result.real[is_open], result.imag[is_open] = (
            abs(result.real[is_open]),
            abs(result.imag[is_open]),
        )
    assert_close(found, expected, 16)


def test_complex_expm1_and_log1p_are_accurate_near_zero():
    z = np.array([1e-12 + 2e-12j, -3e-10j])
    assert_close(np.asarray(xp.expm1(xp.asarray(z))), z + z * z / 2, 4)
    assert_close(np.asarray(xp.log1p(xp.asarray(z))), z - z * z / 2, 4)


@pytest.mark.parametrize("name", sorted(set(TYPES) - {"imag"}))
@examples(6)
def test_any_values_shapes_and_strides(name, data):
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=arity(name), min_side=0))
    dtype = data.draw(st.sampled_from([it for it in TYPES[name] if it not in COMPLEX]))
    check_real(name, *(data.draw(arrays([dtype], shape)) for shape in shapes.input_shapes))


@examples(25)
def test_promotion(data):
    family = data.draw(st.sampled_from([INTEGERS[:-1], INTEGERS[4:], FLOATS + COMPLEX]))
    x, y = (data.draw(arrays(family, (3,), tame=True)) for _ in range(2))
    agree("add", x, y, signed_zeros=False)


BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge".split()


@pytest.mark.parametrize("name", BINARY)
def test_operators(name):
    function = getattr(operator, name)
    x = np.array([1, 2, 5], "float32" if name == "truediv" else "int16")
    agree(lambda _, x: [function(x, x), function(x, 3), function(3, x)], x)
    if in_place := getattr(operator, "i" + name.rstrip("_"), None):

        def update(namespace, x):
            whole = namespace.asarray(x, copy=True)
            in_place(whole[...], x)
            return whole

        agree(update, x)


def test_unary_operators():
    agree(lambda _, x: [-x, +x, ~x, abs(x)], np.array([-128, 0, 5], "int8"))


def test_python_scalars_keep_the_type():
    agree(lambda _, x: [x * 0.1, x + 1, x * 1j, x**2], np.array([1, -2.5], "float32"))
    agree("where", np.array([True, False]), 1, np.array([5, 6], "uint8"))
    with pytest.raises(OverflowError):
        xp.ones(2, dtype=xp.uint8) + 256


def test_integers_compare_exactly():
    greatest = xp.asarray(2**63 - 1)
    assert greatest < xp.asarray(2**63, dtype=xp.uint64)
    assert -(2**70) < greatest < 2**63
    assert xp.asarray(1, dtype=xp.uint8) > -1


@examples(20)
def test_astype(data):
    x = data.draw(arrays(tame=True))
    targets = ["bool", *COMPLEX] if x.dtype.kind == "c" else ALL
    target = data.draw(st.sampled_from(targets))
    agree("astype", np.asarray(abs(x)) if x.dtype.kind == "f" else x, Dtype(target))


@examples(12)
def test_where(data):
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=3, min_side=0)).input_shapes
    dtype = data.draw(st.sampled_from(ALL))
    kinds = ["bool"], [dtype], [dtype]
    agree("where", *(data.draw(arrays(*pair)) for pair in zip(kinds, shapes, strict=True)))


@examples(12)
def test_clip(data):
    x = data.draw(arrays([*SIGNED[::3], "float32"]))
    bound = np.full(x.shape[-1:], 5, x.dtype)
    low, high = (data.draw(st.sampled_from(it)) for it in ([None, -2, -bound], [None, 3, bound]))
    agree(
        "clip",
        x,
        min=low if low is None else np.asarray(low, x.dtype),
        max=high,
        signed_zeros=False,
    )


def test_mistakes_are_raised_at_once():
    x = xp.ones((2, 3))
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2,\)"):
        x + xp.ones(2)
    with pytest.raises(TypeError, match="bitwise_and is not defined for float64"):
        x & x
    with pytest.raises(TypeError, match="expected an array, not list"):
        xp.sin([1.0])
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "1"
    with pytest.raises(ValueError, match="negative integer powers"):
        xp.arange(3) ** -1
    with pytest.raises(TypeError, match="does not fit in type int64"):
        operator.iadd(xp.arange(3), 0.5)
    with pytest.raises(ValueError, match="read-only"):
        operator.iadd(xp.broadcast_to(x, (2, 2, 3)), 1)
