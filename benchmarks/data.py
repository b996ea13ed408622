"""Inputs and NumPy's answers, made on all cores so that large problems are quick to set up."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .machine import threads

_T = TypeVar("_T")
_PIECE = 2**18


def in_pieces(function: Callable[[slice], _T], rows: int, width: int = 1) -> list[_T]:
    """Calls `function` on consecutive slices of `rows` rows, each row `width` elements of work."""
    step = max(1, _PIECE // width)
    pieces = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
    with ThreadPoolExecutor(threads()) as pool:
        return list(pool.map(function, pieces))


def by_rows(function: Callable[[slice], NDArray[Any]], rows: int, width: int = 1) -> NDArray[Any]:
    """`function(slice(0, rows))`, computed piece by piece."""
    first = function(slice(0, 1))
    result = np.empty((rows, *first.shape[1:]), first.dtype)

    def fill(piece: slice) -> None:
        result[piece] = function(piece)

    in_pieces(fill, rows, width)
    return result


def uniform(
    shape: int | tuple[int, ...], dtype: Any, low: float = 0, high: float = 1, *, seed: int = 0
) -> NDArray[Any]:
    """Random numbers from `low` up to `high`."""

    def draw(piece: slice) -> NDArray[Any]:
        generator, count = np.random.default_rng([seed, piece.start]), piece.stop - piece.start
        if np.issubdtype(dtype, np.integer):
            return generator.integers(int(low), int(high), count, dtype)
        return low + (high - low) * generator.random(count, dtype)

    return by_rows(draw, math.prod(np.atleast_1d(shape).tolist())).reshape(shape)
