"""Allocating the windows that hold arrays, and looking at their layout. Nothing here moves data."""

import ctypes
import functools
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
#: Aligning a smaller array takes longer than it saves.
_LEAST_ALIGNED_BYTES = 1 << 15
#: The C library reuses smaller blocks by itself.
_LEAST_SPARE_BYTES = 1 << 17


@functools.cache
def _element(dtype: Type) -> tuple[Type, str]:
    """The type in which a window holds such elements, and the name that kernels know."""
    element = _types.public(dtype)
    return np.dtype(_dtypes.stored_as(element)), element.value


def share(array: NDArray[Any]) -> Window:
    """A window on the memory of a NumPy array."""
    stored, name = _element(array.dtype)
    return Window(array.view(stored), name, False)


def allocate(shape: Shape, dtype: Type, is_fortran: bool = False, zeroed: bool = False) -> Window:
    """New memory, which is never uploaded. Unless it is `zeroed`, kernels must write all of it."""
    make: Any = np.zeros if zeroed else np.empty
    order: Any = "F" if is_fortran else "C"
    stored, name = _element(dtype)
    size = math.prod(shape) * dtype.itemsize
    if size < _LEAST_ALIGNED_BYTES:
        return Window(make(shape, stored, order)[...], name, True)
    is_large = size >= _LEAST_SPARE_BYTES
    block: Any = spare_block(size + _ALIGNMENT) if is_large and not zeroed else None
    try:
        block = make(size + _ALIGNMENT, _types.UINT8) if block is None else block
    except ValueError:
        raise MemoryError(f"cannot allocate {size} bytes for shape {shape}") from None
    # NumPy's own ways to the address take several times as long.
    padding = -ctypes.addressof(ctypes.c_char.from_buffer(block)) % _ALIGNMENT
    elements: NDArray[Any] = np.ndarray(shape, stored, block, padding, None, order)
    return Window(elements, name, True, block.size if is_large else None)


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


@functools.lru_cache(maxsize=256)
def _reach(shape: Shape, strides: Shape) -> tuple[int, int]:
    """The offsets of the lowest and the highest element."""
    reaches = [(n - 1) * s for n, s in zip(shape, strides, strict=True)]
    return sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)


def _span(window: Window) -> tuple[int, int]:
    low, high = _reach(window.shape, window.strides)
    return window.address + low, window.address + high + window.dtype.itemsize


def coincide(first: Window, second: Window) -> bool:
    """Whether each index is at one address in both."""
    return (
        first.address == second.address
        and first.shape == second.shape
        and first.strides == second.strides
    )


def disturbs(written: Window, read: Window) -> bool:
    """Whether storing an element of `written` may change `read` at another index."""
    if coincide(written, read):
        return written.dtype.itemsize < read.dtype.itemsize
    (low, high), (other_low, other_high) = _span(written), _span(read)
    return low < other_high and other_low < high
