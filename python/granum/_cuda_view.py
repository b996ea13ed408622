"""What `pk.array` makes of a CUDA array, such as CuPy's.

The array stays the only lasting copy: a launch treats this wrapper as it would the array, and the
host's accesses go to the array too.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._interop import _foreign
from ._interop._gpu_arrays import CUDA_DEVICES
from ._operators import Operators
from ._spaces import Layout, MemorySpace
from ._view import View, wrap

if TYPE_CHECKING:
    from numpy.typing import NDArray


@View.register
class CudaView(Operators):
    """A view of a CUDA array: writes show on both sides, but `data` is a copy."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.shape: tuple[int, ...] = tuple(array.shape)
        # An empty slice has the element type, and costs nothing to copy.
        sample = wrap(_foreign.copy_to_host(array[:0] if self.shape else array))
        self.dtype, self.trait, self.space = sample.dtype, sample.trait, MemorySpace.CudaSpace
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        strides: Any = array.stride() if hasattr(array, "stride") else getattr(array, "strides", ())
        is_left = self.ndim > 1 and bool(strides) and strides[0] < strides[-1]
        self.layout = Layout.LayoutLeft if is_left else Layout.LayoutRight

    def _snapshot(self) -> View:
        return wrap(self.copy_to_host(), MemorySpace.CudaSpace)

    def copy_to_host(self) -> NDArray[Any]:
        """The elements as they are now."""
        return _foreign.copy_to_host(self.array)

    def copy_to_device(self, contents: NDArray[Any]) -> None:
        """Replaces all elements."""
        copy = contents.view(_foreign.HostCopy)
        copy.original = self.array
        copy.write_back()

    data = property(copy_to_host, copy_to_device)
    rank = View.rank
    extent = View.extent
    __len__ = View.__len__

    def fill(self, value: Any) -> None:
        """Sets every element to `value`."""
        self[...] = value

    def __getitem__(self, key: Any) -> Any:
        part = self.array[key]
        if isinstance(part, np.generic):
            return part
        return CudaView(part) if part.shape else _foreign.copy_to_host(part)[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        contents = self.copy_to_host()
        contents[key] = value
        self.copy_to_device(contents)

    def _operate(self, function: str, *operands: Any) -> Any:
        return self._snapshot()._operate(function, *map(_readable, operands))

    def _update(self, function: str, other: Any) -> Any:
        contents = self._snapshot()
        if contents._update(function, _readable(other)) is NotImplemented:
            return NotImplemented
        self.copy_to_device(contents.data)
        return self

    def __bool__(self) -> bool:
        return bool(self._snapshot())

    def __int__(self) -> int:
        return int(self._snapshot())

    def __float__(self) -> float:
        return float(self._snapshot())

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self.shape[0] if self.shape else 0))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a CUDA array cannot reach the host without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        ask = getattr(self.array, "__dlpack_device__", None)
        return tuple(ask()) if ask else (CUDA_DEVICES[0], 0)

    def __dlpack__(self, **options: Any) -> Any:
        return self.array.__dlpack__(**options)

    @property
    def __cuda_array_interface__(self) -> Any:
        return self.array.__cuda_array_interface__

    def __repr__(self) -> str:
        return str(self.copy_to_host())

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _readable(operand: Any) -> Any:
    return operand._snapshot() if isinstance(operand, CudaView) else operand
