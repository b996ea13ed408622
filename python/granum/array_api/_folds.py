"""Kernels that fold an expression along axes: reductions and running totals.

The order of a fold depends on the shape alone, and never on the layout or on what is fused into
it. Sums and products accumulate in 64 bits.
"""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from .._annotations import Acc
from .._native import Window, parallel_scan
from .._policies import AUTO, RangePolicy, TeamPolicy
from . import _graph, _launches, _memory, _operations, _types
from ._graph import TINY, Device
from ._launches import Input, Written, argument, box, workunit
from ._memory import Shape
from ._nodes import Node, Number, Stored, cast
from ._types import Type
from ._writer import Writer, indented

#: A whole array is folded in rows of at least this length, so that broadcasting costs little.
_LEAST_ROW = 512
#: Shorter rows are not worth a team's threads or lanes.
_LEAST_TEAM_ROW = 32
#: With fewer rows than this, each is cut into pieces for several teams.
_ENOUGH_TEAMS, _TEAM_PIECE = 256, 1 << 16
#: Long columns are folded in pieces of a few rows, spread evenly. Successive pieces then read a few
#: unbroken streams, which prefetchers can follow.
_COLUMN_PIECE, _LEAST_CUT_SIZE = 8, 1 << 21
#: So is any line that would keep one work-item busy for long.
_LONGEST_LOOP = 1 << 12
#: The search for an extreme waits on each comparison, so a short one reads several places at once.
_STREAMS, _MOST_REPEATED_NODES = 4, 4
_LEAST_PARALLEL_SCAN = 1 << 14
#: Below this, counts and positions take 32 bits, of which a register holds twice as many.
_MOST_IN_32_BITS = 2**31 - 1


class Fold(NamedTuple):
    name: str
    #: The element-wise operation that joins two values.
    operation: str
    accumulator: str
    update: str

    def working_type(self, node: Node) -> Type:
        dtype = node.dtype
        if self.accumulator in ("Acc", "Prod"):
            if dtype.kind == "b" and math.prod(node.shape) <= _MOST_IN_32_BITS:
                return _types.INT32
            return _types.WIDEST[dtype.kind]
        return _types.UINT8 if dtype.kind == "b" else dtype

    def identity(self, dtype: Type) -> Any:
        if self.accumulator in ("Acc", "Prod"):
            return dtype.type(self.accumulator == "Prod")
        if dtype.kind == "f":
            return dtype.type(np.inf if self is MIN else -np.inf)
        return dtype.type(np.iinfo(dtype).max if self is MIN else np.iinfo(dtype).min)

    def has_accumulators(self, dtype: Type) -> bool:
        """They hold real numbers: a complex sum takes two, and a complex product a loop."""
        return dtype.kind != "c" or self is SUM

    def parameter(self, dtype: Type) -> str:
        annotation = f"pk.{self.accumulator}[np.{_types.name(_types.part(dtype))}]"
        names = ["real", "imag"] if dtype.kind == "c" else ["total"]
        return ", ".join(f"{name}: {annotation}" for name in names)

    def join(self, dtype: Type) -> list[str]:
        """The lines that join `value` into the accumulators."""
        return ["real += value.real", "imag += value.imag"] if dtype.kind == "c" else [self.update]

    def step(self, dtype: Type) -> str:
        """The line that joins `value` into a plain local."""
        return "total = " + _operations.typed(self.operation, dtype).code.format("total", "value")

    def keep(self) -> str:
        """The line that puts `value` aside for `choose`."""
        return "kept, place = value, position" if "position" in self.update else "kept = value"

    def choose(self, dtype: Type) -> list[str]:
        """The lines that bring back the value put aside, unless this one is more extreme."""
        if "position" not in self.update:
            return [
                "value = " + _operations.typed(self.operation, dtype).code.format("kept", "value")
            ]
        beaten = "kept <= value" if self is ARGMIN else "kept >= value"
        return [
            f"stays = ({beaten}) | (kept != kept)",
            "value, position = kept if stays else value, place if stays else position",
        ]


SUM = Fold("sum", "add", "Acc", "total += value")
PROD = Fold("prod", "multiply", "Prod", "total *= value")
MIN = Fold("min", "minimum", "Min", "total.join(value)")
MAX = Fold("max", "maximum", "Max", "total.join(value)")
ARGMIN = Fold("argmin", "minimum", "MinLoc", "total.join(value, position)")
ARGMAX = Fold("argmax", "maximum", "MaxLoc", "total.join(value, position)")
EXTREMES = {ARGMIN: MIN, ARGMAX: MAX}


