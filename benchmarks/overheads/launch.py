"""A warm launch of 64 elements from Python: waited for on a CPU, queued on a GPU."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import granum as pk

from ..case import Run
from ..measure import Timed, compare
from ..peers import prange
from ..results import Figure
from .setting import Setting

_N = 64
#: In a sample, so that neither its first launch nor its final wait counts for much.
_LAUNCHES = 1000


@pk.workunit
def _add(i: int, a: Any, b: Any, c: Any) -> None:
    a[i] = b[i] + c[i]


def _loop(a: Any, b: Any, c: Any) -> None:
    for i in prange(len(a)):
        a[i] = b[i] + c[i]


def _repeated(entrant: Timed) -> Timed:
    def run(once: Run = entrant.run) -> None:
        for _ in range(_LAUNCHES):
            once()

    return Timed(run, entrant.wait)


def launch(setting: Setting) -> Iterator[Figure]:
    def arrays(tool: str) -> list[Any]:
        return [setting.tools[tool].memory.put(np.arange(_N) * scale) for scale in (0.0, 1.0, 2.0)]

    a, b, c = arrays("granum")
    wait = setting.tools["granum"].memory.wait
    entrants = {
        "parallel_for": Timed(lambda: pk.parallel_for(_N, _add, a=a, b=b, c=c), wait),
        "kernel[n]": Timed(lambda: _add[_N](a, b, c), wait),
    }
    forms = list(entrants)
    rival, limit = ("cupy", 1) if setting.size.on_gpu else ("numba", 3)
    if rival in setting.tools:
        tool, (x, y, z) = setting.tools[rival], arrays(rival)
        kit = tool.kit(np.float64)
        if rival == "numba":
            loop = kit(_loop)
            entrants[rival] = Timed(lambda: loop(x, y, z), tool.memory.wait)
        else:
            entrants[rival] = Timed(lambda: kit.add(y, z, x), tool.memory.wait)

    best = setting.best({name: _repeated(entrant) for name, entrant in entrants.items()})
    micros = {name: 1e6 * seconds / _LAUNCHES for name, seconds in best.items()}
    compare(np.asarray(a), 3.0 * np.arange(_N), 0)
    for form in forms:
        yield Figure(f"warm launch by {form}", micros[form], "us")
    if rival in micros:
        ratio = max(micros[form] for form in forms) / micros[rival]
        detail = f"{rival}: {micros[rival]:.2f} us"
        yield Figure(f"warm launch, time over {rival}'s", ratio, "x", at_most=limit, detail=detail)
