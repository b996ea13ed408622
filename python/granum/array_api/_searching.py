"""The places of values in a sorted array, and of the extremes in any array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import (
    _axes,
    _creation,
    _elementwise,
    _expressions,
    _folds,
    _graph,
    _memory,
    _queued_folds,
    _statistics,
    _types,
)
from ._array import Array, as_array, common_device, from_node, from_window
from ._creation import arange
from ._fold_kernels import ARGMAX, ARGMIN, Fold
from ._gather import regular, take
from ._launches import launch, workunit
from ._manipulation import concat, flat, reshape
from ._nodes import Number
from ._sorting import precedes
from ._types import INT64

_BLOCK, _LEAST_SEARCHED_BY_BLOCKS = 1 << 13, 1 << 21


@workunit
def _bisect(i: int, places: Any, table: Any, values: Any, is_right: bool) -> None:
    low, high = 0, len(table)
    while low < high:
        guess = (low + high) >> 1
        entry, value = table[guess], values[i]
        if not precedes(value, entry) if is_right else precedes(entry, value):
            low = guess + 1
        else:
            high = guess
    places[i] = low


def searchsorted(
    x1: Array, x2: Array, /, *, side: str = "left", sorter: Array | None = None
) -> Array:
    """Where each element of `x2` would go in the sorted vector `x1`, or in `x1[sorter]`."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    x1 = as_array(x1)
    if x1.ndim != 1:
        raise ValueError(f"searchsorted looks in an array with one axis, not {x1.ndim}")
    dtype = _expressions.promoted([x1, x2 if isinstance(x2, int | float) else as_array(x2)])
    if dtype.kind in "iu" and isinstance(x2, int):
        least, greatest = _types.limits(dtype)
        if not least <= x2 <= greatest:
            return _creation.full((), 0 if x2 < least else x1.size, device=x1.device)
    pair = [x1 if sorter is None else take(x1, sorter), _creation.asarray(x2, dtype=dtype)]
    table, values = (_statistics.ordered("searching", _expressions.convert(x, dtype)) for x in pair)
    places, device = _memory.allocate((values.size,), INT64), common_device(pair)
    windows = regular(table)._window, regular(flat(values))._window
    launch(_bisect, device, [values.size], places, *windows, side == "right")
    return reshape(from_window(places, device), values.shape)


def _first_place(fold: Fold, x: Array) -> int:
    """In a long stored array, a plain fold first finds the block that holds the place."""
    if x.size < _LEAST_SEARCHED_BY_BLOCKS or not _statistics.is_dense_on_host(x):
        with x._cell.reading() as node:
            return int(_folds.whole(fold, node, x.device)[1])
    extreme, x, end = _extreme(fold), flat(x), x.size - x.size % _BLOCK
    extremes = extreme(reshape(x[:end], (-1, _BLOCK)), axis=1)
    if end < x.size:
        extremes = concat([extremes, extreme(x[end:], keepdims=True)])
    start = _first_place(fold, extremes) * _BLOCK
    return start + _first_place(fold, x[start : start + _BLOCK])


def _place_in_all(fold: Fold, x: Array, keepdims: bool) -> Array:
    cell = x._cell
    shape, device = cell.shape, cell.device
    if 0 in shape:
        raise ValueError(f"there is no {fold.operation} of no elements")
    result = (1,) * len(shape) if keepdims else ()
    if _queued_folds.suit(shape, cell.node.dtype, device):
        with _graph.lock:
            found = _queued_folds.fold_all(fold, cell.operand(device), result, INT64, device, None)
        return from_node(found, device)
    place = from_node(Number(np.int64(_first_place(fold, x))), device)
    return reshape(place, result) if keepdims else place


def _extreme(fold: Fold) -> Callable[..., Array]:
    return _statistics.min if fold is ARGMIN else _statistics.max


def _place_of(fold: Fold, x: Array, axis: int | None, keepdims: bool) -> Array:
    x = _statistics.ordered(fold.name, x)
    if axis is None or x.ndim == 1:
        if axis is not None:
            _axes.several(axis, 1)
        return _place_in_all(fold, x, keepdims)
    axis = _axes.one(axis, x.ndim)
    if axis == x.ndim - 1 and _folds.has_rows_for_teams(x.shape):
        with x._cell.reading() as node:
            places = from_node(_folds.places_in_rows(fold, node, x.device), x.device)
        return places[..., None] if keepdims else places
    is_best = (x == _extreme(fold)(x, axis=axis, keepdims=True)) | (x != x)
    places = arange(x.shape[axis], device=x.device)[(..., *[None] * (x.ndim - 1 - axis))]
    candidates = _elementwise.where(is_best, places, x.shape[axis])
    return _statistics.min(candidates, axis=axis, keepdims=keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The first index of the least element, or of a NaN. With no axis, as if `x` were flat."""
    return _place_of(ARGMIN, x, axis, keepdims)


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The first index of the greatest element, or of a NaN. With no axis, as if `x` were flat."""
    return _place_of(ARGMAX, x, axis, keepdims)
