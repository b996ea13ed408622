"""Reductions and searches of views, and the promotion of types."""

from typing import Any

from .. import _dtypes
from .. import array_api as xp
from .._native import ViewBase
from .._view import View
from ..array_api import Array, _types
from ..array_api._array import as_view
from ._bridge import to_array, to_operand

__all__ = [
    "all",
    "any",
    "argmax",
    "average",
    "find_max",
    "in1d",
    "mean",
    "result_type",
    "searchsorted",
    "sum",
    "unique",
    "var",
]


def all(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> View:
    """Whether no element along the given axes is zero, as a view."""
    return as_view(xp.all(to_array(x), axis=axis, keepdims=keepdims))


def any(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> View:
    """Whether some element along the given axes is not zero, as a view."""
    return as_view(xp.any(to_array(x), axis=axis, keepdims=keepdims))


def _in_float64(view: Any) -> Array:
    """In float32 on a device that has nothing wider."""
    x = to_array(view)
    wider = _types.available(_types.promote(x._type, _types.FLOAT64), x.device)
    return x if _types.is_double(x._type) else xp.astype(x, wider, copy=False)


def _number_or_view(x: Array) -> Any:
    return as_view(x) if x.ndim else x._item()


def sum(viewA: Any, axis: Any = None, **options: Any) -> Any:
    """The sum in float64: a number, or a view if axes are left. The options are the standard's."""
    x = to_array(viewA) if options.get("dtype") else _in_float64(viewA)
    return _number_or_view(xp.sum(x, axis=axis, **options))


def mean(view: Any, axis: Any = None, profiler_name: str | None = None, **options: Any) -> Any:
    """The mean in float64: a number, or a view if axes are left."""
    return _number_or_view(xp.mean(_in_float64(view), axis=axis, **options))


def var(view: Any, axis: Any = None, profiler_name: str | None = None, **options: Any) -> Any:
    """The population variance in float64: a number, or a view if axes are left."""
    return _number_or_view(xp.var(_in_float64(view), axis=axis, **options))


def average(view: Any, axis: Any = None, weights: Any = None) -> Any:
    """The mean, in which each element or each slice along `axis` may have a weight."""
    if weights is None:
        return mean(view, axis)
    x, weights = _in_float64(view), to_array(weights)
    if weights.shape != x.shape:
        if axis is None or weights.shape != (x.shape[axis],):
            raise ValueError(f"weights of shape {weights.shape} do not fit shape {x.shape}")
        x, axis = xp.moveaxis(x, axis, -1), -1
    return _number_or_view(xp.sum(x * weights, axis=axis) / xp.sum(weights, axis=axis))


def find_max(viewA: Any) -> Any:
    """The greatest element, as a number."""
    return xp.max(to_array(viewA))._item()


def argmax(view: Any, axis: int | None = None, *, keepdims: bool = False) -> View:
    """The first index of the greatest element, as an int32 view."""
    return as_view(xp.astype(xp.argmax(to_array(view), axis=axis, keepdims=keepdims), xp.int32))


def unique(view: Any) -> View:
    """The distinct elements in ascending order, as float64."""
    return as_view(xp.unique_values(_in_float64(view)))


def searchsorted(view: Any, ele: Any, **options: Any) -> Any:
    """Where a number, or each element of a view, would go in a sorted view or list."""
    return _number_or_view(xp.searchsorted(to_array(view), to_operand(ele), **options))


def in1d(viewA: Any, viewB: Any) -> View:
    """For each element of `viewA`, an int8 1 if it is in `viewB`, and otherwise 0."""
    x, table = xp.reshape(to_array(viewA), (-1,)), xp.unique_values(to_array(viewB))
    is_found = xp.searchsorted(table, x, side="right") > xp.searchsorted(table, x)
    return as_view(xp.astype(is_found & (x == x), xp.int8))


def result_type(*arrays_and_dtypes: Any) -> Any:
    """The widest of some element types, which must all be of one kind."""
    if [it for it in arrays_and_dtypes if isinstance(it, ViewBase)]:
        raise NotImplementedError("result_type takes element types, not views")
    types = [_dtypes.resolve(it) for it in arrays_and_dtypes]
    if len({it.dtype.kind.replace("c", "f").replace("b", "u") for it in types}) > 1:
        names = ", ".join(it.__name__ for it in types)
        raise NotImplementedError(f"result_type does not mix kinds of types: {names}")
    return xp.result_type(*types)
