"""`datetime64` and `timedelta64` in kernels, as records of integers that the compiler inlines.

`stand_in` swaps NumPy's objects for these, so the classes are in the kernel language. A time
is a count of ticks and a unit, the nanoseconds in a tick. The unit is 0 for a bare count or NaT,
which takes the unit of the other operand. The Debug space uses NumPy's own scalars instead.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .._interop._obstacles import of_element_type

_NAT = -(2**63)
_SECOND = 10**9
_UNITS = (
    ("W", 7 * 86400 * _SECOND),
    ("D", 86400 * _SECOND),
    ("h", 3600 * _SECOND),
    ("m", 60 * _SECOND),
    ("s", _SECOND),
    ("ms", 10**6),
    ("us", 10**3),
    ("ns", 1),
    ("generic", 0),
)
_DATE_TYPES = tuple((f"{kind}[{name}]", n) for kind in ("datetime64", "M8") for name, n in _UNITS)
_SPAN_TYPES = tuple((f"{kind}[{name}]", n) for kind in ("timedelta64", "m8") for name, n in _UNITS)


def unit_of(dtype: np.dtype[Any]) -> int | None:
    """`None` for a type that kernels lack. Months and years, for one, have no fixed length."""
    if dtype.kind not in "mM" or not dtype.isnative:
        return None
    name, multiple = np.datetime_data(dtype)
    return dict(_UNITS).get(name) if multiple == 1 else None


def stand_in(value: Any) -> Any:
    """What a kernel gets for an array of times, a time, or one of NumPy's functions on them."""
    if callable(value):
        return {np.datetime64: _datetime64, np.timedelta64: _timedelta64, np.isnat: _isnat}[value]
    if unit_of(value.dtype) is None:
        return of_element_type(value.dtype)
    if isinstance(value, np.ndarray):
        return _array_class(value.dtype)(value.view(np.int64))
    kind = datetime64 if value.dtype.kind == "M" else timedelta64
    return kind(value.astype(np.int64), unit_of(value.dtype))


@functools.cache
def _array_class(dtype: np.dtype[Any]) -> type[TimeArray]:
    """A class's attributes are compiled in, unlike an instance's."""
    element = datetime64 if dtype.kind == "M" else timedelta64
    return type(f"{dtype.name} array", (TimeArray,), {"element": element, "unit": unit_of(dtype)})


class TimeArray:
    element: Any
    unit: int

    def __init__(self, times: Any) -> None:
        self.times = times

    def __getitem__(self, key: Any) -> Any:
        part = self.times[key]
        if isinstance(part, np.ndarray):
            return self.__class__(part)
        return self.element(part, self.unit)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.times[key] = _like(self.element, value).ticks_in(self.unit)

    def __len__(self) -> int:
        return len(self.times)

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def extent(self, dimension: int) -> Any:
        return self.times.shape[dimension]

    @property
    def shape(self) -> Any:
        return self.times.shape

    @property
    def size(self) -> Any:
        return self.times.size

    @property
    def ndim(self) -> Any:
        return self.times.ndim


class _Time:
    def __init__(self, ticks: Any, unit: Any) -> None:
        self.ticks = np.int64(ticks)
        self.unit = unit

    def ticks_in(self, unit: Any) -> Any:
        if self.ticks == _NAT or self.unit == 0 or unit == 0:
            return self.ticks
        # One of the two factors is 1.
        return self.ticks * max(self.unit // unit, 1) // max(unit // self.unit, 1)

    def astype(self, dtype: Any) -> Any:
        if not isinstance(dtype, str):
            return dtype(self.ticks)
        if dtype in ("int64", "i8", "int"):
            return self.ticks
        if dtype in ("float64", "f8", "float"):
            return np.float64(self.ticks)
        unit = _look_up(_DATE_TYPES if isinstance(self, datetime64) else _SPAN_TYPES, dtype)
        return self.__class__(self.ticks_in(unit), unit)

    def __bool__(self) -> Any:
        return self.ticks != 0

    def __lt__(self, other: Any) -> Any:
        a, b, _, is_valid = _aligned(self, _like(self.__class__, other))
        return is_valid and a < b

    def __le__(self, other: Any) -> Any:
        a, b, _, is_valid = _aligned(self, _like(self.__class__, other))
        return is_valid and a <= b

    def __gt__(self, other: Any) -> Any:
        return _like(self.__class__, other) < self

    def __ge__(self, other: Any) -> Any:
        return _like(self.__class__, other) <= self

    def __eq__(self, other: Any) -> Any:
        a, b, _, is_valid = _aligned(self, _like(self.__class__, other))
        return is_valid and a == b

    def __ne__(self, other: Any) -> Any:
        return not self == other

    def __add__(self, other: Any) -> Any:
        if isinstance(other, datetime64) and isinstance(self, timedelta64):
            return other + self
        a, b, unit, is_valid = _aligned(self, _like(timedelta64, other))
        return self.__class__(a + b if is_valid else _NAT, unit)

    def __radd__(self, other: Any) -> Any:
        return self + other

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, datetime64) and isinstance(self, datetime64):
            a, b, unit, is_valid = _aligned(self, other)
            return timedelta64(a - b if is_valid else _NAT, unit)
        return self + -_like(timedelta64, other)


