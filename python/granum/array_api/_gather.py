"""Kernels that move elements to places given by other arrays. They check every index."""

import math
from typing import Any

from .._decorators import make_workunit
from .._native import fence
from . import _axes, _elementwise, _expressions, _memory, _statistics, _types
from ._array import Array, as_array, common_device, from_window
from ._creation import copy_of
from ._graph import TINY
from ._launches import launch
from ._manipulation import broadcast_to, flat, moveaxis, reshape
from ._types import INT64


@make_workunit
def _take_rows(block: int, row: int, k: int, out: Any, x: Any, indices: Any) -> None:
    out[block, row, k] = x[block, indices[row], k]


@make_workunit
def _take_elements(row: int, k: int, out: Any, x: Any, indices: Any) -> None:
    out[row, k] = x[row, indices[row, k]]


@make_workunit
def _put_rows(k: int, row: int, out: Any, x: Any, indices: Any) -> None:
    out[indices[row], k] = x[row, k]


@make_workunit
def _list_true(i: int, places: Any, counts: Any) -> None:
    if counts[i + 1] > counts[i]:
        places[counts[i]] = i


def regular(x: Array) -> Array:
    """`x`, made dense if it is tiny, so that one kernel serves every layout."""
    return copy_of(x) if x.size <= TINY and not _memory.is_dense(x._window) else x


def as_indices(indices: Array) -> Array:
    indices = as_array(indices)
    if indices._type.kind not in "iu":
        raise IndexError(f"indices must be integers, not {indices._type}")
    if indices._type == _types.UINT64:
        indices = _elementwise.minimum(indices, 2**63 - 1)
    return _expressions.convert(indices, INT64)


def _move(kernel: Any, extents: tuple[int, ...], out: Array, x: Array, indices: Array) -> None:
    device = common_device([x, indices])
    places = regular(indices)._window
    for pair in zip(_memory.bits(out._window), _memory.bits(regular(x)._window), strict=True):
        launch(kernel, device, extents, *pair, places)
    # A queued launch would report a bad index later.
    fence()


def _blank(shape: tuple[int, ...], x: Array, indices: Array) -> Array:
    return from_window(_memory.allocate(shape, x._type), common_device([x, indices]))


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    """The slices of `x` at `indices` along an axis. A negative index counts from the end."""
    x, indices = as_array(x), as_indices(indices)
    axis = _axes.only(axis, x.ndim)
    blocks, width = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    rows = reshape(x, (blocks, x.shape[axis], width))
    if width == 1:
        taken = _taken_by_row(rows[..., 0], broadcast_to(flat(indices), (blocks, indices.size)))
    else:
        taken = _blank((blocks, indices.size, width), x, indices)
        _move(_take_rows, taken.shape, taken, rows, flat(indices))
    return reshape(taken, _axes.replaced(x.shape, axis, *indices.shape))


def _taken_by_row(x: Array, indices: Array) -> Array:
    taken = _blank(indices.shape, x, indices)
    _move(_take_elements, taken.shape, taken, x, indices)
    return taken


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """For each line of `x` along an axis, its elements at the matching line of `indices`."""
    x, indices = as_array(x), as_indices(indices)
    if x.ndim != indices.ndim:
        raise ValueError(f"the array has {x.ndim} axes, but the indices have {indices.ndim}")
    pair = [moveaxis(each, axis, -1) for each in (x, indices)]
    lines = _expressions.broadcast_shape([each.shape[:-1] for each in pair])
    rows = [
        reshape(broadcast_to(each, (*lines, each.shape[-1])), (math.prod(lines), each.shape[-1]))
        for each in pair
    ]
    return moveaxis(reshape(_taken_by_row(*rows), (*lines, pair[1].shape[-1])), -1, axis)


def put_rows(matrix: Array, indices: Array, rows: Array) -> None:
    """`matrix[indices] = rows`, where `rows` has the same type and other memory."""
    _move(_put_rows, rows.shape[::-1], matrix, rows, indices)


def true_places(mask: Array) -> Array:
    """The positions, in C's order, of the elements that are not zero."""
    counts = _statistics.cumulative_sum(flat(_statistics.truth(mask)), include_initial=True)
    places = _memory.allocate((int(counts[-1]),), INT64)
    launch(_list_true, counts.device, [counts.size - 1], places, counts._window)
    return from_window(places, counts.device)


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero."""
    x = as_array(x)
    if x.ndim == 0:
        raise ValueError("nonzero needs an array with at least one axis")
    rest, indices = true_places(x), []
    for extent in x.shape[:0:-1]:
        indices.append(rest % extent)
        rest = rest // extent
    return (rest, *indices[::-1])
