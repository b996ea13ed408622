"""Postponed annotations that name a local of the enclosing function.

Under `from __future__ import annotations` Python keeps them as text, and the function does not
capture the name. So they are evaluated when it is decorated, while the name still exists.
"""

import __future__

import inspect
from contextlib import suppress
from types import FunctionType
from typing import Any


def evaluate_local_types(function: object) -> None:
    if not isinstance(function, FunctionType) or "." not in function.__qualname__:
        return
    if not function.__code__.co_flags & __future__.annotations.compiler_flag:
        return
    names = _enclosing_locals(function)
    for parameter, text in function.__annotations__.items():
        # One that cannot be evaluated stays text, like PyKokkos' `pk.int`.
        with suppress(Exception):
            code = compile(text, "<annotation>", "eval")
            if names.keys() & code.co_names:
                function.__annotations__[parameter] = eval(code, function.__globals__, names)


def _enclosing_locals(function: FunctionType) -> dict[str, Any]:
    """The locals of the functions and classes around `function` that are still running."""
    names: dict[str, Any] = {}
    code, frame = function.__code__, inspect.currentframe()
    while frame := frame and frame.f_back:
        if any(constant is code for constant in frame.f_code.co_consts):
            if frame.f_locals is frame.f_globals:
                break
            names, code = {**frame.f_locals, **names}, frame.f_code
    return names
