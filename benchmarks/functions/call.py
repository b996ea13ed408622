"""A call from Python of a small function with two arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import granum as pk

from ..measure import Timed, compare
from ..memories import HOST
from ..overheads import Setting
from ..results import Figure

_CALLS = 10_000


def _dot(a: Any, b: Any) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


def _repeated(function: Any) -> Timed:
    a, b = np.arange(4.0), np.arange(4.0) + 1
    compare(np.array([function(a, b)]), np.array([a @ b]), 0)

    def run() -> None:
        for _ in range(_CALLS):
            function(a, b)

    return Timed(run, HOST.wait)


def call_time(setting: Setting) -> Iterator[Figure]:
    entrants = {"granum": _repeated(pk.jit(_dot))}
    if "numba" in setting.tools:
        import numba

        entrants["numba"] = _repeated(numba.njit(_dot))
    nanos = {tool: 1e9 * seconds / _CALLS for tool, seconds in setting.best(entrants).items()}
    yield Figure("call of a small function", nanos["granum"], "ns")
    if "numba" in nanos:
        ratio, detail = nanos["granum"] / nanos["numba"], f"numba: {nanos['numba']:.0f} ns"
        what = "call of a small function, time over numba's"
        yield Figure(what, ratio, "x", at_most=1.5, detail=detail)
