"""A kernel's numbers: their types, conversions and promotion.

A value's class is its type. Python's `bool`, `int`, `float` and `complex` are weak and take the
width of a NumPy scalar beside them; NumPy's scalars are strong.
"""

import math
from collections.abc import Iterable
from functools import cache, reduce
from typing import Any

import numpy as np

from .._dtypes import is_half

INT64_MIN, INT64_MAX, UINT64_MAX = -(2**63), 2**63 - 1, 2**64 - 1
_EXACT_IN_FLOAT64 = 2**53
_LEAST_NORMAL_FLOAT32 = 2.0**-126


class Literal(int):
    """An operand written as an integer in the source. Unlike other ints, it may be 32-bit."""


class Rounded(int):
    """What `round`, `math.floor` and their kin give. As a float it may still be inf or NaN."""

    whole: float

    def __new__(cls, whole: float) -> "Rounded":
        self = super().__new__(cls, convert(whole, int))
        self.whole = whole + 0.0  # An integer has no negative zero.
        return self


class NotANumberError(TypeError):
    """A value was used where a kernel needs a number."""


_SIZED = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
INTEGER_RANGE: dict[type, tuple[int, int]] = {
    int: (INT64_MIN, INT64_MAX),
    **{kind: (int(np.iinfo(kind).min), int(np.iinfo(kind).max)) for kind in _SIZED},
}
FLOATS = (float, np.float32, np.float64)
COMPLEXES = (complex, np.complex64, np.complex128)
BOOLEANS = (bool, np.bool_)
WEAK = (bool, int, float, complex)
_NARROW = (np.bool_, np.int8, np.int16, np.uint8, np.uint16)

#: The kernel type of each class of number.
TYPES: dict[type, type] = {
    **{kind: kind for kind in (*BOOLEANS, *INTEGER_RANGE, *FLOATS, *COMPLEXES)},
    np.longlong: np.int64,
    np.ulonglong: np.uint64,
    Literal: int,
    Rounded: int,
}


def is_number(value: object) -> bool:
    return type(value) in TYPES or isinstance(value, (int, float)) or is_half(type(value))


def is_integer(kind: type) -> bool:
    return kind in BOOLEANS or kind in INTEGER_RANGE


def type_of(value: Any) -> type:
    kind = TYPES.get(type(value))
    if kind is None:
        if not is_number(value):
            raise NotANumberError(f"expected a number, found {type(value).__name__}")
        if is_half(type(value)):
            return np.float32
        kind = int if isinstance(value, int) else float
    if kind is int and not INT64_MIN <= value <= INT64_MAX:
        return np.uint64 if 0 < value <= UINT64_MAX else float
    return kind


def strong(kind: type) -> type:
    """The type in which values of `kind` are stored."""
    return kind if is_half(kind) else TYPES[np.dtype(kind).type]


def computed_in(kind: Any) -> Any:
    """The type that a load of a `kind` gives."""
    return np.float32 if kind and is_half(kind) else kind


def widened(value: Any) -> Any:
    """A float32 copy of a number or an array of 16-bit floats; anything else as it is."""
    is_narrow = isinstance(value, (np.ndarray, np.generic)) and is_half(value.dtype.type)
    return value.astype(np.float32) if is_narrow else value


def for_numpy(value: Any) -> Any:
    """An argument of one of NumPy's own functions, which takes only an exact `int` to be weak."""
    return int(value) if type(value) in (Literal, Rounded) else widened(value)


def wrap(value: int, kind: type) -> Any:
    low, high = INTEGER_RANGE[kind]
    return kind(value if low <= value <= high else (value - low) % (high - low + 1) + low)


def _truncate(value: float, kind: type) -> int:
    if math.isnan(value):
        return 0
    return int(max(INT64_MIN, min(value, UINT64_MAX if kind is np.uint64 else INT64_MAX)))


def convert(value: Any, kind: type) -> Any:
    """The value that a store into a `kind` leaves there."""
    if type(value) is kind:
        return value
    if is_half(kind):
        exact = convert(value, np.float32 if is_integer(type_of(value)) else np.float64)
        return np.float32(kind(exact))
    value = widened(value)
    source = type_of(value)
    if kind in BOOLEANS:
        return kind(value)
    if source in COMPLEXES and kind not in COMPLEXES:
        raise TypeError("a complex number cannot be converted to a real one")
    if kind in INTEGER_RANGE:
        whole = _truncate(float(value), kind) if isinstance(value, FLOATS) else int(value)
        return wrap(whole, kind)
    if isinstance(value, Rounded):
        return kind(value.whole)
    if source is int and abs(value) > _EXACT_IN_FLOAT64:
        # Going through float64 would round twice.
        return kind(np.int64(value))
    return kind(value)


@cache
def promote(left: type, right: type) -> type:
    """The type that holds both operands. Neither is a literal."""
    if left is right:
        return left
    if left in WEAK and right in WEAK:
        return max(left, right, key=WEAK.index)
    if left in WEAK:
        left, right = right, left
    if right is int and is_integer(left):
        return np.uint64 if left is np.uint64 else np.int64
    return TYPES[np.result_type(left, right() if right in WEAK else right).type]


def _beside(value: Any, other: type) -> type:
    """The type of `value` as the fellow operand of an `other`."""
    if type(value) is Literal and other in INTEGER_RANGE:
        low, high = INTEGER_RANGE[other]
        if low <= value <= high:
            return other
    return type_of(value)


def common_type(*values: Any) -> type:
    """The type that holds all of `values`."""
    computed = [type_of(value) for value in values if type(value) is not Literal]
    kind = reduce(promote, computed) if computed else int
    for value in values:
        if type(value) is Literal:
            kind = promote(kind, _beside(value, kind))
    return kind


def holding(kind: type, values: Iterable[Any]) -> type:
    """`kind`, or float64 if it is float32 and a Python float among `values` is beyond its range."""
    floats = (value for value in values if type(value) is float and math.isfinite(value))
    if kind is np.float32 and any(map(_exceeds_float32, floats)):
        return np.float64
    return kind


def _exceeds_float32(value: float) -> bool:
    rounded = float(np.float32(value))
    return rounded != value and not _LEAST_NORMAL_FLOAT32 <= abs(rounded) < math.inf


def require_fitting_literals(kind: type, values: Iterable[Any]) -> None:
    """A negative literal becomes a uint64 only in the operations that wrap, such as `+` and `&`."""
    for value in values:
        if kind is np.uint64 and type(value) is Literal and value < 0:
            raise OverflowError(f"the integer {value} is out of bounds for uint64")


def arithmetic_type(left: Any, right: Any) -> type:
    """The type in which arithmetic runs: booleans and narrow integers are widened."""
    kinds = type_of(left), type_of(right)
    if kinds[0] is kinds[1] and kinds[0] is not bool and kinds[0] not in _NARROW:
        return kinds[0]
    kind = common_type(left, right)
    if kind is bool:
        return int
    narrow = kinds[0] in _NARROW or kinds[1] in _NARROW
    return np.int64 if narrow and is_integer(kind) and kind is not np.uint64 else kind


def compute(function: Any, kind: type, *values: Any) -> Any:
    """Applies a NumPy function in the width of `kind`. Weak operands give a weak result."""
    stored = np.float64 if kind is float else strong(kind)
    result = function(*(convert(value, stored) for value in values))
    return result.item() if kind in WEAK else result
