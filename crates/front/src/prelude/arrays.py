"""NumPy's element-wise functions, and the stores of a kernel's rows."""

import math

import native
import numpy as np
from shapes import require_vector

from python import holds_integers, inexact, narrowed, power_of_ten


def numpy_logical_and(x1, x2):
    return np.not_equal(x1, 0) & np.not_equal(x2, 0)


def numpy_logical_or(x1, x2):
    return np.not_equal(x1, 0) | np.not_equal(x2, 0)


def numpy_logical_xor(x1, x2):
    return np.not_equal(x1, 0) ^ np.not_equal(x2, 0)


def numpy_logical_not(x):
    return np.equal(x, 0)


def numpy_square(x):
    return np.multiply(x, x)


def numpy_reciprocal(x):
    return np.divide(1, x).astype(np.asarray(x).dtype)


def numpy_float_power(x1, x2):
    return np.float64(x1) ** np.float64(x2)


def numpy_divmod(x1, x2):
    return np.floor_divide(x1, x2), np.remainder(x1, x2)


def numpy_lcm(x1, x2):
    if np.ndim(x1) or np.ndim(x2):
        return narrowed(native.map(numpy_lcm, x1, x2), x1, x2)
    return np.multiply(x1, x2).dtype.type(math.lcm(x1, x2))


def numpy_ldexp(x1, x2):
    if np.ndim(x1) or np.ndim(x2):
        return native.map(numpy_ldexp, x1, x2)
    return np.asarray(math.ldexp(x1, x2 if holds_integers(x2) else int(x2)))


def numpy_modf(x):
    x = native.repeatable(inexact(np.asarray(x)))
    return native.map(lambda x: math.modf(x)[0], x), np.trunc(x)


def numpy_frexp(x):
    x = native.repeatable(inexact(np.asarray(x)))
    exponents = native.map(lambda x: np.int32(math.frexp(x)[1]), x)
    return native.map(lambda x: math.frexp(x)[0], x), exponents


def numpy_clip(a, a_min=None, a_max=None, *, min=None, max=None):
    a_min, a_max = min if a_min is None else a_min, max if a_max is None else a_max
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def numpy_round(a, decimals=0):
    if numpy_iscomplexobj(a):
        round_parts = lambda z, n: complex(numpy_round(z.real, n), numpy_round(z.imag, n))  # noqa: E731
        return np.asarray(native.map(round_parts, np.asarray(a), decimals))
    if holds_integers(a) and decimals >= 0:
        return np.array(a)
    scale = power_of_ten(abs(int(decimals)))
    if decimals < 0:
        return (np.rint(np.divide(a, scale)) * scale).astype(a.dtype)
    return (np.rint(np.multiply(a, scale)) / scale).astype(a.dtype)


def numpy_sinc(x):
    angle = np.pi * np.where(x == 0, 1e-20, x)
    return np.sin(angle) / angle


def numpy_isclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False):
    if np.ndim(a) or np.ndim(b):
        return native.map(numpy_isclose, as_array(a), as_array(b), rtol, atol, equal_nan)
    b = inexact(b)
    is_near = np.equal(a, b) | (np.isfinite(b) & (abs(a - b) <= atol + rtol * abs(b)))
    return is_near | (np.isnan(a) & np.isnan(b) & bool(equal_nan))


def as_array(x):
    """A Python number stays one, so that it adapts to the type of the other operand."""
    return np.asarray(x) if np.ndim(x) else x


def numpy_real(val):
    return val.real


def numpy_imag(val):
    return val.imag


def numpy_angle(z, deg=False):
    angle = np.arctan2(z.imag, z.real)
    return np.degrees(angle) if native.constant(deg, "`deg`") else angle


def numpy_unwrap(p, *, period=2 * np.pi):
    p = native.repeatable(inexact(np.asarray(p)))
    steps = native.computed(np.diff(p))
    nearest = (steps + period / 2) % period - period / 2
    nearest = np.where((nearest == -period / 2) & (steps > 0), period / 2, nearest)
    shifts = np.cumsum(np.where(abs(steps) < period / 2, 0, nearest - steps), -1)
    return np.concatenate((p[..., :1], p[..., 1:] + shifts), -1)


def numpy_conjugate(x):
    if np.ndim(x):
        return native.map(numpy_conjugate, np.asarray(x))
    return complex(x.real, -x.imag) if isinstance(x, complex) else x


def numpy_nan_to_num(x, copy=True, nan=0.0, posinf=None, neginf=None):
    if holds_integers(x):
        return np.array(x)
    most = np.finfo(x.dtype).max
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf
    x = native.repeatable(x) if copy else native.computed(x)
    finite = np.where(x != x, nan, np.where(x == np.inf, high, np.where(x == -np.inf, low, x)))
    return finite.astype(x.dtype) if copy else np.positive(finite, x)


def numpy_isreal(x):
    return np.equal(x.imag, 0)


def numpy_iscomplex(x):
    return np.not_equal(x.imag, 0)


def numpy_iscomplexobj(x):
    return isinstance(np.asarray(x).dtype.type(0), complex)


def numpy_isrealobj(x):
    return not numpy_iscomplexobj(x)


def numpy_isscalar(x):
    return np.ndim(x) == 0 and x is not None


def numpy_isposinf(x):
    return np.equal(x, np.inf)


def numpy_isneginf(x):
    return np.equal(x, -np.inf)


def numpy_issubdtype(dtype, kind):
    return isinstance(np.dtype(dtype).type(0), kind)


def numpy_polyval(p, x):
    require_vector(p)
    p = native.computed(np.asarray(p))
    return narrowed(native.tabulate(polynomial_at, np.shape(x), p, np.asarray(x)), p, np.asarray(x))


def polynomial_at(index, p, points):
    x = native.at(points, index)
    y = np.zeros_like(x)
    for coefficient in p:
        y = y * x + coefficient
    return y


def as_numpy_number(function, *arguments):
    return np.asarray(function(*arguments))


def numpy_copyto(dst, src, *, where=None):
    dst[...] = src if where is None else np.where(where, src, dst)


def copy_into(target, source, is_forward):
    is_repeated = np.ndim(source) < np.ndim(target)
    length = len(target) if is_repeated else native.common_length(target, source)
    if is_forward:
        for k in range(length):
            copy_item(target, k, source if is_repeated else source[k], is_forward)
    else:
        for k in range(length - 1, -1, -1):
            copy_item(target, k, source if is_repeated else source[k], is_forward)


def copy_item(target, k, item, is_forward):
    if np.ndim(item):
        copy_into(target[k], item, is_forward)
    else:
        target[k] = item


def update_each(target, combine, operand):
    for k in range(len(target)):
        if np.ndim(target) > 1:
            update_each(target[k], combine, operand)
        else:
            target[k] = combine(target[k], operand)


def method_extent(view, dimension):
    return view.shape[dimension] if view.ndim else 0


def method_rank(view):
    return view.ndim


def method_fill(view, value):
    view[...] = value


class Limits:
    def __init__(self, least, greatest, eps, tiny, bits):
        self.min, self.max, self.eps, self.tiny, self.bits = least, greatest, eps, tiny, bits
        self.smallest_normal, self.epsneg = tiny, eps / 2
        self.precision = 15 if bits == 64 else 6 if bits == 32 else 2 + int(eps < 1e-3)
        self.resolution = eps * 0 + 1 / power_of_ten(self.precision)
