"""Other libraries' arrays, as NumPy arrays.

A host array is aliased, unless `_obstacles` finds that its memory is not all that it means. A GPU
array is used in place by the CUDA back end (see `_gpu_arrays`). For any other it is copied to the
host at each launch, and back if the kernel wrote to it.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import warnings
import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from .. import _dtypes, _native
from .._native import ViewBase
from . import _gpu_arrays
from ._obstacles import (
    NUMBERS,
    Obstacle,
    holds_only_numbers,
    is_instance,
    is_masked,
    obstacle_in,
    refuse,
    unlabelled,
)

_CPU_DEVICES = (1, 3)  # DLPack's ordinary and pinned host memory
_has_warned = False


class HostCopy(np.ndarray[Any, Any]):
    """The contents of `original`, which is on a device."""

    original: Any

    def write_back(self) -> None:
        original, contents = self.original, np.asarray(self)
        if hasattr(original, "copy_to_device"):
            original.copy_to_device(contents)
        elif hasattr(original, "copy_"):
            original.detach().copy_(_as_tensor(contents))
        else:
            original[...] = sys.modules["cupy"].asarray(contents)


def _as_tensor(array: np.ndarray[Any, Any]) -> Any:
    """`torch.from_numpy`, which by itself lacks bfloat16."""
    torch = sys.modules["torch"]
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


# The copies of the launches in progress, so that an array passed twice is still one array.
_copies: weakref.WeakValueDictionary[tuple[int, int], HostCopy] = weakref.WeakValueDictionary()


def has_buffer(value: Any) -> bool:
    if _is_on_device(value):
        return False
    try:
        memoryview(value).release()
    except (TypeError, ValueError, BufferError):
        return False
    return True


def is_array(value: object) -> bool:
    protocols = ("__dlpack__", "__array__", "__array_interface__", "__cuda_array_interface__")
    return any(hasattr(type(value), name) for name in protocols) or _is_on_device(value)


def _is_on_device(value: Any) -> bool:
    """Whether it is another library's array on a GPU."""
    if isinstance(value, ViewBase):
        return False
    if hasattr(type(value), "__dlpack_device__"):
        return value.__dlpack_device__()[0] not in _CPU_DEVICES
    return hasattr(value, "__cuda_array_interface__")


def converter(array: Any, in_place: bool) -> Callable[[Any], Any]:
    """What each launch calls on arrays of this class. With `in_place`, they may stay on a GPU."""
    if not in_place or isinstance(array, np.ndarray):
        return for_kernel
    read = _gpu_arrays.reader_for(array)

    def convert(array: Any) -> Any:
        return read(array) or for_kernel(array)

    return _gpu_arrays.in_rust(array, convert)


def for_kernel(array: Any) -> np.ndarray[Any, Any] | Obstacle:
    """What a launch takes in place of `array`. An obstacle matters only if the kernel uses it."""
    if _is_on_device(array):
        return _host_copy(array)
    if _has_pending_sign(array):
        # PyTorch would export the memory without the sign.
        remedy = "pass its `.resolve_conj().resolve_neg()`"
        return Obstacle("tensor whose negation or conjugation is pending", remedy)
    if is_instance(array, "pandas", "Series") and _has_other_numbers_as_labels(array):
        warnings.warn(
            "a kernel indexes this Series by position, where pandas would use its labels; pass its "
            "`.to_numpy()` if that is meant, or else its `.sort_index()`",
            RuntimeWarning,
            stacklevel=2,
        )
    try:
        return _on_host(array, copy=False)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        remedy = "convert it to a NumPy array first"
        if _is_pandas(array):
            remedy = "pass its `.to_numpy()`, or with gaps its `.to_numpy(float, na_value=np.nan)`"
        reason = str(error).partition("\n")[0].rstrip(".")
        return Obstacle(f"{type(array).__name__} that cannot share its memory ({reason})", remedy)


