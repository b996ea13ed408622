"""Works out the launch for `pk.source` and `pk.explain`, from the parameters left over."""

from __future__ import annotations

import ast
import inspect
from typing import Any

from .._decorators import unwrap
from .._policies import AUTO, TeamPolicy
from .._reflection import _source
from ._launch import function_of, parameter_roles

_TEAM_METHODS = ("league_rank", "league_size", "team_rank", "team_size")


def launch_for(workunit: Any, policy: Any, arguments: dict[str, Any]) -> tuple[str, Any]:
    """The launch's pattern and policy."""
    function, roles = function_of(workunit), parameter_roles(workunit)
    parameters = inspect.signature(function).parameters
    leading = []
    for name in roles:
        if name in arguments or parameters[name].default is not inspect.Parameter.empty:
            break
        leading.append(name)
    try:
        nodes = list(ast.walk(_source.find(function).node))
    except _source.NoSource:
        nodes = []
    assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    # An index may be assigned too, but then it also serves as one.
    subscripts = [node.slice for node in nodes if isinstance(node, ast.Subscript)]
    indices = {n.id for key in subscripts for n in ast.walk(key) if isinstance(n, ast.Name)}
    annotated = [name for name in leading[1:] if roles[name]]
    accumulators = annotated or [n for n in leading[1:] if n == "acc" or n in assigned - indices]
    rank = leading.index(accumulators[0]) if accumulators else len(leading)
    pattern = "for" if not accumulators else "reduce" if leading[-1] in accumulators else "scan"
    if policy is None:
        values = [*arguments.values(), *getattr(unwrap(workunit)[1], "__dict__", {}).values()]
        shapes = [shape for value in values if (shape := getattr(value, "shape", ()))]
        axes = range(max(rank, 1))
        policy = tuple(min((s[a] for s in shapes if len(s) > a), default=1 << 20) for a in axes)
        asks_team = any(isinstance(n, ast.Attribute) and n.attr in _TEAM_METHODS for n in nodes)
        if asks_team or "TeamMember" in roles.values():
            policy = TeamPolicy(policy[0], AUTO)
    return pattern, policy
