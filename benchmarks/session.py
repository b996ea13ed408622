"""One run: picks the benchmarks and tools, and prints each row as soon as it is measured."""

import importlib
import os
import sys
from argparse import Namespace

import numpy as np

import granum as pk

from . import kernels, machine, report
from .case import Benchmark, Size
from .measure import describe, measure
from .results import Results
from .tools import Tool, tools

_MODULES = [f"kernels.{name}" for name in kernels.MODULES]


def everything() -> dict[str, Benchmark]:
    modules = [importlib.import_module(f".{name}", __package__) for name in _MODULES]
    values = [value for module in modules for value in vars(module).values()]
    return {value.name: value for value in values if isinstance(value, Benchmark)}


def run(options: Namespace) -> Results:
    machine.share_threads(options.threads)
    chosen = _choose(options.names)
    results = _describe_device(options)
    size = Size(results.kind == "gpu", options.small)
    started = _start(tools(size.on_gpu), options.tools, results)

    work = [
        (benchmark, dtype)
        for benchmark in chosen
        for dtype in benchmark.dtypes
        if options.dtype in (None, np.dtype(dtype).name) and benchmark.name != "copy"
    ]
    if not options.no_bandwidth:
        work.insert(0, (everything()["copy"], np.float64))
    print(report.heading(results))
    for benchmark, dtype in work:
        results.rows.append(measure(benchmark, dtype, size, started, options.rounds))
        print(report.table_row(results, results.rows[-1]), flush=True)
        if options.json:
            # A run that is cut short keeps what it has.
            results.save(options.json)
    return results


def _choose(starts: list[str]) -> list[Benchmark]:
    available = everything()
    for start in starts:
        if not any(name.startswith(start) for name in available):
            sys.exit(f"no benchmark starts with {start!r}; there are {', '.join(available)}")
    return [each for name, each in available.items() if name.startswith(tuple(starts) or "")]


def _describe_device(options: Namespace) -> Results:
    identity = ("the interpreter", "Debug", "cpu")
    if os.environ.get("GRANUM_DEVICE") != "debug":
        if not (devices := pk.devices()):
            sys.exit("no usable OpenCL driver: see `granum doctor`")
        identity = (devices[0].name, devices[0].driver, devices[0].kind)
    return Results(*identity, machine.processor(), options.threads, options.small, {}, [])


def _start(available: list[Tool], wanted: list[str] | None, results: Results) -> list[Tool]:
    names = [tool.name for tool in available]
    if unknown := set(wanted or ()) - set(names):
        sys.exit(f"no tool {min(unknown)!r} on this device; there are {', '.join(names)}")
    for tool in available:
        if tool.name == "granum" or tool.name in (wanted or names):
            try:
                results.releases[tool.name] = tool.start()
            except Exception as error:
                results.notes.append(f"{tool.name} was skipped. {describe(error)}")
    started = [tool for tool in available if tool.name in results.releases]
    results.peers = [tool.name for tool in started if tool.is_peer]
    return started
