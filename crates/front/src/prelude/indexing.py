"""Masks and arrays of indices. `data/advanced.rs` has moved the indexed axes to the front."""

import math

import native
import numpy as np
from shapes import axis_of, in_one_line, replaced, require_vector, stretched_at, unravelled

import granum as pk


def is_mask(index):
    return isinstance(index.dtype.type(0), np.bool_)


def as_integers(a, indices):
    """An array of integers for each axis that the indices cover."""
    if len(indices) == 0:
        return ()
    first = indices[0]
    if not is_mask(first):
        return (first, *as_integers(a[1:], indices[1:]))
    if first.shape != a[: first.ndim]:
        raise IndexError("the shape of a mask does not match that of the array")
    return (*numpy_nonzero(first), *as_integers(a[first.ndim :], indices[1:]))


def common(indices):
    """The shape of the indices together."""
    if len(indices) == 1:
        return indices[0].shape
    return np.broadcast_shapes(*[index.shape for index in indices])


def picked(indices, index):
    if len(indices) == 1:
        return (native.at(indices[0], index),)
    return tuple([stretched_at(index, each) for each in indices])


def gathered(a, indices, position):
    indices = as_integers(a.shape, indices)
    own, rest = common(indices), a.shape[len(indices) :]
    if len(rest):
        indices = tuple([native.repeatable(index) for index in indices])
    shape = rest[:position] + own + rest[position:]
    return native.tabulate(gathered_at, shape, native.repeatable(a), indices, position, len(own))


def source_of(index, indices, position, count):
    own, rest = index[position : position + count], index[:position] + index[position + count :]
    return picked(indices, own) + rest


def gathered_at(index, a, indices, position, count):
    return a[source_of(index, indices, position, count)]


def scatter(a, indices, position, values):
    if len(indices) == 1 and is_mask(indices[0]) and np.ndim(values) == 0:
        if indices[0].shape != a.shape[: indices[0].ndim]:
            raise IndexError("the shape of a mask does not match that of the array")
        mask = indices[0][(..., *(None,) * (a.ndim - indices[0].ndim))]
        if native.is_serial():
            a[...] = np.where(mask, np.asarray(values, a.dtype), a)
        else:
            native.each(set_where, a.shape, a, native.computed(np.copy(mask)), values)
        return
    # Copies, since the stores could change what they are computed from.
    indices = tuple([native.computed(np.copy(index)) for index in as_integers(a.shape, indices)])
    own, rest = common(indices), a.shape[len(indices) :]
    shape = rest[:position] + own + rest[position:]
    values = native.computed(np.array(values))
    if np.ndim(values) == 0:
        native.each(set_at, shape, a, indices, position, len(own), values)
    elif np.broadcast_shapes(values.shape, shape) != shape:
        raise ValueError("the values cannot be broadcast to the shape that the indices select")
    elif native.is_on_gpu() and native.is_serial() and is_increasing(indices):
        native.each(set_at, shape, a, indices, position, len(own), values)
    else:
        # Of two values for one element, the later wins.
        for index in np.ndindex(shape):
            set_at(index, a, indices, position, len(own), values)


def is_increasing(indices):
    if len(indices) > 1 or indices[0].ndim > 1:
        return False
    return np.all(indices[0][:-1] < indices[0][1:]) and np.all(indices[0][:1] >= 0)


def set_where(index, a, mask, value):
    if stretched_at(index, mask):
        a[index] = value


def set_at(index, a, indices, position, count, values):
    a[source_of(index, indices, position, count)] = stretched_at(index, values)


def numpy_flatnonzero(a):
    flags = native.repeatable(in_one_line(np.not_equal(a, 0)))
    count = int(np.count_nonzero(flags))
    positions = native.computed(np.empty(count + 1, np.int64))
    if native.is_on_gpu() and native.is_serial():
        pk.parallel_scan(len(flags), compact, flags=flags, positions=positions)
    else:
        # A branch here would be mispredicted, so every position is stored and most are overwritten.
        found = 0
        for k in range(len(flags)):
            positions[found] = k
            found += int(native.at(flags, (k,)))
    return positions[:count] if native.is_serial() else native.split(positions, (count,))


def compact(k, found: pk.Acc[int], is_final, flags, positions):
    flag = native.at(flags, (k,))
    if is_final and flag:
        positions[found] = k
    found += int(flag)


def numpy_nonzero(a):
    if np.ndim(a) == 0:
        native.refuse(a, "an array")
    a = np.asarray(a)
    positions = numpy_flatnonzero(a)
    return (positions,) if a.ndim == 1 else unravelled(positions, a.shape)


def numpy_where(condition):
    return numpy_nonzero(condition)


def numpy_argwhere(a):
    return np.column_stack(numpy_nonzero(a))


def numpy_extract(condition, arr):
    return in_one_line(arr)[numpy_flatnonzero(condition)]


def numpy_compress(condition, a, axis=None):
    return numpy_take(a, numpy_flatnonzero(condition), axis)


def numpy_ix_(*args):
    lines = tuple([np.asarray(line) for line in args])
    lines = tuple([numpy_flatnonzero(line) if is_mask(line) else line for line in lines])
    rank = len(lines)
    return tuple([lines[k][replaced((None,) * rank, k, slice(None))] for k in range(rank)])


