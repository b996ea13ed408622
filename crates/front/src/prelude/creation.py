"""NumPy's functions that make arrays, from numbers or from other arrays."""

import math

import native
import numpy as np

from python import inexact
from shapes import as_shape, axis_of, replaced, without


def numpy_full(shape, fill_value, dtype=None):
    value = np.asarray(fill_value, dtype)
    if np.ndim(shape) and len(shape) == 0:
        return value
    size = math.prod(as_shape(shape))
    if np.ndim(value) == 0 and native.is_constant(size) and 0 < size <= 64:
        return native.tabulate(lambda _, x: x, as_shape(shape), value)
    array = native.computed(np.empty(shape, value.dtype))
    array[...] = value
    return array


def numpy_ones(shape, dtype=None):
    return numpy_full(shape, 1, float if dtype is None else dtype)


def like(make, a, dtype, shape):
    dtype = np.asarray(a).dtype if dtype is None else dtype
    if shape is None and np.ndim(a) == 0:
        return np.asarray(0, dtype)
    return make(np.shape(a) if shape is None else shape, dtype)


def numpy_empty_like(a, dtype=None, *, shape=None):
    return like(np.empty, a, dtype, shape)


def numpy_zeros_like(a, dtype=None, *, shape=None):
    return like(np.zeros, a, dtype, shape)


def numpy_full_like(a, fill_value, dtype=None, *, shape=None):
    dtype = np.asarray(a).dtype if dtype is None else dtype
    return numpy_full(np.shape(a) if shape is None else shape, fill_value, dtype)


def numpy_ones_like(a, dtype=None, *, shape=None):
    return numpy_full_like(a, 1, dtype, shape=shape)


def numpy_ascontiguousarray(a, dtype=None):
    a = np.asarray(a, dtype)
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
    return fits


def numpy_arange(start, stop=None, step=1, dtype=None):
    if stop is None:
        return numpy_arange(0, start, step, dtype)
    if isinstance(start + stop + step, (int, np.integer)):
        length = len(range(start, stop, step))
    else:
        if step == 0:
            raise ZeroDivisionError("the step of arange is zero")
        length = max(math.ceil((stop - start) / step), 0)
    dtype = np.result_type(np.asarray(start + stop + step), np.int64) if dtype is None else dtype
    # As in NumPy, the step is the distance between the first two elements.
    first = np.asarray(start, dtype)
    return native.tabulate(stepped, (length,), first, np.asarray(start + step, dtype) - first)


def stepped(index, first, step):
    return np.asarray(first + index[0] * step, first.dtype)


def numpy_linspace(start, stop, num=50, endpoint=True, dtype=None):
    if num < 0:
        raise ValueError("the number of samples must not be negative")
    start, stop = inexact(start + 0 * stop), inexact(stop + 0 * start)
    step = (stop - start) / max(num - 1 if endpoint else num, 1)
    last = num - 1 if endpoint and num > 1 else -1
    points = native.tabulate(spaced, (num,), start, step, stop, last)
    if dtype is None:
        return points
    return (np.floor(points) if np.issubdtype(dtype, np.integer) else points).astype(dtype)


def spaced(index, start, step, stop, last):
    return stop if index[0] == last else index[0] * step + start


def numpy_logspace(start, stop, num=50, endpoint=True, base=10.0):
    return np.power(base * 1.0, numpy_linspace(start, stop, num, endpoint))


def numpy_eye(N, M=None, k=0, dtype=float):  # noqa: N803
    shape = N, N if M is None else M
    if shape[0] < 0 or shape[1] < 0:
        raise ValueError("an array cannot have a negative length")
    return native.tabulate(lambda at, k: at[1] - at[0] == k, shape, k).astype(dtype)


def numpy_identity(n, dtype=float):
    return numpy_eye(n, dtype=dtype)


def numpy_tri(N, M=None, k=0, dtype=float):  # noqa: N803
    return numpy_tril(np.ones((N, N if M is None else M), dtype), k)


def numpy_triu(m, k=0):
    m = np.asarray(m)
    return native.tabulate(lambda at, m, k: kept(m, at, at[-1] - at[-2] >= k), m.shape, m, k)


def numpy_tril(m, k=0):
    m = np.asarray(m)
    return native.tabulate(lambda at, m, k: kept(m, at, at[-1] - at[-2] <= k), m.shape, m, k)


def kept(a, index, is_kept):
    return np.where(is_kept, native.at(a, index), a.dtype.type(0))


def numpy_triu_indices(n, k=0, m=None):
    return np.nonzero(native.tabulate(lambda at, k: at[1] - at[0] >= k, (n, m or n), k))


def numpy_tril_indices(n, k=0, m=None):
    return np.nonzero(native.tabulate(lambda at, k: at[1] - at[0] <= k, (n, m or n), k))


def numpy_diagonal(a, offset=0):
    if np.ndim(a) != 2:
        native.refuse(a, "a 2-D array")
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(a.shape[0] - row, a.shape[1] - column), 0)
    return native.tabulate(on_diagonal, (length,), np.asarray(a), row, column)


