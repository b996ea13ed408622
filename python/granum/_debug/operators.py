"""What each operator does to numbers, and element by element to small arrays.

Operators go by their names in Python's special methods: `add`, `floordiv`, `neg`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .numbers import (
    BOOLEANS,
    INTEGER_RANGE,
    WEAK,
    Literal,
    arithmetic_type,
    common_type,
    compute,
    convert,
    is_integer,
    require_fitting_literals,
    strong,
    type_of,
    wrap,
)

UNARY = ("neg", "pos", "invert", "abs")
_WIDEST_SHIFT = 64
_BITWISE = ("and", "or", "xor")
_NEVER_RAISE = ("add", "sub", "mul")


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError("an integer cannot be raised to a negative integer power")
    return pow(base, exponent, 2**64)


PYTHON: dict[str, Callable[..., Any]] = {
    name: getattr(operator, f"__{name}__")
    for name in (
        *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
        *("lshift", "rshift", "and", "or", "xor", *UNARY),
    )
}
_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    **PYTHON,
    "pow": _power,
    "lshift": lambda value, count: value << min(count, _WIDEST_SHIFT),
    "rshift": lambda value, count: value >> min(count, _WIDEST_SHIFT),
}


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """Applies a function of numbers to operands of which some may be arrays."""
    if not any(isinstance(operand, np.ndarray) for operand in operands):
        return function(*operands)
    shape = np.broadcast_shapes(*map(np.shape, operands))
    if 0 in shape:
        # Only a trial shows the type of the result.
        ones = (it.dtype.type(1) if isinstance(it, np.ndarray) else it for it in operands)
        return np.empty(shape, strong(type_of(function(*ones))))
    columns = [
        np.broadcast_to(it, shape).flat if isinstance(it, np.ndarray) else [it] * math.prod(shape)
        for it in operands
    ]
    results = [function(*row) for row in zip(*columns, strict=True)]
    return np.array(results, strong(common_type(*results))).reshape(shape)


def on_widened(function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """Applies a function that multiplies whole arrays. Narrow integers widen, as single ones do."""
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    if all(array.dtype.kind in "biu" and array.dtype != np.uint64 for array in arrays):
        operands = tuple(
            it.astype(np.int64) if isinstance(it, np.ndarray) and it.itemsize < 4 else it
            for it in operands
        )
    return function(*operands, **options)


def binary(name: str, left: Any, right: Any) -> Any:
    if name == "mod" and type(right) is Literal and right == 2**64 and is_integer(type_of(left)):
        # The usual way to wrap a hash, though the divisor fits no integer type.
        return convert(left, np.uint64)
    kind = common_type(left, right) if name in _BITWISE else arithmetic_type(left, right)
    if kind in BOOLEANS:
        return PYTHON[name](left, right)
    if name in ("floordiv", "mod", "rshift"):
        require_fitting_literals(kind, (left, right))
    if kind in INTEGER_RANGE:
        if name != "truediv" and not (name == "pow" and type(right) is Literal and right < 0):
            # A count or an exponent keeps its sign beside an unsigned operand.
            exact = name in ("lshift", "rshift", "pow")
            second = int(right if exact else convert(right, kind))
            return wrap(_ON_INTEGERS[name](int(convert(left, kind)), second), kind)
        if kind is int and name == "truediv" and right == 0:
            raise ZeroDivisionError("division by zero")
        kind = float if kind is int else np.float64
    if name in _NEVER_RAISE:
        return PYTHON[name](convert(left, kind), convert(right, kind))
    return compute(PYTHON[name], kind, left, right)


def unary(name: str, value: Any) -> Any:
    if isinstance(value, np.timedelta64):
        return PYTHON[name](value)
    keeps_type = name == "invert" and type(value) is not bool
    kind = type_of(value) if keeps_type else arithmetic_type(value, value)
    if kind in INTEGER_RANGE:
        return wrap(PYTHON[name](int(value)), kind)
    return PYTHON[name](value)


def compare(relation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    kinds = type_of(left), type_of(right)
    if all(isinstance(value, (int, np.integer, np.bool_)) for value in (left, right)):
        holds = relation(int(left), int(right))
    else:
        kind = common_type(left, right)
        holds = relation(convert(left, kind), convert(right, kind))
    return bool(holds) if kinds[0] in WEAK and kinds[1] in WEAK else np.bool_(holds)
