"""Sorting, searching and sets. NaN sorts after every number.

The sort is a stable merge sort. In each pass a work-item finds by bisection where its stretch of
the output starts in the two runs, so the work is shared evenly however long the runs are.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _axes, _creation, _elementwise, _folds, _gather, _memory, _statistics
from ._array import Array, as_array, common_device, from_window
from ._creation import arange, copy_of, zeros
from ._fold_kernels import ARGMAX, ARGMIN, Fold
from ._gather import regular, take
from ._launches import launch, workunit
from ._manipulation import broadcast_to, concat, expand_dims, flat, flip, moveaxis, reshape
from ._types import BOOL, INT64

#: How many elements a work-item merges. A power of two.
_STRETCH = 64
_BLOCK, _LEAST_SEARCHED_BY_BLOCKS = 1 << 13, 1 << 21


def _precedes(a: Any, b: Any) -> Any:
    return (a < b) | ((b != b) & (a == a))


@workunit
def _merge(
    row: int, part: int, keys: Any, merged: Any, order: Any, reordered: Any, run: int, stretch: int
) -> None:
    length = keys.shape[1]
    first = part * stretch
    start = first & -(2 * run)
    middle = min(start + run, length)
    end = min(middle + run, length)
    done = first - start
    low, high = max(0, done - (end - middle)), min(done, middle - start)
    while low < high:
        guess = (low + high) >> 1
        if _precedes(keys[row, middle + done - guess - 1], keys[row, start + guess]):
            high = guess
        else:
            low = guess + 1
    left, right = start + low, middle + done - low
    for place in range(first, min(first + stretch, end)):
        is_before = _precedes(keys[row, min(right, end - 1)], keys[row, min(left, end - 1)])
        is_right = (left >= middle) | ((right < end) & is_before)
        source = right if is_right else left
        merged[row, place] = keys[row, source]
        if order is not None:
            reordered[row, place] = order[row, source]
        right += int(is_right)
        left += 1 - int(is_right)


def _sorted(x: Array, axis: int, descending: bool, gives_order: bool) -> Array:
    lines = moveaxis(_statistics.ordered("sorting", x), _axes.one(axis, x.ndim), -1)
    # Reversing before and after keeps equal elements in their order.
    lines = flip(lines, axis=-1) if descending else lines
    shape = rows, length = math.prod(lines.shape[:-1]), lines.shape[-1]
    keys, merged = reshape(lines, shape, copy=True)._window, _memory.allocate(shape, x._type)
    order = reordered = None
    if gives_order:
        places = arange(length, device=x.device)
        order = copy_of(broadcast_to(flip(places) if descending else places, shape))._window
        reordered = _memory.allocate(shape, INT64)
    run = 1
    while run < length:
        stretch = min(2 * run, _STRETCH)
        extents = rows, -(-length // stretch)
        launch(_merge, x.device, extents, keys, merged, order, reordered, run, stretch)
        keys, merged, order, reordered, run = merged, keys, reordered, order, 2 * run
    result = reshape(from_window(order or keys, x.device), lines.shape)
    return moveaxis(flip(result, axis=-1) if descending else result, -1, axis)


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """A sorted copy. The sort is always stable."""
    return _sorted(as_array(x), axis, descending, gives_order=False)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The indices that sort `x`. The sort is always stable."""
    return _sorted(as_array(x), axis, descending, gives_order=True)


@workunit
def _bisect(i: int, places: Any, table: Any, values: Any, is_right: bool) -> None:
    low, high = 0, len(table)
    while low < high:
        guess = (low + high) >> 1
        entry, value = table[guess], values[i]
        if not _precedes(value, entry) if is_right else _precedes(entry, value):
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
    dtype = _elementwise.promoted([x1, x2 if isinstance(x2, int | float) else as_array(x2)])
    pair = [x1 if sorter is None else take(x1, sorter), _creation.asarray(x2, dtype=dtype)]
    table, values = (_statistics.ordered("searching", _elementwise.convert(x, dtype)) for x in pair)
    places, device = _memory.allocate((values.size,), INT64), common_device(pair)
    windows = regular(table)._window, regular(flat(values))._window
    launch(_bisect, device, [values.size], places, *windows, side == "right")
    return reshape(from_window(places, device), values.shape)


