"""Element-wise functions and products of views, with NumPy's promotion and broadcasting.

A float32 function computes in float64 and rounds once.
"""

from collections.abc import Callable
from typing import Any

from .. import array_api as xp
from .._view import ViewType
from ..array_api import _linalg
from ..array_api._array import as_view
from ..array_api._expressions import broadcast_shape
from ..array_api._operations import OPERATIONS
from ._bridge import apply, to_array, to_operand
from .create import linspace, logspace  # noqa: F401
from .manipulate import *  # noqa: F403
from .util import argmax, find_max, in1d, mean, unique, var  # noqa: F401

#: PyKokkos' names for operations of the standard.
_SYNONYMS = {"power": "pow", "true_divide": "divide"}
_ROUNDINGS = ("ceil", "floor", "round", "trunc")
#: These give uint8 zeros and ones.
_COUNTED = ("greater", "logical_and", "logical_not", "logical_or", "logical_xor")


def _finished(name: str, result: Any) -> Any:
    if name in _COUNTED and isinstance(result, ViewType):
        return as_view(xp.astype(to_array(result), xp.uint8))
    return result


def _unary(name: str) -> Callable[..., Any]:
    def function(view: Any, profiler_name: str | None = None) -> Any:
        if name in _ROUNDINGS and isinstance(view, ViewType) and view.dtype.dtype.kind in "iu":
            return view
        return _finished(name, apply(name, view))

    return function


def _binary(name: str) -> Callable[..., Any]:
    def function(viewA: Any, viewB: Any, profiler_name: str | None = None) -> Any:
        operands = to_operand(viewA), to_operand(viewB)
        if name in ("add", "multiply"):
            try:
                broadcast_shape([getattr(operand, "shape", ()) for operand in operands])
            except ValueError as error:
                raise RuntimeError(str(error)) from None
        return _finished(name, apply(name, *operands))

    return function


def _element_wise(name: str) -> Callable[..., Any]:
    operation = _SYNONYMS.get(name, name)
    is_binary = any("{1}" in code for code in OPERATIONS[operation].code.values())
    function = (_binary if is_binary else _unary)(operation)
    function.__name__ = function.__qualname__ = name
    function.__doc__ = getattr(xp, operation).__doc__ if hasattr(xp, operation) else None
    function.__doc__ = function.__doc__ or f"For each element, NumPy's `{name}`."
    return function


_ELEMENT_WISE = {name: _element_wise(name) for name in (*OPERATIONS, *_SYNONYMS)}
globals().update(_ELEMENT_WISE)


def equal(view1: Any, view2: Any, profiler_name: str | None = None) -> Any:
    """For each pair of elements, whether they are equal."""
    return apply("equal", view1, view2)


def dot(viewA: Any, viewB: Any) -> Any:
    """The dot product of two vectors, as a number."""
    return matmul(viewA, viewB)


def matmul(viewA: Any, viewB: Any, profiler_name: str | None = None) -> Any:
    """The matrix product. A vector times a vector or a single column gives a number."""
    a, b = to_array(viewA), to_array(viewB)
    if a.ndim and b.ndim and a.shape[-1] != (rows := b.shape[-min(b.ndim, 2)]):
        raise RuntimeError(
            "Input operand 1 has a mismatch in its core dimension "
            f"(Size {a.shape[-1]} is different from {rows})"
        )
    if a.ndim == 1 and b.shape[1:] in ((), (1,)):
        return (a @ xp.reshape(b, (-1,)))._item()
    return as_view(a @ b)


def np_matmul(viewA: Any, viewB: Any, profiler_name: str | None = None) -> Any:
    """NumPy's `matmul` of views of one type, summed in index order. Two vectors give a number."""
    a, b = to_array(viewA), to_array(viewB)
    if a.dtype != b.dtype:
        raise RuntimeError(f"cannot multiply {a.dtype.__name__} by {b.dtype.__name__}")
    if a.ndim and b.ndim and a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise RuntimeError(
            f"Matrix dimensions are not compatible for multiplication: {a.shape} and {b.shape}"
        )
    product = _linalg.ordered_matmul(a, b)
    return as_view(product) if product.ndim else product._item()


__all__ = ["dot", "matmul", "np_matmul"]
__all__.extend(_ELEMENT_WISE)
