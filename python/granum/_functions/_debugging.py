"""Calls a whole function in the Debug space, and gives its result the form of a compiled one's."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _native
from .._debug import arrays
from .._debug.numbers import Literal, Rounded
from .._debug.whole import WholeProgram
from .._errors import TranslationError
from .._interop._foreign import Staging
from .._reflection._source import NoSource
from .._view import ViewType
from .._view_functions import array as view_of


def interpret(
    function: Callable[..., Any], positional: tuple[Any, ...], keywords: dict[str, Any] | None
) -> Any:
    _native.fence()
    keywords = keywords or {}
    with Staging() as on_host, np.errstate(all="ignore"):
        originals = [*positional, *keywords.values()]
        staged = list(map(on_host, originals))
        named = dict(zip(keywords, staged[len(positional) :], strict=True))
        try:
            result = WholeProgram().callee(function)(*staged[: len(positional)], **named)
        except arrays.ReadOnlyError as error:
            failure = ValueError("assignment destination is read-only")
            raise failure.with_traceback(error.__traceback__) from None
        except NoSource as error:
            raise TranslationError(f"a function has no source: {error}", "no-source") from None
        return _Exporter(originals, staged).export(result)


def _is_record(value: Any) -> bool:
    return hasattr(value, "__dict__") and not callable(value) and dataclasses.is_dataclass(value)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list) or _is_record(value):
        for item in vars(value).values() if _is_record(value) else value:
            yield from _leaves(item)
    else:
        yield value


def _layout(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    return array.ctypes.data, array.dtype, array.shape, array.strides


class _Exporter:
    def __init__(self, originals: list[Any], staged: list[Any]) -> None:
        #: Each array among the arguments, as the function saw it and as it was given.
        self._arguments: list[tuple[np.ndarray[Any, Any], Any]] = []
        self._has_views = False
        for original, value in zip(_leaves(originals), _leaves(staged), strict=True):
            if isinstance(seen := arrays.enter(value), np.ndarray):
                self._arguments.append((seen, original))
                self._has_views |= isinstance(original, ViewType) or value is not original

    def export(self, value: Any) -> Any:
        if type(value) in (Literal, Rounded):
            return int(value)
        if isinstance(value, np.ndarray):
            return self._array(np.asarray(value))
        if isinstance(value, list):
            return list(map(self.export, value))
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self.export, value))
        if _is_record(value):
            value = copy.copy(value)
            vars(value).update({name: self.export(item) for name, item in vars(value).items()})
        return value

    def _array(self, array: np.ndarray[Any, Any]) -> Any:
        for seen, original in self._arguments:
            if _layout(seen) == _layout(array):
                return original
        given = (it for _, it in self._arguments if isinstance(it, np.ndarray))
        is_numpys = any(np.may_share_memory(array, it) for it in given)
        return view_of(array) if self._has_views and not is_numpys else array