def _first_place(fold: Fold, x: Array) -> int:
    """In a long stored array, a plain fold first finds the block that holds the place."""
    node = x._cell.operand()
    if x.size < _LEAST_SEARCHED_BY_BLOCKS or not _statistics.is_dense_on_host(x):
        return int(_folds.whole(fold, node, x.device)[1])
    extreme, x, end = _extreme(fold), flat(x), x.size - x.size % _BLOCK
    extremes = extreme(reshape(x[:end], (-1, _BLOCK)), axis=1)
    if end < x.size:
        extremes = concat([extremes, extreme(x[end:], keepdims=True)])
    start = _first_place(fold, extremes) * _BLOCK
    return start + _first_place(fold, x[start : start + _BLOCK])


def _extreme(fold: Fold) -> Callable[..., Array]:
    return _statistics.min if fold is ARGMIN else _statistics.max


def _place_of(fold: Fold, x: Array, axis: int | None, keepdims: bool) -> Array:
    x = _statistics.ordered(fold.name, x)
    if axis is None or x.ndim == 1:
        _axes.several(axis, x.ndim)
        if x.size == 0:
            raise ValueError(f"there is no {fold.operation} of no elements")
        return _creation.full(
            (1,) * x.ndim if keepdims else (), _first_place(fold, x), device=x.device
        )
    axis = _axes.one(axis, x.ndim)
    if axis == x.ndim - 1 and _folds.has_rows_for_teams(x.shape):
        places = from_window(_folds.places_in_rows(fold, x._cell.operand(), x.device), x.device)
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


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Each slice along an axis so many times in a row. With no axis, as if `x` were flat."""
    x = flat(as_array(x)) if axis is None else as_array(x)
    axis = _axes.one(axis or 0, x.ndim)
    extent = x.shape[axis]
    if isinstance(repeats, int):
        (count,) = _axes.extents(repeats)
        spread = broadcast_to(
            expand_dims(x, axis + 1), _axes.replaced(x.shape, axis, extent, count)
        )
        return reshape(spread, _axes.replaced(x.shape, axis, extent * count), copy=True)
    counts = broadcast_to(_gather.as_indices(repeats), (extent,))
    if _statistics.any(counts < 0):
        raise ValueError("an element cannot be repeated a negative number of times")
    starts = _statistics.cumulative_sum(counts, include_initial=True)
    places = arange(int(starts[-1]), device=x.device)
    return take(x, searchsorted(starts[1:], places, side="right"), axis=axis)


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def _order(x: Array) -> Array:
    """Sorts complex numbers too, by their real parts first."""
    if x._type.kind != "c":
        return argsort(x)
    order = argsort(_elementwise.imag(x))
    return take(order, argsort(take(_elementwise.real(x), order)))


def _group_starts(ascending: Array) -> Array:
    is_start = _creation.ones(ascending.shape, dtype=BOOL, device=ascending.device)
    is_start[1:] = ascending[1:] != ascending[:-1]
    return is_start


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct elements in ascending order, their first indices, the inverse and the counts."""
    x = as_array(x)
    order = _order(flat(x))
    ascending = take(flat(x), order)
    is_start = _group_starts(ascending)
    starts = _gather.true_places(is_start)
    inverse = zeros(x.size, dtype=INT64, device=x.device)
    _gather.put_rows(inverse[:, None], order, (_statistics.cumulative_sum(is_start) - 1)[:, None])
    counts = _statistics.diff(concat([starts, _creation.full(1, x.size, device=x.device)]))
    values, indices = take(ascending, starts), take(order, starts)
    return UniqueAll(values, indices, reshape(inverse, x.shape), counts)


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct elements in ascending order, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct elements in ascending order, and the indices that rebuild `x` from them."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Array, /) -> Array:
    """The distinct elements in ascending order. Each NaN is distinct."""
    x = flat(as_array(x))
    ascending = take(x, _order(x)) if x._type.kind == "c" else sort(x)
    return take(ascending, _gather.true_places(_group_starts(ascending)))
