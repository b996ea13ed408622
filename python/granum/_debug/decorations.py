"""What the decorator of a called function adds to it: declared types, and broadcasting."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from .._functions._jit import Declared, Function, Settings
from .annotations import number_type
from .arrays import enter, with_output
from .numbers import INTEGER_RANGE, WEAK, convert, is_number, promote, strong, type_of
from .operators import elementwise

#: How well a declared type takes an argument, best first.
_SAME, _HOLDS, _NARROWS, _OTHER = range(4)


def settings_of(target: Any) -> Settings:
    function = target.__func__ if isinstance(target, MethodType) else target
    return function._settings if isinstance(function, Function) else Settings()


def declared_type(name: str) -> type | None:
    return number_type(getattr(np, name, None))


def as_in_numba(operator: str, left: Any, right: Any) -> tuple[Any, Any]:
    """Operands in Numba's types: integers have 64 bits, and Python's numbers widen a float32."""
    is_integer_power = operator == "pow" and type_of(right) in INTEGER_RANGE

    def widen(value: Any, other: type) -> Any:
        own = type_of(value)
        if own is np.float32 and other in (int, float) and not is_integer_power:
            return np.float64(value)
        if own in (np.int32, np.uint32) and other in INTEGER_RANGE:
            return np.uint64(value) if own is other is np.uint32 else np.int64(value)
        return value

    return widen(left, type_of(right)), widen(right, type_of(left))


def decorated(function: Callable[..., Any], settings: Settings) -> Callable[..., Any]:
    signature = inspect.signature(function)
    if settings.signatures:
        function = partial(_with_signature, function, signature, settings)
    if settings.is_elementwise:
        function = with_output(partial(_broadcast, function, signature), len(signature.parameters))
    return function


def _broadcast(
    function: Callable[..., Any], signature: inspect.Signature, /, *arguments: Any, **keywords: Any
) -> Any:
    operands = map(enter, signature.bind(*arguments, **keywords).args)
    arrays = (np.asarray(it) if isinstance(it, list | tuple) else it for it in operands)
    return elementwise(function, *arrays)


def _distance(declared: Declared, value: Any, may_adapt: bool, are_all_weak: bool) -> int:
    kind, rank = declared_type(declared[0]), declared[1]
    is_array = isinstance(value, np.ndarray)
    if kind is None or not (is_array or is_number(value)):
        return _SAME
    own = value.dtype.type if is_array else type_of(value)
    if rank == np.ndim(value) and np.dtype(own) == kind:
        return _SAME
    if rank or is_array:
        return _OTHER
    # As in a NumPy ufunc, a Python number takes the type of the arrays beside it.
    adapts = may_adapt and own in WEAK and np.result_type(kind, own()) == kind
    if adapts and not are_all_weak:
        return _SAME
    if promote(kind, strong(own)) is kind:
        return _HOLDS
    return _NARROWS if adapts else _OTHER


def _as_declared(value: Any, declared: Declared) -> Any:
    kind = declared_type(declared[0])
    return convert(value, kind) if kind and is_number(value) else value


def _with_signature(
    function: Callable[..., Any],
    signature: inspect.Signature,
    settings: Settings,
    /,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    """Calls `function` with its numbers converted as the nearest declared signature says."""
    bound = signature.bind(*arguments, **keywords)
    bound.apply_defaults()
    values = [enter(value) for value in bound.args]
    are_all_weak = all(is_number(value) and type_of(value) in WEAK for value in values)

    def distance(declared: Sequence[Declared]) -> int:
        pairs = zip(declared[1:], values, strict=True)
        each = (_distance(*pair, settings.is_elementwise, are_all_weak) for pair in pairs)
        return max(each, default=_SAME)

    fitting = [it for it in settings.signatures if len(it) == len(values) + 1]
    if not fitting:
        return function(*arguments, **keywords)
    best = min(fitting, key=distance)
    if settings.is_elementwise and distance(best) == _OTHER:
        found = " and ".join(type(value).__name__ for value in values)
        raise TypeError(f"no signature of this function takes {found}")
    return _as_declared(function(*map(_as_declared, values, best[1:]), **bound.kwargs), best[0])
