"""One run: picks the benchmarks and tools, and prints each row as soon as it is measured."""

import importlib
import os
import sys
from argparse import Namespace

import numpy as np

import granum as pk

from . import functions, kernels, machine, processes, report
from .case import Benchmark, Size
from .loops import LOOP_SETS
from .measure import describe, measure
from .overheads import OVERHEADS, Setting
from .results import Results
from .tools import Tool, tools

_MODULES = [
    *(f"kernels.{name}" for name in kernels.MODULES),
    "arrays",
    "loops.tuning",
    "loops.more_tuning",
    "loops.held_out",
]
_OVERHEADS = OVERHEADS | functions.FUNCTION_OVERHEADS


def everything() -> dict[str, Benchmark]:
    modules = [importlib.import_module(f".{name}", __package__) for name in _MODULES]
    values = [value for module in modules for value in vars(module).values()]
    return {value.name: value for value in values if isinstance(value, Benchmark)}


def run(options: Namespace) -> Results:
    machine.share_threads(options.threads)
    benchmarks, chosen = everything(), _choose(options.names)
    results = _describe_device(options)
    size = Size(results.kind == "gpu", options.small)
    started = _start(tools(size.on_gpu), options.tools, results)

    work = [
        (benchmark, dtype)
        for name, benchmark in benchmarks.items()
        if name in chosen
        for dtype in benchmark.dtypes
        if options.dtype in (None, np.dtype(dtype).name) and name != "copy"
    ]
    if "copy" in chosen or (work and not options.no_bandwidth):
        work.insert(0, (benchmarks["copy"], np.float64))
    print(report.heading(results))
    table = report.Table(results)
    for benchmark, dtype in work:
        results.rows.append(measure(benchmark, dtype, size, started, options.rounds))
        print(*table.lines(results.rows[-1]), sep="\n", flush=True)
        if options.json:
            # A run that is cut short keeps what it has.
            results.save(options.json)

    for number in range(2, options.processes + 1):
        processes.repeat(results, options, number)
        if options.json:
            results.save(options.json)

    setting = Setting(size, {tool.name: tool for tool in started}, results.driver, options.rounds)
    applicable = [name for name in [*functions.parts(size), *OVERHEADS] if name in chosen]
    table = report.ProgramTable(results)
    for name in filter(applicable.__contains__, functions.COMPARISONS):
        results.programs.append(functions.COMPARISONS[name](setting))
        print(*table.lines(results.programs[-1]), sep="\n", flush=True)
        if options.json:
            results.save(options.json)

    for name in filter(applicable.__contains__, _OVERHEADS):
        try:
            results.figures += _OVERHEADS[name](setting)
        except Exception as error:
            results.errors[name] = describe(error)
    return results


def names() -> list[str]:
    return [*everything(), *functions.COMPARISONS, *_OVERHEADS]


def _choose(starts: list[str]) -> list[str]:
    timed = [name for name, each in everything().items() if "numba" in each.versions]
    groups = {
        "kernels": [name for name in timed if not name.startswith(LOOP_SETS)],
        "loops": list(LOOP_SETS),
        "overheads": list(OVERHEADS),
        "functions": ["jit-"],
    }
    starts = [name for start in starts for name in groups.get(start, [start])]
    available = names()
    for start in starts:
        if not any(name.startswith(start) for name in available):
            sys.exit(f"no benchmark starts with {start!r}; there are {', '.join(available)}")
    return [name for name in available if name.startswith(tuple(starts) or "")]


def _describe_device(options: Namespace) -> Results:
    identity = ("the interpreter", "Debug", "cpu")
    if os.environ.get("GRANUM_DEVICE") != "debug":
        if not (devices := pk.devices()):
            sys.exit("no usable compiler or driver: see `granum doctor`")
        identity = (devices[0].name, devices[0].driver, devices[0].kind)
    return Results(*identity, machine.processor(), options.threads, options.small, {}, [])


def _start(available: list[Tool], wanted: list[str] | None, results: Results) -> list[Tool]:
    known = [tool.name for tool in available]
    if unknown := set(wanted or ()) - set(known):
        sys.exit(f"no tool {min(unknown)!r} on this device; there are {', '.join(known)}")
    for tool in available:
        if tool.name == "granum" or tool.name in (wanted or known):
            try:
                results.releases[tool.name] = tool.start()
            except Exception as error:
                results.notes.append(f"{tool.name} was skipped. {describe(error)}")
    started = [tool for tool in available if tool.name in results.releases]
    results.peers = [tool.name for tool in started if tool.is_peer]
    return started
