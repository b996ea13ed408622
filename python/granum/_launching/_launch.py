"""The parts of a launch that are rare enough to be written in Python."""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any

from .. import _native
from .._decorators import unwrap
from .._interop import _foreign
from .._policies import ExecutionPolicy, MDRangePolicy, RangePolicy, TeamPolicy
from .._reflection import _declarations
from . import _reductions, _scratch


def as_policy(policy: Any) -> ExecutionPolicy:
    """The policy that a count, a range, a slice or a tuple of these stands for."""
    if isinstance(policy, ExecutionPolicy):
        return policy
    if isinstance(policy, tuple):
        axes = [_bounds(axis) for axis in policy]
        return MDRangePolicy([begin for begin, _ in axes], [end for _, end in axes])
    if isinstance(policy, range | slice):
        return RangePolicy(*_bounds(policy))
    try:
        return RangePolicy(0, policy)
    except TypeError:
        kind = type(policy).__name__
        hint = "; the policy comes before the workunit" if callable(policy) else ""
        raise TypeError(
            f"the policy must be an integer or a policy such as RangePolicy, not {kind}{hint}"
        ) from None


def _bounds(axis: Any) -> tuple[Any, Any]:
    if not isinstance(axis, range | slice):
        return 0, axis
    if axis.step not in (None, 1):
        remedy = "launch over the count, and compute the index in the kernel"
        raise ValueError(f"the indices of a launch go in steps of 1, not {axis.step}; {remedy}")
    begin = 0 if axis.start is None else axis.start
    if isinstance(axis, slice) and (axis.stop is None or min(begin, axis.stop) < 0):
        raise ValueError(
            "a launch has no length for a slice to count from: give both ends, as in "
            "`kernel[1 : len(a) - 1]`, or use a `range` for negative indices"
        )
    return begin, axis.stop


def function_of(workunit: object) -> FunctionType:
    """The plain function behind a launch's workunit."""
    function = unwrap(workunit)[0]
    if not isinstance(function, FunctionType):
        raise TypeError(f"the workunit must be a function or method, not {type(function).__name__}")
    return function


def parameter_roles(workunit: object) -> dict[str, str | None]:
    """The roles of a workunit's positional parameters, without a method's `self`."""
    roles = _declarations.parameter_roles(function_of(workunit))
    return dict(list(roles.items())[unwrap(workunit)[1] is not None :])


def positional_name(workunit: object, rank: int, position: int) -> str | None:
    """The parameter that takes a short launch's argument."""
    names = [name for name, role in list(parameter_roles(workunit).items())[rank:] if not role]
    return names[position] if position < len(names) else None


def with_scratch(
    policy: TeamPolicy,
    workunit: Any,
    positional: tuple[Any, ...] | None,
    keywords: dict[str, Any] | None,
) -> TeamPolicy:
    """The policy with the scratch memory that its workunits' decorators ask for."""
    keywords = keywords or {}
    if isinstance(workunit, list | tuple):
        for position, each in enumerate(workunit):
            policy = with_scratch(policy, each, None, keywords.get(f"args_{position}"))
        return policy
    if not (wanted := getattr(workunit, "_scratch", None)):
        return policy
    named = {positional_name(workunit, 1, at): value for at, value in enumerate(positional or ())}
    parameters = inspect.signature(function_of(workunit)).parameters.values()
    defaults = {it.name: it.default for it in parameters if it.default is not it.empty}
    given = {name: value for name, value in named.items() if name} | keywords
    return _scratch.reserve(policy, wanted, defaults | given)


def interpret(
    pattern: str,
    policy: Any,
    workunit: Any,
    positional: tuple[Any, ...] | None,
    keywords: dict[str, Any] | None,
    output: Any,
    initial: Any,
    carry: tuple[Any, ...] | None,
) -> _reductions.Partial:
    """Runs a launch in the Debug space."""
    from .. import _debug

    workunits = workunit if isinstance(workunit, list | tuple) else [workunit]
    for each in workunits:
        function_of(each)
    _native.fence()
    with _foreign.Staging() as on_host:
        positional = tuple(map(on_host, positional or ()))
        keywords = {name: on_host(value) for name, value in (keywords or {}).items()}
        launch = pattern, as_policy(policy), workunit, positional, keywords
        return _debug.launch_part(*launch, output=on_host(output), initial=initial, carry=carry)
