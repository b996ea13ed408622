"""Sorting, and what needs sorted arrays."""

import math

import native
import numpy as np
from reductions import along
from shapes import axes_of, other_axes, range_of, require_vector

from python import holds_integers, inexact


def is_less(x, y):
    return (x < y) | ((y != y) & (x == x))


def sort(items, belongs_before):
    """Stable. A short sort takes the same steps whatever the values, so it suits vector lanes."""
    if native.has_teams() or (native.is_constant(len(items)) and len(items) <= 32):
        return exchange_sort(items, belongs_before)
    if np.ndim(items) == 1:
        merge_sort(items, native.computed(np.empty(len(items), items.dtype)), belongs_before)
    elif native.is_growing(items):
        merge_sort(items, items.copy(), belongs_before)
    else:
        exchange_sort(items, belongs_before)
    return items


def exchange_sort(items, belongs_before):
    for last in range(1, len(items)):
        for k in range(last, 0, -1):
            a, b = items[k - 1], items[k]
            swaps = belongs_before(b, a)
            items[k - 1], items[k] = b if swaps else a, a if swaps else b
    return items


def merge_sort(items, spare, belongs_before):
    length, width = len(items), 8
    for first in range(0, length, width):
        for last in range(first + 1, min(first + width, length)):
            item, k = items[last], last
            while k > first and belongs_before(item, items[k - 1]):
                items[k] = items[k - 1]
                k -= 1
            items[k] = item
    while width < length:
        merge_runs(items, spare, width, belongs_before)
        merge_runs(spare, items, 2 * width, belongs_before)
        width *= 4


def merge_runs(source, target, width, belongs_before):
    for first in range(0, len(source), 2 * width):
        middle, end = min(first + width, len(source)), min(first + 2 * width, len(source))
        left, right, k = first, middle, first
        while (left < middle) & (right < end):
            a, b = source[left], source[right]
            takes_right = belongs_before(b, a)
            target[k] = b if takes_right else a
            left, right, k = left + int(not takes_right), right + int(takes_right), k + 1
        rest = left if left < middle else right
        for offset in range(end - k):
            target[k + offset] = source[rest + offset]


def in_order(items, key, reverse):
    rank = (lambda item: item) if key is None else key
    return sort(items, lambda a, b: rank(a) > rank(b) if reverse else rank(a) < rank(b))


def builtins_sorted(iterable, key=None, reverse=False):
    return in_order(list(iterable), key, reverse)


def method_sort(items, axis=-1, kind=None, *, key=None, reverse=False):
    if isinstance(items, list):
        in_order(items, key, reverse)
        return
    lines = np.moveaxis(native.computed(items), axis, -1)
    if native.is_serial() and native.is_differentiated():
        lines[...] = np.take_along_axis(np.copy(lines), numpy_argsort(lines), -1)
    elif native.is_serial() and (lines.ndim == 1 or not native.is_on_gpu()):
        native.changes(lines)
        native.numpy("ndarray.sort", None, lines)
    else:
        native.each(sort_line, lines.shape[:-1], lines)


def sort_line(index, lines):
    sort(native.at(lines, index), is_less)


def numpy_sort(a, axis=-1, kind=None, *, stable=False):
    ordered = native.computed(np.asarray(a).flatten() if axis is None else np.array(a))
    method_sort(ordered, -1 if axis is None else axis)
    return ordered


def numpy_argsort(a, axis=-1, kind=None, *, stable=False):
    if axis is None:
        return numpy_argsort(a.flatten(), 0, kind, stable=stable)
    a = native.computed(np.asarray(a))
    if native.is_serial() and (a.ndim == 1 or not native.is_on_gpu()):
        kind = "stable" if native.constant(stable, "`stable`") else kind
        return native.numpy("argsort", (np.int64, a.ndim), a, axis, kind)
    order = native.computed(np.empty(a.shape, np.int64))
    lines, orders = np.moveaxis(a, axis, -1), np.moveaxis(order, axis, -1)
    native.each(order_line, lines.shape[:-1], lines, orders)
    return order


def order_line(index, lines, orders):
    line, order = native.at(lines, index), native.at(orders, index)
    for k in range(len(order)):
        order[k] = k
    sort(order, lambda a, b: is_less(line[a], line[b]))


def numpy_lexsort(keys):
    order = native.computed(np.empty(len(keys[0]), np.int64))
    order[:] = np.arange(len(order))
    for key in keys:
        if len(key) != len(order):
            raise ValueError("the keys must have the same length")
        order[:] = np.copy(order[numpy_argsort(key[order], stable=True)])
    return order


def numpy_partition(a, kth, axis=-1):
    if axis is None:
        return numpy_partition(a.flatten(), kth)
    if native.is_serial() and native.is_differentiated():
        return np.take_along_axis(a, numpy_argpartition(a, kth, axis), axis)
    if native.is_serial():
        return native.numpy("partition", (a.dtype, a.ndim), a, kth, axis)
    return numpy_sort(a, axis)


def numpy_argpartition(a, kth, axis=-1):
    if axis is None:
        return numpy_argpartition(a.flatten(), kth)
    if native.is_serial():
        return native.numpy("argpartition", (np.int64, a.ndim), a, kth, axis)
    return numpy_argsort(a, axis)


def put_in_place(items, k):
    """Moves the item that sorting would put at `k` there, with no greater one before it."""
    low, high, rounds = 0, len(items) - 1, 0
    while low < high:
        rounds += 1
        if rounds > 64:
            # The pivots have been poor, and going on could take quadratic time.
            sort(items[low : high + 1], is_less)
            return
        a, b, c = items[low], items[(low + high) >> 1], items[high]
        pivot = max(min(a, b), min(max(a, b), c))
        less = gather_first(items, low, high, lambda x: x < pivot)
        if k < less:
            high = less - 1
        elif less > low:
            low = less
        else:
            low = gather_first(items, low, high, lambda x: x <= pivot)
            high = high if k >= low else low


