"""Policies: the iterations of a launch, and the space that runs them.

Constructors check and normalise their arguments, so that a launch only reads attributes.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from enum import Enum
from typing import Any, Self

import numpy as np

from ._spaces import ExecutionSpace, ExecutionSpaceInstance, defaults, request_of, resolve_space

_SPACES = (ExecutionSpace, ExecutionSpaceInstance)
_AUTOMATIC = -1


class _Auto(Enum):
    AUTO = "AUTO"


AUTO = _Auto.AUTO


def whole_number(value: Any, what: str) -> int:
    """`value` as an `int`, or a `TypeError` that names it. In `main`, `4.0` serves as well."""
    if defaults.is_in_main and isinstance(value, float | np.floating) and value.is_integer():
        return int(value)
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {type(value).__name__}") from None


def _bound(
    policy: str, names: Sequence[str], required: int, given: Sequence[Any], keywords: dict[str, Any]
) -> dict[str, Any]:
    """A policy's arguments by name. A space may come before the others."""
    has_space = len(given) > len(names) or (bool(given) and isinstance(given[0], _SPACES))
    order = ("space", *names) if has_space else names
    values = dict(zip(order, given, strict=False))
    for name in keywords:
        if name in values or name not in ("space", *names):
            raise TypeError(f"{policy} got an unknown or repeated argument {name!r}")
    values |= keywords
    if len(given) > len(order) or not all(name in values for name in names[:required]):
        form = ", ".join(names[:required]) + "".join(f"[, {name}]" for name in names[required:])
        raise ValueError(f"{policy} takes ([space,] {form}), not {tuple(given)!r}")
    return values


class ExecutionPolicy:
    """The base of all policies."""

    __slots__ = ()
    space: ExecutionSpace
    _request: object

    def _set_space(self, space: object) -> None:
        self.space, self._request = resolve_space(space), request_of(space)  # type: ignore[misc]

    def __repr__(self) -> str:
        names: tuple[str, ...] = self.__slots__
        parts = ", ".join(f"{name}={getattr(self, name)!r}" for name in names if name[0] != "_")
        return f"{type(self).__name__}({parts})"


class RangePolicy(ExecutionPolicy):
    """`RangePolicy([space,] begin, end)`: the indices of `range(begin, end)`."""

    __slots__ = ("_request", "begin", "end", "space")

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        # The plain forms skip the search by name, since programs make one for each launch.
        if keywords or len(arguments) not in (2, 3):
            given = _bound("RangePolicy", ("begin", "end"), 2, arguments, keywords)
            arguments = (given.get("space", ExecutionSpace.Default), given["begin"], given["end"])
        if len(arguments) == 3:
            self._set_space(arguments[0])
        else:
            self.space, self._request = defaults.space, defaults._request
        self.begin = whole_number(arguments[-2], "begin")
        self.end = whole_number(arguments[-1], "end")


class Iterate(Enum):
    """An order in which to walk the axes of a range. It is a hint: granum follows the arrays."""

    Default = "Default"
    Left = "Left"
    Right = "Right"


class Rank:
    """The number of axes of an `MDRangePolicy`, with hints for their order."""

    def __init__(
        self, n: int, iter_outer: Iterate = Iterate.Default, iter_inner: Iterate = Iterate.Default
    ) -> None:
        self.n = n
        self.iter_outer = iter_outer
        self.iter_inner = iter_inner


