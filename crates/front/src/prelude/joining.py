"""NumPy's functions that join, repeat, pad and split arrays."""

import math

import native
import numpy as np
from shapes import as_shape, axis_of, in_one_line, replaced, sliced, with_rank, without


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
        sliced(result, axis, start, start + part.shape[axis])[...] = part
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


def numpy_tile(A, reps):
    reps = as_shape(reps)
    a = native.repeatable(with_rank(A, len(reps)))
    reps = (1,) * (a.ndim - len(reps)) + reps
    if min(reps) < 0:
        raise ValueError("an array cannot have a negative length")
    shape = tuple([length * count for length, count in zip(a.shape, reps)])
    return native.tabulate(tiled_at, shape, a)


def tiled_at(index, a):
    return native.at(a, tuple([at % max(length, 1) for at, length in zip(index, a.shape)]))


def numpy_resize(a, new_shape):
    items, shape = native.computed(in_one_line(a)), as_shape(new_shape)
    if min(shape) < 0:
        raise ValueError("an array cannot have a negative length")
    return native.tabulate(cycled_at, (math.prod(shape),), items).reshape(shape)


def cycled_at(index, items):
    return items[index[0] % len(items)] if len(items) else items.dtype.type(0)


def numpy_delete(arr, obj, axis=None):
    if axis is None:
        return numpy_delete(np.atleast_1d(arr).flatten(), obj, 0)
    is_kept = native.computed(np.ones(np.shape(arr)[axis], np.bool_))
    is_kept[np.asarray(obj) if isinstance(obj, (list, tuple)) else obj] = False
    return np.take(arr, np.flatnonzero(is_kept), axis)


def numpy_insert(arr, obj, values, axis=None):
    if axis is None:
        return numpy_insert(np.atleast_1d(arr).flatten(), obj, values, 0)
    if np.ndim(obj) or np.ndim(values) > max(np.ndim(arr) - 1, 1):
        native.refuse(obj if np.ndim(obj) else values, "one position, and one part to put there")
    a, axis = native.repeatable(np.asarray(arr)), axis_of(axis, np.ndim(arr))
    if not -a.shape[axis] <= obj <= a.shape[axis]:
        raise IndexError(f"index {obj} is out of bounds for size {a.shape[axis]}")
    new = np.atleast_1d(np.asarray(values, a.dtype))
    if a.ndim > 1:
        new = np.expand_dims(np.broadcast_to(new, without(a.shape, axis)), axis)
    return numpy_concatenate((sliced(a, axis, None, obj), new, sliced(a, axis, obj, None)), axis)


def numpy_pad(array, pad_width, mode="constant", *, constant_values=0):
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise ValueError("mode must be 'constant', 'edge', 'wrap', 'reflect' or 'symmetric'")
    if np.ndim(constant_values):
        native.refuse(constant_values, "one number for `constant_values`")
    a = native.repeatable(np.asarray(array))
    widths = tuple([widths_of(pad_width, axis) for axis in range(a.ndim)])
    for length, (before, after) in zip(a.shape, widths):
        if before < 0 or after < 0:
            raise ValueError("the width of a padding must not be negative")
        if length == 0 and before + after > 0 and mode != "constant":
            raise ValueError("an empty axis can only be padded with a constant")
    shape = tuple([before + n + after for n, (before, after) in zip(a.shape, widths)])
    return native.tabulate(padded_at, shape, a, widths, mode, np.asarray(constant_values, a.dtype))


def widths_of(widths, axis):
    if np.ndim(widths) == 2:
        return widths_of(widths[axis if len(widths) > 1 else 0], axis)
    pair = as_shape(widths)
    if len(pair) > 2:
        native.refuse(widths, "one width, or one before and one after")
    return pair[0], pair[-1]


def padded_at(index, a, widths, mode, constant):
    own = tuple([at - before for at, (before, _) in zip(index, widths)])
    if mode != "constant":
        return native.at(a, tuple([folded(at, n, mode) for at, n in zip(own, a.shape)]))
    is_inside = True
    for at, length in zip(own, a.shape):
        is_inside &= (at >= 0) & (at < length)
    return native.at(a, own) if is_inside else constant


def folded(at, length, mode):
    """The position inside an axis that stands for one outside it."""
    if mode == "edge":
        return min(max(at, 0), length - 1)
    period = length if mode == "wrap" else 2 * length - (2 if mode == "reflect" else 0)
    at %= max(period, 1)
    return at if at < length else period - at - int(mode == "symmetric")


def numpy_array_split(ary, indices_or_sections, axis=0):
    a, axis = native.computed(np.asarray(ary)), axis_of(axis, np.ndim(ary))
    cuts, parts, start = indices_or_sections, native.new_list(), 0
    if np.ndim(cuts) == 0 and cuts <= 0:
        raise ValueError("the number of sections must be positive")
    for k in range(len(cuts) if np.ndim(cuts) else cuts - 1):
        if np.ndim(cuts):
            stop = int(cuts[k])
        else:
            stop = start + a.shape[axis] // cuts + int(k < a.shape[axis] % cuts)
        parts.append(sliced(a, axis, start, stop))
        start = stop
    parts.append(sliced(a, axis, start, None))
    return parts


def numpy_split(ary, indices_or_sections, axis=0):
    if np.ndim(indices_or_sections) == 0 and np.shape(ary)[axis] % indices_or_sections:
        raise ValueError("the array cannot be split into equal sections")
    return numpy_array_split(ary, indices_or_sections, axis)
