"""Python's operators, as the functions of the array library that they stand for."""

from collections.abc import Callable
from typing import Any


def _unary(function: str) -> Callable[[Any], Any]:
    return lambda self, /: self._operate(function, self)


def _forward(function: str) -> Callable[[Any, Any], Any]:
    return lambda self, other, /: self._operate(function, self, other)


def _binary(function: str) -> tuple[Callable[[Any, Any], Any], ...]:
    """The plain, reflected and in-place methods."""
    return (
        _forward(function),
        lambda self, other, /: self._operate(function, other, self),
        lambda self, other, /: self._update(function, other),
    )


class Operators:
    """A subclass has `_operate(function, *operands)` and `_update(function, other)`."""

    __slots__ = ()

    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")

    __eq__ = _forward("equal")
    __ne__ = _forward("not_equal")
    __lt__ = _forward("less")
    __le__ = _forward("less_equal")
    __gt__ = _forward("greater")
    __ge__ = _forward("greater_equal")
    __hash__ = object.__hash__

    __add__, __radd__, __iadd__ = _binary("add")
    __sub__, __rsub__, __isub__ = _binary("subtract")
    __mul__, __rmul__, __imul__ = _binary("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("floor_divide")
    __mod__, __rmod__, __imod__ = _binary("remainder")
    __pow__, __rpow__, __ipow__ = _binary("pow")
    __matmul__, __rmatmul__, __imatmul__ = _binary("matmul")
    __and__, __rand__, __iand__ = _binary("bitwise_and")
    __or__, __ror__, __ior__ = _binary("bitwise_or")
    __xor__, __rxor__, __ixor__ = _binary("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _binary("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _binary("bitwise_right_shift")
