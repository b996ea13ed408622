"""`grad`, `value_and_grad`, `vjp` and `jvp`. The extension compiles and runs each derivative."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from inspect import isfunction
from typing import Any, TypeVar

import numpy as np

from .. import _native
from .._functions._jit import Function
from ._operands import has_derivative

_T = TypeVar("_T")


def require_compiled(function: Any, caller: str) -> Function:
    if not isinstance(function, Function):
        kind = "a plain function" if isfunction(function) else f"a {type(function).__name__}"
        kind = "another derivative" if isinstance(function, Gradient) else kind
        raise TypeError(f"`{caller}` takes a function decorated with `pk.jit`, not {kind}")
    return function


def differentiate(
    function: Function,
    mode: str,
    positions: tuple[int, ...],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any] | None = None,
    tangents: Sequence[Any] = (),
    may_store: bool = True,
) -> tuple[Any, Any]:
    """Calls a derivative, whose translations the function keeps."""
    derivative = _derivative(function, mode, positions)
    return derivative(function, arguments, keywords or {}, tangents, may_store)


def _derivative(function: Function, mode: str, positions: tuple[int, ...]) -> _native.Derivative:
    known = vars(function).setdefault("_derivatives", {})
    if (mode, positions) not in known:
        known[mode, positions] = _native.Derivative(mode, positions)
    derivative: _native.Derivative = known[mode, positions]
    return derivative


class Gradient:
    def __init__(self, function: Any, argnums: int | Sequence[int], name: str) -> None:
        self._function, self._name = require_compiled(function, f"pk.{name}"), name
        self._is_single = not isinstance(argnums, Sequence)
        self._argnums = tuple(
            map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums])
        )

    def _positions(self, count: int) -> tuple[int, ...]:
        positions = tuple(n + count if n < 0 else n for n in self._argnums)
        if len({n for n in positions if 0 <= n < count}) < len(positions):
            raise TypeError(
                f"argnums={self._argnums} does not name distinct arguments among the {count} "
                "that are passed by position"
            )
        return positions

    def _describe(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[str, str]:
        derivative = _derivative(self._function, "gradient", self._positions(len(arguments)))
        return derivative.describe(self._function, arguments, keywords)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        positions = self._positions(len(arguments))
        value, gradients = differentiate(self._function, "gradient", positions, arguments, keywords)
        gradient = gradients[0] if self._is_single else gradients
        return gradient if self._name == "grad" else (value, gradient)

    def __repr__(self) -> str:
        return f"<{self._name} of compiled function {self._function.__qualname__}>"


def grad(f: Function, argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """Makes the gradient of a `pk.jit` function that returns a float.

    It takes the arguments of `f`, and gives the derivative with respect to the float or array at
    position `argnums`, or a tuple of them for several positions. What `f` stores is stored once.
    """
    return Gradient(f, argnums, "grad")


def value_and_grad(f: Function, argnums: int | Sequence[int] = 0) -> Callable[..., tuple[Any, Any]]:
    """As `grad`, but the new function gives the result of `f` and then the gradient."""
    return Gradient(f, argnums, "value_and_grad")


def vjp(
    f: Function, /, *arguments: Any, **keywords: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Calls a `pk.jit` function, and gives its result and its pullback.

    The pullback takes a cotangent shaped like the result, and gives a tuple with the cotangent of
    each positional argument, or `None` for one that is neither a float nor an array of floats.
    """
    positions = tuple(at for at, argument in enumerate(arguments) if has_derivative(argument))
    result, pull = differentiate(
        require_compiled(f, "pk.vjp"), "pullback", positions, arguments, keywords
    )
    count = len(arguments)

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        found = dict(zip(positions, pull(cotangent), strict=True))
        return tuple(map(found.get, range(count)))

    return result, pullback


def jvp(f: Function, arguments: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """Calls a `pk.jit` function, and gives its result and the tangent of that.

    Each argument has a tangent of its own shape, or `None` if it does not change.
    """
    require_compiled(f, "pk.jvp")
    if not (isinstance(arguments, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("`pk.jvp` takes a tuple of arguments and a tuple of tangents")
    if len(arguments) != len(tangents):
        raise TypeError(f"there are {len(arguments)} arguments but {len(tangents)} tangents")

    def changes(argument: Any, tangent: Any) -> bool:
        is_zero = isinstance(tangent, int | float) and tangent == 0
        return tangent is not None and (has_derivative(argument) or not is_zero)

    positions = tuple(at for at, it in enumerate(arguments) if changes(it, tangents[at]))
    given = [tangents[at] for at in positions]
    return differentiate(f, "tangent", positions, tuple(arguments), tangents=given)


def stop_gradient(x: _T, /) -> _T:
    """A number, or a copy of an array, through which no derivative passes."""
    return x.copy() if isinstance(x, np.ndarray) else x
