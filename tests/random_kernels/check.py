"""Runs a case in the interpreter and compiled, and says how the two differ."""

import re
import tempfile
import traceback
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import granum as pk
from granum import _debug

from . import forms
from .data import Array, View

KERNEL_ERRORS = (IndexError, ZeroDivisionError, AssertionError)


class InvalidCaseError(Exception):
    """The interpreter cannot run the case, so it says nothing about the compiler."""


@dataclass(frozen=True)
class Verdict:
    #: Its first word names the kind of disagreement.
    problem: str | None
    #: The names of the optimisations in the generated code.
    reached: frozenset = frozenset()


def _fresh_arguments(case):
    """The arguments, and all the memory of each array, by name."""
    given, memory = dict(case.arguments), {}
    for name, value in case.arguments.items():
        if isinstance(value, Array):
            given[name], memory[name] = value.fresh()
        elif isinstance(value, View):
            given[name] = given[value.of].view(value.kind)
    return given, memory


def _run(launch, case):
    """The accumulators and all the memory of each array, by name; or the exception."""
    given, memory = _fresh_arguments(case)
    try:
        result = launch(given)
    except Exception as error:
        return error
    results = result if len(case.accumulators) > 1 else [result] * len(case.accumulators)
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
            is_same = (wanted == found) | ((wanted != wanted) & (found != found))
        if (wrong := np.argwhere(~(is_close | is_same))).size:
            first = tuple(wrong[0].tolist())
            where = f"{len(wrong)} of {wanted.size} in {name}, first at {first}"
            return f"values differ, {where}: {found[first]} should be {wanted[first]}"
    return None


def check(case):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        # No generated kernel has a race, but a scatter cannot be told from one.
        has_scatter = re.search(r"out\d*\[(shuffle|at)", case.source)
        warnings.simplefilter("ignore" if has_scatter else "error", pk.RaceWarning)
        path = Path(folder, f"seed_{case.seed}.py")
        path.write_text(case.source)
        return _check(case, path, _load(path))


def _load(path):
    names = {"__name__": path.stem}
    exec(compile(path.read_text(), path, "exec"), names)
    return names["kernel"]


def _policy(case, begin, end):
    if teams := case.teams:
        policy = pk.TeamPolicy(end[0], teams.threads or pk.AUTO, teams.lanes or pk.AUTO)
        for level, size in enumerate(teams.team_bytes):
            policy.set_scratch_size(level, pk.PerTeam(size))
        return policy
    return pk.RangePolicy(*begin, *end) if len(begin) == 1 else pk.MDRangePolicy(begin, end)


def _interpret(case, kernel, arguments):
    for begin, end in case.windows or [(case.begin, case.end)]:
        result = _debug.launch(case.pattern, _policy(case, begin, end), kernel, (), arguments)
    return result


def _in_windows(case, expected, actual):
    """Both outcomes, cut down to the elements that the interpreter wrote."""
    written = expected["out"] != case.arguments["out"].fresh()[1]
    assert written.any()
    return ({"out": side["out"][written]} for side in (expected, actual))


def _check(case, path, kernel):
    policy = _policy(case, case.begin, case.end)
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
    reached = frozenset() if problem else _reached(case, policy, kernel)
    if "lanes on trial" in reached and isinstance(actual, dict) and not case.windows:
        problem = _compare_forms(case, actual, lambda given: parallel(policy, kernel, **given))
    return Verdict(problem, reached)


def _compare_forms(case, first, launch):
    """One of the next few launches tries each other form, which must give the same bits."""
    # The order of atomics may differ in any case.
    exact = case if "atomic" in case.source else replace(case, tolerances={})
    for _ in range(5):
        later = _run(launch, case)
        if (
            problem := repr(later)
            if isinstance(later, Exception)
            else _compare_values(exact, first, later)
        ):
            return f"relaunched: {problem}"
    return None


def _reached(case, policy, kernel):
    return forms.in_source(pk.source(kernel, policy, **_fresh_arguments(case)[0]))


def describe(case, problem):
    def brief(value):
        if isinstance(value, Array):
            return f"{value.values.dtype}{list(value.values.shape)} {value.layout}"
        return repr(value)

    body = case.source.partition("def kernel")[2].partition("\n")[2]
    used = [name for name in case.arguments if re.search(rf"\b{name}\b", body)]
    arguments = ", ".join(f"{name}: {brief(case.arguments[name])}" for name in used)
    launch = f"parallel_{case.pattern} from {case.begin} to {case.end}"
    launch += f" in {case.teams}" if case.teams else ""
    return f"seed {case.seed}: {problem}\n{launch}; {arguments}\n{case.source}"
