"""Other libraries' arrays, as NumPy arrays.

A host array is aliased. OpenCL cannot use CUDA's pointers, so a CUDA array is copied to the host
for each launch, and back if the kernel wrote to it.
"""

from __future__ import annotations

import sys
import threading
import warnings
import weakref
from typing import Any, Self

import numpy as np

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
            original.detach().copy_(sys.modules["torch"].from_numpy(contents))
        else:
            original[...] = sys.modules["cupy"].asarray(contents)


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
    if hasattr(type(value), "__dlpack_device__"):
        return value.__dlpack_device__()[0] not in _CPU_DEVICES
    return hasattr(value, "__cuda_array_interface__")


def to_host(array: Any) -> np.ndarray[Any, Any]:
    if _is_on_device(array):
        return _host_copy(array)
    try:
        # PyTorch exports such a tensor without its sign.
        if hasattr(type(array), "is_neg") and array.is_neg():
            raise BufferError("its negation is pending; call `resolve_neg()`")
        if hasattr(array, "__dlpack__"):
            return np.from_dlpack(array.detach() if hasattr(array, "detach") else array)
        return np.asarray(array, copy=False)
    except (BufferError, RuntimeError, ValueError) as error:
        kind = type(array).__name__
        raise TypeError(f"a kernel cannot use the memory of this {kind}: {error}") from error


def _host_copy(array: Any) -> HostCopy:
    global _has_warned
    key = (threading.get_ident(), id(array))
    if (copy := _copies.get(key)) is not None:
        return copy
    if hasattr(array, "copy_to_host"):
        contents = array.copy_to_host()
    elif hasattr(array, "cpu"):
        contents = array.detach().cpu().numpy()
    elif hasattr(array, "get"):
        contents = array.get()
    else:
        raise TypeError(f"cannot copy this {type(array).__name__} to the host; pass a pk.View")
    if not _has_warned:
        advice = "keep the data in a pk.View to leave it on the GPU"
        warnings.warn(
            f"a CUDA array is copied through the host at every launch; {advice}",
            RuntimeWarning,
            stacklevel=3,
        )
        _has_warned = True
    copy = _copies[key] = contents.view(HostCopy)
    copy.original = array
    return copy  # type: ignore[no-any-return]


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
            copy.write_back()
        # A traceback may keep a copy alive, and it must not serve a later launch.
        for copy in self._copies:
            _copies.pop((threading.get_ident(), id(copy.original)), None)
