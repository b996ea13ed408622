"""NumPy's functions, for numbers and small arrays."""

import math

import native
import numpy as np

from python import fold, sort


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
    return np.asarray(math.lcm(x1, x2))


def numpy_ldexp(x1, x2):
    return np.asarray(math.ldexp(x1, int(x2)))


def numpy_clip(a, a_min=None, a_max=None):
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def numpy_round(a, decimals=0):
    scale = 10.0 ** abs(decimals)
    rounded = np.rint(a / scale) * scale if decimals < 0 else np.rint(a * scale) / scale
    return rounded.astype(np.asarray(a).dtype)


def numpy_sinc(x):
    angle = np.pi * np.where(x == 0, 1e-20, x)
    return np.sin(angle) / angle


def numpy_isclose(a, b, rtol=1e-5, atol=1e-8):
    return np.equal(a, b) | (np.isfinite(b) & (abs(a - b) <= atol + rtol * abs(b)))


def numpy_real(val):
    return val.real


def numpy_imag(val):
    return val.imag


def numpy_angle(z):
    return np.arctan2(z.imag, z.real)


def numpy_conjugate(x):
    if np.ndim(x):
        return np.array([numpy_conjugate(item) for item in x])
    return complex(x.real, -x.imag) if isinstance(x, complex) else x


def numpy_zeros(shape, dtype=float):
    return np.full(shape, 0, dtype)


def numpy_ones(shape, dtype=float):
    return np.full(shape, 1, dtype)


def numpy_full_like(a, fill_value, dtype=None):
    model = np.array(a)
    return np.full(model.shape, fill_value, model.dtype if dtype is None else dtype)


def numpy_zeros_like(a, dtype=None):
    return numpy_full_like(a, 0, dtype)


def numpy_ones_like(a, dtype=None):
    return numpy_full_like(a, 1, dtype)


def numpy_arange(*bounds, dtype=None):
    return np.array(range(*bounds), dtype)


def numpy_eye(n, dtype=float):
    return np.array([[j == k for k in range(n)] for j in range(n)], dtype)


def numpy_identity(n, dtype=float):
    return numpy_eye(n, dtype)


def numpy_shape(a):
    return np.asarray(a).shape if np.ndim(a) else ()


def numpy_size(a):
    return math.prod(numpy_shape(a))


def numpy_transpose(a):
    return np.asarray(a).T


def numpy_sum(a):
    return np.asarray(sum(numpy_sum(item) for item in a) if np.ndim(a) else a)


def numpy_prod(a):
    return np.asarray(math.prod(numpy_prod(item) for item in a) if np.ndim(a) else a)


def numpy_all(a):
    return all(numpy_all(item) for item in a) if np.ndim(a) else bool(a)


def numpy_any(a):
    return any(numpy_any(item) for item in a) if np.ndim(a) else bool(a)


def numpy_mean(a):
    return numpy_sum(a) / numpy_size(a)


def numpy_min(a):
    return fold((numpy_min(row) for row in a) if np.ndim(a) > 1 else a, np.minimum)


def numpy_max(a):
    return fold((numpy_max(row) for row in a) if np.ndim(a) > 1 else a, np.maximum)


def position(a, beats):
    if np.ndim(a) != 1:
        native.refuse(a, "a 1-D array")
    best, at = a[0], 0
    for k in range(1, len(a)):
        x = a[k]
        if beats(x, best) or (x != x and best == best):
            best, at = x, k
    return at


def numpy_argmin(a):
    return position(a, lambda x, best: x < best)


def numpy_argmax(a):
    return position(a, lambda x, best: x > best)


def numpy_sort(a):
    if np.ndim(a) != 1:
        native.refuse(a, "a 1-D array")
    return sort(np.array(a), lambda x, y: (x < y) | ((y != y) & (x == x)))


def numpy_searchsorted(a, v, side="left"):
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) >> 1
        if a[middle] <= v if side == "right" else a[middle] < v:
            low = middle + 1
        else:
            high = middle
    return low


def numpy_matmul(x1, x2):
    if not 1 <= np.ndim(x1) <= 2:
        native.refuse(x1, "a 1-D or 2-D array")
    if not 1 <= np.ndim(x2) <= 2:
        native.refuse(x2, "a 1-D or 2-D array")
    if np.ndim(x1) == 2:
        return np.array([numpy_matmul(row, x2) for row in x1])
    if np.ndim(x2) == 2:
        return np.array([numpy_matmul(x1, column) for column in numpy_transpose(x2)])
    total = 0
    for k in range(native.common_length(x1, x2)):
        total += x1[k] * x2[k]
    return np.asarray(total)


def numpy_dot(a, b):
    return numpy_matmul(a, b) if np.ndim(a) and np.ndim(b) else np.multiply(a, b)


def numpy_outer(a, b):
    return np.array([np.multiply(x, b) for x in a])


def numpy_trace(a):
    return sum(a[k][k] for k in range(min(len(a), len(a[0]))))


def numpy_cross(a, b):
    (ax, ay, az), (bx, by, bz) = a, b
    return np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def squared(a):
    if np.ndim(a):
        return sum(squared(item) for item in a)
    return a.real * a.real + a.imag * a.imag if isinstance(a, complex) else a * 1.0 * a


def numpy_linalg_norm(x, ord=None):
    if ord is None:
        return np.sqrt(squared(x))
    if np.ndim(x) != 1:
        native.refuse(x, "a 1-D array")
    if ord == math.inf:
        return max(np.fabs(abs(item)) for item in x)
    return sum(np.fabs(abs(item)) ** ord for item in x) ** (1 / ord)


def copy_into(target, source):
    if np.ndim(source) < np.ndim(target):
        for k in range(len(target)):
            target[k] = source
    else:
        for k in range(native.common_length(target, source)):
            target[k] = source[k]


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
    def __init__(self, least, greatest, eps, tiny):
        self.min, self.max, self.eps, self.tiny = least, greatest, eps, tiny
