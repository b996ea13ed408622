"""Stable sorting, with NaN last: NumPy's on a CPU, and a merge sort on a GPU.

In each pass of the latter a work-item finds by bisection where its stretch of the output starts in
the two runs, so the work is shared evenly however long the runs are.
"""

import math
from typing import Any

from . import _axes, _host_sorting, _memory, _statistics
from ._array import Array, as_array, from_host, from_window
from ._creation import arange, copy_of
from ._devices import is_gpu
from ._launches import launch, workunit
from ._manipulation import broadcast_to, flip, moveaxis, reshape
from ._types import INT64

#: How many elements a work-item merges. A power of two.
_STRETCH = 64


def precedes(a: Any, b: Any) -> Any:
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
        if precedes(keys[row, middle + done - guess - 1], keys[row, start + guess]):
            high = guess
        else:
            low = guess + 1
    left, right = start + low, middle + done - low
    for place in range(first, min(first + stretch, end)):
        is_before = precedes(keys[row, min(right, end - 1)], keys[row, min(left, end - 1)])
        is_right = (left >= middle) | ((right < end) & is_before)
        source = right if is_right else left
        merged[row, place] = keys[row, source]
        if order is not None:
            reordered[row, place] = order[row, source]
        right += int(is_right)
        left += 1 - int(is_right)


def _sorted(x: Array, axis: int, descending: bool, gives_order: bool) -> Array:
    x, axis = _statistics.ordered("sorting", x), _axes.one(axis, x.ndim)
    method = _sorted_by_merging if is_gpu(x.device) else _sorted_on_host
    return method(x, axis, descending, gives_order)


def _sorted_on_host(x: Array, axis: int, descending: bool, gives_order: bool) -> Array:
    lines = x._window.peek().swapaxes(axis, -1)
    # Reversing before and after keeps equal elements in their order.
    lines = lines[..., ::-1] if descending else lines
    result = (_host_sorting.argsort if gives_order else _host_sorting.sort)(lines)
    if descending:
        result = lines.shape[-1] - 1 - result[..., ::-1] if gives_order else result[..., ::-1]
    return from_host(result.swapaxes(axis, -1), x.device)


def _sorted_by_merging(x: Array, axis: int, descending: bool, gives_order: bool) -> Array:
    lines = moveaxis(x, axis, -1)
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
