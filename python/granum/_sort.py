"""Sorting into bins, on the device: count, scan and scatter."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._annotations import Acc
from ._decorators import workunit
from ._language._intrinsics import atomic_fetch_add, atomic_increment
from ._native import parallel_for, parallel_scan
from ._policies import whole_number
from ._view import View


class BinOp(abc.ABC):
    """How a `BinSort` assigns keys to bins. Its two methods run inside kernels."""

    num_bins: int

    @abc.abstractmethod
    def bin(self, keys: Any, row: int) -> int:
        """The bin of `keys[row]`, below `num_bins`."""

    @abc.abstractmethod
    def is_before(self, keys: Any, row: int, other: int) -> Any:
        """Whether one row sorts before another in the same bin."""


def _count(bins: Any) -> int:
    count = whole_number(int(bins) if isinstance(bins, float) else bins, "the number of bins")
    if count < 1:
        raise ValueError(f"the number of bins must be at least 1, not {count}")
    return count


def _step(key: Any, count: int, low: float, high: float) -> int:
    """Which of `count` equal steps from `low` to `high` the key has reached."""
    position = count * (float(key) - low) / (high - low) if high > low else 0.0
    if not -1.0 < position < count + 1.0:
        raise ValueError("a key lies outside the range of the bins")
    return int(position)


class BinOp1D(BinOp):
    """`n + 1` bins: `n` of equal width from `low` to `high`, and a last one for `high` itself."""

    def __init__(self, keys: Any, n: int, low: float, high: float) -> None:
        self._axis = (_count(n), float(low), float(high))
        self.num_bins = self._axis[0] + 1

    def bin(self, keys: Any, row: int) -> int:
        count, low, high = self._axis
        return _step(keys[row], count, low, high)

    def is_before(self, keys: Any, row: int, other: int) -> Any:
        return keys[row] < keys[other]


class BinOp3D(BinOp):
    """A grid of `n[0] * n[1] * n[2]` bins for keys of shape `(N, 3)`, the last axis fastest."""

    def __init__(
        self, keys: Any, n: Sequence[int], low: Sequence[float], high: Sequence[float]
    ) -> None:
        if not len(n) == len(low) == len(high) == 3:
            raise ValueError("BinOp3D takes three counts, three lower and three upper bounds")
        self._x, self._y, self._z = (
            (_count(n[k]), float(low[k]), float(high[k])) for k in range(3)
        )
        self.num_bins = math.prod(axis[0] for axis in (self._x, self._y, self._z))

    def bin(self, keys: Any, row: int) -> int:
        x, y = _cell(keys[row, 0], self._x), _cell(keys[row, 1], self._y)
        return (x * self._y[0] + y) * self._z[0] + _cell(keys[row, 2], self._z)

    def is_before(self, keys: Any, row: int, other: int) -> Any:
        axis = 0
        while axis < 2 and keys[row, axis] == keys[other, axis]:
            axis += 1
        return keys[row, axis] < keys[other, axis]


def _cell(key: Any, axis: tuple[int, float, float]) -> int:
    count, low, high = axis
    return min(_step(key, count, low, high), count - 1)


@workunit
def _count_rows(row: int, op: BinOp, keys: Any, counts: Any) -> None:
    atomic_increment(counts, [op.bin(keys, row)])


@workunit
def _find_offsets(
    i: int, total: Acc[int], is_final: bool, counts: Any, offsets: Any, ends: Any
) -> None:
    if is_final:
        offsets[i] = total
        ends[i] = total
    total += counts[i]


@workunit
def _place_rows(row: int, op: BinOp, keys: Any, ends: Any, order: Any) -> None:
    order[atomic_fetch_add(ends, [op.bin(keys, row)], 1)] = row


@workunit
def _sort_bin(i: int, op: BinOp, keys: Any, offsets: Any, counts: Any, order: Any) -> None:
    """Shell's sort, so that one crowded bin does not take quadratic time."""
    first, gap = int(offsets[i]), int(counts[i])
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for position in range(first + gap, first + counts[i]):
            row, hole = order[position], position
            while hole - gap >= first and op.is_before(keys, row, order[hole - gap]):
                order[hole] = order[hole - gap]
                hole -= gap
            order[hole] = row


@workunit
def _gather(i: int, order: Any, source: Any, target: Any) -> None:
    target[i] = source[i if order is None else order[i]]


@workunit
def _gather_rows(i: int, j: int, order: Any, source: Any, target: Any) -> None:
    target[i, j] = source[i if order is None else order[i], j]


class BinSort:
    """Groups the rows of `keys` by the bin that `op` gives each.

    The order inside a bin is unspecified, unless `sort_within_bins` asks for ascending keys.
    """

    def __init__(self, keys: Any, op: BinOp, sort_within_bins: bool = False) -> None:
        self._keys, self._op, self._sorts_within_bins = keys, op, sort_within_bins
        self._order = View([len(keys)], np.int32)
        self._counts = View([op.num_bins], np.int32)
        self._offsets = View([op.num_bins], np.int32)
        self._has_order = False

    def create_permute_vector(self) -> None:
        """Works out the permutation from the keys as they are now."""
        keys, op, order = self._keys, self._op, self._order
        counts, offsets, ends = self._counts, self._offsets, View([op.num_bins], np.int32)
        if self._has_order:
            counts.fill(0)
        self._has_order = True
        parallel_for(len(order), _count_rows, op=op, keys=keys, counts=counts)
        parallel_scan(op.num_bins, _find_offsets, counts=counts, offsets=offsets, ends=ends)
        parallel_for(len(order), _place_rows, op=op, keys=keys, ends=ends, order=order)
        if self._sorts_within_bins:
            _sort_bin[op.num_bins](op, keys, offsets, counts, order)

    def get_permute_vector(self) -> View:
        """The source row of each sorted position."""
        return self._order

    def get_bin_count(self) -> View:
        """The number of rows in each bin."""
        return self._counts

    def get_bin_offsets(self) -> View:
        """The sorted position at which each bin starts."""
        return self._offsets

    def sort(self, values: Any) -> None:
        """Permutes the first rows of `values`, one per key, in place. Its rank is 1 or 2."""
        rows = len(self._order)
        if len(values.shape) not in (1, 2) or len(values) < rows:
            raise ValueError(f"sort needs rank 1 or 2 and {rows} rows, not shape {values.shape}")
        if not self._has_order:
            self.create_permute_vector()
        shape = (rows, *values.shape[1:])
        gather, moved = _gather if len(shape) == 1 else _gather_rows, View(shape, values.dtype)
        gather[shape](self._order, values, moved)
        gather[shape](None, moved, values)
