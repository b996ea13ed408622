"""NumPy's functions that rearrange an array. Most give a view of it."""

import math

import native
import numpy as np
from creation import is_row_major

from python import inexact, itertools_product


def as_shape(shape):
    return tuple([native.integer(n) for n in (shape if np.ndim(shape) else (shape,))])


def axis_of(axis, rank):
    axis = native.constant(axis, "an axis")
    if not -rank <= axis < rank:
        native.refuse(axis, "an axis that the array has")
    return axis % rank


def axes_of(axes, rank):
    return tuple([axis_of(axis, rank) for axis in as_shape(axes)])


def replaced(items, position, item):
    return (*items[:position], item, *items[position + 1 :])


def without(items, position):
    return items[:position] + items[position + 1 :]


def sliced(a, axis, start, stop):
    return a[(slice(None),) * axis + (slice(start, stop),)]


def require_vector(a):
    if np.ndim(a) != 1:
        native.refuse(a, "a 1-D array")


def with_rank(a, rank):
    """An array with at least this many axes. The new ones come first."""
    a = numpy_atleast_1d(a)
    return a[(None,) * (rank - a.ndim)]


def numpy_shape(a):
    if native.is_growing(a):
        return np.asarray(a).shape
    return np.asarray(a).shape if np.ndim(a) else ()


def numpy_size(a, axis=None):
    return math.prod(numpy_shape(a)) if axis is None else numpy_shape(a)[axis]


def numpy_transpose(a, axes=None):
    if axes is None:
        return np.asarray(a).T if np.ndim(a) else a
    return native.permuted(np.asarray(a), axes_of(axes, np.ndim(a)))


def method_transpose(a, *axes):
    return numpy_transpose(a, None if len(axes) == 0 else axes[0] if len(axes) == 1 else axes)


def numpy_swapaxes(a, axis1, axis2):
    a = np.asarray(a)
    first, second = axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)
    return native.permuted(a, replaced(replaced(range_of(a.ndim), first, second), second, first))


def numpy_moveaxis(a, source, destination):
    sources, places = axes_of(source, a.ndim), axes_of(destination, a.ndim)
    rest = other_axes(sources, a.ndim)
    return native.permuted(a, tuple([moved(k, sources, places, rest) for k in range(a.ndim)]))


def moved(place, sources, places, rest):
    if place in places:
        return [source for source, given in zip(sources, places) if given == place][0]
    return rest[place - len([given for given in places if given < place])]


def range_of(count):
    return tuple(range(count))


def other_axes(axes, rank):
    return tuple([k for k in range(rank) if k not in axes])


def numpy_expand_dims(a, axis):
    if np.ndim(axis):
        native.refuse(axis, "one axis")
    axis = axis_of(axis, np.ndim(a) + 1)
    return np.asarray(a)[(slice(None),) * axis + (None,)] if np.ndim(a) else np.array([a])


def numpy_squeeze(a, axis=None):
    if axis is None:
        native.refuse(a, "`axis=`, since the rank of the result must be known")
    axes = axes_of(axis, a.ndim)
    for k in axes:
        if a.shape[k] != 1:
            raise ValueError("only an axis of length 1 can be squeezed out")
    return a[tuple([0 if k in axes else slice(None) for k in range(a.ndim)])]


def numpy_atleast_1d(a):
    return np.asarray(a) if np.ndim(a) else np.array([a])


def numpy_atleast_2d(a):
    return np.asarray(a) if np.ndim(a) > 1 else numpy_atleast_1d(a)[None]


def numpy_atleast_3d(a):
    return np.asarray(a) if np.ndim(a) > 2 else numpy_atleast_2d(a)[:, :, None]


def numpy_flip(m, axis=None):
    m = np.asarray(m)
    axes = range_of(m.ndim) if axis is None else axes_of(axis, m.ndim)
    return m[tuple([slice(None, None, -1 if k in axes else 1) for k in range(m.ndim)])]


def numpy_flipud(m):
    return m[::-1]


def numpy_fliplr(m):
    return m[:, ::-1]