def on_diagonal(index, a, row, column):
    return native.at(a, (row + index[0], column + index[0]))


def numpy_diag(v, k=0):
    v = np.asarray(v)
    if v.ndim == 2:
        return numpy_diagonal(v, k)
    return native.tabulate(spread, (len(v) + abs(k),) * 2, native.repeatable(v), k)


def spread(index, v, k):
    return native.at(v, (min(index),)) if index[1] - index[0] == k else v.dtype.type(0)


def numpy_fill_diagonal(a, val):
    a = native.computed(a)
    native.each(set_diagonal, (min(a.shape),), a, native.computed(val))


def set_diagonal(index, a, val):
    a[index * a.ndim] = val[index[0] % len(val)] if np.ndim(val) else val


def array_of_items(items, dtype):
    if not isinstance(items, (list, tuple)):
        return numpy_arange(items.start, items.stop, items.step, dtype)
    if len(items) == 0:
        return np.empty(0, dtype)
    return np.asarray(numpy_stack(items), dtype)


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


def as_arrays(arrays):
    if native.is_growing(arrays):
        return arrays
    return tuple([np.asarray(a) for a in arrays])


def joined(arrays, arrange, axis):
    """Concatenates what `arrange` makes of each array."""
    if len(arrays) == 0:
        raise ValueError("at least one array is needed")
    arrays = as_arrays(arrays)
    first = arrange(np.asarray(arrays[0])).shape
    axis, total = axis_of(axis, len(first)), 0
    for a in arrays:
        shape = arrange(np.asarray(a)).shape
        if without(shape, axis) != without(first, axis):
            raise ValueError("the arrays to be joined must have the same shape on the other axes")
        total += shape[axis]
    dtype = arrays.dtype if native.is_growing(arrays) else np.result_type(*arrays)
    result, start = native.computed(np.empty(replaced(first, axis, total), dtype)), 0
    for a in arrays:
        part = arrange(np.asarray(a))
        result[(slice(None),) * axis + (slice(start, start + part.shape[axis]),)] = part
        start += part.shape[axis]
    return result


def numpy_concatenate(arrays, axis=0):
    if axis is None:
        return joined(arrays, lambda a: np.atleast_1d(a).flatten(), 0)
    return joined(arrays, lambda a: a, axis)


def numpy_stack(arrays, axis=0):
    return joined(arrays, lambda a: np.expand_dims(a, axis), axis)


def numpy_vstack(tup):
    return joined(tup, np.atleast_2d, 0)


def numpy_hstack(tup):
    return joined(tup, np.atleast_1d, 1 if np.ndim(tup[0]) > 1 else 0)


def numpy_dstack(tup):
    return joined(tup, np.atleast_3d, 2)


def numpy_column_stack(tup):
    return joined(tup, lambda a: a if a.ndim > 1 else np.atleast_1d(a)[:, None], 1)


def numpy_append(arr, values, axis=None):
    return numpy_concatenate((arr, values), axis)


def numpy_repeat(a, repeats, axis=None):
    if axis is None:
        return numpy_repeat(np.atleast_1d(a).flatten(), repeats, 0)
    a, axis = native.repeatable(np.asarray(a)), axis_of(axis, np.ndim(a))
    if np.any(np.less(repeats, 0)):
        raise ValueError("repeats may not be negative")
    if np.ndim(repeats) == 0:
        shape = replaced(a.shape, axis, a.shape[axis] * repeats)
        return native.tabulate(repeated_at, shape, a, axis, max(int(repeats), 1))
    counts = native.computed(np.broadcast_to(repeats, (a.shape[axis],)))
    sources, start = native.computed(np.empty(int(counts.sum()), np.int64)), 0
    for k in range(len(counts)):
        for _ in range(counts[k]):
            sources[start] = k
            start += 1
    return np.take(a, sources, axis)


def repeated_at(index, a, axis, repeats):
    return native.at(a, replaced(index, axis, index[axis] // repeats))


def numpy_tile(A, reps):  # noqa: N803
    a, reps = native.repeatable(np.atleast_1d(A)), as_shape(reps)
    a, reps = a[(None,) * (len(reps) - a.ndim)], (1,) * (a.ndim - len(reps)) + reps
    if min(reps) < 0:
        raise ValueError("an array cannot have a negative length")
    shape = tuple([length * count for length, count in zip(a.shape, reps)])
    return native.tabulate(tiled_at, shape, a)


def tiled_at(index, a):
    return native.at(a, tuple([at % max(length, 1) for at, length in zip(index, a.shape)]))


def numpy_meshgrid(*xi, indexing="xy"):
    swaps = indexing == "xy" and len(xi) > 1
    axes = (1, 0, *range(2, len(xi))) if swaps else tuple(range(len(xi)))
    shape = tuple([len(xi[axis]) for axis in axes])
    pick = lambda index, x, axis: native.at(x, (index[axis],))  # noqa: E731
    return tuple([native.tabulate(pick, shape, np.asarray(x), k) for x, k in zip(xi, axes)])