def reduce(
    fold: Fold, node: Node, axes: Shape, dtype: Type, device: Device, divisor: float | None = None
) -> Node:
    """Folds the ascending `axes` away, divides, and converts to `dtype`. `node` is not empty."""
    shape = node.shape
    kept = tuple(axis for axis in range(len(shape)) if axis not in axes)
    result = tuple(shape[axis] for axis in kept)
    if math.prod(result) == 1 and fold.has_accumulators(node.dtype):
        total = number(fold, node, dtype, device, divisor).value
        return Stored(_memory.share(np.array(total, ndmin=len(result))))
    if math.prod(shape) <= TINY:
        node = _in_rows(node, kept + axes, device)
        axes = tuple(range(len(kept), len(shape)))
    rows, length = math.prod(result), math.prod(node.shape[axis] for axis in axes)
    last = max((axis for axis, extent in enumerate(node.shape) if extent > 1), default=0)
    has_teams = last in axes and length >= _LEAST_TEAM_ROW and rows * length > TINY
    has_teams &= fold.has_accumulators(node.dtype)
    if has_teams:
        piece = length if rows >= _ENOUGH_TEAMS else _TEAM_PIECE
    else:
        is_large = rows * length >= _LEAST_CUT_SIZE and last not in axes
        is_cut = length > (4 * _COLUMN_PIECE if is_large else _LONGEST_LOOP)
        piece = _COLUMN_PIECE if is_cut else length
    pieces = -(-length // piece)
    write = _fold_by_teams if has_teams else _fold_by_loops
    _graph.note_use(node)
    if pieces == 1:
        target = _memory.allocate(result, dtype)
        _launches.run(write, node, target, device, fold, axes, _Pieces(1, piece, divisor))
        return Stored(target)
    partial = _memory.allocate((pieces, *result), fold.working_type(node))
    _launches.run(write, node, partial, device, fold, axes, _Pieces(pieces, piece, None))
    return reduce(fold, Stored(partial), (0,), dtype, device, divisor)


def number(fold: Fold, node: Node, dtype: Type, device: Device, divisor: float | None) -> Number:
    """As `reduce`, for all axes, where the fold `has_accumulators`."""
    total = whole(fold, node, device)
    if node.dtype.kind == "c":
        total = complex(*(part / (divisor or 1) for part in total))
    elif divisor is not None:
        total /= divisor
    if dtype.kind in "iu":
        # An integer wraps.
        return Number(np.uint64(total % 2**64).astype(dtype))
    return Number(_types.number(total, dtype))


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
    return _launches.run(_fold_whole, node, None, device, fold)


def _fold_whole(node: Node, _: None, device: Device, fold: Fold) -> Written:
    node, shape = cast(node, fold.working_type(node)), node.shape
    axes = range(len(shape))
    split = max((axis for axis in axes if math.prod(shape[axis:]) >= _LEAST_ROW), default=0)
    groups = [axes[:split], axes[split:]] if math.prod(shape[:split]) > 1 else [axes]
    writer = Writer(shape, groups, node.windows)
    indices, extents, lines = writer.loops(writer.runs)
    body = writer.evaluate(node)
    if fold in EXTREMES:
        start = f"{indices[0]} * {writer.parameter('n', extents[1])} + " if indices[1:] else ""
        body.append(f"position = {start}{indices[-1]}")
    lines += body
    if fold not in (SUM, PROD) and len(node.below) <= _MOST_REPEATED_NODES:
        # The stretches may overlap, which changes no extreme.
        step = extents[-1] // _STREAMS
        extents[-1] -= (_STREAMS - 1) * step
        advance = f"{indices[-1]} += {writer.parameter('n', step)}"
        again = [fold.keep(), advance, *lines, *fold.choose(node.dtype)]
        lines += again * (_STREAMS - 1)
    lines += fold.join(node.dtype)
    leading = [*indices, fold.parameter(node.dtype)]
    return writer.finish(fold.name, box(device, extents), leading, lines)


class _Pieces(NamedTuple):
    """Each line is folded in `number` pieces of at most `length` elements."""

    number: int
    length: int
    divisor: float | None

    def store(self, writer: Writer, target: Window, indices: list[str], extents: list[int]) -> str:
        """The line that stores `total`."""
        shaped = Input(target, operator.methodcaller("reshape", self.number, *extents))
        scale = "" if self.divisor is None else f" / {writer.parameter('s', float(self.divisor))}"
        return f"{writer.parameter('x', shaped)}[piece, {', '.join(indices)}] = total{scale}"


def _along(axes: Shape, node: Node) -> Writer:
    """A writer whose groups are the other axes and these."""
    kept = [axis for axis in range(len(node.shape)) if axis not in axes]
    return Writer(node.shape, [kept, axes], node.windows)


def _fold_by_loops(
    node: Node, target: Window, device: Device, fold: Fold, axes: Shape, pieces: _Pieces
) -> Written:
    node, writer = cast(node, fold.working_type(node)), _along(axes, node)
    kept, folded = writer.runs
    indices, extents, lines = writer.loops(_graph.innermost(kept, 2))
    body = [*writer.unravel("k", folded), *writer.evaluate(node), fold.step(node.dtype)]
    end, step = (writer.parameter("n", it) for it in (writer.size(folded), pieces.number))
    lines += [
        f"total = {writer.parameter('s', fold.identity(node.dtype))}",
        f"for k in range(piece, {end}, {step}):",
        *indented(body),
        pieces.store(writer, target, indices, extents),
    ]
    policy = box(device, [pieces.number, *extents])
    return writer.finish(fold.name, policy, ["piece", *indices], lines)


def _fold_by_teams(
    node: Node, target: Window, device: Device, fold: Fold, axes: Shape, pieces: _Pieces
) -> Written:
    node, writer = cast(node, fold.working_type(node)), _along(axes, node)
    kept, folded = writer.runs
    rows = writer.size(kept)
    length, end = (writer.parameter("n", it) for it in (pieces.length, writer.size(folded)))
    body = [*writer.unravel("k", folded), *writer.evaluate(node)]
    lines = [
        f"piece, row = divmod(team.league_rank(), {writer.parameter('n', rows)})",
        *writer.unravel("row", kept),
        f"start, stop = piece * {length}, min(piece * {length} + {length}, {end})",
    ]
    if fold in EXTREMES:
        # Two plain folds, the second from the cache, beat one that tracks the place.
        is_best = "(value == best) | (value != value)"
        search = [*body, f"value = np.int32(k) if {is_best} else np.int32(stop)"]
        lines += _team_fold("best", EXTREMES[fold], node.dtype, body)
        lines += _team_fold("total", MIN, _types.INT32, search)
    else:
        lines += _team_fold("total", fold, node.dtype, body)
    lines += [
        "if team.team_rank() == 0:",
        *indented([pieces.store(writer, target, ["row"], [rows])]),
    ]
    policy = TeamPolicy(device, pieces.number * rows, AUTO)
    return writer.finish(fold.name, policy, ["team: pk.TeamMember"], lines)


def _team_fold(result: str, fold: Fold, dtype: Type, body: list[str]) -> list[str]:
    """The lines that fold the `value` of `body` for each `k` from `start` to `stop`."""
    launch = f"pk.parallel_reduce(pk.TeamThreadRange(team, start, stop), {result}_step)"
    lines = [f"def {result}_step(k, {fold.parameter(dtype)}):", *indented(body + fold.join(dtype))]
    if dtype.kind == "c":
        return [*lines, f"parts = {launch}", f"{result} = complex(parts[0], parts[1])"]
    return [*lines, f"{result} = {launch}"]


def has_rows_for_teams(shape: Shape) -> bool:
    """Whether `places_in_rows` suits an array."""
    return (
        math.prod(shape[:-1]) >= _ENOUGH_TEAMS and _LEAST_TEAM_ROW <= shape[-1] <= _MOST_IN_32_BITS
    )


def places_in_rows(fold: Fold, node: Node, device: Device) -> Window:
    """`ARGMIN` or `ARGMAX` along the last axis."""
    target, last = _memory.allocate(node.shape[:-1], _types.INT64), len(node.shape) - 1
    _graph.note_use(node)
    pieces = _Pieces(1, node.shape[last], None)
    _launches.run(_fold_by_teams, node, target, device, fold, (last,), pieces)
    return target


def accumulate(fold: Fold, node: Node, axis: int, target: Window, device: Device) -> None:
    """Stores the running totals along `axis` in `target`. `node` is not empty."""
    shape, size = node.shape, math.prod(node.shape)
    working = fold.working_type(node)
    if fold is SUM and size == shape[axis] >= _LEAST_PARALLEL_SCAN:
        stored = node if isinstance(node, Stored) else _graph.evaluate(node, device)
        scan = _scan_floats if working.kind in "fc" else _scan_integers
        lines = (_memory.parts(it.derive(np.squeeze)) for it in (stored.window, target))
        for x, out in zip(*lines, strict=True):
            parallel_scan(RangePolicy(device, 0, size), scan, x=argument(x), out=argument(out))
        return
    node = _graph.prepared(node, shape, node.dtype, device)
    _graph.note_use(node)
    _launches.run(_accumulate_by_loops, node, target, device, fold, axis)


def _accumulate_by_loops(
    node: Node, target: Window, device: Device, fold: Fold, axis: int
) -> Written:
    shape, working = node.shape, fold.working_type(node)
    node = cast(node, working)
    groups = [range(axis), range(axis + 1, len(shape)), [axis]]
    writer = Writer(shape, groups, [target, *node.windows])
    before, after, along = writer.runs
    # The longer loop goes inside, where the lanes are.
    loops = [before, after] if writer.size(after) > 1 else [after, before]
    indices, extents, opening = writer.loops(loops)
    body = [*writer.unravel("k", along), *writer.evaluate(node), fold.step(working)]
    body.append(f"{writer.element(target)} = total")
    opening.append(f"total = {writer.parameter('s', fold.identity(working))}")
    opening.append(f"for k in range({writer.parameter('n', shape[axis])}):")
    lines = opening + indented(body)
    return writer.finish(f"cumulative_{fold.name}", box(device, extents), indices, lines)


@workunit
def _scan_floats(i: int, total: Acc[float], is_final: bool, x: Any, out: Any) -> None:
    total += x[i]
    if is_final:
        out[i] = total


@workunit
def _scan_integers(i: int, total: Acc[int], is_final: bool, x: Any, out: Any) -> None:
    total += int(x[i])
    if is_final:
        out[i] = total
