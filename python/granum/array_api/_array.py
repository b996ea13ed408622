"""The standard's array object, and the conversions between it and views."""

import functools
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._interop._conversions import Conversions
from .._interop._exports import Exports
from .._interop._foreign import to_numpy
from .._native import ViewBase, Window
from .._operators import Operators
from .._spaces import (
    ExecutionSpace,
    Layout,
    MemorySpace,
    Trait,
    defaults,
    get_default_memory_space,
    is_host_execution_space,
    resolve_space,
)
from .._view import View
from . import _kept, _memory, _steps, _types
from ._graph import Cell, Device
from ._memory import Shape
from ._nodes import Node, Number, Stored
from ._types import Type

VERSION = "2024.12"
_VERSIONS = (None, "2021.12", "2022.12", "2023.12", VERSION)
_ABSENT = object()


@functools.cache
def _namespace() -> Any:
    from .. import array_api

    return array_api


class Array(Conversions, Exports, Operators, ViewBase):
    """An array of the Array API standard. `asarray` and the other creation functions make them.

    It is a kernel argument, and `pk.asarray` gives a `View` of the same memory.
    """

    __slots__ = ("_cell",)
    _NOUN = "an array"
    __hash__ = None  # type: ignore[assignment]
    #: Makes NumPy's operators yield to this class.
    __array_priority__ = 100

    _cell: Cell

    def __init__(self) -> None:
        raise TypeError("use asarray, zeros or another creation function to make an Array")

    @property
    def _type(self) -> Type:
        return self._cell.node.dtype

    @property
    def dtype(self) -> Any:
        """The type of the elements."""
        return _types.public(self._type)

    @property
    def device(self) -> Device:
        """The execution space in which operations on the array run."""
        return self._cell.device

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""
        return self._cell.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._cell.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._cell.shape)

    @property
    def T(self) -> "Array":
        """The transpose of a matrix, in the same memory."""
        if self.ndim != 2:
            raise ValueError(f"T needs 2 axes, not {self.ndim}; use mT or permute_dims")
        return self.mT

    @property
    def mT(self) -> "Array":
        """The transpose of each matrix in a stack, in the same memory."""
        if self.ndim < 2:
            raise ValueError(f"a matrix transpose needs at least 2 axes, not {self.ndim}")
        return self._derive(lambda array: array.swapaxes(-1, -2))

    def to_device(self, device: Device, /, *, stream: object = None) -> "Array":
        """The array on another device. Its data moves when it is next used."""
        if stream is not None:
            raise ValueError("granum orders all work on a device, and takes no stream")
        device = resolve_space(device)
        if device is self.device:
            return self
        return _namespace().asarray(self, device=device, copy=True)  # type: ignore[no-any-return]

    def _derive(self, rearrange: Callable[[NDArray[Any]], NDArray[Any]]) -> "Array":
        """The same memory, as one of NumPy's functions that do not copy would arrange it."""
        return from_window(self._cell.window().derive(rearrange), self._cell.device)

    def _slice(self, key: Any, name: Hashable) -> "Array":
        cell = self._cell
        found: Array | None = cell.kept.get(name)
        if found is None:
            found = from_window(cell.window().select(key), cell.device)
            _kept.keep(cell, name, found)
        return found

    def _item(self) -> Any:
        node = self._cell.node
        return node.value.item() if type(node) is Number else super()._item()

    def _operate(self, function: str, x: Any, y: Any = _ABSENT) -> Any:
        if y is _ABSENT:
            return _namespace()._expressions.apply(function, x)
        cell = _steps.repeat(
            function, x._cell if type(x) is Array else x, y._cell if type(y) is Array else y, False
        )
        if cell is None:
            return _namespace()._expressions.operate(function, (x, y))
        array = _new(Array)
        array._cell = array._deferred = cell
        return array

    def _update(self, function: str, other: Any) -> Any:
        return _namespace()._expressions.update(function, self, other)

    def __getitem__(self, key: Any, /) -> "Array":
        if (name := _kept.name_of_slice(key)) is not None:
            return self._slice(key, name)
        return _namespace()._indexing.get(self, key)  # type: ignore[no-any-return]

    def __setitem__(self, key: Any, value: Any, /) -> None:
        _namespace()._indexing.put(self, key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} has no truth value; use any or all")
        return bool(self._item())

    def __index__(self) -> int:
        if self.shape or self._type.kind not in "iu":
            raise TypeError("only an integer array with no axes is an index")
        return operator.index(self._item())

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in _VERSIONS:
            raise ValueError(f"granum implements version {VERSION}, not {api_version!r}")
        return _namespace()  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        self._raise_export_error()
        return np.array(self._window.alias(), dtype, copy=copy)

    def _is_for_gpu(self) -> bool:
        return not is_host_execution_space(self.device)

    def __str__(self) -> str:
        return str(self._window.peek())

    def __format__(self, specification: str) -> str:
        return format(self._window.peek(), specification)

    def __repr__(self) -> str:
        values = np.array2string(self._window.peek(), separator=", ", prefix="Array(")
        return f"Array({values}, dtype={self._type})"

    def __copy__(self) -> Self:
        return _namespace().asarray(self, copy=True)  # type: ignore[no-any-return]

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return from_host, (self._window.peek().copy(), self.device)