def numpy_rot90(m, k=1):
    turns = native.constant(k, "the number of turns") % 4
    if turns % 2 == 0:
        return m[::-1, ::-1] if turns else m
    return numpy_swapaxes(m[:, ::-1] if turns == 1 else m[::-1], 0, 1)


def numpy_trim_zeros(filt, trim="fb"):
    if filt.ndim != 1:
        native.refuse(filt, "a 1-D array")
    if trim not in ("fb", "bf", "f", "b"):
        raise ValueError("trim must be 'fb', 'f' or 'b'")
    a, start, stop = native.computed(filt), 0, len(filt)
    while trim != "b" and start < stop and a[start] == 0:
        start += 1
    while trim != "f" and start < stop and a[stop - 1] == 0:
        stop -= 1
    return a[start:stop]


def numpy_roll(a, shift, axis=None):
    a = np.asarray(a)
    if np.ndim(axis):
        shifts = shift if np.ndim(shift) else (shift,) * len(axis)
        if len(shifts) != len(axis):
            raise ValueError("there must be a shift for each axis")
        rolled = numpy_roll(a, shifts[0], axis[0])
        return numpy_roll(rolled, shifts[1:], axis[1:]) if len(axis) > 1 else rolled
    if axis is None:
        return numpy_reshape(numpy_roll(numpy_flatten(a), shift, 0), a.shape)
    axis = axis_of(axis, a.ndim)
    return native.tabulate(rolled_at, a.shape, a, axis, int(shift) % max(a.shape[axis], 1))


def rolled_at(index, a, axis, shift):
    source = index[axis] - shift
    return native.at(a, replaced(index, axis, source + a.shape[axis] if source < 0 else source))


def numpy_diff(a, n=1, axis=-1, prepend=None, append=None):
    a, axis = np.asarray(a), axis_of(axis, np.ndim(a))
    n = native.constant(n, "the order of a difference")
    if n <= 0:
        if n < 0:
            raise ValueError("the order of a difference must not be negative")
        return a
    if prepend is not None or append is not None:
        shape = replaced(a.shape, axis, 1)
        parts = (*as_border(prepend, shape), a, *as_border(append, shape))
        return numpy_diff(np.concatenate(parts, axis), n, axis)
    a = native.repeatable(a)
    later, earlier = sliced(a, axis, 1, None), sliced(a, axis, None, -1)
    is_boolean = isinstance(a.dtype.type(0), np.bool_)
    return numpy_diff(later != earlier if is_boolean else later - earlier, n - 1, axis)


def as_border(values, shape):
    if values is None:
        return ()
    return (values if np.ndim(values) else np.full(shape, values),)


def numpy_ediff1d(ary):
    return numpy_diff(numpy_flatten(ary))


def numpy_gradient(f, spacing=1.0, *, axis=None):
    if np.ndim(spacing):
        native.refuse(spacing, "one number as the spacing")
    a = native.repeatable(inexact(np.asarray(f)))
    axes = range_of(a.ndim) if axis is None else axes_of(axis, a.ndim)
    for k in axes:
        if a.shape[k] < 2:
            raise ValueError("a gradient needs at least 2 elements along its axis")
    slopes = tuple([native.tabulate(slope_at, a.shape, a, k, spacing) for k in axes])
    return slopes if len(axes) > 1 else slopes[0]


def slope_at(index, a, axis, spacing):
    low, high = max(index[axis] - 1, 0), min(index[axis] + 1, a.shape[axis] - 1)
    rise = native.at(a, replaced(index, axis, high)) - native.at(a, replaced(index, axis, low))
    return np.asarray(rise / ((high - low) * spacing), a.dtype)


