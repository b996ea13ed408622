"""Views: arrays that stay on a device between launches, and that the host can use at any time.

`ViewBase` does element access and keeps the copies coherent. It leaves a view on a GPU only
while no NumPy array shares its memory, so nothing here keeps one.
"""

from __future__ import annotations

import abc
import functools
import math
import operator
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

import numpy as np

from . import _dtypes
from ._dtypes import DataTypeClass
from ._interop import _foreign
from ._interop._conversions import Conversions
from ._interop._exports import Exports
from ._native import ViewBase, Window
from ._operators import Operators
from ._spaces import Layout, MemorySpace, Trait, get_default_layout, get_default_memory_space

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MAX_RANK = 8
_ALIGNMENT = 64


@functools.cache
def _array_library() -> Any:
    from .lib import _bridge

    return _bridge


class ViewType(Conversions, Exports, Operators, ViewBase, metaclass=abc.ABCMeta):
    """What `View` and `Subview` have in common.

    Integer indices give what NumPy gives: a scalar, or an array that shares the memory. Slices
    give a `Subview`. Masks and lists of indices give a new `View`. Assignment is NumPy's,
    and so are the operators, which run as kernels.
    """

    _NOUN = "a view"
    dtype: type[DataTypeClass]
    layout: Layout
    space: MemorySpace
    _trait: Trait

    @property
    def trait(self) -> Trait:
        """How the view is used; with `Atomic`, each access in a kernel is atomic."""
        return self._trait

    @trait.setter
    def trait(self, trait: Trait) -> None:
        self._trait = _member(Trait, trait, "trait")
        self._is_atomic = trait is Trait.Atomic

    @property
    def data(self) -> NDArray[Any]:
        """A NumPy array that shares the view's memory. Assigning to it copies into the view.

        While that array lives, each launch on a GPU copies the view there and back. While Torch or
        CuPy shares the view's memory on the GPU, the array is read-only.
        """
        return self._window.alias()

    @data.setter
    def data(self, values: Any) -> None:
        self[...] = values

    array = data

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each dimension."""
        return (self._deferred or self._window).shape

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def rank(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    def extent(self, dimension: int) -> int:
        """The length of one dimension. At rank 0, `extent(0)` is 0."""
        extents = self.shape or (0,)
        if not -len(extents) <= dimension < len(extents):
            raise ValueError(f"a view of rank {self.ndim} has no dimension {dimension}")
        return extents[dimension]

    def fill(self, value: Any) -> None:
        """Sets every element to `value`."""
        if not isinstance(value, (int, float, complex, np.number)):
            self[...] = value
            return
        element = np.empty((), self.dtype.np_equiv)
        element[()] = value
        if not self._window.fill_on_device(element.tobytes()):
            self._window.overwrite(element)

    def __len__(self) -> int:
        return self.extent(0)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def _select(self, key: Any) -> ViewType:
        """Indexes by anything but integers."""
        parts = key if isinstance(key, tuple) else (key,)
        if all(map(_is_basic_index, parts)):
            return Subview(self, key)
        parts = tuple(part._window.peek() if isinstance(part, ViewBase) else part for part in parts)
        chosen = np.asarray(self._window.peek()[parts])
        return wrap(chosen if chosen.flags.owndata else chosen.copy(), self.space)

    def __bool__(self) -> bool:
        return bool(self._item())

    def __index__(self) -> int:
        return operator.index(self._item())

    def _operate(self, function: str, *operands: Any) -> Any:
        return _array_library().operate(function, operands)

    def _update(self, function: str, other: Any) -> Any:
        return _array_library().update(function, self, other)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        self._raise_export_error()
        return np.array(self.data, dtype, copy=copy)

    def _is_for_gpu(self) -> bool:
        return self.space is not MemorySpace.HostSpace

    def __str__(self) -> str:
        return str(self._window.peek())

    def __format__(self, specification: str) -> str:
        return format(self._window.peek(), specification)

    def __repr__(self) -> str:
        opening = f"{type(self).__name__}("
        values = np.array2string(self._window.peek(), separator=", ", prefix=opening)
        return f"{opening}{values}, dtype={self.dtype.__name__})"

    def __deepcopy__(self, memo: object) -> Self:
        """As in PyKokkos, copies of an object share its views."""
        return self


class View(ViewType):
    """An array of zeros with up to 8 dimensions, for kernels and the host to share.

    `dtype` is an element type such as `pk.double`, or NumPy's spelling of one; `int` means
    `pk.int32`. With `array`, the view shares that array's memory and type instead.
    """

    def __init__(
        self,
        shape: SupportsIndex | Iterable[SupportsIndex],
        dtype: object = _dtypes.real,
        space: MemorySpace = MemorySpace.MemorySpaceDefault,
        layout: Layout = Layout.LayoutDefault,
        trait: Trait = Trait.TraitDefault,
        array: Any = None,
        cp_array: Any = None,
    ) -> None:
        extents = _extents(shape)
        self.trait = trait
        self.space = _member(MemorySpace, space, "space")
        if space is MemorySpace.MemorySpaceDefault:
            self.space = get_default_memory_space()
        self.layout = _member(Layout, layout, "layout")
        shared = array if cp_array is None else cp_array
        if shared is not None:
            self._share(_foreign.shared(shared), extents, dtype)
            return
        if layout is Layout.LayoutDefault:
            self.layout = get_default_layout(self.space)
        self._allocate(extents, _dtypes.resolve(dtype))

    def _allocate(self, extents: tuple[int, ...], dtype: type[DataTypeClass]) -> None:
        element = np.dtype(_dtypes.stored_as(dtype))
        size = math.prod(extents) * element.itemsize
        try:
            # NumPy asks for huge pages, and leaves each page for its first user to touch.
            block = np.zeros(size + _ALIGNMENT, np.uint8)
        except ValueError:
            raise MemoryError(f"cannot allocate {size} bytes for shape {extents}") from None
        padding = -block.ctypes.data % _ALIGNMENT
        order: Any = "F" if self.layout is Layout.LayoutLeft else "C"
        elements: NDArray[Any] = np.ndarray(extents, element, block, padding, order=order)
        self._window = Window(elements, dtype.value, is_zero=True)
        self.dtype = dtype

    def _share(self, array: NDArray[Any], extents: tuple[int, ...], asked: object) -> None:
        dtype = _dtypes.from_numpy(array.dtype)
        if dtype is None:
            raise RuntimeError(f"a view cannot hold elements of type {array.dtype}")
        if asked is not _dtypes.real and _dtypes.resolve(asked).dtype.kind != array.dtype.kind:
            raise TypeError(f"the array holds {array.dtype}, not {_dtypes.resolve(asked).value}")
        if array.shape != extents:
            raise ValueError(f"the array has shape {array.shape}, not {extents}")
        if self.layout is Layout.LayoutDefault:
            is_left = array.ndim > 1 and array.flags.f_contiguous and not array.flags.c_contiguous
            self.layout = Layout.LayoutLeft if is_left else Layout.LayoutRight
        self._window = Window(array.view(_dtypes.stored_as(dtype)), dtype.value, is_zero=False)
        self.dtype = dtype

    def _reallocate(self, extents: tuple[int, ...], dtype: type[DataTypeClass]) -> None:
        """Moves to new memory, keeping the elements that fit."""
        window, old = self._window, self._window.peek()
        self._allocate(extents, dtype)
        self._window.inherit_exports(window)
        kept: Any = (*map(slice, map(min, old.shape, extents)), ...)
        self[kept] = old[kept]

    def resize(self, dimension: int, size: int) -> None:
        """Changes one extent, keeping the elements that fit and adding zeros.

        Earlier subviews and arrays keep the old memory.
        """
        extents = list(self.shape)
        if not 0 <= dimension < len(extents):
            raise ValueError(f"a view of rank {self.ndim} has no dimension {dimension}")
        extents[dimension] = size
        self._reallocate(_extents(extents), self.dtype)

    def set_precision(self, dtype: object) -> None:
        """Converts the elements to another type, in new memory."""
        self._reallocate(self.shape, _dtypes.resolve(dtype))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self.data, self.layout, self.trait), vars(self)


class Subview(ViewType):
    """Part of a view, sharing its memory: what slicing gives.

    `parent_view` is the view that was sliced, and `base_view` the `View` that it comes from.
    """

    def __init__(self, parent_view: ViewType, data_slice: Any) -> None:
        parts = data_slice if isinstance(data_slice, tuple) else (data_slice,)
        if not all(map(_is_basic_index, parts)):
            raise TypeError(f"a subview takes integers and slices, not {data_slice!r}")
        # With an ellipsis, NumPy gives an array even if every index is an integer.
        self._window = parent_view._window.select(parts if ... in parts else (*parts, ...))
        self.parent_view = parent_view
        self.base_view: ViewType = getattr(parent_view, "base_view", parent_view)
        self.dtype = parent_view.dtype
        self.layout = parent_view.layout
        self.space = parent_view.space
        self.trait = parent_view.trait

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (View, self.data, self.layout, self.trait), {"space": self.space}


def wrap(
    array: NDArray[Any],
    space: MemorySpace = MemorySpace.MemorySpaceDefault,
    layout: Layout = Layout.LayoutDefault,
) -> View:
    """A view of the memory of `array`."""
    return View(array.shape, space=space, layout=layout, trait=Trait.Unmanaged, array=array)


def of_window(window: Window) -> View:
    """A view of a whole function's result."""
    view = View.__new__(View)
    view._window, view.dtype = window, _dtypes.resolve(window.dtype)
    view.space, view.layout = get_default_memory_space(), Layout.LayoutRight
    view.trait = Trait.TraitDefault
    return view


def _restore(kind: type[View], array: NDArray[Any], layout: Layout, trait: Trait) -> View:
    view = kind.__new__(kind)
    View.__init__(view, array.shape, layout=layout, trait=trait, array=array)
    return view


def _is_basic_index(part: object) -> bool:
    if isinstance(part, (int, np.integer)):
        return not isinstance(part, bool)
    return isinstance(part, slice) or part is None or part is ...


def _member(kind: type, value: Any, name: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a pk.{kind.__name__}, not {value!r}")
    return value


def _extents(shape: Any) -> tuple[int, ...]:
    try:
        extents = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise TypeError(f"a shape is an integer or a list of them, not {shape!r}") from None
    if len(extents) > _MAX_RANK:
        raise ValueError(f"a view has at most {_MAX_RANK} dimensions, not {len(extents)}")
    if min(extents, default=0) < 0:
        raise ValueError(f"a shape cannot have a negative extent: {extents}")
    return extents
