"""The scratch memory that `@workunit(scratch=...)` reserves at each launch."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from .._annotations import scratch_bytes
from .._policies import TeamPolicy, whole_number


class Request(NamedTuple):
    element: Any
    #: A number of elements, or what computes it from the launch.
    size: int | Callable[[Any], int]
    level: int = 0


def requests(scratch: Iterable[tuple[Any, ...]]) -> tuple[Request, ...]:
    """Checks the decorator's option."""
    try:
        found = tuple(Request(*entry) for entry in scratch)
        for request in found:
            scratch_bytes(request.element, ())
    except TypeError:
        form = "a list of (dtype, size) or (dtype, size, level)"
        raise TypeError(f"`scratch` must be {form}, not {scratch!r}") from None
    for request in found:
        if request.level not in (0, 1):
            raise ValueError(f"the scratch level must be 0 or 1, not {request.level!r}")
    return found


def reserve(
    policy: TeamPolicy, wanted: tuple[Request, ...], arguments: Mapping[str, Any]
) -> TeamPolicy:
    """A copy of the policy, with that much more scratch for each team."""
    attributes = {
        "space": policy.space,
        "league_size": policy.league_size,
        # An automatic team is one thread to its kernel.
        "team_size": max(policy.team_size, 1),
        "vector_length": max(policy.vector_length, 1),
    }
    launch = SimpleNamespace(**{**attributes, **arguments})
    larger = copy.copy(policy)
    larger._team_scratch = list(policy._team_scratch)
    for element, size, level in wanted:
        count = whole_number(size(launch) if callable(size) else size, "a scratch size")
        if count < 0:
            raise ValueError(f"a scratch size cannot be negative, but it is {count}")
        larger._team_scratch[level] += scratch_bytes(element, (count,))
    return larger
