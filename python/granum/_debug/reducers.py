"""Accumulators. A launch has one of each, which every iteration updates in turn.

The body's variable holds a plain number, and each assignment to it is written back here.
"""

import math
from typing import Any

import numpy as np

from .._launching._reductions import RECORDS, Parts, Reduction
from .numbers import INTEGER_RANGE, convert

_NOWHERE = INTEGER_RANGE[int][1]
_IDEMPOTENT = ("Min", "Max", "BAnd", "Flag")


def _identity(reduction: Reduction, least: Any, greatest: Any) -> Parts:
    if reduction.reducer in RECORDS:
        location = (_NOWHERE,) if reduction.reducer.endswith("Loc") else ()
        ends = (greatest if it == "Min" else least for it in RECORDS[reduction.reducer][1])
        return sum(((end, *location) for end in ends), ())
    starts = {"Prod": 1, "Min": greatest, "Max": least, "BAnd": -1, "LAnd": 1}
    return (starts.get(reduction.reducer, 0),)


class Total:
    """An accumulator that is an ordinary number to the body."""

    def __init__(self, reduction: Reduction, initial: Any = None) -> None:
        self.reduction = reduction
        is_logical = reduction.reducer in ("LAnd", "LOr")
        self.kind: type = bool if is_logical else np.dtype(reduction.dtype).type
        least, greatest = INTEGER_RANGE.get(self.kind, (-math.inf, math.inf))
        self.value: Any = None
        #: False if its annotation may have named a reducer, but is not understood.
        self.can_join = True
        #: Whether it starts as in the interpreter, which it can if a second join changes nothing.
        self.has_started = reduction.origin == "body" and reduction.reducer in _IDEMPOTENT
        start = 0 if initial is None else initial
        if not self.has_started:
            self.load(_identity(reduction, least, greatest))
        elif reduction.reducer in ("Min", "Max"):
            self.load((min(max(start, least), greatest),))
        else:
            self.load((start,))

    def load(self, parts: Parts) -> None:
        self.value = convert(parts[0], self.kind)

    def parts(self) -> Parts:
        return (np.asarray(self.value).item(),)

    def absorb(self, parts: Parts) -> None:
        self.load(self.reduction.join(self.parts(), parts))

    def set(self, value: Any) -> Any:
        self.load((value,))
        return self.value

    def join(self, value: Any, index: Any = None) -> None:
        if not self.can_join:
            name = self.reduction.name
            raise TypeError(f"the annotation of `{name}` does not say how it is joined")
        is_located = self.reduction.reducer.endswith("Loc")
        if is_located == (index is None):
            raise TypeError(f"`join` takes {'a value and an index' if is_located else 'a value'}")
        number = np.asarray(convert(value, self.kind)).item()
        offer = (number, convert(index, int)) if is_located else (number,)
        self.absorb(offer * (self.reduction.size // len(offer)))

    def result(self, initial: Any = None) -> Any:
        """What a nested pattern returns."""
        total = type(self)(self.reduction, initial)
        total.load(self.parts())
        if initial is not None and not self.has_started:
            total.join(initial)
        return total.value


class Extremum(Total):
    """A minimum or maximum by annotation, perhaps with its location. Assigning to it joins."""

    def load(self, parts: Parts) -> None:
        self.value, self.location = convert(parts[0], self.kind), parts[1:]

    def parts(self) -> Parts:
        return (*super().parts(), *self.location)

    def set(self, value: Any) -> Any:
        if value is not self.value:
            self.join(value)
        return self.value

    def result(self, initial: Any = None) -> Any:
        return (self.value, *self.location) if self.location else super().result(initial)


class _Members:
    """What the body sees of a `Record`: attributes that convert what is assigned to them."""

    def __init__(self, kinds: dict[str, type]) -> None:
        vars(self)["_kinds"] = kinds

    def __setattr__(self, name: str, value: Any) -> None:
        kinds = vars(self)["_kinds"]
        if name not in kinds:
            raise AttributeError(f"the accumulator has no member `{name}`", name=name, obj=self)
        vars(self)[name] = convert(value, kinds[name])


class Record(Total):
    """An accumulator with members, such as `val` and `loc`."""

    def load(self, parts: Parts) -> None:
        names = RECORDS[self.reduction.reducer][0]._fields
        if self.value is None:
            self.value = _Members({it: int if it.endswith("loc") else self.kind for it in names})
        for name, part in zip(names, parts, strict=True):
            setattr(self.value, name, part)

    def parts(self) -> Parts:
        return tuple(np.asarray(part).item() for part in self.result())

    def set(self, value: Any) -> Any:
        if value is not self.value:
            raise TypeError(f"`{self.reduction.name}` has several members, so assign each of them")
        return value

    def result(self, initial: Any = None) -> Any:
        if initial is not None:
            raise TypeError("an initial value needs a single accumulator, with no location")
        cls = RECORDS[self.reduction.reducer][0]
        return cls(*(getattr(self.value, name) for name in cls._fields))


def accumulator(reduction: Reduction, initial: Any = None) -> Total:
    if reduction.origin == "annotation" and reduction.reducer != "Prod":
        return Extremum(reduction)
    return Record(reduction) if reduction.reducer in RECORDS else Total(reduction, initial)
