"""Functions that copy the elements of views into another arrangement."""

from typing import Any

from .. import array_api as xp
from .._view import View, ViewType
from ..array_api import Array
from ..array_api._array import as_view
from ._bridge import assign, to_array

__all__ = [
    "atleast_2d",
    "broadcast_view",
    "col",
    "copyto",
    "expand_dims",
    "hstack",
    "index",
    "ravel",
    "reshape",
    "transpose",
]


def _copy(x: Array, dtype: Any = None) -> View:
    return as_view(xp.asarray(x, dtype=dtype, copy=True))


def _reversed_axes(x: Array) -> Array:
    return xp.permute_dims(x, tuple(range(x.ndim))[::-1])


def reshape(x: Any, /, shape: Any, *, order: str = "C", copy: bool | None = None) -> View:
    """A copy with another shape, read and filled in C's order or in Fortran's (`"F"`).

    With `copy=False` the result shares the memory, or that is a `ValueError`.
    """
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    copy = copy is not False
    if order == "C":
        return as_view(xp.reshape(to_array(x), shape, copy=copy))
    shape = tuple(shape)[::-1] if hasattr(shape, "__len__") else shape
    return as_view(_reversed_axes(xp.reshape(_reversed_axes(to_array(x)), shape, copy=copy)))


def ravel(view: Any, order: str = "C") -> View:
    """A copy with one axis, in C's order or in Fortran's (`"F"`)."""
    return reshape(view, (-1,), order=order)


def expand_dims(view: Any, axis: int = 0) -> View:
    """A copy with a new axis of extent 1."""
    return _copy(xp.expand_dims(to_array(view), axis=axis))


def atleast_2d(view: Any) -> View:
    """The same memory with leading axes added until there are two."""
    x = to_array(view)
    return as_view(x[(*[None] * (2 - x.ndim), ...)])


def transpose(view: Any) -> Any:
    """A copy with the axes reversed. A vector is returned as it is."""
    x = to_array(view)
    return view if x.ndim < 2 else _copy(_reversed_axes(x))


def hstack(viewA: Any, viewB: Any) -> View:
    """Two vectors end to end, or two matrices side by side."""
    a, b = to_array(viewA), to_array(viewB)
    try:
        return as_view(xp.concat([a, b], axis=int(a.ndim > 1)))
    except ValueError as error:
        raise RuntimeError(str(error)) from None


def col(view: Any, col: int) -> View:
    """A float64 copy of one column."""
    return _copy(to_array(view)[:, col], xp.float64)


def index(viewA: Any, viewB: Any) -> View:
    """The elements of `viewA` at the indices in `viewB`, as float64."""
    indices = to_array(viewB)
    if not xp.isdtype(indices.dtype, "integral"):
        raise RuntimeError(f"the indices must be integers, not {indices.dtype.__name__}")
    return as_view(xp.astype(xp.take(to_array(viewA), indices, axis=0), xp.float64, copy=False))


def copyto(viewA: ViewType, viewB: ViewType, profiler_name: str | None = None) -> None:
    """Stores `viewB`, broadcast, in `viewA`."""
    _require_views(viewA, viewB)
    assign(viewA, viewB)


def broadcast_view(val: Any, viewB: ViewType) -> View:
    """A copy of a view or number, stretched to the shape of `viewB`."""
    _require_views(viewB)
    x = xp.asarray(val, dtype=None if hasattr(val, "shape") else viewB.dtype)
    return _copy(xp.broadcast_to(x, viewB.shape))


def _require_views(*views: object) -> None:
    for view in views:
        if not isinstance(view, ViewType):
            raise ValueError(f"expected a view, not {type(view).__name__}")
