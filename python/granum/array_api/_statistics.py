"""Reductions and running totals. A deferred operand is computed inside their kernel."""

import builtins
import math
from typing import Any

from . import _axes, _creation, _elementwise, _folds, _memory, _types
from ._array import Array, as_array, from_window
from ._axes import Axes
from ._folds import MAX, MIN, PROD, SUM, Fold
from ._manipulation import concat, reshape
from ._types import BOOL, INT64, WIDEST, Type


def _count(x: Array, axis: Axes | None) -> int:
    return math.prod(x.shape[it] for it in _axes.several(axis, x.ndim))


def _reduce(
    fold: Fold,
    x: Array,
    axis: Axes | None,
    keepdims: bool,
    dtype: Type,
    of_nothing: float | None = None,
    divisor: float | None = None,
) -> Array:
    axes = tuple(sorted(_axes.several(axis, x.ndim)))
    kept = [(1 if it in axes else n) for it, n in enumerate(x.shape) if keepdims or it not in axes]
    if of_nothing is None and _count(x, axes) == 0:
        raise ValueError(f"there is no {fold.operation} of no elements")
    if x.size == 0:
        return _creation.full(kept, of_nothing or 0, dtype=dtype, device=x.device)
    window = _folds.reduce(fold, x._cell.operand(), axes, dtype, x.device, divisor)
    result = from_window(window, x.device)
    return reshape(result, tuple(kept)) if keepdims else result


def _summed(x: Array, dtype: Any) -> tuple[Array, Type]:
    """The operand of a sum or product, and the result's type."""
    x = as_array(x)
    if dtype is None:
        return x, x._type if x._type.kind in "fc" else WIDEST[x._type.kind]
    dtype = _types.resolve(dtype)
    return _elementwise.convert(x, dtype), dtype


def sum(
    x: Array, /, *, axis: Axes | None = None, dtype: Any = None, keepdims: bool = False
) -> Array:
    """The sum over the given axes, or over all. Narrow integers give 64 bits by default."""
    x, dtype = _summed(x, dtype)
    return _reduce(SUM, x, axis, keepdims, dtype, 0)


def prod(
    x: Array, /, *, axis: Axes | None = None, dtype: Any = None, keepdims: bool = False
) -> Array:
    """The product over the given axes, or over all. Narrow integers give 64 bits by default."""
    x, dtype = _summed(x, dtype)
    return _reduce(PROD, x, axis, keepdims, dtype, 1)


def ordered(function: str, x: Array) -> Array:
    x = as_array(x)
    _types.require(function, x._type, "biuf")
    return x


def min(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The least element along the given axes, or NaN if there is one."""
    x = ordered("min", x)
    return _reduce(MIN, x, axis, keepdims, x._type)


def max(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The greatest element along the given axes, or NaN if there is one."""
    x = ordered("max", x)
    return _reduce(MAX, x, axis, keepdims, x._type)


def truth(x: Array) -> Array:
    return _elementwise.convert(as_array(x), BOOL)


def all(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Whether no element along the given axes is zero."""
    return _reduce(MIN, truth(x), axis, keepdims, BOOL, True)


def any(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Whether some element along the given axes is not zero."""
    return _reduce(MAX, truth(x), axis, keepdims, BOOL, False)


def count_nonzero(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """How many elements along the given axes are not zero."""
    return _reduce(SUM, truth(x), axis, keepdims, INT64, 0)


def _average(x: Array, axis: Axes | None, keepdims: bool, dtype: Type, less: float = 0) -> Array:
    divisor = _count(x, axis) - less
    x = _elementwise.convert(x, _types.floating(x._type))
    nan: Any = complex(math.nan, math.nan) if dtype.kind == "c" else math.nan
    return _reduce(SUM, x, axis, keepdims, dtype, nan, divisor if divisor > 0 else math.nan)


def mean(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The mean over the given axes, or over all."""
    x = as_array(x)
    return _average(x, axis, keepdims, _types.floating(x._type))


def _variance(x: Array, axis: Axes | None, correction: float, keepdims: bool, dtype: Type) -> Array:
    _types.require("a variance", x._type, "biuf")
    centre = _average(x, axis, True, _types.FLOAT64)
    deviation = x - (centre._window.peek().ravel()[0] if centre.size == 1 else centre)
    return _average(deviation * deviation, axis, keepdims, dtype, correction)


def var(
    x: Array, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The variance: the sum of squared deviations over their number less `correction`."""
    x = as_array(x)
    return _variance(x, axis, correction, keepdims, _types.floating(x._type))


def std(
    x: Array, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The standard deviation, which is the square root of `var`."""
    x = as_array(x)
    root = _elementwise.sqrt(_variance(x, axis, correction, keepdims, _types.FLOAT64))
    return _elementwise.convert(root, _types.floating(x._type))


def _accumulate(fold: Fold, x: Array, axis: int | None, dtype: Any, include_initial: bool) -> Array:
    x, dtype = _summed(x, dtype)
    x = x if x.ndim else reshape(x, (1,))
    axis, extra = _axes.only(axis, x.ndim), int(bool(include_initial))
    shape = _axes.replaced(x.shape, axis, x.shape[axis] + extra)
    totals = from_window(_memory.allocate(shape, dtype), x.device)
    if x.size:
        target = totals._window.select(_axes.along(axis, slice(extra, None)))
        _folds.accumulate(fold, x._cell.operand(), axis, target, x.device)
    if include_initial:
        totals[_axes.along(axis, 0)] = fold.identity(dtype)
    return totals


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running sums along an axis, after a zero if `include_initial`."""
    return _accumulate(SUM, x, axis, dtype, include_initial)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running products along an axis, after a one if `include_initial`."""
    return _accumulate(PROD, x, axis, dtype, include_initial)


def diff(
    x: Array,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Array | None = None,
    append: Array | None = None,
) -> Array:
    """The differences of neighbours along an axis, taken `n` times."""
    if n < 0:
        raise ValueError(f"cannot take differences {n} times")
    pieces = [as_array(piece) for piece in (prepend, x, append) if piece is not None]
    x = concat(pieces, axis=axis) if len(pieces) > 1 or n == 0 else pieces[0]
    axis = _axes.one(axis, x.ndim)
    function = "not_equal" if x._type == BOOL else "subtract"
    for _ in range(builtins.min(n, x.shape[axis] + 1)):
        later, earlier = (x[_axes.along(axis, it)] for it in (slice(1, None), slice(-1)))
        x = _elementwise.apply(function, later, earlier)
    return x