def numpy_select(condlist, choicelist, default=0):
    if len(condlist) != len(choicelist):
        raise ValueError("there must be a choice for each condition")
    if len(condlist) == 0:
        return default
    others = numpy_select(tuple(condlist)[1:], tuple(choicelist)[1:], default)
    return np.where(condlist[0], choicelist[0], others)


def numpy_choose(a, choices):
    a = native.repeatable(np.asarray(a))
    if np.any((a < 0) | (a >= len(choices))):
        raise ValueError("an index is out of bounds for the choices")
    return numpy_select(tuple([a == k for k in range(len(choices))]), choices, choices[0])


def numpy_put(a, ind, v):
    items, values = native.computed(a).flat, native.computed(np.atleast_1d(v).flatten())
    places = native.computed(np.atleast_1d(ind).flatten())
    if len(places) and len(items) == 0:
        raise IndexError("an empty array has no element to replace")
    for k in range(len(places) if len(values) else 0):
        items[places[k]] = values[k % len(values)]


def numpy_putmask(a, mask, values):
    if np.size(mask) != a.size:
        raise ValueError("the mask and the array must have the same size")
    if np.size(values):
        a[...] = np.where(in_one_line(mask).reshape(a.shape), np.resize(values, a.shape), a)


def numpy_take(a, indices, axis=None):
    if axis is None:
        return numpy_take(in_one_line(a), indices, 0)
    key = np.asarray(indices, np.int64 if is_mask(np.asarray(indices)) else None)
    part = np.asarray(a)[(slice(None),) * axis_of(axis, np.ndim(a)) + (key,)]
    return part if np.ndim(indices) else np.copy(part)


def numpy_take_along_axis(arr, indices, axis=-1):
    if indices.ndim != arr.ndim:
        native.refuse(indices, "indices with as many axes as the array")
    axis = axis_of(axis, arr.ndim)
    shape = np.broadcast_shapes(replaced(arr.shape, axis, 1), indices.shape)
    return native.tabulate(taken_at, shape, native.repeatable(arr), indices, axis)


def taken_at(index, a, indices, axis):
    own = tuple([at if length != 1 else 0 for at, length in zip(index, a.shape)])
    return a[replaced(own, axis, stretched_at(index, indices))]


def numpy_bincount(x, weights=None, minlength=0):
    require_vector(x)
    x = native.computed(np.asarray(x))
    if minlength < 0 or np.any(x < 0):
        raise ValueError("bincount takes no negative number")
    length = max(int(x.max()) + 1 if len(x) else 0, int(minlength))
    if weights is not None and len(weights) != len(x):
        raise ValueError("the weights and the numbers differ in length")
    return tallied(length, x, weights)


def tallied(length, bins, weights):
    """The total weight in each bin. Negative bins are left out."""
    totals = native.computed(np.zeros(length, np.int64 if weights is None else np.float64))
    if native.is_serial() and native.is_on_gpu():
        native.each(tally_atomically, bins.shape, totals, bins, weights)
    else:
        for k in range(len(bins)):
            at = native.at(bins, (k,))
            if at >= 0:
                totals[at] += 1 if weights is None else weights[k]
    return totals


def tally_atomically(index, totals, bins, weights):
    at = native.at(bins, index)
    if at >= 0:
        pk.atomic_add(totals, [at], 1 if weights is None else weights[index[0]])


def numpy_histogram(a, bins=10, range=None, density=False, weights=None):
    if weights is not None and np.shape(weights) != np.shape(a):
        raise ValueError("the weights must have the shape of the array")
    a = native.computed(in_one_line(a))
    if np.ndim(bins):
        edges = native.computed(np.array(bins))
        if np.any(edges[:-1] > edges[1:]):
            raise ValueError("the edges of the bins must increase")
        places = native.tabulate(bin_among, a.shape, a, edges)
    else:
        edges = even_edges(a, native.integer(bins), range)
        places = native.tabulate(even_bin, a.shape, a, edges)
    counts = tallied(len(edges) - 1, places, None if weights is None else in_one_line(weights))
    if native.constant(density, "`density`"):
        return counts / np.diff(edges) / counts.sum(), edges
    return counts if weights is None else counts.astype(np.asarray(weights).dtype), edges


def even_edges(a, count, limits):
    if limits is None:
        low, high = (float(a.min()), float(a.max())) if len(a) else (0.0, 1.0)
    else:
        low, high = float(limits[0]), float(limits[1])
    if count < 1 or not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError("a histogram needs at least one bin, and a finite range")
    margin = 0.5 if low == high else 0.0
    dtype = np.float32 if isinstance(a.dtype.type(0), np.float32) else np.float64
    return native.computed(np.linspace(low - margin, high + margin, count + 1).astype(dtype))


def even_bin(index, a, edges):
    x, last = native.at(a, index), len(edges) - 2
    if not edges[0] <= x <= edges[-1]:
        return -1
    at = min(int((x - edges[0]) / (edges[-1] - edges[0]) * (last + 1)), last)
    # Rounding may have put it beside its bin.
    at -= int(x < edges[at])
    return at + int(at != last and x >= edges[at + 1])


def bin_among(index, a, edges):
    x = native.at(a, index)
    if not edges[0] <= x <= edges[-1]:
        return -1
    return min(int(np.searchsorted(edges, x, "right")) - 1, len(edges) - 2)
