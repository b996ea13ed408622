"""Accumulators. A launch has one of each, which every iteration updates in turn.

The body's variable holds a plain number, and each assignment to it is written back here.
"""

import math
from typing import Any

from .numbers import INTEGER_RANGE, convert, strong
from .operators import binary

_NOWHERE = INTEGER_RANGE[int][1]


class Total:
    """A sum or a product."""

    def __init__(self, kind: type, operator: str) -> None:
        self.kind, self.operator = kind, operator
        self.value = convert(int(operator == "mul"), kind)

    def absorb(self, other: Any) -> None:
        self.set(binary(self.operator, self.value, other.value))

    def set(self, value: Any) -> Any:
        self.value = convert(value, self.kind)
        return self.value

    def result(self) -> Any:
        return self.value.item()


class Extremum(Total):
    """A minimum or a maximum, with or without its location."""

    def __init__(self, kind: type, *, lowest: bool, located: bool) -> None:
        least, greatest = INTEGER_RANGE.get(kind, (-math.inf, math.inf))
        self.kind, self.lowest, self.located = kind, lowest, located
        self.value = convert(greatest if lowest else least, kind)
        self.location = _NOWHERE

    def _rank(self, value: Any, location: int) -> tuple[bool, Any, int]:
        """Sorts NaN first, then better values, then earlier locations."""
        number = value.item()
        if math.isnan(number):
            return False, 0, location
        return True, number if self.lowest else -number, location

    def join(self, value: Any, index: Any = None) -> None:
        if self.located == (index is None):
            raise TypeError(f"`join` takes {'a value and an index' if self.located else 'a value'}")
        value = convert(value, self.kind)
        location = convert(index, int) if self.located else _NOWHERE
        if self._rank(value, location) < self._rank(self.value, self.location):
            self.value, self.location = value, location

    def set(self, value: Any) -> Any:
        self.join(value)
        return self.value

    def absorb(self, other: Any) -> None:
        self.join(other.value, other.location if self.located else None)

    def result(self) -> Any:
        return (super().result(), self.location) if self.located else super().result()


def accumulator(reducer: str = "Acc", kind: type | None = None) -> Total:
    """A new accumulator that holds its reducer's identity."""
    kind = strong(kind or float)
    if reducer in ("Acc", "Prod"):
        return Total(kind, "mul" if reducer == "Prod" else "add")
    return Extremum(kind, lowest=reducer.startswith("Min"), located=reducer.endswith("Loc"))
