"""Lets views use the array library. No function here moves data or forces an evaluation."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _dtypes, array_api
from .._view import ViewType
from ..array_api import Array, _expressions
from ..array_api._array import as_array, as_view


def to_array(value: Any) -> Array:
    """A view, or anything else that holds numbers."""
    return array_api.asarray(value)


def to_operand(value: Any) -> Any:
    """As `to_array`, but a number stays one."""
    return value if isinstance(value, int | float | complex | np.generic) else to_array(value)


def to_views(result: Any) -> Any:
    """A result with views for its arrays."""
    if isinstance(result, Array):
        return as_view(result)
    if isinstance(result, list | tuple):
        views = map(to_views, result)
        return result._make(views) if hasattr(result, "_make") else type(result)(views)
    return result


def on_views(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of the standard that gives views, and for which `int` means int32."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if keywords.get("dtype") is not None:
            keywords["dtype"] = _dtypes.resolve(keywords["dtype"])
        return to_views(function(*arguments, **keywords))

    # `pickle` finds a function by its name.
    wrapper.__module__ = "granum"
    return wrapper


def apply(function: str, *operands: Any) -> Any:
    """An element-wise function. Numbers alone give a number."""
    operands = tuple(map(to_operand, operands))
    result = _expressions.apply(function, *operands, for_views=True)
    return as_view(result) if any(isinstance(it, Array) for it in operands) else result._item()


def operate(function: str, operands: Sequence[Any]) -> Any:
    """An operator on a view. Beside an `Array`, that class decides."""
    if any(isinstance(operand, Array) for operand in operands):
        return NotImplemented
    operands = [to_array(it) if isinstance(it, list) else it for it in operands]
    result = _expressions.operate(function, operands, for_views=True)
    if result is NotImplemented and function == "equal":
        raise ValueError(f"a view cannot be compared with a {type(operands[1]).__name__}")
    return to_views(result)


def update(function: str, view: ViewType, other: Any) -> Any:
    """An in-place operator on a view."""
    other = to_array(other) if isinstance(other, list) else other
    result = _expressions.update(function, as_array(view), other, for_views=True)
    return result if result is NotImplemented else view


def assign(view: ViewType, values: Any) -> None:
    """Stores `values`, broadcast and converted, with a kernel."""
    as_array(view)[...] = to_operand(values)