# Errors show these two names, so they are NumPy's.
class datetime64(_Time):
    pass


class timedelta64(_Time):
    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Any:
        # NaT is its own negative, as it is the least integer.
        return timedelta64(-self.ticks, self.unit)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return timedelta64(abs(self.ticks), self.unit)

    def __mul__(self, factor: Any) -> Any:
        if isinstance(factor, (float, np.floating)):
            return self._truncated(self.ticks * np.float64(factor))
        return timedelta64(_NAT if self.ticks == _NAT else self.ticks * np.int64(factor), self.unit)

    def __rmul__(self, factor: Any) -> Any:
        return self * factor

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, timedelta64):
            a, b, _, is_valid = _aligned(self, other)
            return np.float64(a) / np.float64(b) if is_valid else np.float64(math.nan)
        if isinstance(other, (float, np.floating)):
            return self._truncated(self.ticks / np.float64(other))
        ticks, divisor = np.int64(_NAT), np.int64(other)
        if self.ticks != _NAT and divisor != 0:
            ticks = np.sign(self.ticks) * np.sign(divisor) * (abs(self.ticks) // abs(divisor))
        return timedelta64(ticks, self.unit)

    def __floordiv__(self, other: Any) -> Any:
        if not isinstance(other, timedelta64):
            return self / other
        a, b, _, is_valid = _aligned(self, other)
        return a // b if is_valid and b != 0 else np.int64(0)

    def __mod__(self, other: Any) -> Any:
        a, b, unit, is_valid = _aligned(self, other)
        return timedelta64(a % b if is_valid and b != 0 else _NAT, unit)

    def _truncated(self, ticks: Any) -> Any:
        is_valid = self.ticks != _NAT and abs(ticks) < 2.0**63
        return timedelta64(np.int64(ticks) if is_valid else _NAT, self.unit)


def _like(kind: Any, value: Any) -> Any:
    """`value` as a time of this kind. An integer is a count of the other operand's ticks."""
    if isinstance(value, kind):
        return value
    if isinstance(value, str):
        return kind(_ticks(value), 0)
    if not isinstance(value, (int, np.integer)):
        raise TypeError("this operation does not apply to these kinds of time or number")
    return kind(value if isinstance(value, (int, np.integer)) else 0, 0)


def _aligned(left: Any, right: Any) -> Any:
    """The ticks of both in the finer unit, that unit, and whether neither is NaT."""
    unit = min(left.unit, right.unit) or max(left.unit, right.unit)
    is_valid = left.ticks != _NAT and right.ticks != _NAT
    return left.ticks_in(unit), right.ticks_in(unit), unit, is_valid


def _look_up(table: Any, wanted: Any) -> Any:
    for name, unit in table:
        if name == wanted:
            return unit
    raise ValueError("in a kernel, a time's unit is one of W, D, h, m, s, ms, us and ns")


def _ticks(text: Any) -> Any:
    if text not in ("NaT", "nat", "NAT"):
        raise ValueError("a kernel cannot read a time from text; make it outside the kernel")
    return _NAT


def _new(kind: Any, value: Any, unit_name: Any) -> Any:
    time, unit = _like(kind, value), _look_up(_UNITS, unit_name)
    return kind(time.ticks_in(unit), unit or time.unit)


def _datetime64(value: Any, unit: Any = "generic") -> Any:
    return _new(datetime64, value, unit)


def _timedelta64(value: Any = 0, unit: Any = "generic") -> Any:
    return _new(timedelta64, value, unit)


def _isnat(time: Any) -> Any:
    return time.ticks == _NAT
