"""Runs one program alone, and prints its times and the process's memory as JSON."""

import argparse
import json
import time
from pathlib import Path

from ..case import Size
from . import PROGRAMS


def memory() -> dict[str, float]:
    """Linux's figures. Unlike `getrusage`, they leave out what the parent had at the fork."""
    status = Path("/proc/self/status")
    fields = {"resident_mb": "VmRSS:", "peak_mb": "VmHWM:"} if status.exists() else {}
    return {
        name: int(status.read_text().split(label)[1].split()[0]) / 1e3
        for name, label in fields.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.programs", description=__doc__)
    add = parser.add_argument
    add("name", choices=PROGRAMS)
    add("--tool", choices=("granum", "unchecked", "numba", "numba-serial"), default="granum")
    add("--small", action="store_true", help="a tiny problem")
    add("--calls", type=int, default=1, help="how often to call it (default: 1)")
    add("--longer", type=int, default=1, metavar="FACTOR", help="multiplies the time steps")
    options = parser.parse_args()

    program = PROGRAMS[options.name]
    named = program.arguments(Size(on_gpu=False, is_small=options.small))
    if "steps" in named:
        named["steps"] *= options.longer
    function, arguments = program.for_tool(options.tool), tuple(named.values())

    start = time.perf_counter()
    function(*arguments)
    seconds = {"first_call_s": time.perf_counter() - start}
    if (later := options.calls - 1) > 0:
        start = time.perf_counter()
        for _ in range(later):
            function(*arguments)
        seconds["later_call_s"] = (time.perf_counter() - start) / later
    print(json.dumps(seconds | memory()))


if __name__ == "__main__":
    main()
