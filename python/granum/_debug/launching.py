"""Binds the arguments of a launch, and runs its iterations one after another."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

import granum

from .._decorators import unwrap
from .._dtypes import is_half
from .._launching._reductions import Partial, finish
from .._reflection import _source
from .._reflection._closures import cells_of, contents
from . import arrays
from .annotations import Annotation, Real
from .bodies import Body
from .numbers import FLOATS, INTEGER_RANGE, TYPES, computed_in, is_number
from .outline import Outline
from .program import Program
from .reducers import Total
from .scope import as_written
from .teams import Member, Team, team_size


def launch(*arguments: Any, **options: Any) -> Any:
    """`launch_part`, with the result as a user gets it."""
    return finish(*launch_part(*arguments, **options))


def launch_part(
    pattern: str,
    policy: Any,
    workunit: Any,
    positional: tuple[Any, ...],
    keywords: dict[str, Any],
    *,
    output: Any = None,
    initial: Any = None,
    carry: tuple[Any, ...] | None = None,
    program: Program | None = None,
) -> Partial:
    """Runs a launch to its end, and returns what its accumulators hold.

    `pattern` is "for", "reduce", "scan", or "auto" to reduce if an accumulator is annotated;
    "scan_total" is a scan with no final pass.
    `workunit` may be a list, with the keywords of each under `args_0`, `args_1` and so on.
    `output` is the array that takes the value of each iteration.
    `carry` is the first index of a scan that goes on from another, and the parts of that total.
    `program` is that of the whole function that makes the launch.
    """
    program, written = program or Program(), as_written(workunit)
    program.outline = Outline(pattern, policy, written, positional, keywords, output, initial)
    is_fused = isinstance(workunit, (list, tuple))
    targets = workunit if is_fused else [workunit]
    rank = len(policy.begin) if isinstance(policy, granum.MDRangePolicy) else 1
    passed: dict[str, Any] = {}
    bodies = []
    try:
        for position, target in enumerate(targets):
            program.functors.add(id(unwrap(target)[1]))
            is_last = position == len(targets) - 1
            own = keywords[f"args_{position}"] if is_fused else keywords
            if is_last and "reducer" in keywords:
                own = own | {"reducer": keywords["reducer"]}
            body = Body(program, pattern if is_last else "for", target, rank, own, initial)
            passed |= _bind(body, _owner(target), positional, body.keywords)
            bodies.append(body)
        with np.errstate(all="ignore"):
            totals = _run(policy, bodies, arrays.enter(output), carry)
    except arrays.ReadOnlyError as error:
        names = (name for name, value in passed.items() if _overlaps(value, error.array))
        if name := next(names, None):
            error.args = (f"the kernel writes `{name}`, which is read-only",)
        raise ValueError(*error.args).with_traceback(error.__traceback__) from None
    except _source.NoSource as error:
        report = f"a function of this kernel has no source: {error}"
        raise granum.TranslationError(report, "no-source") from None
    program.streams.finish()
    parts = sum((total.parts() for total in totals), ())
    return Partial(tuple(total.reduction for total in totals), parts, bodies[-1].initial)


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a function or a functor's method with the meaning that it has in a kernel."""
    program = Program()
    program.functors.add(id(unwrap(function)[1]))
    with np.errstate(all="ignore"):
        return program.callee(function)(*arguments, **keywords)


def _owner(workunit: Any) -> Any:
    """The receiver of a method, or the `self` that a lambda captured."""
    function, receiver, _ = unwrap(workunit)
    return contents(cells_of(function)).get("self") if receiver is None else receiver


def _overlaps(value: Any, array: np.ndarray) -> bool:
    return isinstance(value, np.ndarray) and np.may_share_memory(value, array)


