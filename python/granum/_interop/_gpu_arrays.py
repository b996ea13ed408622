"""Describes other libraries' GPU arrays, so that the CUDA back end can use them in place.

Each function runs at every launch. It gives `None` for an array that must go through the host.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._native import GpuArray, TensorReader
from ._obstacles import is_instance

#: DLPack's numbers for CUDA's ordinary and managed memory.
CUDA_DEVICES = (2, 13)
#: The default stream, as DLPack and the CUDA array interface number it.
DEFAULT_STREAM = 1

Reader = Callable[[Any], GpuArray | None]


def reader_for(array: Any) -> Reader:
    """The function for arrays of this class."""
    if is_instance(array, "cupy", "ndarray"):
        return _from_cupy
    if is_instance(array, "torch", "Tensor"):
        return _from_torch
    if is_instance(array, "granum._cuda_view", "CudaView"):
        return lambda view: reader_for(view.array)(view.array)
    return _from_dlpack if hasattr(type(array), "__dlpack__") else _from_interface


def _from_cupy(array: Any) -> GpuArray | None:
    cupy, memory, layout = sys.modules["cupy"], array.data, (array.shape, array.strides)
    if cupy.cuda.runtime.is_hip:
        return None
    stream = cupy.cuda.get_current_stream(memory.device_id).ptr
    element = _NAMES.get(array.dtype) or _name(array.dtype)
    return GpuArray.at(array, (memory.ptr, False), layout, element, memory.device_id, stream)


def _from_torch(tensor: Any) -> GpuArray | None:
    torch = sys.modules["torch"]
    is_plain = tensor.is_cuda and tensor.layout is torch.strided and not tensor.is_nested
    if not is_plain or torch.version.hip or tensor.is_neg() or tensor.is_conj():
        return None
    if tensor.numel() and not tensor.data_ptr():
        return None
    size, device = tensor.element_size(), tensor.get_device()
    layout = (tensor.shape, [size * stride for stride in tensor.stride()])
    element = str(tensor.dtype).removeprefix("torch.")
    stream = torch.cuda.current_stream(device).cuda_stream
    return GpuArray.at(tensor, (tensor.data_ptr(), False), layout, element, device, stream)


def _from_dlpack(array: Any) -> GpuArray | None:
    """The producer makes the default stream wait for whatever is still computing the array."""
    try:
        if array.__dlpack_device__()[0] not in CUDA_DEVICES:
            return None
        try:
            capsule = array.__dlpack__(stream=DEFAULT_STREAM, max_version=(1, 0))
        except TypeError:
            capsule = array.__dlpack__(stream=DEFAULT_STREAM)
    except BufferError:
        return None
    return GpuArray.of_capsule(capsule, DEFAULT_STREAM, _is_immutable(array))


def _from_interface(array: Any) -> GpuArray | None:
    given = getattr(array, "__cuda_array_interface__", None)
    if not given or given.get("mask") is not None:
        return None
    address, is_read_only = given["data"]
    layout, element = (given["shape"], given.get("strides")), _name(np.dtype(given["typestr"]))
    stream = given.get("stream") or DEFAULT_STREAM
    return GpuArray.at(array, (address or 0, bool(is_read_only)), layout, element, None, stream)


# NumPy works out a type's name anew each time, which takes as long as a launch.
_NAMES: dict[np.dtype[Any], str] = {}


def _name(dtype: np.dtype[Any]) -> str:
    return _NAMES.setdefault(dtype, dtype.name if dtype.isnative else "other")


def in_rust(array: Any, otherwise: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A quicker reader in front of `otherwise`, for the tensors of a Torch that allows one."""
    torch = sys.modules.get("torch")
    if torch and type(array) in (torch.Tensor, torch.nn.Parameter) and not torch.version.hip:
        exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        if type(exchange).__name__ == "PyCapsule":
            return TensorReader(exchange, otherwise)
    return otherwise


def _is_immutable(array: Any) -> bool:
    """JAX exports its memory with no mark that it must not change."""
    return is_instance(array, "jax", "Array")


def capturing_stream() -> int | None:
    """Torch's or CuPy's current stream, if it is being captured in a graph."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        return int(torch.cuda.current_stream().cuda_stream)
    if cupy and (stream := cupy.cuda.get_current_stream()).ptr and stream.is_capturing():
        return int(stream.ptr)
    return None


def version_counter() -> Callable[[tuple[Any, ...]], None]:
    """Torch's function that notes a change to each of some tensors."""
    torch = sys.modules["torch"]
    note: Callable[[Any], None] = torch.autograd.graph.increment_version

    def one_by_one(tensors: tuple[Any, ...]) -> None:
        for tensor in tensors:
            if not tensor.is_inference():
                note(tensor)

    return note if torch.__version__ >= "2.5" else one_by_one
