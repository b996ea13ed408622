"""Recognises the wrappers around a function that kernels see through."""

from types import FunctionType
from typing import Any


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
