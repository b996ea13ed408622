"""Run as a script with a tool's name: prints the seconds that each kernel's first call takes.

Imports are not timed. With `--started`, neither is the start of granum's driver.
"""

import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

N = 1000


def triad(i: int, a: Any, b: Any, c: Any) -> None:
    a[i] = b[i] + 3 * c[i]


def damp(i: int, a: Any, b: Any, c: Any) -> None:
    a[i] = math.exp(-b[i]) * c[i] if b[i] > 0.5 else c[i]


def smooth(i: int, a: Any, b: Any, c: Any) -> None:
    a[i] = (b[max(i - 1, 0)] + b[i] + b[min(i + 1, N - 1)]) / 3


def weigh(i: int, a: Any, b: Any, c: Any) -> None:
    total = 0.0
    for j in range(20):
        total += c[j] * abs(b[i] - b[j])
    a[i] = total


def launcher(tool: str) -> Callable[..., None]:
    """Imports the tool, and returns what compiles a loop body and runs it on three arrays."""
    if tool == "granum":
        import granum as pk

        # Listing the devices starts a CPU's driver. A GPU's starts once that GPU is chosen.
        if "--started" in sys.argv and pk.devices()[0].kind == "gpu":
            pk.set_device_id(0)
        return lambda body, *arrays: pk.workunit(body)[N](*arrays)

    import numba

    def with_numba(body: Any, *arrays: Any) -> None:
        inlined = numba.njit(inline="always")(body)

        @numba.njit(parallel=True)
        def loop(a: Any, b: Any, c: Any) -> None:
            for i in numba.prange(N):
                inlined(np.int64(i), a, b, c)

        loop(*arrays)

    return with_numba


def main() -> None:
    run = launcher(sys.argv[1])
    b, c = np.random.default_rng(0).random((2, N))
    for body in (triad, damp, smooth, weigh):
        found, expected = np.zeros(N), np.zeros(N)
        start = time.perf_counter()
        run(body, found, b, c)
        print(time.perf_counter() - start)
        for i in range(N):
            body(i, expected, b, c)
        if not np.allclose(found, expected):
            sys.exit(f"{body.__name__} gave a wrong answer")


if __name__ == "__main__":
    main()
