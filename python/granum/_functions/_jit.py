"""`jit`, which compiles a whole function. `JitBase` does the call itself."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, NamedTuple, Self, overload

from .. import _native
from .._decorators import _take_new_body
from .._reflection import _ipython, _source
from .._reflection._closures import annotations_of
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
        _follow_autoreload()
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

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self.__module__ != "__main__" and "<" not in self.__qualname__:
            return self.__qualname__
        arguments = type(self), self._twin, self._settings, _source.texts(self._twin)
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return _unpickle, arguments, public

    @functools.cached_property
    def _twin(self) -> Any:
        """A copy of the function that `pickle` finds by name, and `cloudpickle` sends whole."""
        body: Any = self.py_func
        twin = FunctionType(
            body.__code__, body.__globals__, None, body.__defaults__, body.__closure__
        )
        twin.__kwdefaults__, twin.__annotations__ = body.__kwdefaults__, annotations_of(body)
        twin.__qualname__ = f"{self.__qualname__}._twin"
        return twin


def _unpickle(
    cls: type[Function], twin: FunctionType, settings: Settings, texts: dict[str, str]
) -> Function:
    name = twin.__qualname__.removesuffix("._twin")
    known = twin.__globals__.get(name)
    if isinstance(known, Function) and known._twin is twin:
        return known
    _source.receive(twin, texts)
    function = Function.__new__(cls, twin, settings)
    function.__qualname__ = name
    return function


def _are_functions(old: object, new: object) -> bool:
    return isinstance(old, Function) and isinstance(new, Function)


def _follow_autoreload() -> None:
    """Has IPython's `%autoreload` update a function that was imported by name."""
    rules = getattr(_ipython.autoreload(), "UPDATE_RULES", None)
    if rules is not None and (_are_functions, _take_new_body) not in rules:
        rules.append((_are_functions, _take_new_body))


@overload
def jit(body: Callable[..., Any], /) -> Function: ...
@overload
def jit(
    *, check_bounds: bool = True, fastmath: bool = False
) -> Callable[[Callable[..., Any]], Function]: ...
def jit(
    body: Callable[..., Any] | None = None,
    /,
    *,
    check_bounds: bool = True,
    fastmath: bool = False,
    **others: Any,
) -> Any:
    """Compiles a whole function, which Python, kernels and other such functions can then call.

    Its `prange` loops and its operations on large arrays run in parallel, in the default space or
    on the GPU that holds its arguments. The options are those of `workunit`.
    """
    if others or isinstance(body, str | list):
        found = f"option `{min(others)}`" if others else "signature"
        raise TypeError(
            f"`pk.jit` takes no {found}; leave it out. Types come from each call, and it always "
            "caches, releases the GIL and runs `pk.prange` in parallel"
        )
    decorate = functools.partial(Function, settings=Settings(check_bounds, fastmath))
    return decorate if body is None else decorate(body)
