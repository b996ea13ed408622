"""Questions about element types."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import ViewBase
from . import _types
from ._types import SCALARS, Type

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@dataclass(frozen=True)
class IntegerInfo:
    """The range of an integer type."""

    bits: int
    max: int
    min: int
    dtype: Any


@dataclass(frozen=True)
class FloatInfo:
    """The range and precision of a floating type."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: Any


def _type_of(value: Any) -> Type:
    is_array = isinstance(value, ViewBase | np.ndarray | np.generic)
    if value is None:
        raise TypeError("None is not an element type")
    return _types.resolve(value.dtype if is_array else value)


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer type, or of an array's."""
    info = np.iinfo(_type_of(type))
    return IntegerInfo(info.bits, info.max, info.min, _types.public(info.dtype))


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating type, or of an array's. For complex numbers, those of one part."""
    info = np.finfo(_type_of(type))
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo(info.bits, *limits, _types.public(info.dtype))  # type: ignore[call-arg]


def result_type(*arrays_and_dtypes: Any) -> Any:
    """The type that arrays, types and Python scalars promote to."""
    types = [_types.of(it) if type(it) in SCALARS else _type_of(it) for it in arrays_and_dtypes]
    if not any(isinstance(it, np.dtype) for it in types):
        raise ValueError("result_type needs at least one array or element type")
    return _types.public(_types.promote(*types))


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether the standard's promotion leads from one type to the other."""
    source, target = _type_of(from_), _type_of(to)
    are_related = any(source.kind in kinds and target.kind in kinds for kinds in ("b", "iu", "fc"))
    return are_related and _types.promote(source, target) == target


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a type is of a kind such as `"integral"`, is a given type, or fits one of a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return _type_of(dtype) == _type_of(kind)
    if kind not in _KINDS:
        raise ValueError(f"{kind!r} is not one of the kinds {', '.join(map(repr, _KINDS))}")
    return _type_of(dtype).kind in _KINDS[kind]
