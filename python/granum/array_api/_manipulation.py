"""Functions that rearrange elements. Where strides can say it, the result shares the memory."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _axes, _expressions, _graph, _kept, _memory
from ._array import Array, as_array, common_device, from_cell, from_window
from ._axes import Axes
from ._creation import copy_of
from ._memory import Shape
from ._nodes import Stored


def broadcast_to(x: Array, /, shape: Shape) -> Array:
    """`x` stretched to `shape`. The result is read-only."""
    shape = _axes.extents(shape)
    return as_array(x)._derive(lambda array: np.broadcast_to(array, shape))


def broadcast_arrays(*arrays: Array) -> list[Array]:
    """The arrays stretched to their common shape."""
    given = list(map(as_array, arrays))
    shape = _expressions.broadcast_shape([x.shape for x in given])
    return [x if x.shape == shape else broadcast_to(x, shape) for x in given]


def expand_dims(x: Array, /, axis: int = 0) -> Array:
    """`x` with a new axis of extent 1."""
    x = as_array(x)
    axes = _axes.several(axis, x.ndim + len(_axes.integers(axis)))
    return x._derive(lambda array: np.expand_dims(array, axes))


def squeeze(x: Array, /, axis: Axes) -> Array:
    """`x` without the given axes, whose extent must be 1."""
    return as_array(x)._derive(lambda array: array.squeeze(axis))


def flip(x: Array, /, *, axis: Axes | None = None) -> Array:
    """`x` reversed along the given axes, or along all."""
    x = as_array(x)
    axes = _axes.several(axis, x.ndim)
    key: Any = (*(slice(None, None, -1 if it in axes else 1) for it in range(x.ndim)), ...)
    return x._derive(lambda array: array[key])


def moveaxis(x: Array, source: Axes, destination: Axes, /) -> Array:
    """`x` with some axes in new places, and the others in their order."""
    return as_array(x)._derive(lambda array: np.moveaxis(array, source, destination))


def permute_dims(x: Array, /, axes: Shape) -> Array:
    """`x` with its axes in the order given."""
    return as_array(x)._derive(lambda array: array.transpose(axes))


def reshape(x: Array, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """The elements in C's order with another shape, in which one extent may be -1.

    It copies if `copy` is true or it must; with `copy=False` the latter is a `ValueError`.
    """
    x, asked = as_array(x), _axes.integers(shape)
    cell = x._cell
    if asked == cell.shape and not copy:
        cell.stored()
        return from_cell(cell)
    if not copy and (found := cell.kept.get(asked)) is not None:
        return found  # type: ignore[no-any-return]
    shape = _completed(asked, cell.shape)
    if copy or not _can_reshape(cell.shape, cell.window().strides, shape):
        if copy is False:
            raise ValueError(f"these strides cannot give the shape {shape} without a copy")
        return copy_of(x)._derive(lambda array: array.reshape(shape))
    found = x._derive(lambda array: array.reshape(shape))
    _kept.keep(cell, asked, found)
    return found


@functools.lru_cache(maxsize=256)
def _completed(asked: Shape, old: Shape) -> Shape:
    """`asked` with an extent in place of -1."""
    size, known = math.prod(old), math.prod(extent for extent in asked if extent != -1)
    shape = tuple(size // known if extent == -1 and known else extent for extent in asked)
    if asked.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ValueError(f"an array of shape {old} cannot take the shape {asked}")
    return shape


@functools.lru_cache(maxsize=256)
def _can_reshape(old: Shape, strides: Shape, shape: Shape) -> bool:
    """Whether a new axis ends wherever the old ones do not step evenly."""
    if 0 in old:
        return True
    axes = [axis for axis in zip(old, strides, strict=True) if axis[0] > 1]
    ends = {math.prod(shape[:axis]) for axis in range(len(shape))}
    return all(
        axes[axis - 1][1] == extent * stride or math.prod(n for n, _ in axes[:axis]) in ends
        for axis, (extent, stride) in enumerate(axes)
        if axis
    )


def flat(x: Array) -> Array:
    return x if x.ndim == 1 else reshape(x, (x.size,))


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """The arrays joined along an axis. With `None`, they are flattened first."""
    pieces = [as_array(x) if axis is not None else flat(as_array(x)) for x in arrays]
    if not pieces:
        raise ValueError("there is no array to join")
    first = pieces[0].shape
    axis = _axes.one(axis or 0, len(first))
    for x in pieces:
        if x.ndim != len(first) or _axes.replaced(x.shape, axis) != _axes.replaced(first, axis):
            raise ValueError(f"cannot join shapes {first} and {x.shape} along axis {axis}")
    shape = _axes.replaced(first, axis, sum(x.shape[axis] for x in pieces))
    joined, device = _memory.allocate(shape, _expressions.promoted(pieces)), common_device(pieces)
    end = 0
    for x in pieces:
        start, end = end, end + x.shape[axis]
        with x._cell.reading(device) as node:
            part = joined.select(_axes.along(axis, slice(start, end)))
            _graph.assign(Stored(part), node, device)
    return from_window(joined, device)


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Arrays of one shape, joined along a new axis."""
    return concat([expand_dims(x, axis=axis) for x in arrays], axis=axis)


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices of `x` along an axis."""
    x = as_array(x)
    axis = _axes.one(axis, x.ndim)
    return tuple(x[_axes.along(axis, index)] for index in range(x.shape[axis]))


def roll(x: Array, /, shift: Axes, *, axis: Axes | None = None) -> Array:
    """`x` shifted along axes, wrapping round. With no axis, as if it were flat."""
    x = as_array(x)
    if axis is None:
        return reshape(roll(flat(x), sum(_axes.integers(shift)), axis=0), x.shape)
    axes, shifts = [_axes.one(it, x.ndim) for it in _axes.integers(axis)], _axes.integers(shift)
    if len(shifts) not in (1, len(axes)):
        raise ValueError(f"there are {len(shifts)} shifts for {len(axes)} axes")
    for each, by in zip(axes, shifts * len(axes), strict=False):
        cut = -by % max(x.shape[each], 1)
        x = concat([x[_axes.along(each, it)] for it in (slice(cut, None), slice(cut))], axis=each)
    return x if axes else copy_of(x)


def tile(x: Array, repetitions: Shape, /) -> Array:
    """Copies of `x` side by side, so many along each axis."""
    x, counts = as_array(x), _axes.extents(repetitions)
    shape = (1,) * (len(counts) - x.ndim) + x.shape
    counts = (1,) * (len(shape) - len(counts)) + counts
    pairs = list(zip(counts, shape, strict=True))
    # Leaving out the axes of extent 1 keeps the rank within bounds.
    axes = [axis for count, n in pairs for axis in ((1, count), (n, n)) if axis[1] != 1]
    spread = broadcast_to(reshape(x, tuple(a for a, _ in axes)), tuple(b for _, b in axes))
    return reshape(spread, tuple(count * extent for count, extent in pairs), copy=True)
