"""What only a fresh process can show: a program's first call, and whether its memory grows."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..measure import Row, describe
from ..overheads import Setting
from ..overheads.start import cache_settings, write_bytecode
from ..results import Figure

_ROOT = Path(__file__).parents[2]
#: Growth in MB that still counts as flat, since two runs of one command differ a little.
_FLAT = 2


def first_call(name: str, setting: Setting) -> Row:
    """Against Numba without `parallel=True`, which compiles sooner than with it."""
    write_bytecode()
    row = Row.untimed(f"jit-first-{name}")
    small = ["--small"] * setting.size.is_small
    for tool in ["granum"] + ["numba-serial"] * ("numba" in setting.tools):
        try:
            with tempfile.TemporaryDirectory() as caches:
                row.samples[tool] = [_alone(caches, name, f"--tool={tool}", *small)["first_call_s"]]
        except RuntimeError as error:
            row.errors[tool] = describe(error)
    return row


def after_many_calls(setting: Setting) -> Iterator[Figure]:
    """Of the small `heat`, which allocates a temporary array and its result."""
    few, many = (100, 1000) if setting.size.is_small else (5000, 10**6)
    what, runs = f"memory growth from {few:,} to {many:,} calls", ("heat", "--small")
    yield from _growth(what, "resident_mb", [*runs, f"--calls={few}"], [*runs, f"--calls={many}"])


def with_more_steps(name: str, setting: Setting) -> Iterator[Figure]:
    short = [name] + ["--small"] * setting.size.is_small
    what = f"peak growth, 10x the steps: {name}"
    yield from _growth(what, "peak_mb", short, [*short, "--longer=10"])


def _growth(what: str, field: str, short: list[str], long: list[str]) -> Iterator[Figure]:
    if sys.platform != "linux":
        return
    with tempfile.TemporaryDirectory() as caches:
        # The first run fills the cache, so that the compiler's memory counts in neither figure.
        _, before, after = (_alone(caches, *options)[field] for options in (short, short, long))
    yield Figure(what, after - before, "MB", at_most=_FLAT, detail=f"from {before:.1f} MB")


def _alone(caches: str, *options: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.programs", *options]
    environment = os.environ | cache_settings(caches)
    child = subprocess.run(command, cwd=_ROOT, env=environment, capture_output=True, text=True)
    if child.returncode:
        raise RuntimeError(f"exit status {child.returncode}\n{child.stderr}")
    return json.loads(child.stdout)
