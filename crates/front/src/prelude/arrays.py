"""NumPy's functions, for numbers and small arrays."""

import math

import native
import numpy as np

from python import fold, holds_integers, inexact, itertools_product, power_of_ten, sort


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
    return np.multiply(x1, x2).dtype.type(math.lcm(x1, x2))


def numpy_ldexp(x1, x2):
    return np.asarray(math.ldexp(x1, x2 if holds_integers(x2) else int(x2)))


def numpy_clip(a, a_min=None, a_max=None):
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def numpy_round(a, decimals=0):
    if holds_integers(a) and decimals >= 0:
        return np.array(a)
    scale = power_of_ten(abs(int(decimals)))
    if decimals < 0:
        return (np.rint(np.divide(a, scale)) * scale).astype(a.dtype)
    return (np.rint(np.multiply(a, scale)) / scale).astype(a.dtype)


def numpy_sinc(x):
    angle = np.pi * np.where(x == 0, 1e-20, x)
    return np.sin(angle) / angle


def numpy_isclose(a, b, rtol=1e-5, atol=1e-8):
    b = inexact(b)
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
    model = np.asarray(a)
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


def along(reduce, a, axis):
    if np.ndim(a) == 1 and axis in (0, -1):
        return reduce(a)
    if np.ndim(a) != 2 or not -2 <= axis < 2:
        native.refuse(a, "a 2-D array and an axis that it has")
    lines = np.asarray(a) if axis % 2 else numpy_transpose(a)
    return native.tabulate(reduced_line, (reduce, lines), range(len(lines)))


def reduced_line(reduce, lines, k):
    return np.asarray(reduce(lines[k]))


def numpy_sum(a, axis=None):
    if axis is not None:
        return along(numpy_sum, a, axis)
    return np.asarray(sum(numpy_sum(item) for item in a) if np.ndim(a) else a)


def numpy_count_nonzero(a):
    return numpy_sum(np.not_equal(a, 0))


def numpy_prod(a, axis=None):
    if axis is not None:
        return along(numpy_prod, a, axis)
    return np.asarray(math.prod(numpy_prod(item) for item in a) if np.ndim(a) else a)


def numpy_all(a):
    return np.bool_(all(numpy_all(item) for item in a) if np.ndim(a) else bool(a))


def numpy_any(a):
    return np.bool_(any(numpy_any(item) for item in a) if np.ndim(a) else bool(a))


def numpy_allclose(a, b, rtol=1e-5, atol=1e-8):
    return bool(numpy_all(numpy_isclose(a, b, rtol, atol)))


def numpy_mean(a, axis=None):
    if axis is not None:
        return along(numpy_mean, a, axis)
    return numpy_sum(inexact(a)) / numpy_size(a)


def numpy_var(a, *, ddof=0):
    return squared(np.asarray(a) - numpy_mean(a)) / max(numpy_size(a) - ddof, 0)


def numpy_std(a, *, ddof=0):
    return np.sqrt(numpy_var(a, ddof=ddof))


