"""Folds an expression along axes, for reductions and running totals, with a kernel to suit.

The order of a fold depends on the shape and the device alone, and never on the layout or on what is
fused into it. Sums and products accumulate in 64 bits, where the device has them.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._annotations import Acc
from .._native import Window, parallel_scan
from .._policies import RangePolicy
from .._spaces import is_host_execution_space
from . import _fold_kernels, _graph, _launches, _memory, _queued_folds, _types
from ._fold_kernels import MAX, MIN, MOST_IN_32_BITS, SUM, Fold, Pieces
from ._graph import TINY, Device
from ._launches import Written, argument, launch, workunit
from ._memory import Shape
from ._nodes import Node, Number, Stored, blank
from ._types import Type

#: Shorter rows are not worth a team's threads or lanes.
_LEAST_TEAM_ROW = 32
#: With fewer rows than this, each is cut into pieces for several teams.
_ENOUGH_TEAMS, _TEAM_PIECE = 256, 1 << 16
#: Long columns are folded in pieces of a few rows, spread evenly. Successive pieces then read a few
#: unbroken streams, which prefetchers can follow.
_COLUMN_PIECE, _LEAST_CUT_SIZE = 8, 1 << 21
#: So is any line that would keep one work-item busy for long.
_LONGEST_LOOP = 1 << 12
#: A CPU sweeps wide columns, of which a piece has this many rows.
_SWEEP_PIECE = 64
_LEAST_PARALLEL_SCAN = 1 << 14


def reduce(
    fold: Fold,
    node: Node,
    axes: Shape | None,
    keepdims: bool,
    dtype: Type,
    device: Device,
    divisor: float | None = None,
) -> Node:
    """Folds `axes` or else all away, divides, and converts to `dtype`. `node` is not empty."""
    plan = _plan(fold, node.shape, node.dtype, axes, keepdims, device)
    if plan.is_queued:
        return _queued_folds.fold_all(fold, node, plan.result, dtype, device, divisor)
    if plan.write is None:
        value = _total(fold, node, dtype, device, divisor)
        return Stored(_memory.share(np.full(plan.result, value))) if plan.result else Number(value)
    if plan.order is not None:
        node = _in_rows(node, plan.order, device)
    _graph.note_use(node)
    pieces = plan.pieces
    if pieces.number == 1:
        target = blank(plan.result, dtype)
        pieces = pieces if divisor is None else Pieces(1, pieces.length, divisor)
        _launches.run(plan.write, node, target, device, fold, plan.axes, pieces)
        return target
    partial = blank((pieces.number, *plan.result), fold.working_type(node, device))
    _launches.run(plan.write, node, partial, device, fold, plan.axes, pieces)
    return reduce(fold, partial, (0,), False, dtype, device, divisor)


def reduced_shape(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    return tuple(1 if it in axes else n for it, n in enumerate(shape) if keepdims or it not in axes)


@dataclass(frozen=True, slots=True)
class _Plan:
    result: Shape
    #: Whether the result is one total, which stays on a GPU.
    is_queued: bool
    #: The shape of kernel, unless the result is one total.
    write: Callable[..., Written] | None
    #: For a tiny operand, the order that its axes are put in first.
    order: Shape | None
    axes: Shape
    pieces: Pieces


@functools.lru_cache(maxsize=1024)
def _plan(
    fold: Fold, shape: Shape, dtype: Type, axes: Shape | None, keepdims: bool, device: Device
) -> _Plan:
    axes = tuple(range(len(shape)) if axes is None else sorted(axes))
    result, order = reduced_shape(shape, axes, keepdims), None
    has_accumulators = fold.has_accumulators(dtype)
    is_total = math.prod(result) == 1 and has_accumulators
    is_queued = is_total and _queued_folds.suit(shape, dtype, device)
    if math.prod(shape) <= TINY:
        kept = tuple(axis for axis in range(len(shape)) if axis not in axes)
        order, axes = kept + axes, tuple(range(len(kept), len(shape)))
        shape = tuple(shape[axis] for axis in order)
    write, piece = _choose(shape, axes, has_accumulators, device)
    pieces = Pieces(-(-math.prod(shape[axis] for axis in axes) // piece), piece)
    return _Plan(result, is_queued, None if is_total else write, order, axes, pieces)


def _choose(
    shape: Shape, axes: Shape, has_accumulators: bool, device: Device
) -> tuple[Callable[..., Written], int]:
    """The shape of kernel, and the length of the pieces in which it folds each line."""
    size, length = math.prod(shape), math.prod(shape[axis] for axis in axes)
    last = max((axis for axis in axes if shape[axis] > 1), default=0)
    width = math.prod(shape[last + 1 :])
    if width == 1 and length >= _LEAST_TEAM_ROW and size > TINY and has_accumulators:
        return _fold_kernels.by_teams, length if size >= _ENOUGH_TEAMS * length else _TEAM_PIECE
    is_large = size >= _LEAST_CUT_SIZE and width > 1
    if is_large and min(width, length) > _SWEEP_PIECE and is_host_execution_space(device):
        return _fold_kernels.by_sweeps, _SWEEP_PIECE
    is_cut = length > (4 * _COLUMN_PIECE if is_large else _LONGEST_LOOP)
    return _fold_kernels.by_loops, _COLUMN_PIECE if is_cut else length


def _total(fold: Fold, node: Node, dtype: Type, device: Device, divisor: float | None) -> Any:
    """As `reduce` for all axes, where the fold `has_accumulators`, but gives a NumPy scalar."""
    found = whole(fold, node, device)
    if node.dtype.kind == "c":
        found = complex(*(part / (divisor or 1) for part in found))
    elif divisor is not None:
        found /= divisor
    if dtype.kind in "iu":
        # An integer wraps.
        return np.uint64(found % 2**64).astype(dtype)
    return _types.number(found, dtype)


def _in_rows(node: Node, order: Shape, device: Device) -> Node:
    """A tiny operand with its axes in `order` and dense, so that one kernel serves every layout."""
    if order != tuple(range(len(order))):
        stored = node if isinstance(node, Stored) else _graph.evaluate(node, device)
        node = Stored(stored.window.derive(lambda array: array.transpose(order)))
    return _graph.prepared(node, node.shape, node.dtype, device)


def _as_bytes(node: Node) -> Node:
    """Stored truth values as the bytes that hold them, whose extremes need no conversion."""
    is_stored_truth = type(node) is Stored and node.dtype.kind == "b"
    return Stored(_memory.bits(node.windows[0])[0]) if is_stored_truth else node


def whole(fold: Fold, node: Node, device: Device) -> Any:
    """The fold of all elements: a Python number, its two parts, or an extreme and its place."""
    node = _graph.prepared(node, node.shape, node.dtype, device)
    node = _as_bytes(node) if fold in (MIN, MAX) else node
    _graph.note_use(node)
    return _launches.run(_fold_kernels.of_whole, node, None, device, fold)


def has_rows_for_teams(shape: Shape) -> bool:
    """Whether `places_in_rows` suits an array."""
    return (
        math.prod(shape[:-1]) >= _ENOUGH_TEAMS and _LEAST_TEAM_ROW <= shape[-1] <= MOST_IN_32_BITS
    )


def places_in_rows(fold: Fold, node: Node, device: Device) -> Stored:
    """`ARGMIN` or `ARGMAX` along the last axis."""
    target, last = blank(node.shape[:-1], _types.INT64), len(node.shape) - 1
    _graph.note_use(node)
    pieces = Pieces(1, node.shape[last])
    _launches.run(_fold_kernels.by_teams, node, target, device, fold, (last,), pieces)
    return target


def accumulate(fold: Fold, node: Node, axis: int, target: Window, device: Device) -> None:
    """Stores the running totals along `axis` in `target`. `node` is not empty."""
    shape, size = node.shape, math.prod(node.shape)
    working = fold.working_type(node, device)
    if fold is SUM and size == shape[axis] >= _LEAST_PARALLEL_SCAN:
        stored = node if isinstance(node, Stored) else _graph.evaluate(node, device)
        scan = {"d": _scan_floats, "f": _scan_float32}.get(
            _types.part(working).char, _scan_integers
        )
        lines = (_memory.parts(it.derive(np.squeeze)) for it in (stored.window, target))
        for x, out in zip(*lines, strict=True):
            parallel_scan(RangePolicy(device, 0, size), scan, x=argument(x), out=argument(out))
            if working.kind in "fc":
                launch(_restore_negative_zeros, device, [1], x, out)
        return
    node = _graph.prepared(node, shape, node.dtype, device)
    _graph.note_use(node)
    _launches.run(_fold_kernels.running, node, Stored(target), device, fold, axis)


@workunit
def _scan_floats(i: int, total: Acc[float], is_final: bool, x: Any, out: Any) -> None:
    total += x[i]
    if is_final:
        out[i] = total


@workunit
def _restore_negative_zeros(_: int, x: Any, out: Any) -> None:
    """A scan starts from a positive zero, which absorbs the negative ones at the start of `x`."""
    k = 0
    while k < len(x) and x[k] == 0 and np.signbit(x[k]):
        out[k] = x[k]
        k += 1


@workunit
def _scan_float32(i: int, total: Acc[np.float32], is_final: bool, x: Any, out: Any) -> None:
    total += x[i]
    if is_final:
        out[i] = total


@workunit
def _scan_integers(i: int, total: Acc[int], is_final: bool, x: Any, out: Any) -> None:
    total += int(x[i])
    if is_final:
        out[i] = total
