"""Launches over a global range. Each rank runs the indices whose elements it owns."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from types import FunctionType
from typing import Any, NamedTuple

from mpi4py import MPI

from .. import _native
from .._decorators import unwrap
from .._launching._launch import as_policy, function_of
from .._launching._reductions import check_initial, finish
from .._policies import MDRangePolicy, RangePolicy
from .._spaces import ExecutionSpace
from . import _partition, _scan
from ._agreement import Group, group_of
from ._view import View

#: How far into tuples, records and functors a view is looked for.
_DEEPEST_VIEW = 3


class _Launch(NamedTuple):
    """One rank's part of a launch."""

    label: tuple[str | None, ...]
    policy: RangePolicy | MDRangePolicy
    workunit: Any
    #: The initial value or the output.
    last: Any
    comm: MPI.Intracomm
    group: Group


def parallel_for(*arguments: Any, **keywords: Any) -> None:
    """`granum.parallel_for` over a global range, with global indices. Every rank must call it.

    A rank runs the indices that it owns of the workunit's distributed views, or an equal share if
    there are none.
    """
    label, policy, workunit, output, _, group = _share(arguments, keywords)
    group.run(
        "parallel_for", lambda: _native.parallel_for(*label, policy, workunit, output, **keywords)
    )


def parallel_reduce(*arguments: Any, **keywords: Any) -> Any:
    """`granum.parallel_reduce` over a global range. Every rank calls it and gets the result."""
    _, policy, workunit, initial, comm, group = _share(arguments, keywords)
    if initial is not None:
        check_initial(initial)
    own = group.run(
        "parallel_reduce",
        lambda: _native.launch_part("reduce", policy, workunit, keywords, initial, None),
    )
    return finish(own.reductions, comm.allreduce(own.parts, own.join), own.initial)


def parallel_scan(*arguments: Any, **keywords: Any) -> Any:
    """`granum.parallel_scan` over a global range. Every rank calls it and gets the total."""
    _, policy, workunit, initial, comm, group = _share(arguments, keywords)
    if not isinstance(policy, RangePolicy):
        raise TypeError("a scan takes a count or a RangePolicy")
    if comm.size == 1:
        return _native.parallel_scan(policy, workunit, initial, **keywords)
    if initial is not None:
        check_initial(initial)
    own = _scan.scan(policy, workunit, initial, keywords, comm, group)
    return finish(own.reductions, comm.bcast(own.parts, comm.size - 1), own.initial)


def _share(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> _Launch:
    label = arguments[:1] if len(arguments) > 2 and isinstance(arguments[0], str | None) else ()
    if len(arguments) - len(label) not in (2, 3):
        raise ValueError("a launch takes ([label,] policy, workunit, **arguments)")
    policy, workunit, last = (*arguments, None)[len(label) :][:3]
    policy = as_policy(policy)
    if isinstance(policy, RangePolicy):
        begin, end = [policy.begin], [policy.end]
    elif isinstance(policy, MDRangePolicy):
        begin, end = list(policy.begin), list(policy.end)
    else:
        raise TypeError(f"only a range can be shared among ranks, not a {type(policy).__name__}")

    views = _views_among([*keywords.values(), last, *_captured(workunit)], _DEEPEST_VIEW)
    comm: MPI.Intracomm = views[0].comm if views else MPI.COMM_WORLD
    group = views[0]._group if views else group_of(comm)
    if views:
        _clip(begin, end, views)
    else:
        (starts,) = _partition.cut([max(end[0] - begin[0], 0)], [comm.size])
        begin[0], end[0] = begin[0] + starts[comm.rank], begin[0] + starts[comm.rank + 1]
    for view in views:
        view._space = policy.space
    is_range = isinstance(policy, RangePolicy)
    part = _policy(is_range, policy.space, policy._request, tuple(begin), tuple(end))
    return _Launch(label, part, workunit, last, comm, group)


@functools.lru_cache(maxsize=256)
def _policy(
    is_range: bool,
    space: ExecutionSpace,
    request: object,
    begin: tuple[int, ...],
    end: tuple[int, ...],
) -> RangePolicy | MDRangePolicy:
    part = RangePolicy(space, *begin, *end) if is_range else MDRangePolicy(space, begin, end)
    part._request = request
    return part


def _captured(workunit: Any) -> list[Any]:
    """A workunit's functor, and the values of its outer names."""
    function, receiver, _ = unwrap(workunit)
    if not isinstance(function, FunctionType):
        function = function_of(function)
    named = map(function.__globals__.get, function.__code__.co_names)
    values = [receiver, *(value for value in named if isinstance(value, View))]
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            values.append(cell.cell_contents)
    return values


def _views_among(values: Iterable[Any], depth: int) -> list[View]:
    views = []
    for value in values:
        if isinstance(value, View):
            views.append(value)
        elif depth and isinstance(value, (tuple, list)):
            views += _views_among(value, depth - 1)
        elif depth and hasattr(value, "__dict__") and not callable(value):
            views += _views_among(vars(value).values(), depth - 1)
    return views


def _clip(begin: list[int], end: list[int], views: list[View]) -> None:
    """Narrows a range to this rank's block. What lies beyond an edge goes to the ranks there."""
    view = views[0]
    for other in views[1:]:
        is_same_job = view.comm.Compare(other.comm) in (MPI.IDENT, MPI.CONGRUENT)
        if other._inner_cuts != view._inner_cuts or not is_same_job:
            raise ValueError(
                f"the views of a launch must be cut alike, unlike {view!r} and {other!r}; "
                "give them the same `comm` and `ranks`, and the same extents where they are cut"
            )
    coordinates = view.comm.coords
    for axis, inner in view._inner_cuts.items():
        if axis >= len(begin):
            raise ValueError(
                f"{view!r} is cut along axis {axis}, for which the range has no index; "
                "keep that axis whole with `ranks=`"
            )
        if coordinates[axis] > 0:
            begin[axis] = max(begin[axis], view.block[axis].start)
        if coordinates[axis] < len(inner):
            end[axis] = min(end[axis], view.block[axis].stop)