class MDRangePolicy(ExecutionPolicy):
    """A box of indices from `begin` up to `end`. The workunit takes one index per axis.

    The space may also come first, as in the other policies. Tiling and orders are hints.
    """

    __slots__ = ("_request", "begin", "end", "space", "tiling")

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        if arguments and isinstance(arguments[0], _SPACES):
            keywords["space"], arguments = arguments[0], arguments[1:]
        self._set(*arguments, **keywords)

    def _set(
        self,
        begin: Sequence[int],
        end: Sequence[int],
        tiling: Sequence[int] | None = None,
        space: object = ExecutionSpace.Default,
        iter_outer: Iterate = Iterate.Default,
        iter_inner: Iterate = Iterate.Default,
        rank: Rank | None = None,
    ) -> None:
        self._set_space(space)
        self.begin = [whole_number(bound, "each entry of begin") for bound in begin]
        self.end = [whole_number(bound, "each entry of end") for bound in end]
        self.tiling = tiling
        axes = len(self.begin)
        if len(self.end) != axes:
            raise ValueError(f"begin has {axes} entries, but end has {len(self.end)}")
        if rank is not None and rank.n != axes:
            raise ValueError(f"the rank is {rank.n}, but begin and end have {axes} entries")
        if not 1 <= axes <= 8:
            raise ValueError(f"a range has 1 to 8 axes, not {axes}")


class _Share:
    def __init__(self, value: Any) -> None:
        self.value = value


class PerTeam(_Share):
    """`PerTeam(bytes)` in `set_scratch_size`, or `PerTeam(team)` in `single`."""


class PerThread(_Share):
    """`PerThread(bytes)` in `set_scratch_size`, or `PerThread(team)` in `single`."""


def _size_or_automatic(size: Any, what: str) -> int:
    if not hasattr(size, "__index__") or size == _AUTOMATIC:
        return _AUTOMATIC
    if size < 1:
        raise ValueError(f"{what} must be at least 1, or pk.AUTO, not {size}")
    return operator.index(size)


class TeamPolicy(ExecutionPolicy):
    """`TeamPolicy([space,] league_size, team_size[, vector_length])`: a league of teams.

    The workunit takes a `TeamMember`. A size of `pk.AUTO` leaves the choice to granum, and reads
    back as -1.
    """

    __slots__ = (
        "_request",
        "_team_scratch",
        "_thread_scratch",
        "league_size",
        "space",
        "team_size",
        "vector_length",
    )

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        names = ("league_size", "team_size", "vector_length")
        given = _bound("TeamPolicy", names, 2, arguments, keywords)
        self._set_space(given.get("space", ExecutionSpace.Default))
        self.league_size = whole_number(given["league_size"], "league_size")
        self.team_size = _size_or_automatic(given["team_size"], "team_size")
        self.vector_length = _size_or_automatic(given.get("vector_length"), "vector_length")
        self._team_scratch = [0, 0]
        self._thread_scratch = [0, 0]

    def set_scratch_size(self, level: int, *sizes: PerTeam | PerThread) -> Self:
        """Reserves bytes of scratch memory at level 0 or 1, and returns the policy."""
        if level not in (0, 1):
            raise ValueError(f"the scratch level must be 0 or 1, not {level!r}")
        for size in sizes:
            if not isinstance(size, _Share):
                raise TypeError(f"expected pk.PerTeam(bytes) or pk.PerThread(bytes), not {size!r}")
            count = whole_number(size.value, "a scratch size")
            if count < 0:
                raise ValueError(f"a scratch size cannot be negative, but it is {count}")
            levels = self._team_scratch if isinstance(size, PerTeam) else self._thread_scratch
            levels[level] = count
        return self


class NestedPolicy(ExecutionPolicy):
    """A range inside a team's workunit. Only the Debug space makes objects of these classes."""

    def __init__(self, team: Any, *bounds: int) -> None:
        self.team = team
        self.bounds = bounds


class TeamThreadRange(NestedPolicy):
    """`TeamThreadRange(team, [begin,] end)`: indices shared among the threads of a team."""


class ThreadVectorRange(NestedPolicy):
    """`ThreadVectorRange(team, [begin,] end)`: indices shared among the lanes of one thread."""


class TeamThreadMDRange(NestedPolicy):
    """`TeamThreadMDRange(team, n0, n1, ...)`: a box of indices shared among a team's threads."""
