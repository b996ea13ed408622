"""What the namespace tells of its devices, element types and limits."""

from typing import Any

from .. import _dtypes, _process
from .._spaces import ExecutionSpace, defaults, is_host_execution_space
from . import _types
from ._array import choose_device
from ._dtype_functions import isdtype
from ._graph import Device

#: NumPy's limit, since it describes the memory.
_MOST_AXES = 64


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
        has_float64 = _types.has_float64(choose_device(device))
        return {
            "real floating": _dtypes.float64 if has_float64 else _dtypes.float32,
            "complex floating": _dtypes.complex128 if has_float64 else _dtypes.complex64,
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
        """The device's element types by name, or those of one `kind`."""
        device, known = choose_device(device), _dtypes._BY_NUMPY.items()
        types = [it for dtype, it in known if _types.available(dtype, device) == dtype]
        return {it.value: it for it in types if kind is None or isdtype(it, kind)}


def __array_namespace_info__() -> Info:
    """An object that tells of the devices and element types."""
    return Info()
