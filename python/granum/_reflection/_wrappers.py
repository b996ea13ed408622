"""Recognises the wrappers around a function that kernels see through."""

import functools
from types import FunctionType
from typing import Any

import numpy as np

_CACHE = type(functools.cache(print))
_ERRSTATE = np.errstate()(print).__code__


def keeps_meaning(value: object) -> bool:
    """Whether it is a library's wrapper that gives what its `__wrapped__` function does."""
    if isinstance(value, FunctionType) and value.__code__ is _ERRSTATE:
        # A kernel's floats never raise or warn, so only settings that hide such errors are kept.
        (state,) = (
            it
            for cell in value.__closure__ or ()
            if isinstance(it := cell.cell_contents, np.errstate)
        )
        names = ("_all", "_divide", "_over", "_under", "_invalid")
        return all(getattr(state, name, "") in (None, "ignore", "warn") for name in names)
    return type(value) in (_CACHE, staticmethod)


def is_njit(value: object) -> bool:
    """Whether it is a Numba dispatcher, whose `py_func` is the plain function."""
    return type(value).__module__.startswith("numba.") and hasattr(value, "py_func")


def only_forwards(function: FunctionType) -> bool:
    """Whether `function` is a decorator's `return wrapped(*args, **kwargs)` and nothing more."""
    cells = function.__closure__ or ()
    if len(cells) != 1 or not hasattr(function, "__wrapped__"):
        return False
    forwarded = (_forward(print).__code__.co_code, _forward_positional(print).__code__.co_code)
    return function.__code__.co_code in forwarded and cells[0].cell_contents is function.__wrapped__


def _forward(wrapped: Any) -> Any:
    return lambda *arguments, **keywords: wrapped(*arguments, **keywords)


def _forward_positional(wrapped: Any) -> Any:
    return lambda *arguments: wrapped(*arguments)
