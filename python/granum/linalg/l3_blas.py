"""Products of matrices, in the manner of BLAS."""

from typing import Any

from .. import array_api as xp
from .._view import View
from ..array_api._array import as_view

__all__ = ["dgemm"]


def dgemm(alpha: float, view_a: Any, view_b: Any, beta: float = 0.0, view_c: Any = None) -> View:
    """`alpha * A @ B + beta * C` as a new float64 view. `view_c` is not changed."""
    if len(view_a.shape) != 2 or len(view_b.shape) != 2:
        raise ValueError(f"dgemm takes matrices, not shapes {view_a.shape} and {view_b.shape}")
    if view_a.shape[1] != view_b.shape[0]:
        raise ValueError(
            f"Second dimensions must match: A has shape {view_a.shape} and B {view_b.shape}"
        )
    a, b = (xp.asarray(view, dtype=xp.float64) for view in (view_a, view_b))
    result = alpha * (a @ b)
    if view_c is not None and beta != 0:
        result += beta * xp.asarray(view_c, dtype=xp.float64)
    return as_view(result)
