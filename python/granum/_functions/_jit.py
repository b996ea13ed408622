"""`jit`, which compiles a whole function. `JitBase` does the call itself."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, NamedTuple, Self, overload

from .. import _native
from .._reflection import _source
from .._reflection._local_types import evaluate_local_types

#: NumPy's name for a type of number, or nothing for any other type; and the rank of an array.
Declared = tuple[str, int]


class Settings(NamedTuple):
    check_bounds: bool = True
    fastmath: bool = False
    #: Whether `prange` may be parallel.
    is_parallel: bool = True
    #: Whether the function was written for Numba, which ignores annotations.
    is_numba: bool = False
    #: Whether it is a function of numbers that arrays go through.
    is_elementwise: bool = False
    #: Each lists the result and then the parameters.
    signatures: Sequence[Sequence[Declared]] = ()
    #: Variables, with NumPy's names for their types.
    locals: Sequence[tuple[str, str]] = ()


class Function(_native.JitBase):
    """A function that is compiled at its first call with each set of argument types.

    `py_func` is the plain function.
    """

    __name__: str
    __qualname__: str
    _settings: Settings

    def __new__(cls, body: Callable[..., Any], settings: Settings) -> Self:
        if isinstance(body, _native.Decorated):
            body = body.py_func
        if not isinstance(body, FunctionType):
            raise TypeError(f"only a function can be compiled, not {type(body).__name__}")
        _source.remember(body)
        evaluate_local_types(body)
        options = bool(settings.check_bounds), bool(settings.fastmath)
        traits = settings.is_parallel, settings.is_numba, settings.is_elementwise
        self = super().__new__(cls, body, options, traits, settings.signatures, settings.locals)
        functools.update_wrapper(self, body)
        self._settings = settings
        return self

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<compiled function {self.__qualname__}>"

    def __reduce__(self) -> str:
        return self.__qualname__


@overload
def jit(body: Callable[..., Any], /) -> Function: ...
@overload
def jit(
    *, check_bounds: bool = True, fastmath: bool = False
) -> Callable[[Callable[..., Any]], Function]: ...
def jit(
    body: Callable[..., Any] | None = None, /, *, check_bounds: bool = True, fastmath: bool = False
) -> Any:
    """Compiles a whole function, which Python, kernels and other such functions can then call.

    Its `prange` loops and its operations on large arrays run in parallel, in the default space or
    on the GPU that holds its arguments. The options are those of `workunit`.
    """
    decorate = functools.partial(Function, settings=Settings(check_bounds, fastmath))
    return decorate if body is None else decorate(body)
