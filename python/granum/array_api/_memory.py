"""Allocating the windows that hold arrays, and looking at their layout. Nothing here moves data."""

import math
import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _dtypes
from .._native import Window, spare_block
from . import _types
from ._types import Type

Shape: TypeAlias = tuple[int, ...]

_ALIGNMENT = 64
#: Smaller arrays gain nothing from being aligned.
_LEAST_ALIGNED_BYTES = 4096
#: The C library reuses smaller blocks by itself.
_LEAST_SPARE_BYTES = 1 << 17


def share(array: NDArray[Any], is_blank: bool = False, spare_bytes: int | None = None) -> Window:
    """A window on the memory of a NumPy array. A blank one is never uploaded."""
    element = _types.public(array.dtype)
    return Window(array.view(_dtypes.stored_as(element)), element.value, is_blank, spare_bytes)


def allocate(shape: Shape, dtype: Type, is_fortran: bool = False, zeroed: bool = False) -> Window:
    """New memory. Unless it is `zeroed`, kernels must write all of it."""
    make: Any = np.zeros if zeroed else np.empty
    order: Any = "F" if is_fortran else "C"
    size = math.prod(shape) * dtype.itemsize
    if size < _LEAST_ALIGNED_BYTES:
        return share(make(shape, dtype, order), is_blank=True)
    is_large = size >= _LEAST_SPARE_BYTES
    block = spare_block(size + _ALIGNMENT) if is_large and not zeroed else None
    try:
        block = make(size + _ALIGNMENT, np.uint8) if block is None else block
    except ValueError:
        raise MemoryError(f"cannot allocate {size} bytes for shape {shape}") from None
    padding = -block.__array_interface__["data"][0] % _ALIGNMENT
    elements: NDArray[Any] = np.ndarray(shape, dtype, block, padding, order=order)
    return share(elements, True, block.size if is_large else None)


def parts(window: Window) -> list[Window]:
    """The real and imaginary parts, or the window itself if it is real."""
    if window.dtype.kind != "c":
        return [window]
    return [window.derive(operator.attrgetter(part)) for part in ("real", "imag")]


def bits(window: Window) -> list[Window]:
    """The parts as unsigned integers, so that one kernel moves every type of a width."""
    return [part.derive(lambda a: a.view(f"u{a.itemsize}")) for part in parts(window)]


def is_dense(window: Window) -> bool:
    """Whether the elements lie in C's order with no gaps."""
    step = window.dtype.itemsize
    for extent, stride in zip(window.shape[::-1], window.strides[::-1], strict=True):
        if extent > 1 and stride != step:
            return False
        step *= extent
    return True


def is_fortran(window: Window) -> bool:
    """Whether the first axis runs faster than the last."""
    strides = [abs(s) for n, s in zip(window.shape, window.strides, strict=True) if n > 1 and s]
    return len(strides) > 1 and strides[0] < strides[-1]


def _span(window: Window) -> tuple[int, int]:
    reaches = [(n - 1) * s for n, s in zip(window.shape, window.strides, strict=True)]
    low, high = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
    return window.address + low, window.address + high + window.dtype.itemsize


def disturbs(written: Window, read: Window) -> bool:
    """Whether storing an element of `written` may change `read` at another index."""
    if all(getattr(written, it) == getattr(read, it) for it in ("address", "shape", "strides")):
        return written.dtype.itemsize < read.dtype.itemsize
    (low, high), (other_low, other_high) = _span(written), _span(read)
    return low < other_high and other_low < high
