"""A scan across ranks: each reduces its part, and then scans it from the total of the earlier ones.

A scan always starts from the identity. So the workunit is called from a generated one, which runs
one index sooner and joins that total in there.
"""

import functools
import linecache
from typing import Any

import numpy as np
from mpi4py import MPI

from .. import _annotations, _native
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
            "        " + _SEEDS[str(one.reducer)].format(one.name, f"_seeds[{position}]")
            for position, one in enumerate(accumulators)
        ),
    ]
    text = "\n".join([*lines, ""])
    filename = f"<granum.mpi scan {hash(text):x}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    scope: dict[str, Any] = {"_pk": _annotations, "_np": np, "__name__": __name__}
    exec(compile(text, filename, "exec"), scope)
    if kernel is None:
        return make_workunit(scope["scan_block"])
    checks, atomic = kernel._check_bounds, kernel._atomic
    return make_workunit(scope["scan_block"], check_bounds=checks, atomic=atomic)


def scan(
    label: tuple[str, ...],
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
    given = {**arguments, "_body": workunit, "_begin": part.begin}

    # Both passes must draw the same random numbers.
    values = [*arguments.values(), *getattr(receiver, "__dict__", {}).values()]
    epochs = [(value, value.epoch) for value in values if isinstance(value, RandomPool)]
    total = _native.parallel_reduce(*label, part, seeded, _final=False, _seeds=None, **given)
    for pool, epoch in epochs:
        pool.epoch = epoch

    earlier = comm.exscan(total, functools.partial(join_results, accumulators))
    seeds = None if earlier is None else each_of(accumulators, earlier)
    sooner = RangePolicy(part.space, part.begin - 1, max(part.begin, part.end))
    return _native.parallel_scan(*label, sooner, seeded, _seeds=seeds, **given)
