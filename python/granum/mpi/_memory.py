"""Lays a block out in memory, so that its ghosts do not spoil the alignment of its own cells."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _dtypes, _view_functions
from .._cuda_view import CudaView
from .._spaces import Layout, MemorySpace, get_default_layout
from .._view import View, ViewType, wrap

_LINE, _PAGE = 64, 4096
_SHORTEST_PADDED_ROW = 8 * _LINE
#: A CPU mistakes a load for a recent store to the same place in another page, and waits.
_PLACES_IN_PAGE = itertools.cycle([0, 2048, 1024, 3072])


def allocate(
    sides: list[int], widths: tuple[int, ...], dtype: object, space: MemorySpace, layout: Layout
) -> View:
    """Zeros for a block with ghosts of these widths. A long row's own cells start a cache line."""
    layout = get_default_layout(space) if layout is Layout.LayoutDefault else layout
    axis = 0 if layout is Layout.LayoutLeft else -1
    element = _dtypes.resolve(dtype).dtype
    size = element.itemsize
    if sides[axis] * size < _SHORTEST_PADDED_ROW or element.kind == "b":
        return View(sides, dtype, space, layout)
    padded = list(sides)
    padded[axis] += -sides[axis] % (_LINE // size)
    memory = np.zeros(math.prod(padded) * size + _PAGE, np.uint8)
    start = (next(_PLACES_IN_PAGE) - widths[axis] * size - memory.ctypes.data) % _PAGE
    rows = np.ndarray(padded, element, memory, start, order="F" if axis == 0 else "C")
    return wrap(rows[tuple(map(slice, sides))], space, layout)


def adopt(array: Any, sides: list[int]) -> View:
    """The user's memory for a block, given as an array or as a function of the shape."""
    held = _view_functions.array(array(tuple(sides)) if callable(array) else array)
    if held.shape != tuple(sides):
        raise ValueError(
            f"this rank's block has shape {tuple(sides)} with its ghosts, not {held.shape}"
        )
    return held


def on_host(part: ViewType) -> NDArray[Any]:
    """The elements, for reading."""
    return part.copy_to_host() if isinstance(part, CudaView) else part._window.peek()
