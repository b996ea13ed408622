"""The one thing that the Debug space asks the compiler: which reducer a plain accumulator has.

Running a body cannot show that in time. It decides where a product starts, how the results of a
team's threads or of ranks join, and which warnings are due. The values still come from the body.
"""

import functools
from contextlib import suppress
from typing import Any

from .. import _native
from .._launching._reductions import Reduction, warn

#: The warnings that have been given, so that Python shows each once.
_given: dict[Any, Any] = {}


class Outline:
    def __init__(self, *launch: Any) -> None:
        """`launch` is the arguments of `_native.outline`, or nothing outside a launch."""
        self._launch = launch

    @functools.cached_property
    def _reductions(self) -> tuple[tuple[Reduction, ...], tuple[Reduction, ...]]:
        own: tuple[Reduction, ...] = ()
        nested: tuple[Reduction, ...] = ()
        reports: list[tuple[str, str, int]] = []
        # What is wrong with the launch is for the Debug space to find, at the user's line.
        with suppress(Exception):
            own, nested, reports = _native.outline(*self._launch)
        for report in reports:
            warn(*report, _given)
        return own, nested

    def warn(self) -> None:
        """Gives the launch's warnings, unless that has been done."""
        _ = self._reductions

    def find(self, name: str, line: int | None) -> Reduction:
        """An accumulator of the launch, or with a `line`, of the nested body that starts there."""
        own, nested = self._reductions
        candidates = own if line is None else [it for it in nested if it.line == line]
        found = (reduction for reduction in reversed(candidates) if reduction.name == name)
        return next(found, Reduction(name, "Sum", "float64", "body"))
