"""A function as the body of a for, reduce or scan: which of its parameters the pattern fills."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._source import NoSource
from .annotations import Annotation
from .reducers import Extremum, Total, accumulator
from .scope import ANNOTATIONS

if TYPE_CHECKING:
    from .program import Program


class Body:
    def __init__(self, program: Program, pattern: str, target: Any, indices: int) -> None:
        self.program = program
        self.function: Callable[..., Any] = program.callee(target)
        self.name: str = self.function.__name__
        self.signature = inspect.signature(self.function)
        self.annotations: dict[str, Annotation] = getattr(self.function, ANNOTATIONS, {})
        names = list(self.signature.parameters)[indices:]
        self._reducers: list[Annotation] = []
        for name in names if pattern != "for" else ():
            annotation = self.annotations.get(name, Annotation())
            if not annotation.reducer and (self._reducers or pattern == "auto"):
                break
            self._reducers.append(annotation)
        if pattern in ("reduce", "scan") and not self._reducers:
            raise TypeError(f"`{self.name}` has no parameter for the accumulator")
        if self._reducers and not hasattr(self.function, ANNOTATIONS):
            # Only rewritten text writes its accumulators back.
            raise NoSource(f"`{self.name}` was not defined in a file or a notebook cell")
        # One pass in order is a whole scan, so every call is the final one.
        self._flag = (True,) if pattern == "scan" else ()
        #: How many parameters the pattern fills.
        self.filled = indices + len(self._reducers) + len(self._flag)
        self.positional: tuple[Any, ...] = ()
        self.keywords: dict[str, Any] = {}

    def accumulators(self) -> list[Total]:
        concrete = self.program.concrete
        return [
            accumulator(part.reducer or "Acc", concrete(part.number)) for part in self._reducers
        ]

    def __call__(self, indices: tuple[Any, ...], totals: list[Total]) -> Any:
        totals = totals[: len(self._reducers)]
        value = self.function(*indices, *totals, *self._flag, *self.positional, **self.keywords)
        if self.name == "<lambda>" and totals and not isinstance(totals[0], Extremum):
            totals[0].set(value)
        return value


def results(values: list[Any]) -> Any:
    """What a pattern returns, given a value per accumulator."""
    return tuple(values) if len(values) > 1 else next(iter(values), None)
