"""The decorators. None translates anything: code that is never launched may be invalid."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from enum import Enum
from types import FunctionType, MethodType
from typing import Any, TypeVar, overload

from . import _native
from ._annotations import ViewTypeInfo
from ._launching._scratch import Request, requests
from ._reflection import _ipython, _source
from ._reflection._closures import annotations_of
from ._reflection._local_types import evaluate_local_types
from ._reflection._wrappers import is_njit, only_forwards
from ._spaces import Trait

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)


class Decorator(Enum):
    """The decorators, by name."""

    Functor = "functor"
    Workload = "workload"
    ClassType = "classtype"
    WorkUnit = "workunit"
    KokkosFunction = "function"
    KokkosMain = "main"
    KokkosCallback = "callback"


class Workunit(_native.WorkunitBase):
    """A kernel body. Calling it runs the plain Python function.

    `kernel[n](a, b)`, `kernel[n, m](a, b)` and `kernel[policy](a, b)` launch it, and return the
    result if it has an annotated accumulator.
    """

    __name__: str
    __qualname__: str
    __wrapped__: Callable[..., Any]
    # Python would otherwise iterate through `__getitem__`, for ever.
    __iter__ = None
    #: What each launch reserves for a team.
    _scratch: tuple[Request, ...] | None = None

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<workunit {self.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        is_importable = self.__module__ != "__main__" and "<" not in self.__qualname__
        if is_importable or not isinstance(self.__wrapped__, FunctionType):
            return self.__qualname__
        return _unpickle, (self._twin, self._options, self._atomic, _source.texts(self._twin))

    @functools.cached_property
    def _twin(self) -> Any:
        """A copy of the function that `pickle` finds by name, and `cloudpickle` sends whole."""
        body: Any = self.__wrapped__
        twin = FunctionType(
            body.__code__, body.__globals__, None, body.__defaults__, body.__closure__
        )
        twin.__kwdefaults__, twin.__annotations__ = body.__kwdefaults__, annotations_of(body)
        vars(twin)["_scratch"] = self._scratch
        twin.__qualname__ = f"{self.__qualname__}._twin"
        return twin


def _unpickle(
    twin: FunctionType, options: tuple[bool, bool, bool], atomic: list[str], texts: dict[str, str]
) -> Workunit:
    name = twin.__qualname__.removesuffix("._twin")
    known = twin.__globals__.get(name)
    if isinstance(known, Workunit) and known._twin is twin:
        return known
    _source.receive(twin, texts)
    kernel = Workunit(twin, *options, atomic)
    functools.update_wrapper(kernel, twin)
    kernel.__qualname__ = name
    return kernel


def _are_workunits(old: object, new: object) -> bool:
    return isinstance(old, Workunit) and isinstance(new, Workunit)


def _take_new_body(old: Workunit, new: Workunit) -> None:
    _ipython.autoreload().update_generic(old.__wrapped__, new.__wrapped__)
    if isinstance(new.__wrapped__, FunctionType):
        old.__wrapped__.__annotations__ = annotations_of(new.__wrapped__)
    vars(old).pop("_twin", None)


def _follow_autoreload() -> None:
    """Has IPython's `%autoreload` update a workunit that was imported by name, like a function."""
    rules = getattr(_ipython.autoreload(), "UPDATE_RULES", None)
    if rules is not None and (_are_workunits, _take_new_body) not in rules:
        rules.append((_are_workunits, _take_new_body))


def _atomic_names(decorator: str, views: dict[str, ViewTypeInfo]) -> list[str]:
    for name, info in views.items():
        if not isinstance(info, ViewTypeInfo):
            raise TypeError(
                f"@{decorator} has no option {name!r}; a view's keyword takes a pk.ViewTypeInfo"
            )
    return [name for name, info in views.items() if info.trait is Trait.Atomic]


def make_workunit(
    body: Callable[..., Any],
    *,
    check_bounds: bool = True,
    fastmath: bool = False,
    contract: bool = True,
    atomic: list[str] | None = None,
    scratch: tuple[Request, ...] | None = None,
) -> Workunit:
    """`workunit`, with the options that only granum's own kernels need."""
    if not callable(body):
        raise TypeError(f"@workunit decorates a function, not {type(body).__name__}")
    _source.remember(body)
    _follow_autoreload()
    evaluate_local_types(body)
    kernel = Workunit(body, bool(check_bounds), bool(fastmath), contract, atomic or [])
    functools.update_wrapper(kernel, body)
    if scratch:
        kernel._scratch = scratch
    return kernel


