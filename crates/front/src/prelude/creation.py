"""NumPy's functions that make arrays, from numbers or from other arrays."""

import math

import native
import numpy as np
from shapes import as_shape, in_one_line

from python import inexact


def numpy_full(shape, fill_value, dtype=None):
    value = np.asarray(fill_value, dtype)
    if np.ndim(shape) and len(shape) == 0:
        return value
    size, dtype = math.prod(as_shape(shape)), native.stored_type(value) if dtype is None else dtype
    if np.ndim(value) == 0 and native.is_constant(size) and 0 < size <= 64:
        return native.tabulate(lambda _, x: x, as_shape(shape), value).astype(dtype, copy=False)
    array = native.computed(np.empty(shape, dtype))
    array[...] = value
    return array


def numpy_ones(shape, dtype=None):
    return numpy_full(shape, 1, float if dtype is None else dtype)


def like(make, a, dtype, shape):
    dtype = native.stored_type(np.asarray(a)) if dtype is None else dtype
    if shape is None and np.ndim(a) == 0:
        return np.asarray(0, dtype)
    return make(np.shape(a) if shape is None else shape, dtype)


def numpy_empty_like(a, dtype=None, *, shape=None):
    return like(np.empty, a, dtype, shape)


def numpy_zeros_like(a, dtype=None, *, shape=None):
    return like(np.zeros, a, dtype, shape)


def numpy_full_like(a, fill_value, dtype=None, *, shape=None):
    dtype = native.stored_type(np.asarray(a)) if dtype is None else dtype
    return numpy_full(np.shape(a) if shape is None else shape, fill_value, dtype)


def numpy_ones_like(a, dtype=None, *, shape=None):
    return numpy_full_like(a, 1, dtype, shape=shape)


def numpy_ascontiguousarray(a, dtype=None):
    a = np.atleast_1d(np.asarray(a, dtype))
    if not native.is_in_heap(a) or not native.is_serial():
        return a
    return a if is_row_major(a) else a.copy()


def numpy_asfortranarray(a, dtype=None):
    return numpy_ascontiguousarray(np.asarray(a, dtype).T).T


def is_row_major(a):
    fits, expected = True, a.itemsize
    for length, stride in zip(a.shape[::-1], a.strides[::-1]):
        fits &= (stride == expected) | (length == 1)
        expected *= length
    return fits | (a.size == 0)


def column_major_copy(a, dtype):
    return native.computed(np.array(np.transpose(a), dtype)).T


class Flags:
    def __init__(self, array):
        a = native.computed(array)
        self.c_contiguous, self.f_contiguous = is_row_major(a), is_row_major(a.T)
        self.contiguous = self.c_contiguous


def numpy_arange(start, stop=None, step=1, dtype=None):
    if stop is None:
        return numpy_arange(0, start, step, dtype)
    if step == 0:
        raise ZeroDivisionError("the step of arange is zero")
    if isinstance(start + stop + step, (int, np.integer)):
        length = len(range(start, stop, step))
    else:
        steps = (stop - start) / step
        if not math.isfinite(steps):
            raise ValueError("the length of this arange is not finite")
        length = max(math.ceil(steps), 0)
    dtype = np.result_type(np.asarray(start + stop + step), np.int64) if dtype is None else dtype
    # As in NumPy, the step is the distance between the first two elements.
    first = np.asarray(start, dtype)
    return native.tabulate(stepped, (length,), first, np.asarray(start + step, dtype) - first)


def stepped(index, first, step):
    return np.asarray(first + unfused_product(index[0], step), first.dtype)


def unfused_product(count, step):
    """Rounded before anything is added, so that the edges of bins are NumPy's exactly."""
    return math.fma(count, step, 0) if isinstance(step, (float, np.floating)) else count * step


def numpy_linspace(start, stop, num=50, endpoint=True, retstep=False, dtype=None):
    if np.ndim(start) or np.ndim(stop):
        native.refuse(start if np.ndim(start) else stop, "a number")
    if num < 0:
        raise ValueError("the number of samples must not be negative")
    start, stop = inexact(start + 0 * stop), inexact(stop + 0 * start)
    steps = num - 1 if endpoint else num
    step, last = (stop - start) / max(steps, 1), steps if endpoint and num > 1 else -1
    points = native.tabulate(spaced, (num,), start, step, stop, last)
    if dtype is not None:
        points = (np.floor(points) if np.issubdtype(dtype, np.integer) else points).astype(dtype)
    if native.constant(retstep, "`retstep`"):
        return points, np.asarray(step if steps > 0 else step * np.nan)
    return points


def spaced(index, start, step, stop, last):
    return stop if index[0] == last else unfused_product(index[0], step) + start


def numpy_logspace(start, stop, num=50, endpoint=True, base=10.0):
    return np.power(base * 1.0, numpy_linspace(start, stop, num, endpoint))


def numpy_geomspace(start, stop, num=50, endpoint=True):
    if start == 0 or stop == 0:
        raise ValueError("a geometric sequence cannot include zero")
    first, last = float(start), float(stop)
    sign = math.copysign(1.0, first)
    exponents = math.log10(first * sign), math.log10(last * sign)
    points = native.computed(sign * numpy_logspace(*exponents, num, endpoint))
    if endpoint:
        points[-1:] = last
    points[:1] = first
    return points


def window_points(count):
    """From -1 to 1, or 0 alone."""
    return np.arange(1 - count, count, 2) / max(count - 1, 1)


def numpy_hanning(M):
    return 0.5 + 0.5 * np.cos(np.pi * window_points(M))


