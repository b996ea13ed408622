"""The accumulators of a workunit, and how the results of two ranks join."""

import ast
import functools
import math
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from .. import _declarations, _source

_UFUNCS: dict[str, np.ufunc] = {"Prod": np.multiply, "Min": np.minimum, "Max": np.maximum}


class Accumulator(NamedTuple):
    name: str
    reducer: str
    dtype: str

    @property
    def has_location(self) -> bool:
        return self.reducer in ("MinLoc", "MaxLoc")

    def join(self, earlier: Any, later: Any) -> Any:
        if self.has_location:
            return min(earlier, later, key=self._precedence)
        number = np.dtype(self.dtype).type
        with np.errstate(all="ignore"):
            return _UFUNCS.get(self.reducer, np.add)(number(earlier), number(later)).item()

    def _precedence(self, found: tuple[Any, int]) -> tuple[bool, Any, int]:
        value, index = found
        if math.isnan(value):
            return False, 0, index
        return True, value if self.reducer == "MinLoc" else -value, index


@functools.lru_cache(maxsize=256)
def accumulators_of(function: FunctionType, skipped: int) -> tuple[Accumulator, ...]:
    """The accumulators that follow the first `skipped` parameters."""
    signature, scope = _source.find(function).node.args, _declarations.scope_of(function)
    roles = _declarations.parameter_roles(function)
    found: list[Accumulator] = []
    for parameter in (*signature.posonlyargs, *signature.args)[skipped:]:
        reducer, annotation = roles[parameter.arg], _declarations._unquoted(parameter.annotation)
        if found and reducer is None:
            break
        element = annotation.slice if isinstance(annotation, ast.Subscript) else annotation
        number = _declarations.number_type(_declarations.meaning(element, scope))
        dtype = number[0].replace("bool", "int64") if number else "float64"
        found.append(Accumulator(parameter.arg, reducer or "Acc", dtype))
    return tuple(found)


def each_of(accumulators: tuple[Accumulator, ...], result: Any) -> tuple[Any, ...]:
    """A launch's result, as one value per accumulator."""
    return tuple(result) if len(accumulators) > 1 else (result,)


def join_results(accumulators: tuple[Accumulator, ...], earlier: Any, later: Any) -> Any:
    pairs = each_of(accumulators, earlier), each_of(accumulators, later)
    joined = tuple(map(Accumulator.join, accumulators, *pairs))
    return joined if len(joined) > 1 else joined[0]