def gather_first(items, low, high, passes):
    """Moves the items that pass to the front, with no branch, and gives the end of them."""
    end = low
    for k in range(low, high + 1):
        x = items[k]
        items[k] = items[end]
        items[end] = x
        end += int(passes(x))
    return end


def between(items, count, k, fraction):
    """The value at the rank `k + fraction` among the first `count` items, which have no NaN."""
    if native.is_constant(len(items)) and len(items) <= 32:
        sort(items, is_less)
        return inexact(items[k]), inexact(items[min(k + int(fraction > 0), count - 1)])
    put_in_place(items[:count], k)
    above = items[k + 1 : count].min() if fraction > 0 and k + 1 < count else items[k]
    return inexact(items[k]), inexact(above)


def quantile_of(a, q, skips_nan, is_median):
    items = native.computed(a.flatten())
    count = len(items) if holds_integers(items) else int(np.sum(items == items))
    if count == 0 or (count < len(items) and not skips_nan):
        return inexact(items.dtype.type(0)) * np.nan
    if skips_nan and count < len(items):
        gather_first(items, 0, len(items) - 1, lambda x: x == x)
    rank = q * (count - 1)
    low, high = between(items, count, int(rank), rank - int(rank))
    if is_median:
        return low if count % 2 else (low + high) / 2
    fraction, gap = float(rank - int(rank)), high - low
    return low + gap * fraction if fraction < 0.5 else high - gap * (1 - fraction)


def numpy_median(a, axis=None, *, keepdims=False):
    return along(quantile_of, a, axis, keepdims, 0.5, False, True)


def numpy_nanmedian(a, axis=None, *, keepdims=False):
    return along(quantile_of, a, axis, keepdims, 0.5, True, True)


def quantiles(a, q, axis, skips_nan):
    q = np.asarray(q, np.float64)
    if not np.all((q >= 0) & (q <= 1)):
        raise ValueError("a quantile must lie between 0 and 1")
    a = np.asarray(a)
    axes = range_of(a.ndim) if axis is None else axes_of(axis, a.ndim)
    if not skips_nan and math.prod([a.shape[k] for k in axes]) == 0:
        raise IndexError("an empty array has no quantile")
    if np.ndim(q) == 0:
        return along(quantile_of, a, axis, False, float(q), skips_nan, False)
    require_vector(q)
    a, q = native.computed(a), native.computed(q)
    shape = tuple([a.shape[k] for k in other_axes(axes, a.ndim)])
    found = native.computed(np.empty((len(q), *shape), np.float64))
    for k in range(len(q)):
        found[k] = along(quantile_of, a, axis, False, float(q[k]), skips_nan, False)
    return found


def numpy_quantile(a, q, axis=None):
    return quantiles(a, q, axis, False)


def numpy_percentile(a, q, axis=None):
    return quantiles(a, np.divide(q, 100), axis, False)


def numpy_nanquantile(a, q, axis=None):
    return quantiles(a, q, axis, True)


def numpy_nanpercentile(a, q, axis=None):
    return quantiles(a, np.divide(q, 100), axis, True)


def numpy_searchsorted(a, v, side="left"):
    require_vector(a)
    if side != "left" and side != "right":
        raise ValueError("side must be 'left' or 'right'")
    if np.ndim(v):
        search = lambda index, a, v, side: numpy_searchsorted(a, native.at(v, index), side)  # noqa: E731
        return native.tabulate(search, np.shape(v), native.repeatable(a), np.asarray(v), side)
    low, high, v = 0, len(a), np.asarray(v)
    while low < high:
        middle = (low + high) >> 1
        entry = a[middle]
        if (entry <= v) | (v != v) if side == "right" else is_less(entry, v):
            low = middle + 1
        else:
            high = middle
    return np.int64(low)


def numpy_digitize(x, bins, right=False):
    require_vector(bins)
    bins, side = native.computed(bins), "left" if native.constant(right, "`right`") else "right"
    descends = len(bins) > 1 and bins[0] > bins[-1]
    for k in range(1, len(bins)):
        if bins[k - 1] < bins[k] if descends else bins[k - 1] > bins[k]:
            raise ValueError("the edges of the bins must be in order")
    if descends:
        return len(bins) - numpy_searchsorted(bins[::-1], x, side)
    return numpy_searchsorted(bins, x, side)


def numpy_interp(x, xp, fp, left=None, right=None):
    require_vector(xp)
    require_vector(fp)
    if native.common_length(xp, fp) == 0:
        raise ValueError("there are no points to interpolate between")
    tables = native.repeatable(xp), native.repeatable(fp)
    return native.tabulate(interpolated, np.shape(x), np.asarray(x), *tables, left, right)


def interpolated(index, points, xp, fp, left, right):
    x = native.at(points, index)
    last, above = len(xp) - 1, numpy_searchsorted(xp, np.float64(x), "right")
    if left is not None and x < xp[0]:
        return np.float64(left)
    if right is not None and x > xp[last]:
        return np.float64(right)
    if above == 0 or above > last:
        return np.float64(fp[min(above, last)] if last == 0 or not math.isnan(x) else x)
    x0, x1 = np.float64(xp[above - 1]), np.float64(xp[above])
    y0, y1 = np.float64(fp[above - 1]), np.float64(fp[above])
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # An infinity at one end gives NaN from that end only.
    if y != y:
        y = y0 if y0 == y1 else slope * (x - x1) + y1
    if native.is_differentiated() and y == y0:
        return y
    return y0 if x == x0 else y
