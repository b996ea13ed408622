"""Runs a case in the interpreter and compiled, and says how the two differ."""

import re
import tempfile
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import granum as pk
from granum import _debug

from .data import Array

KERNEL_ERRORS = (IndexError, ZeroDivisionError, AssertionError)
#: By name, a pattern that an optimisation of the CPU schedule leaves in the C.
OPTIMISATIONS = {
    "lanes": "// lanes",
    "inner lanes": "trips at once",
    "edge tests": r"long reach_",
    "reaching back": "is_new",
    "hauls": "haul--",
    "alternate halves": "long middle",
    "jam": "// jammed",
    "sweeps": "// sweeps",
    "strips": "long strip = 0",
    "slim counts": "drift_",
    "reloaded indices": r"volatile __global const",
    "residents": "changed_",
    "tallies": "tallies_",
    "prefetch": "__builtin_prefetch",
    "streaming": "nontemporal",
}


class InvalidCaseError(Exception):
    """The interpreter cannot run the case, so it says nothing about the compiler."""


@dataclass(frozen=True)
class Verdict:
    #: Its first word names the kind of disagreement.
    problem: str | None
    #: The names of the optimisations in the generated code.
    reached: frozenset = frozenset()


def _run(launch, case):
    """The accumulators and all the memory of each array, by name; or the exception."""
    arrays = {name: a.fresh() for name, a in case.arguments.items() if isinstance(a, Array)}
    try:
        result = launch(case.arguments | {name: view for name, (view, _) in arrays.items()})
    except Exception as error:
        return error
    results = result if len(case.accumulators) > 1 else [result] * len(case.accumulators)
    memory = {name: whole for name, (_, whole) in arrays.items()}
    return memory | dict(zip(case.accumulators, results, strict=True))


def _compare_errors(case, path, expected, actual):
    if type(actual) is not type(expected):
        found = "no exception" if isinstance(actual, dict) else f"{type(actual).__name__}: {actual}"
        return f"{type(actual).__name__} where the interpreter raised {expected!r}: {found}"
    frames = traceback.extract_tb(expected.__traceback__)
    line = next(frame.lineno for frame in reversed(frames) if frame.filename == str(path))
    shown = "".join(traceback.format_exception(actual))
    if not re.search(rf'{path.name}(:|", line ){line}\b', shown):
        return f"line {line} should have raised {expected!r}, but:\n{shown}"
    if isinstance(expected, IndexError):
        index, _axis, extent = re.findall(r"-?\d+", str(expected))
        if not {index, extent} <= set(re.findall(r"-?\d+", str(actual).splitlines()[0])):
            return f"index should be as in {expected!r}, but: {actual}"
    return None


def _compare_values(case, expected, actual):
    for name in expected:
        # As objects, so that 64-bit integers stay exact beside floats.
        wanted, found = (np.array(side[name], object, ndmin=1) for side in (expected, actual))
        with np.errstate(invalid="ignore"):
            is_close = abs(wanted - found) <= case.tolerances.get(name, 0)
        if (wrong := np.argwhere(~(is_close | (wanted == found)))).size:
            first = tuple(wrong[0].tolist())
            where = f"{len(wrong)} of {wanted.size} in {name}, first at {first}"
            return f"values differ, {where}: {found[first]} should be {wanted[first]}"
    return None


def check(case):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        # No generated kernel has a race, but a scatter cannot be told from one.
        has_scatter = re.search(r"out\d+\[shuffle", case.source)
        warnings.simplefilter("ignore" if has_scatter else "error", pk.RaceWarning)
        path = Path(folder, f"seed_{case.seed}.py")
        path.write_text(case.source)
        return _check(case, path, _load(path))


def _load(path):
    names = {"__name__": path.stem}
    exec(compile(path.read_text(), path, "exec"), names)
    return names["kernel"]


def _policy(begin, end):
    return pk.RangePolicy(*begin, *end) if len(begin) == 1 else pk.MDRangePolicy(begin, end)


def _interpret(case, kernel, arguments):
    for begin, end in case.windows or [(case.begin, case.end)]:
        result = _debug.launch(case.pattern, _policy(begin, end), kernel, (), arguments)
    return result


def _in_windows(case, expected, actual):
    """Both outcomes, cut down to the elements that the interpreter wrote."""
    written = expected["out"] != case.arguments["out"].values
    assert written.any()
    return ({"out": side["out"][written]} for side in (expected, actual))


def _check(case, path, kernel):
    policy = _policy(case.begin, case.end)
    expected = _run(lambda given: _interpret(case, kernel, given), case)
    if not isinstance(expected, (dict, *KERNEL_ERRORS)):
        raise InvalidCaseError(f"seed {case.seed}:\n{case.source}") from expected
    parallel = getattr(pk, f"parallel_{case.pattern}")
    actual = _run(lambda given: parallel(policy, kernel, **given), case)
    if isinstance(expected, Exception):
        problem = _compare_errors(case, path, expected, actual)
    elif isinstance(actual, Exception):
        problem = f"{type(actual).__name__} raised: {actual}"
    elif case.windows:
        problem = _compare_values(case, *_in_windows(case, expected, actual))
    else:
        problem = _compare_values(case, expected, actual)
    return Verdict(problem, frozenset() if problem else _reached(case, policy, kernel))


def _reached(case, policy, kernel):
    given = {n: a.fresh()[0] if isinstance(a, Array) else a for n, a in case.arguments.items()}
    source = pk.source(kernel, policy, **given)
    return frozenset(name for name, trace in OPTIMISATIONS.items() if re.search(trace, source))


def describe(case, problem):
    def brief(value):
        if isinstance(value, Array):
            return f"{value.values.dtype}{list(value.values.shape)} {value.layout}"
        return repr(value)

    body = case.source.partition("def kernel")[2].partition("\n")[2]
    used = [name for name in case.arguments if re.search(rf"\b{name}\b", body)]
    arguments = ", ".join(f"{name}: {brief(case.arguments[name])}" for name in used)
    launch = f"parallel_{case.pattern} from {case.begin} to {case.end}"
    return f"seed {case.seed}: {problem}\n{launch}; {arguments}\n{case.source}"
