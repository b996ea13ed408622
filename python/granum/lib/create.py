"""Functions that make views."""

from typing import Any

from .. import array_api as xp
from .._view import View
from ..array_api._array import as_view
from ._bridge import on_views

__all__ = [
    "full",
    "full_like",
    "linspace",
    "logspace",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

zeros = on_views(xp.zeros)
zeros_like = on_views(xp.zeros_like)
ones = on_views(xp.ones)
ones_like = on_views(xp.ones_like)
full_like = on_views(xp.full_like)
full = on_views(xp.full)


def linspace(start: Any, stop: Any, num: int = 50, **options: Any) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`. The options are the standard's."""
    return on_views(xp.linspace)(start, stop, num, **options)


def logspace(start: float, stop: float, num: int = 50, base: float = 10) -> View:
    """`base` to the powers `linspace(start, stop, num)`."""
    return as_view(xp.pow(base, xp.linspace(start, stop, num)))
