"""Runs one benchmark in every tool: checks each answer, then times the tools in turns.

Compilation and transfers happen before the timing. A tool that fails or answers wrongly gets an
error in place of a time, and the others go on.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .case import Benchmark, Goal, Output, Problem, Run, Size
from .data import in_pieces
from .machine import wait_until_quiet
from .memories import Memory
from .tools import Tool

#: A sample repeats a short kernel until it has taken about this long.
_SAMPLE_SECONDS = 0.005
_TOLERANCES = {"float64": 1e-10, "float32": 2e-5}


class WrongAnswerError(Exception):
    pass


class Timed(NamedTuple):
    run: Run
    wait: Run


@dataclass
class Row:
    """The outcome of one benchmark for one element type."""

    name: str
    dtype: str
    in_suite: bool
    goals: list[Goal]
    bytes_moved: int | None
    #: By tool, the seconds per call in each round.
    samples: dict[str, list[float]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    #: The `samples` of each further process.
    repeats: list[dict[str, list[float]]] = field(default_factory=list)

    @classmethod
    def untimed(cls, name: str) -> Self:
        """An empty row for a whole program, which has none of a kernel's traits."""
        return cls(name, "", in_suite=False, goals=[], bytes_moved=None)

    @property
    def label(self) -> str:
        return f"{self.name} {self.dtype}".rstrip()

    @property
    def seconds(self) -> dict[str, float]:
        """Each tool's best round: whatever else the machine does can only add time."""
        return {tool: min(samples) for tool, samples in self.samples.items()}

    def by_process(self) -> list[Self]:
        """The row as each process measured it."""
        return [replace(self, samples=it, repeats=[]) for it in (self.samples, *self.repeats)]


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def measure(benchmark: Benchmark, dtype: Any, size: Size, tools: list[Tool], rounds: int) -> Row:
    problem = benchmark.problem(dtype, size)
    traits = benchmark.in_suite, list(benchmark.goals)
    row = Row(benchmark.name, np.dtype(dtype).name, *traits, problem.bytes_moved)
    placed: dict[Memory, dict[str, Any]] = {}
    entrants = {}
    for tool in tools:
        if tool.version not in benchmark.versions:
            continue
        try:
            if tool.memory not in placed:
                placed[tool.memory] = _place(problem, tool.memory)
            arguments = placed[tool.memory]
            adopted = {name: tool.adopt(value) for name, value in arguments.items()}
            run = tool.wrap(benchmark.versions[tool.version](tool.kit(dtype), **adopted))
            _check(run, problem, arguments, tool.memory, dtype)
            entrants[tool.name] = Timed(run, tool.memory.wait)
        except Exception as error:
            row.errors[tool.name] = describe(error)
    row.samples = interleave(entrants, rounds, row.errors)
    return row


def interleave(
    entrants: dict[str, Timed], rounds: int, errors: dict[str, str]
) -> dict[str, list[float]]:
    """Seconds per call, by entrant and round. Each round starts with another entrant."""
    names = list(entrants)
    calls: dict[str, int] = {}
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds if names else 0):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            if name in errors:
                continue
            try:
                wait_until_quiet()
                if calls.get(name) != 1:
                    # Wakes the workers, and brings back arrays that the check took to the host.
                    _sample(entrants[name], 1)
                if name not in calls:
                    calls[name] = math.ceil(_SAMPLE_SECONDS / _sample(entrants[name], 1))
                samples[name].append(_sample(entrants[name], calls[name]))
            except Exception as error:
                errors[name] = describe(error)
    return {name: times for name, times in samples.items() if name not in errors}


def _sample(entrant: Timed, calls: int) -> float:
    run, wait = entrant
    start = time.perf_counter()
    for _ in range(calls):
        run()
    wait()
    return (time.perf_counter() - start) / calls


def _place(problem: Problem, memory: Memory) -> dict[str, Any]:
    def place(value: Any) -> Any:
        if isinstance(value, Output):
            return memory.allocate(value)
        return memory.put(value) if isinstance(value, np.ndarray) else value

    return {name: place(value) for name, value in problem.arguments.items()}


def _check(
    run: Run, problem: Problem, arguments: dict[str, Any], memory: Memory, dtype: Any
) -> None:
    outputs = []
    for name, value in problem.arguments.items():
        if isinstance(value, Output):
            # The last tool's answer must not pass for this one's.
            is_float = np.issubdtype(value.dtype, np.floating)
            arguments[name].fill(math.nan if is_float else np.iinfo(value.dtype).max)
            outputs.append(arguments[name])
    memory.wait()
    returned = run()
    memory.wait()
    answers = outputs if returned is None else several(returned)
    tolerance = problem.tolerance or _TOLERANCES.get(np.dtype(dtype).name, 0)
    for answer, expected in zip(answers, several(problem.expected), strict=True):
        found = memory.get(answer)[problem.checked]
        compare(np.atleast_1d(found), np.atleast_1d(expected), tolerance, problem.outliers)


def several(values: Any) -> Sequence[Any]:
    return values if isinstance(values, tuple) else (values,)


def compare(
    found: NDArray[Any], expected: NDArray[Any], tolerance: float, outliers: float = 0.0
) -> None:
    """Raises `WrongAnswerError` unless the arrays agree; integers must do so exactly."""
    if found.shape != expected.shape:
        raise WrongAnswerError(f"shape {found.shape}, not {expected.shape}")

    def count_wrong(rows: slice) -> int:
        if expected.dtype.kind != "f":
            return int(np.count_nonzero(found[rows] != expected[rows]))
        limit = tolerance * np.abs(expected[rows]).max()
        return int(np.count_nonzero(~(np.abs(found[rows] - expected[rows]) <= limit)))

    wrong = sum(in_pieces(count_wrong, len(expected), expected[0].size))
    if wrong > outliers * expected.size:
        raise WrongAnswerError(
            f"{wrong} of {expected.size} values differ from the reference; "
            f"they start {found.flat[:3].tolist()} and {expected.flat[:3].tolist()}"
        )