def numpy_hamming(M):
    return 0.54 + 0.46 * np.cos(np.pi * window_points(M))


def numpy_blackman(M):
    angles = np.pi * window_points(M)
    return 0.42 + 0.5 * np.cos(angles) + 0.08 * np.cos(2 * angles)


def numpy_bartlett(M):
    return 1 - abs(window_points(M))


def numpy_eye(N, M=None, k=0, dtype=float):
    shape = N, N if M is None else M
    if shape[0] < 0 or shape[1] < 0:
        raise ValueError("an array cannot have a negative length")
    return native.tabulate(lambda at, k: at[1] - at[0] == k, shape, k).astype(dtype)


def numpy_identity(n, dtype=float):
    return numpy_eye(n, dtype=dtype)


def numpy_tri(N, M=None, k=0, dtype=float):
    return numpy_tril(np.ones((max(N, 0), max(N if M is None else M, 0)), dtype), k)


def numpy_triu(m, k=0):
    m = as_matrices(m)
    return native.tabulate(lambda at, m, k: kept(m, at, at[-1] - at[-2] >= k), m.shape, m, k)


def numpy_tril(m, k=0):
    m = as_matrices(m)
    return native.tabulate(lambda at, m, k: kept(m, at, at[-1] - at[-2] <= k), m.shape, m, k)


def as_matrices(a):
    return np.asarray(a) if np.ndim(a) > 1 else np.broadcast_to(a, (len(a), len(a)))


def kept(a, index, is_kept):
    return np.where(is_kept, native.at(a, index), a.dtype.type(0))


def numpy_triu_indices(n, k=0, m=None):
    return np.nonzero(numpy_triu(np.ones((n, n if m is None else m), np.bool_), k))


def numpy_tril_indices(n, k=0, m=None):
    return np.nonzero(numpy_tri(n, m, k, np.bool_))


def numpy_triu_indices_from(arr, k=0):
    return numpy_triu_indices(len(arr), k, arr.shape[1])


def numpy_tril_indices_from(arr, k=0):
    return numpy_tril_indices(len(arr), k, arr.shape[1])


def numpy_diag_indices(n):
    return (native.computed(np.arange(n)),) * 2


def numpy_indices(dimensions):
    shape = as_shape(dimensions)
    if min(shape) < 0:
        raise ValueError("an array cannot have a negative length")
    return native.tabulate(lambda at: at[1:][at[0]], (len(shape), *shape))


def numpy_diagonal(a, offset=0):
    if np.ndim(a) != 2:
        native.refuse(a, "a 2-D array")
    a, row, column = np.asarray(a), max(-offset, 0), max(offset, 0)
    length = max(min(a.shape[0] - row, a.shape[1] - column), 0)
    if native.is_in_heap(a) and native.is_serial():
        return native.strided(a[row:, column:], (length,), (a.strides[0] + a.strides[1],))
    return native.tabulate(on_diagonal, (length,), a, row, column)


def on_diagonal(index, a, row, column):
    return native.at(a, (row + index[0], column + index[0]))


def numpy_diag(v, k=0):
    v = np.asarray(v)
    if v.ndim != 1:
        return numpy_diagonal(v, k)
    return native.tabulate(spread, (len(v) + abs(k),) * 2, native.repeatable(v), k)


def spread(index, v, k):
    return native.at(v, (min(index),)) if index[1] - index[0] == k else v.dtype.type(0)


def numpy_diagflat(v, k=0):
    return numpy_diag(np.atleast_1d(v).flatten(), k)


def numpy_vander(x, N=None, increasing=False):
    x, count = np.asarray(x, np.result_type(x, np.int64)), len(x) if N is None else N
    powers = (
        np.arange(count) if native.constant(increasing, "`increasing`") else np.arange(count)[::-1]
    )
    return x[:, None] ** powers


def numpy_fill_diagonal(a, val):
    if a.ndim < 2 or (a.ndim > 2 and min(a.shape) != max(a.shape)):
        raise ValueError("a diagonal needs 2 axes, or more of one length")
    a, values = (
        native.computed(a),
        native.computed(np.array(val).flatten()) if np.ndim(val) else val,
    )
    native.each(set_diagonal, (min(a.shape),), a, values)


def set_diagonal(index, a, val):
    if np.size(val):
        a[index * a.ndim] = val[index[0] % len(val)] if np.ndim(val) else val


def array_of_items(items, dtype):
    if not isinstance(items, (list, tuple)):
        return numpy_arange(items.start, items.stop, items.step, dtype)
    if len(items) == 0:
        return np.empty(0, dtype)
    return np.asarray(np.stack(items), dtype)


def array_of_list(items):
    shape = (0,) * (np.ndim(items) - 1)
    if len(shape) and len(items):
        shape = np.shape(items[0])
    array = native.computed(np.empty((len(items), *shape), items.dtype))
    for k in range(len(items)):
        if len(shape) and np.shape(items[k]) != shape:
            raise ValueError("the items of this list have different shapes")
        array[k] = items[k]
    return array


def numpy_meshgrid(*xi, indexing="xy"):
    if indexing != "xy" and indexing != "ij":
        raise ValueError("indexing must be 'xy' or 'ij'")
    lines, swaps = tuple([in_one_line(x) for x in xi]), indexing == "xy" and len(xi) > 1
    axes = (1, 0, *range(2, len(xi))) if swaps else tuple(range(len(xi)))
    shape = tuple([len(lines[axis]) for axis in axes])
    return tuple([native.tabulate(along_axis, shape, x, k) for x, k in zip(lines, axes)])


def along_axis(index, line, axis):
    return native.at(line, (index[axis],))