def numpy_median(a):
    ordered = numpy_sort(numpy_flatten(a))
    middle = inexact(ordered[len(ordered) // 2])
    if len(ordered) % 2 == 0:
        middle = (ordered[len(ordered) // 2 - 1] + middle) / 2
    return middle if ordered[-1] == ordered[-1] else ordered[-1]


def numpy_flatten(a):
    return np.array([x for row in a for x in numpy_flatten(row)] if np.ndim(a) > 1 else a)


def numpy_cumsum(a):
    zero = 0  # Unlike a literal, a variable widens 32-bit integers. Adding it would change -0.0.
    sums = native.computed(numpy_flatten(a) - zero)
    for k in range(1, len(sums)):
        sums[k] += sums[k - 1]
    return sums


def numpy_min(a, axis=None):
    if axis is not None:
        return along(numpy_min, a, axis)
    return fold((numpy_min(row) for row in a) if np.ndim(a) > 1 else a, np.minimum)


def numpy_max(a, axis=None):
    if axis is not None:
        return along(numpy_max, a, axis)
    return fold((numpy_max(row) for row in a) if np.ndim(a) > 1 else a, np.maximum)


def require_vector(a):
    if np.ndim(a) != 1:
        native.refuse(a, "a 1-D array")


def position(a, beats):
    require_vector(a)
    best, at = a[0], 0
    for k in range(1, len(a)):
        x = a[k]
        if beats(x, best) or (x != x and best == best):
            best, at = x, k
    return np.int64(at)


def numpy_argmin(a):
    return position(a, lambda x, best: x < best)


def numpy_argmax(a):
    return position(a, lambda x, best: x > best)


def numpy_sort(a):
    require_vector(a)
    return sort(native.computed(np.array(a)), is_less)


def is_less(x, y):
    return (x < y) | ((y != y) & (x == x))


def method_sort(items):
    if np.ndim(items) != 1:
        native.refuse(items, "a 1-D array or a list of numbers")
    sort(native.computed(items), is_less)


def numpy_interp(x, xp, fp):
    last, above = native.common_length(xp, fp) - 1, numpy_searchsorted(xp, np.float64(x), "right")
    if above == 0 or above > last:
        return np.float64(fp[min(above, last)] if x == x else x)
    x0, x1 = np.float64(xp[above - 1]), np.float64(xp[above])
    y0, y1 = np.float64(fp[above - 1]), np.float64(fp[above])
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # An infinity at one end gives NaN from that end only.
    if y != y:
        y = y0 if y0 == y1 else slope * (x - x1) + y1
    return y0 if x == x0 else y


def numpy_ndindex(*shape):
    lengths = shape[0] if np.ndim(shape[0]) else shape
    return itertools_product(*[range(length) for length in lengths])


def numpy_searchsorted(a, v, side="left"):
    if side != "left" and side != "right":
        raise ValueError("side must be 'left' or 'right'")
    low, high, v = 0, len(a), np.asarray(v)
    while low < high:
        middle = (low + high) >> 1
        entry = a[middle]
        if (entry <= v) | (v != v) if side == "right" else is_less(entry, v):
            low = middle + 1
        else:
            high = middle
    return np.int64(low)


def numpy_matmul(x1, x2):
    if not 1 <= np.ndim(x1) <= 2:
        native.refuse(x1, "a 1-D or 2-D array")
    if not 1 <= np.ndim(x2) <= 2:
        native.refuse(x2, "a 1-D or 2-D array")
    if np.ndim(x1) == 2 and np.ndim(x2) == 2:
        return matrix_product(x1, numpy_transpose(x2))
    if np.ndim(x1) == 2:
        return native.tabulate(row_times, (x1, x2), range(len(x1)))
    if np.ndim(x2) == 2:
        return numpy_matmul(numpy_transpose(x2), x1)
    total = 0
    for k in range(native.common_length(x1, x2)):
        total += x1[k] * x2[k]
    if holds_integers(total):
        return (x1.dtype.type(0) * x2.dtype.type(0)).dtype.type(total)
    return np.asarray(total)


def matrix_product(rows, columns):
    shape = native.constant_length(rows), native.constant_length(columns)
    if shape[0] * shape[1] <= 16:
        return np.array([[numpy_matmul(row, column) for column in columns] for row in rows])
    product = np.empty(shape, numpy_matmul(rows[0], columns[0]).dtype)
    for j in range(shape[0]):
        for k in range(shape[1]):
            product[j, k] = numpy_matmul(rows[j], columns[k])
    return product


def row_times(matrix, vector, k):
    return numpy_matmul(matrix[k], vector)


def numpy_dot(a, b):
    return numpy_matmul(a, b) if np.ndim(a) and np.ndim(b) else np.multiply(a, b)


def numpy_outer(a, b):
    require_vector(a)
    require_vector(b)
    return np.array([np.multiply(x, b) for x in a])


def numpy_trace(a):
    return np.asarray(sum(a[k][k] for k in range(min(len(a), len(a[0])))))


def numpy_cross(a, b):
    require_vector(a)
    require_vector(b)
    (ax, ay, az), (bx, by, bz) = a, b
    return np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def squared(a):
    if np.ndim(a):
        return sum(squared(item) for item in a)
    return a.real * a.real + a.imag * a.imag if isinstance(a, complex) else a * 1.0 * a


def numpy_linalg_norm(x, ord=None, axis=None):
    if axis is not None:
        return along(lambda line: numpy_linalg_norm(line, ord), x, axis)
    if ord is None:
        return np.sqrt(squared(x))
    require_vector(x)
    if ord == math.inf:
        return fold((np.fabs(abs(item)) for item in x), np.maximum)
    if ord == -math.inf:
        return fold((np.fabs(abs(item)) for item in x), np.minimum)
    if ord == 0:
        return sum(np.fabs(abs(item)) ** 0 * (item != 0) for item in x)
    return sum(np.fabs(abs(item)) ** ord for item in x) ** (1 / ord)


def item_of(a, index):
    return a[index]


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
    def __init__(self, least, greatest, eps, tiny):
        self.min, self.max, self.eps, self.tiny = least, greatest, eps, tiny
