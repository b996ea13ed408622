"""What a new process pays: the import, and first calls with the cache empty and then full."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import granum

from ..results import Figure
from .setting import Setting

_SCRIPT = str(Path(__file__).with_name("first_calls.py"))
_IMPORT = (
    "import time, numpy; start = time.perf_counter(); import granum; "
    "print(time.perf_counter() - start)"
)
_SHORT_SCRIPT = """
import numpy as np
import granum as pk

@pk.workunit
def dot(i, acc, x, y):
    acc += x[i] * y[i]

x = np.ones(1000)
assert pk.parallel_reduce(len(x), dot, x=x, y=x) == 1000
"""
#: The drivers' own caches must be empty too.
_CACHES = ("GRANUM_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")


def cache_settings(folder: str) -> dict[str, str]:
    """The environment variables that put every cache in `folder`."""
    return {name: f"{folder}/{name}" for name in _CACHES}


def _milliseconds(*arguments: str, caches: str | None = None) -> list[float]:
    folders = cache_settings(caches) if caches else {}
    command = [sys.executable, "-P", *arguments]
    child = subprocess.run(command, env=os.environ | folders, capture_output=True, text=True)
    if child.returncode:
        raise RuntimeError(child.stderr)
    return [1e3 * float(line) for line in child.stdout.split()]


def write_bytecode() -> None:
    """As pip does when it installs. A checkout has none under `PYTHONDONTWRITEBYTECODE`."""
    compileall.compile_dir(Path(granum.__file__).parent, quiet=2)


def import_time(setting: Setting) -> Iterator[Figure]:
    write_bytecode()
    best = min(_milliseconds("-c", _IMPORT)[0] for _ in range(setting.rounds))
    yield Figure("import granum, after NumPy", best, "ms", at_most=25)


def short_script(setting: Setting) -> Iterator[Figure]:
    """A whole process with a warm cache, beyond one that only imports NumPy."""

    def cost(script: Path) -> tuple[float, float]:
        start = time.perf_counter()
        (kilobytes,) = _milliseconds(str(script), caches=str(script.parent))
        return 1e3 * (time.perf_counter() - start), kilobytes / 1e6

    # Unlike `getrusage`, this does not count what the parent had at the fork.
    peak = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    if sys.platform != "linux":
        return
    write_bytecode()
    with tempfile.TemporaryDirectory() as folder:
        scripts = [Path(folder, "plain.py"), Path(folder, "short.py")]
        for script, text in zip(scripts, ("import numpy", _SHORT_SCRIPT), strict=True):
            script.write_text(text + peak)
        rounds = [[cost(script) for script in scripts] for _ in range(1 + 2 * setting.rounds)]
    plain, short = (min(costs) for costs in zip(*rounds, strict=True))
    is_host = setting.driver == "host"
    for part, unit, target in (0, "ms", 40), (1, "MB", 25):
        extra, goal = short[part] - plain[part], target if is_host else None
        yield Figure("a short script, beyond importing NumPy", extra, unit, at_most=goal)


def first_call(setting: Setting) -> Iterator[Figure]:
    write_bytecode()
    runs: dict[str, list[list[float]]] = {"cold": [], "warm": [], "numba": []}
    for _ in range(1 if setting.size.on_gpu else min(2, setting.rounds)):
        with tempfile.TemporaryDirectory() as caches:
            runs["cold"].append(_milliseconds(_SCRIPT, "granum", caches=caches))
            for _ in range(1 if setting.size.on_gpu else min(3, setting.rounds)):
                runs["warm"].append(_milliseconds(_SCRIPT, "granum", "--started", caches=caches))
        if "numba" in setting.tools:
            runs["numba"].append(_milliseconds(_SCRIPT, "numba"))
    first = {name: min(run[0] for run in each) for name, each in runs.items() if each}
    later = {name: min(mean(run[1:]) for run in each) for name, each in runs.items() if each}

    for what, times, target in (("first call", first, 4), ("each further kernel", later, 4)):
        yield Figure(f"{what}, empty cache", times["cold"], "ms")
        if "numba" in times:
            # These two targets are set for the host back end alone.
            goal = target if setting.driver == "host" else None
            ratio, detail = times["numba"] / times["cold"], f"numba: {times['numba']:.0f} ms"
            yield Figure(f"{what}, against numba", ratio, "x", goal, detail=detail)
    detail = f"each further kernel: {later['warm']:.1f} ms"
    what = "first call, warm cache, driver started"
    yield Figure(what, first["warm"], "ms", at_most=10, detail=detail)
