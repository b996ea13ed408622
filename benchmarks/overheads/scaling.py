"""Ten times the work should take about ten times as long, and no memory beyond the arrays."""

import runpy
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import granum as pk

from ..case import Output, Run
from ..kernels import dot, scan, triad
from ..measure import Timed
from ..results import Figure
from .setting import Setting

_STATEMENTS = [
    "t = 0.5 * t + x[i + {k}]",
    "if t > {k}: t -= math.sqrt(t)",
    "u = t * x[i] - u",
    "y[i, {k}] = t + u",
]


def scaling_in_elements(setting: Setting) -> Iterator[Figure]:
    memory = setting.tools["granum"].memory
    fewer = setting.size(small=100, cpu=6 * 10**6, gpu=2 * 10**7)

    def launches(n: int) -> dict[str, Run]:
        a, b, c = arrays = [memory.allocate(Output((n,), np.float64)) for _ in range(3)]
        for array in arrays:
            array.fill(1)
        return {
            "triad": triad.with_granum(pk.workunit, a, b, c, 1.5),
            "dot": dot.with_granum(pk.workunit, b, c),
            "scan": scan.with_granum(pk.workunit, b, a),
        }

    short, long = launches(fewer), launches(10 * fewer)
    for name in short:
        pair = {"short": Timed(short[name], memory.wait), "long": Timed(long[name], memory.wait)}
        seconds = setting.best(pair)
        ratio, detail = seconds["long"] / seconds["short"], f"from {fewer:,} elements"
        yield Figure(f"{name}, time for 10x the elements", ratio, "x", at_most=12, detail=detail)

    if not setting.size.on_gpu and Path("/proc/self/clear_refs").exists():
        before = _peak_megabytes(reset=True)
        for run in long.values():
            run()
        detail = f"beside {3 * 8 * 10 * fewer / 1e6:,.0f} MB of arrays"
        yield Figure(
            "peak memory that these launches add", _peak_megabytes() - before, "MB", detail=detail
        )


def _peak_megabytes(reset: bool = False) -> float:
    if reset:
        Path("/proc/self/clear_refs").write_text("5")
    kibibytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return int(kibibytes) * 1024 / 1e6


def scaling_in_statements(setting: Setting) -> Iterator[Figure]:
    fewer = setting.size(small=8, cpu=100, gpu=100)
    samples = [(_translate(fewer), _translate(10 * fewer)) for _ in range(setting.rounds)]
    short, long = map(min, zip(*samples, strict=True))
    detail = f"{fewer} statements: {1e3 * short:.1f} ms"
    yield Figure("translation time for 10x the statements", long / short, "x", None, 12, detail)


def _translate(statements: int) -> float:
    """The seconds from a new kernel of this length to its OpenCL C."""
    body = [_STATEMENTS[k % len(_STATEMENTS)].format(k=k) for k in range(statements)]
    text = "\n    ".join(["import math\ndef kernel(i, x, y):", "t = u = 0.0", *body])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.py")
        path.write_text(text + "\n")
        kernel = pk.workunit(runpy.run_path(str(path))["kernel"])
        x, y = np.zeros(2 * statements), np.zeros((8, statements))
        start = time.perf_counter()
        pk.source(kernel, x=x, y=y)
        return time.perf_counter() - start
