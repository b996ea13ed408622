"""Runs a case in the interpreter and compiled, and says how the two differ."""

import ast
import copy
import itertools
import re
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .exact import InexactError, with_checks

#: The first word of the problem with a case that says nothing about the compiler.
INVALID = "invalid"
#: Each function is called once for each of these values of `k` and `flag`, with other data.
CALLS = ((2, True), (1, False), (3, False))


@dataclass(frozen=True)
class Outcome:
    results: tuple
    arguments: dict
    #: The arrays that the arguments are views of.
    memory: list


@dataclass(frozen=True)
class Workunit:
    """Stands in for `pk.workunit` in the interpreter."""

    body: object

    def __getitem__(self, bounds):
        indices = range(bounds.start, bounds.stop) if isinstance(bounds, slice) else range(bounds)
        return lambda *arguments: [self.body(index, *arguments) for index in indices]


def _with_copies(source):
    """NumPy misses the overlap of two 1-D slices whose steps differ, so it gets a copy to store."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        target = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else ""
        if re.search(r"(:|\.\.\.).*]$", target):
            node.value = ast.Call(ast.Name("_copy", ast.Load()), [node.value], [])
    return ast.fix_missing_locations(tree)


def load(source, path):
    names = {"_copy": copy.copy, "__name__": path.stem, "Workunit": Workunit}
    exec(compile(source, path, "exec"), names)
    return names["main"]


def without_decorators(source):
    return source.replace("@pk.jit", "").replace("@pk.workunit", "@Workunit")


def _run(function, case, k, flag):
    """The outcome, or the exception."""
    generator, memory = np.random.default_rng([case.seed, k]), []

    def data(shape, dtype):
        memory.append(generator.integers(-4, 6, shape).astype(dtype))
        return memory[-1]

    arguments = {}
    exec(case.setup, {"data": data, "k": k}, arguments)
    try:
        results = function(*(arguments[name] for name in "abcdnm"), k, flag)
    except Exception as error:
        return error
    results = results if isinstance(results, tuple) else (results,)
    return Outcome(results, {name: arguments[name] for name in "abcd"}, memory)


def _compare_values(name, expected, actual):
    def kind(value):
        is_array = isinstance(value, np.ndarray)
        return f"{value.dtype}{list(value.shape)}" if is_array else np.asarray(value).dtype.kind

    if kind(expected) != kind(actual):
        return f"types differ: {name} is {kind(actual)}, and should be {kind(expected)}"
    expected, actual = np.atleast_1d(expected, actual)
    if (wrong := np.argwhere(expected != actual)).size:
        first = tuple(wrong[0].tolist())
        where = f"{len(wrong)} of {expected.size} in {name}, first at {first}"
        return f"values differ, {where}: {actual[first]} should be {expected[first]}"
    return None


def _sharing(outcome):
    named = outcome.arguments | {f"result {at}": it for at, it in enumerate(outcome.results)}
    arrays = [(name, value) for name, value in named.items() if isinstance(value, np.ndarray)]
    pairs = itertools.combinations(arrays, 2)
    return {f"{a} and {b}" for (a, first), (b, second) in pairs if np.shares_memory(first, second)}


def _compare(expected, actual):
    if isinstance(expected, Exception) or isinstance(actual, Exception):
        if type(expected) is type(actual):
            return None
        if isinstance(actual, Outcome):
            return f"missed {expected!r}"
        # Shrinking keeps the first word, so that holds some of the message.
        label = "-".join([type(actual).__name__, *re.findall(r"[a-z]{3,}", str(actual))[:3]])
        instead = f", not {expected!r}" if isinstance(expected, Exception) else ""
        return f"{label} raised{instead}: {actual}"
    for part in ("results", "memory"):
        pairs = zip(getattr(expected, part), getattr(actual, part), strict=True)
        for position, pair in enumerate(pairs):
            if problem := _compare_values(f"{part}[{position}]", *pair):
                return problem
    if wrong := _sharing(expected) ^ _sharing(actual):
        return f"aliasing differs between {min(wrong)}"
    return None


def check(case):
    """What is wrong, if anything. The first word names the kind of problem."""
    plain = without_decorators(case.source)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        path = Path(folder, f"seed_{case.seed}.py")
        path.write_text(case.source)
        if "def main" not in plain:
            return f"{INVALID} without a function"
        interpreted, compiled = load(_with_copies(plain), path), load(case.source, path)
        for call in CALLS:
            expected = _run(interpreted, case, *call)
            if not isinstance(expected, (Outcome, IndexError, ValueError)):
                return f"{INVALID} in the interpreter: {expected!r}"
            if problem := _compare(expected, _run(compiled, case, *call)):
                checked = load(with_checks(plain), path)
                if problem.startswith("values") and isinstance(
                    _run(checked, case, *call), InexactError
                ):
                    return f"{INVALID} since its numbers are too large to be exact"
                return f"{problem} (k, flag = {call})"
    return None


def describe(case, problem):
    return f"seed {case.seed}: {problem}\n{case.setup}\n{case.source}"