@overload
def workunit(body: Callable[..., Any], /) -> Workunit: ...
@overload
def workunit(
    *,
    check_bounds: bool = True,
    fastmath: bool = False,
    scratch: Iterable[tuple[Any, ...]] | ViewTypeInfo = (),
    **views: ViewTypeInfo,
) -> Callable[[Callable[..., Any]], Workunit]: ...
def workunit(
    body: Callable[..., Any] | None = None,
    /,
    *,
    check_bounds: bool = True,
    fastmath: bool = False,
    scratch: Iterable[tuple[Any, ...]] | ViewTypeInfo = (),
    **views: ViewTypeInfo,
) -> Any:
    """Marks a function or method as the body of a parallel loop.

    Its parameters are the indices (or the team), the accumulators of a reduction or scan, a scan's
    final-pass flag, and then the arguments of the launch. `check_bounds=False` drops the index
    checks; `fastmath=True` lets the compiler reorder float arithmetic.

    Each `(dtype, size)` or `(dtype, size, level)` of `scratch` reserves that many elements for each
    team. `size` may be a function of an object that has the attributes of the policy and the
    arguments of the launch.
    """
    if isinstance(scratch, ViewTypeInfo):
        # It describes a view that is called `scratch`.
        views["scratch"], scratch = scratch, ()
    atomic = _atomic_names("workunit", views)
    decorate = functools.partial(
        make_workunit,
        check_bounds=check_bounds,
        fastmath=fastmath,
        atomic=atomic,
        scratch=requests(scratch or ()),
    )
    return decorate if body is None else decorate(body)


def function(body: _Function, /) -> _Function:
    """Marks a function or method that kernels call. They can call unmarked ones too."""
    _source.remember(body)
    evaluate_local_types(body)
    if isinstance(body, FunctionType):
        body._granum_role = Decorator.KokkosFunction  # type: ignore[attr-defined]
    return body


def _marker(decorator: str, cls: type | None, views: dict[str, ViewTypeInfo]) -> Any:
    atomic = _atomic_names(decorator, views)

    def decorate(cls: Any) -> Any:
        if not isinstance(cls, type):
            raise TypeError(f"@{decorator} decorates a class, not {type(cls).__name__}")
        for member in vars(cls).values():
            _source.remember(member)
        if atomic:
            cls._granum_atomic = frozenset(atomic)  # type: ignore[attr-defined]
        return cls

    return decorate if cls is None else decorate(cls)


@overload
def functor(cls: _Class, /) -> _Class: ...
@overload
def functor(**views: ViewTypeInfo) -> Callable[[_Class], _Class]: ...
def functor(cls: type | None = None, /, **views: ViewTypeInfo) -> Any:
    """Marks a class whose workunits are launched as `instance.method` and read its attributes."""
    return _marker("functor", cls, views)


@overload
def workload(cls: _Class, /) -> _Class: ...
@overload
def workload(**views: ViewTypeInfo) -> Callable[[_Class], _Class]: ...
def workload(cls: type | None = None, /, **views: ViewTypeInfo) -> Any:
    """Marks a functor with a `main` method, which `execute` runs."""
    return _marker("workload", cls, views)


def classtype(cls: _Class, /) -> _Class:
    """Marks a record that kernels construct and pass. Its `__init__` assigns the fields."""
    _marker("classtype", cls, {})
    return cls


def main(method: _Function, /) -> _Function:
    """Marks the method of a workload that `execute` runs first."""
    _source.remember(method)
    method._granum_role = Decorator.KokkosMain  # type: ignore[attr-defined]
    return method


def callback(method: _Function, /) -> _Function:
    """Marks a method of a workload that `execute` runs after `main`, as plain Python."""
    method._granum_role = Decorator.KokkosCallback  # type: ignore[attr-defined]
    return method


def unwrap(body: Any) -> tuple[Any, Any, Workunit | None]:
    """The plain function behind something callable, its receiver and its `Workunit`, if any.

    It sees through workunits, `jit`, `numba.njit`, and decorators that only pass arguments on.
    """
    receiver = kernel = None
    while True:
        if isinstance(body, MethodType | _native.BoundWorkunit):
            body, receiver = body.__func__, body.__self__
        elif isinstance(body, Workunit):
            body, kernel = body.__wrapped__, kernel or body
        elif isinstance(body, FunctionType) and only_forwards(body):
            body = body.__wrapped__  # type: ignore[attr-defined]
        elif isinstance(body, _native.Decorated) or is_njit(body):
            body = body.py_func
        else:
            return body, receiver, kernel
