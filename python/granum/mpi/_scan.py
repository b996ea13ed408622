"""A scan across ranks: each reduces its part, and then scans it from the total of the earlier ones.

A scan always starts from the identity. So the workunit is called from a generated one, which runs
one index sooner and joins that total in there.
"""

import functools
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from mpi4py import MPI

from .. import _annotations, _declarations, _generated, _native, _source
from .._decorators import Workunit, make_workunit, unwrap
from .._policies import RangePolicy
from .._random import RandomPool
from ._accumulators import Accumulator, each_of, join_results

_SEEDS = {"Acc": "{0} += {1}", "Prod": "{0} *= {1}", "MinLoc": "{0}.join(*{1})"}
_SEEDS |= {"MaxLoc": _SEEDS["MinLoc"], "Min": "{0}.join({1})", "Max": "{0}.join({1})"}


@functools.lru_cache(maxsize=256)
def _seeded(
    accumulators: tuple[Accumulator, ...], names: tuple[str, ...], kernel: Workunit | None
) -> Workunit:
    typed = (f"{one.name}: _pk.{one.reducer}[_np.{one.dtype}]" for one in accumulators)
    parameters = ["_index", *typed, "_final", "_body", "_begin", "_seeds", *names]
    passed = ["_index", *(one.name for one in accumulators), "_final"]
    lines = [
        f"def scan_block({', '.join(parameters)}):",
        "    if _index >= _begin:",
        f"        _body({', '.join([*passed, *(f'{name}={name}' for name in names)])})",
        "    elif _seeds is not None:",
        *(
            "        " + _SEEDS[one.reducer].format(one.name, f"_seeds[{position}]")
            for position, one in enumerate(accumulators)
        ),
    ]
    scope = {"_pk": _annotations, "_np": np, "__name__": __name__}
    function = _generated.define("scan_block", "\n".join([*lines, ""]), "granum.mpi scan", scope)
    if kernel is None:
        return make_workunit(function)
    checks, atomic = kernel._check_bounds, kernel._atomic
    return make_workunit(function, check_bounds=checks, atomic=atomic)


@functools.lru_cache(maxsize=256)
def _annotated_twin(function: FunctionType, name: str) -> FunctionType:
    code = _source.annotate(function, name, "_Acc[_Number]")
    return FunctionType(code, {}, None, None, function.__closure__)


def _callable_body(workunit: Any, first: Accumulator) -> Any:
    """The workunit, or a twin with its sum annotated: a call passes any other by value."""
    function, receiver, _ = unwrap(workunit)
    if _declarations.parameter_roles(function)[first.name]:
        return workunit
    if function.__code__.co_name == "<lambda>":
        raise TypeError("a scan across ranks takes a `def`, not a lambda")
    twin = _annotated_twin(function, first.name)
    twin.__defaults__, twin.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    twin.__globals__.clear()
    number = np.dtype(first.dtype).type
    twin.__globals__.update(function.__globals__, _Acc=_annotations.Acc, _Number=number)
    return twin if receiver is None else MethodType(twin, receiver)


def scan(
    label: tuple[str | None, ...],
    part: RangePolicy,
    workunit: Any,
    accumulators: tuple[Accumulator, ...],
    arguments: dict[str, Any],
    comm: MPI.Intracomm,
) -> Any:
    """Scans this rank's `part` of the range, and returns the total up to its end."""
    function, receiver, kernel = unwrap(workunit)
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    supplied = (receiver is not None) + len(accumulators) + 2
    for name in arguments.keys() - parameters[supplied:]:
        raise TypeError(f"`{function.__name__}` has no argument {name!r}")
    seeded = _seeded(accumulators, tuple(arguments), kernel)
    given = {**arguments, "_body": _callable_body(workunit, accumulators[0]), "_begin": part.begin}

    # Both passes must draw the same random numbers.
    values = [*arguments.values(), *getattr(receiver, "__dict__", {}).values()]
    epochs = [(value, value._epoch) for value in values if isinstance(value, RandomPool)]
    total = _native.parallel_reduce(*label, part, seeded, _final=False, _seeds=None, **given)
    for pool, epoch in epochs:
        pool._epoch = epoch

    earlier = comm.exscan(total, functools.partial(join_results, accumulators))
    seeds = None if earlier is None else each_of(accumulators, earlier)
    sooner = RangePolicy(part.space, part.begin - 1, max(part.begin, part.end))
    return _native.parallel_scan(*label, sooner, seeded, _seeds=seeds, **given)