_new = Array.__new__


def from_cell(cell: Cell) -> Array:
    array = _new(Array)
    array._cell = array._deferred = cell
    return array


def from_node(node: Node, device: Device) -> Array:
    """The array for a number or for memory. An expression's cell must be deferred instead."""
    array = _new(Array)
    array._cell = array._deferred = Cell(node, device)
    return array


def from_window(window: Window, device: Device) -> Array:
    return from_node(Stored(window), device)


def from_host(values: NDArray[Any], device: Device) -> Array:
    return from_window(_memory.share(values), device)


def choose_device(device: object, default: Device | None = None) -> Device:
    """The space that a `device` argument names."""
    return (default or defaults.space) if device is None else resolve_space(device)


def as_array(value: Any) -> Array:
    """An array, a view or a NumPy array as an `Array` over the same memory."""
    if isinstance(value, Array):
        return value
    if isinstance(value, ViewBase):
        if (cell := value._deferred) is not None:
            return from_cell(cell)
        _types.supported(value._window.dtype)
        return from_window(value._window, _device_of(value.space))  # type: ignore[attr-defined]
    if isinstance(value, np.ndarray | np.generic):
        return from_host(to_numpy(value), defaults.space)
    raise TypeError(f"expected an array, not {type(value).__name__}; asarray makes one")


def _device_of(space: MemorySpace) -> Device:
    """The default space, if that is of the kind that the memory space belongs to."""
    is_on_host = space is MemorySpace.HostSpace
    if is_on_host == is_host_execution_space(defaults.space):
        return defaults.space
    return ExecutionSpace.OpenMP if is_on_host else ExecutionSpace.Cuda


def as_view(array: Array) -> View:
    """A view of the same memory. A deferred result stays deferred."""
    if array.ndim > 8:
        raise ValueError(f"a view has at most 8 dimensions, not {array.ndim}")
    view = View.__new__(View)
    view._deferred = array._cell
    view.dtype, view.trait = array.dtype, Trait.TraitDefault
    view.space = get_default_memory_space(array.device)
    view.layout = Layout.LayoutLeft if array._cell.node.is_fortran() else Layout.LayoutRight
    return view


def common_device(arrays: Sequence[Array | Cell]) -> Device:
    """Where an operation on `arrays` runs: on a GPU, if any of them does."""
    devices = [array.device for array in arrays] or [defaults.space]
    if devices.count(devices[0]) == len(devices):
        return devices[0]
    return min(devices, key=is_host_execution_space)
