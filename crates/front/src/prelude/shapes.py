"""NumPy's functions that rearrange an array. Most give a view of it."""

import math

import native
import numpy as np

from creation import is_row_major
from python import itertools_product


def as_shape(shape):
    return tuple([int(length) for length in shape]) if np.ndim(shape) else (int(shape),)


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
    if np.ndim(a) == 0:
        return np.array([a])
    return np.asarray(a)[(slice(None),) * axis_of(axis, np.ndim(a) + 1) + (None,)]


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
    axes = range_of(m.ndim) if axis is None else axes_of(axis, m.ndim)
    return m[tuple([slice(None, None, -1 if k in axes else 1) for k in range(m.ndim)])]


def numpy_flipud(m):
    return m[::-1]


def numpy_fliplr(m):
    return m[:, ::-1]


def numpy_roll(a, shift, axis=None):
    a = np.asarray(a)
    if axis is None:
        return numpy_reshape(numpy_roll(numpy_flatten(a), shift, 0), a.shape)
    axis = axis_of(axis, a.ndim)
    return native.tabulate(rolled_at, a.shape, a, axis, int(shift) % max(a.shape[axis], 1))


def rolled_at(index, a, axis, shift):
    source = index[axis] - shift
    return native.at(a, replaced(index, axis, source + a.shape[axis] if source < 0 else source))


def numpy_diff(a, n=1, axis=-1):
    a, axis = np.asarray(a), axis_of(axis, np.ndim(a))
    n = native.constant(n, "the order of a difference")
    if n <= 0:
        if n < 0:
            raise ValueError("the order of a difference must not be negative")
        return a
    a, before = native.repeatable(a), (slice(None),) * axis
    later, earlier = a[(*before, slice(1, None))], a[(*before, slice(None, -1))]
    is_boolean = isinstance(a.dtype.type(0), np.bool_)
    return numpy_diff(later != earlier if is_boolean else later - earlier, n - 1, axis)


def numpy_ediff1d(ary):
    return numpy_diff(numpy_flatten(ary))


def unravelled(position, shape):
    if len(shape) == 1:
        return (position,)
    length = max(shape[-1], 1)
    return (*unravelled(position // length, shape[:-1]), position % length)


def numpy_unravel_index(indices, shape):
    if np.any((indices < 0) | (indices >= math.prod(shape))):
        raise ValueError("an index is out of bounds for the array's size")
    return tuple([np.asarray(at, np.int64) for at in unravelled(indices, as_shape(shape))])


def flat_at(index, a):
    return native.at(a, unravelled(index[0], a.shape))


def numpy_flatten(a):
    a = numpy_atleast_1d(a)
    if a.ndim == 1:
        return np.array(a)
    if native.is_in_heap(a) and native.is_serial():
        return np.array(numpy_ravel(a))
    return native.tabulate(flat_at, (a.size,), a)


def numpy_ravel(a):
    a = numpy_atleast_1d(a)
    if not native.is_serial():
        return numpy_reshape(a, -1)
    a = native.computed(a)
    a = a if is_row_major(a) else native.rarely(np.copy, a)
    return native.strided(a, (a.size,), (a.itemsize,))


def method_reshape(a, *shape):
    return numpy_reshape(a, shape[0] if len(shape) == 1 else shape)


def numpy_reshape(a, shape):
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
        native.refuse(a, "a 1-D array, or a `.copy()` of this one")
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
    shapes = tuple([as_shape(shape) for shape in shapes])
    rank = max([len(shape) for shape in shapes])
    padded = tuple([(1,) * (rank - len(shape)) + shape for shape in shapes])
    return tuple([stretched_length(tuple([it[axis] for it in padded])) for axis in range(rank)])


def stretched_length(lengths):
    common = 1
    for length in lengths:
        if length != 1 and common != 1 and length != common:
            raise ValueError(f"the lengths {common} and {length} cannot be broadcast together")
        common = length if common == 1 else common
    return common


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
        if not -self.base.size <= position < self.base.size:
            raise IndexError(f"index {position} is out of bounds for size {self.base.size}")
        return unravelled(position + self.base.size if position < 0 else position, self.base.shape)

    def __getitem__(self, position):
        if isinstance(position, (int, np.integer)):
            return self.base[self.place(position)]
        return numpy_flatten(self.base)[position]

    def __setitem__(self, position, value):
        self.base[self.place(position)] = value
