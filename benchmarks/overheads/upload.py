"""How fast a large NumPy argument reaches a GPU, against CuPy's copy from the same memory."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import granum as pk

from ..data import uniform
from ..measure import Timed, compare
from ..results import Figure
from .setting import Setting


@pk.workunit
def _total(i: int, acc: pk.Acc[float], x: Any) -> None:
    acc += x[i]


def upload(setting: Setting) -> Iterator[Figure]:
    if not setting.size.on_gpu:
        return
    x = uniform(setting.size(small=1000, cpu=0, gpu=2**25), np.float64)
    entrants = {"granum": Timed(lambda: _total[len(x)](x), pk.fence)}
    if tool := setting.tools.get("cupy"):
        on_device = tool.memory.put(x)
        entrants["cupy"] = Timed(lambda: on_device.set(x), tool.memory.wait)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # granum would rightly suggest a view.
        rates = {name: x.nbytes / 1e9 / seconds for name, seconds in setting.best(entrants).items()}
        compare(np.array([_total[len(x)](x)]), x.sum(keepdims=True), 1e-10)

    yield Figure("upload of a NumPy argument, with its kernel", rates["granum"], "GB/s")
    if "cupy" in rates:
        ratio, detail = rates["granum"] / rates["cupy"], f"cupy: {rates['cupy']:.1f} GB/s"
        yield Figure("upload against cupy", ratio, "x", at_least=2, detail=detail)
