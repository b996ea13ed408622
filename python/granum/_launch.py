"""The parts of a launch that are rare enough to be written in Python."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from . import _declarations, _foreign, _native
from ._decorators import unwrap
from ._policies import ExecutionPolicy, MDRangePolicy, RangePolicy

_JOINS: dict[str | None, Callable[[Any, Any], Any]] = {
    None: operator.add,
    "Acc": operator.add,
    "Prod": operator.mul,
    "Min": lambda result, initial: np.minimum(result, initial).item(),
    "Max": lambda result, initial: np.maximum(result, initial).item(),
}


def as_policy(policy: Any) -> ExecutionPolicy:
    """The policy that a count or a shape stands for."""
    if isinstance(policy, ExecutionPolicy):
        return policy
    if isinstance(policy, tuple):
        return MDRangePolicy([0] * len(policy), policy)
    try:
        return RangePolicy(0, policy)
    except TypeError:
        kind = type(policy).__name__
        raise TypeError(
            f"the policy must be an integer or a policy such as RangePolicy, not {kind}"
        ) from None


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


def joiner(workunit: Any, initial: Any) -> Callable[[Any], Any]:
    """What joins a reduction's result with its initial value."""
    if not isinstance(initial, numbers.Real):
        kind = type(initial).__name__
        raise TypeError(f"the initial value must be a number, not {kind}; arguments go by keyword")
    last = workunit[-1] if isinstance(workunit, list | tuple) and workunit else workunit
    reducers = [role for role in parameter_roles(last).values() if role not in (None, "TeamMember")]
    join = _JOINS.get(reducers[0] if reducers else None)

    def joined(result: Any) -> Any:
        if join is None or isinstance(result, tuple):
            raise TypeError("an initial value needs a single accumulator, with no location")
        return join(result, type(result)(initial))

    return joined


def interpret(
    pattern: str,
    policy: Any,
    workunit: Any,
    positional: tuple[Any, ...] | None,
    keywords: dict[str, Any] | None,
    output: Any,
) -> Any:
    """Runs a launch in the Debug space."""
    from . import _debug

    workunits = workunit if isinstance(workunit, list | tuple) else [workunit]
    for each in workunits:
        function_of(each)
    _native.fence()
    with _foreign.Staging() as on_host:
        positional = tuple(map(on_host, positional or ()))
        keywords = {name: on_host(value) for name, value in (keywords or {}).items()}
        return _debug.launch(
            pattern, as_policy(policy), workunit, positional, keywords, output=on_host(output)
        )
