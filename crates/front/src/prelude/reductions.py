"""NumPy's reductions and running totals."""

import native
import numpy as np
from shapes import axes_of, axis_of, other_axes, range_of

from python import holds_integers, inexact, narrowed


def along(reduce, a, axis, keepdims, *extra, sums=False):
    """Applies `reduce(part, *extra)` over some axes."""
    a, rank = np.asarray(a), np.ndim(a)
    axes = range_of(rank) if axis is None else axes_of(axis, rank)
    others = other_axes(axes, rank)
    keeps = native.constant(keepdims, "`keepdims`") and rank > 0
    if len(others) == 0:
        total = np.asarray(reduce(a, *extra))
        return np.full((1,) * rank, total) if keeps else total
    parts = native.permuted(a, others + axes)
    totals = native.tabulate(reduced_at, parts.shape[: len(others)], reduce, parts, extra)
    if sums and len(axes) == 1:
        totals = in_pieces(totals, parts.shape[-1], sum_of_piece, parts)
    if not keeps:
        return totals
    return totals[tuple([None if k in axes else slice(None) for k in range(rank)])]


def in_pieces(totals, length, piece, *operands):
    """Sums of `length` terms each. A few long ones would leave most of a GPU idle, so each is then
    cut in pieces, whose sums `piece(index, start, stop, *operands)` gives."""
    if not (native.is_serial() and native.is_on_gpu()) or native.is_constant(length):
        return totals
    count = min((1 << 18) // max(totals.size, 1), length // 128)
    if count < 8:
        return native.computed(totals)
    step = -(-length // count)
    pieces = native.tabulate(piece_at, (count, *totals.shape), piece, step, length, *operands)
    pieces = np.moveaxis(native.computed(pieces), 0, -1)
    return native.computed(native.tabulate(sum_of_pieces, totals.shape, pieces))


def piece_at(index, piece, step, length, *operands):
    start = min(index[0] * step, length)
    return piece(index[1:], start, min(start + step, length), *operands)


def sum_of_piece(index, start, stop, parts):
    return total(native.at(parts, index)[start:stop])


def sum_of_pieces(index, pieces):
    return np.asarray(total(native.at(pieces, index)), pieces.dtype)


def reduced_at(index, reduce, parts, extra):
    return reduce(native.at(parts, index), *extra)


def holds_complex(a):
    return isinstance(a.dtype.type(0), complex)


def widened(a, dtype):
    """The elements in the type that NumPy sums them in."""
    if dtype is not None:
        return np.asarray(a, dtype)
    a = np.asarray(a)
    if not holds_integers(a):
        return a
    zero = a.dtype.type(0)
    is_unsigned = isinstance(zero, np.unsignedinteger if native.is_whole() else np.uint64)
    return np.asarray(a, np.uint64 if is_unsigned else np.int64)


def total(a):
    if np.ndim(a) == 0:
        return a
    if not holds_complex(a):
        return native.reduce("sum", a)
    if native.is_serial():
        a = native.repeatable(a)
        return complex(total(native.map(np.real, a)), total(native.map(np.imag, a)))
    return sum(total(item) for item in a)


def numpy_sum(a, axis=None, dtype=None, *, keepdims=False):
    return along(total, widened(a, dtype), axis, keepdims, sums=True)


def product(a):
    if np.ndim(a) == 0 or not holds_complex(a):
        return native.reduce("prod", a) if np.ndim(a) else a
    result = a.dtype.type(1)
    for item in a:
        result = result * product(item)
    return result


def numpy_prod(a, axis=None, dtype=None, *, keepdims=False):
    return along(product, widened(a, dtype), axis, keepdims)


def numpy_count_nonzero(a, axis=None, *, keepdims=False):
    return numpy_sum(np.not_equal(a, 0), axis, keepdims=keepdims)


def is_any(a):
    if np.ndim(a) == 0:
        return bool(a)
    if native.is_serial():
        return total(np.not_equal(a, 0).astype(np.int64)) > 0
    return any(is_any(item) for item in a)


def numpy_any(a, axis=None, *, keepdims=False):
    return along(is_any, a, axis, keepdims)


def numpy_all(a, axis=None, *, keepdims=False):
    return along(lambda part: not is_any(np.equal(part, 0)), a, axis, keepdims)


def numpy_allclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False):
    return bool(numpy_all(np.isclose(a, b, rtol, atol, equal_nan)))


def extreme_from(a, name, initial):
    if initial is None:
        return extreme(a, name)
    start = np.asarray(initial, a.dtype)
    if np.size(a) == 0:
        return start
    return (np.minimum if name == "min" else np.maximum)(start, extreme(a, name))


def numpy_array_equal(a1, a2):
    if np.ndim(a1) != np.ndim(a2):
        return False
    return np.shape(a1) == np.shape(a2) and bool(numpy_all(np.equal(a1, a2)))


def extreme(a, name):
    if np.ndim(a) == 0:
        return a if name == "min" or name == "max" else 0
    if holds_complex(a):
        native.refuse(a, "an array of real numbers")
    if a.size == 0:
        raise ValueError("an empty sequence has no least or greatest item")
    return native.reduce(name, a)


def numpy_min(a, axis=None, *, keepdims=False, initial=None):
    return along(extreme_from, a, axis, keepdims, "min", initial)


def numpy_max(a, axis=None, *, keepdims=False, initial=None):
    return along(extreme_from, a, axis, keepdims, "max", initial)


def numpy_argmin(a, axis=None, *, keepdims=False):
    return along(extreme, a, None if axis is None else native.integer(axis), keepdims, "argmin")


def numpy_argmax(a, axis=None, *, keepdims=False):
    return along(extreme, a, None if axis is None else native.integer(axis), keepdims, "argmax")


def numpy_ptp(a, axis=None, *, keepdims=False):
    a = native.repeatable(np.asarray(a))
    greatest, least = numpy_max(a, axis, keepdims=keepdims), numpy_min(a, axis, keepdims=keepdims)
    return narrowed(greatest - least, a)


def mean(a):
    return total(a) / np.size(a)


def numpy_mean(a, axis=None, dtype=None, *, keepdims=False):
    means = along(mean, inexact(np.asarray(a, dtype)), axis, keepdims)
    return np.asarray(means, dtype)


def numpy_average(a, axis=None, weights=None):
    if weights is None:
        return numpy_mean(a, axis)
    a, weights = np.asarray(a), np.asarray(weights)
    if weights.ndim != a.ndim:
        if axis is None or np.ndim(axis) or weights.ndim != 1:
            native.refuse(weights, "weights of the array's shape, or 1-D weights and one axis")
        return weighted_mean(np.moveaxis(a, axis, -1), weights, -1)
    return weighted_mean(a, weights, axis)


def weighted_mean(a, weights, axis):
    if a.shape[a.ndim - weights.ndim :] != weights.shape:
        raise ValueError("the shape of the weights does not match that of the array")
    dtype = np.result_type(a, weights, np.float64 if holds_integers(a) else a)
    weights = native.repeatable(np.asarray(weights, dtype))
    scale = numpy_sum(weights, axis)
    if np.any(scale == 0):
        raise ZeroDivisionError("the weights sum to zero")
    return numpy_sum(a * weights, axis) / scale


def squared(x):
    if np.ndim(x):
        return native.map(squared, x)
    return x.real * x.real + x.imag * x.imag if isinstance(x, complex) else x * 1.0 * x


def variance(a, ddof):
    return total(squared(a - mean(a))) / max(np.size(a) - ddof, 0)


def numpy_var(a, axis=None, *, ddof=0, keepdims=False):
    return along(variance, native.repeatable(inexact(np.asarray(a))), axis, keepdims, ddof)


def numpy_std(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(numpy_var(a, axis, ddof=ddof, keepdims=keepdims))


def filled(a, value):
    """The array with this value for each NaN."""
    a = np.asarray(a)
    return a if holds_integers(a) else native.map(lambda x, v: np.where(x != x, v, x), a, value)


def numpy_nansum(a, axis=None, *, keepdims=False):
    return numpy_sum(filled(a, 0), axis, keepdims=keepdims)


def numpy_nanprod(a, axis=None, *, keepdims=False):
    return numpy_prod(filled(a, 1), axis, keepdims=keepdims)


def count_numbers(a):
    return int(numpy_sum(np.equal(a, a)))


def nan_mean(a):
    return total(filled(a, 0)) / count_numbers(a)


def numpy_nanmean(a, axis=None, *, keepdims=False):
    return along(nan_mean, native.repeatable(inexact(np.asarray(a))), axis, keepdims)


def nan_variance(a, ddof):
    freedom = count_numbers(a) - ddof
    spread = total(np.where(a == a, squared(a - nan_mean(a)), 0))
    return spread / freedom if freedom > 0 else spread * np.nan


def numpy_nanvar(a, axis=None, *, ddof=0, keepdims=False):
    return along(nan_variance, native.repeatable(inexact(np.asarray(a))), axis, keepdims, ddof)


def numpy_nanstd(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(numpy_nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def nan_extreme(a, name, worst):
    found = extreme(filled(a, worst), name)
    if holds_integers(a):
        return found
    if name == "argmin" or name == "argmax":
        if count_numbers(a) == 0:
            raise ValueError("all the elements are NaN")
        return found
    return found * np.nan if found == worst and count_numbers(a) == 0 else found


def numpy_nanmin(a, axis=None, *, keepdims=False):
    return along(nan_extreme, native.repeatable(a), axis, keepdims, "min", np.inf)


def numpy_nanmax(a, axis=None, *, keepdims=False):
    return along(nan_extreme, native.repeatable(a), axis, keepdims, "max", -np.inf)


def numpy_nanargmin(a, axis=None, *, keepdims=False):
    return along(nan_extreme, native.repeatable(a), axis, keepdims, "argmin", np.inf)


def numpy_nanargmax(a, axis=None, *, keepdims=False):
    return along(nan_extreme, native.repeatable(a), axis, keepdims, "argmax", -np.inf)


def running(a, axis, combine):
    if axis is None:
        return running(np.atleast_1d(a).flatten(), 0, combine)
    totals = native.computed(np.array(a))
    lines = np.moveaxis(totals, axis_of(axis, a.ndim), -1)
    native.each(run_along, lines.shape[:-1], lines, combine)
    return totals


def run_along(index, lines, combine):
    line = native.at(lines, index)
    if len(line):
        so_far = line[0]
        for k in range(1, len(line)):
            so_far = combine(so_far, line[k])
            line[k] = so_far


def numpy_cumsum(a, axis=None, dtype=None):
    return running(widened(a, dtype), axis, np.add)


def numpy_cumprod(a, axis=None, dtype=None):
    return running(widened(a, dtype), axis, np.multiply)


def numpy_nancumsum(a, axis=None):
    return numpy_cumsum(filled(a, 0), axis)


def numpy_nancumprod(a, axis=None):
    return numpy_cumprod(filled(a, 1), axis)


def numpy_trapezoid(y, x=None, dx=1.0, axis=-1):
    y = native.repeatable(np.moveaxis(np.asarray(y), axis, -1))
    widths = dx if x is None else np.diff(np.moveaxis(x, axis, -1) if np.ndim(x) > 1 else x)
    return numpy_sum(widths * (y[..., 1:] + y[..., :-1]) / 2.0, -1)
