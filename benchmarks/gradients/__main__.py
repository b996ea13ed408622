"""Times each function, and its value and gradient. Then measures the memory of a long time loop."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import granum as pk

from ..programs.__main__ import memory
from .programs import PROGRAMS


def best_times(
    calls: list[Callable[[], Any]], rounds: int, clock: Callable[[], float]
) -> list[float]:
    """The calls take turns, so that a busy moment does not fall on one alone."""

    def once(call: Callable[[], Any]) -> float:
        start = clock()
        call()
        pk.fence()
        return clock() - start

    return np.min([[once(call) for call in calls] for _ in range(rounds + 1)], axis=0).tolist()


def speed(name: str, options: argparse.Namespace) -> list[float]:
    """Seconds for the function, for its value and gradient, and perhaps for JAX's."""
    program = PROGRAMS[name]
    function, arguments = pk.jit(program.function), program.arguments(16 if options.small else 1)
    # A view of an array that is still held would be copied to the GPU at each call.
    placed = [pk.array(it.copy()) if options.gpu and np.ndim(it) else it for it in arguments]
    calls = [
        partial(it, *placed) for it in (function, pk.value_and_grad(function, program.argnums))
    ]
    if options.jax:
        from . import with_jax

        calls.append(with_jax.value_and_grad(program, arguments))
        for ours, theirs in zip(calls[1]()[1], calls[2]()[1], strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-8 * abs(theirs).max())
    return best_times(
        calls, options.rounds, time.process_time if options.cpu_time else time.perf_counter
    )


def gradient_megabytes(steps: int) -> float:
    """How much a gradient of the stencil adds to the peak memory of this process."""
    program = PROGRAMS["stencil"]
    gradient, (speed, u, _) = pk.grad(pk.jit(program.function)), program.arguments(2)
    gradient(speed[:8], u[:8], 2)
    before = memory()["resident_mb"]
    gradient(speed, u, steps)
    return memory()["peak_mb"] - before


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gradients", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"some of {', '.join(PROGRAMS)} and memory (default: all)")
    add("--jax", action="store_true", help="also time JAX, and compare the gradients")
    add("--gpu", action="store_true", help="keep the arrays on the GPU")
    add("--cpu-time", action="store_true", help="on a busy machine, with GRANUM_THREADS=1")
    add("--small", action="store_true", help="tiny problems")
    add("--rounds", type=int, default=7)
    add("--steps", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.steps:
        return print(gradient_megabytes(options.steps))
    if options.gpu:
        pk.set_default_space(pk.Cuda)

    names, ratios = options.names or [*PROGRAMS, "memory"], []
    for name in filter(PROGRAMS.__contains__, names):
        plain, ours, *peer = speed(name, options)
        ratios.append([ours / plain, *(it / ours for it in peer)])
        line = f"{name:14} {1e3 * plain:8.2f} ms, with gradient {1e3 * ours:8.2f} ms"
        line += f": {ours / plain:4.1f}x"
        print(line + "".join(f"; JAX {1e3 * it:8.2f} ms: {it / ours:4.1f}x ours" for it in peer))
    labels = "of the function's time (target: at most 4)", "as fast as JAX"
    for label, column in zip(labels, zip(*ratios, strict=True), strict=False):
        print(f"geometric mean: {statistics.geometric_mean(column):.1f}x {label}")
    if "memory" in names and sys.platform == "linux" and not options.gpu:
        command = [sys.executable, "-m", "benchmarks.gradients", "--steps"]
        counts = (2, 200) if options.small else (100, 10_000)
        few, many = (float(subprocess.check_output([*command, str(it)])) for it in counts)
        print(
            f"memory: {few:.0f} MB for {counts[0]} steps, {many:.0f} MB for {counts[1]}: ", end=""
        )
        print(f"{many / few:.1f}x (target: at most 12)")


if __name__ == "__main__":
    main()
