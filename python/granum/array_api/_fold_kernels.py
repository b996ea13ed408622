"""The kinds of fold, and the shapes of kernel that compute them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._native import Window
from .._policies import AUTO, TeamPolicy
from . import _operations, _types
from ._graph import Device
from ._launches import Written, box
from ._memory import Shape
from ._nodes import Node, cast
from ._types import Type
from ._writer import Writer, indented, innermost

#: A whole array is folded in rows of at least this length, so that broadcasting costs little.
_LEAST_ROW = 512
#: A short expression is read at several places at once, where each step waits for the last.
_STREAMS, _MOST_REPEATED_NODES, _MOST_SWEPT_NODES = 4, 5, 13
_SWEEP_WIDTH = 4096
#: Below this, counts and positions take 32 bits, of which a register holds twice as many.
MOST_IN_32_BITS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Fold:
    """There is one of each kind, so caches can hash it by identity."""

    name: str
    #: The element-wise operation that joins two values.
    operation: str
    accumulator: str
    update: str

    def working_type(self, node: Node, device: Device) -> Type:
        dtype = node.dtype
        if self.accumulator in ("Acc", "Prod"):
            if dtype.kind == "b" and math.prod(node.shape) <= MOST_IN_32_BITS:
                return _types.INT32
            widest = _types.WIDEST[dtype.kind]
            return dtype if dtype == widest else _types.available(widest, device)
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


def start_of_rows(shape: Shape) -> int:
    """The first of the axes that make up a row, when a whole array is folded."""
    axes = range(len(shape))
    return max((axis for axis in axes if math.prod(shape[axis:]) >= _LEAST_ROW), default=0)


def along_rows(node: Node) -> Writer:
    """A writer whose last group is a row. The other axes are a group too if there are more rows."""
    axes, split = range(len(node.shape)), start_of_rows(node.shape)
    groups = [axes[:split], axes[split:]] if math.prod(node.shape[:split]) > 1 else [axes]
    return Writer(node.shape, groups, node.windows)


def of_whole(node: Node, _: None, device: Device, fold: Fold) -> Written:
    node, writer = cast(node, fold.working_type(node, device)), along_rows(node)
    indices, extents, lines = writer.loops(writer.runs)
    body = writer.evaluate(node)
    if fold in EXTREMES:
        start = f"{indices[0]} * {writer.parameter('n', extents[1])} + " if indices[1:] else ""
        body.append(f"position = {start}{indices[-1]}")
    lines += body
    is_short = len(node.walk()) <= _MOST_REPEATED_NODES
    # Zeros of either sign tie, so a long expression of floats must take the same order.
    if fold not in (SUM, PROD) and (is_short or (fold in (MIN, MAX) and node.dtype.kind == "f")):
        # The stretches may overlap, which changes no extreme.
        step = extents[-1] // _STREAMS
        extents[-1] -= (_STREAMS - 1) * step
        advance = f"{indices[-1]} += {writer.parameter('n', step)}"
        joined = [fold.keep(), *lines, *fold.choose(node.dtype)]
        if is_short:
            lines += [advance, *joined] * (_STREAMS - 1)
        else:
            start = f"value = {writer.parameter('s', fold.identity(node.dtype))}"
            lines = [start, f"for _ in range({_STREAMS}):", *indented([*joined, advance])]
    lines += fold.join(node.dtype)
    leading = [*indices, fold.parameter(node.dtype)]
    return writer.finish(fold.name, box(device, extents), leading, lines)


class Pieces(NamedTuple):
    """Each line is folded in `number` pieces of at most `length` elements."""

    number: int
    length: int
    divisor: float | None = None

    def result(self, writer: Writer) -> str:
        """What is stored for `total`."""
        scale = "" if self.divisor is None else f" / {writer.parameter('s', float(self.divisor))}"
        return f"total{scale}"


def _along(axes: Shape, node: Node) -> Writer:
    """A writer whose groups are the other axes and these."""
    kept = [axis for axis in range(len(node.shape)) if axis not in axes]
    return Writer(node.shape, [kept, axes], node.windows)


def by_loops(
    node: Node, target: Window, device: Device, fold: Fold, axes: Shape, pieces: Pieces
) -> Written:
    node, writer = cast(node, fold.working_type(node, device)), _along(axes, node)
    kept, folded = writer.runs
    indices, extents, lines = writer.loops(innermost(kept, 2))
    body = [*writer.unravel("k", folded), *writer.evaluate(node), fold.step(node.dtype)]
    end, step = (writer.parameter("n", it) for it in (writer.size(folded), pieces.number))
    totals = writer.reshaped(target, pieces.number, *extents)
    lines += [
        f"total = {writer.parameter('s', fold.identity(node.dtype))}",
        f"for k in range(piece, {end}, {step}):",
        *indented(body),
        f"{totals}[piece, {', '.join(indices)}] = {pieces.result(writer)}",
    ]
    policy = box(device, [pieces.number, *extents])
    return writer.finish(fold.name, policy, ["piece", *indices], lines)


def by_sweeps(
    node: Node, target: Window, device: Device, fold: Fold, axes: Shape, pieces: Pieces
) -> Written:
    """Each team sweeps along rows, from a few streams at once, into totals that stay in cache."""
    node, writer = cast(node, fold.working_type(node, device)), _along(axes, node)
    (*outer, inner), folded = writer.runs
    rows, width, length = writer.size(outer), writer.extents[inner], writer.size(folded)
    blocks, stream = -(-width // _SWEEP_WIDTH), -(-length // _STREAMS)
    sizes = rows, blocks, width, pieces.length // _STREAMS, stream, length
    n_rows, n_blocks, n_width, n_steps, n_stream, n = (writer.parameter("n", it) for it in sizes)
    total = f"{writer.reshaped(target, pieces.number, rows, width)}[piece, row, i{inner}]"
    body = [*writer.unravel(f"min(k, {n} - 1)", folded), *writer.evaluate(node)]
    body += [f"{fold.step(node.dtype)} if k < {n} else total", f"k += {n_stream}"]
    # A long expression takes the streams one by one, in the same order.
    at_once = _STREAMS if len(node.walk()) <= _MOST_SWEPT_NODES else 1
    columns = "pk.TeamThreadRange(team, start, stop)"
    step = [f"k, total = first + stream * {n_stream}, {total}", *body * at_once, f"{total} = total"]
    sweep = [f"def step(i{inner}):", *indented(step), f"pk.parallel_for({columns}, step)"]
    lines = [
        f"rest, block = divmod(team.league_rank(), {n_blocks})",
        f"piece, row = divmod(rest, {n_rows})",
        *(writer.unravel("row", outer) if outer else []),
        f"start, stop = block * {_SWEEP_WIDTH}, min((block + 1) * {_SWEEP_WIDTH}, {n_width})",
        f"def clear(i{inner}):",
        f"    {total} = {writer.parameter('s', fold.identity(node.dtype))}",
        f"pk.parallel_for({columns}, clear)",
        f"for first in range(piece * {n_steps}, min((piece + 1) * {n_steps}, {n_stream})):",
        *indented([f"for stream in range(0, {_STREAMS}, {at_once}):", *indented(sweep)]),
    ]
    policy = TeamPolicy(device, pieces.number * rows * blocks, AUTO)
    return writer.finish(fold.name, policy, ["team: pk.TeamMember"], lines)


def by_teams(
    node: Node, target: Window, device: Device, fold: Fold, axes: Shape, pieces: Pieces
) -> Written:
    node, writer = cast(node, fold.working_type(node, device)), _along(axes, node)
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
        lines += team_fold("best", EXTREMES[fold], node.dtype, body)
        lines += team_fold("total", MIN, _types.INT32, search)
    else:
        lines += team_fold("total", fold, node.dtype, body)
    # All of a team's threads store its total. Behind a test of the rank, the compiler could not see
    # that every element is written, and a GPU would clear the target first with a further command.
    totals = writer.reshaped(target, pieces.number * rows)
    lines.append(f"{totals}[team.league_rank()] = {pieces.result(writer)}")
    policy = TeamPolicy(device, pieces.number * rows, AUTO)
    return writer.finish(fold.name, policy, ["team: pk.TeamMember"], lines)


def team_fold(
    result: str, fold: Fold, dtype: Type, body: list[str], bounds: str = "start, stop"
) -> list[str]:
    """The lines that fold the `value` of `body` for each `k` in the range of `bounds`."""
    launch = f"pk.parallel_reduce(pk.TeamThreadRange(team, {bounds}), {result}_step)"
    lines = [f"def {result}_step(k, {fold.parameter(dtype)}):", *indented(body + fold.join(dtype))]
    if dtype.kind == "c":
        return [*lines, f"parts = {launch}", f"{result} = complex(parts[0], parts[1])"]
    return [*lines, f"{result} = {launch}"]


def running(node: Node, target: Window, device: Device, fold: Fold, axis: int) -> Written:
    shape, working = node.shape, fold.working_type(node, device)
    node = cast(node, working)
    groups = [range(axis), range(axis + 1, len(shape)), [axis]]
    writer = Writer(shape, groups, [target, *node.windows])
    before, after, along = writer.runs
    # The longer loop goes inside, where the lanes are.
    loops = [before, after] if writer.size(after) > 1 else [after, before]
    indices, extents, opening = writer.loops(loops)
    body = [*writer.unravel("k", along), *writer.evaluate(node), fold.step(working)]
    body.append(f"{writer.element(target)} = total")
    # Adding to a negative zero changes nothing, while a positive one would absorb a first -0.0.
    start = -fold.identity(working) if fold is SUM else fold.identity(working)
    opening.append(f"total = {writer.parameter('s', start)}")
    opening.append(f"for k in range({writer.parameter('n', shape[axis])}):")
    lines = opening + indented(body)
    return writer.finish(f"cumulative_{fold.name}", box(device, extents), indices, lines)
