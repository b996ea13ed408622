"""A function as the body of a for, reduce or scan: which of its parameters the pattern fills."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._annotations import Reducer
from .._launching._reductions import Reduction
from .._reflection._source import NoSource
from .annotations import Annotation
from .numbers import is_number, strong
from .reducers import Total, accumulator
from .scope import ANNOTATIONS

if TYPE_CHECKING:
    from .program import Program

_ON_BOOLEANS = {"Min": "LAnd", "BAnd": "LAnd", "Max": "LOr", "BOr": "LOr"}


class Body:
    def __init__(
        self,
        program: Program,
        pattern: str,
        target: Any,
        indices: int,
        keywords: dict[str, Any],
        initial: Any = None,
        *,
        is_nested: bool = False,
    ) -> None:
        self.program, self.initial, self._is_nested = program, initial, is_nested
        self.function: Callable[..., Any] = program.callee(target)
        self.name: str = self.function.__name__
        self.signature = inspect.signature(self.function)
        self.annotations: dict[str, Annotation] = getattr(self.function, ANNOTATIONS, {})
        self.positional: tuple[Any, ...] = ()
        #: The keywords that are left for the function.
        self.keywords = dict(keywords)
        self._reducer = None if pattern == "for" else self._take_reducer()
        self._accumulators: list[str] = []
        is_required = pattern != "auto" or self._reducer is not None
        for name in list(self.signature.parameters)[indices:] if pattern != "for" else ():
            if not self._annotation(name).reducer and (self._accumulators or not is_required):
                break
            self._accumulators.append(name)
            self._take_initial(name)
        if pattern not in ("for", "auto") and not self._accumulators:
            raise TypeError(f"`{self.name}` has no parameter for the accumulator")
        if self._accumulators and not hasattr(self.function, ANNOTATIONS):
            # Only rewritten text writes its accumulators back.
            raise NoSource(f"`{self.name}` was not defined in a file or a notebook cell")
        # One pass in order is a whole scan, so every call is the final one.
        self._flag = (pattern == "scan",) if pattern.startswith("scan") else ()
        #: How many parameters the pattern fills.
        self.filled = indices + len(self._accumulators) + len(self._flag)

    def _annotation(self, name: str) -> Annotation:
        return self.annotations.get(name, Annotation())

    def _take_reducer(self) -> str | None:
        if "reducer" in self.signature.parameters:
            return None
        reducer = self.keywords.pop("reducer", None)
        if reducer is not None and not isinstance(reducer, Reducer):
            raise TypeError(f"`reducer` must be a reducer such as pk.Max, not {reducer!r}")
        return None if reducer is None else reducer.__name__

    def _take_initial(self, name: str) -> None:
        if self._reducer and len(self._accumulators) == 1:
            self.keywords.pop(name, None)
        elif is_number(self.keywords.get(name)):
            if self.initial is not None:
                raise TypeError(f"`{self.name}` is given two initial values")
            self.initial = self.keywords.pop(name)

    def _reduction(self, name: str) -> Reduction:
        annotation = self._annotation(name)
        named = self._reducer if name == self._accumulators[0] else None
        usual = int if named in ("BAnd", "BOr") else float
        dtype = np.dtype(strong(self.program.concrete(annotation.number) or usual)).name
        if named and dtype == "bool":
            named = _ON_BOOLEANS.get(named, named)
        dtype = "int64" if dtype == "bool" or named in ("LAnd", "LOr") else dtype
        line = getattr(self.function, "__code__", None) and self.function.__code__.co_firstlineno
        found = self.program.outline.find(name, line if self._is_nested else None)
        found = found._replace(dtype=dtype)
        if named:
            return found._replace(reducer=named, origin="keyword")
        if annotation.reducer not in (None, "Acc"):
            return found._replace(reducer=str(annotation.reducer), origin="annotation")
        return found

    def accumulators(self) -> list[Total]:
        initials = dict.fromkeys(self._accumulators[:1], self.initial)
        totals = [accumulator(self._reduction(it), initials.get(it)) for it in self._accumulators]
        for name, total in zip(self._accumulators, totals, strict=True):
            is_obscure = self.annotations.get(name) == Annotation()
            total.can_join = not is_obscure or total.reduction.origin != "body"
        return totals

    def __call__(self, indices: tuple[Any, ...], totals: list[Total]) -> Any:
        totals = totals[: len(self._accumulators)]
        own = list(totals)
        # As in a compiled kernel, the join settles ties between locations.
        is_afresh = bool(self._reducer and self._reducer.endswith("Loc") and not self._flag)
        if is_afresh:
            own[0] = accumulator(totals[0].reduction)
        value = self.function(*indices, *own, *self._flag, *self.positional, **self.keywords)
        if value is not None and not own:
            self.program.outline.warn()
        elif value is not None and own[0].reduction.takes_result:
            for total, new in zip(own, value if len(own) > 1 else (value,), strict=True):
                total.set(new)
        if is_afresh:
            totals[0].absorb(own[0].parts())
        return value
