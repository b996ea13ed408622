"""Questions about element types and devices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _dtypes, _process
from .._native import ViewBase
from .._spaces import ExecutionSpace, defaults, is_host_execution_space
from . import _types
from ._graph import Device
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
#: NumPy's limit, since it describes the memory.
_MOST_AXES = 64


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


class Info:
    """What `__array_namespace_info__` returns."""

    def capabilities(self) -> dict[str, Any]:
        """The optional parts of the standard that are there."""
        optional = ("boolean indexing", "data-dependent shapes")
        return dict.fromkeys(optional, True) | {"max dimensions": _MOST_AXES}

    def default_device(self) -> Device:
        """The default execution space."""
        return defaults.space

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, Any]:
        """The types that Python's numbers and indices get."""
        return {
            "real floating": _dtypes.float64,
            "complex floating": _dtypes.complex128,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def devices(self) -> list[Device]:
        """One execution space for each kind of device that is there, the default first."""
        is_on_host = is_host_execution_space(defaults.space)
        kind, other = ("gpu", ExecutionSpace.Cuda) if is_on_host else ("cpu", ExecutionSpace.OpenMP)
        has_other = any(device.kind == kind for device in _process.devices())
        return [defaults.space, other] if has_other else [defaults.space]

    def dtypes(self, *, device: Device | None = None, kind: Any = None) -> dict[str, Any]:
        """The element types by name, or those of one `kind`."""
        types = _dtypes._BY_NUMPY.values()
        return {it.value: it for it in types if kind is None or isdtype(it, kind)}


def __array_namespace_info__() -> Info:
    """An object that tells of the devices and element types."""
    return Info()
