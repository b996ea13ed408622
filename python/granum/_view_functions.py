"""Functions that make views from other data, and copy between them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from . import _dtypes
from ._cuda_view import CudaView
from ._interop import _foreign, _obstacles
from ._native import ViewBase
from ._spaces import Layout, MemorySpace
from ._view import View, ViewType, _array_library, _extents, wrap

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _is_standard_array(value: object) -> bool:
    return isinstance(value, ViewBase) and not isinstance(value, ViewType)


def array(array: Any, space: MemorySpace | None = None, layout: Layout | None = None) -> View:
    """A view that shares the memory of an array, with any strides. A list or number is copied.

    Kernels use the view of a GPU array in place; each access from the host copies.
    """
    if _is_standard_array(array):
        return cast(View, _array_library().to_views(array))
    if _foreign._is_on_device(array):
        return cast(View, array if isinstance(array, CudaView) else CudaView(array))
    space, layout = space or MemorySpace.MemorySpaceDefault, layout or Layout.LayoutDefault
    return wrap(_foreign.shared(array), space, layout)


def asarray(
    obj: Any, /, *, dtype: object = None, device: object = None, copy: bool | None = None
) -> ViewType:
    """`obj` as a view of type `dtype`, sharing its memory if that needs no conversion.

    `copy=True` always copies, and `copy=False` raises `ValueError` where it would have to.
    `device` changes nothing: a view goes wherever it is launched.
    """
    element = None if dtype is None else _dtypes.resolve(dtype)
    obj = array(obj) if _is_standard_array(obj) else obj
    if isinstance(obj, ViewType) and not copy and element in (None, obj.dtype):
        return obj
    if _foreign._is_on_device(obj) and not copy and element is None:
        return array(obj)
    return wrap(_foreign.to_numpy(obj, element and element.np_equiv, copy))


def astype(view: ViewType, dtype: object) -> View:
    """A copy of `view` with its elements converted to `dtype`."""
    converted = View(view.shape, dtype, view.space, view.layout)
    if {converted.dtype, view.dtype} & {_dtypes.float16, _dtypes.bfloat16}:
        deep_copy(converted, view)
    else:
        _array_library().assign(converted, view)
    return converted


def deep_copy(destination: ViewType | NDArray[Any], source: Any) -> None:
    """Copies a view or array into one of the same shape, or a number into every element."""
    if not isinstance(destination, (ViewType, np.ndarray)):
        raise TypeError(f"the destination must be a view, not {type(destination).__name__}")
    if not isinstance(source, ViewBase | CudaView) and _foreign.is_array(source):
        source = _foreign.to_numpy(source)
    _obstacles.refuse(source)
    shape = np.shape(source)
    if shape not in ((), destination.shape):
        raise ValueError(f"cannot copy shape {shape} into shape {destination.shape}")
    if isinstance(destination, CudaView):
        destination[...] = source
        return
    source = source.data if isinstance(source, CudaView) else source
    if isinstance(source, ViewType):
        if _copy_on_device(destination, source):
            return
        source = source._window.peek()
    if isinstance(destination, np.ndarray):
        destination[...] = source
    elif isinstance(source, np.ndarray) and np.can_cast(source.dtype, destination.dtype.np_equiv):
        destination._window.overwrite(source)
    else:
        destination.fill(source)


def _copy_on_device(destination: ViewType | NDArray[Any], source: ViewType) -> bool:
    return (
        isinstance(destination, ViewType)
        and (destination.shape, destination.dtype) == (source.shape, source.dtype)
        and destination._window.copy_on_device(source._window)
    )


def resize(view: View, *extents: int) -> None:
    """Gives `view` new extents in place, keeping the elements that fit and adding zeros."""
    if not isinstance(view, View) or isinstance(view, CudaView):
        raise TypeError(f"only a View can be resized, not a {type(view).__name__}")
    if len(extents) != view.ndim:
        raise ValueError(f"a view of rank {view.ndim} cannot take the extents {extents}")
    view._reallocate(_extents(extents), view.dtype)