def _bind(
    body: Body, receiver: Any, positional: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Gives `body` its arguments after checking them, and returns them and its members by name."""
    names = itertools.chain(list(body.signature.parameters)[body.filled :], itertools.repeat(None))
    body.positional = tuple(map(arrays.enter, positional, names))
    body.keywords = {name: arrays.enter(value, name) for name, value in keywords.items()}
    try:
        # A misspelt keyword also leaves a parameter unfilled, and is the better thing to report.
        for bind in (body.signature.bind_partial, body.signature.bind):
            passed = bind(*[None] * body.filled, *body.positional, **body.keywords).arguments
    except TypeError as error:
        raise TypeError(f"`{body.name}`: {error}") from None
    passed = dict(itertools.islice(passed.items(), body.filled, None))
    for name, value in passed.items():
        _check(name, value, body.annotations.get(name, Annotation()))
    members = getattr(receiver, "__dict__", {})
    body.program.streams.seed_from([*members.values(), *passed.values()])
    fields = body.program.fields(type(receiver))
    passed = {name: _member(members[name]) for name in fields if name in members} | passed
    for name, annotation in (fields | body.annotations).items():
        if annotation.number is Real and isinstance(passed.get(name), np.ndarray):
            body.program.real = TYPES[computed_in(passed[name].dtype.type)]
    return passed


def _member(value: Any) -> Any:
    """A member that no kernel can use is an error only where this one tries to."""
    with suppress(TypeError):
        return arrays.enter(value)
    return value


def _check(name: str, value: Any, annotation: Annotation) -> None:
    wanted = annotation.number
    if annotation.rank is None:
        if wanted and not annotation.is_list and not is_number(value):
            raise TypeError(f"`{name}` must be a number, not {type(value).__name__}")
        return
    # A distributed view is checked by the block that this rank holds.
    value = arrays.enter(getattr(value, "_granum_held", value))
    if not isinstance(value, np.ndarray):
        raise TypeError(f"`{name}` must be a view or an array, not {type(value).__name__}")
    if value.ndim != annotation.rank:
        raise TypeError(f"`{name}` must have rank {annotation.rank}, not {value.ndim}")
    families: dict[type | None, Any] = {
        int: INTEGER_RANGE,
        float: FLOATS,
        # PyKokkos keeps booleans as uint8.
        **dict.fromkeys((bool, np.bool_, np.uint8), (np.bool_, np.uint8)),
    }
    accepted = families.get(wanted, (wanted,))
    held = TYPES.get(value.dtype.type, value.dtype.type)
    is_accepted = held in accepted or (wanted is float and is_half(held))
    if wanted and wanted is not Real and not is_accepted:
        raise TypeError(f"`{name}` must hold {wanted.__name__}, not {value.dtype}")


def _box(axes: list[range]) -> Iterator[tuple[int, ...]]:
    """Like `itertools.product`, which would first copy each range."""
    for outer in _box(axes[:-1]) if len(axes) > 1 else [()]:
        for index in axes[-1]:
            yield (*outer, index)


def _run(policy: Any, bodies: list[Body], output: Any, carry: Any) -> list[Total]:
    if isinstance(policy, granum.TeamPolicy):
        return _run_teams(policy, bodies)
    if isinstance(policy, granum.MDRangePolicy):
        axes = list(map(range, policy.begin, policy.end))
    else:
        axes = [range(policy.begin, policy.end)]
    totals = bodies[-1].accumulators()
    if carry is not None:
        begin, *parts = carry
        axes = [range(begin, policy.end)]
        for total in totals:
            total.absorb(tuple(parts[: total.reduction.size]))
            del parts[: total.reduction.size]
    for indices in _box(axes) if all(axes) else ():
        bodies[0].program.streams.start(indices)
        for body in bodies:
            value = body(indices, totals)
        if output is not None:
            arrays.store(output, indices, value)
    return totals


def _run_teams(policy: Any, bodies: list[Body]) -> list[Total]:
    # A thread holds its sum in a local across barriers, so threads cannot share one.
    by_rank = [bodies[-1].accumulators() for _ in range(team_size(policy))]

    def run_thread(member: Member) -> None:
        bodies[0].program.streams.start((member.league_rank(), member.team_rank()))
        for body in bodies:
            body((member,), by_rank[member.team_rank()])

    for league_rank in range(policy.league_size):
        Team(policy, league_rank).run(run_thread)
    for others in by_rank[1:]:
        for total, other in zip(by_rank[0], others, strict=True):
            total.absorb(other.parts())
    return by_rank[0]
