"""Expressions as text, with enough known about each to say how far two right answers may differ."""

import math
from dataclasses import dataclass, replace

import numpy as np

from granum._debug import numbers, operators

FLOATS = (float, np.float32, np.float64)
INTEGERS = (int, np.int64, np.int32, np.uint32, np.uint64, np.int16, np.uint16, np.int8, np.uint8)
MATH_ULPS = 16


@dataclass(frozen=True)
class Value:
    code: str
    kind: type
    #: No greater in magnitude than this.
    bound: float = math.inf
    #: A multiple of `2**-grain`, if that is known.
    grain: int | None = 0
    #: How far the compiled value may be from the interpreter's.
    error: float = 0.0
    #: The integer, if the code is just that.
    literal: int | None = None

    def sample(self):
        return self.kind(1) if self.literal is None else numbers.Literal(self.literal)


def literal(number):
    code = f"({number})" if number < 0 else str(number)
    if isinstance(number, int):
        return Value(code, int, abs(number), literal=number)
    return Value(code, float, abs(number), number.as_integer_ratio()[1].bit_length() - 1)


def spelling(kind):
    return kind.__name__ if kind in (bool, int, float) else f"np.{kind.__name__}"


def epsilon(kind):
    return float(np.finfo(kind).eps)


def rounded(code, kind, bound, grain=None, error=0.0, ulps=0):
    """A float result. With no `ulps`, equal operands give equal bits."""
    if not error and grain is not None and bound * 2**grain * epsilon(kind) <= 1:
        return Value(code, kind, bound, grain)
    if error or ulps:
        error += max(ulps, 1) * epsilon(kind) * bound
    return Value(code, kind, bound * (1 + 1e-6), None, error)


def converted(value, kind):
    """What is known of `value` once it has silently become a `kind`."""
    if kind in FLOATS:
        return rounded(value.code, kind, value.bound, value.grain, value.error)
    return Value(value.code, kind)


def cast(value, kind):
    if value.kind is kind and value.literal is None:
        return value
    return replace(converted(value, kind), code=f"{spelling(kind)}({value.code})")


def result_kind(name, left, right):
    """The type that an operator gives, by the Debug space's rules."""
    return type(operators.binary(name, left.sample(), right.sample()))


def common_kind(left, right):
    return numbers.common_type(left.sample(), right.sample())


def float_operation(symbol, left, right):
    """A divisor must be at least 1 in magnitude, and a literal for `//` and `%`."""
    kind = common_kind(left, right)
    a, b = converted(left, kind), converted(right, kind)
    code = f"({a.code} {symbol} {b.code})"
    known = a.grain is not None and b.grain is not None
    finer = max(a.grain, b.grain) if known else None
    if symbol in "+-":
        return rounded(code, kind, a.bound + b.bound, finer, a.error + b.error)
    if symbol == "*":
        error = a.error * (b.bound + b.error) + b.error * a.bound
        return rounded(
            code, kind, a.bound * b.bound, a.grain + b.grain if known else None, error, 1
        )
    if symbol == "/":
        return rounded(code, kind, a.bound, None, a.error + b.error * a.bound)
    if symbol == "//":
        return rounded(code, kind, a.bound + 1, 0)
    return rounded(code, kind, b.bound, finer)


@dataclass
class Place:
    """Something to assign: a local, a field, or an element that no other iteration touches.

    Reading a float place gives `capacity`. Assignments may use half of it, and all the additions
    that an iteration makes share the other half, so it holds however the loops and branches go.
    """

    #: Gives the text of the place, or of any one of its elements.
    spell: object
    capacity: Value
    #: Whether a store converts by itself. Other places are given one type by a cast.
    converts: bool = True
    readable: bool = True
    writable: bool = True
    added_bound: float = 0.0
    added_error: float = 0.0
    assigned_error: float = 0.0
    #: For a list of rows: writes a statement that moves or names whole rows.
    rearrange: object = None

    @property
    def kind(self):
        return self.capacity.kind

    @property
    def tolerance(self):
        return self.assigned_error + self.added_error

    def frozen(self):
        return Place(self.spell, self.capacity, readable=self.readable, writable=False)

    def read(self):
        return replace(self.capacity, code=self.spell())

    def _is_coarse_enough(self, value):
        grain = self.capacity.grain
        return grain is None or (value.grain is not None and value.grain <= grain)

    def assign(self, value):
        """Records an assignment, if there is room for it."""
        value = converted(value, self.kind)
        fits = value.bound <= self.capacity.bound / 2 and value.error <= self.capacity.error / 2
        if fits and self._is_coarse_enough(value):
            self.assigned_error = max(self.assigned_error, value.error)
            return True
        return False

    def add(self, value, times):
        """Records up to `times` additions in any order, if there is room for them."""
        kind = common_kind(self.capacity, value)
        narrowest = np.float32 if np.float32 in (kind, self.kind) else np.float64
        rounding = 0 if self.capacity.grain is not None else 2 * epsilon(narrowest)
        bound = self.added_bound + times * value.bound
        error = self.added_error + times * (value.error + rounding * self.capacity.bound)
        fits = bound <= self.capacity.bound / 2 and error <= self.capacity.error / 2
        if fits and self._is_coarse_enough(value):
            self.added_bound, self.added_error = bound, error
            return True
        return False


def capacity(kind, exact):
    if kind not in FLOATS:
        return Value("", kind)
    if exact:
        return Value("", kind, 2.0**12, 6)
    return Value("", kind, 2.0**7, None, 2.0**-7 if kind is np.float32 else 2.0**-32)
