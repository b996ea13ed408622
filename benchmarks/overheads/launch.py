"""A warm launch of 64 elements from Python: waited for on a CPU, queued on a GPU."""

import importlib.util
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
_CUDA_C = """
extern "C" __global__ void add(double *a, const double *b, const double *c) {
    a[threadIdx.x] = b[threadIdx.x] + c[threadIdx.x];
}"""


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
    rival, limit = ("cupy", 1) if setting.size.on_gpu else ("numba", 1.5)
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
    if "cupy" in setting.tools and importlib.util.find_spec("torch"):
        yield from _on_tensors(setting)


def _on_tensors(setting: Setting) -> Iterator[Figure]:
    import cupy
    import torch

    a, b, c = (torch.arange(_N, device="cuda").double() * scale for scale in range(3))
    x, y, z = (cupy.asarray(tensor.clone()) for tensor in (a, b, c))
    raw = cupy.RawKernel(_CUDA_C, "add")
    entrants = {
        "granum": Timed(lambda: _add[_N](a, b, c), torch.cuda.synchronize),
        "raw": Timed(lambda: raw((1,), (_N,), (x, y, z)), torch.cuda.synchronize),
    }
    best = setting.best({name: _repeated(entrant) for name, entrant in entrants.items()})
    compare(a.cpu().numpy(), 3.0 * np.arange(_N), 0)
    ours, theirs = (1e6 * best[name] / _LAUNCHES for name in entrants)
    what, detail = "on Torch tensors, time over a RawKernel's", f"{ours:.2f} and {theirs:.2f} us"
    yield Figure(what, ours / theirs, "x", at_most=1, detail=detail)