def unravelled(position, shape):
    if len(shape) == 1:
        return (position,)
    length = max(shape[-1], 1)
    return (*unravelled(position // length, shape[:-1]), position % length)


def numpy_unravel_index(indices, shape):
    indices, shape = native.repeatable(np.asarray(indices)), as_shape(shape)
    if np.any((indices < 0) | (indices >= math.prod(shape))):
        raise ValueError("an index is out of bounds for the array's size")
    return tuple([np.asarray(at, np.int64) for at in unravelled(indices, shape)])


def numpy_ravel_multi_index(multi_index, dims):
    shape = as_shape(dims)
    if len(multi_index) != len(shape):
        raise ValueError("there must be an index for each axis")
    if len(shape) == 0:
        return 0
    last = np.asarray(multi_index[len(shape) - 1], np.int64)
    if np.any((last < 0) | (last >= shape[-1])):
        raise ValueError("an index is out of bounds for its axis")
    return numpy_ravel_multi_index(multi_index[:-1], shape[:-1]) * shape[-1] + last


def in_order_of(a, order):
    """The array whose rows come in this order."""
    if order != "C" and order != "F":
        native.refuse(order, 'the order "C" or "F"')
    return a.T if order == "F" else a


def flat_at(index, a):
    return native.at(a, unravelled(index[0], a.shape))


def numpy_flatten(a, order="C"):
    a = in_order_of(numpy_atleast_1d(a), order)
    if a.ndim == 1:
        return np.array(a)
    if native.is_in_heap(a) and native.is_serial():
        return np.array(numpy_ravel(a))
    return native.tabulate(flat_at, (a.size,), a)


def numpy_ravel(a, order="C"):
    a = in_order_of(numpy_atleast_1d(a), order)
    if not native.is_serial():
        return numpy_reshape(a, -1)
    a = native.computed(a)
    a = a if is_row_major(a) else native.rarely(np.copy, a)
    return native.strided(a, (a.size,), (a.itemsize,))


def in_one_line(a):
    """The elements in row-major order, for a caller that only reads them."""
    a = numpy_atleast_1d(a)
    return a if a.ndim == 1 else numpy_ravel(a) if native.is_serial() else numpy_flatten(a)


def method_reshape(a, *shape, order="C"):
    return numpy_reshape(a, shape[0] if len(shape) == 1 else shape, order)


def numpy_reshape(a, shape, order="C"):
    if order != "C":
        return numpy_reshape(in_order_of(numpy_atleast_1d(a), order), as_shape(shape)[::-1]).T
    a, given = numpy_atleast_1d(a), as_shape(shape)
    known = math.prod([length if length >= 0 else 1 for length in given])
    shape = tuple([length if length >= 0 else a.size // max(known, 1) for length in given])
    unknown = sum([int(length < 0) for length in given])
    if math.prod(shape) != a.size or unknown > 1 or (unknown == 1 and known == 0):
        raise ValueError(f"an array of {a.size} elements cannot be given this shape")
    if a.ndim == 1 and not (native.is_serial() and native.is_in_heap(a)):
        return native.split(a, shape)
    if native.is_deferred(a):
        return numpy_reshape(native.computed(a), shape) if native.is_serial() else relaid(a, shape)
    if not native.is_in_heap(a):
        line = native.joined(a)
        if line.ndim > 1:
            native.refuse(a, "a 1-D array, such as `.flatten()` makes of this one")
        return native.split(line, shape)
    if a.ndim == 1:
        return native.strided(a, shape, tuple([n * a.strides[0] for n in spans(shape)]))
    if is_row_major(a):
        strides = tuple([span * a.itemsize for span in spans(shape)])
    else:
        a = a if can_be_viewed(a, shape) else native.rarely(np.copy, a)
        strides = tuple([distance_to(a, span) for span in spans(shape)])
    return native.strided(a, shape, strides)


def relaid(a, shape):
    return native.split(native.computed(numpy_flatten(a)), shape)


def spans(shape):
    """For each axis, the elements that one step along it passes."""
    return tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def distance_to(a, position):
    return sum([at * stride for at, stride in zip(unravelled(position, a.shape), a.strides)])


def can_be_viewed(a, shape):
    """Wherever the elements of `a` jump in memory, a new axis must start too."""
    fits, inner = True, 1
    for span in spans(a.shape)[-2::-1]:
        is_even = distance_to(a, span) == distance_to(a, inner) * (span // max(inner, 1))
        fits &= is_even | (span in spans(shape)) | (span == a.size)
        inner = span
    return fits


def numpy_broadcast_shapes(*shapes):
    first = as_shape(shapes[0])
    if len(shapes) == 1:
        return first
    rest = numpy_broadcast_shapes(*shapes[1:])
    first, rest = (1,) * (len(rest) - len(first)) + first, (1,) * (len(first) - len(rest)) + rest
    return tuple([stretched_length(own, other) for own, other in zip(first, rest)])


def stretched_length(a, b):
    if a != 1 and b != 1 and a != b:
        raise ValueError(f"the lengths {a} and {b} cannot be broadcast together")
    return b if a == 1 else a


def numpy_broadcast_arrays(*args):
    shape = numpy_broadcast_shapes(*[np.shape(a) for a in args])
    return tuple([numpy_broadcast_to(a, shape) for a in args])


def numpy_lib_stride_tricks_as_strided(x, shape, strides):
    a = native.computed(x)
    if not native.is_in_heap(a):
        native.refuse(a, "an array of a `pk.jit` function")
    if len(shape) != len(strides) or min(as_shape(shape)) < 0:
        raise ValueError("each axis needs a stride, and a length that is not negative")
    return native.strided(a, as_shape(shape), as_shape(strides))


def numpy_lib_stride_tricks_sliding_window_view(x, window_shape, axis=None):
    a, window = native.computed(np.asarray(x)), as_shape(window_shape)
    axes = range_of(a.ndim) if axis is None else axes_of(axis, a.ndim)
    if len(axes) != len(window):
        native.refuse(window_shape, "a length for each axis")
    shape = a.shape
    for k, length in zip(axes, window):
        if not 0 <= length <= shape[k]:
            raise ValueError("a window must fit in the array")
        shape = replaced(shape, k, shape[k] - length + 1)
    if native.is_serial():
        return native.strided(a, shape + window, a.strides + tuple([a.strides[k] for k in axes]))
    return native.tabulate(in_window, shape + window, a, axes)


def in_window(index, a, axes):
    own = index[: a.ndim]
    for k, offset in zip(axes, index[a.ndim :]):
        own = replaced(own, k, own[k] + offset)
    return native.at(a, own)


def numpy_broadcast_to(array, shape):
    a, shape = np.asarray(array), as_shape(shape)
    if numpy_broadcast_shapes(np.shape(a), shape) != shape:
        raise ValueError("the array cannot be broadcast to this shape")
    if native.is_in_heap(a) and native.is_serial():
        own = tuple([0 if n == 1 else stride for n, stride in zip(a.shape, a.strides)])
        return native.strided(a, shape, (0,) * (len(shape) - a.ndim) + own)
    return native.tabulate(stretched_at, shape, native.repeatable(a))


def stretched_at(index, a):
    own = index[len(index) - np.ndim(a) :]
    return native.at(a, tuple([at if n != 1 else 0 for at, n in zip(own, np.shape(a))]))


def numpy_ndindex(*shape):
    lengths = shape[0] if np.ndim(shape[0]) else shape
    return itertools_product(*[range(length) for length in lengths])


def numpy_ndenumerate(arr):
    a = native.computed(arr)
    return ((index, a[index]) for index in numpy_ndindex(a.shape))


class Flat:
    def __init__(self, array):
        self.base = native.computed(array)

    def __len__(self):
        return self.base.size

    def __iter__(self):
        return (self.base[index] for index in numpy_ndindex(self.base.shape))

    def place(self, position):
        a = self.base
        if not -a.size <= position < a.size:
            raise IndexError(f"index {position} is out of bounds for size {a.size}")
        return unravelled(position + a.size if position < 0 else position, a.shape)

    def is_in_line(self):
        """Whether an element can be found with no division. A launch could not take such a view."""
        return native.is_serial() and self.base.ndim > 1 and is_row_major(self.base)

    def line(self):
        return native.strided(self.base, (self.base.size,), (self.base.itemsize,))

    def __getitem__(self, position):
        if not isinstance(position, (int, np.integer)):
            return numpy_flatten(self.base)[position]
        return self.line()[position] if self.is_in_line() else self.base[self.place(position)]

    def __setitem__(self, position, value):
        if self.is_in_line():
            self.line()[position] = value
        else:
            self.base[self.place(position)] = value