def to_numpy(values: Any, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    """`np.array`, but it raises `TypeError` where that would drop part of what `values` means."""
    if type(values) is not np.ndarray:
        values = _converted(values, copy)
    return np.array(values, dtype, copy=copy)


def _converted(values: Any, copy: bool | None) -> Any:
    """Sequences stay sequences, so that NumPy makes one array of all their items."""
    if isinstance(values, list | tuple):
        return values if holds_only_numbers(values) else [_converted(item, None) for item in values]
    if isinstance(values, (*NUMBERS, ViewBase)):
        return values
    if not is_array(values):
        refuse(values)
        return values
    if _is_on_device(values):
        if copy is False:
            raise ValueError("another library's GPU array cannot be used without a copy")
        return copy_to_host(values)
    array = _on_host(values, copy=None)
    if isinstance(array, Obstacle):
        raise array.error()
    if copy is False and is_temporary(array, values):
        raise ValueError(f"this {type(values).__name__} cannot be used without a copy")
    return array


def shared(values: Any) -> np.ndarray[Any, Any]:
    """The memory for a view of `values`. A list is copied, as is a lazy array, with a warning."""
    array = to_numpy(values)
    # A view of a pandas object is for reading, whether or not pandas had to convert it.
    is_expected = not is_array(values) or isinstance(values, np.generic) or _is_pandas(values)
    if not is_expected and is_temporary(array, values):
        warnings.warn(
            f"this {type(values).__name__} cannot share its memory, so stores into the view will "
            "not reach it; load it into memory first, or ask for a copy with `pk.asarray`",
            RuntimeWarning,
            stacklevel=3,
        )
    return array


def _has_pending_sign(array: Any) -> bool:
    cls = type(array)
    return (hasattr(cls, "is_neg") and array.is_neg()) or (
        hasattr(cls, "is_conj") and array.is_conj()
    )


def _is_pandas(array: object) -> bool:
    return hasattr(type(array), "isna") and hasattr(type(array), "to_numpy")


def _has_other_numbers_as_labels(series: Any) -> bool:
    """Whether `series[i]` may be another element than the i-th, as after sorting."""
    labels = series.index
    if isinstance(labels, sys.modules["pandas"].RangeIndex):
        return range(labels.start, labels.stop, labels.step) != range(len(labels))
    return labels.dtype.kind in "iu" and not np.array_equal(labels, np.arange(len(labels)))


def _on_host(array: Any, copy: bool | None) -> np.ndarray[Any, Any] | Obstacle:
    array = unlabelled(array)
    if _is_lazy(array):
        array = array.compute()
    if obstacle := obstacle_in(array):
        return obstacle
    if isinstance(array, np.ndarray | np.generic):
        return np.asarray(array)
    cls = array.__class__
    if hasattr(cls, "detach"):
        # PyTorch exports no memory from a tensor that tracks gradients.
        array = array.detach()
        array = array.resolve_conj().resolve_neg() if _has_pending_sign(array) else array
    is_tensor = is_instance(array, "torch", "Tensor")
    if str(getattr(array, "dtype", "")).endswith("bfloat16"):
        # NumPy's DLPack lacks the type.
        if not is_tensor:
            return np.array(array, copy=copy)
        bfloat16: np.dtype[Any] = _dtypes.resolve("bfloat16").dtype
        return _from_dlpack(array.view(sys.modules["torch"].int16)).view(bfloat16)
    if hasattr(cls, "__dlpack__") and (is_tensor or copy is False or not hasattr(cls, "__array__")):
        return _from_dlpack(array)
    result = np.array(array, copy=copy if _can_forbid_copies(cls) else None, subok=True)
    # A netCDF variable, for one, gives a masked array.
    return obstacle_in(result) or np.asarray(result)


@functools.lru_cache(maxsize=256)
def _can_forbid_copies(cls: Any) -> bool:
    """Before NumPy 2, `__array__` had no parameter `copy`."""
    convert = getattr(cls, "__array__", None)
    return not inspect.isfunction(convert) or "copy" in inspect.signature(convert).parameters


def _is_lazy(array: Any) -> bool:
    return hasattr(type(array), "__dask_graph__") and array.__dask_graph__() is not None


def _from_dlpack(producer: Any) -> np.ndarray[Any, Any]:
    """`np.from_dlpack`, which by itself makes read-only whatever comes by DLPack before 1.0.

    That version has no flag for it, so a producer must refuse to export read-only memory.
    """
    array = np.from_dlpack(producer)
    if array.flags.writeable:
        return array
    if not is_instance(producer, "torch", "Tensor") and _is_read_only(producer):
        return array
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def _is_read_only(producer: Any) -> bool:
    try:
        producer.__dlpack__()
    except BufferError:
        return True
    # Arrow, for one, exports its immutable memory all the same.
    return hasattr(producer, "__array__") and not np.asarray(producer).flags.writeable


def is_temporary(array: np.ndarray[Any, Any], original: Any) -> bool:
    """Whether `array` was made for one conversion of `original`, which would miss its stores."""
    if isinstance(original, np.ndarray | ViewBase) or _is_on_device(original) or not array.size:
        return False
    if _is_lazy(unlabelled(original)):
        return True
    again = for_kernel(original)
    return isinstance(again, Obstacle) or not np.may_share_memory(array, again)


def before_stores(original: Any, array: Any, name: str) -> None:
    """Makes sure that the stores of a kernel into `array` will count as stores into `original`."""
    if is_instance(original, "granum._cuda_view", "CudaView"):
        original = original.array
    if is_instance(original, "torch", "Tensor"):
        torch = sys.modules["torch"]
        if original.grad_fn is not None and torch.is_grad_enabled():
            raise TypeError(
                f"the kernel writes `{name}`, a tensor whose gradient would not follow the stores; "
                "pass its `.detach()`, or launch under `torch.no_grad()`"
            )
        # A backward pass that needs the old values then raises, as after PyTorch's own stores.
        if not original.is_inference():
            torch.autograd.graph.increment_version(original)
    elif is_masked(original):
        raise TypeError(
            f"the kernel writes `{name}`, a masked array, and would not keep its mask up to date; "
            "pass its `.data`"
        )
    elif is_temporary(array, original):
        raise TypeError(
            f"the kernel writes `{name}`, but this {type(original).__name__} gives only a copy of "
            "its elements, so the stores would be lost; load it into memory first, as with "
            f"`{name} = {name}.compute()` or `{name} = np.array({name})`"
        )


def copy_to_host(array: Any) -> np.ndarray[Any, Any]:
    """The present elements of an array on a device."""
    if hasattr(array, "copy_to_host"):
        return np.asarray(array.copy_to_host())
    if hasattr(array, "cpu"):
        return to_numpy(array.detach().cpu())
    if hasattr(array, "get"):
        return np.asarray(array.get())
    if is_instance(array, "jax", "Array"):
        return np.asarray(array)
    raise TypeError(f"cannot copy this {type(array).__name__} to the host; pass a pk.View")


def _host_copy(array: Any) -> HostCopy:
    global _has_warned
    key = (threading.get_ident(), id(array))
    if (copy := _copies.get(key)) is not None:
        return copy
    contents = copy_to_host(array)
    if not _has_warned:
        advice = 'to use it in place, install NVRTC with `pip install "granum[cuda]"`'
        if _native.has_cuda():
            advice = "to use it in place, launch in the Cuda space and leave GRANUM_DEVICE unset"
        warnings.warn(
            f"a CUDA array is copied through the host at every launch; {advice}",
            RuntimeWarning,
            stacklevel=3,
        )
        _has_warned = True
    copy = _copies[key] = contents.view(HostCopy)
    copy.original = array
    return copy


class Staging:
    """Stands host arrays in for device arrays, and writes them all back at the end."""

    def __enter__(self) -> Self:
        self._copies: list[HostCopy] = []
        return self

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self(item) for name, item in value.items()}
        if isinstance(value, type) or not _is_on_device(value):
            return value
        self._copies.append(_host_copy(value))
        return np.asarray(self._copies[-1])

    def __exit__(self, *_: object) -> None:
        for copy in self._copies:
            if copy.flags.writeable:
                copy.write_back()
        # A traceback may keep a copy alive, and it must not serve a later launch.
        for copy in self._copies:
            _copies.pop((threading.get_ident(), id(copy.original)), None)
