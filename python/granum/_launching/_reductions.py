"""The results of reductions: how partial ones join, and what a launch makes of the total.

A result travels as its *parts*: the numbers of each accumulator, one after another.
"""

from __future__ import annotations

import itertools
import math
import numbers
import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import ResultWarning

Parts = tuple[Any, ...]


class ValLoc(NamedTuple):
    """The result of `reducer=MinLoc` or `reducer=MaxLoc`."""

    val: Any
    loc: int


class MinMax(NamedTuple):
    """The result of `reducer=MinMax`."""

    min_val: Any
    max_val: Any


class MinMaxLoc(NamedTuple):
    """The result of `reducer=MinMaxLoc`."""

    min_val: Any
    min_loc: int
    max_val: Any
    max_loc: int


#: The reducers of several parts: the class of the result, and the extremes that it consists of.
RECORDS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "MinLoc": (ValLoc, ("Min",)),
    "MaxLoc": (ValLoc, ("Max",)),
    "MinMax": (MinMax, ("Min", "Max")),
    "MinMaxLoc": (MinMaxLoc, ("Min", "Max")),
}

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Sum": operator.add,
    "Prod": operator.mul,
    "BAnd": operator.and_,
    "BOr": operator.or_,
    "BXor": operator.xor,
    "LAnd": lambda a, b: bool(a and b),
    "LOr": lambda a, b: bool(a or b),
}


def better(extreme: str, a: Parts, b: Parts) -> Parts:
    """Of two values, each perhaps with its location: NaN, the `Min` or `Max`, or the earlier."""

    def rank(found: Parts) -> Parts:
        value, *location = found
        if math.isnan(value):
            return False, 0, *location
        number = value.item() if isinstance(value, np.generic) else value
        return True, number if extreme == "Min" else -number, *location

    return min(a, b, key=rank)


class Reduction(NamedTuple):
    """One accumulator of a launch."""

    name: str
    #: The name of a `Reducer`, or `BXor` or `Flag`.
    reducer: str
    dtype: str
    #: What chose the reducer: the `annotation`, the `keyword`, or what the `body` does.
    origin: str
    #: What a flag holds until it is set.
    unset: Any = None
    #: The line of its function.
    line: int = 0
    #: Whether what the function returns is the accumulator's new value.
    takes_result: bool = True

    @property
    def size(self) -> int:
        """How many parts it has."""
        return len(RECORDS[self.reducer][0]._fields) if self.reducer in RECORDS else 1

    def join(self, earlier: Parts, later: Parts) -> Parts:
        """Joins two partial results, as a kernel would."""
        if self.reducer in _OPERATORS:
            number = np.dtype(self.dtype).type
            with np.errstate(all="ignore"):
                return (number(_OPERATORS[self.reducer](number(*earlier), number(*later))).item(),)
        if self.reducer == "Flag":
            return earlier if later[0] == self.unset else later
        extremes = RECORDS[self.reducer][1] if self.reducer in RECORDS else (self.reducer,)
        sizes = [self.size // len(extremes)] * len(extremes)
        return sum(map(better, extremes, _split(earlier, sizes), _split(later, sizes)), ())

    def result(self, parts: Parts, initial: Any = None) -> Any:
        """What the user gets, from the joined parts."""
        if self.reducer in RECORDS:
            return RECORDS[self.reducer][0](*parts) if self.origin == "keyword" else parts
        value = bool(parts[0]) if self.reducer in ("LAnd", "LOr") else parts[0]
        if initial is None and self.origin == "body" and self.reducer in ("Min", "Max", "BAnd"):
            initial = 0
        # A flag has started from its initial value.
        if initial is None or self.reducer == "Flag":
            return value
        if self.reducer in ("Min", "Max"):
            return self._converted(better(self.reducer, parts, (initial,))[0], type(value))
        return _OPERATORS[self.reducer](value, self._converted(initial, type(value)))

    def _converted(self, initial: Any, kind: type) -> Any:
        if kind is int and int(initial) != initial:
            lost = f"`{self.name}` holds {self.dtype}, so it loses the fraction of {initial}"
            warnings.warn(lost, ResultWarning, stacklevel=4)
        return kind(initial)


def _split(parts: Parts, sizes: Sequence[int]) -> Iterator[Parts]:
    remaining = iter(parts)
    return (tuple(itertools.islice(remaining, size)) for size in sizes)


class Partial(NamedTuple):
    """The result over part of a range, which the initial value has yet to join."""

    reductions: tuple[Reduction, ...]
    parts: Parts
    initial: Any

    def join(self, earlier: Parts, later: Parts) -> Parts:
        """Joins the parts of two results of this launch."""
        sizes = [reduction.size for reduction in self.reductions]
        pairs = _split(earlier, sizes), _split(later, sizes)
        return sum(map(Reduction.join, self.reductions, *pairs), ())


def check_initial(initial: Any) -> None:
    if not isinstance(initial, numbers.Real | np.bool):
        kind = type(initial).__name__
        raise TypeError(f"the initial value must be a number, not {kind}; arguments go by keyword")


def finish(reductions: tuple[Reduction, ...], parts: Parts, initial: Any) -> Any:
    """What a launch returns."""
    if initial is not None and len(parts) > 1:
        raise TypeError("an initial value needs a single accumulator, with no location")
    if len(reductions) == 1:
        return reductions[0].result(parts, initial)
    sizes = [reduction.size for reduction in reductions]
    return tuple(map(Reduction.result, reductions, _split(parts, sizes))) or None


def warn(report: str, filename: str, line: int, registry: Any = None) -> None:
    warnings.warn_explicit(report, ResultWarning, filename, line, registry=registry)
