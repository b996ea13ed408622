"""Reductions and running totals. A deferred operand is computed inside their kernel."""

import builtins
import math
from typing import Any

from . import _axes, _creation, _elementwise, _expressions, _folds, _graph, _memory, _types
from ._array import Array, as_array, from_node, from_window
from ._axes import Axes
from ._devices import is_gpu
from ._fold_kernels import MAX, MIN, PROD, SUM, Fold
from ._manipulation import concat, flat, reshape
from ._nodes import Stored
from ._types import BOOL, INT64, WIDEST, Type

_SAMPLE, _LEAST_SAMPLED = 1 << 12, 1 << 22


def _count(x: Array, axis: Axes | None) -> int:
    shape = x.shape
    return math.prod(shape if axis is None else [shape[it] for it in _axes.several(axis, x.ndim)])


def _reduce(
    fold: Fold,
    x: Array,
    axis: Axes | None,
    keepdims: bool,
    dtype: Type,
    of_nothing: float | None = None,
    divisor: float | None = None,
) -> Array:
    cell = x._cell
    shape, device = cell.shape, cell.device
    axes = None if axis is None else _axes.several(axis, len(shape))
    if 0 in shape:
        if of_nothing is None and _count(x, axes) == 0:
            raise ValueError(f"there is no {fold.operation} of no elements")
        kept = _folds.reduced_shape(shape, _axes.several(axes, len(shape)), keepdims)
        return _creation.full(kept, of_nothing or 0, dtype=dtype, device=device)
    with _graph.lock:
        node = cell.operand(device)
        totals = _folds.reduce(fold, node, axes, bool(keepdims), dtype, device, divisor)
    return from_node(totals, device)


def _summed(x: Array, dtype: Any) -> tuple[Array, Type]:
    """The operand of a sum or product, and the result's type."""
    x = as_array(x)
    if dtype is None:
        dtype = x._type
        return x, dtype if dtype.kind in "fc" else WIDEST[dtype.kind]
    dtype = _types.resolve(dtype)
    return _expressions.convert(x, dtype), dtype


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
    return _expressions.convert(as_array(x), BOOL)


def is_dense_on_host(x: Array) -> bool:
    """Whether parts of `x` can be had with no copy, and a further launch costs little."""
    is_dense = isinstance(x._cell.node, Stored) and _memory.is_dense(x._window)
    return is_dense and not is_gpu(x.device)


def _quantify(fold: Fold, x: Array, axis: Axes | None, keepdims: bool, of_nothing: bool) -> Array:
    """The first elements of a long array often settle the answer."""
    x = truth(x)
    if axis is None and not keepdims and x.size >= _LEAST_SAMPLED and is_dense_on_host(x):
        answer = _quantify(fold, flat(x)[:_SAMPLE], None, False, of_nothing)
        if bool(answer) != of_nothing:
            return answer
    return _reduce(fold, x, axis, keepdims, BOOL, of_nothing)


def all(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Whether no element along the given axes is zero."""
    return _quantify(MIN, x, axis, keepdims, True)


def any(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Whether some element along the given axes is not zero."""
    return _quantify(MAX, x, axis, keepdims, False)


def count_nonzero(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """How many elements along the given axes are not zero."""
    return _reduce(SUM, truth(x), axis, keepdims, INT64, 0)


def _widest_float(x: Array) -> Type:
    return _types.available(_types.FLOAT64, x.device)


def _floating(x: Array) -> Type:
    return x._type if x._type.kind in "fc" else _widest_float(x)


def _average(x: Array, axis: Axes | None, keepdims: bool, dtype: Type, less: float = 0) -> Array:
    divisor = _count(x, axis) - less
    x = _expressions.convert(x, _floating(x))
    nan: Any = complex(math.nan, math.nan) if dtype.kind == "c" else math.nan
    return _reduce(SUM, x, axis, keepdims, dtype, nan, divisor if divisor > 0 else math.nan)


def mean(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The mean over the given axes, or over all."""
    x = as_array(x)
    return _average(x, axis, keepdims, _floating(x))


def _variance(x: Array, axis: Axes | None, correction: float, keepdims: bool, dtype: Type) -> Array:
    _types.require("a variance", x._type, "biuf")
    centre = _average(x, axis, True, _widest_float(x))
    deviation = x - (centre._window.peek().ravel()[0] if centre.size == 1 else centre)
    return _average(deviation * deviation, axis, keepdims, dtype, correction)


def var(
    x: Array, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The variance: the sum of squared deviations over their number less `correction`."""
    x = as_array(x)
    return _variance(x, axis, correction, keepdims, _floating(x))


def std(
    x: Array, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The standard deviation, which is the square root of `var`."""
    x = as_array(x)
    root = _elementwise.sqrt(_variance(x, axis, correction, keepdims, _widest_float(x)))
    return _expressions.convert(root, _floating(x))


def _accumulate(fold: Fold, x: Array, axis: int | None, dtype: Any, include_initial: bool) -> Array:
    x, dtype = _summed(x, dtype)
    x = x if x.ndim else reshape(x, (1,))
    axis, extra = _axes.only(axis, x.ndim), int(bool(include_initial))
    shape = _axes.replaced(x.shape, axis, x.shape[axis] + extra)
    totals = from_window(_memory.allocate(shape, dtype), x.device)
    if x.size:
        target = totals._window.select(_axes.along(axis, slice(extra, None)))
        with x._cell.reading() as node:
            _folds.accumulate(fold, node, axis, target, x.device)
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
        x = _expressions.apply(function, later, earlier)
    return x
