"""What an annotation says about a value. One that says nothing to a kernel is ignored."""

import builtins
import re
import typing
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import granum

from .._annotations import REDUCERS, unaliased
from .._dtypes import is_half
from .numbers import TYPES, computed_in


class Real:
    """Stands for `pk.real` until a launch says which type that is."""


@dataclass(frozen=True)
class Annotation:
    #: The type of a number, or of the elements of an array, list or accumulator.
    number: type | None = None
    reducer: str | None = None
    rank: int | None = None
    is_list: bool = False
    #: The annotations of a tuple's items.
    parts: tuple["Annotation", ...] = ()


class _Spellings:
    """The `granum` module, with the misspellings that PyKokkos accepts in annotations."""

    def __getattr__(self, name: str) -> Any:
        if name == "int":
            return int
        return getattr(granum, re.sub(r"^(View\d)d$", r"\1D", name))


_UNIMPORTED = {"double": np.float64, "List": list, "Tuple": tuple, "pk": granum}


class _Names(ChainMap[str, Any]):
    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        return _Spellings() if value is granum else value


def number_type(spelling: Any) -> type | None:
    """The kernel type that one of Python's, NumPy's or granum's names for it means."""
    if isinstance(spelling, granum.DataType):
        spelling = getattr(granum, spelling.name)
    if isinstance(spelling, np.dtype):
        spelling = spelling.type
    if not isinstance(spelling, type):
        return None
    if spelling is granum.real:
        return Real
    kind = getattr(spelling, "np_equiv", spelling)
    return kind if is_half(spelling) else TYPES.get(kind)


def interpret(annotation: Any, *namespaces: Mapping[str, Any]) -> Annotation:
    """Reads an annotation, which may be text to evaluate in `namespaces`."""
    while isinstance(annotation, str):
        names = _Names(*namespaces, vars(builtins), _UNIMPORTED)  # type: ignore[arg-type]
        try:
            annotation = eval(annotation, {}, names)
        except (NameError, AttributeError, TypeError, SyntaxError):
            return Annotation()
    annotation = unaliased(annotation)
    if isinstance(annotation, typing.ForwardRef):
        return interpret(annotation.__forward_arg__, *namespaces)
    origin = getattr(annotation, "__origin__", annotation)
    parts = tuple(interpret(part, *namespaces) for part in typing.get_args(annotation))
    element = parts[0].number if parts else None
    name = getattr(origin, "__name__", "")
    if origin is tuple:
        return Annotation(parts=parts if ... not in typing.get_args(annotation) else ())
    if origin is list:
        return Annotation(computed_in(element), is_list=True)
    if origin is getattr(granum, name, None):
        if name in REDUCERS:
            return Annotation(computed_in(element), reducer=name)
        if view := re.fullmatch(r"(?:Scratch)?View(\d)D", name):
            return Annotation(element, rank=int(view[1]))
    return Annotation(number_type(annotation))
