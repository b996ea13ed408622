"""Builds the results of a whole function that the extension cannot build alone."""

from __future__ import annotations

import pkgutil
from typing import Any

import numpy as np

from .. import _dtypes
from .._interop._obstacles import is_instance


def as_declared(value: Any, dtype: np.dtype[Any], rank: int) -> np.ndarray[Any, Any]:
    """What one of NumPy's functions gave, in the type that the compiled code expects."""
    array = np.asarray(value)
    if array.dtype.kind == "c" and dtype.kind != "c":
        if array.imag.any():
            raise ValueError("the result is complex, so the argument must be a complex array")
        array = array.real
    if array.ndim != rank:
        raise ValueError(f"the result has {array.ndim} dimensions, and not {rank}")
    return np.asarray(array, dtype, order="C")


def half_type(name: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(getattr(_dtypes, name).np_equiv)
    return dtype


def record(cls: Any, names: list[str], values: list[Any]) -> Any:
    """An instance with these fields. Its constructor has already run, as compiled code."""
    if isinstance(cls, np.dtype):
        return np.array(tuple(values), cls)[()]
    if issubclass(cls, tuple):
        return tuple.__new__(cls, values)
    instance = object.__new__(cls)
    for name, value in zip(names, values, strict=True):
        object.__setattr__(instance, name, value)
    return instance


def known(name: str) -> Any:
    return pkgutil.resolve_name(name)


class _Part:
    """Some of another library's GPU array, which it keeps alive."""

    def __init__(self, owner: object, interface: dict[str, Any]) -> None:
        self.owner, self.__cuda_array_interface__ = owner, interface


def part_of_gpu_array(
    owner: Any, dtype: np.dtype[Any], layout: tuple[int, bool, list[int], list[int]], stream: int
) -> Any:
    """A slice of a GPU array, as an array of the same library where that is CuPy or Torch."""
    address, is_read_only, shape, strides = layout
    interface = {
        "version": 3,
        "shape": tuple(shape),
        "strides": tuple(strides),
        "typestr": dtype.str,
        "data": (address, is_read_only),
        "stream": stream or None,
    }
    part = _Part(owner, interface)
    if is_instance(owner, "cupy", "ndarray"):
        return known("cupy.asarray")(part)
    if is_instance(owner, "torch", "Tensor"):
        return known("torch.as_tensor")(part, device=owner.device)
    return part
