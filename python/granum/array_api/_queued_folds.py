"""Folds all of a large array on a GPU, and leaves the result there.

A launch with accumulators waits for its result, and the GPU then idles until the host has made the
next launch. Here teams fold pieces of the array and a second kernel joins them. Both are only
queued, so the host runs ahead until it reads the result.
"""

import functools
import math
from typing import Any, NamedTuple

from .._native import Window
from .._policies import AUTO, TeamPolicy
from . import _graph, _launches, _memory, _types
from ._devices import is_gpu
from ._fold_kernels import EXTREMES, MAX, MIN, PROD, SUM, Fold, along_rows, start_of_rows, team_fold
from ._graph import Device
from ._launches import Written, argument, box
from ._memory import Shape
from ._nodes import Node, Stored, blank, cast
from ._types import INT64, Type
from ._writer import Writer, indented

#: A smaller array is folded in less time than the second launch takes.
_LEAST_SIZE = 1 << 20
#: About this many teams fill a large GPU once. The second kernel has one work-group for them all.
_USUAL_PIECES, _MOST_PIECES = 1 << 10, 1 << 12
#: About the length from which a team gets a whole work-group.
_LEAST_PIECE = 1 << 12
#: Pieces start a multiple of this many elements apart, so that a warp reads whole cache lines.
_ALIGNMENT = 32
_UPDATES = {
    SUM: "total += value",
    PROD: "total *= value",
    MIN: "total = min(total, value)",
    MAX: "total = max(total, value)",
}


class _Pieces(NamedTuple):
    """Each of `rows` is folded in `across` pieces of `length` elements. The last may overlap."""

    rows: int
    across: int
    length: int


@functools.lru_cache(maxsize=256)
def _pieces(shape: Shape) -> _Pieces | None:
    size, width = math.prod(shape), math.prod(shape[start_of_rows(shape) :])
    if size < _LEAST_SIZE:
        return None
    length = min(-(-size // (_USUAL_PIECES * _LEAST_PIECE)) * _LEAST_PIECE, width)
    across = -(-width // length)
    # Even pieces overlap less.
    length = min(-(-width // (across * _ALIGNMENT)) * _ALIGNMENT, length)
    return (
        _Pieces(size // width, across, length) if size // width * across <= _MOST_PIECES else None
    )


def suit(shape: Shape, dtype: Type, device: Device) -> bool:
    """Whether `fold_all` is the way to fold such an array."""
    return _pieces(shape) is not None and dtype.kind != "c" and is_gpu(device)


def fold_all(
    fold: Fold, node: Node, shape: Shape, dtype: Type, device: Device, divisor: float | None
) -> Stored:
    """The total, divided and converted, or the place of the extreme, as the one element of `shape`.

    The caller holds the lock.
    """
    _graph.note_use(node)
    _launches.run(_of_pieces, node, None, device, fold)
    target = blank(shape, dtype)
    _launches.run(_of_partial_results, node, target, device, fold, divisor)
    return target


@functools.cache
def _partial_results(dtype: Type, device: Device, are_places: bool = False) -> Any:
    """Every fold uses the same memory, since the lock keeps its two launches together."""
    return argument(_memory.allocate((_MOST_PIECES,), dtype))


def _of_pieces(node: Node, _: None, device: Device, fold: Fold) -> Written:
    node, writer = cast(node, fold.working_type(node, device)), along_rows(node)
    pieces = _pieces(node.shape)
    assert pieces is not None
    along = writer.runs[-1]
    sizes = pieces.across, pieces.length, writer.size(along)
    across, length, width = (writer.parameter("n", it) for it in sizes)
    # With one length for all pieces, the schedule knows how many work-items should share each.
    lines = [
        f"row, piece = divmod(team.league_rank(), {across})",
        *(writer.unravel("row", writer.runs[0]) if pieces.rows > 1 else []),
        f"start = min(piece * {length}, {width} - {length})",
    ]
    body = [*writer.unravel("start + k", along), *writer.evaluate(node)]
    if fold in (SUM, PROD):
        lines.append(f"overlap = piece * {length} - start")
        identity = writer.parameter("s", fold.identity(node.dtype))
        body.append(f"value = value if k >= overlap else {identity}")
    values = f"{writer.parameter('x', _partial_results(node.dtype, device))}[team.league_rank()]"
    stores = [f"{values} = total"]
    if fold in EXTREMES:
        body.append("position = k")
        places = writer.parameter("x", _partial_results(INT64, device, are_places=True))
        place = f"row * {width} + start + total[1]"
        stores = [f"{values} = total[0]", f"{places}[team.league_rank()] = {place}"]
    lines += team_fold("total", fold, node.dtype, body, length)
    lines += ["if team.team_rank() == 0:", *indented(stores)]
    policy = TeamPolicy(device, pieces.rows * pieces.across, AUTO)
    return writer.finish(fold.name, policy, ["team: pk.TeamMember"], lines)


def _of_partial_results(
    node: Node, target: Window, device: Device, fold: Fold, divisor: float | None
) -> Written:
    """Plain loops over the teams' results, for one work-group to share."""
    dtype, pieces, writer = fold.working_type(node, device), _pieces(node.shape), Writer((), [], [])
    assert pieces is not None
    plain = EXTREMES.get(fold, fold)
    values = writer.parameter("x", _partial_results(dtype, device))
    loop = f"for k in range({writer.parameter('n', pieces.rows * pieces.across)}):"
    lines = [f"total = {writer.parameter('s', plain.identity(dtype))}"]
    body = [f"value = {values}[k]", _UPDATES[plain]]
    if plain in (MIN, MAX) and dtype.kind == "f":
        # `min` and `max` pass over a NaN, and a loop with `np.maximum` is not shared.
        body.append("nans += value if value != value else 0")
        lines += [f"nans = {writer.parameter('s', dtype.type(0))}", loop, *indented(body)]
        lines.append("total = nans if nans != nans else total")
    else:
        lines += [loop, *indented(body)]
    result = "total" if divisor is None else f"total / {writer.parameter('s', float(divisor))}"
    if fold in EXTREMES:
        places = writer.parameter("x", _partial_results(INT64, device, are_places=True))
        result, last = "first", writer.parameter("n", _types.limits(INT64)[1])
        search = [
            f"value, place = {values}[k], {places}[k]",
            f"first = min(first, place if (value == total) | (value != value) else {last})",
        ]
        lines += [f"first = {last}", loop, *indented(search)]
    lines.append(f"{writer.reshaped(target, 1)}[i] = {result}")
    # Work-items share a loop only if it may be reordered. There is no product to fuse with a sum.
    return writer.finish(f"join_{fold.name}", box(device, [1]), ["i"], lines, contract=True)
