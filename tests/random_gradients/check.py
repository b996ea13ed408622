"""Differentiates a case in both modes and by finite differences, and says how they differ."""

import itertools
import re
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import granum as pk

from ..random_functions import functions
from ..random_functions.check import INVALID, load, without_decorators
from . import smooth


def generate(seed):
    if seed % 2 == 0:
        return smooth.generate(seed)
    # Most of these would be lost on a function that raises, or that needs whole numbers.
    for attempt in itertools.count(seed * 1000):
        case = functions.generate(attempt)
        source = re.sub(r"(float|int)32", r"\g<1>64", case.source)
        case = replace(case, seed=seed, source=source)
        if not isinstance(_reference(case), str):
            return case


def _arguments(case):
    """New arrays with the same numbers each time. None overlaps another."""
    generator, names = np.random.default_rng(case.seed), {}
    exec(case.setup, {"data": lambda shape, _: generator.uniform(-2, 3, shape), "k": 2}, names)
    arrays = []
    for array in map(names.get, "abcd"):
        is_shared = any(np.may_share_memory(array, other) for other in arrays)
        arrays.append(array.copy() if is_shared or 0 in array.strides else array)
    return [*arrays, names["n"], names["m"], names.get("k", 2), case.seed % 3 > 0]


def _is_float(value):
    return np.asarray(value).dtype == np.float64


def _flat(values, like=None):
    """The floats among some values, or those in the places of the floats of `like`."""
    values = values if isinstance(values, tuple | list) else [values]
    like = values if like is None else like if isinstance(like, tuple | list) else [like]
    pairs = zip(values, like, strict=True)
    return np.concatenate([[], *(np.ravel(value) for value, other in pairs if _is_float(other))])


def _directions(values, seed):
    generator = np.random.default_rng([seed, 1])
    return [generator.normal(size=np.shape(it) or None) if _is_float(it) else None for it in values]


def _differs(found, expected, tolerance):
    scale = np.abs(expected).max(initial=1)
    return found.shape != expected.shape or not (abs(found - expected) <= tolerance * scale).all()


def _numbers(result):
    return np.concatenate([[], *map(np.ravel, result if isinstance(result, tuple) else [result])])


def _reference(case):
    """The numbers of the result, of the arguments afterwards, and of the tangent; or a problem."""
    tangents = _directions(_arguments(case), case.seed)

    def moved(distance):
        arguments = _arguments(case)
        for position, tangent in enumerate(tangents):
            if tangent is not None:
                arguments[position] += distance * tangent
        return _numbers(function(*arguments)), _flat(arguments)

    try:
        with warnings.catch_warnings(action="error"):
            function = load(without_decorators(case.source), Path("plain.py"))
            (result, after), nudged = moved(0), moved(1e-13)[1]
            ahead, behind, far_ahead, far_behind = (moved(it * 1e-6)[0] for it in (1, -1, 4, -4))
            near, far = (ahead - behind) / 2e-6, (far_ahead - far_behind) / 8e-6
            bend = (ahead - 2 * result + behind) / 1e-6
    except Exception as error:
        return f"{INVALID} in the interpreter: {error!r}"
    # A tiny result can be chaotic and still pass the absolute tolerances.
    is_erratic = not abs(near - far).max(initial=0) < 0.01 * abs(near).max(initial=0)
    if _differs(near, far, 1e-6) or _differs(near + bend, near, 1e-3) or is_erratic:
        return f"{INVALID} since it is constant, or not smooth here"
    if _differs(nudged, after, 1e-6):
        return f"{INVALID} since rounding decides what it stores, as in sin(1e100)"
    return result, after, near


def _compare(function, case, result, after, expected):
    arguments = _arguments(case)
    tangents = _directions(arguments, case.seed)
    value, tangent = pk.jvp(function, arguments, tangents)
    values, parts = (value, tangent) if isinstance(value, tuple) else ([value], [tangent])
    filled = [
        np.zeros(np.shape(it)) if t is None else t for it, t in zip(values, parts, strict=True)
    ]
    if _differs(_numbers(value), result, 1e-6) or _differs(_flat(arguments), after, 1e-6):
        return "values differ in forward mode"
    if _differs(_numbers(tuple(filled)), expected, 1e-5):
        return f"tangents differ: {_numbers(tuple(filled))} should be {expected}"

    arguments, cotangents = _arguments(case), _directions(values, case.seed + 1)
    if isinstance(value, float):
        positions = [at for at, it in enumerate(tangents) if it is not None]
        value, gradients = pk.value_and_grad(function, positions)(*arguments)
        cotangents = [1.0]
    else:
        value, pullback = pk.vjp(function, *arguments)
        gradients = pullback(cotangents if isinstance(value, tuple) else cotangents[0])
    if _differs(_numbers(value), result, 1e-6) or _differs(_flat(arguments), after, 1e-6):
        return "values differ in reverse mode"
    left, right = _flat(gradients) * _flat(tangents), _flat(cotangents) * _flat(parts)
    if not abs(left.sum() - right.sum()) <= 1e-9 * (1 + abs(left).sum() + abs(right).sum()):
        return f"modes differ: {left.sum()} in reverse, and {right.sum()} forward"
    return None


def check(case):
    """What is wrong, if anything. The first word names the kind of problem."""
    reference = _reference(case)
    if isinstance(reference, str):
        return reference
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"seed_{case.seed}.py")
        path.write_text(case.source)
        function = load(case.source, path)
        try:
            # Real numbers can give a variable two types, where whole ones gave it one.
            function(*_arguments(case))
        except (pk.TranslationError, ArithmeticError) as error:
            return f"{INVALID} without a derivative too: {error!r}"
        try:
            return _compare(function, case, *reference)
        except Exception as error:
            label = "-".join([type(error).__name__, *re.findall(r"[a-z]{3,}", str(error))[:3]])
            return f"{label} raised: {error}"
