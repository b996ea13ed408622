"""`vectorize`, which broadcasts a function of numbers. The front end does the broadcasting."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from . import _operands, _signatures
from ._guvectorize import GUFunc
from ._jit import Function, Settings


class UFunc(Function):
    """A function of numbers that arrays go through. `py_func` is the plain function."""

    nout = 1
    #: What `reduce` gives for an empty axis.
    identity: Any = None

    @property
    def nin(self) -> int:
        return int(self.py_func.__code__.co_argcount)

    def __call__(self, /, *arguments: Any, out: Any = None, **keywords: Any) -> Any:
        if out is None and len(arguments) <= self.nin:
            return super().__call__(*map(_operands.as_operand, arguments), **keywords)
        inputs, (out,) = _operands.split(self.__name__, arguments, out, self.nin, 1)
        result = super().__call__(*inputs, out, **keywords)
        return result if out is None else out

    def reduce(self, array: Any, axis: int | None = 0, out: Any = None) -> Any:
        """Folds a function of two numbers along an axis, from the left."""
        array = _operands.as_operand(array)
        if axis is None:
            array, axis = _flatten(array), 0
        return self._folds[0](array, axis=axis, out=out, dtype=self._fold_dtype(array))

    def accumulate(self, array: Any, axis: int = 0, out: Any = None) -> Any:
        """The running results of `reduce`."""
        array = _operands.as_operand(array)
        return self._folds[1](array, axis=axis, out=out, dtype=self._fold_dtype(array))

    def outer(self, a: Any, b: Any) -> Any:
        """The function of each element of `a` with each of `b`."""
        a, b = _operands.as_operand(a), _operands.as_operand(b)
        new_axes = (None,) * len(_operands.shape_of(b))
        return self(a[(..., *new_axes)] if _operands.shape_of(a) else a, b)

    def _fold_dtype(self, array: Any) -> np.dtype[Any]:
        if self.nin != 2:
            raise ValueError(f"`{self.__name__}` must take two numbers to fold an array")
        nothing = np.empty(0, _operands.dtype_of(array))
        dtype: np.dtype[Any] = np.dtype(self(nothing, nothing).dtype)
        return dtype

    @functools.cached_property
    def _folds(self) -> tuple[GUFunc, GUFunc]:
        combine, identity = self, self.identity

        def reduce(row: Any, result: Any) -> None:
            if len(row) > 0:
                result[0] = row[0]
            elif identity is None:
                raise ValueError("an empty axis cannot be reduced without an identity")
            else:
                result[0] = identity
            for k in range(1, len(row)):
                result[0] = combine(result[0], row[k])

        def accumulate(row: Any, result: Any) -> None:
            result[:1] = row[:1]
            for k in range(1, len(row)):
                result[k] = combine(result[k - 1], row[k])

        settings = Settings(self._settings.check_bounds, self._settings.fastmath)
        return (
            GUFunc(reduce, None, "(n)->()", settings),
            GUFunc(accumulate, None, "(n)->(n)", settings),
        )


@functools.partial(Function, settings=Settings())
def _flatten(array: Any) -> Any:
    return array.ravel()


def decorate(first: Any, settings: Settings, identity: Any = None) -> Any:
    """`first` is the function, or else any types, and then the result is a decorator."""
    is_function = callable(first) and not isinstance(first, _signatures.Type)
    signatures = _signatures.parse(None if is_function else first)
    declared = [signature.declared() for signature in signatures]
    if any(rank for each in declared for _, rank in each):
        raise TypeError("`vectorize` takes a function of numbers; for arrays, use `guvectorize`")

    def make(body: Callable[..., Any]) -> UFunc:
        ufunc = UFunc(body, settings._replace(is_elementwise=True, signatures=declared))
        _signatures.check_arity(signatures, ufunc.__name__, ufunc.nin)
        ufunc.identity = identity
        return ufunc

    return make(first) if is_function else make


@overload
def vectorize(body: Callable[..., Any], /) -> UFunc: ...
@overload
def vectorize(
    types: str | list[Any] | None = None,
    /,
    *,
    identity: Any = None,
    check_bounds: bool = True,
    fastmath: bool = False,
) -> Callable[[Callable[..., Any]], UFunc]: ...
def vectorize(
    first: Any = None, /, *, identity: Any = None, check_bounds: bool = True, fastmath: bool = False
) -> Any:
    """Makes a function of numbers broadcast over arrays, from Python and from compiled code.

    Types, such as `["float32(float32)", "float64(float64)"]`, are optional. Calls take `out=`, and
    a function of two numbers has `outer`, and `reduce` and `accumulate`, which take `axis=`.
    """
    return decorate(first, Settings(check_bounds, fastmath), identity)
