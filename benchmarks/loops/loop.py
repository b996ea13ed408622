"""Makes a benchmark of one loop body, with a version for each tool."""

import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

import granum as pk

from ..case import Benchmark, Output, Problem, Run, Size
from ..peers import BLOCK, blocks, in_turn, prange

#: The interpreter gives the expected values of about this many iterations.
_CHECKED = 8


def add_to(array: Any, index: Any, value: Any) -> None:
    """An atomic addition. Each peer gets its own in place of this."""
    pk.atomic_add(array, index, value)


def _plain_add_to(array: Any, index: Any, value: Any) -> None:
    array[index] += value


def _with_globals(body: Any, **names: Any) -> Any:
    return FunctionType(body.__code__, body.__globals__ | names)


def _caller(body: Any, loop: str, /, **names: Any) -> Any:
    """`def run(n, ...)`, which calls the body under the header `loop`."""
    parameters = ", ".join(list(inspect.signature(body).parameters)[1:])
    exec(f"def run(n, {parameters}):\n {loop}\n  body(i, {parameters})", names)
    return names["run"]


def _interpreted(body: Any, arguments: dict[str, Any]) -> Problem:
    values = {
        name: np.zeros(*value) if isinstance(value, Output) else value
        for name, value in arguments.items()
    }
    count = _count(body, values)
    rows = slice(None, None, max(1, count // _CHECKED))
    for i in range(count)[rows]:
        body(i, **values)
    outputs = [name for name, value in arguments.items() if isinstance(value, Output)]
    return Problem(arguments, tuple(values[name][rows] for name in outputs), checked=rows)


def _count(body: Any, arguments: dict[str, Any]) -> int:
    return len(arguments[list(inspect.signature(body).parameters)[1]])


def loop(name: str, body: Any, *, totals: tuple[str, ...] = ()) -> Callable[[Any], Benchmark]:
    """Decorates a function from a `Size` to the arguments of `body`, which runs for each row of the
    first. If the body adds to `totals`, the function gives a whole `Problem`."""

    def timed(launch: Any, arguments: dict[str, Any], adopt: Any = lambda total: total) -> Run:
        values = [arguments[it] for it in list(inspect.signature(body).parameters)[1:]]
        clear = [partial(adopt(arguments[it]).fill, 0) for it in totals]
        return in_turn(*clear, lambda: launch(*values))

    def with_granum(workunit: Any, **arguments: Any) -> Run:
        return timed(workunit(body)[_count(body, arguments)], arguments)

    def with_numba(jit: Any, **arguments: Any) -> Run:
        import numba

        options = {"fastmath": jit.fastmath, "error_model": "numpy"}
        inlined = numba.njit(inline="always", **options)
        own = inlined(_with_globals(body, add_to=inlined(_plain_add_to)))
        caller = _caller(body, "for i in prange(n):", body=own, prange=prange)
        # Numba has no atomics on a CPU, so a loop that adds to totals is serial there.
        run, count = numba.njit(parallel=not totals, **options)(caller), _count(body, arguments)
        return timed(lambda *values: run(count, *values), arguments)

    def with_numba_cuda(cuda: Any, **arguments: Any) -> Run:
        import cupy

        inlined = cuda.jit(device=True, inline="always")
        add = inlined(lambda array, index, value: cuda.atomic.add(array, index, value))
        own, count = inlined(_with_globals(body, add_to=add)), _count(body, arguments)
        caller = _caller(body, "i = cuda.grid(1)\n if i < n:", body=own, cuda=cuda)
        run = cuda.jit(caller)[blocks(count), BLOCK]
        return timed(lambda *values: run(count, *values), arguments, cupy.asarray)

    def decorate(make: Callable[[Size], Any]) -> Benchmark:
        def problem(_dtype: Any, size: Size) -> Problem:
            return make(size) if totals else _interpreted(body, make(size))

        versions = {"granum": with_granum, "numba": with_numba, "numba-cuda": with_numba_cuda}
        if "empty" in body.__code__.co_names:
            # Numba-CUDA cannot allocate an array whose length is known only at run time.
            del versions["numba-cuda"]
        return Benchmark(name, problem, (np.float64,), in_suite=False, versions=versions)

    return decorate
